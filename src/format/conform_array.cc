#include "format/conform_array.h"

#include <arrow/array.h>
#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/util/float16.h>

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <vector>

#include "base/byte_reader.h"
#include "base/errors.h"
#include "base/utf8.h"
#include "format/array_buffer.h"
#include "types/arrow_types.h"
#include "types/units.h"

namespace lakesift {
namespace {

using arrow::Type;

// Consecutive values of an array, or so many NULLs.
struct Run {
  static constexpr std::int64_t kNull = -1;

  std::int64_t begin = kNull;
  std::int64_t length = 0;

  bool is_null() const { return begin == kNull; }
};

// Values to copy, in order.
struct Selection {
  std::shared_ptr<arrow::Array> array;
  std::vector<Run> runs;
  std::int64_t length = 0;

  void Add(Run run) {
    if (run.length == 0) return;
    length += run.length;
    if (!runs.empty() &&
        run.begin ==
            (runs.back().is_null() ? Run::kNull : runs.back().begin + runs.back().length)) {
      runs.back().length += run.length;
    } else {
      runs.push_back(run);
    }
  }

  // Calls `visit` with each value's index, or with Run::kNull.
  template <typename Visit>
  void ForEach(const Visit& visit) const {
    for (const Run& run : runs) {
      for (std::int64_t i = 0; i < run.length; ++i)
        visit(run.is_null() ? Run::kNull : run.begin + i);
    }
  }

  template <typename Array>
  const Array& As() const {
    return static_cast<const Array&>(*array);
  }
};

// The same values, from an array that is no dictionary or extension, with its NULLs as null runs.
Selection Unwrap(Selection from) {
  if (from.array->type_id() == Type::EXTENSION) {
    from.array = from.As<arrow::ExtensionArray>().storage();
    return Unwrap(std::move(from));
  }
  const bool is_dictionary = from.array->type_id() == Type::DICTIONARY;
  if (!is_dictionary && from.array->null_count() == 0) return from;
  Selection plain{is_dictionary ? from.As<arrow::DictionaryArray>().dictionary() : from.array};
  from.ForEach([&](std::int64_t i) {
    if (i == Run::kNull || from.array->IsNull(i)) return plain.Add({Run::kNull, 1});
    plain.Add({is_dictionary ? from.As<arrow::DictionaryArray>().GetValueIndex(i) : i, 1});
  });
  return is_dictionary ? Unwrap(std::move(plain)) : plain;
}

Selection AllNull(std::int64_t length) {
  Selection nulls{std::make_shared<arrow::NullArray>(0)};
  nulls.Add({Run::kNull, length});
  return nulls;
}

// How many digits of a stored integer lie after the point. Times count seconds.
int ScaleOf(const arrow::DataType& type) {
  if (arrow::is_decimal(type.id())) return static_cast<const arrow::DecimalType&>(type).scale();
  if (type.id() == Type::TIMESTAMP)
    return 3 * static_cast<const arrow::TimestampType&>(type).unit();
  return arrow::is_time(type.id()) ? 3 * static_cast<const arrow::TimeType&>(type).unit() : 0;
}

bool HoldsIntegersOf(Type::type id, TypeKind kind) {
  if (kind == TypeKind::kDecimal) return arrow::is_decimal(id);
  return arrow::is_integer(id) || (kind == TypeKind::kDate && id == Type::DATE32) ||
         (IsTimestamp(kind) && id == Type::TIMESTAMP) ||
         (kind == TypeKind::kTime && arrow::is_time(id));
}

// Nothing if it has more than 128 bits.
std::optional<Int128> IntegerOf(ByteSpan bytes, bool is_signed) {
  const std::uint8_t sign = is_signed && bytes.back() >= 0x80 ? 0xFF : 0;
  Int128 number = sign == 0 ? 0 : -1;
  const std::size_t size = std::min(bytes.size(), sizeof(number));
  std::memcpy(&number, bytes.data(), size);
  const bool fits =
      (number < 0) == (sign != 0) &&
      std::ranges::all_of(bytes.subspan(size), [&](auto byte) { return byte == sign; });
  return fits ? std::optional(number) : std::nullopt;
}

const std::uint8_t* ValueBytes(const arrow::Array& array, std::int64_t index, std::size_t width) {
  return array.data()->buffers[1]->data() + (array.offset() + index) * width;
}

class Conformer {
 public:
  explicit Conformer(std::string subject) : subject_(std::move(subject)) {}

  std::shared_ptr<arrow::ArrayData> Copy(Selection selection, const DataType& type) const {
    const Selection from = Unwrap(std::move(selection));
    ValidityBuffer validity;
    for (const Run& run : from.runs) validity.Append(!run.is_null(), run.length);
    auto out = arrow::ArrayData::Make(ToArrowType(type), from.length, {validity.Finish()},
                                      validity.null_count());
    if (type.kind == TypeKind::kRow) {
      for (const Field& child : type.children)
        out->child_data.push_back(Copy(ChildOf(from, type, child), child.type));
    } else if (!type.is_scalar()) {
      AddEntries(from, type, *out);
    } else if (IsBytes(type)) {
      AddStrings(from, type, *out);
    } else if (type.kind == TypeKind::kBoolean) {
      Require(from, from.array->type_id() == Type::BOOL, type);
      BitmapBuffer bits;
      from.ForEach([&](std::int64_t i) {
        bits.Append(i != Run::kNull && from.As<arrow::BooleanArray>().Value(i));
      });
      out->buffers.push_back(std::move(bits).Finish());
    } else {
      out->buffers.push_back(WithStorageType(
          type.kind, [&]<typename T>(T) { return CopyNumbers<T>(from, type, *out->type); }));
    }
    return out;
  }

  // `rows` is unwrapped.
  Selection ChildOf(const Selection& rows, const DataType& type, const Field& child) const {
    Require(rows, rows.array->type_id() == Type::STRUCT, type);
    if (rows.array->type_id() == Type::NA) return rows;
    std::vector<std::string> names;
    for (const auto& stored : rows.array->type()->fields()) names.push_back(stored->name());
    const auto index = FindStoredField(names, child, type.children, subject_);
    if (!index) return AllNull(rows.length);
    return {rows.As<arrow::StructArray>().field(static_cast<int>(*index)), rows.runs, rows.length};
  }

 private:
  // Arrow's null type stands for any other.
  void Require(const Selection& from, bool is_suitable, const DataType& type) const {
    if (is_suitable || from.array->type_id() == Type::NA) return;
    throw Corrupt("{} is not stored as {}, but as {}", subject_, type.ToString(),
                  from.array->type()->ToString());
  }

  template <typename T>
  std::shared_ptr<arrow::Buffer> CopyNumbers(const Selection& from, const DataType& type,
                                             const arrow::DataType& wanted) const {
    const arrow::DataType& stored = *from.array->type();
    Require(from,
            type.is_floating()
                ? arrow::is_floating(stored.id()) && stored.byte_width() <= wanted.byte_width()
                : HoldsIntegersOf(stored.id(), type.kind),
            type);
    const int shift = arrow::is_integer(stored.id()) ? 0 : ScaleOf(wanted) - ScaleOf(stored);
    Require(from, std::abs(shift) <= kMaxDecimalDigits, type);
    const bool is_same = stored.id() == wanted.id() && shift == 0 &&
                         type.kind != TypeKind::kDecimal && type.kind != TypeKind::kTime;
    ArrayBuffer<T> values;
    values.Reserve(from.length);
    for (const Run& run : from.runs) {
      const std::span<T> out(values.Extend(run.length), run.length);
      if (run.is_null()) {
        std::ranges::fill(out, T{});
      } else if (is_same) {
        std::memcpy(out.data(), ValueBytes(*from.array, run.begin, sizeof(T)), out.size_bytes());
      } else if constexpr (std::is_floating_point_v<T>) {
        WidenFloats(from, run.begin, out);
      } else {
        ConvertIntegers(*from.array, run.begin, type, shift, out);
      }
    }
    return std::move(values).Finish();
  }

  template <typename T>
  static void WidenFloats(const Selection& from, std::int64_t next, std::span<T> out) {
    const bool is_half = from.array->type_id() == Type::HALF_FLOAT;
    for (T& value : out) {
      value = is_half ? arrow::util::Float16::FromBits(from.As<arrow::HalfFloatArray>().Value(next))
                            .ToFloat()
                      : from.As<arrow::FloatArray>().Value(next);
      ++next;
    }
  }

  // Multiplies by ten to the power of `shift`.
  template <typename T>
  void ConvertIntegers(const arrow::Array& array, std::int64_t next, const DataType& type,
                       int shift, std::span<T> out) const {
    Int128 highest = MaxStoredInteger(type.kind);
    Int128 lowest = ~highest;
    if (type.kind == TypeKind::kDecimal) {
      highest = PowerOfTen(type.precision) - 1;
      lowest = -highest;
    } else if (type.kind == TypeKind::kTime) {
      highest = kNanosPerDay / kNanosPerMilli - 1;
      lowest = 0;
    }
    const Int128 factor = PowerOfTen(std::abs(shift));
    const std::size_t width = array.type()->byte_width();
    const bool is_signed = !arrow::is_unsigned_integer(array.type_id());
    for (T& value : out) {
      auto number = IntegerOf({ValueBytes(array, next++, width), width}, is_signed);
      if (number && shift < 0)
        number = *number % factor == 0 ? std::optional(*number / factor) : std::nullopt;
      if (number && shift > 0 && __builtin_mul_overflow(*number, factor, &*number)) number.reset();
      if (!number || *number < lowest || *number > highest) ThrowMisfit(type, subject_);
      value = static_cast<T>(*number);
    }
  }

  void AddStrings(const Selection& from, const DataType& type, arrow::ArrayData& out) const {
    const Type::type id = from.array->type_id();
    if (arrow::is_large_binary_like(id))
      return CopyStrings<arrow::LargeBinaryArray>(from, type, out);
    if (arrow::is_binary_view_like(id)) return CopyStrings<arrow::BinaryViewArray>(from, type, out);
    if (id == Type::FIXED_SIZE_BINARY)
      return CopyStrings<arrow::FixedSizeBinaryArray>(from, type, out);
    Require(from, arrow::is_binary_like(id), type);
    CopyStrings<arrow::BinaryArray>(from, type, out);
  }

  template <typename Array>
  void CopyStrings(const Selection& from, const DataType& type, arrow::ArrayData& out) const {
    ArrayBuffer<std::int32_t> offsets;
    offsets.Reserve(from.length + 1);
    offsets.Append(0);
    std::int64_t size = 0;
    from.ForEach([&](std::int64_t i) {
      if (i != Run::kNull) size += std::ssize(from.As<Array>().GetView(i));
      if (size > kMaxArrayOffset)
        throw Unsupported("{}: {} rows hold more than 2 GB of strings", subject_, from.length);
      offsets.Append(static_cast<std::int32_t>(size));
    });
    ArrayBuffer<std::uint8_t> bytes;
    bytes.Reserve(size);
    from.ForEach([&](std::int64_t i) {
      if (i == Run::kNull) return;
      const std::string_view value = from.As<Array>().GetView(i);
      if (type.kind == TypeKind::kString && !IsValidUtf8(value))
        throw Corrupt("{} holds a string that is not UTF-8", subject_);
      bytes.Append(AsBytes(value));
    });
    out.buffers.push_back(std::move(offsets).Finish());
    out.buffers.push_back(std::move(bytes).Finish());
  }

  // A list's elements, or a map's keys and values.
  void AddEntries(const Selection& from, const DataType& type, arrow::ArrayData& out) const {
    Selection entries = AddOffsets(from, type, out);
    if (type.is_list()) {
      out.child_data = {Copy(std::move(entries), type.children[0].type)};
      return;
    }
    entries = Unwrap(std::move(entries));
    const bool is_struct = entries.array->type_id() == Type::STRUCT;
    Require(entries, is_struct && entries.array->num_fields() == 2, type);
    const auto part = [&](int i, const DataType& part_type) {
      return Copy({is_struct ? entries.As<arrow::StructArray>().field(i) : entries.array,
                   entries.runs, entries.length},
                  part_type);
    };
    const DataType count{.kind = TypeKind::kInt};
    const arrow::ArrayDataVector parts = {
        part(0, type.children[0].type),
        part(1, type.kind == TypeKind::kMap ? type.children[1].type : count)};
    if (parts[0]->null_count != 0) throw Corrupt("{} has a null map key", subject_);
    out.child_data = {
        arrow::ArrayData::Make(out.type->field(0)->type(), entries.length, {nullptr}, parts, 0)};
  }

  // Returns the entries that the offsets span.
  Selection AddOffsets(const Selection& from, const DataType& type, arrow::ArrayData& out) const {
    switch (from.array->type_id()) {
      case Type::LIST:
      case Type::MAP:
        return CopyOffsets<arrow::ListArray>(from, out);
      case Type::LARGE_LIST:
        return CopyOffsets<arrow::LargeListArray>(from, out);
      case Type::FIXED_SIZE_LIST:
        return CopyOffsets<arrow::FixedSizeListArray>(from, out);
      case Type::LIST_VIEW:
        return CopyOffsets<arrow::ListViewArray>(from, out);
      case Type::LARGE_LIST_VIEW:
        return CopyOffsets<arrow::LargeListViewArray>(from, out);
      default:
        Require(from, false, type);
        ArrayBuffer<std::int32_t> zeros;
        std::fill_n(zeros.Extend(from.length + 1), from.length + 1, 0);
        out.buffers.push_back(std::move(zeros).Finish());
        return AllNull(0);
    }
  }

  template <typename Array>
  Selection CopyOffsets(const Selection& from, arrow::ArrayData& out) const {
    const auto& lists = from.As<Array>();
    Selection entries{lists.values()};
    ArrayBuffer<std::int32_t> offsets;
    offsets.Reserve(from.length + 1);
    offsets.Append(0);
    from.ForEach([&](std::int64_t i) {
      if (i != Run::kNull) entries.Add({lists.value_offset(i), lists.value_length(i)});
      if (entries.length > kMaxArrayOffset)
        throw Unsupported("{} has lists that are too long", subject_);
      offsets.Append(static_cast<std::int32_t>(entries.length));
    });
    out.buffers.push_back(std::move(offsets).Finish());
    return entries;
  }

  std::string subject_;
};

}  // namespace

std::shared_ptr<arrow::Array> ConformArray(const std::shared_ptr<arrow::Array>& array,
                                           const Field& field, std::string_view path) {
  return ConformNestedArray(array, {}, field, path);
}

std::shared_ptr<arrow::Array> ConformNestedArray(const std::shared_ptr<arrow::Array>& outermost,
                                                 std::span<const Field> parents, const Field& field,
                                                 std::string_view path) {
  const Conformer conformer(ColumnSubject(path, parents, field));
  Selection values{outermost};
  values.Add({0, outermost->length()});
  for (std::size_t i = 0; i < parents.size(); ++i) {
    values = conformer.ChildOf(Unwrap(std::move(values)), parents[i].type,
                               i + 1 < parents.size() ? parents[i + 1] : field);
  }
  return arrow::MakeArray(conformer.Copy(std::move(values), field.type));
}

std::optional<std::size_t> FindStoredField(std::span<const std::string> names, const Field& field,
                                           std::span<const Field> siblings,
                                           std::string_view subject) {
  if (const auto found = std::ranges::find(names, field.name); found != names.end())
    return found - names.begin();
  const auto is_stranger = [&](const std::string& name) {
    return name != RowIdField().name && name != "_SEQUENCE_NUMBER" &&
           std::ranges::count(siblings, name, &Field::name) == 0;
  };
  if (names.empty() || !field.type.nullable || std::ranges::any_of(names, is_stranger))
    throw Corrupt("{}: the file has no field \"{}\"", subject, field.name);
  return std::nullopt;
}

std::string ColumnSubject(std::string_view path, std::span<const Field> parents,
                          const Field& field) {
  std::string prefix;
  for (const Field& parent : parents) prefix += parent.name + ".";
  return fmt::format("{}: column \"{}{}\"", path, prefix, field.name);
}

void ThrowMisfit(const DataType& type, std::string_view subject) {
  if (IsTimestamp(type.kind) && NanosPerUnit(type) == 1)
    throw Unsupported("{} holds a {} outside the years 1678 to 2261", subject, type.ToString());
  throw Corrupt("{} holds a value that is no {}", subject, type.ToString());
}

}  // namespace lakesift
