// Rows and query vectors from outside a table.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "lakesift/control.h"

namespace arrow {
class RecordBatchReader;
}  // namespace arrow

namespace lakesift {

// Parquet, Arrow IPC, CSV, TSV, JSON Lines, JSON, .npy or .fvecs files, read one after another.
struct Files {
  std::vector<std::string> paths;
};

// Rows to write. The strings are needed only where the data leaves the matter open.
struct Data {
  std::variant<Files, std::shared_ptr<arrow::RecordBatchReader>> source;
  // The column that holds the vectors, or that a file of bare vectors fills.
  std::string vector_column;
  std::string decimal;     // The decimal mark in text files: "." or ",".
  std::string date_order;  // Of dates such as 01/02/2024 in text files: "dmy" or "mdy".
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

// One vector as JSON, numpy, PyTorch or Postgres print it, or as bare numbers: "1, 2, 3".
std::vector<float> VectorFromText(std::string_view text);

}  // namespace lakesift
