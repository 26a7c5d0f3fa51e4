// Queries, from a file or from text.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/context.h"
#include "lakesift/input.h"

namespace lakesift {

struct QueryVectors {
  std::vector<float> values;  // One vector after another; there is at least one.
  std::size_t dimension = 0;
  std::vector<std::vector<Parameter>> params;  // A row for each vector.
};

// Reads the vectors of any file that ImportFiles reads, and its `parameters`. `column` is
// used if the file has it; otherwise the file must have just one vector column. Throws
// kInvalidArgument, naming the row, for a missing, ragged or non-finite vector.
QueryVectors ReadQueries(const std::string& path, std::string_view column, Context& context,
                         std::string_view encoding = {},
                         std::span<const ParameterColumn> parameters = {});

// As TextsFromFile. Throws kInvalidArgument for a file that has no query, or is not text.
std::vector<std::string> ReadTextQueries(const std::string& path, std::string_view encoding,
                                         Context& context);

// Parses a vector as JSON, numpy, PyTorch or Postgres print it, or as bare numbers: "1, 2, 3".
// Throws kInvalidArgument.
std::vector<float> ParseVector(std::string_view text);

}  // namespace lakesift
