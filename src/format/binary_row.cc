// Layout: field count (i32be) | row kind (u8) and a null bit per field, padded to 8 bytes |
// an 8-byte slot per field | longer values. Offsets count from the row kind.
#include "format/binary_row.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include "base/byte_writer.h"
#include "types/units.h"

namespace lakesift {
namespace {

constexpr std::size_t kSlotBytes = 8;
constexpr std::size_t kKindBits = 8;
constexpr std::size_t kWideDecimalBytes = 16;
constexpr std::uint64_t kInlineMark = 0x80;

std::size_t HeaderBytes(std::size_t fields) { return (fields + kKindBits + 63) / 64 * kSlotBytes; }

bool IsWideDecimal(const DataType& type) {
  return type.kind == TypeKind::kDecimal && type.precision > 18;
}

bool IsWideTimestamp(const DataType& type) { return IsTimestamp(type.kind) && type.precision > 3; }

// The bytes that an integer takes in its slot.
int IntegerBytes(TypeKind kind) {
  if (kind == TypeKind::kBoolean) return 1;
  return WithStorageType(
      kind, [](auto value) { return static_cast<int>(std::min(sizeof(value), kSlotBytes)); });
}

std::int64_t FloorMillis(Int128 nanos) {
  return static_cast<std::int64_t>(FloorDivide(nanos, kNanosPerMilli));
}

// The shortest big-endian two's complement.
std::string DecimalBytes(Int128 unscaled) {
  std::string bytes;
  AppendBe(bytes, unscaled);
  std::size_t skip = 0;
  while (skip + 1 < bytes.size() && bytes[skip] == (unscaled < 0 ? '\xFF' : '\0') &&
         ((bytes[skip + 1] & 0x80) != 0) == (unscaled < 0)) {
    ++skip;
  }
  return bytes.substr(skip);
}

// Appends `bytes`, padded with zeros to `room`, and returns a slot that points to them.
std::uint64_t Spill(std::string& body, std::string_view bytes, std::size_t room,
                    std::uint64_t low) {
  const std::uint64_t offset = body.size();
  body += bytes;
  body.resize(offset + room);
  return offset << 32 | low;
}

std::uint64_t EncodeSlot(const Value& value, const DataType& type, std::string& body) {
  // Java keeps room for these two even when they are NULL.
  if (IsWideDecimal(type)) {
    const std::string bytes = IsNull(value) ? "" : DecimalBytes(std::get<Int128>(value));
    return Spill(body, bytes, kWideDecimalBytes, bytes.size());
  }
  if (IsWideTimestamp(type)) {
    const Int128 nanos = IsNull(value) ? 0 : std::get<Int128>(value);
    const std::int64_t millis = FloorMillis(nanos);
    std::string bytes;
    AppendLe(bytes, millis);
    return Spill(body, bytes, kSlotBytes,
                 static_cast<std::uint64_t>(nanos - Int128{millis} * kNanosPerMilli));
  }
  if (IsNull(value)) return 0;
  if (const auto* text = std::get_if<std::string>(&value)) {
    const std::size_t size = text->size();
    if (size >= kSlotBytes) return Spill(body, *text, (size + 7) / kSlotBytes * kSlotBytes, size);
    std::uint64_t slot = (kInlineMark | size) << 56;
    std::memcpy(&slot, text->data(), size);
    return slot;
  }
  if (const auto* number = std::get_if<double>(&value)) {
    if (type.kind == TypeKind::kDouble) return std::bit_cast<std::uint64_t>(*number);
    return std::bit_cast<std::uint32_t>(static_cast<float>(*number));
  }
  const Int128 integer = std::get<Int128>(value);
  if (IsTimestamp(type.kind)) return FloorMillis(integer);
  return static_cast<std::uint64_t>(integer) &
         (~std::uint64_t{0} >> (64 - 8 * IntegerBytes(type.kind)));
}

}  // namespace

BinaryRow::BinaryRow(std::string_view bytes, std::string_view path) : body_(AsBytes(bytes), path) {
  size_ = body_.ReadBe<std::uint32_t>("a row's field count");
  body_ = ByteReader(body_.rest(), path);
}

Value BinaryRow::Get(std::size_t index, const DataType& type) const {
  if (index >= size_) throw body_.Corrupt("a row has only {} fields", size_);
  const std::size_t bit = kKindBits + index;
  if ((body_.SliceAt(bit / 8, 1, "a row's null bits").rest()[0] >> (bit % 8) & 1) != 0) return {};
  const ByteReader place =
      body_.SliceAt(HeaderBytes(size_) + index * kSlotBytes, kSlotBytes, "a row's field");
  const auto slot = ByteReader(place).ReadLe<std::uint64_t>("a row's field");
  const auto low = static_cast<std::uint32_t>(slot);
  const auto spilled = [&](std::size_t size) {
    return body_.SliceAt(slot >> 32, size, "a row's value");
  };

  if (type.kind == TypeKind::kFloat) return static_cast<double>(std::bit_cast<float>(low));
  if (type.kind == TypeKind::kDouble) return std::bit_cast<double>(slot);
  if (IsBytes(type)) {
    const std::uint64_t mark = slot >> 56;
    if (mark < kInlineMark) return std::string(AsText(spilled(low).rest()));
    return std::string(AsText(place.SliceAt(0, mark - kInlineMark, "a short string").rest()));
  }
  if (IsWideDecimal(type)) {
    if (low == 0 || low > kWideDecimalBytes) throw body_.Corrupt("a decimal has {} bytes", low);
    const ByteSpan bytes = spilled(low).rest();
    Int128 unscaled = bytes[0] >= 0x80 ? -1 : 0;
    for (const std::uint8_t byte : bytes) unscaled = unscaled << 8 | byte;
    return unscaled;
  }
  if (IsWideTimestamp(type)) {
    if (low >= kNanosPerMilli) throw body_.Corrupt("a millisecond has {} nanoseconds", low);
    return Int128{spilled(kSlotBytes).ReadLe<std::int64_t>("a timestamp")} * kNanosPerMilli + low;
  }
  const int unused_bits = 64 - 8 * IntegerBytes(type.kind);
  const Int128 integer = static_cast<std::int64_t>(slot << unused_bits) >> unused_bits;
  if (type.kind == TypeKind::kBoolean) return Int128{integer != 0 ? 1 : 0};
  return IsTimestamp(type.kind) ? integer * kNanosPerMilli : integer;
}

std::string EncodeBinaryRow(std::span<const Value> values, std::span<const DataType> types) {
  LAKESIFT_CHECK(values.size() == types.size());
  const std::size_t header = HeaderBytes(values.size());
  std::string body(header + values.size() * kSlotBytes, '\0');
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (IsNull(values[i])) {
      char& bits = body[(kKindBits + i) / 8];
      bits = static_cast<char>(bits | 1 << (i % 8));
    }
    const std::uint64_t slot = EncodeSlot(values[i], types[i], body);
    std::memcpy(body.data() + header + i * kSlotBytes, &slot, kSlotBytes);
  }
  std::string row;
  AppendBe(row, static_cast<std::int32_t>(values.size()));
  return row + body;
}

}  // namespace lakesift
