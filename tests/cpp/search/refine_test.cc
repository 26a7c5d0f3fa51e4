#include "search/refine.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <functional>

#include "support/small_table.h"
#include "support/test_support.h"

namespace lakesift {
namespace {

using testing::ElementsAre;
using testing::Pair;

// Row i holds [i, 0] and the query is the origin, so row i is at the distance i * i.
class RefineTest : public testing::Test {
 protected:
  Neighbours Refine(const SearchOptions& options, Candidates candidates, std::size_t pool) {
    const Schema& schema = snapshot_->schema();
    const SearchPlan plan = SearchPlan::Make(
        schema, VectorColumn::Of(*snapshot_, ChooseVectorField(schema, {}), context_),
        Queries::One(kQuery), options);
    const SearchQuery query{kQuery.data()};
    return RefineCandidates(*snapshot_, plan, {&query, 1}, {std::move(candidates)}, pool, context_)
        .at(0);
  }

  // Rows 0 to 39, in the order of their estimates.
  static Candidates FortyRows(const std::function<float(int row)>& estimate) {
    Candidates candidates;
    for (int row = 0; row < 40; ++row) candidates.estimated.push_back({{row}, estimate(row)});
    std::ranges::sort(candidates.estimated, std::less());
    return candidates;
  }
  static float Accurate(int row) { return static_cast<float>(row * row + row % 3); }
  static float Useless(int row) { return static_cast<float>(row * 17 % 40); }

  static constexpr std::array<float, 2> kQuery = {0, 0};
  TempDir folder_;
  std::shared_ptr<const TableSnapshot> snapshot_ =
      SmallTable::Create(Locate(folder_.path() + "/table"), 100).Latest();
  Context context_;
};

std::vector<std::pair<std::int64_t, float>> Pairs(const Neighbours& best) {
  std::vector<std::pair<std::int64_t, float>> pairs;
  pairs.reserve(best.hits.size());
  for (const Hit& hit : best.hits) pairs.emplace_back(hit.row.value, hit.distance);
  return pairs;
}

TEST_F(RefineTest, EstimatesAreRescoredAndMergedWithExactHits) {
  const Candidates candidates{{{{3}, 9}, {{50}, 2500}}, {{{7}, 0}, {{2}, 1}, {{4}, 2}, {{1}, 3}}};
  EXPECT_THAT(Pairs(Refine({.k = 4}, candidates, 40)),
              ElementsAre(Pair(1, 1), Pair(2, 4), Pair(3, 9), Pair(4, 16)));
  EXPECT_EQ(context_.counters.rows_refined.value(), 4);
}

TEST_F(RefineTest, AFactorOfZeroKeepsTheEstimates) {
  const Candidates candidates{{{{1}, 1}}, {{{7}, 0.5F}, {{2}, 1}, {{4}, 2}}};
  EXPECT_THAT(Pairs(Refine({.k = 3, .refine = 0}, candidates, 3)),
              ElementsAre(Pair(7, 0.5F), Pair(1, 1), Pair(2, 1)));
  EXPECT_EQ(context_.counters.rows_refined.value(), 0);
}

TEST_F(RefineTest, AFullPoolIsTooSmallOnlyIfItsEstimatesErrMuch) {
  EXPECT_FALSE(Refine({.k = 10}, FortyRows(Accurate), 40).pool_too_small);
  EXPECT_TRUE(Refine({.k = 10}, FortyRows(Useless), 40).pool_too_small);
  EXPECT_TRUE(Refine({.k = 1}, FortyRows(Useless), 40).pool_too_small);
}

TEST_F(RefineTest, APoolThatHoldsEveryRowOrIsFixedNeverGrows) {
  EXPECT_FALSE(Refine({.k = 10}, FortyRows(Useless), 41).pool_too_small);
  EXPECT_FALSE(Refine({.k = 10, .refine = 4}, FortyRows(Useless), 40).pool_too_small);
}

TEST(FirstPoolTest, FollowsKAndTheFactorWithoutOverflowing) {
  const auto pool = [](std::size_t k, std::optional<std::size_t> refine) {
    SearchPlan plan;
    plan.k = k;
    plan.refine = refine;
    return FirstPool(plan);
  };
  EXPECT_EQ(pool(1, {}), 40);
  EXPECT_EQ(pool(100, {}), 400);
  EXPECT_EQ(pool(5, 0), 5);
  EXPECT_EQ(pool(5, 3), 15);
  EXPECT_EQ(pool(INT64_MAX, INT64_MAX), INT64_MAX);
}

}  // namespace
}  // namespace lakesift
