#include "search/task.h"

#include <algorithm>

#include "io/thread_pool.h"
#include "search/probing.h"
#include "search/raw_scan.h"

namespace lakesift {
namespace {

// More queries at once share more of each block, and each needs a key for every cell and a codec's
// tables for every compressed shard.
std::size_t QueriesAtOnce(const SearchScope& scope) {
  constexpr std::size_t kStateBytes = 64 << 20;
  constexpr std::size_t kCodecBytes = 64 << 10;
  const std::size_t per_query = 1 + sizeof(float) * scope.cell_count +
                                kCodecBytes * static_cast<std::size_t>(scope.compressed_shards);
  return std::clamp<std::size_t>(kStateBytes / per_query, 1, 4096);
}

std::vector<Hit> Best(TopK& top, std::size_t count) {
  std::vector<Hit> hits = top.TakeSorted();
  hits.resize(std::min(hits.size(), count));
  return hits;
}

std::vector<Probe> ExactProbes(std::span<QueryState> queries) {
  std::vector<Probe> probes;
  probes.reserve(queries.size());
  for (QueryState& query : queries) probes.push_back({query.vector, &query.exact});
  return probes;
}

void SearchSome(const TableSnapshot& snapshot, const SearchTask& task,
                std::span<const float* const> vectors, std::span<Candidates> results,
                Context& context) {
  const auto depth = [&](std::size_t count) {
    return task.strategy.kind == Strategy::Kind::kDoubling
               ? DoublingDepth(count, task.strategy.recall)
               : count;
  };
  // Probing steers by the k-th distance, whatever its score.
  const float limit =
      task.strategy.kind == Strategy::Kind::kEveryList ? task.plan.distance_limit : kNoLimit;
  std::vector<QueryState> queries(vectors.size());
  for (std::size_t q = 0; q < queries.size(); ++q) {
    queries[q].vector = vectors[q];
    queries[q].exact.Reset(depth(task.plan.k), limit);
    if (task.scope.compressed_shards > 0) queries[q].estimates.Reset(depth(task.pool));
  }
  if (!task.scope.raw.empty())
    ScanRawRows(snapshot, task.plan, task.scope.raw, ExactProbes(queries), context);
  if (task.strategy.gathered != nullptr) {
    task.strategy.gathered->Scan(ExactProbes(queries), context);
  } else if (!task.scope.shards.empty()) {
    ProbeShards(task.plan, task.scope, task.strategy, queries, context);
  }
  constexpr std::size_t kSortedAtOnce = 64;
  ParallelForEach(queries.size(), kSortedAtOnce, [&](std::size_t q) {
    results[q] = {Best(queries[q].exact, task.plan.k), Best(queries[q].estimates, task.pool)};
  });
}

}  // namespace

std::vector<Candidates> RunTask(const TableSnapshot& snapshot, const SearchTask& task,
                                Context& context) {
  std::vector<Candidates> results(task.queries.size());
  const std::size_t step = QueriesAtOnce(task.scope);
  for (std::size_t first = 0; first < results.size(); first += step) {
    const std::size_t count = std::min(step, results.size() - first);
    SearchSome(snapshot, task, task.queries.subspan(first, count),
               std::span(results).subspan(first, count), context);
  }
  return results;
}

}  // namespace lakesift
