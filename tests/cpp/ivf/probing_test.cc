#include "ivf/probing.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <set>

#include "ivf/ivf_fixture.h"
#include "ivf/ivf_index.h"
#include "vector/top_k.h"

namespace lakesift {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class ProbingTest : public IvfTest {
 protected:
  static constexpr int kListRows = 50;

  // The runs of kListRows rows that a probe of these ranks scores.
  std::set<std::int64_t> ProbedLists(std::array<float, 2> vector, ListRanks ranks) {
    TopK exact;
    TopK estimates;
    exact.Reset(shards_.rows);
    const IndexQuery query{vector.data(), &exact, &estimates};
    ProbeByRank(OpenAll(), ranks, {&query, 1}, context_);
    std::set<std::int64_t> lists;
    for (const Hit& hit : exact.unordered()) lists.insert(hit.row.value / kListRows);
    EXPECT_EQ(exact.unordered().size(), lists.size() * kListRows);
    return lists;
  }

  // The best k rows, and the rows scored to find them.
  std::pair<std::vector<std::int64_t>, std::int64_t> Probe(const CellSet& cells,
                                                           const float* vector) {
    TopK exact;
    TopK estimates;
    exact.Reset(DoublingDepth(params_.k, params_.recall));
    const IndexQuery query{vector, &exact, &estimates};
    Context counted;
    ProbeByDoubling(cells, params_.k, params_.recall, {&query, 1}, counted);
    std::vector<std::int64_t> rows = RowsOf(exact.TakeSorted());
    rows.resize(std::min(rows.size(), params_.k));
    return {rows, counted.counters.index_rows_scored.value()};
  }
};

TEST_F(ProbingTest, RanksSelectListsFromTheNearestOutwards) {
  AddLineShard(8, kListRows);
  EXPECT_THAT(ProbedLists({32, 0}, {0, 1}), ElementsAre(3));
  EXPECT_THAT(ProbedLists({32, 0}, {0, 2}), ElementsAre(3, 4));
  EXPECT_THAT(ProbedLists({32, 0}, {2, 4}), ElementsAre(2, 5));
  EXPECT_THAT(ProbedLists({32, 0}, {6, 1000}), ElementsAre(0, 7));
  EXPECT_THAT(ProbedLists({32, 0}, {8, 16}), IsEmpty());
}

TEST_F(ProbingTest, ListsThatTieAreEachProbedByExactlyOneRank) {
  AddLineShard(8, kListRows);
  EXPECT_THAT(ProbedLists({35, 0}, {0, 1}), ElementsAre(3));
  EXPECT_THAT(ProbedLists({35, 0}, {1, 2}), ElementsAre(4));
}

TEST_F(ProbingTest, RanksCountInEachShardWhetherOrNotCentroidsAreShared) {
  AddLineShard(4, kListRows);
  AddLineShard(4, kListRows);
  AddLineShard(2, kListRows, /*offset=*/1000);
  EXPECT_EQ(OpenAll().cell_count, 6);
  EXPECT_THAT(ProbedLists({9, 0}, {0, 1}), ElementsAre(1, 5, 8));
  EXPECT_THAT(ProbedLists({9, 0}, {2, 3}), ElementsAre(2, 6));
}

TEST_F(ProbingTest, DoublingStopsEarlyWhenTheNeighboursAreNear) {
  AddLineShard(200, kListRows);
  const RowSet all = RowsWhere([](std::int64_t) { return true; });
  const std::array<float, 2> query = {1001, 0};
  const auto [rows, scored] = Probe(Open(all), query.data());
  EXPECT_EQ(rows, TrueNeighbours(query.data(), all));
  EXPECT_LE(scored, all.size() / 8);
}

TEST_F(ProbingTest, DoublingGoesOnPastStrayRowsToWhereTheFilterAllowsMost) {
  AddLineShard(200, kListRows);
  const RowSet allowed = RowsWhere([](std::int64_t row) { return row < 3 || row >= 9000; });
  const std::array<float, 2> query = {0, 0};
  EXPECT_EQ(Probe(Open(allowed), query.data()).first, TrueNeighbours(query.data(), allowed));
}

// Keeps every row within a radius, however many.
class RadiusCollector final : public Collector {
 public:
  explicit RadiusCollector(float squared_radius) {
    set_limit(squared_radius);
    set_capacity(SIZE_MAX);
  }

  void Offer(std::span<const Hit> hits) override {
    const std::scoped_lock lock(mutex_);
    std::ranges::copy_if(hits, std::back_inserter(hits_),
                         [&](const Hit& hit) { return hit.distance <= limit(); });
  }
  std::span<const Hit> unordered() const override { return hits_; }
  std::vector<Hit> TakeSorted() override {
    std::ranges::sort(hits_, std::less());
    return std::move(hits_);
  }

 private:
  std::mutex mutex_;
  std::vector<Hit> hits_;
};

TEST_F(ProbingTest, AnIndexFillsAnyKindOfCollector) {
  AddLineShard(20, kListRows);
  params_.exact = true;
  const RowSet allowed = RowsWhere([](std::int64_t row) { return row % 2 == 0; });
  const auto index = OpenIvfIndex(shards_, params_, allowed, Reuse::kNone, {}, context_);
  const std::array<float, 2> vector = {0, 0};
  RadiusCollector within(25 * 25);
  TopK estimates;
  const IndexQuery query{vector.data(), &within, &estimates};
  index->PlanScan(params_, 1, context_)->Run({&query, 1}, {}, context_);
  params_.k = 3 * kListRows / 2;  // The allowed rows of the lists at 0, 10 and 20.
  EXPECT_EQ(RowsOf(within.TakeSorted()), TrueNeighbours(vector.data(), allowed));
}

}  // namespace
}  // namespace lakesift
