#include "table/coalescing.h"

#include <arrow/array.h>

#include "support/small_table.h"
#include "support/test_support.h"
#include "table/coalesced_values.h"

namespace lakesift {
namespace {

class CoalescingTest : public testing::Test {
 protected:
  void SetUp() override { Cache::Global().Clear(); }

  // One query over a run of ten rows for each id. Returns how many parts it used one by one.
  std::int64_t Query(const std::vector<std::uint64_t>& ids) {
    std::vector<SmallPart> parts;
    for (const std::uint64_t id : ids) {
      const std::int64_t first = 10 * std::ssize(parts);
      parts.push_back({Rows(first, first + 10), {id, 0}});
    }
    const auto runs = PartRun::Group(parts, {1000, 2, 8});
    const RowSet all(runs.at(0).rows());
    const auto extend = [&](const auto&) -> std::optional<PartRun::Extension<RowSet>> {
      ++attempts_;
      if (refuses_) return std::nullopt;
      return {{{}, all}};
    };
    const auto copy = PartRun::CopiesFor<RowSet>(runs, all, extend).at(0);
    const std::int64_t singles = (all - copy.rows).size() / 10;
    copy.NoteSingleUses(singles);
    return singles;
  }

  int attempts_ = 0;
  bool refuses_ = false;
};

TEST_F(CoalescingTest, ACopyServesTheSnapshotsThatShareItsFirstParts) {
  for (int i = 0; i < 3; ++i) EXPECT_EQ(Query({1, 2, 3, 4}), 4);
  EXPECT_EQ(Query({1, 2, 3, 4}), 0);
  EXPECT_EQ(Query({1, 2, 3, 4, 5}), 1);
  EXPECT_EQ(Query({1, 2, 3}), 0);
  EXPECT_EQ(Query({1, 9, 3, 4}), 3);
  EXPECT_EQ(Query({9, 2, 3, 4}), 4);
  EXPECT_EQ(attempts_, 1);
}

TEST_F(CoalescingTest, ACopyThatCannotBeMadeIsTriedEverLessOften) {
  refuses_ = true;
  for (int i = 0; i < 1000; ++i) Query({1, 2, 3, 4});
  EXPECT_LT(attempts_, 10);
}

TEST_F(CoalescingTest, ValuesAreCopiedOnlyFromTheFilesThatWereRead) {
  const TempDir folder;
  const SmallTable table = SmallTable::Create(Locate(folder.path() + "/t"), 10);
  for (int first = 10; first < 60; first += 10) table.Append(first, first + 10);
  const auto snapshot = table.Latest();
  const Field& id = snapshot->schema().Resolve("id");
  const RowSet read = RowSet(Rows(10, 30)) | RowSet(Rows(40, 50));
  Context context;
  for (const ColumnChunk& chunk : ChunksOf(*snapshot, id, read, context))
    ReadChunk(chunk, id, context);
  const auto small = SmallSources::Of(*snapshot, id);
  small->CopiesFor(*snapshot, id, read).at(0).NoteSingleUses(100);

  const CoalescedValues copy = small->CopiesFor(*snapshot, id, read).at(0);
  ASSERT_TRUE(copy.rows == read);
  const auto& values = static_cast<const arrow::Int64Array&>(*copy.content->array);
  for (const RowId row : read.Ids(read.Bounds())) EXPECT_EQ(values.Value(row.value), row.value);
}

}  // namespace
}  // namespace lakesift
