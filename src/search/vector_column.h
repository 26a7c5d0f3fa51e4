// A vector column of one snapshot: its metric and dimension, and which index answers for which
// rows.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "lakesift/metric.h"
#include "table/table_snapshot.h"
#include "vector/vector_index.h"

namespace lakesift {

inline auto VectorFields(const Schema& schema) {
  return schema.fields | std::views::filter([](const Field& f) { return f.type.is_vector(); });
}

// The named column, or else the only vector column. Throws kInvalidArgument.
const Field& ChooseVectorField(const Schema& schema, const std::optional<std::string>& name);

// Whether an index of this kind and _INDEX_META is a vindex file. Other layouts share the kinds'
// names, and say so by a meta that is not a JSON object.
bool HasVindexHeader(const std::string& kind, std::string_view meta);

struct VectorColumn {
  static constexpr bool kProtected = true;

  // Reads the indexes' headers, once for each snapshot.
  static std::shared_ptr<const VectorColumn> Of(const TableSnapshot& snapshot, const Field& field,
                                                Context& context);
  // The same without the cache, and without the dimension where only a row can tell it.
  static VectorColumn FromMetadata(const TableSnapshot& snapshot, const Field& field,
                                   Context& context);

  std::size_t bytes() const;

  Field field;
  CacheOwner id;
  Metric metric = Metric::kL2;
  bool metric_is_indexed = false;
  std::string metric_conflict;  // The error to give, if indexes disagree.
  std::optional<std::size_t> dimension;
  std::string dimension_source;  // For messages, when it is only one row's length.

  ShardList shards;
  std::optional<std::int64_t> configured_refine;  // From the table's options.
  RowSet covered;  // The rows of all fresh indexes, even of kinds that are not searched.
  std::vector<std::string> set_aside;  // Indexes that are not used: "<file name>: <reason>"
};

}  // namespace lakesift
