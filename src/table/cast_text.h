// Values to text and back, as Java Paimon's casts spell them. The result is empty where Java would
// fail, or would read the text by a rule that is not implemented here.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "types/schema.h"
#include "types/value.h"

namespace lakesift {

std::optional<std::string> FormatAsJava(const Value& value, const DataType& type);

// `type` is neither a string nor a binary. A number with too many digits for a DECIMAL is NULL.
std::optional<Value> ParseAsJava(std::string_view text, const DataType& type);

}  // namespace lakesift
