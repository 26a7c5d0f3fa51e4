#include "types/value.h"

#include <arrow/util/string.h>
#include <fmt/format.h>

#include <cmath>

#include "base/text.h"
#include "types/value_text.h"

namespace lakesift {
namespace {

std::string DecimalText(Int128 unscaled, int scale) {
  // Zeros pad it to one digit before the point. The width counts a minus sign.
  std::string text = fmt::format("{:0{}}", unscaled, scale + (unscaled < 0 ? 2 : 1));
  if (scale > 0) text.insert(text.end() - scale, '.');
  return text;
}

std::string IntegerLiteral(Int128 value, const DataType& type) {
  switch (type.kind) {
    case TypeKind::kBoolean:
      return value != 0 ? "TRUE" : "FALSE";
    case TypeKind::kDecimal:
      return DecimalText(value, type.scale);
    case TypeKind::kDate:
      return fmt::format("DATE '{}'", TemporalText(value, type));
    case TypeKind::kTime:
      return fmt::format("TIME '{}'", TemporalText(value, type));
    case TypeKind::kTimestamp:
    case TypeKind::kZonedTimestamp:
      return fmt::format("TIMESTAMP '{}'", TemporalText(value, type));
    default:
      return fmt::to_string(value);
  }
}

}  // namespace

std::weak_ordering CompareDoubles(double a, double b) {
  if (a < b) return std::weak_ordering::less;
  if (a > b) return std::weak_ordering::greater;
  return std::isnan(a) <=> std::isnan(b);
}

std::weak_ordering Compare(const Value& a, const Value& b) {
  if (a.index() != b.index() || IsNull(a)) return a.index() <=> b.index();
  if (const auto* integer = std::get_if<Int128>(&a)) return *integer <=> std::get<Int128>(b);
  if (const auto* number = std::get_if<double>(&a))
    return CompareDoubles(*number, std::get<double>(b));
  return std::get<std::string>(a) <=> std::get<std::string>(b);
}

std::string ToSqlLiteral(const Value& value, const DataType& type) {
  if (const auto* integer = std::get_if<Int128>(&value)) return IntegerLiteral(*integer, type);
  if (const auto* text = std::get_if<std::string>(&value)) {
    return type.kind == TypeKind::kBinary ? "X" + Quote(arrow::HexEncode(*text), '\'')
                                          : Quote(*text, '\'');
  }
  const auto* number = std::get_if<double>(&value);
  if (number == nullptr) return "NULL";
  if (!std::isfinite(*number)) return JavaRealText(*number, type);
  return type.kind == TypeKind::kFloat ? fmt::to_string(static_cast<float>(*number))
                                       : fmt::to_string(*number);
}

}  // namespace lakesift
