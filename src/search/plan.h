// A search's options, checked and resolved against one snapshot.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "lakesift/options.h"
#include "search/vector_column.h"
#include "vector/selection.h"

namespace lakesift {

inline constexpr double kDefaultRecall = 0.95;

// Which of the column's shards a search may use. Their other rows are scored raw.
enum class ShardUse : std::uint8_t { kNone, kFlat, kAll };

// What can be checked without a table. Throws kInvalidArgument.
void CheckSearchOptions(const SearchOptions& options);

struct SearchPlan {
  // Throws kInvalidArgument for options that do not fit each other, the table or the queries.
  // `column`, if given, is searched in place of the one that the options name.
  static SearchPlan Make(const TableSnapshot& snapshot, const Queries& queries,
                         const SearchOptions& options, Context& context,
                         std::shared_ptr<const VectorColumn> column = nullptr);

  bool Uses(const ShardEntry& shard) const {
    return shard_use != ShardUse::kNone && shard.metric == metric &&
           (!shard.compressed || shard_use == ShardUse::kAll);
  }

  std::shared_ptr<const VectorColumn> column;
  Metric metric = Metric::kL2;
  std::size_t dimension = 0;
  std::size_t k = 0;
  ShardUse shard_use = ShardUse::kAll;
  bool indexed_only = false;

  bool exact = false;
  std::optional<std::size_t> nprobe;
  bool probes_on_to_k = true;  // Beyond `nprobe`. Off when other scopes add their rows to these.
  double recall = kDefaultRecall;
  std::optional<std::size_t> refine;  // Absent: as much as `recall` needs.

  std::optional<float> min_score;
  // No farther row reaches `min_score`; one a little nearer may not either.
  float distance_limit = kNoLimit;

  // The result's columns between `_query` and `_score`. Null stands for `_distance`.
  std::vector<const Field*> output;
};

float ScoreOf(Metric metric, float distance);

}  // namespace lakesift
