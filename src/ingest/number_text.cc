#include "ingest/number_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <initializer_list>

#include "base/text.h"
#include "ingest/bad_value.h"
#include "ingest/text_stream.h"

namespace lakesift::ingest {
namespace {

constexpr int kMaxExactDigits = 38;

bool IsAnyOf(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) {
    return word.size() == text.size() && EqualsIgnoreCase(text, word);
  });
}

bool Eat(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::size_t EatDigits(std::string_view& text, std::string& out) {
  const auto count =
      static_cast<std::size_t>(std::ranges::find_if_not(text, IsDigit) - text.begin());
  out += text.substr(0, count);
  text.remove_prefix(count);
  return count;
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
    number.doubtful = true;
  } else if (text.ends_with('-')) {
    text.remove_suffix(1);
    number.doubtful = true;
  }
  if (number.doubtful || Eat(text, "-")) {
    number.text = "-";
  } else {
    number.code = Eat(text, "+");
  }
}

// Eats ",234,567", or ",34,567" as India groups. False if the groups have other sizes.
bool EatGroups(std::string_view& text, Number& number) {
  const char mark = text[0];
  int groups = 0;
  std::size_t size = 0;
  while (text.starts_with(mark)) {
    text.remove_prefix(1);
    size = EatDigits(text, number.text);
    if (size != 3 && (size != 2 || mark != ',')) return false;
    ++groups;
  }
  // These could be a telephone number or an IP address.
  if (text.empty() && (mark == ' ' || (mark == '.' && groups >= 3))) number.doubtful = true;
  return size == 3;
}

std::from_chars_result FromChars(std::string_view text, double& value) {
  const std::size_t plus = text.starts_with('+') && !text.starts_with("+-") ? 1 : 0;
  return std::from_chars(text.data() + plus, text.data() + text.size(), value);
}

// For a number far outside a double's range: whether it is too small, rather than too large.
bool IsTiny(std::string_view text) {
  const std::string_view digits = text.substr(0, text.find_first_of("eE"));
  const auto point = static_cast<std::int64_t>(std::min(digits.find('.'), digits.size()));
  const std::int64_t places = point - static_cast<std::int64_t>(digits.find_first_of("123456789"));
  std::string_view exponent = text.substr(std::min(digits.size() + 1, text.size()));
  if (exponent.empty()) return places < 0;
  Eat(exponent, "+");
  const std::optional<std::int64_t> power = ParseInt64(exponent);
  return power ? *power < -places : exponent.starts_with('-');
}

bool FitsExactType(Int128 value, const DataType& type) {
  switch (type.kind) {
    case TypeKind::kTinyInt:
      return value == static_cast<std::int8_t>(value);
    case TypeKind::kSmallInt:
      return value == static_cast<std::int16_t>(value);
    case TypeKind::kInt:
      return value == static_cast<std::int32_t>(value);
    case TypeKind::kBigInt:
      return value == static_cast<std::int64_t>(value);
    default:
      for (int digits = 0; digits < type.precision && value != 0; ++digits) value /= 10;
      return value == 0;
  }
}

}  // namespace

std::optional<Number> ReadNumber(std::string_view text, char decimal) {
  constexpr std::size_t kMaxBytes = 400;
  if (text.size() > kMaxBytes) return std::nullopt;
  std::string folded;
  if (std::ranges::any_of(text, [](char c) { return (c & 0x80) != 0; })) {
    folded = FoldToAscii(text);
    text = folded;
  }
  Number number;
  EatSign(text, number);
  if (IsAnyOf(text, {"inf", "infinity"})) return Number{number.text + "inf", /*fraction=*/true};

  const bool zero_first = text.starts_with('0');
  const std::size_t leading = EatDigits(text, number.text);
  const bool grouped = !text.empty() && text[0] != decimal &&
                       std::string_view(".,' ").find(text[0]) != std::string_view::npos;
  if (grouped && (leading == 0 || leading > 3 || zero_first || !EatGroups(text, number))) {
    return std::nullopt;
  }
  std::size_t digits = leading;
  if (Eat(text, {&decimal, 1})) {
    number.text += '.';
    number.fraction = true;
    digits += EatDigits(text, number.text);
  }
  if (Eat(text, "e") || Eat(text, "E")) {
    number.text += Eat(text, "+") || !Eat(text, "-") ? "e" : "e-";
    number.fraction = true;
    if (grouped || EatDigits(text, number.text) == 0) return std::nullopt;
  }
  if (digits == 0 || !text.empty()) return std::nullopt;
  number.code = (zero_first && leading > 1) || (number.code && !number.fraction);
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
  if (error == std::errc::result_out_of_range && !IsTiny(text)) {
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
  const auto misfit = [&] {
    return BadValue("{} does not fit {}", Excerpt(text), type.ToString());
  };
  std::string_view rest = text;
  const bool negative = Eat(rest, "-");
  if (!negative) Eat(rest, "+");
  std::string digits;
  EatDigits(rest, digits);
  std::int64_t shift = type.scale;
  if (Eat(rest, ".")) shift -= static_cast<std::int64_t>(EatDigits(rest, digits));
  if (Eat(rest, "e") || Eat(rest, "E")) {
    Eat(rest, "+");
    const std::optional<std::int64_t> exponent = ParseInt64(rest);
    if (!exponent) throw misfit();
    shift += std::clamp<std::int64_t>(*exponent, INT32_MIN, INT32_MAX);
  } else if (!rest.empty()) {
    throw misfit();
  }
  if (digits.empty()) throw misfit();

  digits.erase(0, digits.find_first_not_of('0'));
  if (digits.empty()) return 0;
  for (; digits.back() == '0'; ++shift) digits.pop_back();
  if (shift < 0 || std::ssize(digits) + shift > kMaxExactDigits) throw misfit();
  Int128 value = 0;
  for (const char digit : digits) value = value * 10 + (digit - '0');
  for (; shift > 0; --shift) value *= 10;
  if (negative) value = -value;
  if (!FitsExactType(value, type)) throw misfit();
  return value;
}

std::optional<bool> ReadBoolean(std::string_view text, bool loose) {
  if (IsAnyOf(text, {"true"}) || (loose && IsAnyOf(text, {"t", "yes", "y", "1"}))) return true;
  if (IsAnyOf(text, {"false"}) || (loose && IsAnyOf(text, {"f", "no", "n", "0"}))) return false;
  return std::nullopt;
}

bool IsMissing(std::string_view text) {
  if (text.empty()) return true;
  return !IsDigit(text[0]) &&
         IsAnyOf(text, {"na", "n/a", "<na>", "nan", "-nan", "nat", "null", "none", "-", "#n/a",
                        "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"});
}

}  // namespace lakesift::ingest
