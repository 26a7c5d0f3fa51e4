#include "table/cast_text.h"

#include <algorithm>
#include <charconv>
#include <limits>

#include "base/text.h"
#include "types/date_scanner.h"
#include "types/decimal_scanner.h"
#include "types/exact_number.h"
#include "types/units.h"
#include "types/value_text.h"

namespace lakesift {
namespace {

// Pads the seconds to at least `min_decimals` decimals.
std::string FormatTemporal(const Value& value, const DataType& type, std::size_t min_decimals) {
  std::string text = TemporalText(std::get<Int128>(value), type);
  if (min_decimals == 0) return text;
  if (text.find('.') == std::string::npos) text += '.';
  text.resize(std::max(text.size(), text.find('.') + 1 + min_decimals), '0');
  return text;
}

// Drops a fraction.
std::optional<Value> ParseInteger(std::string_view text, TypeKind kind) {
  const std::optional<ScannedDecimal> scanned = ScanDecimal(text);
  if (!scanned || !scanned->exponent.empty() || (scanned->whole.empty() && !scanned->has_point)) {
    return std::nullopt;
  }
  const Int128 number =
      ExactNumber({.sign = scanned->sign, .whole = scanned->whole}).ScaledFloor(0).value;
  if (number < ~MaxStoredInteger(kind) || number > MaxStoredInteger(kind)) return std::nullopt;
  return number;
}

template <typename T>
std::optional<Value> ParseReal(std::string_view text) {
  text = Trim(text);
  const double sign = text.starts_with('-') ? -1 : 1;
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (text == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (text == "Infinity") return sign * std::numeric_limits<double>::infinity();
  if (text.find_first_of("0123456789.") != 0) return std::nullopt;
  if (text.find_last_of("fFdD") == text.size() - 1) text.remove_suffix(1);
  T number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return sign * number;
}

// Rounds halves away from zero.
std::optional<Value> ParseDecimal(std::string_view text, const DataType& type) {
  constexpr std::size_t kMaxExponentDigits = 9;  // Java's exponent is an int.
  const std::optional<ScannedDecimal> scanned = ScanDecimal(text);
  if (!scanned || !scanned->has_digits() ||
      scanned->exponent_digits().size() > kMaxExponentDigits) {
    return std::nullopt;
  }
  const Int128 unscaled = ExactNumber(*scanned).ScaledRound(type.scale);
  if ((unscaled < 0 ? -unscaled : unscaled) >= PowerOfTen(type.precision)) return Value();
  return unscaled;
}

std::int64_t ExpectJavaDate(TextScanner& in) {
  const ScannedDate date = ExpectDate(in);
  in.Require(date.is_iso && date.year >= 1);
  return date.days;
}

// Nanoseconds since midnight, cut to `decimals` digits of a second.
std::int64_t ExpectJavaTime(TextScanner& in, bool needs_seconds, int decimals) {
  const ScannedTime time = ExpectTime(in);
  in.Require(!time.has_am_pm && (time.has_seconds || !needs_seconds));
  in.Require(time.fraction_mark != ',' && time.fraction.size() <= kNanosecondDigits);
  return time.nanos - time.nanos % static_cast<std::int64_t>(PowerOfTen(9 - decimals));
}

bool IsWholeNumber(std::string_view text) {
  TextScanner in(text);
  in.Skip('-');
  return !in.TakeDigits().empty() && in.AtEnd();
}

std::optional<Value> ParseJavaDate(std::string_view text) {
  if (IsWholeNumber(text)) return ParseInteger(text, TypeKind::kDate);
  TextScanner in(text);
  const std::int64_t days = ExpectJavaDate(in);
  if (!in.ok() || !(in.AtEnd() || in.Skip(' '))) return std::nullopt;
  return Int128{days};
}

std::optional<Value> ParseJavaTime(std::string_view text) {
  std::optional<std::int64_t> millis;
  if (IsWholeNumber(text)) {
    millis = ParseInt64(text);
  } else {
    TextScanner in(text);
    const std::int64_t nanos = ExpectJavaTime(in, /*needs_seconds=*/false, /*decimals=*/4);
    if (in.Finished()) millis = (nanos + kNanosPerMilli / 2) / kNanosPerMilli;
  }
  if (!millis || *millis < 0 || *millis >= kNanosPerDay / kNanosPerMilli) return std::nullopt;
  return Int128{*millis};
}

std::optional<Value> ParseJavaTimestamp(std::string_view text, const DataType& type) {
  if (type.kind == TypeKind::kTimestamp && type.precision % 3 == 0 && IsWholeNumber(text)) {
    const auto units = ParseInt64(text);
    if (!units) return std::nullopt;
    return *units * PowerOfTen(9 - type.precision);
  }
  TextScanner in(text);
  Int128 nanos = Int128{ExpectJavaDate(in)} * kNanosPerDay;
  if (!in.AtEnd()) {
    const bool spaced = in.ExpectOneOf(" T") == ' ';
    nanos += ExpectJavaTime(in, /*needs_seconds=*/spaced, type.precision);
  }
  if (!in.Finished()) return std::nullopt;
  return nanos;
}

}  // namespace

std::optional<std::string> FormatAsJava(const Value& value, const DataType& type) {
  switch (type.kind) {
    case TypeKind::kBoolean:
      return std::get<Int128>(value) != 0 ? "true" : "false";
    case TypeKind::kFloat:
    case TypeKind::kDouble:
      return JavaRealText(std::get<double>(value), type);
    case TypeKind::kString:
    case TypeKind::kBinary:
      return std::get<std::string>(value);
    case TypeKind::kTime: {
      std::string text = FormatTemporal(value, type, 1);
      text.resize(std::min<std::size_t>(text.size(), type.precision == 0 ? 8 : 9 + type.precision));
      return text;
    }
    case TypeKind::kDate:
    case TypeKind::kTimestamp:
    case TypeKind::kZonedTimestamp: {
      std::string text = FormatTemporal(value, type, type.precision);
      if (text.find('-') != 4) return std::nullopt;  // Java knows only years of four digits.
      return text;
    }
    default:
      return ToSqlLiteral(value, type);
  }
}

std::optional<Value> ParseAsJava(std::string_view text, const DataType& type) {
  if (IsInteger(type.kind)) return ParseInteger(text, type.kind);
  switch (type.kind) {
    case TypeKind::kBoolean:
      if (const auto value = ParseBool(text, /*loose=*/true)) return Int128{*value ? 1 : 0};
      return std::nullopt;
    case TypeKind::kFloat:
      return ParseReal<float>(text);
    case TypeKind::kDouble:
      return ParseReal<double>(text);
    case TypeKind::kDecimal:
      return ParseDecimal(text, type);
    case TypeKind::kDate:
      return ParseJavaDate(text);
    case TypeKind::kTime:
      return ParseJavaTime(text);
    default:
      return ParseJavaTimestamp(text, type);
  }
}

}  // namespace lakesift
