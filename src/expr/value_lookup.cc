#include "expr/value_lookup.h"

#include <arrow/array.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "expr/bit_words.h"
#include "expr/key_set.h"
#include "expr/value_set.h"
#include "types/units.h"

namespace lakesift {
namespace {

constexpr auto kHighestKey = static_cast<Int128>(~static_cast<unsigned __int128>(0) >> 1);

class EmptyLookup final : public ValueLookup {
 public:
  void Mark(const arrow::Array& /*array*/, std::span<std::uint64_t> words) const override {
    std::ranges::fill(words, 0);
  }
};

class InvertedLookup final : public ValueLookup {
 public:
  explicit InvertedLookup(std::unique_ptr<const ValueLookup> others) : others_(std::move(others)) {}

  void Mark(const arrow::Array& array, std::span<std::uint64_t> words) const override {
    others_->Mark(array, words);
    InvertBits(words);
  }

 private:
  std::unique_ptr<const ValueLookup> others_;
};

class BooleanLookup final : public ValueLookup {
 public:
  explicit BooleanLookup(std::span<const ValueRange> ranges)
      : if_false_(InRanges(ranges, Int128{0}) ? ~std::uint64_t{0} : 0),
        if_true_(InRanges(ranges, Int128{1}) ? ~std::uint64_t{0} : 0) {}

  void Mark(const arrow::Array& array, std::span<std::uint64_t> words) const override {
    const std::uint8_t* bitmap = array.data()->buffers[1]->data();
    const auto begin = static_cast<std::size_t>(array.offset());
    const auto end = begin + static_cast<std::size_t>(array.length());
    for (std::size_t w = 0; w < words.size(); ++w) {
      const std::uint64_t bits = LoadBits(bitmap, begin + w * 64, end);
      words[w] = (bits & if_true_) | (~bits & if_false_);
    }
  }

 private:
  std::uint64_t if_false_;
  std::uint64_t if_true_;
};

KeyType KeyTypeOf(TypeKind kind) {
  switch (kind) {
    case TypeKind::kTinyInt:
      return KeyType::kInt8;
    case TypeKind::kSmallInt:
      return KeyType::kInt16;
    case TypeKind::kInt:
    case TypeKind::kDate:
    case TypeKind::kTime:
      return KeyType::kInt32;
    case TypeKind::kDecimal:
      return KeyType::kInt128;
    case TypeKind::kFloat:
      return KeyType::kFloat;
    case TypeKind::kDouble:
      return KeyType::kDouble;
    default:
      return KeyType::kInt64;
  }
}

// The highest key whose value is below `bound` or, with `or_equal`, not above it.
Int128 LastKeyBelow(const Value& bound, bool or_equal, KeyType type, std::int64_t step) {
  const int equal = or_equal ? 0 : 1;
  if (step != 0) return FloorDivide(std::get<Int128>(bound) - equal, step);
  const double number = std::get<double>(bound);
  if (type == KeyType::kDouble) return Int128{KeyOf(number)} - equal;
  const auto rounded = static_cast<float>(number);
  const std::weak_ordering order = CompareDoubles(rounded, number);
  return Int128{KeyOf(rounded)} - (order == 0 ? equal : static_cast<int>(order > 0));
}

KeySet ToKeySet(std::span<const ValueRange> ranges, const DataType& type) {
  const KeyType key_type = KeyTypeOf(type.kind);
  const std::int64_t step = StepOf(type);
  std::vector<KeyRange> keys;
  keys.reserve(ranges.size());
  for (const ValueRange& range : ranges) {
    KeyRange& key = keys.emplace_back(-kHighestKey - 1, kHighestKey);
    if (!IsNull(range.low))
      key.low = LastKeyBelow(range.low, !range.includes_low, key_type, step) + 1;
    if (!IsNull(range.high))
      key.high = LastKeyBelow(range.high, range.includes_high, key_type, step);
  }
  return {key_type, std::move(keys)};
}

class FixedWidthLookup final : public ValueLookup {
 public:
  FixedWidthLookup(std::span<const ValueRange> ranges, const DataType& type)
      : keys_(ToKeySet(ranges, type)) {}

  void Mark(const arrow::Array& array, std::span<std::uint64_t> words) const override {
    const arrow::ArrayData& data = *array.data();
    keys_.Mark(data.buffers[1]->data() + data.offset * data.type->byte_width(),
               static_cast<std::size_t>(data.length), words);
  }

 private:
  KeySet keys_;
};

std::unique_ptr<const ValueLookup> MakeForRanges(std::span<const ValueRange> ranges,
                                                 const DataType& type) {
  if (ranges.empty()) return std::make_unique<EmptyLookup>();
  switch (type.kind) {
    case TypeKind::kBoolean:
      return std::make_unique<BooleanLookup>(ranges);
    case TypeKind::kString:
    case TypeKind::kBinary:
      return MakeStringLookup(ranges);
    default:
      return std::make_unique<FixedWidthLookup>(ranges, type);
  }
}

}  // namespace

std::unique_ptr<const ValueLookup> ValueLookup::Make(const ValueSet& set, const DataType& type) {
  if (!HasNoOuterBounds(set)) return MakeForRanges(set.ranges, type);
  // Test the complement: it has fewer ranges, and after NOT IN they are single values.
  return std::make_unique<InvertedLookup>(MakeForRanges(Complement(set, type).ranges, type));
}

StringRows StringRowsOf(const arrow::Array& array) {
  const auto& strings = static_cast<const arrow::BinaryArray&>(array);
  return {strings.raw_value_offsets(), reinterpret_cast<const char*>(strings.raw_data()),
          static_cast<std::size_t>(strings.length())};
}

}  // namespace lakesift
