// Turns the arrays of a file format's own library into those that ColumnFile::Read returns.
#pragma once

#include <arrow/type_fwd.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "types/schema.h"

namespace lakesift {

// Copies a valid array into the field's ToArrowType, with the layout that ColumnFile::Read
// promises. It may have any offset, and any type that holds the same kind of value: large, view,
// fixed-size, dictionary and extension types, other widths and units, a map as a list of pairs,
// a struct's children in any order, and times as plain integers in that type's unit.
//
// No value changes. Throws kCorrupt if the type or a value is not the field's, and kUnsupported
// for a value that the Arrow type cannot hold. Errors name `path` and the field.
std::shared_ptr<arrow::Array> ConformArray(const std::shared_ptr<arrow::Array>& array,
                                           const Field& field, std::string_view path);

// The same for a field inside ROWs, which is NULL where one of them is. `parents` are copies of a
// StoredColumn's, and `outermost` has the values of the first, or of `field` if there is none. Its
// structs need only the children that lead to `field`.
std::shared_ptr<arrow::Array> ConformNestedArray(const std::shared_ptr<arrow::Array>& outermost,
                                                 std::span<const Field> parents, const Field& field,
                                                 std::string_view path);

// The position of `field` among the `names` that a file has for it and its `siblings`. Nothing if
// the file rightly lacks it. Throws kCorrupt, naming `subject`, if it is NOT NULL, or if a name
// that is no sibling's may be its own, damaged.
std::optional<std::size_t> FindStoredField(std::span<const std::string> names, const Field& field,
                                           std::span<const Field> siblings,
                                           std::string_view subject);

// How errors name a column of a file: `path: column "parent.field"`.
std::string ColumnSubject(std::string_view path, std::span<const Field> parents,
                          const Field& field);

// For a stored number outside the type's range: kUnsupported if only Arrow cannot hold it.
[[noreturn]] void ThrowMisfit(const DataType& type, std::string_view subject);

}  // namespace lakesift
