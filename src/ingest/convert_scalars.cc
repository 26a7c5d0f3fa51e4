// The part of convert.h that deals with scalars.
#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/builder.h>
#include <arrow/compute/cast.h>
#include <arrow/scalar.h>
#include <arrow/type.h>

#include <cmath>
#include <utility>

#include "base/utf8.h"
#include "ingest/bad_value.h"
#include "ingest/convert.h"
#include "ingest/scalar_text.h"
#include "ingest/user_file.h"

namespace lakesift::ingest {
namespace {

using arrow::Type;
using arrow::compute::Cast;
using arrow::compute::CastOptions;
using TypePtr = std::shared_ptr<arrow::DataType>;

// Values convert only within a family.
enum class Family : std::uint8_t { kNone, kBoolean, kNumber, kBytes, kDateTime, kTime };

Family FamilyOf(const arrow::DataType& type) {
  const Type::type id = type.id();
  if (id == Type::BOOL) return Family::kBoolean;
  if (arrow::is_numeric(id) || arrow::is_decimal(id)) return Family::kNumber;
  if (IsBytesType(type)) return Family::kBytes;
  if (id == Type::DATE32 || id == Type::DATE64 || id == Type::TIMESTAMP) return Family::kDateTime;
  return id == Type::TIME32 || id == Type::TIME64 ? Family::kTime : Family::kNone;
}

bool IsZoned(const arrow::DataType& type) {
  return type.id() == Type::TIMESTAMP &&
         !static_cast<const arrow::TimestampType&>(type).timezone().empty();
}

// Arrow's own cast from a decimal can miss the nearest float, which parsing its digits finds.
arrow::Result<ArrayPtr> CastToNearest(ArrayPtr array, const TypePtr& to,
                                      const CastOptions& options = CastOptions()) {
  if (arrow::is_decimal(array->type_id()) && arrow::is_floating(to->id())) {
    ARROW_ASSIGN_OR_RAISE(array, Cast(*array, arrow::utf8()));
  }
  return Cast(*array, to, options);
}

// A cast that fails rather than change a value, except to round it to a floating-point type.
arrow::Result<ArrayPtr> CastExactly(ArrayPtr array, const TypePtr& to) {
  if (array->type_id() == Type::HALF_FLOAT) {
    ARROW_ASSIGN_OR_RAISE(array, Cast(*array, arrow::float32()));
  } else if (arrow::is_integer(array->type_id()) && arrow::is_decimal(to->id())) {
    // Arrow goes straight only to a decimal that could hold any value of the integer type.
    ARROW_ASSIGN_OR_RAISE(array, Cast(*array, arrow::decimal128(38, 0)));
  }
  const Type::type from = array->type_id();
  const bool to_float = arrow::is_integer(from) && arrow::is_floating(to->id());
  CastOptions options;
  options.allow_float_truncate = to_float;
  ARROW_ASSIGN_OR_RAISE(ArrayPtr result, CastToNearest(array, to, options));
  // Arrow lets these three round without complaint.
  if (to_float || (arrow::is_floating(from) && arrow::is_decimal(to->id())) ||
      (from == Type::TIMESTAMP && to->id() == Type::DATE32)) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr back, CastToNearest(result, array->type()));
    if (!back->Equals(array)) return arrow::Status::Invalid("a value would change");
  }
  return result;
}

BadValue Misfit(const arrow::Array& array, std::int64_t index, const DataType& type) {
  return BadValue("{} does not fit {}", Check(array.GetScalar(index), "a value")->ToString(),
                  type.ToString())
      .At(index);
}

ArrayPtr CastOrLocate(const ArrayPtr& array, const DataType& type, const TypePtr& to) {
  arrow::Result<ArrayPtr> result = CastExactly(array, to);
  if (result.ok() || !result.status().IsInvalid() || array->length() == 0) {
    return Check(std::move(result));
  }
  std::int64_t good = 0;  // The longest prefix that is known to convert.
  std::int64_t bad = array->length();
  while (bad - good > 1) {
    const std::int64_t middle = (good + bad) / 2;
    (CastExactly(array->Slice(good, middle - good), to).ok() ? good : bad) = middle;
  }
  throw Misfit(*array, good, type);
}

// Each exactly if the type has the digits for that, else as the shortest decimal that prints it.
// Arrow's cast would show a part of the binary fraction, as 19.989999999999998 for 19.99.
template <typename ArrayType>
ArrayPtr FloatsToDecimals(const arrow::Array& array, const DataType& type, const TypePtr& to) {
  const auto& values = static_cast<const ArrayType&>(array);
  arrow::Decimal128Builder decimals(to);
  Check(decimals.Reserve(values.length()));
  for (std::int64_t i = 0; i < values.length(); ++i) {
    if (values.IsNull(i)) {
      decimals.UnsafeAppendNull();
      continue;
    }
    const auto value = values.Value(i);
    // A fraction of n binary digits has n decimal ones.
    const double shifted = std::ldexp(static_cast<double>(value), type.scale);
    try {
      const Int128 exact =
          ToExact(shifted == std::trunc(shifted) ? fmt::format("{:.{}f}", value, type.scale)
                                                 : fmt::format("{}", value),
                  type);
      decimals.UnsafeAppend(arrow::Decimal128(static_cast<std::int64_t>(exact >> 64),
                                              static_cast<std::uint64_t>(exact)));
    } catch (const BadValue&) {
      throw Misfit(array, i, type);
    }
  }
  return Check(decimals.Finish());
}

template <typename ArrayType, typename Fits>
void RequireEach(const arrow::Array& converted, const arrow::Array& original, const DataType& type,
                 const Fits& fits) {
  const auto& values = static_cast<const ArrayType&>(converted);
  for (std::int64_t i = 0; i < values.length(); ++i) {
    if (values.IsValid(i) && !fits(values.Value(i), i)) throw Misfit(original, i, type);
  }
}

ArrayPtr ConvertBytes(ArrayPtr array, const DataType& type, const TypePtr& to) {
  // A slice of a large array may have offsets beyond 32 bits, until it is copied.
  if (arrow::is_large_binary_like(array->type_id()) && array->offset() > 0 &&
      type.kind != TypeKind::kBlob) {
    array = Check(arrow::Concatenate({array}));
  }
  CastOptions options;
  options.allow_invalid_utf8 = true;
  array = Check(Cast(*array, to, options));
  const bool is_text = type.kind == TypeKind::kString;
  if (!is_text && type.length == 0) return array;
  const auto& values = static_cast<const arrow::BinaryArray&>(*array);
  for (std::int64_t i = 0; i < values.length(); ++i) {
    if (values.IsNull(i)) continue;
    const std::string_view value = values.GetView(i);
    if (is_text && !IsValidUtf8(value))
      throw BadValue("{} is not valid UTF-8", Excerpt(value)).At(i);
    if (type.length == 0 || std::ssize(value) <= type.length) continue;
    if (!is_text || std::cmp_greater(CountCodePoints(value), type.length)) {
      throw BadValue("{} is too long for {}", Excerpt(value), type.ToString()).At(i);
    }
  }
  return array;
}

}  // namespace

bool IsStringType(const arrow::DataType& type) {
  return type.id() == Type::STRING || type.id() == Type::LARGE_STRING ||
         type.id() == Type::STRING_VIEW;
}

bool IsBytesType(const arrow::DataType& type) {
  return arrow::is_base_binary_like(type.id()) || arrow::is_binary_view_like(type.id()) ||
         type.id() == Type::FIXED_SIZE_BINARY;
}

ArrayPtr CastText(const ArrayPtr& array, const DataType& type) {
  const TypePtr to = ToArrowType(type);
  const auto is_typed = [](const arrow::DataType& scalar) {
    return FamilyOf(scalar) != Family::kNone && FamilyOf(scalar) != Family::kBytes;
  };
  const bool prints = is_typed(*array->type()) && IsStringType(*to);
  const bool parses = IsStringType(*array->type()) && is_typed(*to);
  return prints || parses ? CastOrLocate(array, type, to) : array;
}

ArrayPtr ConvertScalars(const ArrayPtr& array, const DataType& type) {
  const TypePtr to = ToArrowType(type);
  const arrow::DataType& from = *array->type();
  if (FamilyOf(from) != FamilyOf(*to) || (IsZoned(from) && !IsZoned(*to))) {
    std::int64_t first = 0;
    while (first + 1 < array->length() && array->IsNull(first)) ++first;
    throw BadValue("a value of type {} does not fit {}", from.ToString(), type.ToString())
        .At(first);
  }
  if (FamilyOf(from) == Family::kBytes) return ConvertBytes(array, type, to);
  if (type.kind == TypeKind::kDecimal) {
    if (from.id() == Type::DOUBLE) return FloatsToDecimals<arrow::DoubleArray>(*array, type, to);
    if (from.id() == Type::FLOAT) return FloatsToDecimals<arrow::FloatArray>(*array, type, to);
  }

  ArrayPtr result = from.Equals(to) ? array : CastOrLocate(array, type, to);
  if (from.id() == Type::DOUBLE && type.kind == TypeKind::kFloat) {
    const auto& wide = static_cast<const arrow::DoubleArray&>(*array);
    RequireEach<arrow::FloatArray>(*result, *array, type, [&](float value, std::int64_t i) {
      return !std::isinf(value) || std::isinf(wide.Value(i));
    });
  } else if (to->id() == Type::TIMESTAMP) {
    // Arrow's units have 3, 6 or 9 digits, and the column may keep fewer.
    std::int64_t step = 1;
    for (int digits = type.precision; digits == 0 || digits % 3 != 0; ++digits) step *= 10;
    if (step > 1) {
      RequireEach<arrow::TimestampArray>(
          *result, *array, type,
          [&](std::int64_t value, std::int64_t) { return value % step == 0; });
    }
  }
  return result;
}

}  // namespace lakesift::ingest
