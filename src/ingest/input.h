// A file or a stream of rows, in its own columns.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "ingest/import.h"
#include "types/schema.h"

namespace lakesift::ingest {

// Roughly the most that one batch holds. Larger batches spread the cost of each conversion call
// over more rows, and raise an import's peak memory.
inline constexpr std::int64_t kBatchBytes = 8 << 20;
inline constexpr std::int64_t kBatchRows = 65536;
std::int64_t RowsPerBatch(std::int64_t bytes_per_row);

// The one column of a file of bare vectors.
inline constexpr const char* kBareVectorColumn = "embedding";

// For each of an input's columns, the field that it fills, or null if it is not wanted.
using Targets = std::vector<const Field*>;

class BatchSource {
 public:
  virtual ~BatchSource() = default;
  // Null at the end.
  virtual std::shared_ptr<arrow::RecordBatch> Next() = 0;
  // The line on which a row of the last batch starts, or 0 if the input has no lines.
  virtual std::int64_t Line(std::int64_t /*row*/) const { return 0; }
};

// Holds no open file. The input and the targets must outlive what Read returns.
class Input {
 public:
  virtual ~Input() = default;
  // Starts at the first row. Text is parsed straight into the targets' types; other formats keep
  // their own.
  virtual std::unique_ptr<BatchSource> Read(const Targets& targets) const = 0;

  std::string name;
  arrow::FieldVector columns;
  std::optional<std::int64_t> rows;
  bool bare_vectors = false;  // Its first column is a vector, and has no name of its own.
  bool is_text = false;
};

// Tells a file's format from its content and extension. Reads a text file to its end.
std::unique_ptr<Input> OpenInput(const std::string& path, const ImportOptions& options,
                                 Context& context);

}  // namespace lakesift::ingest
