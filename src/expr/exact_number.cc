#include "expr/exact_number.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/errors.h"
#include "base/text.h"
#include "expr/lexer.h"
#include "types/units.h"

namespace lakesift {
namespace {

constexpr int kMaxDigits = 38;
constexpr Int128 kBeyondColumns = PowerOfTen(kMaxDigits);
constexpr std::int64_t kMaxExponent = 100'000'000'000'000'000;
// Doubles lie between 10^-324 and 10^309, and halfway points have at most 768 significant digits.
constexpr std::int64_t kBeyondDoubles = 400;
constexpr std::size_t kDecisiveDigits = 800;

bool TakeMinus(std::string_view& text) {
  const bool minus = text.starts_with('-');
  if (minus || text.starts_with('+')) text.remove_prefix(1);
  return minus;
}

std::string_view TakeDigits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, IsDigit));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<std::int64_t> ParseExponent(std::string_view text) {
  if (text.empty()) return 0;
  if (text.front() != 'e' && text.front() != 'E') return std::nullopt;
  text.remove_prefix(1);
  const bool negative = TakeMinus(text);
  const std::string_view digits = TakeDigits(text);
  if (digits.empty() || !text.empty()) return std::nullopt;
  std::int64_t exponent = 0;
  for (const char digit : digits) exponent = std::min(exponent * 10 + (digit - '0'), kMaxExponent);
  return negative ? -exponent : exponent;
}

}  // namespace

std::optional<ExactNumber> ExactNumber::Parse(std::string_view text) {
  ExactNumber number;
  number.negative_ = TakeMinus(text);
  const std::string_view whole = TakeDigits(text);
  std::string_view fraction;
  if (text.starts_with('.')) {
    text.remove_prefix(1);
    fraction = TakeDigits(text);
    if (whole.empty() && fraction.empty()) return std::nullopt;
  } else if (whole.empty()) {
    const bool infinite = EqualsIgnoreCase(text, "inf") || EqualsIgnoreCase(text, "infinity");
    if (!infinite && !EqualsIgnoreCase(text, "nan")) return std::nullopt;
    number.kind_ = infinite ? Kind::kInfinite : Kind::kNan;
    return number;
  }
  const std::optional<std::int64_t> exponent = ParseExponent(text);
  if (!exponent) return std::nullopt;

  std::string& digits = number.digits_;
  digits.append(whole).append(fraction);
  digits.erase(0, digits.find_first_not_of('0'));
  if (digits.empty()) return number;
  number.magnitude_ = std::ssize(digits) - std::ssize(fraction) + *exponent;
  number.exponent_saturated_ = std::abs(*exponent) == kMaxExponent;
  digits.resize(digits.find_last_not_of('0') + 1);
  return number;
}

ExactNumber ExactNumber::FromDouble(double value) {
  const bool whole = value == std::trunc(value);
  std::optional<ExactNumber> number =
      Parse(whole ? fmt::format("{:.0f}", value) : fmt::format("{}", value));
  LAKESIFT_CHECK(number.has_value());
  return *std::move(number);
}

ExactNumber::Floor ExactNumber::ScaledFloor(int scale) const {
  const int rank = Rank();
  if (rank == 0) return {};
  const std::int64_t whole_digits = magnitude_ + scale;
  if (!is_finite() || whole_digits > kMaxDigits) {
    return {rank < 0 ? -kBeyondColumns : kBeyondColumns, false};
  }
  Int128 whole = 0;
  for (std::int64_t i = 0; i < whole_digits; ++i) {
    whole = whole * 10 + (i < std::ssize(digits_) ? digits_[static_cast<std::size_t>(i)] - '0' : 0);
  }
  const bool exact = whole_digits >= std::ssize(digits_);
  return {negative_ ? -whole - (exact ? 0 : 1) : whole, exact};
}

template <typename Float>
Float ExactNumber::Round() const {
  using Limits = std::numeric_limits<Float>;
  if (kind_ == Kind::kNan) return Limits::quiet_NaN();
  // This stays if the number is out of range.
  Float size = kind_ == Kind::kInfinite || magnitude_ > 0 ? Limits::infinity() : 0;
  if (!digits_.empty() && std::abs(magnitude_) < kBeyondDoubles) {
    std::string text = "0.";
    text.append(digits_, 0, kDecisiveDigits);
    if (digits_.size() > kDecisiveDigits) text += '1';
    text.append("e").append(std::to_string(magnitude_));
    std::from_chars(text.data(), text.data() + text.size(), size);
  }
  return negative_ && size != 0 ? -size : size;
}

float ExactNumber::ToFloat() const { return Round<float>(); }
double ExactNumber::ToDouble() const { return Round<double>(); }

int ExactNumber::Rank() const {
  if (kind_ == Kind::kNan) return 3;
  if (kind_ == Kind::kInfinite) return negative_ ? -2 : 2;
  if (digits_.empty()) return 0;
  return negative_ ? -1 : 1;
}

std::partial_ordering operator<=>(const ExactNumber& a, const ExactNumber& b) {
  const int rank = a.Rank();
  if (rank != b.Rank() || std::abs(rank) != 1) return rank <=> b.Rank();
  if (a.exponent_saturated_ && b.exponent_saturated_) return std::partial_ordering::unordered;
  const std::strong_ordering size =
      a.magnitude_ != b.magnitude_ ? a.magnitude_ <=> b.magnitude_ : a.digits_ <=> b.digits_;
  return a.negative_ ? 0 <=> size : size;
}

}  // namespace lakesift
