#include "vector/kmeans.h"

#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "io/thread_pool.h"
#include "vector/nearest_centroid.h"

namespace lakesift {
namespace {

VectorRows RowsOf(const std::vector<float>& values, std::size_t dimension) {
  return {values.data(), dimension, values.size() / dimension};
}

std::vector<float> Normal(std::size_t count, float mean, float deviation, unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(mean, deviation);
  std::vector<float> values(count);
  for (float& value : values) value = normal(random);
  return values;
}

// Vectors within about sqrt(dimension) of randomly chosen centres.
std::vector<float> Around(VectorRows centres, std::size_t count, unsigned seed) {
  std::vector<float> values = Normal(count * centres.dimension, 0, 1, seed);
  std::mt19937 random(seed);
  for (std::size_t i = 0; i < count; ++i) {
    const float* centre = centres.row(random() % centres.count);
    for (std::size_t j = 0; j < centres.dimension; ++j) {
      values[i * centres.dimension + j] += centre[j];
    }
  }
  return values;
}

double Squared(const float* a, const float* b, std::size_t dimension) {
  double sum = 0;
  for (std::size_t j = 0; j < dimension; ++j) sum += (double{a[j]} - b[j]) * (double{a[j]} - b[j]);
  return sum;
}

double ToNearest(const float* vector, VectorRows centroids) {
  double least = INFINITY;
  for (std::size_t c = 0; c < centroids.count; ++c) {
    least = std::min(least, Squared(vector, centroids.row(c), centroids.dimension));
  }
  return least;
}

void ExpectNearest(VectorRows vectors, VectorRows centroids) {
  Context context;
  const Assignment assignment = AssignToCentroids(vectors, centroids, context);
  ASSERT_EQ(assignment.lists.size(), vectors.count);
  for (std::size_t i = 0; i < vectors.count; ++i) {
    ASSERT_LT(assignment.lists[i], centroids.count);
    const double chosen =
        Squared(vectors.row(i), centroids.row(assignment.lists[i]), vectors.dimension);
    ASSERT_LE(chosen, ToNearest(vectors.row(i), centroids) * 1.002) << "vector " << i;
    ASSERT_NEAR(assignment.distances[i], chosen, chosen * 1e-4) << "vector " << i;
  }
}

std::vector<std::size_t> ListSizes(VectorRows vectors, VectorRows centroids) {
  Context context;
  std::vector<std::size_t> sizes(centroids.count);
  for (const std::uint32_t list : AssignToCentroids(vectors, centroids, context).lists) {
    ++sizes[list];
  }
  return sizes;
}

TEST(AssignToCentroidsTest, FindsTheNearestForEveryShapeOnEveryCpuTarget) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const std::size_t dimension : {1, 3, 16, 67}) {
      for (const std::size_t lists : {1, 7, 64, 131}) {
        for (const std::size_t count : {0, 1, 101}) {
          SCOPED_TRACE(testing::Message() << hwy::TargetName(target) << " " << dimension << " "
                                          << lists << " " << count);
          ExpectNearest(RowsOf(Normal(count * dimension, 0, 1, 1), dimension),
                        RowsOf(Normal(lists * dimension, 0, 1, 2), dimension));
        }
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(AssignToCentroidsTest, IsRightFarFromTheOrigin) {
  ExpectNearest(RowsOf(Normal(300 * 8, 1e5, 1, 1), 8), RowsOf(Normal(40 * 8, 1e5, 1, 2), 8));
}

TEST(AssignToCentroidsTest, IsRightForGroupsFarFromOneAnother) {
  const std::vector<float> groups = Normal(3 * 8, 0, 1e5, 1);
  ExpectNearest(RowsOf(Around(RowsOf(groups, 8), 300, 2), 8),
                RowsOf(Around(RowsOf(groups, 8), 40, 3), 8));
}

TEST(TrainCentroidsTest, GivesEachOfManyClustersItsOwnCentroid) {
  constexpr std::size_t kClusters = 100;
  const std::vector<float> centres = Normal(kClusters * 16, 1000, 10, 1);
  const std::vector<float> sample = Around(RowsOf(centres, 16), kClusters * 100, 2);
  Context context;
  const std::vector<float> centroids = TrainCentroids(RowsOf(sample, 16), kClusters, context);
  std::size_t found = 0;
  for (std::size_t i = 0; i < kClusters; ++i) {
    found += ToNearest(&centres[i * 16], RowsOf(centroids, 16)) < 1 ? 1 : 0;
  }
  EXPECT_GE(found, 95);
}

TEST(TrainCentroidsTest, BalancesTheListsOfSkewedData) {
  std::vector<float> sample = Normal(8000 * 8, 0, 1, 1);
  for (std::size_t i = 0; i < sample.size(); ++i) sample[i] *= i / 8 % 10 == 0 ? 30 : 1;
  Context context;
  const std::vector<float> centroids = TrainCentroids(RowsOf(sample, 8), 50, context);
  EXPECT_THAT(ListSizes(RowsOf(sample, 8), RowsOf(centroids, 8)),
              testing::Each(testing::AllOf(testing::Gt(0), testing::Lt(2 * 8000 / 50))));
}

TEST(TrainCentroidsTest, DoesNotDependOnTheThreadCount) {
  const std::vector<float> sample = Normal(3000 * 5, 0, 1, 1);
  const int threads = ThreadCount();
  Context context;
  SetThreadCount(1);
  const std::vector<float> alone = TrainCentroids(RowsOf(sample, 5), 37, context);
  SetThreadCount(4);
  EXPECT_EQ(TrainCentroids(RowsOf(sample, 5), 37, context), alone);
  SetThreadCount(threads);
}

TEST(TrainCentroidsTest, FillsEmptyListsAndCopesWithDuplicates) {
  Context context;
  std::vector<float> sample(500, 7);
  EXPECT_THAT(TrainCentroids(RowsOf(sample, 1), 8, context), testing::Each(7));
  for (int i = 0; i < 70; ++i) sample.push_back(static_cast<float>(100 * (1 + i % 7)));
  EXPECT_THAT(TrainCentroids(RowsOf(sample, 1), 8, context),
              testing::UnorderedElementsAre(7, 100, 200, 300, 400, 500, 600, 700));
}

TEST(TrainCentroidsTest, TakesAsFewVectorsAsCentroids) {
  Context context;
  for (const std::vector<float>& sample : {std::vector<float>{1, 2}, {1, 2, 3, 4, 5, 6}}) {
    EXPECT_EQ(TrainCentroids(RowsOf(sample, 2), sample.size() / 2, context), sample);
  }
}

TEST(TrainCentroidsTest, StaysFiniteWhereSquaresOverflow) {
  std::vector<float> sample = Normal(400 * 4, 0, 1, 1);
  for (float& value : sample) value = std::clamp(value, -1.0F, 1.0F) * 3e38F;
  Context context;
  const std::vector<float> centroids = TrainCentroids(RowsOf(sample, 4), 9, context);
  EXPECT_TRUE(std::ranges::all_of(centroids, [](float value) { return std::isfinite(value); }));
  EXPECT_EQ(ListSizes(RowsOf(sample, 4), RowsOf(centroids, 4)).size(), 9);
}

}  // namespace
}  // namespace lakesift
