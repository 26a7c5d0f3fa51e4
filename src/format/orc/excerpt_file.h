// The ORC file in memory that ReadExcerpt hands to Arrow's adapter.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "format/orc/protobuf.h"
#include "format/orc/stripe_index.h"

namespace lakesift {

// It has one stripe, and a column for each node. A stream may start inside a run, and only a row
// index can say so: its rows therefore follow a row group of one row that is never read.
class ExcerptFile {
 public:
  explicit ExcerptFile(std::span<const OrcNode> nodes);

  // Starts the next node's column.
  void StartColumn(const IndexedColumn& stored);
  // The caller appends a stream to this, and then ends it. Streams come in the order of
  // IndexedColumn's. Readers will pass over the first `skip_values` of its runs.
  std::string& bytes() { return bytes_; }
  void EndStream(const IndexedStream& stored, std::int64_t skip_values = 0);

  // Returns the values of the root's child. Errors name `subject`.
  std::shared_ptr<arrow::Array> Decode(std::int64_t rows, std::string_view subject) &&;

 private:
  void Finish(std::int64_t rows);

  std::span<const OrcNode> nodes_;
  std::string bytes_;
  std::size_t data_begin_;
  std::size_t stream_begin_;
  std::vector<ProtoWriter> positions_;  // For each column.
  ProtoWriter stripe_footer_;           // Without the row indexes.
};

}  // namespace lakesift
