// The options of a `full-text` index, which choose its tokenizer.
#pragma once

#include <string>
#include <string_view>

#include "lakesift/options.h"

namespace lakesift {

inline constexpr std::string_view kTextIndexKind = "full-text";
inline constexpr std::string_view kTextOptionPrefix = "full-text.";

// The options as the library takes them: Paimon's keys without their prefix.
struct TextOptions {
  // Takes those of a table's or a build's options that have the prefix.
  static TextOptions FromPaimon(const OptionMap& options);

  friend bool operator==(const TextOptions&, const TextOptions&) = default;

  OptionMap values;
};

}  // namespace lakesift
