#include "expr/value_lookup.h"

#include <arrow/array.h>

#include <algorithm>
#include <utility>

#include "expr/bit_words.h"
#include "expr/key_set.h"
#include "expr/value_set.h"
#include "types/units.h"

namespace lakesift {
namespace {

using Words = std::span<std::uint64_t>;

ValueLookup MakeBooleanLookup(std::span<const ValueRange> ranges) {
  const std::uint64_t if_false = InRanges(ranges, Int128{0}) ? ~std::uint64_t{0} : 0;
  const std::uint64_t if_true = InRanges(ranges, Int128{1}) ? ~std::uint64_t{0} : 0;
  return [if_false, if_true](const arrow::Array& array, Words words) {
    const std::uint8_t* bitmap = array.data()->buffers[1]->data();
    const auto begin = static_cast<std::size_t>(array.offset());
    const auto end = begin + static_cast<std::size_t>(array.length());
    for (std::size_t w = 0; w < words.size(); ++w) {
      const std::uint64_t bits = LoadBits(bitmap, begin + w * 64, end);
      words[w] = (bits & if_true) | (~bits & if_false);
    }
  };
}

// The highest key whose value is below `bound` or, with `or_equal`, not above it.
Int128 LastKeyBelow(const Value& bound, bool or_equal, TypeKind type, std::int64_t step) {
  const int equal = or_equal ? 0 : 1;
  if (step != 0) return FloorDivide(std::get<Int128>(bound) - equal, step);
  const double number = std::get<double>(bound);
  if (type == TypeKind::kDouble) return Int128{KeyOf(number)} - equal;
  const auto rounded = static_cast<float>(number);
  const std::weak_ordering order = CompareDoubles(rounded, number);
  return Int128{KeyOf(rounded)} - (order == 0 ? equal : static_cast<int>(order > 0));
}

KeySet ToKeySet(std::span<const ValueRange> ranges, const DataType& type) {
  const Int128 highest_key = MaxStoredInteger(type.kind);
  const std::int64_t step = StepOf(type);
  std::vector<KeyRange> keys;
  keys.reserve(ranges.size());
  for (const ValueRange& range : ranges) {
    KeyRange& key = keys.emplace_back(~highest_key, highest_key);
    if (!IsNull(range.low))
      key.low = LastKeyBelow(range.low, !range.includes_low, type.kind, step) + 1;
    if (!IsNull(range.high))
      key.high = LastKeyBelow(range.high, range.includes_high, type.kind, step);
  }
  return {type.kind, std::move(keys)};
}

ValueLookup MakeForRanges(std::span<const ValueRange> ranges, const DataType& type) {
  if (ranges.empty()) return [](const arrow::Array&, Words words) { std::ranges::fill(words, 0); };
  if (type.kind == TypeKind::kBoolean) return MakeBooleanLookup(ranges);
  if (IsBytes(type)) {
    return MakeStringLookup(ranges);
  }
  return [keys = ToKeySet(ranges, type)](const arrow::Array& array, Words words) {
    const arrow::ArrayData& data = *array.data();
    keys.Mark(data.buffers[1]->data() + data.offset * data.type->byte_width(),
              static_cast<std::size_t>(data.length), words);
  };
}

}  // namespace

ValueLookup MakeLookup(const ValueSet& set, const DataType& type) {
  if (!HasNoOuterBounds(set)) return MakeForRanges(set.ranges, type);
  // Test the complement: it has fewer ranges, and after NOT IN they are single values.
  ValueLookup others = MakeForRanges(Complement(set, type).ranges, type);
  return [mark_others = std::move(others)](const arrow::Array& array, Words words) {
    mark_others(array, words);
    InvertBits(words);
  };
}

StringRows StringRowsOf(const arrow::Array& array) {
  const auto& strings = static_cast<const arrow::BinaryArray&>(array);
  return {strings.raw_value_offsets(), reinterpret_cast<const char*>(strings.raw_data()),
          static_cast<std::size_t>(strings.length())};
}

}  // namespace lakesift
