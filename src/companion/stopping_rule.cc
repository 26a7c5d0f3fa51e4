#include "companion/stopping_rule.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

#include "vector/selection.h"

namespace lakesift {
namespace {

// The forecast's spread is fitted to each query, within these bounds, so that it expects as many
// rows within the limit as were found there. Under a filter that follows the vectors it is never
// narrowed: fewer rows than expected may then mean that the filter refuses the nearest ones.
// Nor is it for a query far from all rows, whose distances have heavier tails.
constexpr float kLeastSpread = 0.6F;
constexpr float kMostSpread = 1.1F;
constexpr int kFitSteps = 2;
// How much the logarithm of the right spread varies among queries.
constexpr float kSpreadDeviation = 0.2F;
// Lists differ from their forecasts, which scatters the neighbours a little more widely.
constexpr float kWidening = 1.05F;
// The rows that are expected in all count for at most this many times those that were found. More
// come from a list of near duplicates, which says nothing of the others.
constexpr float kMostExpectedPerFound = 1.5F;
// A round goes a little beyond the need, since a nearer limit tends to raise it.
constexpr float kRoundGoal = 0.85F;
constexpr std::size_t kFewestNearestLists = 2;

// Rows much like the query, as other passages of its document, are stored by whichever of its
// nearest centroids chance prefers. A forecast takes rows to be unrelated to the query, and would
// skip them. So this many of the nearest lists are always taken: six for the default target.
std::size_t HomeListsFor(double misses) {
  constexpr double kListsPerLogarithm = 1.8;
  return static_cast<std::size_t>(
      std::max(1.0, std::round(-kListsPerLogarithm * std::log(misses))));
}

// From 0 for a query at the rows' usual distance from their mean, which is 1, to 1 at three times
// that. By then its neighbours are already the outermost rows.
float Farness(float square) {
  constexpr float kUsual = 1.5F;
  constexpr float kFar = 9;
  return std::log(std::clamp(square, kUsual, kFar) / kUsual) / std::log(kFar / kUsual);
}

// From 0 for a query that has a centroid near it, to 1 for one that none is much nearer to than the
// rows' mean is. The argument is the ratio of those squared distances.
float Novelty(float ratio) {
  constexpr float kFamiliar = 0.8F;
  constexpr float kNovel = 0.95F;
  return std::clamp((ratio - kFamiliar) / (kNovel - kFamiliar), 0.0F, 1.0F);
}

float Counted(float expected, std::size_t found) {
  return std::min(expected, kMostExpectedPerFound * static_cast<float>(found));
}

}  // namespace

double ToleranceFor(double misses) {
  constexpr double kFactor = 10;
  constexpr double kPower = 1.75;
  constexpr double kMostPerMiss = 1.15;
  return std::min(kFactor * std::pow(misses, kPower), kMostPerMiss * misses);
}

StoppingRule::StoppingRule(std::span<const SegmentView> views,
                           std::span<const SegmentQuery> queries, double misses, float growth)
    : views_(views),
      queries_(queries),
      tolerance_(static_cast<float>(std::max(ToleranceFor(misses), 1e-20))),
      home_lists_(HomeListsFor(misses)),
      growth_(growth) {
  std::size_t size = 0;
  for (const SegmentView& view : views) size += view.segment().model().size();
  // One allocation, since each costs as much as ranking a thousand lists.
  constexpr std::size_t kArrays = 9;
  memory_ = Buffer<float>(kArrays * size);
  float* free = memory_.data();
  const auto take = [&](std::size_t count) { return std::exchange(free, free + count); };
  keys_ = {take(size), size};
  picks_ = Buffer<std::uint32_t>(size + kSelectionPadding);

  std::size_t first = 0;
  float open_lists = 1;
  for (const SegmentView& view : views) {
    const std::size_t lists = view.segment().model().size();
    parts_.push_back({.first = std::exchange(first, first + lists),
                      .caution = view.caution(),
                      .rows = take(lists),
                      .inverse_costs = take(lists),
                      .copies = take(4 * lists),
                      .scores = take(lists),
                      .expected = take(lists)});
    total_cost_ += view.total_cost();
    rows_per_list_ += view.total_rows();
    open_lists += view.open_lists();
  }
  rows_per_list_ /= open_lists;
}

void StoppingRule::Start() {
  least_spread_ = kLeastSpread;
  float novelty = 1;  // A query that one segment knows has its neighbours there.
  for (std::uint32_t s = 0; s < parts_.size(); ++s) {
    FindHomes(s);
    if (parts_[s].homes.empty()) continue;
    const float to_home = queries_[s].to_centroids()[parts_[s].homes.front()];
    novelty = std::min(novelty, Novelty(to_home / (queries_[s].mapping().square + 1e-30F)));
  }
  for (std::size_t s = 0; s < parts_.size(); ++s) {
    Part& part = parts_[s];
    part.running = {queries_[s].forecast(), part.rows, part.inverse_costs};
    part.is_shortened = false;
    const Cautions& cautions = views_[s].segment().head().cautions;
    const float farness = Farness(queries_[s].mapping().square);
    least_spread_ = std::max(
        least_spread_, views_[s].follows_vectors() ? 1 : std::lerp(kLeastSpread, 1.0F, farness));
    const float caution =
        part.caution +
        std::max(novelty, farness) * std::max(0.0F, cautions.unusual - cautions.by_filter[0]);
    part.inflation = InflationFor(caution);
    std::copy_n(views_[s].rows(), part.running.forecast.size, part.rows);
    std::copy_n(views_[s].inverse_costs(), part.running.forecast.size, part.inverse_costs);
  }
  cost_taken_ = 0;
  refused_rows_ = 0;
  refused_by_chance_ = 0;
}

float StoppingRule::InflationFor(float caution) const {
  constexpr double kMostInflation = 1e20;
  return static_cast<float>(std::min(std::pow(double{tolerance_}, 1 - caution), kMostInflation));
}

void StoppingRule::SetRows(ListRef list, std::size_t rows) {
  parts_[list.segment].rows[list.list] = static_cast<float>(rows);
  constexpr float kNearlyAll = 0.9F;
  const SegmentView& view = views_[list.segment];
  const float share = view.total_rows() / static_cast<float>(view.segment().head().rows);
  if (share < kNearlyAll) return;
  const auto all = static_cast<float>(view.segment().head().lists[list.list].rows);
  refused_rows_ += all - static_cast<float>(rows);
  refused_by_chance_ += all * std::max(0.0F, 1 - share);
}

// Beyond what chance explains, as under a filter that leaves out the results that a user has seen.
// That changes the lists' shares too little for the view to notice.
std::size_t StoppingRule::RefusedNearRows() const {
  constexpr float kDeviations = 4;
  constexpr float kHarmlessRows = 2;
  const float excess = refused_rows_ - refused_by_chance_;
  return excess > kDeviations * std::sqrt(refused_by_chance_) + kHarmlessRows
             ? static_cast<std::size_t>(excess)
             : 0;
}

// A centroid's outer lists go with its inner one. They are short, and a forecast, which takes rows
// to lie anywhere around the centroid, would miss those that lie where the query does.
void StoppingRule::Take(ListRef first, std::vector<ListRef>& out) {
  const std::span<const std::uint32_t> centroids =
      views_[first.segment].segment().model().centroids();
  for (ListRef list = first;
       list.list < centroids.size() && centroids[list.list] == centroids[first.list]; ++list.list) {
    float& inverse_cost = parts_[list.segment].inverse_costs[list.list];
    if (inverse_cost == 0) continue;
    cost_taken_ += 1 / std::exchange(inverse_cost, 0);
    out.push_back(list);
  }
}

std::span<const std::uint32_t> StoppingRule::Smallest(std::span<const float> keys,
                                                      std::size_t count) {
  const std::span picks(picks_.data(), SelectSmallest(keys, kNoLimit, count, picks_.data()));
  std::ranges::sort(picks, {}, [&](std::uint32_t i) { return std::pair(keys[i], i); });
  return picks.first(std::min(count, picks.size()));
}

void StoppingRule::TakeBest(std::size_t count, std::vector<ListRef>& out) {
  for (const std::uint32_t i : Smallest(keys_, count)) {
    const auto part = std::ranges::upper_bound(parts_, i, {}, &Part::first) - 1;
    Take({static_cast<std::uint32_t>(part - parts_.begin()),
          static_cast<std::uint32_t>(i - part->first)},
         out);
  }
}

void StoppingRule::FindHomes(std::uint32_t segment) {
  const std::size_t clustered = views_[segment].segment().first_stray_list();
  const auto homes = Smallest({queries_[segment].to_centroids(), clustered}, home_lists_);
  parts_[segment].homes.assign(homes.begin(), homes.end());
}

void StoppingRule::TakeHomes(std::size_t count, std::vector<ListRef>& out) {
  for (std::uint32_t s = 0; s < parts_.size(); ++s) {
    for (const std::uint32_t list : parts_[s].homes | std::views::take(count)) Take({s, list}, out);
  }
}

void StoppingRule::TakeStrays(std::vector<ListRef>& out) {
  for (std::uint32_t s = 0; s < views_.size(); ++s)
    Take({s, views_[s].segment().first_stray_list()}, out);
}

void StoppingRule::TakeCertain(std::vector<ListRef>& out) {
  TakeHomes(home_lists_, out);
  TakeStrays(out);
}

void StoppingRule::TakeNearest(std::size_t rows, std::vector<ListRef>& out) {
  out.clear();
  if (total_cost_ == 0) return;
  for (std::size_t s = 0; s < parts_.size(); ++s) {
    const CodeSpace::Query& mapping = queries_[s].mapping();
    const std::span<float> keys = keys_.subspan(parts_[s].first, queries_[s].forecast().size);
    RankByDistance(queries_[s].forecast(), parts_[s].inverse_costs, mapping.scale, mapping.shift,
                   keys.data());
    // The strays are scanned much faster once there is a limit.
    std::ranges::fill(keys.subspan(views_[s].segment().first_stray_list()), kExcluded);
  }
  TakeBest(
      kFewestNearestLists + static_cast<std::size_t>(static_cast<float>(rows) / rows_per_list_),
      out);
  TakeHomes(1, out);
  if (out.empty()) TakeStrays(out);
}

void StoppingRule::Standardise(float limit) {
  for (std::size_t s = 0; s < parts_.size(); ++s) {
    Part& part = parts_[s];
    if (part.is_shortened) {
      const ListForecast& all = queries_[s].forecast();
      const std::size_t size = PaddedListCount(part.shortlist.size());
      float* out = part.copies;
      part.running = {{out, out + size, size}, out + 2 * size, out + 3 * size};
      for (const float* values : {all.mean, all.inverse_deviation, part.rows, part.inverse_costs}) {
        for (const std::uint32_t list : part.shortlist) *out++ = values[list];
        out = std::fill_n(out, size - part.shortlist.size(), 0.0F);
      }
    }
    views_[s].segment().model().Standardise(part.running.forecast, queries_[s].ToSpace(limit),
                                            part.scores);
  }
}

bool StoppingRule::Shorten() {
  // The dropped rows are together expected to hold at most this share of one neighbour's tolerance.
  constexpr double kDroppedShare = 0.2;
  constexpr std::size_t kLeastGain = 3;
  bool shortened = false;
  for (std::size_t s = 0; s < parts_.size(); ++s) {
    Part& part = parts_[s];
    const double chance =
        kDroppedShare * tolerance_ / part.inflation / (1 + views_[s].total_rows());
    const float cut = kMostSpread * kWidening * ScoreOfChance(std::clamp(chance, 1e-30, 0.01));
    const std::size_t size = part.is_shortened ? part.shortlist.size() : part.running.forecast.size;
    const std::span kept(picks_.data(),
                         SelectSmallest({part.scores, size}, cut, size, picks_.data()));
    if (kLeastGain * kept.size() >= size) continue;
    for (std::uint32_t& list : kept) list = part.is_shortened ? part.shortlist[list] : list;
    part.shortlist.assign(kept.begin(), kept.end());
    part.is_shortened = shortened = true;
  }
  return shortened;
}

float StoppingRule::Expect(float spread, std::size_t found) {
  float total = 0;
  for (const Part& part : parts_) {
    total += ExpectRows({part.scores, part.running.forecast.size}, part.running.rows, spread,
                        static_cast<float>(found), part.expected);
  }
  return total;
}

void StoppingRule::FitSpread(std::size_t found) {
  // The logarithm of the expected rows is close to linear in x = 1 / spread^2.
  struct Point {
    float x;
    float excess;
  };
  const auto point = [&](float x) {
    const float expected = Expect(1 / std::sqrt(x), found);
    return Point{x, std::log((expected + 1e-30F) / static_cast<float>(found))};
  };
  Point wide = point(1 / (kMostSpread * kMostSpread));
  if (wide.excess <= 0) {
    spread_ = kWidening * kMostSpread;
    return;
  }
  // Many rows are of several clusters, of which one that is tighter than forecast says little.
  const float least =
      std::max(least_spread_, std::min(0.5F + static_cast<float>(found) / 100, 0.9F));
  float x = 1 / (least * least);
  Point narrow = point(x);
  const float slope = (wide.excess - narrow.excess) / std::log(kMostSpread / least);
  for (int step = 0; narrow.excess < 0; ++step) {
    x = std::lerp(wide.x, narrow.x, wide.excess / (wide.excess - narrow.excess));
    if (step == kFitSteps) break;
    const Point middle = point(x);
    (middle.excess >= 0 ? wide : narrow) = middle;
  }
  // Where the spread has little bearing on the count, as under a sparse filter, the fit is mostly
  // the count's own noise. So it is weighed against a spread of 1.
  const float evidence =
      static_cast<float>(found) * slope * slope * kSpreadDeviation * kSpreadDeviation;
  spread_ = kWidening * std::pow(x, -evidence / (1 + evidence) / 2);
}

// A counting sort by the yield's logarithm, in quarters of an octave.
std::span<const StoppingRule::Choice> StoppingRule::RankAbove(float least_yield) {
  constexpr std::uint32_t kRanks = 128;
  constexpr int kFractionBitsDropped = 21;
  const auto level = [](float yield) {
    return std::bit_cast<std::uint32_t>(yield) >> kFractionBitsDropped;
  };
  std::array<std::uint32_t, kRanks + 1> starts{};
  choices_.clear();
  for (std::uint32_t s = 0; s < parts_.size(); ++s) {
    const Part& part = parts_[s];
    const std::span<const float> keys = keys_.subspan(part.first, part.running.forecast.size);
    const float threshold = std::max(least_yield / part.inflation, 1e-35F);
    const std::uint32_t top = level(threshold) + kRanks - 1;
    const std::span picks(picks_.data(),
                          SelectSmallest(keys, -threshold, keys.size(), picks_.data()));
    choices_.resize(choices_.size() + picks.size());
    Choice* next = choices_.data() + choices_.size() - picks.size();
    for (const std::uint32_t i : picks) {
      const std::uint32_t rank = top - std::min(level(-keys[i]), top);
      *next++ = {
          {s, part.is_shortened ? part.shortlist[i] : i}, part.expected[i] * part.inflation, rank};
      ++starts[rank + 1];
    }
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  ranked_.resize(choices_.size());
  for (const Choice& choice : choices_) ranked_[starts[choice.rank]++] = choice;
  return ranked_;
}

void StoppingRule::TakeNeeded(float limit, std::size_t depth, std::size_t elsewhere,
                              std::vector<ListRef>& out) {
  out.clear();
  TakeCertain(out);
  const std::size_t refused = RefusedNearRows();
  if (refused > 0) {
    least_spread_ = 1;
    for (std::size_t s = 0; s < parts_.size(); ++s)
      parts_[s].inflation =
          std::max(parts_[s].inflation, InflationFor(views_[s].greatest_caution()));
  }
  const std::size_t here = depth - std::min(elsewhere, depth - 1);
  Standardise(limit);
  if (Shorten()) Standardise(limit);
  FitSpread(here + refused);
  const float total = Expect(spread_, here) + static_cast<float>(elsewhere);
  TakeUntilWithin(tolerance_ * Counted(total, depth), out);
}

// The best rows are mostly in the best lists. But a list whose distances vary widely is as likely
// to hold the best row as the tenth.
void StoppingRule::TakeNeededByBest(float limit, std::size_t wanted, std::vector<ListRef>& out) {
  out.clear();
  Standardise(limit);
  Expect(spread_, wanted);
  TakeUntilWithin(tolerance_ * static_cast<float>(wanted), out);
}

// No rows were found to fit the spread to, so it takes the widest, and a far smaller tolerance.
bool StoppingRule::RulesOut(float limit) {
  constexpr double kToleratedShare = 0.02;
  Standardise(limit);
  Expect(kWidening * kMostSpread, 1);
  return RankUnvisited() <= kToleratedShare * tolerance_;
}

double StoppingRule::RankUnvisited() {
  double unvisited = 0;
  for (const Part& part : parts_) {
    unvisited += part.inflation * RankByYield({part.expected, part.running.forecast.size},
                                              part.running.inverse_costs, &keys_[part.first]);
  }
  return unvisited;
}

void StoppingRule::TakeUntilWithin(float tolerated, std::vector<ListRef>& out) {
  double unvisited = RankUnvisited();
  if (!(unvisited > tolerated)) return;
  // Some list has the mean yield or more. Those far below it are left to a later round, if any.
  constexpr float kLeastYield = 4;  // In tolerated rows for the cost of all lists.
  const float least = std::min(kLeastYield * tolerated, 0.99F * static_cast<float>(unvisited));
  const float most_cost = (1 + growth_) * cost_taken_;
  for (const Choice& choice : RankAbove(least / total_cost_)) {
    Take(choice.list, out);
    unvisited -= choice.expected;
    if (unvisited <= kRoundGoal * tolerated || cost_taken_ >= most_cost) break;
  }
}

std::vector<float> StoppingRule::SharesBehind(float limit, std::size_t depth,
                                              std::span<const ListRef> lists) {
  Standardise(limit);
  FitSpread(depth);
  const float total = Counted(Expect(spread_, depth), depth);
  const std::span<const float> expected(parts_.front().expected, keys_.size());
  std::ranges::fill(std::span(parts_.front().expected, keys_.size())
                        .subspan(views_.front().segment().first_stray_list()),
                    0.0F);
  RankByYield(expected, parts_.front().inverse_costs, keys_.data());
  std::vector<float> shares;
  for (const ListRef list : lists) {
    if (list.list >= views_.front().segment().first_stray_list()) {
      shares.push_back(1);
      continue;
    }
    const float key = keys_[list.list];
    float behind = 0;
    for (std::size_t i = 0; i < keys_.size(); ++i) behind += keys_[i] >= key ? expected[i] : 0;
    shares.push_back(behind / total);
  }
  return shares;
}

}  // namespace lakesift
