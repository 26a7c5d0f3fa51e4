// Rows and query vectors from outside a table.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "lakesift/control.h"
#include "lakesift/parameter.h"

namespace arrow {
class RecordBatchReader;
}  // namespace arrow

namespace lakesift {

// Parquet, Arrow IPC, CSV, TSV, JSON Lines, JSON, GloVe, word2vec, .npy or .fvecs files, read one
// after another. A path may be a folder or a glob, and folders named `key=value` give columns.
struct Files {
  std::vector<std::string> paths;
};

// Rows to write. The fields after `source` are needed only where the data is ambiguous. A reader
// whose only column has lists and no name is like a file of bare vectors.
struct Data {
  std::variant<Files, std::shared_ptr<arrow::RecordBatchReader>> source;
  // The column that holds the vectors, or that a file of bare vectors fills.
  std::string vector_column;
  std::string decimal;     // The decimal mark in text files: "." or ",".
  std::string date_order;  // For dates such as 01/02/2024: "dmy" or "mdy".
  // The encoding of text files without a byte-order mark, as iconv names it: "windows-1250". By
  // default UTF-8.
  std::string encoding;
  // A new table's types, by column, as SQL spells them: {"page", "BIGINT"}.
  std::map<std::string, std::string> types;
  // For an append or upsert: adds the data's new columns and struct fields to the table, and widens
  // types where Paimon allows it. Otherwise those are errors.
  bool merge_schema = false;
};

// Vectors of one length, end to end.
struct Vectors {
  std::vector<float> values;
  std::int64_t dimension = 0;
};

// The vectors in any of the kinds of Files. `column` is used if the file has it; otherwise the
// file must have just one vector column.
Vectors VectorsFromFile(const std::string& path, std::string_view column = {},
                        const Control& control = {});
// The same, for a text file in that encoding.
Vectors VectorsFromFile(const std::string& path, std::string_view column, const Control& control,
                        std::string_view encoding);

// A column that gives each query the value of one `?`.
struct ParameterColumn {
  std::string name;
  // Whether that `?` can take a value of this one's type. It decides how a text file's cells are
  // read: 007 is text if text is taken, and otherwise a number. By default their look decides.
  std::function<bool(const Parameter&)> takes;
};

struct QueryFile {
  std::string path;
  std::string column;    // As for VectorsFromFile.
  std::string encoding;  // As Data::encoding.
  std::vector<ParameterColumn> parameters;
};

struct FileQueries {
  Vectors vectors;
  std::vector<std::vector<Parameter>> params;  // For SearchOptions::query_params.
};

// The vectors in a file, each with the values that its row has in the columns of parameters.
FileQueries QueriesFromFile(const QueryFile& file, const Control& control = {});

// One vector as JSON, numpy, PyTorch or Postgres print it, or as bare numbers: "1, 2, 3".
std::vector<float> VectorFromText(std::string_view text);

}  // namespace lakesift
