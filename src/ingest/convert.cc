#include "ingest/convert.h"

#include <arrow/array.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/builder.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/visit_type_inline.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "base/text.h"
#include "ingest/bad_value.h"
#include "ingest/column_names.h"
#include "ingest/list_text.h"
#include "ingest/logical_types.h"
#include "ingest/user_file.h"

namespace lakesift::ingest {
namespace {

using arrow::Type;

bool IsPlainExtension(const arrow::DataType& type) {
  return type.id() == Type::EXTENSION && !IsUuidType(type) && !IsBool8Type(type);
}

// The values, in their StoredType.
ArrayPtr Decode(const ArrayPtr& array) {
  if (IsPlainExtension(*array->type())) {
    return Decode(static_cast<const arrow::ExtensionArray&>(*array).storage());
  }
  if (array->type_id() != Type::DICTIONARY) return array;
  const auto& encoded = static_cast<const arrow::DictionaryArray&>(*array);
  ArrayPtr dictionary = Decode(encoded.dictionary());
  // Arrow cannot take from views, which is how Polars hands over its categories.
  if (arrow::is_binary_view_like(dictionary->type_id())) {
    const auto plain = IsStringType(*dictionary->type()) ? arrow::utf8() : arrow::binary();
    dictionary = Check(arrow::compute::Cast(*dictionary, plain));
  }
  return Check(arrow::compute::Take(*dictionary, *encoded.indices()));
}

// The validity bits, moved to offset 0.
std::shared_ptr<arrow::Buffer> Validity(const arrow::Array& array) {
  if (array.null_count() == 0) return nullptr;
  return Check(arrow::internal::CopyBitmap(arrow::default_memory_pool(), array.null_bitmap_data(),
                                           array.offset(), array.length()));
}

// Any kind of list or map, as 32-bit offsets into the items of its non-null rows.
class Lists {
 public:
  explicit Lists(const ArrayPtr& array) : array_(array) {
    arrow::VisitType(*array->type(), [&]<typename T>(const T&) {
      if constexpr (arrow::is_list_like_type<T>::value || arrow::is_list_view_type<T>::value) {
        Load<typename arrow::TypeTraits<T>::ArrayType>();
      }
    });
  }

  const ArrayPtr& items() const { return items_; }
  std::int64_t Length(std::int64_t row) const { return offsets_[row + 1] - offsets_[row]; }
  std::int64_t RowOf(std::int64_t item) const {
    return std::ranges::upper_bound(offsets_, item) - offsets_.begin() - 1;
  }
  std::int64_t PositionOf(std::int64_t item) const { return item - offsets_[RowOf(item)]; }

  ArrayPtr With(const std::shared_ptr<arrow::DataType>& type, const arrow::Array& items) const {
    return arrow::MakeArray(arrow::ArrayData::Make(
        type, array_->length(), {Validity(*array_), arrow::Buffer::FromVector(offsets_)},
        {items.data()}, array_->null_count()));
  }

  // The same lists of `convert(items())`. A bad item is reported at its row.
  template <typename Convert>
  ArrayPtr Map(const std::shared_ptr<arrow::DataType>& type, const Convert& convert) const {
    try {
      return With(type, *convert(items_));
    } catch (const BadValue& bad) {
      throw bad.At(std::min(RowOf(bad.index()), array_->length() - 1));
    }
  }

 private:
  template <typename ListArray>
  void Load() {
    const auto& lists = static_cast<const ListArray&>(*array_);
    offsets_.reserve(lists.length() + 1);
    offsets_.push_back(0);
    std::int64_t total = 0;
    for (std::int64_t i = 0; i < lists.length(); ++i) {
      if (lists.IsValid(i)) total += lists.value_length(i);
      if (total > INT32_MAX) throw BadValue("the list has too many items").At(i);
      offsets_.push_back(static_cast<std::int32_t>(total));
    }
    items_ = Decode(Check(lists.Flatten()));
  }

  ArrayPtr array_;
  std::vector<std::int32_t> offsets_;
  ArrayPtr items_;
};

void RefuseNulls(const arrow::Array& array, const DataType& type) {
  if (!type.nullable && array.null_count() > 0) {
    throw BadValue("a value is missing, but the type is {} NOT NULL", type.ToString())
        .At(FirstNull(array));
  }
}

BadValue WrongType(const arrow::Array& array, const DataType& type) {
  return BadValue("a value of type {} does not fit {}", array.type()->ToString(), type.ToString());
}

ArrayPtr ConvertNullable(const ArrayPtr& encoded, const DataType& type);

ArrayPtr ConvertRows(const arrow::StructArray& rows, const DataType& type) {
  const std::vector<const Field*> matches =
      MatchNames(rows.type()->fields(), type.children, "field");
  arrow::ArrayDataVector children;
  for (const Field& field : type.children) {
    const auto position = static_cast<int>(std::ranges::find(matches, &field) - matches.begin());
    const ArrayPtr child = ConvertNullable(position < std::ssize(matches)
                                               ? Check(rows.GetFlattenedField(position))
                                               : std::make_shared<arrow::NullArray>(rows.length()),
                                           field.type);
    for (std::int64_t i = 0; !field.type.nullable && i < rows.length(); ++i) {
      if (rows.IsValid(i) && child->IsNull(i)) {
        throw BadValue("the field {} is missing, but it is NOT NULL", Excerpt(field.name)).At(i);
      }
    }
    children.push_back(child->data());
  }
  return arrow::MakeArray(arrow::ArrayData::Make(ToArrowType(type), rows.length(), {Validity(rows)},
                                                 std::move(children), rows.null_count()));
}

ArrayPtr ConvertEntries(const arrow::StructArray& entries, const DataType& type,
                        const arrow::MapType& to) {
  DataType key_type = type.children[0].type;
  key_type.nullable = false;
  const DataType item_type = type.kind == TypeKind::kMap
                                 ? type.children[1].type
                                 : DataType{.kind = TypeKind::kInt, .nullable = false};
  return std::make_shared<arrow::StructArray>(
      to.value_type(), entries.length(),
      arrow::ArrayVector{ConvertValues(entries.field(0), key_type),
                         ConvertValues(entries.field(1), item_type)});
}

ArrayPtr ConvertLists(const ArrayPtr& array, const DataType& type) {
  const std::shared_ptr<arrow::DataType> to = ToArrowType(type);
  const bool to_map = to->id() == Type::MAP;
  if (to_map ? array->type_id() != Type::MAP : !IsListType(*array->type())) {
    throw WrongType(*array, type);
  }
  const Lists lists(array);
  for (std::int64_t i = 0; type.kind == TypeKind::kVector && i < array->length(); ++i) {
    if (array->IsValid(i) && lists.Length(i) != type.length) {
      throw BadValue("{} values do not fit {}", lists.Length(i), type.ToString()).At(i);
    }
  }
  return lists.Map(to, [&](const ArrayPtr& items) {
    if (!to_map) return ConvertValues(items, type.children[0].type);
    return ConvertEntries(static_cast<const arrow::StructArray&>(*items), type,
                          static_cast<const arrow::MapType&>(*to));
  });
}

ArrayPtr ConvertNullable(const ArrayPtr& encoded, const DataType& type) {
  const ArrayPtr array = Decode(encoded);
  const bool has_no_parts = type.is_scalar() || type.kind == TypeKind::kBlob;
  if (array->null_count() == array->length() || (has_no_parts && HoldsNothing(*array->type()))) {
    return Check(arrow::MakeArrayOfNull(ToArrowType(type), array->length()));
  }
  if (array->type_id() == Type::EXTENSION)
    return ConvertNullable(DecodeLogical(*array, type), type);
  if (has_no_parts) return ConvertScalars(array, type);
  if (type.kind != TypeKind::kRow) return ConvertLists(array, type);
  if (array->type_id() != Type::STRUCT) throw WrongType(*array, type);
  return ConvertRows(static_cast<const arrow::StructArray&>(*array), type);
}

// For vectors that were saved as their printed form.
ArrayPtr ParseVectors(const ArrayPtr& strings) {
  const ArrayPtr converted = ConvertScalars(strings, {.kind = TypeKind::kString});
  const auto& texts = static_cast<const arrow::StringArray&>(*converted);
  const auto floats = std::make_shared<arrow::FloatBuilder>();
  arrow::ListBuilder vectors(arrow::default_memory_pool(), floats);
  for (std::int64_t i = 0; i < texts.length(); ++i) {
    const bool present = texts.IsValid(i) && !Trim(texts.GetView(i)).empty();
    Check(vectors.Append(present));
    try {
      if (present) Check(floats->AppendValues(ReadFloats(texts.GetView(i))));
    } catch (const BadValue& bad) {
      throw bad.At(i);
    }
  }
  return Check(vectors.Finish());
}

// Lists of strings as lists of numbers, and matrices of one row as that row.
ArrayPtr UnwrapVectors(const ArrayPtr& array) {
  const auto item_type = StoredType(array->type()->field(0)->type());
  const bool nested = IsListType(*item_type);
  if (!nested && !IsStringType(*item_type)) return array;
  const Lists lists(array);
  if (!nested) {
    return lists.Map(arrow::list(arrow::float64()), [](const ArrayPtr& items) {
      return CastText(items, {.kind = TypeKind::kDouble});
    });
  }
  arrow::Int64Builder positions;
  for (std::int64_t i = 0, next = 0; i < array->length(); ++i) {
    if (array->IsValid(i) && lists.Length(i) != 1) {
      throw BadValue("a list of {} lists is not one vector", lists.Length(i)).At(i);
    }
    Check(array->IsValid(i) ? positions.Append(next++) : positions.AppendNull());
  }
  return Check(arrow::compute::Take(*lists.items(), *Check(positions.Finish())));
}

void CheckLengths(const arrow::Array& array, const Lists& lists, std::int64_t& dimension) {
  for (std::int64_t i = 0; i < array.length(); ++i) {
    if (array.IsNull(i)) continue;
    const std::int64_t length = lists.Length(i);
    if (dimension != 0 && length != dimension) {
      throw BadValue("the vector has {} values, but the column's vectors have {}", length,
                     dimension)
          .At(i);
    }
    CheckDimension(length, i);
    dimension = length;
  }
}

// Returns the size if all are finite. Whole blocks are checked without branches, so that they
// vectorise.
std::size_t FirstNonFinite(std::span<const float> values) {
  constexpr std::size_t kBlock = 64;
  constexpr std::uint32_t kExponent = 0x7F800000;
  std::size_t at = 0;
  for (; at + kBlock <= values.size(); at += kBlock) {
    std::uint32_t carries = 0;  // An exponent of all ones carries into the sign bit.
    for (std::size_t i = 0; i < kBlock; ++i) {
      carries |= (std::bit_cast<std::uint32_t>(values[at + i]) & kExponent) + (1U << 23);
    }
    if (carries >> 31 != 0) break;
  }
  while (at < values.size() && std::isfinite(values[at])) ++at;
  return at;
}

// The first integer that FLOAT cannot tell from the next, or the length if there is none.
std::int64_t FirstLargeInteger(const arrow::Array& integers) {
  constexpr double kFloatIntegerLimit = 1 << 24;  // From here on, FLOAT skips integers.
  const ArrayPtr wide = Check(
      arrow::compute::Cast(integers, arrow::float64(), arrow::compute::CastOptions::Unsafe()));
  const auto& values = static_cast<const arrow::DoubleArray&>(*wide);
  for (std::int64_t i = 0; i < values.length(); ++i) {
    const double value = values.IsValid(i) ? values.Value(i) : 0;
    if (std::isfinite(value) && std::abs(value) >= kFloatIntegerLimit) return i;
  }
  return values.length();
}

ArrayPtr FiniteFloats(const Lists& lists, LargeIntegers large) {
  const ArrayPtr& items = lists.items();
  const auto fail = [&](std::int64_t item, std::string_view reason) {
    return BadValue("value {} of the vector {}", lists.PositionOf(item) + 1, reason)
        .At(lists.RowOf(item));
  };
  if (items->null_count() > 0) throw fail(FirstNull(*items), "is null");
  if (!arrow::is_numeric(items->type_id()) && !arrow::is_decimal(items->type_id())) {
    throw fail(0, fmt::format("is a {}, not a number", items->type()->ToString()));
  }
  if (large == LargeIntegers::kRefuse && arrow::is_integer(items->type_id()) &&
      items->type()->byte_width() > 2) {
    if (const std::int64_t first = FirstLargeInteger(*items); first < items->length()) {
      throw fail(first, "is too large an integer for FLOAT to keep");
    }
  }
  ArrayPtr floats =
      Check(arrow::compute::Cast(*items, arrow::float32(), arrow::compute::CastOptions::Unsafe()));
  const std::span values(static_cast<const arrow::FloatArray&>(*floats).raw_values(),
                         static_cast<std::size_t>(floats->length()));
  const auto bad = static_cast<std::int64_t>(FirstNonFinite(values));
  if (bad == floats->length()) return floats;
  const double value = items->type_id() == Type::DOUBLE
                           ? static_cast<const arrow::DoubleArray&>(*items).Value(bad)
                           : values[bad];
  if (std::isfinite(value)) throw fail(bad, fmt::format("is {}, which does not fit FLOAT", value));
  throw fail(bad,
             std::isnan(value) ? "is NaN, but must be finite" : "is infinite, but must be finite");
}

}  // namespace

ArrayPtr ConvertValues(const ArrayPtr& array, const DataType& type) {
  ArrayPtr converted = ConvertNullable(array, type);
  RefuseNulls(*converted, type);
  return converted;
}

ArrayPtr ConvertAsDeclared(const ArrayPtr& encoded, const DataType& type) {
  return ConvertValues(CastText(Decode(encoded), type), type);
}

ArrayPtr ConvertUuids(const ArrayPtr& encoded, const DataType& type) {
  const ArrayPtr array = Decode(encoded);
  if (type.kind == TypeKind::kString) return ConvertValues(UuidTexts(array), type);
  if (type.kind != TypeKind::kArray || !IsListType(*array->type())) {
    return ConvertValues(array, type);
  }
  RefuseNulls(*array, type);
  return Lists(array).Map(ToArrowType(type), [&](const ArrayPtr& items) {
    return ConvertUuids(items, type.children[0].type);
  });
}

ArrayPtr ConvertVectors(const ArrayPtr& encoded, const DataType& type, std::int64_t& dimension,
                        LargeIntegers large) {
  ArrayPtr array = Decode(encoded);
  if (IsStringType(*array->type())) array = ParseVectors(array);
  if (array->null_count() == array->length()) return ConvertValues(array, type);
  if (!IsListType(*array->type())) throw WrongType(*array, type);
  array = UnwrapVectors(array);
  RefuseNulls(*array, type);
  const Lists lists(array);
  CheckLengths(*array, lists, dimension);
  return lists.With(ToArrowType(type), *FiniteFloats(lists, large));
}

std::int64_t FirstNull(const arrow::Array& array) {
  std::int64_t index = 0;
  while (array.IsValid(index)) ++index;
  return index;
}

void CheckDimension(std::int64_t length, std::int64_t row) {
  if (length >= 1 && length <= kMaxDimension) return;
  throw BadValue("the vector has {} values; the limits are 1 and {}", length,
                 WithCommas(kMaxDimension))
      .At(row);
}

std::shared_ptr<arrow::DataType> StoredType(std::shared_ptr<arrow::DataType> type) {
  if (IsPlainExtension(*type)) {
    return StoredType(static_cast<const arrow::ExtensionType&>(*type).storage_type());
  }
  if (type->id() != Type::DICTIONARY) return type;
  return StoredType(static_cast<const arrow::DictionaryType&>(*type).value_type());
}

bool HoldsNothing(const arrow::DataType& type) {
  return type.id() == Type::NA || (type.id() == Type::STRUCT && type.num_fields() == 0);
}

bool IsListType(const arrow::DataType& type) {
  return arrow::is_list(type.id()) || arrow::is_list_view(type.id());
}

bool HasOneLength(const ArrayPtr& encoded) {
  const ArrayPtr array = Decode(encoded);
  if (!IsListType(*array->type())) return false;
  std::int64_t dimension = 0;
  try {
    CheckLengths(*array, Lists(array), dimension);
  } catch (const BadValue&) {
    return false;
  }
  return true;
}

bool HasLargeInteger(const ArrayPtr& encoded) {
  const ArrayPtr array = Decode(encoded);
  if (!IsListType(*array->type())) return false;
  const Lists lists(array);
  return FirstLargeInteger(*lists.items()) < lists.items()->length();
}

}  // namespace lakesift::ingest
