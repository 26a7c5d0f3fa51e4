#include "scalar_index/key_summary.h"

#include <algorithm>
#include <cmath>

#include "base/byte_reader.h"
#include "base/byte_writer.h"
#include "expr/value_set.h"

namespace lakesift {
namespace {

constexpr std::uint8_t kMetaVersion = 1;
constexpr std::uint8_t kNoKeysFlags = 0b11;

// Fixed guesses, since the bounds say nothing of either. They affect only the choice of plan.
constexpr double kPatternSelectivity = 0.1;
constexpr double kNullSelectivity = 0.01;

// The ranges that reach into [min, max].
std::span<const ValueRange> Overlapping(std::span<const ValueRange> ranges, const Value& min,
                                        const Value& max) {
  const auto begin = std::ranges::partition_point(
      ranges, [&](const ValueRange& range) { return EndsBefore(range, min); });
  const auto end = std::ranges::partition_point(
      begin, ranges.end(), [&](const ValueRange& range) { return !StartsAfter(range, max); });
  return {begin, end};
}

std::span<const Value> Overlapping(std::span<const Value> values, const Value& min,
                                   const Value& max) {
  return {std::ranges::lower_bound(values, min, IsBelow),
          std::ranges::upper_bound(values, max, IsBelow)};
}

// A number that grows with the value. Strings are measured after `shared_prefix` bytes.
double Magnitude(const Value& value, std::size_t shared_prefix) {
  if (const auto* integer = std::get_if<Int128>(&value)) return static_cast<double>(*integer);
  if (const auto* number = std::get_if<double>(&value)) return *number;
  const auto& text = std::get<std::string>(value);
  constexpr std::size_t kExactBytes = 6;  // As many as a double holds exactly.
  double magnitude = 0;
  for (std::size_t i = shared_prefix; i < shared_prefix + kExactBytes; ++i) {
    magnitude = magnitude * 256 + (i < text.size() ? static_cast<std::uint8_t>(text[i]) : 0);
  }
  return magnitude;
}

// Where a value lies from `min` (0) to `max` (1).
double Position(const Value& value, const Value& min, const Value& max) {
  if (Compare(value, min) <= 0) return 0;
  if (Compare(value, max) >= 0) return 1;
  std::size_t prefix = 0;
  if (const auto* text = std::get_if<std::string>(&min)) {
    prefix = std::ranges::mismatch(*text, std::get<std::string>(max)).in1 - text->begin();
  }
  const double origin = Magnitude(min, prefix);
  const double width = Magnitude(max, prefix) - origin;
  return std::isfinite(width) && width > 0 ? (Magnitude(value, prefix) - origin) / width : 0.5;
}

}  // namespace

KeySummary KeySummary::Decode(std::string_view meta, const KeyCodec& codec, std::string_view path) {
  const std::string subject = fmt::format("the manifest entry of {}", path);
  ByteReader in(AsBytes(meta), subject);
  const auto first = AsText(in.ReadBytes(in.ReadLe<std::uint32_t>("key size"), "smallest key"));
  const auto last = AsText(in.ReadBytes(in.ReadLe<std::uint32_t>("key size"), "largest key"));
  KeySummary summary;
  summary.has_nulls = in.ReadLe<std::uint8_t>("null flag") == 1;
  if (in.remaining() >= 2) {
    const auto version = in.ReadLe<std::uint8_t>("version");
    if (version != kMetaVersion) throw Unsupported("its metadata is of version {}", version);
    if ((in.ReadLe<std::uint8_t>("flags") & kNoKeysFlags) == kNoKeysFlags) return summary;
  } else if (first.empty() && last.empty() && summary.has_nulls && !codec.is_string()) {
    // Without flags this means only nulls; for strings it can also mean nulls and ''.
    return summary;
  }
  if (!codec.IsValid(first) || !codec.IsValid(last) || codec.Compare(first, last) > 0) {
    throw in.Corrupt("the smallest and largest key are not bounds of the column's type");
  }
  summary.min = codec.Decode(first);
  summary.max = codec.Decode(last);
  return summary;
}

bool KeySummary::MayHaveKeys(const KeyTest& test) const {
  return !IsNull(min) && (test.pattern != nullptr || !Overlapping(test.ranges, min, max).empty() ||
                          !Overlapping(test.elements, min, max).empty());
}

double KeySummary::EstimateSelectivity(const KeyTest& test) const {
  if (IsNull(min)) return test.nulls ? 1 : 0;
  if (test.pattern != nullptr) return kPatternSelectivity;
  double selectivity = test.nulls && has_nulls ? kNullSelectivity : 0;
  const double one_key_selectivity =
      std::holds_alternative<Int128>(min) ? 1 / (Magnitude(max, 0) - Magnitude(min, 0) + 1) : 0;
  for (const ValueRange& range : Overlapping(test.ranges, min, max)) {
    const double high = IsNull(range.high) ? 1 : Position(range.high, min, max);
    selectivity += std::max(high - Position(range.low, min, max), one_key_selectivity);
    if (selectivity >= 1) return 1;
  }
  const auto elements = static_cast<double>(Overlapping(test.elements, min, max).size());
  return std::min(1.0, selectivity + elements * one_key_selectivity);
}

void KeyBounds::Add(std::string_view key) {
  if (!first_key) first_key = key;
  last_key = key;
}

std::string KeyBounds::EncodeMeta(bool has_nulls) const {
  std::string meta;
  for (const std::string& key : {first_key.value_or(""), last_key}) {
    AppendLe(meta, static_cast<std::int32_t>(key.size()));
    meta += key;
  }
  AppendLe<std::uint8_t>(meta, has_nulls ? 1 : 0);
  AppendLe(meta, kMetaVersion);
  AppendLe<std::uint8_t>(meta, first_key ? 0 : kNoKeysFlags);
  return meta;
}

void AppendElementType(const DataType& element, std::string& meta) {
  constexpr std::string_view kMagic = "MVIM";
  const std::string json =
      fmt::format("\"{}{}\"", element.ToString(), element.nullable ? "" : " NOT NULL");
  meta += json;
  AppendBe(meta, static_cast<std::int32_t>(json.size()));
  meta += kMagic;
}

}  // namespace lakesift
