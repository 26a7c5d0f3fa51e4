// Chooses the lists that one query visits, of all segments together. docs/recall.md has the rule.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "companion/segment_query.h"
#include "companion/segment_view.h"

namespace lakesift {

struct ListRef {
  std::uint32_t segment = 0;
  std::uint32_t list = 0;
};

// The share of the expected neighbours that may go unvisited, for `misses` of the true ones to be.
// Real distances have heavier tails than the forecasts, so it falls faster than they do.
double ToleranceFor(double misses);

// It serves one query after another.
class StoppingRule {
 public:
  // There is a query for each view. `misses` is the share of the neighbours that may lie in lists
  // which are not visited. A round costs at most `growth` times the rounds before it.
  StoppingRule(std::span<const SegmentView> views, std::span<const SegmentQuery> queries,
               double misses, float growth);

  // Begins anew, once the queries are set.
  void Start();
  // Reports a list's true number of allowed rows.
  void SetRows(ListRef list, std::size_t rows);
  // Reports a near row that is allowed, but that the query skips.
  void NoteSkipped() { refused_rows_ += 1; }

  // These three give lists that were not given before, best first, and none when the search is
  // over.
  //
  // For a search that has too few rows yet for a limit: lists with about so many allowed rows.
  void TakeNearest(std::size_t rows, std::vector<ListRef>& out);
  // `depth` rows are known within `limit`, of which `elsewhere` are in none of these lists.
  void TakeNeeded(float limit, std::size_t depth, std::size_t elsewhere, std::vector<ListRef>& out);
  // Once TakeNeeded gives none, if fewer rows are wanted than it followed: the same for those.
  void TakeNeededByBest(float limit, std::size_t wanted, std::vector<ListRef>& out);

  // Whether the lists that are left are most unlikely to hold any row within `limit`.
  bool RulesOut(float limit);

  // Adds the lists that every search visits, whatever it finds first.
  void TakeCertain(std::vector<ListRef>& out);

  // For calibration on one segment, before any list is taken: for each of `lists`, the share of the
  // expected neighbours that is in it and in the lists that rank behind it.
  std::vector<float> SharesBehind(float limit, std::size_t depth, std::span<const ListRef> lists);

 private:
  // The lists of a segment that are still in the running: all, or a shortlist with copies of their
  // figures. These arrays are by position among them.
  struct Running {
    ListForecast forecast;
    const float* rows = nullptr;
    const float* inverse_costs = nullptr;
  };

  // One segment. Its arrays have room for all its lists.
  struct Part {
    std::size_t first = 0;  // Of its places in `keys_`.
    float caution = 1;
    float inflation = 1;  // Of its expected rows, from the caution that suits the query.
    std::vector<std::uint32_t> homes;  // The lists nearest to the query, in order.
    // By list.
    float* rows = nullptr;
    float* inverse_costs = nullptr;  // 0 once a list is taken.
    bool is_shortened = false;
    std::vector<std::uint32_t> shortlist;
    float* copies = nullptr;
    Running running;
    // By position in the running.
    float* scores = nullptr;
    float* expected = nullptr;
  };

  struct Choice {
    ListRef list;
    float expected = 0;
    std::uint32_t rank = 0;  // Coarse, and lower is better.
  };

  float InflationFor(float caution) const;
  std::size_t RefusedNearRows() const;
  void Standardise(float limit);
  // Drops the lists that cannot matter at this limit or a nearer one. Returns whether it did.
  bool Shorten();
  void FitSpread(std::size_t found);
  // Fills each part's expected rows, and returns their sum.
  float Expect(float spread, std::size_t found);
  // Ranks the lists by the rows that Expect gave them, and returns those of the lists that are
  // left.
  double RankUnvisited();
  void TakeUntilWithin(float tolerated, std::vector<ListRef>& out);
  std::span<const Choice> RankAbove(float least_yield);
  void Take(ListRef first, std::vector<ListRef>& out);
  // Their positions, in order. The result lies in `picks_`.
  std::span<const std::uint32_t> Smallest(std::span<const float> keys, std::size_t count);
  void TakeBest(std::size_t count, std::vector<ListRef>& out);
  void FindHomes(std::uint32_t segment);
  // The first so many of each segment's.
  void TakeHomes(std::size_t count, std::vector<ListRef>& out);
  // No forecast can tell where they lie, so every search takes them.
  void TakeStrays(std::vector<ListRef>& out);

  std::span<const SegmentView> views_;
  std::span<const SegmentQuery> queries_;
  float tolerance_;
  std::size_t home_lists_;
  float growth_;
  float total_cost_ = 0;
  float rows_per_list_ = 0;

  Buffer<float> memory_;
  std::vector<Part> parts_;
  std::span<float> keys_;
  Buffer<std::uint32_t> picks_;
  std::vector<Choice> choices_;
  std::vector<Choice> ranked_;
  float cost_taken_ = 0;
  // In the visited lists of segments that allow nearly all rows: how many are not, and how many
  // would be by chance.
  float refused_rows_ = 0;
  float refused_by_chance_ = 0;
  float least_spread_ = 1;
  float spread_ = 1;
};

}  // namespace lakesift
