// Decides what an index build does. A plan is a plain value that any process can act on.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/context.h"
#include "base/ids.h"
#include "indexing/ivf_options.h"
#include "indexing/scalar_index_build.h"
#include "lakesift/options.h"
#include "table/table_snapshot.h"
#include "text/text_options.h"

namespace lakesift {

struct IvfBuild {
  IvfOptions options;
  Metric metric = Metric::kL2;
  std::size_t dimension = 0;
  // Shared by all shards, end to end. The planner leaves them to PrepareRecipe.
  std::vector<float> centroids;
};

struct TextBuild {
  TextOptions options;
};

// What every task of a build shares.
struct IndexRecipe {
  std::string kind;
  int field_id = 0;
  std::variant<ScalarBuildOptions, IvfBuild, TextBuild> build;
};

struct IndexPlan {
  IndexRecipe recipe;
  // One for each task, ascending. None has a gap or crosses partitions.
  std::vector<RowRange> shards;
  // By IndexFile::name: the stale ones, vector indexes of another kind, and full-text files of
  // another tokenizer.
  std::vector<std::string> replaced_files;
  OptionMap table_options;  // To set once the index is committed.
  // The rows from here on may all be shifted before the commit, so no companion file may hold both
  // them and earlier ones.
  std::optional<RowId> movable_from;
};

// Checks the request. Reads metadata, index headers, and at most a few chunks of the column.
IndexPlan PlanIndexBuild(const TableSnapshot& snapshot, std::string_view column,
                         const IndexOptions& options, Context& context);

// The same for one of the column's kinds of index, which leaves its other kinds alone. For a
// full-text index, `options` are not added to the table's but stand in their place.
IndexPlan PlanIndexRefresh(const TableSnapshot& snapshot, const Field& field,
                           const std::string& kind, const OptionMap& options,
                           bool merges_small_shards, Context& context);

// The rows of runs of adjacent small shards, which one larger shard each would serve better. Rows
// that the index lacks count as a shard.
RowSet RowsOfSmallShards(const TableSnapshot& snapshot, const Field& field, const std::string& kind,
                         Context& context);

}  // namespace lakesift
