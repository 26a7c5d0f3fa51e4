// Gives the values of --param and --query-param the types that their `?` take.
#pragma once

#include <string>
#include <vector>

#include "arguments.h"
#include "lakesift/input.h"
#include "lakesift/table.h"

namespace lakesift::cli {

// The filter. A parameter that is a JSON array is a list if its `?` takes one, and else text.
Where WhereOf(const Table& table, const Arguments& args);

// The arguments must outlive the result.
std::vector<ParameterColumn> QueryParameters(const Table& table, const Arguments& args);

// The filter of --similar-to, with as many of the first parameters of `where` as it needs.
Where TakeSimilarRow(const Table& table, const std::string& similar_to, Where& where);

}  // namespace lakesift::cli
