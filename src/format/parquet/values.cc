#include "format/parquet/values.h"

#include <arrow/memory_pool.h>
#include <arrow/util/float16.h>
#include <arrow/util/ubsan.h>
#include <parquet/encoding.h>
#include <parquet/schema.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "base/errors.h"
#include "base/utf8.h"
#include "format/conform_array.h"
#include "types/units.h"
#include "types/value.h"

namespace lakesift {
namespace {

using arrow::util::SafeLoadAs;
using parquet::Encoding;
using parquet::Type;

constexpr std::int64_t kMillisPerDay = kNanosPerDay / kNanosPerMilli;

int ScaleOf(parquet::LogicalType::TimeUnit::unit unit) {
  using Unit = parquet::LogicalType::TimeUnit;
  if (unit == Unit::MILLIS) return 3;
  return unit == Unit::MICROS ? 6 : 9;
}

template <typename T>
void Store(T value, LeafValues& out) {
  std::memcpy(out.data.Extend(sizeof(T)), &value, sizeof(T));
}

void AppendValue(ByteSpan value, std::string_view path, LeafValues& out) {
  if (out.width == 0) {
    const std::size_t end = out.data.size() + value.size();
    if (end > kMaxArrayOffset) {
      throw Unsupported("{}: a few pages hold more than 2 GB of strings", path);
    }
    out.offsets.Append(static_cast<std::int32_t>(end));
  }
  std::memcpy(out.data.Extend(value.size()), value.data(), value.size());
}

void DecodePlain(const EncodedValues& page, const StoredType& stored, std::string_view path,
                 LeafValues& out) {
  ByteReader in(page.bytes, path);
  const std::int32_t end = page.skip + page.take;
  if (stored.physical == Type::BOOLEAN) {
    const ByteSpan bits = in.ReadBytes((std::int64_t{end} + 7) / 8, "booleans");
    for (std::int32_t i = page.skip; i < end; ++i) out.data.Append((bits[i / 8] >> (i % 8)) & 1);
  } else if (stored.width != 0) {
    in.ReadBytes(page.skip * stored.width, "values");
    out.data.Append(in.ReadBytes(page.take * stored.width, "values"));
  } else {
    for (std::int32_t i = 0; i < end; ++i) {
      const ByteSpan value = in.ReadBytes(in.ReadLe<std::uint32_t>("string size"), "string");
      if (i >= page.skip) AppendValue(value, path, out);
    }
  }
}

template <typename T>
void LookUp(std::span<const std::int32_t> indices, const LeafValues& dictionary, LeafValues& out) {
  const std::uint8_t* entries = dictionary.data.data();
  std::uint8_t* next = out.data.Extend(indices.size() * sizeof(T));
  for (const std::int32_t index : indices) {
    std::memcpy(next, entries + index * sizeof(T), sizeof(T));
    next += sizeof(T);
  }
}

void DecodeIndices(const EncodedValues& page, const LeafValues& dictionary, std::string_view path,
                   LeafValues& out) {
  const auto decoder =
      parquet::MakeDictDecoder<parquet::Int32Type>(nullptr, arrow::system_memory_pool());
  decoder->SetData(page.count, page.bytes.data(), static_cast<int>(page.bytes.size()));
  Buffer<std::int32_t> decoded(page.skip + page.take);
  decoder->DecodeIndices(page.skip + page.take, decoded.data());
  const auto indices = std::span<const std::int32_t>(decoded).subspan(page.skip);
  std::uint32_t highest = 0;
  for (const std::int32_t index : indices) highest = std::max<std::uint32_t>(highest, index);
  if (highest >= dictionary.size()) throw Corrupt("{}: a page points outside its dictionary", path);
  if (out.width == 4) {
    LookUp<std::uint32_t>(indices, dictionary, out);
  } else if (out.width == 8) {
    LookUp<std::uint64_t>(indices, dictionary, out);
  } else {
    for (const std::int32_t index : indices) AppendValue(dictionary[index], path, out);
  }
}

template <typename ParquetType>
void DecodeWithLibrary(const EncodedValues& page, std::string_view path, LeafValues& out) {
  using T = typename ParquetType::c_type;
  const parquet::ColumnDescriptor column(
      parquet::schema::PrimitiveNode::Make("leaf", parquet::Repetition::REQUIRED,
                                           ParquetType::type_num, parquet::ConvertedType::NONE,
                                           static_cast<int>(out.width)),
      0, 0);
  const auto decoder = parquet::MakeTypedDecoder<ParquetType>(
      static_cast<Encoding::type>(page.encoding), &column, arrow::system_memory_pool());
  decoder->SetData(page.count, page.bytes.data(), static_cast<int>(page.bytes.size()));
  const std::int32_t end = page.skip + page.take;
  Buffer<T> values(end);
  if (decoder->Decode(values.data(), end) != end) throw Corrupt("{}: a page ends early", path);
  const auto wanted = std::span<const T>(values).subspan(page.skip);
  if constexpr (std::is_same_v<T, parquet::ByteArray>) {
    for (const T& value : wanted) AppendValue({value.ptr, value.len}, path, out);
  } else if constexpr (std::is_same_v<T, parquet::FixedLenByteArray>) {
    for (const T& value : wanted) AppendValue({value.ptr, out.width}, path, out);
  } else {
    std::memcpy(out.data.Extend(wanted.size_bytes()), wanted.data(), wanted.size_bytes());
  }
}

// Nothing for a number of more than 128 bits.
std::optional<Int128> IntegerOf(ByteSpan value, const StoredType& stored) {
  const std::uint8_t* bytes = value.data();
  switch (stored.physical) {
    case Type::INT32:
      return stored.is_unsigned ? Int128{SafeLoadAs<std::uint32_t>(bytes)}
                                : SafeLoadAs<std::int32_t>(bytes);
    case Type::INT64:
      return stored.is_unsigned ? Int128{SafeLoadAs<std::uint64_t>(bytes)}
                                : SafeLoadAs<std::int64_t>(bytes);
    case Type::INT96:
      return Int128{SafeLoadAs<std::int32_t>(bytes + 8) - kJulianDayOf1970} * kNanosPerDay +
             SafeLoadAs<std::int64_t>(bytes);
    default: {  // Big-endian two's complement.
      Int128 number = !value.empty() && value[0] >= 0x80 ? -1 : 0;
      for (const std::uint8_t byte : value) {
        if (__builtin_mul_overflow(number, 256, &number)) return std::nullopt;
        number += byte;
      }
      return number;
    }
  }
}

// Converts to the type's units in Arrow, rounding down.
template <typename T>
LeafValues ConvertIntegers(LeafValues values, const StoredType& stored, const DataType& type,
                           std::string_view subject) {
  int scale = 0;  // As in StoredType.
  Int128 highest = MaxStoredInteger(type.kind);
  Int128 lowest = ~highest;
  if (type.kind == TypeKind::kDecimal) {
    scale = type.scale;
    highest = PowerOfTen(type.precision) - 1;
    lowest = -highest;
  } else if (type.kind == TypeKind::kTime) {
    scale = 3;
    highest = kMillisPerDay - 1;
    lowest = 0;
  } else if (IsTimestamp(type.kind)) {
    scale = std::max(3, (type.precision + 2) / 3 * 3);
  }
  const int shift = stored.scale < 0 ? 0 : scale - stored.scale;
  if (shift == 0 && stored.width == sizeof(T) && !stored.is_unsigned &&
      type.kind != TypeKind::kDecimal && type.kind != TypeKind::kTime) {
    return values;
  }
  const Int128 factor = PowerOfTen(std::abs(shift));
  LeafValues out(sizeof(T));
  out.data.Reserve(values.size() * sizeof(T));
  for (std::size_t i = 0, count = values.size(); i < count; ++i) {
    std::optional<Int128> number = IntegerOf(values[i], stored);
    if (number && shift < 0) number = FloorDivide(*number, factor);
    if (number && shift > 0 && __builtin_mul_overflow(*number, factor, &*number)) number.reset();
    if (!number || *number < lowest || *number > highest) {
      ThrowMisfit(type, subject);
    }
    Store(static_cast<T>(*number), out);
  }
  return out;
}

template <typename T>
LeafValues WidenFloats(LeafValues values) {
  if (values.width == sizeof(T)) return values;
  LeafValues out(sizeof(T));
  for (std::size_t i = 0, count = values.size(); i < count; ++i) {
    const std::uint8_t* bytes = values[i].data();
    Store<T>(values.width == 2 ? arrow::util::Float16::FromLittleEndian(bytes).ToFloat()
                               : SafeLoadAs<float>(bytes),
             out);
  }
  return out;
}

LeafValues WithOffsets(LeafValues values, std::string_view subject) {
  if (values.width == 0) return values;
  LeafValues out(0);
  for (std::size_t i = 0; i < values.size(); ++i) AppendValue(values[i], subject, out);
  return out;
}

bool IsUtf8(const LeafValues& values) {
  const std::size_t size = values.data.size();
  if (size == 0) return true;
  const std::string_view text = AsText({values.data.data(), size});
  if (!IsValidUtf8(text)) return false;
  // If the concatenation is valid UTF-8, so is each string, unless one starts inside a character.
  return std::none_of(
      values.offsets.data(), values.offsets.data() + values.size(),
      [&](std::size_t start) { return start < size && IsUtf8Continuation(text[start]); });
}

}  // namespace

StoredType::StoredType(const parquet::ColumnDescriptor& column) : physical(column.physical_type()) {
  if (physical == Type::FIXED_LEN_BYTE_ARRAY) {
    width = column.type_length();
  } else if (physical != Type::BYTE_ARRAY) {
    width = parquet::GetTypeByteSize(physical);
  }
  if (physical == Type::INT96) scale = 9;
  const parquet::LogicalType* logical = column.logical_type().get();
  if (logical == nullptr) return;
  is_half_float = logical->is_float16();
  if (logical->is_int()) {
    is_unsigned = !static_cast<const parquet::IntLogicalType*>(logical)->is_signed();
  } else if (logical->is_decimal()) {
    scale = static_cast<const parquet::DecimalLogicalType*>(logical)->scale();
  } else if (logical->is_time()) {
    scale = ScaleOf(static_cast<const parquet::TimeLogicalType*>(logical)->time_unit());
  } else if (const auto* timestamp = dynamic_cast<const parquet::TimestampLogicalType*>(logical)) {
    scale = ScaleOf(timestamp->time_unit());
  }
}

bool UsesDictionary(int encoding) {
  return encoding == Encoding::PLAIN_DICTIONARY || encoding == Encoding::RLE_DICTIONARY;
}

void DecodeValues(const EncodedValues& page, const StoredType& stored, const LeafValues* dictionary,
                  std::string_view path, LeafValues& out) {
  if (page.take == 0) return;
  if (page.encoding == Encoding::PLAIN) return DecodePlain(page, stored, path, out);
  if (UsesDictionary(page.encoding)) return DecodeIndices(page, *dictionary, path, out);
  if (page.encoding < 0 || page.encoding > Encoding::BYTE_STREAM_SPLIT) {
    throw Unsupported("{}: a page has the unknown encoding {}", path, page.encoding);
  }
  switch (stored.physical) {
    case Type::BOOLEAN:
      return DecodeWithLibrary<parquet::BooleanType>(page, path, out);
    case Type::INT32:
      return DecodeWithLibrary<parquet::Int32Type>(page, path, out);
    case Type::INT64:
      return DecodeWithLibrary<parquet::Int64Type>(page, path, out);
    case Type::FLOAT:
      return DecodeWithLibrary<parquet::FloatType>(page, path, out);
    case Type::DOUBLE:
      return DecodeWithLibrary<parquet::DoubleType>(page, path, out);
    case Type::BYTE_ARRAY:
      return DecodeWithLibrary<parquet::ByteArrayType>(page, path, out);
    case Type::FIXED_LEN_BYTE_ARRAY:
      return DecodeWithLibrary<parquet::FLBAType>(page, path, out);
    default:
      throw Corrupt("{}: a page's encoding does not suit its type", path);
  }
}

bool CanHold(const StoredType& stored, const DataType& type) {
  const bool is_integer = stored.physical == Type::INT32 || stored.physical == Type::INT64;
  const bool is_bytes =
      stored.physical == Type::BYTE_ARRAY || stored.physical == Type::FIXED_LEN_BYTE_ARRAY;
  const bool is_narrow_float = stored.physical == Type::FLOAT || stored.is_half_float;
  switch (type.kind) {
    case TypeKind::kBoolean:
      return stored.physical == Type::BOOLEAN;
    case TypeKind::kFloat:
      return is_narrow_float;
    case TypeKind::kDouble:
      return is_narrow_float || stored.physical == Type::DOUBLE;
    case TypeKind::kString:
    case TypeKind::kBinary:
      return is_bytes;
    case TypeKind::kDecimal:
      return (is_integer || is_bytes) && stored.scale <= type.scale;
    case TypeKind::kTime:
      return is_integer && stored.scale <= 9;
    case TypeKind::kTimestamp:
    case TypeKind::kZonedTimestamp:
      return (stored.physical == Type::INT64 || stored.physical == Type::INT96) &&
             stored.scale <= 9;
    default:
      return is_integer && stored.scale < 0;
  }
}

LeafValues ConvertValues(LeafValues values, const StoredType& stored, const DataType& type,
                         std::string_view subject) {
  if (type.kind == TypeKind::kBoolean) return values;
  if (IsBytes(type)) {
    values = WithOffsets(std::move(values), subject);
    if (type.kind == TypeKind::kString && !IsUtf8(values)) {
      throw Corrupt("{} holds a string that is not UTF-8", subject);
    }
    return values;
  }
  return WithStorageType(type.kind, [&]<typename T>(T) {
    if constexpr (std::is_floating_point_v<T>) {
      return WidenFloats<T>(std::move(values));
    } else {
      return ConvertIntegers<T>(std::move(values), stored, type, subject);
    }
  });
}

}  // namespace lakesift
