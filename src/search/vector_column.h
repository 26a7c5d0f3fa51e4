// A vector column of one snapshot: its metric and dimension, and which index answers for which
// rows.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "lakesift/metric.h"
#include "table/table_snapshot.h"

namespace lakesift {

// The named column, or else the only vector column. Throws kInvalidArgument.
const Field& ChooseVectorField(const Schema& schema, const std::optional<std::string>& name);

struct ShardEntry {
  File file;
  std::string kind;
  Metric metric = Metric::kL2;
  bool compressed = false;
  RowRange range;
  RowSet served;  // The rows that it answers for: fresh in it, and served by no earlier shard.
  bool serves_whole_range = false;
};

struct VectorColumn {
  // Reads the indexes' headers, once for each snapshot.
  static std::shared_ptr<const VectorColumn> Of(const TableSnapshot& snapshot, const Field& field,
                                                Context& context);
  // The same without the cache, and without the dimension where only a row can tell it.
  static VectorColumn FromMetadata(const TableSnapshot& snapshot, const Field& field,
                                   Context& context);

  void Add(ShardEntry shard);
  std::size_t bytes() const;

  Field field;
  CacheOwner id;
  Metric metric = Metric::kL2;
  bool metric_is_indexed = false;
  std::string metric_conflict;  // The error to give, if indexes disagree.
  std::optional<std::size_t> dimension;
  std::string dimension_source;  // For messages, when it is only one row's length.

  std::vector<ShardEntry> shards;  // IVF-FLAT first, then by row.
  CacheOwner shards_id;            // The same in every snapshot that has these shards.
  std::int64_t shard_rows = 0;
  std::int64_t shard_bytes = 0;
  std::optional<std::int64_t> configured_refine;
  RowSet covered;                      // By a fresh index, whether or not lakesift reads its kind.
  std::vector<std::string> set_aside;  // "<file name>: <reason>"
};

}  // namespace lakesift
