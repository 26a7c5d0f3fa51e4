#include "types/value.h"

#include <arrow/util/string.h>
#include <fmt/format.h>

#include <cmath>

#include "base/text.h"
#include "types/value_text.h"

namespace lakesift {
namespace {

std::string DecimalText(Int128 unscaled, int scale) {
  std::string digits = fmt::to_string(unscaled).substr(unscaled < 0 ? 1 : 0);
  if (scale > 0) {
    const auto places = static_cast<std::size_t>(scale);
    if (digits.size() <= places) digits.insert(0, places + 1 - digits.size(), '0');
    digits.insert(digits.size() - places, ".");
  }
  return unscaled < 0 ? "-" + digits : digits;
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
  if (std::isnan(*number)) return "NaN";
  if (std::isinf(*number)) return *number > 0 ? "Infinity" : "-Infinity";
  return type.kind == TypeKind::kFloat ? fmt::to_string(static_cast<float>(*number))
                                       : fmt::to_string(*number);
}

}  // namespace lakesift
