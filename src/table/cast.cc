#include "table/cast.h"

#include <arrow/array.h>
#include <arrow/compute/cast.h>
#include <arrow/type.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "base/errors.h"
#include "base/utf8.h"
#include "table/arrays.h"
#include "table/cast_text.h"
#include "types/arrow_types.h"
#include "types/units.h"

namespace lakesift {
namespace {

using enum TypeKind;
// Casts a value that is not NULL. Nothing if Java would fail.
using Rule = std::function<std::optional<Value>(const Value&)>;

// Java narrows an integer by dropping its high bits.
Int128 Wrap(Int128 number, TypeKind kind) {
  return WithStorageType(kind, [&]<typename T>(T) { return Int128(static_cast<T>(number)); });
}

template <typename T>
Int128 Saturate(double number) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(number)) return 0;
  if (number <= static_cast<double>(Limits::min())) return Limits::min();
  return number >= static_cast<double>(Limits::max()) ? Limits::max() : static_cast<T>(number);
}

template <typename Convert>
Rule OnIntegers(Convert convert) {
  return [convert](const Value& value) -> std::optional<Value> {
    return convert(std::get<Int128>(value));
  };
}

Rule ToInteger(const DataType& from, TypeKind to) {
  if (from.is_floating()) {
    return [to](const Value& value) {
      const double number = std::get<double>(value);
      return to == kBigInt ? Saturate<std::int64_t>(number)
                           : Wrap(Saturate<std::int32_t>(number), to);
    };
  }
  if (IsTimestamp(from.kind) && to >= kInt) {
    return OnIntegers([to](Int128 nanos) { return Wrap(FloorDivide(nanos, kNanosPerSecond), to); });
  }
  if (from.kind > kDecimal) return nullptr;
  return OnIntegers([to, unit = PowerOfTen(from.scale)](Int128 n) { return Wrap(n / unit, to); });
}

Rule ToReal(const DataType& from, TypeKind to) {
  if (from.is_floating()) return [](const Value& value) { return value; };
  if (from.kind > kDecimal) return nullptr;
  if (from.kind != kDecimal) {
    return OnIntegers(
        [to](Int128 n) { return to == kFloat ? static_cast<float>(n) : static_cast<double>(n); });
  }
  if (from.precision > 18) {
    return
        [&from](const Value& value) { return ParseAsJava(ToSqlLiteral(value, from), {kDouble}); };
  }
  return OnIntegers([unit = static_cast<double>(PowerOfTen(from.scale))](Int128 n) {
    return static_cast<double>(n) / unit;
  });
}

Rule ToDecimal(const DataType& from, const DataType& to) {
  if (from.kind > kDecimal) return nullptr;
  // A FLOAT goes by the digits of the equal DOUBLE, and a BOOLEAN by those of 0 or 1.
  DataType spelled = from;
  if (from.kind == kFloat) spelled.kind = kDouble;
  if (from.kind == kBoolean) spelled.kind = kInt;
  return
      [spelled, &to](const Value& value) { return ParseAsJava(ToSqlLiteral(value, spelled), to); };
}

Rule ToTimestamp(const DataType& from, int precision) {
  if (from.kind == kDate) return OnIntegers([](Int128 days) { return days * kNanosPerDay; });
  if (from.kind == kTime) return OnIntegers([](Int128 millis) { return millis * kNanosPerMilli; });
  if (from.kind == kInt || from.kind == kBigInt) {
    return OnIntegers([](Int128 seconds) { return seconds * kNanosPerSecond; });
  }
  if (!IsTimestamp(from.kind)) return nullptr;
  const auto unit =
      static_cast<std::int64_t>(from.precision <= precision ? 1 : PowerOfTen(9 - precision));
  return OnIntegers([unit](Int128 nanos) { return FloorDivide(nanos, unit) * unit; });
}

// Cuts or pads to the type's length, which counts characters for strings.
std::string FitLength(std::string text, const DataType& type) {
  if (type.length == 0) return text;
  std::int64_t missing = type.length;
  const auto end = std::ranges::find_if(text, [&](char c) {
    return (type.kind == kBinary || !IsUtf8Continuation(c)) && missing-- == 0;
  });
  text.erase(end, text.end());
  if (type.fixed_length && missing > 0) text.append(missing, type.kind == kBinary ? '\0' : ' ');
  return text;
}

Rule ToText(const DataType& from, const DataType& to) {
  if (to.kind == kBinary && from.kind != kString && from.kind != kBinary) return nullptr;
  if (from.kind >= kDate && to.length != 0) return nullptr;
  if (from.kind == kBinary && to.kind == kString) {
    return [](const Value& value) {
      const std::string_view text = std::get<std::string>(value);
      return IsValidUtf8(text) ? std::optional(value) : std::nullopt;
    };
  }
  return [&from, &to](const Value& value) -> std::optional<Value> {
    auto text = FormatAsJava(value, from);
    if (!text) return std::nullopt;
    return FitLength(std::move(*text), to);
  };
}

// Null if Java has no such cast.
Rule FindRule(const DataType& from, const DataType& to) {
  if (!from.is_scalar() || !to.is_scalar()) return nullptr;
  if (to.kind == kString || to.kind == kBinary) return ToText(from, to);
  if (from.kind == kString) {
    return [&to](const Value& value) { return ParseAsJava(std::get<std::string>(value), to); };
  }
  if (IsInteger(to.kind)) return ToInteger(from, to.kind);
  if (to.is_floating()) return ToReal(from, to.kind);
  if (IsTimestamp(to.kind)) return ToTimestamp(from, to.precision);
  if (to.kind == kDecimal) return ToDecimal(from, to);
  if (to.kind == kBoolean && IsInteger(from.kind)) {
    return OnIntegers([](Int128 n) { return Int128{n != 0 ? 1 : 0}; });
  }
  if (to.kind == kDate && IsTimestamp(from.kind)) {
    return OnIntegers([](Int128 nanos) { return Wrap(FloorDivide(nanos, kNanosPerDay), kInt); });
  }
  if (to.kind == kTime && IsTimestamp(from.kind)) {
    return OnIntegers([](Int128 nanos) {
      return (nanos - FloorDivide(nanos, kNanosPerDay) * kNanosPerDay) / kNanosPerMilli;
    });
  }
  return nullptr;
}

// Arrow counts a timestamp's units in 64 bits.
bool FitsArrow(const Value& value, const DataType& type) {
  if (!IsTimestamp(type.kind)) return true;
  const Int128 units = std::get<Int128>(value) / NanosPerUnit(type);
  return units == Wrap(units, kBigInt);
}

bool KeepsValues(const DataType& from, const DataType& to) {
  if (!from.is_scalar() || from.kind != to.kind) return false;
  if (to.kind == kString || to.kind == kBinary) return to.length == 0 || from.SameValues(to);
  return to.kind == kTime || from.SameValues(to);
}

std::shared_ptr<arrow::Array> CastScalars(const arrow::Array& array, const DataType& from,
                                          const DataType& to, std::string_view subject) {
  const Rule rule = FindRule(from, to);
  if (rule == nullptr) {
    throw Unsupported("{} was written as {}, which cannot be read as {}", subject, from.ToString(),
                      to.ToString());
  }
  std::vector<Value> values(array.length());
  for (std::int64_t i = 0; i < array.length(); ++i) {
    if (array.IsNull(i)) continue;
    const Value value = ValueAt(array, i, from);
    std::optional<Value> cast = rule(value);
    if (!cast || !FitsArrow(*cast, to)) {
      throw Unsupported("{} holds the {} {:.100}, which cannot be read as {}", subject,
                        from.ToString(), ToSqlLiteral(value, from), to.ToString());
    }
    values[i] = std::move(*cast);
  }
  return ArrayOf(values, to);
}

}  // namespace

std::shared_ptr<arrow::Array> CastArray(const std::shared_ptr<arrow::Array>& array,
                                        const DataType& from, const DataType& to,
                                        std::string_view subject) {
  if (KeepsValues(from, to)) return array;
  // A normal file gives a BLOB as binary.
  if (from.kind == kBlob && to.kind == kBlob)
    return ValueOrThrow(arrow::compute::Cast(*array, ToArrowType(to)), ErrorKind::kInternal,
                        subject);
  const bool are_lists = from.is_list() && to.is_list();
  if (!are_lists && (from.is_scalar() || from.kind != to.kind)) {
    return CastScalars(*array, from, to, subject);
  }
  const auto out = array->data()->Copy();
  out->type = ToArrowType(to);
  const auto cast_child = [&](const arrow::ArrayData& parent, std::size_t i, const Field& target) {
    return CastArray(arrow::MakeArray(parent.child_data[i]), from.children[i].type, target.type,
                     subject)
        ->data();
  };
  if (are_lists) {
    out->child_data = {cast_child(*array->data(), 0, to.children[0])};
  } else if (to.kind == kRow) {
    out->child_data.clear();
    for (const Field& field : to.children) {
      const auto stored = std::ranges::find(from.children, field.id, &Field::id);
      out->child_data.push_back(
          stored == from.children.end()
              ? Repeat({}, field.type, out->length)->data()
              : cast_child(*array->data(), stored - from.children.begin(), field));
    }
  } else {
    if (!from.children[0].type.SameValues(to.children[0].type)) {
      throw Unsupported("{}: the keys of {} cannot be read as those of {}", subject,
                        from.ToString(), to.ToString());
    }
    const auto entries = out->child_data[0]->Copy();
    entries->type = out->type->field(0)->type();
    for (std::size_t i = 0; i < to.children.size(); ++i) {
      entries->child_data[i] = cast_child(*entries, i, to.children[i]);
    }
    out->child_data = {entries};
  }
  return arrow::MakeArray(out);
}

}  // namespace lakesift
