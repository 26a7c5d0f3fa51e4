#include "table/cast_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <limits>

#include "base/text.h"
#include "types/decimal_scanner.h"
#include "types/exact_number.h"
#include "types/units.h"
#include "types/value_text.h"

namespace lakesift {
namespace {

// Takes text apart from the front.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }

  bool Take(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view TakeDigits() {
    const std::string_view digits = rest_.substr(0, rest_.find_first_not_of("0123456789"));
    rest_.remove_prefix(digits.size());
    return digits;
  }

  // -1 if the count of digits is wrong.
  int TakeNumber(std::size_t min_digits, std::size_t max_digits) {
    const std::string_view digits = TakeDigits();
    if (digits.size() < min_digits || digits.size() > max_digits) return -1;
    return static_cast<int>(ParseInt64(digits).value_or(-1));
  }

 private:
  std::string_view rest_;
};

// With at least that many decimals.
std::string FormatTemporal(const Value& value, const DataType& type, std::size_t min_decimals) {
  std::string text = TemporalText(std::get<Int128>(value), type);
  if (min_decimals == 0) return text;
  if (text.find('.') == std::string::npos) text += '.';
  text.resize(std::max(text.size(), text.find('.') + 1 + min_decimals), '0');
  return text;
}

std::optional<Value> ParseBoolean(std::string_view text) {
  const std::string word = AsciiLower(text);
  if (word == "t" || word == "true" || word == "y" || word == "yes" || word == "1")
    return Int128{1};
  if (word == "f" || word == "false" || word == "n" || word == "no" || word == "0")
    return Int128{0};
  return std::nullopt;
}

// Drops a fraction.
template <typename T>
std::optional<Value> ParseInteger(std::string_view text) {
  const std::optional<ScannedDecimal> scanned = ScanDecimal(text);
  if (!scanned || !scanned->exponent.empty() || (scanned->whole.empty() && !scanned->has_point)) {
    return std::nullopt;
  }
  const Int128 number =
      ExactNumber({.sign = scanned->sign, .whole = scanned->whole}).ScaledFloor(0).value;
  if (number != static_cast<T>(number)) return std::nullopt;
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

std::optional<std::int64_t> TakeDays(Scanner& in) {
  const int year = in.TakeNumber(4, 4);
  const int month = in.Take('-') ? in.TakeNumber(1, 2) : -1;
  const int day = in.Take('-') ? in.TakeNumber(1, 2) : -1;
  const auto date = std::chrono::year(year) / month / day;
  if (std::min({year, month, day}) < 1 || !date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count();
}

// Keeps `decimals` digits of a fraction.
std::optional<std::int64_t> TakeNanosOfDay(Scanner& in, bool needs_seconds, std::size_t decimals) {
  const std::int64_t hour = in.TakeNumber(1, 2);
  const std::int64_t minute = in.Take(':') ? in.TakeNumber(1, 2) : -1;
  std::int64_t second = needs_seconds ? -1 : 0;
  std::string fraction;
  if (in.Take(':')) {
    second = in.TakeNumber(1, 2);
    if (in.Take('.')) fraction = in.TakeDigits();
  }
  if (std::min({hour, minute, second}) < 0 || hour > 23 || std::max(minute, second) > 59 ||
      fraction.size() > 9 || !in.done()) {
    return std::nullopt;
  }
  fraction.resize(decimals, '0');
  fraction.resize(9, '0');
  return ((hour * 60 + minute) * 60 + second) * kNanosPerSecond + std::stoi(fraction);
}

bool IsWholeNumber(std::string_view text) {
  Scanner in(text);
  in.Take('-');
  return !in.TakeDigits().empty() && in.done();
}

std::optional<Value> ParseJavaDate(std::string_view text) {
  if (IsWholeNumber(text)) return ParseInteger<std::int32_t>(text);
  Scanner in(text);
  const auto days = TakeDays(in);
  if (!days || !(in.done() || in.Take(' '))) return std::nullopt;
  return Int128{*days};
}

std::optional<Value> ParseJavaTime(std::string_view text) {
  std::optional<std::int64_t> millis;
  Scanner in(text);
  if (IsWholeNumber(text)) {
    millis = ParseInt64(text);
  } else if (const auto nanos = TakeNanosOfDay(in, /*needs_seconds=*/false, 4)) {
    millis = (*nanos + kNanosPerMilli / 2) / kNanosPerMilli;
  }
  if (!millis || *millis < 0 || *millis >= kNanosPerDay / kNanosPerMilli) return std::nullopt;
  return Int128{*millis};
}

std::optional<Value> ParseJavaTimestamp(std::string_view text, const DataType& type) {
  if (type.kind == TypeKind::kTimestamp && type.precision % 3 == 0 && IsWholeNumber(text)) {
    const auto units = ParseInt64(text);
    if (!units) return std::nullopt;
    Int128 nanos = *units;
    for (int digits = type.precision; digits < 9; ++digits) nanos *= 10;
    return nanos;
  }
  Scanner in(text);
  const auto days = TakeDays(in);
  std::optional<std::int64_t> nanos;
  if (in.done()) {
    nanos = 0;
  } else if (const bool spaced = in.Take(' '); spaced || in.Take('T')) {
    nanos = TakeNanosOfDay(in, /*needs_seconds=*/spaced, type.precision);
  }
  if (!days || !nanos) return std::nullopt;
  return Int128{*days} * kNanosPerDay + *nanos;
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
  switch (type.kind) {
    case TypeKind::kBoolean:
      return ParseBoolean(text);
    case TypeKind::kTinyInt:
      return ParseInteger<std::int8_t>(text);
    case TypeKind::kSmallInt:
      return ParseInteger<std::int16_t>(text);
    case TypeKind::kInt:
      return ParseInteger<std::int32_t>(text);
    case TypeKind::kBigInt:
      return ParseInteger<std::int64_t>(text);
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
