// An index entry's _INDEX_META: the file's key bounds, by which it is pruned without being opened.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "scalar_index/key_codec.h"
#include "scalar_index/key_list.h"
#include "types/value.h"

namespace lakesift {

struct KeySummary {
  Value min;  // Both are NULL for a file without keys.
  Value max;
  bool has_nulls = false;

  // Throws kCorrupt, naming `path`, or kUnsupported for a later version.
  static KeySummary Decode(std::string_view meta, const KeyCodec& codec, std::string_view path);

  bool MayHaveKeys(const KeyTest& test) const;
  bool MayHaveRows(const KeyTest& test) const {
    return (test.nulls && has_nulls) || MayHaveKeys(test);
  }
  // The fraction of rows that pass, from 0 to 1, assuming uniformly distributed keys.
  double EstimateSelectivity(const KeyTest& test) const;
};

// Tracks the key bounds of a file that is being written.
struct KeyBounds {
  std::optional<std::string> first_key;
  std::string last_key;

  void Add(std::string_view key);  // In ascending order.
  std::string EncodeMeta(bool has_nulls) const;
};

// Ends the _INDEX_META of a multivalue index with its elements' type. paimon-rust, and Java after
// 2.1, do not use an index that lacks this; Java 2.1 and KeySummary read past it.
void AppendElementType(const DataType& element, std::string& meta);

}  // namespace lakesift
