#include "companion/segment_search.h"

#include <algorithm>
#include <cmath>

#include "io/thread_pool.h"
#include "vector/selection.h"

namespace lakesift {
namespace {

// The limit of fewer rows is too much a matter of luck to stop by.
constexpr std::size_t kLeastDepth = 10;
// The chance, in tolerated misses, that a code rules out a row which lies just at the limit.
constexpr double kCodeShare = 0.4;
// The first round has about this many rows for each that is followed.
constexpr std::size_t kFirstRowsPerDepth = 4;
// A round on remote storage is a round trip, so those are fewer and less exact.
constexpr float kLocalGrowth = 8.0F;
constexpr float kRemoteGrowth = 64;

// Of the tolerated misses, the share for lists that are not visited. The codes' errors take a
// little, and the rest is a margin. A fit to few rows errs on the safe side, and needs less of one.
double ListsShare(std::size_t k) {
  constexpr double kOfMany = 0.5;
  constexpr double kRowsOfSlack = 3.3;
  return kOfMany + kRowsOfSlack / static_cast<double>(std::max(k, kLeastDepth));
}

// With estimates, the search and the refining each get half.
double ToleratedMisses(const SearchedSegments& segments, const IndexParams& params) {
  // Below some recall there is nothing left to save.
  constexpr double kMostMisses = 0.5;
  return std::min(1 - params.recall, kMostMisses) / (segments.gives_estimates ? 2 : 1);
}

std::vector<SegmentQuery> QueriesFor(std::span<const SegmentView> views) {
  std::vector<SegmentQuery> queries;
  queries.reserve(views.size());
  for (const SegmentView& view : views) queries.emplace_back(view.segment());
  return queries;
}

}  // namespace

SegmentSearch::SegmentSearch(const SearchedSegments& segments, const IndexParams& params,
                             bool shares_work, Context& context)
    : segments_(segments),
      params_(params),
      shares_work_(shares_work),
      context_(context),
      is_remote_(std::ranges::any_of(
          segments.views, [](const SegmentView& view) { return view.segment().is_remote(); })),
      queries_(QueriesFor(segments.views)),
      rule_(segments.views, queries_, ListsShare(params.k) * ToleratedMisses(segments, params),
            is_remote_ ? kRemoteGrowth : kLocalGrowth),
      scan_(segments.views, segments.bodies, queries_,
            ScoreOfChance(kCodeShare * ToleratedMisses(segments, params)), shares_work, context),
      measurer_(params.metric, shares_work, context) {}

SegmentSearch::~SegmentSearch() {
  context_.counters.lists_probed += scan_.lists_visited();
  context_.counters.index_rows_scored += scan_.rows_scored();
}

void SegmentSearch::Run(const IndexQuery& query) {
  known_.clear();
  for (const Collector* collector : {query.exact, query.estimates}) {
    for (const Hit& hit : collector->unordered()) known_.push_back(hit.distance);
  }
  const std::size_t pool =
      segments_.gives_estimates ? query.estimates->capacity() - query.excluded.size() : 0;
  const std::size_t wanted = std::max(params_.k, pool);
  const std::size_t most = std::max(wanted, kLeastDepth);
  const std::size_t fewest = params_.radius == kNoLimit ? most : std::max(pool, kLeastDepth);
  scan_.Start({fewest, most, params_.radius, query.excluded}, known_);
  // An estimate beyond the radius may be refined to a distance within it.
  const float radius = segments_.gives_estimates ? kNoLimit : params_.radius;
  const bool fits = std::ranges::all_of(
      queries_, [&](SegmentQuery& one) { return one.Set(query.vector, shares_work_); });
  if (fits) Probe(wanted, fewest, radius);
  for (std::uint32_t s = 0; s < queries_.size(); ++s) {
    const auto lists = static_cast<std::uint32_t>(segments_.views[s].segment().head().lists.size());
    for (std::uint32_t list = fits ? lists - 1 : 0; list < lists; ++list)
      scan_.TakeWhole({s, list});
  }
  // If fewer rows are wanted than were followed, the others are seldom needed.
  const std::span<Finalist> finalists = scan_.Finish();
  const auto within = [radius](float limit) {
    return [limit = std::min(limit, radius)](const Finalist& row) { return row.bound <= limit; };
  };
  const auto others = std::ranges::partition(finalists, within(scan_.LimitOf(wanted)));
  Offer({finalists.begin(), others.begin()}, query);
  Offer({others.begin(), std::ranges::partition(others, within(query.exact->limit())).begin()},
        query);
}

void SegmentSearch::Probe(std::size_t wanted, std::size_t fewest, float radius) {
  rule_.Start();
  std::size_t rows = kFirstRowsPerDepth * std::min<std::size_t>(fewest, UINT32_MAX);
  do {
    rule_.TakeNearest(rows, lists_);
    if (is_remote_) rule_.TakeCertain(lists_);
    scan_.Visit(lists_, &rule_);
    rows *= 2;
  } while (scan_.limit() == kNoLimit && !lists_.empty());
  if (!lists_.empty() && radius < scan_.limit()) {
    std::vector<ListRef> certain;
    rule_.TakeCertain(certain);
    scan_.Visit(certain, &rule_);
    if (rule_.RulesOut(radius)) return;
  }
  while (!lists_.empty()) {
    const float limit = scan_.limit();
    const auto elsewhere = std::ranges::count_if(known_, [&](float one) { return one <= limit; });
    const std::size_t depth = scan_.depth();
    rule_.TakeNeeded(limit, depth, static_cast<std::size_t>(elsewhere), lists_);
    const std::size_t best = std::clamp<std::size_t>(scan_.CountWithin(radius), 1, wanted);
    if (lists_.empty() && best < depth)
      rule_.TakeNeededByBest(std::min(scan_.LimitOf(wanted), radius), best, lists_);
    scan_.Visit(lists_, &rule_);
  }
}

void SegmentSearch::Offer(std::span<const Finalist> finalists, const IndexQuery& query) {
  places_.clear();
  estimates_.clear();
  for (const Finalist& finalist : finalists) {
    const SegmentUse& use = *segments_.uses[finalist.list.segment];
    const RowId row = use.segment->head().span().At(finalist.id);
    const ShardEntry* shard = use.shards[use.segment->SourceOf(row)];
    if (shard == nullptr || finalist.vector_offset < 0 ||
        finalist.vector_offset > shard->file.size())
      throw use.segment->Damaged("a row is not where it says");
    if (shard->compressed) {
      estimates_.push_back({row, std::clamp(finalist.distance, -kNoLimit, kNoLimit)});
    } else {
      places_.push_back({shard, finalist.vector_offset, row});
    }
  }
  query.estimates->Offer(estimates_);
  const auto measure = [&] {
    measurer_.Measure(places_, {query.vector, params_.dimension}, *query.exact);
  };
  const auto is_fetched = [&](const VectorPlace& place) {
    return place.shard->file.HasFetched({place.offset, 1});
  };
  if (query.prefetch == nullptr || std::ranges::all_of(places_, is_fetched)) return measure();
  std::vector<RowId> rows(places_.size());
  std::ranges::transform(places_, rows.begin(), &VectorPlace::row);
  RunTogether({measure, [&] { (*query.prefetch)(rows); }});
}

}  // namespace lakesift
