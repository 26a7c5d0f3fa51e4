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
  OptionMap ToPaimon() const;

  // An index entry's _INDEX_META is a JSON object of the options that its build was given. Throws
  // kCorrupt, naming `path`, for anything else.
  static TextOptions FromIndexMeta(std::string_view meta, std::string_view path);
  std::string ToIndexMeta() const;

  friend bool operator==(const TextOptions&, const TextOptions&) = default;

  OptionMap values;
};

}  // namespace lakesift
