#include "search/execution.h"

#include <algorithm>

#include "search/refine.h"
#include "search/result_table.h"

namespace lakesift {
namespace {

// Credits the time, bytes and columns since the last call to a stage. Free without a trace.
class StageClock {
 public:
  StageClock(SearchTrace* trace, Context& context) : trace_(trace), context_(context) {
    if (trace_ == nullptr) return;
    context_.TrackColumns();
    last_ = std::chrono::steady_clock::now();
    bytes_read_ = context_.counters.bytes_read.value();
  }

  void End(std::string_view name) {
    if (trace_ == nullptr) return;
    auto stage = std::ranges::find(trace_->stages, name, &StageTrace::name);
    if (stage == trace_->stages.end()) stage = trace_->stages.insert(stage, {name});
    const auto now = std::chrono::steady_clock::now();
    stage->time += now - std::exchange(last_, now);
    const std::int64_t bytes_read = context_.counters.bytes_read.value();
    stage->bytes_read += bytes_read - std::exchange(bytes_read_, bytes_read);
    stage->columns.merge(context_.TakeColumns());
  }

 private:
  SearchTrace* trace_;
  Context& context_;
  std::chrono::steady_clock::time_point last_;
  std::int64_t bytes_read_ = 0;
};

// Searches and refines, then does so again with a larger pool for the queries that need one.
std::vector<std::vector<Hit>> FindNeighbours(const TableSnapshot& snapshot, SearchTask task,
                                             std::span<const float> queries, StageClock& clock,
                                             std::size_t& pool, Context& context) {
  const std::size_t dimension = task.plan.dimension;
  std::vector<std::vector<Hit>> found(queries.empty() ? 0 : queries.size() / dimension);
  std::vector<const float*> pending(found.size());
  for (std::size_t q = 0; q < pending.size(); ++q) pending[q] = &queries[q * dimension];
  for (task.pool = FirstPool(task.plan); !pending.empty(); task.pool *= kPoolGrowth) {
    pool = task.pool;
    task.queries = pending;
    std::vector<Candidates> candidates = RunTask(snapshot, task, context);
    clock.End("search");
    std::vector<Neighbours> results = Refine(snapshot, task, std::move(candidates), context);
    if (task.scope.compressed_shards > 0) clock.End("refine");
    std::size_t kept = 0;
    for (std::size_t i = 0; i < results.size(); ++i) {
      found[static_cast<std::size_t>(pending[i] - queries.data()) / dimension] =
          std::move(results[i].hits);
      if (results[i].pool_too_small) pending[kept++] = pending[i];
    }
    pending.resize(kept);
  }
  return found;
}

}  // namespace

std::span<const float> VectorsToSearch(const SearchPlan& plan, std::span<const float> queries,
                                       std::vector<float>& normalised) {
  if (plan.metric != Metric::kCosine) return queries;
  normalised.assign(queries.begin(), queries.end());
  for (std::size_t at = 0; at < normalised.size(); at += plan.dimension)
    Normalize(std::span(normalised).subspan(at, plan.dimension));
  return normalised;
}

std::vector<std::vector<Hit>> FindNeighbours(const TableSnapshot& snapshot, const SearchTask& task,
                                             std::span<const float> queries, std::size_t& pool,
                                             Context& context) {
  StageClock untimed(nullptr, context);
  return FindNeighbours(snapshot, task, queries, untimed, pool, context);
}

std::shared_ptr<const SearchScope> StandingScope(const TableSnapshot& snapshot,
                                                 const SearchPlan& plan,
                                                 const PreparedFilter* prepared, Context& context) {
  const CacheOwner owner =
      prepared != nullptr ? plan.column->id.With(prepared->id) : plan.column->id;
  const CacheKey key{owner,
                     static_cast<std::int64_t>(plan.shard_use) * 2 + (plan.indexed_only ? 1 : 0),
                     static_cast<std::int64_t>(plan.metric)};
  return Cache::Global().GetOrLoad<SearchScope>(key, [&] {
    if (prepared != nullptr) {
      SearchScope scope = SearchScope::Make(plan, prepared->rows, /*reused=*/true, context);
      scope.id = CacheOwner::Unique();
      return scope;
    }
    return SearchScope::Make(plan,
                             QualifyingRows(snapshot, {}, nullptr, ScalarIndexUse::kNever, context),
                             /*reused=*/false, context);
  });
}

std::shared_ptr<arrow::Table> ExecuteSearch(const TableSnapshot& snapshot, const Queries& queries,
                                            const SearchOptions& options,
                                            const PreparedFilter* prepared, SearchTrace* trace,
                                            Context& context) {
  StageClock clock(trace, context);
  const SearchPlan plan = SearchPlan::Make(snapshot, queries, options, context);
  const std::size_t query_count =
      queries.values.empty() ? 0 : queries.values.size() / plan.dimension;
  std::vector<float> normalised;
  const std::span<const float> vectors = VectorsToSearch(plan, queries.values, normalised);
  clock.End("plan");

  std::shared_ptr<const SearchScope> scope;
  if (NeedsEvaluation(options.where)) {
    const RowSet allowed =
        QualifyingRows(snapshot, options.where, prepared, ScalarIndexUseOf(options), context,
                       trace != nullptr ? &trace->filter : nullptr);
    clock.End("filter");
    scope = std::make_shared<const SearchScope>(
        SearchScope::Make(plan, allowed, query_count >= kLargeBatch, context));
  } else {
    scope = StandingScope(snapshot, plan, prepared, context);
  }
  context.counters.shards_searched += std::ssize(scope->shards);
  context.counters.shards_skipped += scope->skipped_shards;
  clock.End("shards");

  const Strategy strategy = ChooseStrategy(plan, *scope, query_count, /*commit=*/true, context);
  clock.End("strategy");
  std::size_t pool = 0;
  auto found = FindNeighbours(snapshot, {plan, *scope, strategy}, vectors, clock, pool, context);
  auto table = MakeResultTable(snapshot, plan, found, queries.batch, context);
  clock.End("fetch");
  if (trace != nullptr) {
    trace->plan = plan;
    trace->scope = scope;
    trace->strategy = strategy;
    trace->largest_pool = pool;
  }
  return table;
}

std::shared_ptr<arrow::Table> Search(const TableSnapshot& snapshot, const Queries& queries,
                                     const SearchOptions& options, const PreparedFilter* prepared,
                                     Context& context) {
  return ExecuteSearch(snapshot, queries, options, prepared, nullptr, context);
}

}  // namespace lakesift
