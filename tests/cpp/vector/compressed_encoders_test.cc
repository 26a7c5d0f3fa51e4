#include "vector/ivf_encoder.h"

#include <cmath>

#include "compressed_support.h"

namespace lakesift::codec_test {
namespace {

constexpr int kSq = 0;

// Three that have vectors near them, and one that has none.
std::vector<Vector> Centroids(Metric metric, std::size_t dimension) {
  std::vector<Vector> centroids = Clustered(metric, 3, dimension, /*seed=*/2);
  centroids.insert(centroids.begin() + 1, Vector(dimension, 1000));
  return centroids;
}

double SquaredResidual(const Vector& vector, const std::vector<Vector>& centroids) {
  double least = INFINITY;
  for (const Vector& centroid : centroids) {
    least = std::min(least, ExactDistance(Metric::kL2, vector, centroid));
  }
  return least;
}

TEST(CompressedEncodersTest, SqIsWithinHalfAStep) {
  for (const std::size_t dimension : {1, 16, 37}) {
    const auto vectors = Clustered(Metric::kL2, 150, dimension, /*seed=*/1);
    Vector half_steps;
    for (std::size_t j = 0; j < dimension; ++j) {
      const auto [low, high] = std::ranges::minmax(vectors, {}, [&](auto& v) { return v[j]; });
      half_steps.push_back((high[j] - low[j]) / 255 / 2);
    }
    ForEachSimdTarget([&] {
      const auto centroids = Flatten(Centroids(Metric::kL2, dimension));
      const auto decoded = OpenedIndex(BuildIndex(Metric::kL2, kSq, vectors, centroids)).Decode();
      for (std::size_t id = 0; id < vectors.size(); ++id) {
        for (std::size_t j = 0; j < dimension; ++j) {
          ASSERT_NEAR(decoded.at(id)[j], vectors[id][j], half_steps[j] + 1e-6);
        }
      }
    });
  }
}

TEST(CompressedEncodersTest, RqIsAsCloseAsTheBestUniformQuantizer) {
  // That quantizer's mean squared error on a standard normal variable, by bits (Max, 1960).
  constexpr std::array kErrors = {0.3634,  0.1188,  0.03744,  0.01154,
                                  0.00349, 0.00104, 0.000304, 0.000088};
  const auto vectors = Clustered(Metric::kL2, 100, 128, /*seed=*/1);
  const auto centroids = Centroids(Metric::kL2, 128);
  for (int bits = 1; bits <= 8; ++bits) {
    ForEachSimdTarget([&] {
      const OpenedIndex index(BuildIndex(Metric::kL2, bits, vectors, Flatten(centroids)));
      const auto decoded = index.Decode();
      double error = 0;
      for (std::size_t id = 0; id < vectors.size(); ++id) {
        error += ExactDistance(Metric::kL2, vectors[id], decoded.at(id)) /
                 SquaredResidual(vectors[id], centroids) / 100;
      }
      // Stretching a code so that estimates are unbiased turns an error e into e / (1 - e).
      const double best = kErrors[bits - 1] / (1 - kErrors[bits - 1]);
      EXPECT_LT(error, 1.05 * best) << bits << " bits";
    });
  }
}

// Whatever the levels, the factors make the estimate exact for a query that is the vector itself.
TEST(CompressedEncodersTest, RqFactorsFitTheirLevels) {
  for (const Metric metric : kMetrics) {
    const auto vectors = Clustered(metric, 100, 70, /*seed=*/1);
    for (const int bits : {1, 3, 8}) {
      ForEachSimdTarget([&] {
        const OpenedIndex index(BuildIndex(metric, bits, vectors, Flatten(Centroids(metric, 70))));
        for (std::size_t id = 0; id < vectors.size(); id += 9) {
          const Vector& vector = vectors[id];
          EXPECT_NEAR(index.Distances(vector).at(id), ExactDistance(metric, vector, vector),
                      5e-6 * Dot(vector, vector));
        }
      });
    }
  }
}

TEST(CompressedEncodersTest, VectorsEqualToTheirCentroidsAreExact) {
  const std::vector<Vector> vectors = {{0, 0, 0}, {0, 0, 0}, {1, 2, -0.0}, {1e-42, 0, 0}};
  const Vector query = {3, -1, 2};
  for (const Metric metric : {Metric::kL2, Metric::kInnerProduct}) {
    std::map<std::size_t, double> expected;
    for (const Vector& v : vectors)
      expected.emplace(expected.size(), ExactDistance(metric, query, v));
    for (const int bits : {kSq, 1, 4}) {
      ForEachSimdTarget([&] {
        const OpenedIndex index(BuildIndex(metric, bits, vectors, {0, 0, 0, 1, 2, 0}));
        ExpectSameDistances(index.Distances(query), expected);
      });
    }
  }
}

TEST(CompressedEncodersTest, SqGivesAZeroVectorTheCosineDistanceOne) {
  const OpenedIndex index(BuildIndex(Metric::kCosine, kSq, {{0, 0}, {0, 1}}, {0, 0, 0, 1}));
  ExpectSameDistances(index.Distances({0, 1}), {{0, 1}, {1, 0}});
  ExpectSameDistances(index.Distances({0, 0}), {{0, 1}, {1, 1}});
}

TEST(CompressedEncodersTest, RefusesWhatAFileCannotRecord) {
  const std::vector<Vector> huge = {{3e38, 0}, {-3e38, 0}};
  for (const int bits : {kSq, 1, 4}) {
    ForEachSimdTarget([&] {
      EXPECT_THAT([&] { BuildIndex(Metric::kL2, bits, huge, {0, 0}); },
                  Fails(ErrorKind::kInvalidArgument, "too large"));
    });
  }
  const auto overflows_when_squared = [] {
    BuildIndex(Metric::kInnerProduct, 1, {{1e25, 0}}, {0, 0});
  };
  EXPECT_THAT(overflows_when_squared, Fails(ErrorKind::kInvalidArgument, "too large"));
  for (const int bits : {0, 9, -1}) {
    EXPECT_THAT([&] { MakeRqEncoder({}, bits); }, Fails(ErrorKind::kInvalidArgument, "rq.bits"));
  }
}

}  // namespace
}  // namespace lakesift::codec_test
