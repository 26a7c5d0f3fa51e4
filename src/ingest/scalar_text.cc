#include "ingest/scalar_text.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/ascii.h"
#include "base/text.h"
#include "ingest/bad_value.h"
#include "types/date_scanner.h"
#include "types/decimal_scanner.h"
#include "types/exact_number.h"
#include "types/units.h"

namespace lakesift::ingest {
namespace {

// A longer cell is text. The largest double, written out with grouped thousands, is about this
// long.
constexpr std::size_t kMaxNumberBytes = 400;
constexpr int kMaxZoneHours = 18;  // The largest offset from UTC that is read.

bool Eat(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Replaces full-width forms and the typographic minus, and makes no-break spaces and curly
// apostrophes the plain apostrophe that also groups thousands.
std::string FoldToAscii(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    if (Eat(text, "\u2212")) {
      out += '-';
    } else if (Eat(text, "\u00A0") || Eat(text, "\u202F") || Eat(text, "\u2009") ||
               Eat(text, "\u2019")) {
      out += '\'';
    } else if (text.size() > 2 && Eat(text, "\xEF\xBC")) {
      out += static_cast<char>((text[0] & 0x3F) + 0x20);
      text.remove_prefix(1);
    } else {
      out += text[0];
      text.remove_prefix(1);
    }
  }
  return out;
}

void EatSign(std::string_view& text, Number& number) {
  if (text.starts_with('(') && text.ends_with(')')) {
    text = text.substr(1, text.size() - 2);
    number.is_ambiguous = true;
  } else if (text.ends_with('-')) {
    text.remove_suffix(1);
    number.is_ambiguous = true;
  }
  if (number.is_ambiguous || Eat(text, "-")) {
    number.text = "-";
  } else {
    number.is_code = Eat(text, "+");
  }
}

// Takes the digit groups after the first `mark`: "234,567" of 1,234,567, or "34,567" of the Indian
// 12,34,567. False if they have other sizes.
bool TakeGroups(TextScanner& in, char mark, Number& number) {
  int groups = 0;
  std::string_view group;
  do {
    group = in.TakeDigits();
    if (group.size() != 3 && (group.size() != 2 || mark != ',')) return false;
    number.text += group;
    ++groups;
  } while (in.Skip(mark));
  // These could be a telephone number or an IP address.
  if (in.AtEnd() && (mark == ' ' || (mark == '.' && groups >= 3))) number.is_ambiguous = true;
  return group.size() == 3;
}

std::from_chars_result FromChars(std::string_view text, double& value) {
  const std::size_t plus = text.starts_with('+') && !text.starts_with("+-") ? 1 : 0;
  return std::from_chars(text.data() + plus, text.data() + text.size(), value);
}

bool FitsExactType(Int128 value, const DataType& type) {
  if (type.kind == TypeKind::kDecimal)
    return (value < 0 ? -value : value) < PowerOfTen(type.precision);
  return value >= ~MaxStoredInteger(type.kind) && value <= MaxStoredInteger(type.kind);
}

std::int64_t ExpectTimeOfDay(TextScanner& in) {
  const ScannedTime time = ExpectTime(in);
  in.Require(time.is_padded && time.fraction.size() <= kNanosecondDigits);
  in.Require(time.fraction_mark == 0 || !time.fraction.empty());
  return time.nanos;
}

}  // namespace

std::optional<Number> ReadNumber(std::string_view text, char decimal) {
  if (text.size() > kMaxNumberBytes) return std::nullopt;
  std::string folded;
  if (!std::ranges::all_of(text, IsAscii)) {
    folded = FoldToAscii(text);
    text = folded;
  }
  Number number;
  EatSign(text, number);
  if (IsAnyOf(text, {"inf", "infinity"})) return Number{number.text + "inf", /*fraction=*/true};

  TextScanner in(text);
  const std::string_view leading = in.TakeDigits();
  const bool zero_first = leading.starts_with('0');
  number.text += leading;
  const char group_mark = in.TakeOneOf(decimal == '.' ? ",' " : ".' ");
  if (group_mark != 0 && (leading.empty() || leading.size() > 3 || zero_first ||
                          !TakeGroups(in, group_mark, number))) {
    return std::nullopt;
  }
  const ScannedDecimal tail = TakeUnsignedDecimal(in, decimal);
  const bool has_exponent = !tail.exponent.empty();
  if (!in.AtEnd() || (leading.empty() && !tail.has_digits()) || (group_mark != 0 && has_exponent)) {
    return std::nullopt;
  }
  if (tail.has_point) number.text.append(1, '.').append(tail.fraction);
  if (has_exponent) number.text.append(1, 'e').append(tail.exponent);
  number.fraction = tail.has_point || has_exponent;
  number.is_code = (zero_first && leading.size() > 1) || (number.is_code && !number.fraction);
  return number;
}

bool IsPlainNumber(std::string_view text) {
  double value = 0;
  const auto [end, error] = FromChars(text, value);
  return error != std::errc::invalid_argument && end == text.data() + text.size();
}

double ToDouble(std::string_view text) {
  double value = 0;
  const auto [end, error] = FromChars(text, value);
  if (error == std::errc::invalid_argument || end != text.data() + text.size()) {
    throw BadValue("{} is not a number", Excerpt(text));
  }
  // A number too small to represent rounds to zero like any other.
  if (error == std::errc::result_out_of_range &&
      std::isinf(ExactNumber::Parse(text).value_or(ExactNumber()).ToDouble())) {
    throw BadValue("{} is too large for a floating-point number", Excerpt(text));
  }
  return value;
}

float ToFloat(std::string_view text) {
  const double wide = ToDouble(text);
  const auto value = static_cast<float>(wide);
  if (std::isinf(value) && !std::isinf(wide)) {
    throw BadValue("{} does not fit FLOAT", Excerpt(text));
  }
  return value;
}

Int128 ToExact(std::string_view text, const DataType& type) {
  // An exponent may have a plus before its minus, and must fit 64 bits.
  std::string plain(text);
  const std::size_t plus = text.find("+-", 1);
  if (plus != std::string_view::npos) plain.erase(plus, 1);
  const std::optional<ScannedDecimal> number = ScanDecimal(plain);
  if (number && number->has_digits() &&
      (number->exponent.empty() || ParseInt64(number->exponent))) {
    const auto [value, exact] = ExactNumber(*number).ScaledFloor(type.scale);
    if (exact && FitsExactType(value, type)) return value;
  }
  throw BadValue("{} does not fit {}", Excerpt(text), type.ToString());
}

std::optional<DateTime> ReadDateTime(std::string_view text, bool day_first) {
  TextScanner in(text);
  DateTime result{.days = ExpectDate(in, day_first).days};
  if (in.ok() && !in.AtEnd()) {
    in.Skip(',');
    in.ExpectOneOf("T ");
    result.nanos = ExpectTimeOfDay(in);
    result.has_time = true;
  }
  if (in.ok() && !in.AtEnd()) {
    const ScannedZone zone = ExpectZone(in);
    in.Require(zone.hours <= kMaxZoneHours && !zone.has_seconds);
    result.nanos -= zone.nanos;
    result.zoned = true;
  }
  return in.Finished() ? std::optional(result) : std::nullopt;
}

std::optional<std::int64_t> ReadTimeOfDay(std::string_view text) {
  TextScanner in(text);
  const std::int64_t nanos = ExpectTimeOfDay(in);
  return in.Finished() ? std::optional(nanos) : std::nullopt;
}

bool IsMissing(std::string_view text) {
  if (text.empty()) return true;
  return !IsDigit(text[0]) &&
         IsAnyOf(text, {"na", "n/a", "<na>", "nan", "-nan", "nat", "null", "none", "-", "#n/a",
                        "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"});
}

}  // namespace lakesift::ingest
