#include "companion/code_scan.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/scratch.h"
#include "io/thread_pool.h"
#include "vector/selection.h"

namespace lakesift {
namespace {

// Bounds the lists that are held at once.
constexpr std::size_t kRoundBytes = 64 << 20;
// A thread takes about this many bytes of sign codes at a time.
constexpr std::size_t kPartBytes = 160 << 10;
constexpr std::size_t kRecordsAhead = 16;

template <typename Visit>
void ForEachAllowed(const SegmentView::Allowed& allowed, std::size_t rows, const Visit& visit) {
  for (std::size_t first = 0; first < rows; first += ListLayout::kGroupRows) {
    unsigned bits = allowed.masks != nullptr
                        ? allowed.masks[first / ListLayout::kGroupRows]
                        : (1U << std::min(rows - first, ListLayout::kGroupRows)) - 1;
    for (; bits != 0; bits &= bits - 1)
      visit(static_cast<std::uint32_t>(first + std::countr_zero(bits)));
  }
}

// Estimating the most promising first soon gives a limit that rules out most of the others.
void PutBestFirst(std::span<Candidate> candidates, std::size_t count) {
  if (candidates.size() <= 2 * count) return;
  thread_local Scratch<float> bounds_scratch;
  thread_local Scratch<std::uint32_t> picks_scratch;
  const std::span bounds(bounds_scratch.Get(candidates.size()), candidates.size());
  std::uint32_t* const picks = picks_scratch.Get(candidates.size() + kSelectionPadding);
  std::ranges::transform(candidates, bounds.begin(), &Candidate::bound);
  // The picks ascend, so none is moved before its turn. All that tie are picked: rows without a
  // bound.
  const std::size_t picked = SelectSmallest(bounds, kNoLimit, count, picks);
  for (std::size_t i = 0; i < picked; ++i) std::swap(candidates[i], candidates[picks[i]]);
}

Finalist MakeFinalist(float distance, float bound, ListRef list, const std::uint8_t* record) {
  RowRecord row;
  std::memcpy(&row, record, sizeof(row));
  return {distance, bound, list, row.id, row.vector_offset};
}

}  // namespace

CodeScan::CodeScan(std::span<const SegmentView> views,
                   std::span<const std::shared_ptr<const SegmentBody>> bodies,
                   std::span<const SegmentQuery> queries, float deviations, bool shares_work,
                   Context& context)
    : views_(views),
      bodies_(bodies),
      queries_(queries),
      layout_(views.front().segment().head().layout()),
      deviations_(deviations),
      shares_work_(shares_work),
      context_(context),
      parts_(1) {
  // Enough for most searches, which would else spend more on growing them than on filling them.
  constexpr std::size_t kCandidates = 2048;
  constexpr std::size_t kRows = 128;
  parts_[0].candidates.reserve(kCandidates);
  finalists_.reserve(kRows);
  best_.reserve(kRows);
  visits_.reserve(kRows);
}

void CodeScan::Start(const FollowedRows& followed, std::span<const float> known) {
  followed_ = followed;
  limit_ = kNoLimit;
  best_.clear();
  finalists_.clear();
  for (const float distance : known) Follow(distance);
}

void CodeScan::Follow(float distance) {
  if (!(distance < limit_)) return;
  if (best_.size() == followed_.most ||
      (best_.size() == followed_.fewest && best_.front() > followed_.radius)) {
    std::ranges::pop_heap(best_);
    best_.pop_back();
  }
  best_.push_back(distance);
  std::ranges::push_heap(best_);
  if (best_.size() == followed_.most) {
    limit_ = best_.front();
  } else if (best_.size() >= followed_.fewest) {
    limit_ = std::max(best_.front(), followed_.radius);
  }
}

void CodeScan::Locate(std::span<const ListRef> lists) {
  pins_.clear();
  visits_.clear();
  std::vector<std::vector<std::size_t>> missing;  // Visits, by segment.
  for (const ListRef list : lists) {
    const Segment& segment = views_[list.segment].segment();
    visits_.push_back({.list = list,
                       .bytes = segment.FindList(list.list, bodies_[list.segment].get(), pins_),
                       .rows = segment.head().lists[list.list].rows});
    if (visits_.back().bytes != nullptr) continue;
    missing.resize(views_.size());
    missing[list.segment].push_back(visits_.size() - 1);
  }
  std::vector<Segment::Pins> pins(missing.size());
  ParallelFor(missing.size(), [&](std::size_t s) {
    if (missing[s].empty()) return;
    const auto list_of = [&](std::size_t visit) { return visits_[visit].list.list; };
    std::ranges::sort(missing[s], {}, list_of);
    std::vector<std::uint32_t> numbers(missing[s].size());
    std::ranges::transform(missing[s], numbers.begin(), list_of);
    const auto read = views_[s].segment().ReadLists(numbers, bodies_[s].get(), pins[s], context_);
    for (std::size_t i = 0; i < read.size(); ++i) visits_[missing[s][i]].bytes = read[i];
  });
  for (const Segment::Pins& some : pins) pins_.insert(pins_.end(), some.begin(), some.end());
  for (ListVisit& visit : visits_) visit.records = visit.bytes + layout_.RecordsAt(visit.rows);
}

std::size_t CodeScan::SplitIntoParts() {
  std::size_t count = 0;
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < visits_.size(); ++i) {
    bytes += layout_.RecordsAt(visits_[i].rows);
    if (i + 1 < visits_.size() && (!shares_work_ || bytes < kPartBytes)) continue;
    if (count == parts_.size()) parts_.emplace_back();
    parts_[count++].end = i + 1;
    bytes = 0;
  }
  return count;
}

void CodeScan::ScanList(std::size_t visit, Part& part) {
  ListVisit& current = visits_[visit];
  const auto [segment, list] = current.list;
  const ListVisit& next = visits_[std::min(visit + 1, visits_.size() - 1)];
  views_[next.list.segment].PrefetchAllowed(next.list.list);
  const SegmentView::Allowed allowed = views_[segment].AllowedIn(list, part.masks, current.records);
  current.allowed = allowed.count;
  const std::size_t groups = ListLayout::GroupsOf(current.rows);
  const auto number = static_cast<std::uint32_t>(visit);
  if (SegmentView::IsSparse(allowed.count, groups)) {
    ForEachAllowed(allowed, current.rows,
                   [&](std::uint32_t row) { part.candidates.push_back({-kNoLimit, number, row}); });
    return;
  }
  const SignScan scan{.groups = current.bytes,
                      .group_count = groups,
                      .next_groups = next.bytes,
                      .masks = allowed.masks,
                      .visit = number};
  queries_[segment].Scan(list, scan, deviations_, limit_, part.candidates);
}

void CodeScan::Estimate(std::span<const Candidate> candidates, StoppingRule* rule) {
  const auto prefetch = [&](std::size_t i) {
    if (i >= candidates.size() || candidates[i].bound > limit_) return;
    const std::uint8_t* record = RecordOf(candidates[i]);
    for (std::size_t at = 0; at < layout_.record_bytes(); at += 64) hwy::Prefetch(record + at);
    hwy::Prefetch(record + layout_.record_bytes() - 1);
  };
  for (std::size_t i = 0; i < kRecordsAhead; ++i) prefetch(i);
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    prefetch(i + kRecordsAhead);
    // The last test is for the rows that pad a group, which only a damaged file lets through.
    const Candidate& candidate = candidates[i];
    if (candidate.bound > limit_ || candidate.row >= visits_[candidate.visit].rows) continue;
    const ListRef list = visits_[candidate.visit].list;
    const std::uint8_t* record = RecordOf(candidate);
    const auto [distance, deviation] = queries_[list.segment].EstimateRow(list.list, record);
    const float bound = distance - deviations_ * deviation;
    if (!(bound <= limit_)) continue;
    const Finalist finalist = MakeFinalist(distance, bound, list, record);
    if (!followed_.excluded.empty() &&
        std::ranges::binary_search(followed_.excluded,
                                   views_[list.segment].segment().head().span().At(finalist.id))) {
      if (rule != nullptr) rule->NoteSkipped();
      continue;
    }
    finalists_.push_back(finalist);
    Follow(distance + deviation);
  }
}

void CodeScan::Visit(std::span<const ListRef> lists, StoppingRule* rule) {
  while (!lists.empty()) {
    context_.CheckCancelled();
    std::size_t count = 0;
    for (std::size_t bytes = 0; count < lists.size() && bytes < kRoundBytes; ++count) {
      const SegmentHead& head = views_[lists[count].segment].segment().head();
      bytes += layout_.BytesOf(head.lists[lists[count].list].rows);
    }
    Locate(lists.first(count));
    lists = lists.subspan(count);

    const std::size_t parts = SplitIntoParts();
    ParallelForEach(parts, 1, [&](std::size_t p) {
      parts_[p].candidates.clear();
      for (std::size_t i = p == 0 ? 0 : parts_[p - 1].end; i < parts_[p].end; ++i)
        ScanList(i, parts_[p]);
    });
    std::vector<Candidate>& candidates = parts_[0].candidates;
    for (std::size_t p = 1; p < parts; ++p)
      candidates.insert(candidates.end(), parts_[p].candidates.begin(), parts_[p].candidates.end());
    if (limit_ == kNoLimit) PutBestFirst(candidates, 2 * followed_.fewest);
    Estimate(candidates, rule);

    for (const ListVisit& visit : visits_) {
      if (rule != nullptr) rule->SetRows(visit.list, visit.allowed);
      rows_scored_ += static_cast<std::int64_t>(visit.allowed);
    }
    lists_visited_ += std::ssize(visits_);
  }
}

void CodeScan::TakeWhole(ListRef list) {
  const SegmentView& view = views_[list.segment];
  if (view.segment().head().lists[list.list].rows == 0 ||
      (!view.needs_records() && view.AllowedIn(list.list, parts_[0].masks).count == 0)) {
    return;
  }
  Locate({&list, 1});
  const SegmentView::Allowed allowed =
      view.AllowedIn(list.list, parts_[0].masks, visits_[0].records);
  ForEachAllowed(allowed, visits_[0].rows, [&](std::uint32_t row) {
    finalists_.push_back(MakeFinalist(-kNoLimit, -kNoLimit, list, RecordOf({.row = row})));
  });
  lists_visited_ += 1;
  rows_scored_ += static_cast<std::int64_t>(allowed.count);
}

float CodeScan::LimitOf(std::size_t wanted) const {
  if (wanted == followed_.most || best_.size() < wanted) return limit_;
  std::vector<float> best = best_;
  const auto last = best.begin() + static_cast<std::ptrdiff_t>(wanted - 1);
  std::ranges::nth_element(best, last);
  return *last;
}

std::size_t CodeScan::CountWithin(float distance) const {
  return static_cast<std::size_t>(
      std::ranges::count_if(best_, [&](float one) { return one <= distance; }));
}

std::span<Finalist> CodeScan::Finish() {
  std::erase_if(finalists_, [&](const Finalist& row) { return row.bound > limit_; });
  return finalists_;
}

}  // namespace lakesift
