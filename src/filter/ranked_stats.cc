#include "filter/ranked_stats.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "expr/like_pattern.h"
#include "expr/value_set.h"

namespace lakesift {
namespace {

// The bits of a source's kind.
constexpr std::uint8_t kNoNulls = 1;
constexpr std::uint8_t kOnlyNulls = 2;
constexpr std::uint8_t kConstant = 4;
constexpr std::uint8_t kUnbounded = 8;   // Neither bound is known.
constexpr std::uint8_t kIrregular = 16;  // Its bounds cannot be ranked, so it is pruned by itself.

// Where a source's bounds lie: in one zone that fails (0), in one that passes (1), or in two.
constexpr std::uint32_t kAcrossZones = 2;

bool IsRankable(const Value& bound) {
  const auto* number = std::get_if<double>(&bound);
  return !IsNull(bound) && (number == nullptr || !std::isnan(*number));
}

std::uint8_t KindOf(const ColumnStats& stats) {
  std::uint8_t kind = stats.constant ? kConstant : 0;
  if (stats.null_count == 0) kind |= kNoNulls;
  if (stats.row_count > 0 && stats.null_count == stats.row_count) kind |= kOnlyNulls;
  if (IsNull(stats.min) && IsNull(stats.max)) return kind | kUnbounded;
  const bool regular =
      IsRankable(stats.min) && IsRankable(stats.max) && Compare(stats.min, stats.max) <= 0;
  return regular ? kind : kIrregular;
}

}  // namespace

RankedStats::RankedStats(std::span<const ColumnSource> sources) : ranks_(sources.size()) {
  std::vector<std::pair<const Value*, std::uint32_t*>> unranked;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    ranks_[i].kind = KindOf(sources[i].stats);
    if ((ranks_[i].kind & (kUnbounded | kIrregular)) != 0) continue;
    unranked.emplace_back(&sources[i].stats.min, &ranks_[i].min);
    unranked.emplace_back(&sources[i].stats.max, &ranks_[i].max);
  }
  std::ranges::sort(unranked,
                    [](const auto& a, const auto& b) { return Compare(*a.first, *b.first) < 0; });
  for (const auto& [bound, rank] : unranked) {
    if (bounds_.empty() || Compare(bounds_.back(), *bound) != 0) bounds_.push_back(*bound);
    *rank = static_cast<std::uint32_t>(bounds_.size() - 1);
  }
  bounds_.shrink_to_fit();

  if (!bounds_.empty() && unranked.size() == 2 * sources.size())
    overall_ = {.min = bounds_.front(), .max = bounds_.back()};
  if (std::ranges::all_of(ranks_, [](const Ranks& ranks) { return (ranks.kind & kNoNulls) != 0; }))
    overall_.null_count = 0;
}

Verdict RankedStats::PruneAll(const ColumnTest& test) const { return PruneByStats(test, overall_); }

// For each rank: 2 * i + 1 if its bound is inside range i, or 2 * i if it is in the gap before it.
std::vector<std::uint32_t> RankedStats::ZonesOf(std::span<const ValueRange> ranges) const {
  std::vector<std::uint32_t> zones(bounds_.size() + 1);  // Sources without bounds have rank 0.
  const auto fill = [&](auto begin, auto end, std::size_t zone) {
    std::fill_n(zones.begin() + (begin - bounds_.begin()), end - begin, zone);
  };
  for (auto next = bounds_.begin(); next != bounds_.end();) {
    const ValueRange* range = FirstRangeReaching(ranges, *next);
    if (range == nullptr) {
      fill(next, bounds_.end(), 2 * ranges.size());
      break;
    }
    const auto inside = std::partition_point(
        next, bounds_.end(), [&](const Value& bound) { return StartsAfter(*range, bound); });
    const auto after = std::partition_point(
        inside, bounds_.end(), [&](const Value& bound) { return !EndsBefore(*range, bound); });
    const std::size_t gap = 2 * (range - ranges.data());
    fill(next, inside, gap);
    fill(inside, after, gap + 1);
    next = after;
  }
  return zones;
}

std::vector<Verdict> RankedStats::Prune(const ColumnTest& test,
                                        std::span<const ColumnSource> sources,
                                        std::size_t first) const {
  const auto* set = std::get_if<ValueSet>(&test.test);
  const auto* like = std::get_if<PatternTest>(&test.test);
  const ValueRange prefixed =
      like != nullptr ? PrefixRange(std::string(like->pattern->Prefix())) : ValueRange();
  const std::vector<std::uint32_t> zones =
      ZonesOf(set != nullptr ? std::span(set->ranges) : std::span(&prefixed, 1));

  std::array<std::array<std::optional<Verdict>, kAcrossZones + 1>, kIrregular> known;
  std::vector<Verdict> verdicts(sources.size());
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const auto [min, max, kind] = ranks_[first + i];
    // A pattern is matched against a source's only value.
    if (kind == kIrregular || (set == nullptr && min == max && (kind & kUnbounded) == 0)) {
      verdicts[i] = PruneByStats(test, sources[i].stats);
      continue;
    }
    // Without a branch, which would be mispredicted for every other source.
    const auto across = static_cast<std::uint32_t>(zones[min] != zones[max]);
    std::optional<Verdict>& verdict =
        known[kind][across * kAcrossZones + (zones[min] & ~across & 1)];
    if (!verdict) verdict = PruneByStats(test, sources[i].stats);
    verdicts[i] = *verdict;
  }
  return verdicts;
}

std::size_t RankedStats::bytes() const {
  std::size_t total = std::span(bounds_).size_bytes() + std::span(ranks_).size_bytes();
  for (const Value& bound : bounds_) {
    if (const auto* text = std::get_if<std::string>(&bound)) total += text->size();
  }
  return total;
}

}  // namespace lakesift
