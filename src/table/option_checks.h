// Validates a table's options, and changes to them, against option_table.h.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "types/schema.h"

namespace lakesift {

enum class TableUse : std::uint8_t { kReading, kWriting, kTagging };

// "KEY = VALUE: reason" for each option that rules the use out, or nothing if none does.
std::optional<std::string> RefusedOptions(const Schema& schema, TableUse use);

// Checks the options `changed` of a schema that is about to be written, whether it sets them or no
// longer does. Throws kInvalidArgument, naming the option, for a value that Java Paimon or an index
// build would fail on, and for a misspelt key. Other unknown keys are the user's own.
void CheckChangedOptions(const Schema& schema, std::span<const std::string> changed);

}  // namespace lakesift
