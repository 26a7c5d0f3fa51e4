// A search keeps to its snapshot, whatever is committed between its stages.
#include <string>
#include <vector>

#include "search/part_search.h"
#include "support/test_support.h"
#include "write/table_writer.h"

namespace lakesift {
namespace {

std::vector<RowId> RunPlan(const TableSnapshot& snapshot, const SearchPlan& plan,
                           const float* vector, Context& context) {
  const SearchQuery query{vector};
  StageClock clock;
  const SnapshotPart whole{snapshot, snapshot.stored_rows().Bounds()};
  const RouteBatch route{&plan, {&query, 1}};
  const auto found = SearchPart(whole, {&route, 1}, {}, clock, context).front().found;
  std::vector<RowId> rows;
  for (const Hit& hit : found[0].exact) rows.push_back(hit.row);
  return rows;
}

TEST(OneSnapshotTest, ADeleteBetweenPlanningAndRunningChangesNothing) {
  for (const auto& [name, dimension] : {std::pair("deletion_vectors", 8), {"ivf_pq", 16}}) {
    SCOPED_TRACE(name);
    const TempDir folder;
    Context context;
    const auto store = TableStore::Open(folder.CopyTable(name), {});
    SetOptions(*store, {{"deletion-vectors.modifiable", "true"}}, context);
    const std::vector<float> query(dimension, 0.5F);
    const SearchOptions options{.where = {.predicate = "price > 20"}, .nprobe = 1, .refine = 2};
    const auto plan_on = [&](const TableSnapshot& snapshot) {
      return SearchPlan::Make(
          snapshot.schema(),
          VectorColumn::Of(snapshot, ChooseVectorField(snapshot.schema(), {}), context),
          Queries::One(query), options);
    };

    const auto before = store->Latest(context);
    const SearchPlan plan = plan_on(*before);
    Context undisturbed;
    const auto expected = RunPlan(*before, plan, query.data(), undisturbed);
    ASSERT_EQ(expected.size(), 10);

    RowSet deleted;
    deleted.Add(expected);
    DeleteRows(*store, [&](const TableSnapshot&) { return deleted; }, context);
    const auto after = store->Latest(context);
    Cache::Global().Clear();
    EXPECT_THAT(RunPlan(*after, plan_on(*after), query.data(), context),
                testing::AllOf(testing::SizeIs(10),
                               testing::Each(testing::Not(testing::AnyOfArray(expected)))));

    Context disturbed;
    EXPECT_EQ(RunPlan(*before, plan, query.data(), disturbed), expected);
    for (const auto counter :
         {&Counters::index_rows_scored, &Counters::raw_rows_scored, &Counters::rows_refined}) {
      EXPECT_EQ((disturbed.counters.*counter).value(), (undisturbed.counters.*counter).value());
    }
  }
}

}  // namespace
}  // namespace lakesift
