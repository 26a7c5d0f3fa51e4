// Applies a column's test to Arrow arrays.
#include "expr/evaluate.h"

#include <arrow/array.h>

#include <algorithm>
#include <string>
#include <vector>

#include "base/bits.h"
#include "base/errors.h"
#include "base/row_set.h"
#include "base/utf8.h"
#include "expr/bit_words.h"
#include "expr/kernels.h"
#include "expr/like_pattern.h"
#include "expr/value_lookup.h"
#include "expr/value_set.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace {

using Words = std::span<std::uint64_t>;

// Rows are lowered, and matches checked, this many at a time, while their bytes are in the cache.
constexpr std::size_t kBlockRows = 4096;
// Finding the array that a matching element lies in costs about as much as looking into this many.
constexpr std::int64_t kRowsPerFollowedMatch = 8;

const DataType& ElementType(const ColumnTest& test) {
  return test.field.type.children.front().type;
}

Words WordsOfRows(const arrow::Array& array, Words words) {
  LAKESIFT_CHECK(words.size() >= WordsFor(array.length()));
  return words.first(WordsFor(array.length()));
}

// `rows` are in lower case if the pattern ignores case.
void MarkMatches(const LikePattern& pattern, StringRows rows, Words words) {
  const std::string_view literal = pattern.LongestLiteral();
  if (literal.empty()) {
    std::ranges::fill(words, ~std::uint64_t{0});
  } else {
    MarkContaining(rows, literal, words.data());
    if (pattern.IsSubstring()) return;
  }
  ClearBitsPast(rows.size, words);
  KeepPassing(words, [&](std::size_t row) { return pattern.MatchesLowered(rows[row]); });
}

// `scratch` is reused from block to block.
void MarkMatchesIgnoringCase(const LikePattern& pattern, StringRows rows, std::string& scratch,
                             Words words) {
  const std::int32_t base = rows.offsets[0];
  const std::string_view text(rows.bytes + base,
                              static_cast<std::size_t>(rows.offsets[rows.size] - base));
  scratch.resize(text.size());
  if (LowerAscii(text, scratch.data())) {
    std::vector<std::int32_t> offsets(rows.size + 1);
    for (std::size_t i = 0; i < offsets.size(); ++i) offsets[i] = rows.offsets[i] - base;
    MarkMatches(pattern, {offsets.data(), scratch.data(), rows.size}, words);
    return;
  }
  // Beyond ASCII, lowering can change a string's length.
  MarkPassing(rows.size, words.data(), [&](std::size_t row) {
    scratch.clear();
    AppendLowerCase(rows[row], scratch);
    return pattern.MatchesLowered(scratch);
  });
}

void MarkPattern(const LikePattern& pattern, StringRows rows, Words words) {
  if (pattern.IsSubstring() && !pattern.ignores_case()) return MarkMatches(pattern, rows, words);
  std::string scratch;
  for (std::size_t first = 0; first < rows.size; first += kBlockRows) {
    const StringRows block = rows.Slice(first, std::min(kBlockRows, rows.size - first));
    const Words out = words.subspan(first / 64, WordsFor(static_cast<std::int64_t>(block.size)));
    if (pattern.ignores_case()) {
      MarkMatchesIgnoringCase(pattern, block, scratch, out);
    } else {
      MarkMatches(pattern, block, out);
    }
  }
}

// Gives the NULL rows their answer, and clears the bits past the last row.
void SettleNulls(const arrow::Array& array, bool nulls_pass, Words words) {
  const auto rows = static_cast<std::size_t>(array.length());
  if (array.data()->MayHaveNulls()) {
    const auto begin = static_cast<std::size_t>(array.offset());
    const std::uint64_t if_null = nulls_pass ? ~std::uint64_t{0} : 0;
    for (std::size_t w = 0; w < words.size(); ++w) {
      const std::uint64_t valid = LoadBits(array.null_bitmap_data(), begin + w * 64, begin + rows);
      words[w] = (words[w] & valid) | (if_null & ~valid);
    }
  }
  ClearBitsPast(rows, words);
}

// `bits` has a spare word at its end.
bool HasBitIn(std::span<const std::uint64_t> bits, std::size_t begin, std::size_t end) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(bits.data());
  const auto word_at = [&](std::size_t bit) { return LoadBits(bytes, bit, bits.size() * 64); };
  std::uint64_t any = 0;
  for (; end - begin >= 64; begin += 64) any |= word_at(begin);
  return (any | (word_at(begin) & ((std::uint64_t{1} << (end - begin)) - 1))) != 0;
}

void MarkListsHolding(const ColumnTest& test, const arrow::ListArray& lists, Words words) {
  const std::vector<Value>& wanted = std::get<ContainsTest>(test.test).elements;
  const std::int32_t* offsets = lists.raw_value_offsets();
  if (wanted.empty()) {
    return MarkPassing(static_cast<std::size_t>(lists.length()), words.data(),
                       [&](std::size_t row) { return offsets[row + 1] > offsets[row]; });
  }
  std::ranges::fill(words, 0);
  const std::int64_t count = offsets[lists.length()] - offsets[0];
  if (count == 0) return;
  const std::shared_ptr<arrow::Array> elements = lists.values()->Slice(offsets[0], count);
  std::vector<std::uint64_t> padded(WordsFor(count) + 1);
  const Words equal = Words(padded).first(WordsFor(count));
  const ValueLookup& mark = test.lookup.GetOrMake([&] {
    ValueSet points;
    for (const Value& value : wanted) points.ranges.push_back(PointRange(value));
    return MakeLookup(points, ElementType(test));
  });
  mark(*elements, equal);
  SettleNulls(*elements, /*nulls_pass=*/false, equal);
  if (CountBits(equal) * kRowsPerFollowedMatch > lists.length()) {
    return MarkPassing(
        static_cast<std::size_t>(lists.length()), words.data(), [&](std::size_t row) {
          return HasBitIn(padded, offsets[row] - offsets[0], offsets[row + 1] - offsets[0]);
        });
  }
  std::size_t row = 0;
  ForEachSetBit(equal, [&](std::size_t index) {
    const std::int64_t element = offsets[0] + static_cast<std::int64_t>(index);
    while (offsets[row + 1] <= element) ++row;
    SetBit(words.data(), row);
  });
}

// For a row that is not NULL.
bool RowInRanges(std::span<const ValueRange> ranges, const DataType& type,
                 const arrow::Array& array, std::int64_t row) {
  if (!type.is_scalar()) return !ranges.empty();
  if (IsBytes(type)) {
    return StringInRanges(ranges, static_cast<const arrow::BinaryArray&>(array).GetView(row));
  }
  return InRanges(ranges, ValueAt(array, row, type));
}

// For an element that is not NULL.
bool IsAmong(std::span<const Value> wanted, const DataType& type, const arrow::Array& elements,
             std::int64_t index) {
  if (IsBytes(type)) {
    return std::ranges::binary_search(
        wanted, static_cast<const arrow::BinaryArray&>(elements).GetView(index), {},
        [](const Value& value) { return std::string_view(std::get<std::string>(value)); });
  }
  return std::ranges::binary_search(wanted, ValueAt(elements, index, type), IsBelow);
}

bool ListHolds(std::span<const Value> wanted, const DataType& type, const arrow::ListArray& lists,
               std::int64_t row) {
  if (wanted.empty()) return lists.value_length(row) > 0;
  const arrow::Array& elements = *lists.values();
  for (std::int64_t i = lists.value_offset(row); i < lists.value_offset(row + 1); ++i) {
    if (elements.IsValid(i) && IsAmong(wanted, type, elements, i)) return true;
  }
  return false;
}

}  // namespace

void Evaluate(const ColumnTest& test, const arrow::Array& array, std::span<std::uint64_t> words) {
  words = WordsOfRows(array, words);
  if (words.empty()) return;
  if (const auto* set = std::get_if<ValueSet>(&test.test)) {
    test.lookup.GetOrMake([&] { return MakeLookup(*set, test.field.type); })(array, words);
  } else if (const auto* like = std::get_if<PatternTest>(&test.test)) {
    MarkPattern(*like->pattern, StringRowsOf(array), words);
    if (like->negated) InvertBits(words);
  } else {
    MarkListsHolding(test, static_cast<const arrow::ListArray&>(array), words);
    if (std::get<ContainsTest>(test.test).negated) InvertBits(words);
  }
  SettleNulls(array, Passes(test, Value()), words);
}

void EvaluateSelected(const ColumnTest& test, const arrow::Array& array,
                      std::span<std::uint64_t> words) {
  words = WordsOfRows(array, words);
  ClearBitsPast(static_cast<std::size_t>(array.length()), words);
  const bool nulls_pass = Passes(test, Value());
  const auto keep = [&](const auto& value_passes) {
    KeepPassing(words, [&](std::size_t index) {
      const auto row = static_cast<std::int64_t>(index);
      return array.IsNull(row) ? nulls_pass : value_passes(row);
    });
  };
  if (const auto* set = std::get_if<ValueSet>(&test.test)) {
    keep([&](std::int64_t row) { return RowInRanges(set->ranges, test.field.type, array, row); });
  } else if (const auto* like = std::get_if<PatternTest>(&test.test)) {
    const auto& strings = static_cast<const arrow::BinaryArray&>(array);
    keep([&](std::int64_t row) {
      return like->pattern->Matches(strings.GetView(row)) != like->negated;
    });
  } else {
    const auto& contains = std::get<ContainsTest>(test.test);
    const auto& lists = static_cast<const arrow::ListArray&>(array);
    keep([&](std::int64_t row) {
      return ListHolds(contains.elements, ElementType(test), lists, row) != contains.negated;
    });
  }
}

}  // namespace lakesift
