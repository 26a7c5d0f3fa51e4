#include "expr/arithmetic.h"

#include <arrow/type.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "expr/casts.h"
#include "expr/decimal_division.h"
#include "expr/intervals.h"

namespace lakesift {
namespace {

using enum TypeKind;

// Of Arrow's decimal256.
constexpr int kMaxWideDigits = 76;
// A quotient of DECIMALs has this many more decimals than its dividend, as in DataFusion.
constexpr int kQuotientDigits = 4;
// Beyond this scale, a result that stems from a fraction is a DOUBLE, so that 20 digits are left
// for its whole part.
constexpr int kMaxFractionScale = 18;

const char* KernelOf(char symbol) {
  if (symbol == '+') return "add_checked";
  if (symbol == '-') return "subtract_checked";
  return symbol == '*' ? "multiply_checked" : "divide_checked";
}

// Arrow has no kernel for it. The result has the sign of the dividend.
Value FloatRemainder(std::span<const Value> row) {
  const double divisor = std::get<double>(row[1]);
  if (divisor == 0) throw ExpressionError("division by zero");
  return std::fmod(std::get<double>(row[0]), divisor);
}

arrow::Datum IntegerRemainder(const std::vector<arrow::Datum>& values) {
  // It wraps only for the lowest BIGINT and -1, whose remainder is set right below.
  const arrow::Datum quotient = RunArrow("divide", values);
  const arrow::Datum rest =
      RunArrow("subtract", {values[0], RunArrow("multiply", {quotient, values[1]})});
  const arrow::Datum by_minus_one = RunArrow("equal", {values[1], arrow::Datum(std::int64_t{-1})});
  return RunArrow("if_else", {by_minus_one, RunArrow("subtract", {rest, rest}), rest});
}

// With both operands cast to `type`, which is not a DECIMAL.
Expression CombineAs(const DataType& type, char symbol, const Expression& a, const Expression& b) {
  std::vector<Expression> operands = {Cast(a, type), Cast(b, type)};
  if (symbol != '%') return CallArrow(type, KernelOf(symbol), std::move(operands));
  if (type.kind == kBigInt) return Call(type, std::move(operands), IntegerRemainder);
  return MapRows(type, std::move(operands), FloatRemainder);
}

// Arrow's decimal kernels check nothing, and rely on a result type that is wide enough. So a result
// that may pass 38 digits is computed in 256 bits, and the cast back finds an overflow.
Expression CombineDecimals(char symbol, const Expression& a, const DataType& a_type,
                           const Expression& b, const DataType& b_type, DataType result) {
  if (result.precision <= kMaxDecimalDigits) {
    return CallArrow(result, KernelOf(symbol), {Cast(a, a_type), Cast(b, b_type)});
  }
  const auto widen = [](const Expression& value, const DataType& type, int most_digits) {
    const Expression wide = Convert(value, type, arrow::decimal256(type.precision, type.scale));
    // Arrow allows for one digit more than the result can have, and would refuse 77.
    return Reinterpret(wide, type,
                       arrow::decimal256(std::min(type.precision, most_digits), type.scale));
  };
  const int most_digits = symbol == '*' ? kMaxDecimalDigits - 1 : kMaxWideDigits - 1;
  result.precision = kMaxDecimalDigits;
  return Convert(CallArrow(result, KernelOf(symbol),
                           {widen(a, a_type, most_digits), widen(b, b_type, most_digits)}),
                 result);
}

Expression DecimalArithmetic(char symbol, const Expression& a, const Expression& b) {
  const bool from_fraction = a.from_fraction || b.from_fraction;
  const DataType left = AsDecimal(a.type);
  const DataType right = AsDecimal(b.type);
  const DataType common = CommonDecimal(left, right);
  int scale = common.scale;
  if (symbol == '*') scale = left.scale + right.scale;
  if (symbol == '/') scale = left.scale + kQuotientDigits;
  if (from_fraction && (symbol == '/' || scale > kMaxFractionScale)) {
    return CombineAs({kDouble}, symbol, a, b);
  }
  if (scale > kMaxDecimalDigits) {
    throw ExpressionError("overflow: the result needs over 38 decimals; cast a side to DOUBLE");
  }
  if (symbol == '/') {
    const int digits = left.precision + right.scale + kQuotientDigits;
    return DecimalQuotient(a, b, DecimalType(std::min(digits, kMaxDecimalDigits), scale));
  }
  Expression result;
  if (symbol == '%') {
    result = DecimalRemainder(a, b);
  } else if (symbol == '*') {
    result = CombineDecimals(symbol, a, left, b, right,
                             DecimalType(left.precision + right.precision + 1, scale));
  } else {
    result =
        CombineDecimals(symbol, a, common, b, common, DecimalType(common.precision + 1, scale));
  }
  result.from_fraction = from_fraction;
  return result;
}

Expression ApplyToNumber(const char* kernel, const Expression& value) {
  if (!IsNumber(value.type)) {
    throw ExpressionError(fmt::format("it needs a number, but has {}", value.TypeName()));
  }
  const DataType type = CommonNumber(value.type, value.type);
  Expression result = CallArrow(type, kernel, {Cast(value, type)});
  result.from_fraction = value.from_fraction;
  return result;
}

}  // namespace

Expression Arithmetic(char symbol, const Expression& a, const Expression& b) {
  if (IsNumber(a.type) && IsNumber(b.type)) {
    const DataType type = CommonNumber(a.type, b.type);
    return type.kind == kDecimal ? DecimalArithmetic(symbol, a, b) : CombineAs(type, symbol, a, b);
  }
  if (std::optional<Expression> result = TimeArithmetic(symbol, a, b)) return *std::move(result);
  throw ExpressionError(
      fmt::format("there is no arithmetic {} {} {}", a.TypeName(), symbol, b.TypeName()));
}

Expression Negate(const Expression& value) {
  if (value.is_interval) return Arithmetic('*', value, Constant(Int128{-1}, {kBigInt}));
  return ApplyToNumber("negate_checked", value);
}

Expression Abs(const Expression& value) { return ApplyToNumber("abs_checked", value); }

}  // namespace lakesift
