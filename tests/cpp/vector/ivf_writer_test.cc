#include "vector/ivf_writer.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <random>

#include "support/test_support.h"
#include "vector/ivf_file.h"

namespace lakesift {
namespace {

class IvfWriterTest : public testing::Test {
 protected:
  std::string Write(Metric metric, VectorRows centroids, VectorRows vectors,
                    const std::vector<LocalId>& ids) {
    const Location location = Locate(folder_.path() + "/written");
    const auto out = location.file_system->Create(location.path);
    const auto encoder = MakeFlatEncoder({metric, centroids, std::ssize(ids)});
    WriteIvfFile(*encoder, centroids, vectors, ids, *out, context_);
    out->Close();
    return ReadWholeFile(location.path);
  }

  TempDir folder_;
  Context context_;
};

// Byte for byte, given their centroids and vectors.
TEST_F(IvfWriterTest, ReproducesTheFilesOfPaimonVindex) {
  int checked = 0;
  for (const char* table : {"all_types", "cosine", "inner_product"}) {
    const Location folder = Locate(TestTable(table) + "/index");
    for (const std::string& name : folder.file_system->List(folder.path)) {
      if (!name.starts_with("vector-ivf-flat")) continue;
      const std::string bytes = ReadWholeFile(folder.path + "/" + name);
      const auto file = IvfFile::Open(folder_.Write("theirs", bytes), 1 << 20, context_);
      std::map<LocalId, std::vector<float>> rows;
      for (std::uint32_t list = 0; list < file->list_count(); ++list) {
        for (std::size_t i = 0; i < file->list_size(list); ++i) {
          const Buffer<float> vector = file->ReadVectors(list, i, 1, context_);
          rows[file->Ids(list, context_)->ids[i]].assign(vector.begin(), vector.end());
        }
      }
      std::vector<LocalId> ids;
      std::vector<float> values;
      for (const auto& [id, vector] : rows) {
        ids.push_back(id);
        values.insert(values.end(), vector.begin(), vector.end());
      }
      EXPECT_TRUE(Write(file->metric(), file->centroids(),
                        {values.data(), file->dimension(), ids.size()}, ids) == bytes)
          << table << "/" << name;
      folder.file_system->Remove(folder_.path() + "/written");
      ++checked;
    }
  }
  EXPECT_GE(checked, 3);
}

TEST_F(IvfWriterTest, KeepsSparseIdsAndEmptyListsAcrossBatches) {
  constexpr std::size_t kDimension = 512;
  constexpr std::size_t kLists = 40;
  constexpr std::size_t kCount = 5000;
  std::vector<float> centroids(kLists * kDimension);
  for (std::size_t list = 0; list < kLists; ++list) {
    centroids[list * kDimension] = static_cast<float>(list);
  }
  // Only the odd lists below 38 get vectors, whose last component is their position.
  std::vector<float> values(kCount * kDimension);
  std::vector<LocalId> ids;
  std::vector<std::vector<LocalId>> expected(kLists);
  std::mt19937 random(1);
  for (std::size_t i = 0; i < kCount; ++i) {
    const std::size_t list = 1 + 2 * (random() % 19);
    values[i * kDimension] = static_cast<float>(list);
    values[(i + 1) * kDimension - 1] = static_cast<float>(i) / 8192;
    ids.push_back(static_cast<LocalId>(i * 400'000));
    expected[list].push_back(ids.back());
  }
  const std::string bytes = Write(Metric::kL2, {centroids.data(), kDimension, kLists},
                                  {values.data(), kDimension, kCount}, ids);

  const auto file = IvfFile::Open(folder_.Write("copy", bytes), IvfFile::kMaxRows, context_);
  for (std::uint32_t list = 0; list < kLists; ++list) {
    ASSERT_EQ(file->list_size(list), expected[list].size());
    if (expected[list].empty()) continue;
    ASSERT_TRUE(std::ranges::equal(file->Ids(list, context_)->ids, expected[list]));
    const Buffer<float> stored = file->ReadVectors(list, 0, expected[list].size(), context_);
    for (std::size_t i = 0; i < expected[list].size(); ++i) {
      const float* given =
          &values[static_cast<std::size_t>(expected[list][i]) / 400'000 * kDimension];
      ASSERT_TRUE(std::equal(given, given + kDimension, &stored[i * kDimension]));
    }
  }
}

}  // namespace
}  // namespace lakesift
