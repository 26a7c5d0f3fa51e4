// Every option of Java Paimon's CoreOptions and of its scalar indexes: the values that it takes,
// and what lakesift does about it when it reads a table and when it writes one.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "table/option_values.h"

namespace lakesift {

struct Handling {
  enum class Kind : std::uint8_t {
    // It changes neither the rows that are read nor what other engines make of lakesift's
    // commits: it tunes them, or is about writing by key, streaming, compaction or expiry.
    kHarmless,
    kFollowed,
    kRefused,
    kRefusedForTags,  // Only for writing.
    kAsForReading,    // Only for writing.
  };

  Kind kind = Kind::kHarmless;
  std::string_view reason;  // Of a refusal.
  std::string_view unless;  // The values that are not refused, separated by '|'.
};

struct OptionRule {
  std::string_view key;
  ValueRule value;
  Handling reading;
  Handling writing;
  bool immutable = false;
};

// Sorted by key.
std::span<const OptionRule> OptionRules();
// Null for a key that Paimon's core does not know.
const OptionRule* FindOptionRule(std::string_view key);

}  // namespace lakesift
