// A matrix as pandas keeps it: a column for each component, named 0, 1, 2 and so on.
#pragma once

#include <string_view>

#include "base/context.h"
#include "ingest/input.h"

namespace lakesift::ingest {

// Whether a CSV file's text starts with such a header, and not with a vector that counts from 0.
bool StartsWithColumnNumbers(std::string_view text);

// The input with those columns as one of vectors. It is left as it is if another column could hold
// the vectors, if the table or the options know one of them, or if they look like keys.
Input JoinNumberedColumns(Input input, const ImportOptions& options, Context& context);

}  // namespace lakesift::ingest
