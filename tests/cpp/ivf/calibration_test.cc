#include "ivf/calibration.h"

#include <gmock/gmock.h>

#include <cmath>

#include "io/thread_pool.h"
#include "ivf/calibration_cache.h"
#include "ivf/ivf_fixture.h"

namespace lakesift {
namespace {

class CalibrationTest : public IvfTest {
 protected:
  Calibration Measure() { return Calibration::Measure(shards_, Metric::kL2, context_); }
};

// NaN, which fails every comparison, if there is none.
float Reach(const Calibration& calibration, std::size_t k, double recall, FilterShape shape = {}) {
  return calibration.ReachFor(k, recall, shape).value_or(NAN);
}

TEST_F(CalibrationTest, ARadiusIsTheRootMeanSquareOverAllShardsOfACell) {
  AddShard({0, 0, 100, 0, 200, 0}, {3, 4, 101, 0});
  AddShard({0, 0, 100, 0, 200, 0}, {0, 0, 0, 0, 0, 0, 100, 7});
  const Calibration calibration = Measure();
  EXPECT_THAT(calibration.RadiiOf(OpenAll().groups.at(0)), testing::ElementsAre(2.5F, 5, 0));
}

TEST_F(CalibrationTest, HarderSearchesNeedMoreReach) {
  AddClusteredShard();
  const Calibration calibration = Measure();
  EXPECT_LT(Reach(calibration, 10, 0.8), Reach(calibration, 10, 0.95));
  EXPECT_LT(Reach(calibration, 10, 0.95), Reach(calibration, 10, 0.99));
  const FilterShape unfiltered = FilterShape::Of(1, 1);
  EXPECT_LE(Reach(calibration, 10, 0.95, unfiltered), Reach(calibration, 10, 0.95));
  EXPECT_LE(Reach(calibration, 10, 0.95, FilterShape::Of(0.01, 0.01)),
            Reach(calibration, 10, 0.95, unfiltered));
  EXPECT_EQ(Reach(calibration, 1000, 0.95), Reach(calibration, 10, 0.95));
}

TEST_F(CalibrationTest, ItDoesNotVouchForMoreThanItsSampleShows) {
  AddClusteredShard();
  const Calibration calibration = Measure();
  EXPECT_NE(calibration.ReachFor(10, 0.996), std::nullopt);
  EXPECT_EQ(calibration.ReachFor(10, 0.997), std::nullopt);
}

TEST_F(CalibrationTest, AnIndexOfAFewRowsVouchesForNothing) {
  AddLineShard(2, 4);
  EXPECT_EQ(Measure().ReachFor(1, 0.5), std::nullopt);
}

TEST_F(CalibrationTest, ThreadsDoNotChangeIt) {
  AddClusteredShard();
  const int threads = ThreadCount();
  SetThreadCount(1);
  const Calibration alone = Measure();
  SetThreadCount(3);
  const Calibration together = Measure();
  SetThreadCount(threads);
  for (const double recall : {0.5, 0.9, 0.99})
    EXPECT_EQ(Reach(alone, 4, recall), Reach(together, 4, recall));
}

TEST(FilterShapeTest, OnlyAClearShortfallNearTheQueryIsAnticorrelated) {
  EXPECT_TRUE(FilterShape::Of(0.01, 0.1).anticorrelated);
  EXPECT_FALSE(FilterShape::Of(0.09, 0.1).anticorrelated);
  EXPECT_FALSE(FilterShape::Of(0.9, 0.1).anticorrelated);
  EXPECT_EQ(FilterShape::Of(0.9, 0.1).selectivity, 0.9);
}

TEST_F(CalibrationTest, TheEighthQueryCalibratesAndAskingCountsForNothing) {
  AddLineShard(20, 20);
  const CellSet cells = OpenAll();
  EXPECT_TRUE(IsCalibrationDue(shards_, cells, 8));
  for (int query = 1; query < 8; ++query) {
    EXPECT_FALSE(IsCalibrationDue(shards_, cells, 1)) << query;
    EXPECT_EQ(CalibrateIfDue(shards_, Metric::kL2, cells, 1, context_), nullptr) << query;
  }
  EXPECT_TRUE(IsCalibrationDue(shards_, cells, 1));
  EXPECT_EQ(FindCalibration(shards_), nullptr);
  const auto made = CalibrateIfDue(shards_, Metric::kL2, cells, 1, context_);
  EXPECT_NE(made, nullptr);
  EXPECT_EQ(FindCalibration(shards_), made);
}

}  // namespace
}  // namespace lakesift
