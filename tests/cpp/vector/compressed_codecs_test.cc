#include <cmath>
#include <cstring>
#include <limits>

#include "compressed_support.h"

namespace lakesift::codec_test {
namespace {

// Around the sizes of a stored block, a mask's word and a batch of rows.
const std::vector<std::size_t> kManySizes = {1, 0, 31, 33, 64, 3, 89, 700};
const std::vector<std::size_t> kFewSizes = {5, 0, 70};

void ExpectNear(const Vector& actual, const Vector& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  double error = 0;
  for (std::size_t j = 0; j < actual.size(); ++j) error += std::abs(actual[j] - expected[j]);
  ASSERT_LT(error / static_cast<double>(actual.size()), 2e-6);
}

void ExpectMasksChangeNothing(const OpenedIndex& index, const Vector& query) {
  const auto all = index.Distances(query);
  for (const std::size_t percent : {0, 1, 30, 90, 100}) {
    const auto allowed = [&](std::size_t id) { return id * id * 7919 % 10007 % 100 < percent; };
    auto expected = all;
    std::erase_if(expected, [&](const auto& entry) { return !allowed(entry.first); });
    ASSERT_EQ(index.Distances(query, allowed), expected) << percent << "% allowed";
  }
}

void ExpectMatches(Metric metric, const ModelIndex& model) {
  SCOPED_TRACE(model.name);
  const std::size_t dimension = model.centroids[0].size();
  const Vector query = Clustered(metric, 1, dimension, /*seed=*/5)[0];
  std::map<std::size_t, double> expected;
  for (const double distance : model.distances(query)) expected.emplace(expected.size(), distance);
  ForEachSimdTarget([&] {
    const OpenedIndex index(model.file);
    EXPECT_EQ(index.file().metric(), metric);
    for (std::size_t list = 0; list < model.centroids.size(); ++list) {
      const float* centroid = index.file().centroids().row(list);
      ExpectNear({centroid, centroid + dimension}, model.centroids[list]);
    }
    ExpectSameDistances(index.Distances(query), expected);
    ExpectMasksChangeNothing(index, query);
    const auto decoded = index.Decode();
    ASSERT_EQ(decoded.size(), model.vectors.size());
    for (const auto& [id, vector] : decoded) {
      ASSERT_NO_FATAL_FAILURE(ExpectNear(vector, model.vectors[id])) << "id " << id;
    }
  });
}

TEST(CompressedCodecsTest, SqAgreesWithTheModel) {
  for (const Metric metric : kMetrics) {
    ExpectMatches(metric, SqModel({metric, 19, kManySizes}));
    for (const std::size_t dimension : {1, 3, 16, 128, 301}) {
      ExpectMatches(metric, SqModel({metric, dimension, kFewSizes}));
    }
  }
}

TEST(CompressedCodecsTest, PqAgreesWithTheModel) {
  for (const Metric metric : kMetrics) {
    ExpectMatches(metric, PqModel({metric, 18, kManySizes}, {18, 8, /*residual=*/true}));
    for (const int bits : {4, 8}) {
      for (const bool residual : {false, true}) {
        ExpectMatches(metric, PqModel({metric, 2, kFewSizes}, {2, bits, residual}));
        ExpectMatches(metric, PqModel({metric, 128, kFewSizes}, {32, bits, residual}));
        ExpectMatches(metric, PqModel({metric, 70, kFewSizes}, {14, bits, residual, true}));
      }
    }
    ExpectMatches(metric, PqModel({metric, 7, kFewSizes}, {1, 8, /*residual=*/true}));
  }
}

TEST(CompressedCodecsTest, RqAgreesWithTheModel) {
  constexpr std::array<std::size_t, 5> kDimensions = {1, 64, 65, 130, 40};
  std::size_t turn = 0;
  for (const Metric metric : kMetrics) {
    ExpectMatches(metric, RqModel({metric, 9, kManySizes}, 4));
    for (int bits = 1; bits <= 8; ++bits) {
      const std::size_t dimension = kDimensions[turn++ % kDimensions.size()];
      ExpectMatches(metric, RqModel({metric, dimension, kFewSizes}, bits));
    }
  }
}

std::vector<ModelIndex> SmallModels(Metric metric) {
  const ModelShape shape{metric, 4, {3, 0, 2}};
  return {SqModel(shape), PqModel(shape, {2, 4, true, true}), RqModel(shape, 2)};
}

TEST(CompressedCodecsTest, OverflowGivesNoNaN) {
  const double most = std::numeric_limits<float>::max();
  for (const Metric metric : {Metric::kL2, Metric::kInnerProduct}) {
    for (const ModelIndex& model : SmallModels(metric)) {
      ForEachSimdTarget([&] {
        for (const auto& [id, distance] :
             OpenedIndex(model.file).Distances({most, -most, most, -most})) {
          EXPECT_FALSE(std::isnan(distance)) << model.name;
        }
      });
    }
  }
}

template <typename T>
std::string Patched(std::string file, std::size_t offset, T value) {
  std::memcpy(&file.at(offset), &value, sizeof(value));
  return file;
}

void ReadEverything(const std::string& file) {
  const OpenedIndex index(file);
  for (const auto& [id, distance] : index.Distances(Vector(index.file().dimension(), 0.5))) {
    EXPECT_FALSE(std::isnan(distance));
  }
  index.Decode();
}

TEST(CompressedCodecsTest, DamageIsNamed) {
  const auto models = SmallModels(Metric::kL2);
  const std::string& sq = models[0].file;
  const std::string& pq = models[1].file;
  const std::string& rq = models[2].file;
  constexpr int kHuge = std::numeric_limits<int>::max();
  constexpr float kMost = std::numeric_limits<float>::max();
  const std::pair<std::string, const char*> cases[] = {
      {Patched(sq, 8, 0), "dimension"},
      {Patched(sq, 8, 65536), "global bounds"},
      {Patched(sq, 12, kHuge), "list bounds"},
      {Patched(sq, 12, -1), "number of lists"},
      {Patched(sq, 16, 3), "metric"},
      {Patched(sq, 24, -1), "vector count"},
      {Patched(sq, 28, 4), "bit width"},
      {Patched(sq, 32, 1), "flag"},
      {Patched(sq, 36, -2.0F), "header's bounds"},
      {Patched(sq, 40, NAN), "header's bounds"},
      {Patched(sq, 60, 1), "reserved"},
      {Patched(sq, 64, 2.0F), "global bounds of component 0"},
      {Patched(sq, 100, 2.0F), "list bounds of component 1"},
      {Patched(sq, 96, NAN), "list bounds"},
      {Patched(sq, 192, INFINITY), "centroids"},
      {Patched(pq, 12, kHuge), "centroids"},
      {Patched(pq, 16, 0), "subquantizer count"},
      {Patched(pq, 16, 3), "subquantizer count"},
      {Patched(pq, 16, -2), "subquantizer count"},
      {Patched(pq, 16, 1), "even subquantizer count"},
      {Patched(pq, 20, 17), "codebook size"},
      {Patched(pq, 20, 256), "the codebook takes"},
      {Patched(pq, 24, 1), "subvector dimension"},
      {Patched(Patched(pq, 8, 65536), 24, 32768), "OPQ matrix"},
      {Patched(pq, 36, -1), "vector count"},
      {Patched(pq, 40, 7), "flags"},
      {Patched(pq, 40, 31), "flags"},
      {Patched(pq, 44, 1), "reserved"},
      {Patched(pq, 64, NAN), "OPQ matrix"},
      {Patched(Patched(pq, 64, kMost), 128, kMost), "not a rotation"},
      {Patched(pq, 176, NAN), "codebook"},
      {Patched(rq, 12, 128), "padded dimension"},
      {Patched(rq, 16, kHuge), "centroids"},
      {Patched(rq, 24, 3), "flag"},
      {Patched(rq, 28, 0), "bit width"},
      {Patched(rq, 28, 9), "bit width"},
      {Patched(rq, 28, 8), "does not fit"},
      {Patched(rq, 36, -1), "vector count"},
      {Patched(rq, 48, kHuge), "rotation rounds"},
      {Patched(rq, 52, 16), "plane size"},
      {Patched(rq, 56, 1), "rotation type"},
      {Patched(rq, 60, 1), "factor layout"},
      {Patched(rq, rq.size() - 4, NAN), "factor of row 1 of list 2"},
      {Patched(rq, rq.size() - 16, INFINITY), "factor of row 0 of list 2"},
  };
  for (const auto& damaged : cases) {
    const auto read = [&] { ReadEverything(damaged.first); };
    EXPECT_THAT(read, Fails(ErrorKind::kCorrupt, damaged.second));
    EXPECT_THAT(read, Fails(ErrorKind::kCorrupt, "vectors.index"));
  }
}

TEST(CompressedCodecsTest, EveryTruncationIsCorrupt) {
  for (const ModelIndex& model : SmallModels(Metric::kL2)) {
    for (std::size_t size = 0; size < model.file.size(); ++size) {
      EXPECT_THAT([&] { ReadEverything(model.file.substr(0, size)); },
                  Fails(ErrorKind::kCorrupt, "vectors.index"))
          << model.name << " cut to " << size;
    }
  }
}

TEST(CompressedCodecsTest, AnyChangedByteIsCorruptOrStillScored) {
  constexpr std::size_t kAfterVersion = 8;
  for (const ModelIndex& model : SmallModels(Metric::kCosine)) {
    for (std::size_t offset = kAfterVersion; offset < model.file.size(); ++offset) {
      for (const std::uint8_t byte : {0x7F, 0xFF}) {
        try {
          ReadEverything(Patched(model.file, offset, byte));
        } catch (const Error& error) {
          EXPECT_EQ(error.kind(), ErrorKind::kCorrupt) << model.name << ": " << error.what();
        }
      }
    }
  }
}

}  // namespace
}  // namespace lakesift::codec_test
