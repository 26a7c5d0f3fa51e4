// The columns by which an upsert or update matches rows.
#pragma once

#include <string>
#include <vector>

#include "types/schema.h"

namespace lakesift {

// The key's columns, in its order. Throws kInvalidArgument for an empty key, and for a column that
// is unknown, named twice, `_ROW_ID` or not scalar.
std::vector<Field> ResolveKey(const Schema& schema, const std::vector<std::string>& key);

}  // namespace lakesift
