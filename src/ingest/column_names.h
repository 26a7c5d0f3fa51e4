// Matches the names in a user's data to a table's: exactly, else ignoring case if that is unique.
#pragma once

#include <arrow/type_fwd.h>

#include <span>
#include <string_view>
#include <vector>

#include "types/schema.h"

namespace lakesift::ingest {

// Fields that have only the columns' names, to match against.
std::vector<Field> NamesOf(const arrow::FieldVector& columns);

// Null if there is no match.
const Field* FindName(std::string_view name, std::span<const Field> fields);

// These throw BadValue, which calls the fields by `noun`.
const Field& MatchName(std::string_view name, std::span<const Field> fields, std::string_view noun);
// A different field for each of `given`.
std::vector<const Field*> MatchNames(const arrow::FieldVector& given, std::span<const Field> fields,
                                     std::string_view noun);

}  // namespace lakesift::ingest
