// Turns users' files and Arrow streams into batches that a table can store.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/context.h"
#include "types/schema.h"

namespace lakesift {

// The length of the vectors in each column, by the column's name.
using Dimensions = std::map<std::string, std::int64_t>;

// A value for each column, by name, or nothing for NULL.
using TextValues = std::map<std::string, std::optional<std::string>>;

// Which columns the rows for an existing table have.
enum class ImportedColumns : std::uint8_t {
  kTable,  // All of the table's. One that the data lacks is NULL.
  kGiven,  // Those that the data has, which must be the same in every file.
  // As kTable, and also the data's new columns and fields, whose ids are negative. Types are
  // widened where the data's are wider.
  kMerged,
};

struct ImportOptions {
  // The table to append to, or null for a new table, whose columns then come from the data. It is
  // copied.
  const Schema* table = nullptr;
  // The lengths of the vectors that the table's ARRAY<FLOAT> columns already hold. A column that
  // is left out takes the length of the first vector imported.
  Dimensions dimensions;
  // A new table's vector column, which is found unaided when only one fits. Also the column that
  // a file of bare vectors fills: by default `embedding`, or the table's only vector column.
  std::string vector_column;
  // The `id` of the first row in files of bare vectors.
  std::int64_t first_id = 0;
  // These resolve what is ambiguous in a text file.
  std::string decimal;     // "." or ",".
  std::string date_order;  // "dmy" or "mdy".
  std::string encoding;    // By default UTF-8.
  // Types as SQL spells them, by column. In an append they must be the table's.
  std::map<std::string, std::string> types;
  // Whether a column of the table is known to hold a value. Without it, none is.
  std::function<bool(const Field&)> has_values;
  ImportedColumns columns = ImportedColumns::kTable;
  // If not empty, it is for ResolveKey, and every row must have a value in each of these columns.
  std::vector<std::string> key;
};

struct Import {
  // The table's fields, or a new table's, whose ids count from 0, nested fields included.
  std::vector<Field> fields;
  // Each vector column whose type or first rows give its length.
  Dimensions dimensions;
  // The options that new columns need, to keep what their types do not say.
  std::map<std::string, std::string> table_options;
  // Has one ToArrowField column for each of `fields`. Bad rows fail with ToStatus of an Error that
  // names source, row and column. Reports progress to the context, which must outlive it.
  std::shared_ptr<arrow::RecordBatchReader> batches;
};

// Reads Parquet, Arrow IPC, CSV, TSV, JSON Lines, JSON, .npy and .fvecs files, one after another,
// in bounded memory. A path may be a folder or a glob. Throws kNotFound, or kInvalidArgument for a
// file that does not fit.
Import ImportFiles(std::span<const std::string> paths, const ImportOptions& options,
                   Context& context);

// The same for any Arrow data, which errors call `source`. Columns that already fit are not copied.
Import ImportStream(std::shared_ptr<arrow::RecordBatchReader> data, std::string_view source,
                    const ImportOptions& options, Context& context);

// The same for one row for `options.table`, whose values are spelt as in CSV cells.
Import ImportTextRow(const TextValues& values, const ImportOptions& options, Context& context);

}  // namespace lakesift
