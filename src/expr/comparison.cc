#include "expr/comparison.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <fmt/format.h>

#include <limits>
#include <utility>

#include "expr/casts.h"
#include "expr/intervals.h"
#include "expr/literal.h"
#include "types/uuid.h"

namespace lakesift {
namespace {

using arrow::Datum;
using enum TypeKind;

// Every comparison is one of these, perhaps with its sides swapped or its result inverted.
enum class Relation : std::uint8_t { kLess, kEqual };

// Both have one Arrow type.
Expression Relate(Relation relation, Expression a, Expression b) {
  return CallArrow({kBoolean}, relation == Relation::kLess ? "less" : "equal",
                   {std::move(a), std::move(b)});
}

// NaN equals NaN, and is above every number.
Datum RelateFloats(Relation relation, const Datum& a, const Datum& b) {
  const bool less = relation == Relation::kLess;
  const Datum by_nan =
      RunArrow(less ? "and_not" : "and", {RunArrow("is_nan", {b}), RunArrow("is_nan", {a})});
  return RunArrow("or", {RunArrow(less ? "less" : "equal", {a, b}), by_nan});
}

Expression RelateExactNumbers(Relation relation, const Expression& a, const Expression& b) {
  if (IsInteger(a.type.kind) && IsInteger(b.type.kind)) {
    return Relate(relation, Cast(a, {kBigInt}), Cast(b, {kBigInt}));
  }
  const DataType common = CommonDecimal(a.type, b.type);
  const ArrowTypePtr as = common.precision > kMaxDecimalDigits
                              ? arrow::decimal256(common.precision, common.scale)
                              : ComputedType(common);
  return Relate(relation, Convert(a, common, as), Convert(b, common, as));
}

// Whether distinct values of `type` stay distinct as the floating-point type `real`.
bool SurvivesRounding(const DataType& type, TypeKind real) {
  const int digits =
      real == kFloat ? std::numeric_limits<float>::digits10 : std::numeric_limits<double>::digits10;
  return type.is_floating() || AsDecimal(type).precision <= digits;
}

// The nearest value of the floating-point type `real`.
Expression Rounded(const Expression& number, TypeKind real) {
  if (number.type.kind != kDecimal || SurvivesRounding(number.type, real)) {
    return Cast(number, {real});
  }
  // A cast of so many digits rounds twice, but a parser only once.
  return Convert(Convert(number, {kString}), {real});
}

// One side is floating-point, and the other is not.
std::partial_ordering CompareExactly(const Value& a, const DataType& a_type, const Value& b,
                                     const DataType& b_type) {
  if (!IsInteger(a_type.kind) && !IsInteger(b_type.kind)) {
    return ExactNumberOf(a, a_type) <=> ExactNumberOf(b, b_type);
  }
  // A float that ties with an integer is whole.
  const auto whole = [](const Value& value) {
    const auto* real = std::get_if<double>(&value);
    return real != nullptr ? static_cast<Int128>(*real) : std::get<Int128>(value);
  };
  return whole(a) <=> whole(b);
}

// Rounding keeps the order but for ties, so only those are compared digit by digit.
Expression RelateWithFloats(Relation relation, const Expression& a, const Expression& b) {
  const bool has_decimal = a.type.kind == kDecimal || b.type.kind == kDecimal;
  const TypeKind real = has_decimal ? CommonNumber(a.type, b.type).kind : kDouble;
  std::vector<Expression> arguments = {Rounded(a, real), Rounded(b, real)};
  if (SurvivesRounding(a.type, real) && SurvivesRounding(b.type, real)) {
    return Call({kBoolean}, std::move(arguments), [relation](const std::vector<Datum>& values) {
      return RelateFloats(relation, values[0], values[1]);
    });
  }
  arguments.insert(arguments.end(), {a, b});
  return Call({kBoolean}, std::move(arguments),
              [relation, a_type = a.type, b_type = b.type](const std::vector<Datum>& values) {
                const Datum ties = RunArrow("equal", {values[0], values[1]});
                const arrow::BooleanArray tied(ties.array());
                const ValueReader left(values[2], a_type);
                const ValueReader right(values[3], b_type);
                arrow::BooleanBuilder settled(KernelPool());
                for (std::int64_t row = 0; row < tied.length(); ++row) {
                  const bool is_tie = tied.IsValid(row) && tied.Value(row);
                  const std::partial_ordering order =
                      is_tie ? CompareExactly(left[row], a_type, right[row], b_type)
                             : std::partial_ordering::unordered;
                  CheckArrow(settled.Append(relation == Relation::kLess ? order < 0 : order == 0));
                }
                return RunArrow("if_else", {ties, CheckArrow(settled.Finish()),
                                            RelateFloats(relation, values[0], values[1])});
              });
}

// As a DECIMAL of seconds where the units differ, since the finer one may not hold the other side.
Expression RelateTimes(Relation relation, const Expression& a, const Expression& b) {
  if (a.months != 0 || b.months != 0) {
    throw ExpressionError("months and years have no fixed length; add them to a date instead");
  }
  const int a_digits = TickDigits(a.type);
  const int b_digits = TickDigits(b.type);
  if (a_digits == b_digits) return Relate(relation, Ticks(a, a_digits), Ticks(b, b_digits));
  const auto seconds = [](const Expression& value, int digits) {
    const DataType whole = AsDecimal({kBigInt});
    return Reinterpret(Convert(Ticks(value, digits), whole), DecimalType(whole.precision, digits));
  };
  return RelateExactNumbers(relation, seconds(a, a_digits), seconds(b, b_digits));
}

// As binary, with each UUID as its canonical text: a string's if it spells one, and a binary's if
// it has 16 bytes.
Expression WithCanonicalUuids(const Expression& value) {
  if (value.source_type == SourceType::kUuid) return Cast(value, {kBinary});
  const bool is_text = value.type.kind == kString;
  return MapRows({kBinary}, {value}, [is_text](std::span<const Value> row) -> Value {
    const auto& bytes = std::get<std::string>(row[0]);
    if (!is_text) return bytes.size() == kUuidBytes ? UuidText(bytes) : bytes;
    const std::optional<std::string> uuid = ParseUuid(bytes);
    return uuid ? UuidText(*uuid) : bytes;
  });
}

Expression RelateBytes(Relation relation, const Expression& a, const Expression& b) {
  const auto as_uuids = [&] {
    return Relate(relation, WithCanonicalUuids(a), WithCanonicalUuids(b));
  };
  if (a.source_type == SourceType::kUuid || b.source_type == SourceType::kUuid) return as_uuids();
  if (a.type.kind == b.type.kind) return Relate(relation, a, b);
  Expression as_bytes = Relate(relation, Cast(a, {kBinary}), Cast(b, {kBinary}));
  if (relation == Relation::kLess) return as_bytes;
  return CallArrow({kBoolean}, "or", {std::move(as_bytes), as_uuids()});
}

// Empty if the types cannot be compared.
std::optional<Expression> RelateAny(Relation relation, const Expression& a, const Expression& b) {
  if (IsExactNumber(a.type) && IsExactNumber(b.type)) return RelateExactNumbers(relation, a, b);
  if (IsNumber(a.type) && IsNumber(b.type)) return RelateWithFloats(relation, a, b);
  if ((IsMoment(a) && IsMoment(b)) || (a.is_interval && b.is_interval)) {
    return RelateTimes(relation, a, b);
  }
  if (IsBytes(a.type) && IsBytes(b.type)) return RelateBytes(relation, a, b);
  if (a.type.kind == b.type.kind && (a.type.kind == kBoolean || a.type.kind == kTime)) {
    return Relate(relation, a, b);
  }
  return std::nullopt;
}

}  // namespace

Expression CompareValues(const Expression& a, Comparison comparison, const Expression& b) {
  const bool by_order = comparison.less || comparison.greater;
  // a <= b is NOT (b < a), and a >= b is NOT (a < b).
  const bool inverted = by_order && comparison.equal;
  const bool swapped = by_order && comparison.greater != inverted;
  std::optional<Expression> result =
      RelateAny(by_order ? Relation::kLess : Relation::kEqual, swapped ? b : a, swapped ? a : b);
  if (!result) {
    throw ExpressionError(fmt::format("cannot compare {} with {}", a.TypeName(), b.TypeName()));
  }
  return inverted ? CallArrow({kBoolean}, "invert", {*std::move(result)}) : *std::move(result);
}

}  // namespace lakesift
