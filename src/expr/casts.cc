#include "expr/casts.h"

#include <arrow/compute/api_scalar.h>
#include <arrow/compute/cast.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"
#include "expr/decimal_division.h"
#include "expr/moment.h"
#include "types/exact_number.h"
#include "types/units.h"
#include "types/value_text.h"

namespace lakesift {
namespace {

using arrow::compute::CastOptions;
using enum TypeKind;

// A cast that is allowed one kind of loss.
Expression ConvertLosing(Expression value, const DataType& to, bool CastOptions::* loss) {
  auto options = std::make_shared<CastOptions>(CastOptions::Safe(ComputedType(to)));
  (*options).*loss = true;
  return CallArrow(to, "cast", {std::move(value)}, std::move(options));
}

Expression RoundHalfAway(Expression real) {
  return CallArrow({kDouble}, "round", {std::move(real)},
                   std::make_shared<arrow::compute::RoundOptions>(
                       0, arrow::compute::RoundMode::HALF_TOWARDS_INFINITY));
}

Expression TenToThe(int exponent) {
  return Constant(static_cast<double>(PowerOfTen(exponent)), {kDouble});
}

// Arrow's own cast multiplies by a rounded 0.01, and so makes 19.990000000000002 of 19.99.
Expression DecimalToDouble(const Expression& value) {
  const Expression digits = Reinterpret(value, DecimalType(value.type.precision, 0));
  return CallArrow({kDouble}, "divide", {Convert(digits, {kDouble}), TenToThe(value.type.scale)});
}

Expression ToDecimal(Expression value, const DataType& to) {
  if (value.type.is_floating()) {
    const Expression scaled = CallArrow({kDouble}, "multiply",
                                        {Convert(std::move(value), {kDouble}), TenToThe(to.scale)});
    return Reinterpret(Convert(RoundHalfAway(scaled), DecimalType(to.precision, 0)), to);
  }
  if (value.type.kind == kBoolean) value = Convert(std::move(value), {kTinyInt});
  const DataType from = AsDecimal(value.type);
  if (from.scale > to.scale) return DropDecimals(value, to, Rounding::kHalfAway);
  if (from.precision - from.scale > to.precision - to.scale) {
    // In 256 bits, rescaling cannot wrap around.
    value = Convert(std::move(value), from, arrow::decimal256(2 * kMaxDecimalDigits, from.scale));
  }
  return Convert(std::move(value), to);
}

// Both types are numbers or BOOLEAN.
Expression CastNumber(Expression value, const DataType& to) {
  if (to.kind == kDecimal) return ToDecimal(std::move(value), to);
  if (value.type.kind == kDecimal) {
    if (IsInteger(to.kind)) {
      const DataType whole = DecimalType(value.type.precision, 0);
      return Convert(DropDecimals(value, whole, Rounding::kTowardZero), to);
    }
    value = DecimalToDouble(value);
  }
  if (!IsInteger(to.kind)) {
    return ConvertLosing(std::move(value), to, &CastOptions::allow_float_truncate);
  }
  if (value.type.is_floating()) value = CallArrow(value.type, "trunc", {value});
  return Convert(std::move(value), to);
}

// Empty if the text, which is trimmed, is not a value of the type.
Value ParseValue(std::string_view text, const DataType& to) {
  if (to.kind == kBoolean) {
    const std::optional<bool> truth = ParseBool(text, /*loose=*/true);
    return truth ? Value(Int128{*truth ? 1 : 0}) : Value();
  }
  if (to.kind == kDecimal) {
    const std::optional<ExactNumber> number = ExactNumber::Parse(text);
    if (!number) return {};
    const Int128 digits = number->ScaledRound(to.scale);
    return std::max(digits, -digits) < PowerOfTen(to.precision) ? Value(digits) : Value();
  }
  const std::optional<Moment> moment =
      ParseMoment(text, to.kind == kTime ? MomentForm::kTime : MomentForm::kTimestamp);
  if (!moment) return {};
  if (to.kind == kDate) return FloorDivide(moment->nanos, kNanosPerDay);
  if (to.kind == kTime) return moment->nanos / kNanosPerMilli;
  return FloorDivide(moment->nanos, NanosPerUnit(to)) * NanosPerUnit(to);
}

Expression FromText(Expression text, const DataType& to) {
  if (IsInteger(to.kind) || to.is_floating()) {
    text = CallArrow({kString}, "ascii_trim_whitespace", {std::move(text)});
    // Arrow reads no plus sign before an integer.
    text = CallArrow({kString}, "ascii_ltrim", {std::move(text)},
                     std::make_shared<arrow::compute::TrimOptions>("+"));
    return Convert(std::move(text), to);
  }
  // Arrow's parsers neither round nor read all that a literal may hold.
  return MapRows(to, {std::move(text)}, [to](std::span<const Value> row) {
    const auto& spelled = std::get<std::string>(row[0]);
    Value value = ParseValue(Trim(spelled), to);
    if (IsNull(value)) {
      throw ExpressionError(fmt::format("'{:.80}' is not a valid {}", spelled, to.ToString()));
    }
    return value;
  });
}

// As DataFusion spells them: 1.0, 1e20, 1e-7, NaN, inf.
std::string RealText(double value, TypeKind kind) {
  if (std::isnan(value)) return "NaN";
  std::string text =
      kind == kFloat ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
  const std::size_t exponent = text.find('e');
  if (exponent != std::string::npos) {
    return fmt::format("{}e{}", text.substr(0, exponent), std::stoi(text.substr(exponent + 1)));
  }
  return text.find_first_of(".i") == std::string::npos ? text + ".0" : text;
}

// As DataFusion spells them: 2024-02-29T12:30:00.250Z.
std::string MomentText(Int128 value, const DataType& type) {
  std::string text = TemporalText(value, type);
  std::ranges::replace(text, ' ', 'T');
  if (const std::size_t point = text.find('.'); point != std::string::npos) {
    while ((text.size() - point - 1) % 3 != 0) text += '0';
  }
  return type.kind == kZonedTimestamp ? text + "Z" : text;
}

Expression ToText(Expression value) {
  const DataType from = value.type;
  if (IsInteger(from.kind) || from.kind == kBoolean) return Convert(std::move(value), {kString});
  return MapRows({kString}, {std::move(value)}, [from](std::span<const Value> row) -> Value {
    if (from.kind == kDecimal) return ToSqlLiteral(row[0], from);
    if (from.is_floating()) return RealText(std::get<double>(row[0]), from.kind);
    return MomentText(std::get<Int128>(row[0]), from);
  });
}

}  // namespace

int TickDigits(const DataType& type) { return std::max(3, (type.precision + 2) / 3 * 3); }

DataType AsDecimal(const DataType& type) {
  switch (type.kind) {
    case kTinyInt:
      return DecimalType(3, 0);
    case kSmallInt:
      return DecimalType(5, 0);
    case kInt:
      return DecimalType(10, 0);
    case kBigInt:
      return DecimalType(19, 0);
    default:
      return type;
  }
}

DataType CommonDecimal(const DataType& a, const DataType& b) {
  const int scale = std::max(a.scale, b.scale);
  return DecimalType(
      std::max(AsDecimal(a).precision - a.scale, AsDecimal(b).precision - b.scale) + scale, scale);
}

DataType CommonNumber(const DataType& a, const DataType& b) {
  if (a.kind == kDouble || b.kind == kDouble) return {kDouble};
  if (a.kind == kFloat || b.kind == kFloat) return {kFloat};
  if (IsInteger(a.kind) && IsInteger(b.kind)) return {kBigInt};
  DataType decimal = CommonDecimal(a, b);
  decimal.precision = std::min(decimal.precision, kMaxDecimalDigits);
  return decimal;
}

Expression Convert(Expression value, DataType type, ArrowTypePtr as) {
  if (as == nullptr) as = ComputedType(type);
  return CallArrow(std::move(type), "cast", {std::move(value)},
                   std::make_shared<CastOptions>(CastOptions::Safe(as)));
}

Expression Cast(Expression value, DataType to) {
  const DataType from = value.type;
  if (IsTimestamp(to.kind) && to.precision == 0) to.precision = std::max(6, TickDigits(from));
  const auto is_numeric = [](const DataType& type) {
    return IsNumber(type) || type.kind == kBoolean;
  };
  if (from.is_scalar() && !value.is_interval) {
    if (ComputedType(from)->Equals(ComputedType(to))) return {to, value.computation};
    if (IsBytes(from) && IsBytes(to)) return Convert(std::move(value), to);
    if (from.kind == kString) return FromText(std::move(value), to);
    if (to.kind == kString) return ToText(std::move(value));
    if (is_numeric(from) && is_numeric(to)) return CastNumber(std::move(value), to);
    if (IsMoment(value) &&
        (to.kind == kDate || IsTimestamp(to.kind) || (to.kind == kTime && from.kind != kDate))) {
      return ConvertLosing(std::move(value), to, &CastOptions::allow_time_truncate);
    }
  }
  throw ExpressionError(
      fmt::format("there is no cast of {} to {}", value.TypeName(), to.ToString()));
}

}  // namespace lakesift
