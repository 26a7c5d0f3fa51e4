#include "ivf/strategy.h"

#include <gmock/gmock.h>

#include "ivf/ivf_fixture.h"

namespace lakesift {
namespace {

using Kind = Strategy::Kind;
using testing::HasSubstr;

class StrategyTest : public IvfTest {
 protected:
  void SetUp() override { AddLineShard(200, 200); }

  RowSet OneRowIn(int n) const {
    return RowsWhere([=](std::int64_t row) { return row % n == 0; });
  }
  std::optional<Kind> Fixed(const RowSet& allowed, Reuse reuse = Reuse::kNone) {
    const auto strategy = ChooseFixedStrategy(params_, Open(allowed, reuse));
    return strategy ? std::optional(strategy->kind) : std::nullopt;
  }
};

TEST_F(StrategyTest, ManyAllowedRowsAreProbedAndFewAreAllScored) {
  EXPECT_EQ(Fixed(OneRowIn(1)), std::nullopt);
  EXPECT_EQ(Fixed(OneRowIn(2)), std::nullopt);
  EXPECT_EQ(Fixed(OneRowIn(100)), Kind::kEveryList);
  EXPECT_EQ(Fixed(RowSet()), Kind::kEveryList);
}

TEST_F(StrategyTest, ExactOrALargeKScoresEveryRow) {
  params_.k = 10'000;
  EXPECT_EQ(Fixed(OneRowIn(1)), Kind::kEveryList);
  params_.k = 10;
  params_.exact = true;
  EXPECT_EQ(Fixed(OneRowIn(1)), Kind::kEveryList);
}

TEST_F(StrategyTest, ShardsOfFewListsAreNotProbed) {
  AddLineShard(4, 10'000, /*offset=*/5);
  EXPECT_EQ(Fixed(RowsWhere([](std::int64_t row) { return row >= 40'000; })), Kind::kEveryList);
}

TEST_F(StrategyTest, NprobeIsObeyedHoweverFewRowsAreAllowed) {
  params_.nprobe = 3;
  EXPECT_EQ(Fixed(OneRowIn(1)), Kind::kFixedProbes);
  EXPECT_EQ(Fixed(OneRowIn(10'000), Reuse::kLaterCalls), Kind::kFixedProbes);
}

TEST_F(StrategyTest, RowsAreGatheredOnlyIfFewAndReused) {
  EXPECT_EQ(Fixed(OneRowIn(100), Reuse::kLaterCalls), Kind::kGathered);
  EXPECT_EQ(Fixed(OneRowIn(100), Reuse::kLargeBatch), Kind::kGathered);
  EXPECT_EQ(Fixed(OneRowIn(2), Reuse::kLaterCalls), std::nullopt);
}

TEST_F(StrategyTest, CalibrationIsUsedOnlyForARecallThatItCanVouchFor) {
  const CellSet cells = OpenAll();
  const auto calibration =
      std::make_shared<const Calibration>(Calibration::Measure(shards_, Metric::kL2, context_));
  EXPECT_EQ(ChooseAdaptiveStrategy(params_, cells, nullptr).kind, Kind::kDoubling);
  EXPECT_EQ(ChooseAdaptiveStrategy(params_, cells, calibration).kind, Kind::kCalibrated);

  params_.recall = 0.9965;
  const Strategy doubling = ChooseAdaptiveStrategy(params_, cells, calibration);
  EXPECT_EQ(doubling.kind, Kind::kDoubling);
  EXPECT_THAT(doubling.reason, HasSubstr("sample is too small"));
  // Doubling would have to watch 4,000 of the 40,000 rows.
  params_.recall = 0.999;
  EXPECT_EQ(ChooseAdaptiveStrategy(params_, cells, calibration).kind, Kind::kEveryList);
}

TEST_F(StrategyTest, ProbingLeavesHalfOfTheMissesToRefining) {
  CellSet cells = OpenAll();
  params_.recall = 0.9;
  EXPECT_DOUBLE_EQ(ChooseAdaptiveStrategy(params_, cells, nullptr).recall, 0.9);
  cells.compressed_shards = 1;
  EXPECT_DOUBLE_EQ(ChooseAdaptiveStrategy(params_, cells, nullptr).recall, 0.95);
}

}  // namespace
}  // namespace lakesift
