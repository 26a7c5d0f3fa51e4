#include "distributed/remote_search.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "distributed/column_part.h"
#include "distributed/remote_fetch.h"
#include "distributed/row_parts.h"
#include "search/execution.h"

namespace lakesift {
namespace {

// The fewest queries that are worth a task of their own.
constexpr std::size_t kFewestQueriesPerTask = 64;
// The index that a worker is expected to keep in its cache.
constexpr std::int64_t kBytesPerWorker = std::int64_t{1} << 30;

std::vector<std::size_t> AllOf(std::size_t count) {
  std::vector<std::size_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// Both lists are best first, and they share no row.
void MergeHits(std::vector<Hit> more, std::size_t most, std::vector<Hit>& hits) {
  if (hits.empty()) {
    hits = std::move(more);
  } else {
    const auto middle = hits.insert(hits.end(), more.begin(), more.end());
    std::inplace_merge(hits.begin(), middle, hits.end());
  }
  hits.resize(std::min(hits.size(), most));
}

}  // namespace

RemoteSearch::RemoteSearch(Driver& driver, const Queries& queries, const SearchOptions& options,
                           const StandingFilter& filter, bool explains)
    : driver_(driver), options_(options), batch_(queries.batch), explains_(explains) {
  const TableSnapshot& snapshot = driver.snapshot();
  CheckSearchOptions(options);
  plan_ = SearchPlan::Make(
      snapshot, queries, options, driver.context(),
      ColumnForDriver(driver, ChooseVectorField(snapshot.schema(), options.column)));
  predicate_ = PredicateOf(options.where, snapshot.schema());
  query_count_ = queries.values.empty() ? 0 : queries.values.size() / plan_.dimension;
  vectors_ = VectorsToSearch(plan_, queries.values, normalised_);
  Split(filter);
  if (options.use_indexes) sharing_ = PlanSharing(driver, predicate_, ranges_, tasks_per_part_);
}

void RemoteSearch::Split(const StandingFilter& filter) {
  const TableSnapshot& snapshot = driver_.snapshot();
  const ExecutorSettings& settings = driver_.settings();
  std::vector<RowRange> shard_ranges;
  std::int64_t indexed_rows = 0;
  std::int64_t bytes = 0;
  for (const ShardEntry& shard : plan_.column->shards) {
    if (!plan_.Uses(shard)) continue;
    shard_ranges.push_back(shard.range);
    has_compressed_ = has_compressed_ || shard.compressed;
    indexed_rows += shard.range.size();
    bytes += shard.file.size();
  }

  // Every part must meet the recall target by itself, so parts together probe more than one search
  // would. A batch that can fill the slots with its queries takes only the parts that memory needs.
  const auto query_slices = static_cast<std::int64_t>(query_count_ / kFewestQueriesPerTask);
  const std::int64_t raw_rows =
      std::max<std::int64_t>(snapshot.stored_rows().size() - indexed_rows, 0);
  bytes += raw_rows * static_cast<std::int64_t>(plan_.dimension * sizeof(float));
  std::int64_t row_slots = std::max(settings.slots / std::max<std::int64_t>(query_slices, 1),
                                    std::min(bytes / kBytesPerWorker + 1, settings.slots));
  while (settings.slots % row_slots != 0) ++row_slots;
  ranges_ = SplitRows(snapshot, std::move(shard_ranges), CountParts(snapshot, settings, row_slots));
  tasks_per_part_ =
      SliceEvenly(query_count_, settings.slots / std::ssize(ranges_), kFewestQueriesPerTask).size();

  std::vector<std::vector<const ShardEntry*>> shards(ranges_.size());
  for (const ShardEntry& shard : plan_.column->shards) {
    if (plan_.Uses(shard))
      shards[PartsIn(ranges_, shard.range).data() - ranges_.data()].push_back(&shard);
  }
  for (std::size_t i = 0; i < ranges_.size(); ++i) {
    const RowSet covered = plan_.indexed_only ? StoredRowsIn(snapshot, ranges_[i]) : RowSet();
    parts_.push_back({StandingPart::Of(snapshot, ranges_[i], filter), shards[i].size(),
                      DescribeColumnPart(*plan_.column, shards[i], covered)});
  }
}

PlanRequest RemoteSearch::RequestFor(std::string_view column, RowRange rows,
                                     QueryNumbers queries) const {
  PlanRequest request{column, options_, static_cast<std::int64_t>(plan_.dimension)};
  request.options.where = NarrowTo(rows, options_.where);
  request.queries.reserve(queries.size() * plan_.dimension);
  for (const std::size_t q : queries) {
    const auto vector = vectors_.subspan(q * plan_.dimension, plan_.dimension);
    request.queries.insert(request.queries.end(), vector.begin(), vector.end());
  }
  return request;
}

std::vector<Candidates> RemoteSearch::SearchParts(QueryNumbers queries, SearchGoal goal,
                                                  std::optional<std::int64_t> nprobe,
                                                  std::size_t pool) {
  std::vector<std::vector<Handoff>> inputs(parts_.size());
  if (goal != SearchGoal::kStrategy) {
    inputs = AddLookups(driver_, sharing_, options_.where, ranges_);
  }
  const std::vector<Slice> slices =
      SliceEvenly(queries.size(), tasks_per_part_, kFewestQueriesPerTask);
  // Hits have a total order, so merging them as they come gives what plan order does, and the
  // driver holds no more than one reply at a time.
  std::vector<Candidates> merged(queries.size());
  for (std::size_t p = 0; p < parts_.size(); ++p) {
    for (std::size_t s = 0; s < slices.size(); ++s) {
      const Slice slice = slices[s];
      SearchRequest request{
          RequestFor(parts_[p].column, ranges_[p], queries.subspan(slice.begin, slice.size())),
          parts_[p].rows, goal, pool, explains_ && s == 0};
      request.plan.options.nprobe = nprobe;
      const auto merge = [&, p, slice](std::string_view body) {
        auto reply = FromWire<SearchReply>(body);
        CheckMessage(reply.found.size() == slice.size(), "number of queries");
        for (std::size_t i = 0; i < slice.size(); ++i) {
          CheckHits(driver_.snapshot(), reply.found[i].exact);
          CheckHits(driver_.snapshot(), reply.found[i].estimated);
          MergeHits(std::move(reply.found[i].exact), plan_.k, merged[slice.begin + i].exact);
          MergeHits(std::move(reply.found[i].estimated), pool, merged[slice.begin + i].estimated);
        }
        if (slice.begin == 0) parts_[p].outcome = std::move(reply.outcome);
      };
      driver_.Add({.kind = TaskKind::kSearch,
                   .body = ToWire(request),
                   .on_reply = merge,
                   .rows = ranges_[p],
                   .inputs = inputs[p],
                   .place = p * tasks_per_part_ + s});
    }
  }
  driver_.RunRound();
  return merged;
}

// As in one process, the lists are doubled for the queries that are short of k rows in all parts
// together.
std::vector<Candidates> RemoteSearch::ProbeUntilK(QueryNumbers queries, std::size_t pool) {
  std::optional<std::int64_t> nprobe = options_.nprobe;
  std::vector<Candidates> found = SearchParts(queries, SearchGoal::kCandidates, nprobe, pool);
  std::int64_t most_lists = 0;
  std::int64_t allowed_rows = 0;
  for (const Part& part : parts_) {
    most_lists = std::max(most_lists, static_cast<std::int64_t>(part.outcome.most_lists));
    allowed_rows += part.outcome.allowed_rows;
  }
  while (nprobe && *nprobe < most_lists) {
    std::vector<std::size_t> positions;
    std::vector<std::size_t> short_queries;
    for (std::size_t i = 0; i < found.size(); ++i) {
      const auto count = std::ssize(found[i].exact) + std::ssize(found[i].estimated);
      if (count >= std::min(options_.k, allowed_rows)) continue;
      positions.push_back(i);
      short_queries.push_back(queries[i]);
    }
    if (positions.empty()) break;
    nprobe = allowed_rows <= options_.k ? most_lists : 2 * *nprobe;
    std::vector<Candidates> more =
        SearchParts(short_queries, SearchGoal::kCandidates, nprobe, pool);
    for (std::size_t i = 0; i < positions.size(); ++i) found[positions[i]] = std::move(more[i]);
  }
  return found;
}

std::vector<Neighbours> RemoteSearch::RefineMerged(QueryNumbers queries,
                                                   std::vector<Candidates> candidates,
                                                   std::size_t pool) {
  const auto has_estimates = [](const Candidates& found) { return !found.estimated.empty(); };
  if (plan_.refine == 0 || std::ranges::none_of(candidates, has_estimates)) {
    // With no compressed shard in its scope it reads nothing.
    return Refine(driver_.snapshot(), {plan_, SearchScope(), Strategy(), {}, pool},
                  std::move(candidates), driver_.context());
  }
  std::vector<Neighbours> results(queries.size());
  const std::string column = DescribeColumnPart(*plan_.column, {}, {});
  for (const Slice slice :
       SliceEvenly(queries.size(), driver_.settings().slots, kFewestQueriesPerTask)) {
    RefineRequest request{
        .plan = RequestFor(column, {}, queries.subspan(slice.begin, slice.size())), .pool = pool};
    std::ranges::move(std::span(candidates).subspan(slice.begin, slice.size()),
                      std::back_inserter(request.candidates));
    const auto take = [this, &results, slice](std::string_view body) {
      auto refined = FromWire<std::vector<Neighbours>>(body);
      CheckMessage(refined.size() == slice.size(), "number of queries");
      for (const Neighbours& best : refined) CheckHits(driver_.snapshot(), best.hits);
      std::ranges::move(refined, std::span(results).subspan(slice.begin).begin());
    };
    driver_.Add({.kind = TaskKind::kRefine, .body = ToWire(request), .on_reply = take});
  }
  driver_.RunRound();
  return results;
}

std::vector<std::vector<Hit>> RemoteSearch::FindAsOneSearch() {
  std::vector<std::vector<Hit>> found(query_count_);
  std::vector<std::size_t> pending = AllOf(query_count_);
  for (std::size_t pool = FirstPool(plan_); !pending.empty(); pool *= kPoolGrowth) {
    std::vector<Neighbours> results = RefineMerged(pending, ProbeUntilK(pending, pool), pool);
    std::size_t kept = 0;
    for (std::size_t i = 0; i < results.size(); ++i) {
      found[pending[i]] = std::move(results[i].hits);
      if (results[i].pool_too_small) pending[kept++] = pending[i];
    }
    pending.resize(kept);
  }
  return found;
}

std::shared_ptr<arrow::Table> RemoteSearch::Run() {
  // A fixed number of lists or candidates is one of the whole search. A recall holds for each part.
  const bool fixed = plan_.nprobe || (has_compressed_ && plan_.refine > 0U);
  std::vector<std::vector<Hit>> found;
  if (fixed && parts_.size() > 1 && query_count_ > 0) {
    found = FindAsOneSearch();
  } else {
    for (Candidates& best :
         SearchParts(AllOf(query_count_), SearchGoal::kNeighbours, options_.nprobe, 0)) {
      found.push_back(std::move(best.exact));
    }
  }
  return FetchResult(driver_, plan_, found, batch_);
}

void RemoteSearch::AskStrategies() {
  SearchParts(AllOf(query_count_), SearchGoal::kStrategy, options_.nprobe, 0);
}

}  // namespace lakesift
