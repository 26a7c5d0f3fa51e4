// Reads a vector column for a build. It bypasses the cache, since each row is wanted only once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "base/buffer.h"
#include "base/context.h"
#include "base/row_set.h"
#include "lakesift/metric.h"
#include "table/table_snapshot.h"
#include "vector/distance.h"

namespace lakesift {

// The vectors of some rows, without the NULLs.
struct StoredVectors {
  std::size_t dimension = 0;
  Buffer<float> values;     // May have room for more.
  std::vector<RowId> rows;  // Ascending.

  VectorRows vectors() const { return {values.data(), dimension, rows.size()}; }
};

struct ColumnVectors {
  const TableSnapshot& snapshot;
  const Field& field;
  std::size_t dimension = 0;
  Metric metric = Metric::kL2;

  // Reads stored rows on all threads, and for cosine normalises them. Throws kInvalidArgument,
  // naming the row, for a vector of another length or with a NULL or non-finite component.
  StoredVectors Read(const RowSet& rows, Context& context) const;
  // Reads the live ones of `rows` in order, about `window_bytes` at a time. `visit` also gets the
  // number of `rows` that are done.
  void ReadInWindows(const RowSet& rows, std::size_t window_bytes,
                     const std::function<void(const StoredVectors&, std::int64_t)>& visit,
                     Context& context) const;
};

// The length of the first live vector among `rows`; nothing if there is none. Throws
// kInvalidArgument, naming the row, if no index can have that dimension.
std::optional<std::size_t> FirstVectorLength(const TableSnapshot& snapshot, const Field& field,
                                             const RowSet& rows, Context& context);

}  // namespace lakesift
