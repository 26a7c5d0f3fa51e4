// The queries that a command line gives, in its flags or in files.
#pragma once

#include <optional>
#include <vector>

#include "arguments.h"
#include "lakesift/table.h"

namespace lakesift::cli {

struct GivenQueries {
  Vectors vectors;                             // Of --vector or --queries, and else none.
  std::vector<std::vector<Parameter>> params;  // Of --query-param.
  std::optional<TextQueries> text;             // Of --text, --text-file or --query-text.
};

GivenQueries ReadQueries(const Table& table, const Arguments& args, const Control& control);

Vectors OneVector(std::vector<float> values);

}  // namespace lakesift::cli
