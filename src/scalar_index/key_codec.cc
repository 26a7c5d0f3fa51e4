#include "scalar_index/key_codec.h"

#include <bit>
#include <cstring>
#include <limits>

#include "base/byte_writer.h"
#include "expr/key_set.h"
#include "types/units.h"

namespace lakesift {
namespace {

constexpr int kMaxNarrowDecimalPrecision = 18;
constexpr int kMillisPrecision = 3;

template <typename T>
T Load(std::string_view key) {
  T value;
  std::memcpy(&value, key.data(), sizeof(T));
  return value;
}

std::int64_t LoadInteger(std::string_view key) {
  switch (key.size()) {
    case 1:
      return Load<std::int8_t>(key);
    case 2:
      return Load<std::int16_t>(key);
    case 4:
      return Load<std::int32_t>(key);
    default:
      return Load<std::int64_t>(key);
  }
}

// The varint that follows a timestamp's milliseconds, or -1 if it is malformed.
std::int64_t NanosOfMilli(std::string_view key) {
  constexpr std::size_t kMaxBytes = 3;
  if (key.size() <= sizeof(std::int64_t) || key.size() > sizeof(std::int64_t) + kMaxBytes)
    return -1;
  key.remove_prefix(sizeof(std::int64_t));
  std::int64_t nanos = 0;
  for (std::size_t i = 0; i < key.size(); ++i) {
    const auto byte = static_cast<std::uint8_t>(key[i]);
    if ((byte < 0x80) != (i + 1 == key.size())) return -1;
    nanos |= static_cast<std::int64_t>(byte & 0x7F) << (7 * i);
  }
  return nanos < kNanosPerMilli ? nanos : -1;
}

// A NaN comes out as Java's canonical one, both as a double and narrowed to a float.
double DoubleOfOrdinal(Int128 ordinal) {
  if (ordinal == kDoubleNanKey) return std::numeric_limits<double>::quiet_NaN();
  const auto bits = static_cast<std::int64_t>(ordinal);
  return bits < 0 ? -std::bit_cast<double>(-bits) : std::bit_cast<double>(bits);
}

void AppendShortestBigEndian(Int128 value, std::string& out) {
  int bytes = 1;
  while (bytes < 16 && (value >> (8 * bytes - 1)) != (value < 0 ? -1 : 0)) ++bytes;
  while (bytes-- > 0) out.push_back(static_cast<char>(value >> (8 * bytes)));
}

}  // namespace

std::optional<KeyCodec> KeyCodec::For(const DataType& type) {
  switch (type.kind) {
    case TypeKind::kString:
      return KeyCodec(Form::kString, 0);
    case TypeKind::kBoolean:
    case TypeKind::kTinyInt:
      return KeyCodec(Form::kInteger, 1);
    case TypeKind::kSmallInt:
      return KeyCodec(Form::kInteger, 2);
    case TypeKind::kInt:
    case TypeKind::kDate:
    case TypeKind::kTime:
      return KeyCodec(Form::kInteger, 4);
    case TypeKind::kBigInt:
      return KeyCodec(Form::kInteger, 8);
    case TypeKind::kFloat:
      return KeyCodec(Form::kFloat, 4);
    case TypeKind::kDouble:
      return KeyCodec(Form::kDouble, 8);
    case TypeKind::kDecimal:
      return type.precision <= kMaxNarrowDecimalPrecision ? KeyCodec(Form::kInteger, 8)
                                                          : KeyCodec(Form::kWideDecimal, 0);
    case TypeKind::kTimestamp:
    case TypeKind::kZonedTimestamp:
      return type.precision <= kMillisPrecision ? KeyCodec(Form::kMillis, 8)
                                                : KeyCodec(Form::kMillisAndNanos, 0);
    default:
      return std::nullopt;
  }
}

bool KeyCodec::IsValid(std::string_view key) const {
  if (width_ != 0) return key.size() == width_;
  if (form_ == Form::kWideDecimal) return !key.empty() && key.size() <= sizeof(Int128);
  return form_ == Form::kString || NanosOfMilli(key) >= 0;
}

Int128 KeyCodec::Ordinal(std::string_view key) const {
  switch (form_) {
    case Form::kFloat:
      return KeyOf(double{Load<float>(key)});
    case Form::kDouble:
      return KeyOf(Load<double>(key));
    case Form::kMillis:
      return Int128{Load<std::int64_t>(key)} * kNanosPerMilli;
    case Form::kMillisAndNanos:
      return Int128{Load<std::int64_t>(key)} * kNanosPerMilli + NanosOfMilli(key);
    case Form::kWideDecimal: {
      Int128 value = LoadInteger(key.substr(0, 1));
      for (const char byte : key.substr(1)) value = value * 256 + static_cast<std::uint8_t>(byte);
      return value;
    }
    default:
      return LoadInteger(key);
  }
}

Value KeyCodec::Decode(std::string_view key) const {
  if (is_string()) return std::string(key);
  if (is_floating()) return DoubleOfOrdinal(Ordinal(key));
  return Ordinal(key);
}

std::weak_ordering KeyCodec::Compare(std::string_view a, std::string_view b) const {
  if (is_string()) return a <=> b;
  return Ordinal(a) <=> Ordinal(b);
}

std::weak_ordering KeyCodec::CompareToValue(std::string_view key, const Value& value) const {
  if (is_string()) return key <=> std::string_view(std::get<std::string>(value));
  if (is_floating()) return Ordinal(key) <=> Int128{KeyOf(std::get<double>(value))};
  return Ordinal(key) <=> std::get<Int128>(value);
}

void KeyCodec::AppendKey(Int128 ordinal, std::string& out) const {
  switch (form_) {
    case Form::kFloat:
      return AppendLe(out, static_cast<float>(DoubleOfOrdinal(ordinal)));
    case Form::kDouble:
      return AppendLe(out, DoubleOfOrdinal(ordinal));
    case Form::kWideDecimal:
      return AppendShortestBigEndian(ordinal, out);
    case Form::kMillis:
    case Form::kMillisAndNanos: {
      const Int128 nanos = (ordinal % kNanosPerMilli + kNanosPerMilli) % kNanosPerMilli;
      AppendLe(out, static_cast<std::int64_t>((ordinal - nanos) / kNanosPerMilli));
      if (form_ == Form::kMillisAndNanos) AppendVarint(out, static_cast<std::uint64_t>(nanos));
      return;
    }
    default:
      out.append(reinterpret_cast<const char*>(&ordinal), width_);
  }
}

}  // namespace lakesift
