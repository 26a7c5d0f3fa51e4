// Runs a search's stages in order, and keeps what explain reports about them.
#pragma once

#include <chrono>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "search/search.h"
#include "search/strategy.h"
#include "search/task.h"

namespace lakesift {

struct StageTrace {
  std::string_view name;
  std::chrono::nanoseconds time{};
  std::int64_t bytes_read = 0;
  std::set<std::string> columns;  // Whose values it used.
};

struct SearchTrace {
  SearchPlan plan;
  FilterReport filter;
  std::shared_ptr<const SearchScope> scope;
  Strategy strategy;
  std::size_t largest_pool = 0;
  std::vector<StageTrace> stages;
};

// As Search. Fills `trace` unless it is null.
std::shared_ptr<arrow::Table> ExecuteSearch(const TableSnapshot& snapshot, const Queries& queries,
                                            const SearchOptions& options,
                                            const PreparedFilter* prepared, SearchTrace* trace,
                                            Context& context);

// The scope of a search without `where`, or with only a prepared filter. It is made once and
// cached.
std::shared_ptr<const SearchScope> StandingScope(const TableSnapshot& snapshot,
                                                 const SearchPlan& plan,
                                                 const PreparedFilter* prepared, Context& context);

// From this many queries on, a scope is laid out for reuse.
inline constexpr std::size_t kLargeBatch = 64;
// A pool that is too small is multiplied by this.
inline constexpr std::size_t kPoolGrowth = 4;

// The queries as tasks take them: for cosine, a copy in `normalised`.
std::span<const float> VectorsToSearch(const SearchPlan& plan, std::span<const float> queries,
                                       std::vector<float>& normalised);

// The stages "search" and "refine" for `task`, whose queries and pool it sets. `pool` receives the
// largest.
std::vector<std::vector<Hit>> FindNeighbours(const TableSnapshot& snapshot, const SearchTask& task,
                                             std::span<const float> queries, std::size_t& pool,
                                             Context& context);

// Whether `where` has a part that each call must evaluate.
inline bool NeedsEvaluation(const Where& where) {
  return where.predicate || where.row_ids || !where.params.empty();
}

inline ScalarIndexUse ScalarIndexUseOf(const SearchOptions& options) {
  return options.use_indexes ? ScalarIndexUse::kWhenCheaper : ScalarIndexUse::kNever;
}

}  // namespace lakesift
