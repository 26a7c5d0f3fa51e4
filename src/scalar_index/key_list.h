#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_reader.h"
#include "expr/predicate.h"
#include "scalar_index/key_codec.h"

namespace lakesift {

// What a lookup asks of an index: the keys in `ranges`, those that pass `pattern`, or `elements`.
struct KeyTest {
  std::span<const ValueRange> ranges;   // Ascending and disjoint.
  bool nulls = false;                   // Whether the rows without a key are wanted too.
  const ColumnTest* pattern = nullptr;  // Holds a PatternTest.
  std::span<const Value> elements;      // Ascending and distinct. Only for a multivalue index.
};

// It points into `test`.
KeyTest ToKeyTest(const ColumnTest& test);

// Positions in a list, half-open.
struct KeySpan {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
};

// Adds a span that starts no earlier than those before it, merging where they touch.
void AppendSpan(std::vector<KeySpan>& spans, KeySpan span);

// Encoded keys, end to end. The searches need them ascending; the two zeros may both occur.
class KeyList {
 public:
  explicit KeyList(KeyCodec codec) : codec_(codec) {}

  // Reads a varint size and a key. Throws kCorrupt if it is no key of the type.
  void Read(ByteReader& in);
  void Append(std::string_view key);
  void ShrinkToFit();

  const KeyCodec& codec() const { return codec_; }
  std::uint32_t size() const { return static_cast<std::uint32_t>(offsets_.size() - 1); }
  std::string_view operator[](std::uint32_t i) const {
    return {text_.data() + offsets_[i], static_cast<std::size_t>(offsets_[i + 1] - offsets_[i])};
  }
  std::size_t bytes() const {
    return text_.capacity() + offsets_.capacity() * sizeof(std::int32_t);
  }
  bool IsAscending() const;

  // `begin` counts the keys below the range, and `end` those that are not above it.
  KeySpan Find(const ValueRange& range) const;
  // Replaces `spans` with the keys that pass, ascending.
  void Select(const KeyTest& test, std::vector<KeySpan>& spans) const;

 private:
  bool IsBelow(std::uint32_t i, const ValueRange& range) const;
  bool IsAbove(std::uint32_t i, const ValueRange& range) const;
  void SelectElements(std::span<const Value> elements, std::vector<KeySpan>& spans) const;
  void SelectByPattern(const ColumnTest& pattern, std::vector<KeySpan>& spans) const;

  KeyCodec codec_;
  std::vector<std::int32_t> offsets_{0};  // With `text_`, the layout of an Arrow string array.
  std::string text_;
};

}  // namespace lakesift
