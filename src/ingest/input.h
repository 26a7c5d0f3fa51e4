// A file or a stream of rows, in its own columns.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "ingest/import.h"
#include "lakesift/error.h"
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

struct SourceBatch {
  std::shared_ptr<arrow::RecordBatch> rows;  // Null at the end.
  std::vector<std::int64_t> lines;           // Where each row starts, if the input has lines.
};

// Gives the next batch each time that it is called.
using BatchSource = std::function<SourceBatch()>;

// Holds no open file.
struct Input {
  bool IsFolderKey(std::size_t position) const { return position + folder_keys >= columns.size(); }

  std::string name;
  arrow::FieldVector columns;
  std::optional<std::int64_t> rows;
  bool bare_vectors = false;  // Its first column is a vector, and has no name of its own.
  bool is_text = false;
  std::size_t folder_keys = 0;  // How many of the last columns come from `name=value` folders.
  // Starts at the first row. Text is parsed straight into the targets' types; other formats keep
  // their own. The input and the targets' fields must outlive the result.
  std::function<BatchSource(const Targets&)> read;
  // Set for a stream, of which only the first batch can be read more than once. It keeps further
  // batches in memory, up to a limit, and tells how many rows can then be read again.
  std::function<std::int64_t()> read_ahead;
  // If set, it words the error for a bad value, which otherwise names the row.
  std::function<Error(std::string_view column, std::string_view reason)> blame;
};

// Tells a file's format from its content and extension, and opens it with one of those below.
Input OpenInput(const std::string& path, const ImportOptions& options, Context& context);

// Formats that Arrow reads for us.
Input OpenParquet(const std::string& path);
Input OpenArrowFile(const std::string& path);
Input OpenArrowStream(const std::string& path);
// Binary files of bare vectors.
Input OpenNpy(const std::string& path);
Input OpenFvecs(const std::string& path);
// CSV, JSON or vectors as text. Reads the whole file once, to learn its columns' types.
Input OpenText(const std::string& path, const ImportOptions& options, Context& context);

// Batches after the first may have other types than the schema.
Input WrapReader(std::shared_ptr<arrow::RecordBatchReader> reader, std::string_view name);
Input WrapTextValues(const TextValues& values);

}  // namespace lakesift::ingest
