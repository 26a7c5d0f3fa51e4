#include "ivf/strategy.h"

#include <gmock/gmock.h>

#include "ivf/ivf_fixture.h"

namespace lakesift {
namespace {

using Kind = Strategy::Kind;

class StrategyTest : public IvfTest {
 protected:
  void SetUp() override { AddLineShard(200, 200); }

  RowSet OneRowIn(int n) const {
    return RowsWhere([=](std::int64_t row) { return row % n == 0; });
  }
  Kind Chosen(const RowSet& allowed, Reuse reuse = Reuse::kNone) {
    return ChooseStrategy(params_, Open(allowed, reuse)).kind;
  }
};

TEST_F(StrategyTest, ManyAllowedRowsAreProbedAndFewAreAllScored) {
  EXPECT_EQ(Chosen(OneRowIn(1)), Kind::kDoubling);
  EXPECT_EQ(Chosen(OneRowIn(2)), Kind::kDoubling);
  EXPECT_EQ(Chosen(OneRowIn(100)), Kind::kEveryList);
  EXPECT_EQ(Chosen(RowSet()), Kind::kEveryList);
}

TEST_F(StrategyTest, ExactOrALargeKScoresEveryRow) {
  params_.k = 10'000;
  EXPECT_EQ(Chosen(OneRowIn(1)), Kind::kEveryList);
  params_.k = 10;
  params_.exact = true;
  EXPECT_EQ(Chosen(OneRowIn(1)), Kind::kEveryList);
}

TEST_F(StrategyTest, ShardsOfFewListsAreNotProbed) {
  AddLineShard(4, 10'000, /*offset=*/5);
  EXPECT_EQ(Chosen(RowsWhere([](std::int64_t row) { return row >= 40'000; })), Kind::kEveryList);
}

TEST_F(StrategyTest, NprobeIsObeyedHoweverFewRowsAreAllowed) {
  params_.nprobe = 3;
  EXPECT_EQ(Chosen(OneRowIn(1)), Kind::kFixedProbes);
  EXPECT_EQ(Chosen(OneRowIn(10'000), Reuse::kLaterCalls), Kind::kFixedProbes);
}

TEST_F(StrategyTest, RowsAreGatheredOnlyIfFewAndReused) {
  EXPECT_EQ(Chosen(OneRowIn(100), Reuse::kLaterCalls), Kind::kGathered);
  EXPECT_EQ(Chosen(OneRowIn(100), Reuse::kLargeBatch), Kind::kGathered);
  EXPECT_EQ(Chosen(OneRowIn(2), Reuse::kLaterCalls), Kind::kDoubling);
}

TEST_F(StrategyTest, ACallerCanHaveEveryRowScored) {
  const CellSet cells = Open(OneRowIn(5), Reuse::kLaterCalls);
  EXPECT_EQ(ChooseStrategy(params_, cells).kind, Kind::kDoubling);
  EXPECT_EQ(ChooseStrategy(params_, cells, EveryRowReason::kFewRows).kind, Kind::kGathered);
  EXPECT_EQ(ChooseStrategy(params_, cells, EveryRowReason::kLargeK).kind, Kind::kEveryList);
}

TEST_F(StrategyTest, DoublingIsNotUsedWhereItCannotVouchForTheRecall) {
  // It would have to watch 4,000 of the 40,000 rows.
  params_.recall = 0.999;
  EXPECT_EQ(Chosen(OneRowIn(1)), Kind::kEveryList);
  const CellSet cells = OpenAll();
  params_.recall = 0.95;
  params_.metric = Metric::kInnerProduct;
  EXPECT_EQ(ChooseStrategy(params_, cells).kind, Kind::kEveryList);
}

TEST_F(StrategyTest, ProbingLeavesHalfOfTheMissesToRefining) {
  CellSet cells = OpenAll();
  params_.recall = 0.9;
  EXPECT_DOUBLE_EQ(ChooseStrategy(params_, cells).recall, 0.9);
  cells.compressed_shards = 1;
  EXPECT_DOUBLE_EQ(ChooseStrategy(params_, cells).recall, 0.95);
}

}  // namespace
}  // namespace lakesift
