#pragma once

#include <optional>
#include <string_view>

#include "types/schema.h"

namespace lakesift {

// Everything that a type's name in Paimon's SQL tells, which leaves out its children. An unknown
// name gives kOther. Empty if a length, precision or scale is invalid.
std::optional<DataType> ParseTypeName(std::string_view spelling);

}  // namespace lakesift
