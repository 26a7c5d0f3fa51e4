// Brings values that were written under an earlier schema to a column's current type, by the rules
// of Java Paimon running in UTC.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string_view>

#include "types/schema.h"

namespace lakesift {

// `array` has the Arrow type of `from`, and offset 0. The fields of rows are matched by id. Throws
// kUnsupported, starting with `subject`, for a cast or a value that has no certain result.
std::shared_ptr<arrow::Array> CastArray(const std::shared_ptr<arrow::Array>& array,
                                        const DataType& from, const DataType& to,
                                        std::string_view subject);

}  // namespace lakesift
