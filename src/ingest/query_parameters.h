// A column of a file of queries, as the values of one `?`.
#pragma once

#include <cstddef>
#include <vector>

#include "base/context.h"
#include "ingest/input.h"
#include "lakesift/input.h"

namespace lakesift::ingest {

// A value for each row. Throws kInvalidArgument, naming the row.
std::vector<Parameter> ReadParameters(const Input& input, std::size_t position,
                                      const ParameterColumn& column, Context& context);

}  // namespace lakesift::ingest
