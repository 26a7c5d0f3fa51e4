#include "types/exact_number.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/errors.h"
#include "types/schema.h"
#include "types/units.h"

namespace lakesift {
namespace {

constexpr Int128 kBeyondColumns = PowerOfTen(kMaxDecimalDigits);
// Exponents saturate here, so that adding a count of digits to one cannot overflow.
constexpr std::int64_t kMaxExponent = 100'000'000'000'000'000;
// Doubles lie between 10^-324 and 10^309, and halfway points have at most 768 significant digits.
constexpr std::int64_t kBeyondDoubles = 400;
constexpr std::size_t kDecisiveDigits = 800;

std::int64_t SaturatedExponent(const ScannedDecimal& scanned) {
  std::int64_t exponent = 0;
  for (const char digit : scanned.exponent_digits()) {
    exponent = std::min(exponent * 10 + (digit - '0'), kMaxExponent);
  }
  return scanned.exponent.starts_with('-') ? -exponent : exponent;
}

}  // namespace

ExactNumber::ExactNumber(const ScannedDecimal& scanned) : negative_(scanned.sign == '-') {
  digits_.append(scanned.whole).append(scanned.fraction);
  digits_.erase(0, digits_.find_first_not_of('0'));
  if (digits_.empty()) return;
  const std::int64_t exponent = SaturatedExponent(scanned);
  magnitude_ = std::ssize(digits_) - std::ssize(scanned.fraction) + exponent;
  exponent_saturated_ = std::abs(exponent) == kMaxExponent;
  digits_.resize(digits_.find_last_not_of('0') + 1);
}

std::optional<ExactNumber> ExactNumber::Parse(std::string_view text) {
  if (const auto scanned = ScanDecimal(text); scanned && scanned->has_digits()) {
    return ExactNumber(*scanned);
  }
  TextScanner in(text);
  ExactNumber number;
  number.negative_ = in.TakeOneOf("+-") == '-';
  number.kind_ = in.SkipIgnoringCase("nan") ? Kind::kNan : Kind::kInfinite;
  in.Require(number.kind_ == Kind::kNan || in.SkipIgnoringCase("infinity") ||
             in.SkipIgnoringCase("inf"));
  return in.Finished() ? std::optional(number) : std::nullopt;
}

ExactNumber ExactNumber::FromDouble(double value) {
  const bool whole = value == std::trunc(value);
  std::optional<ExactNumber> number =
      Parse(whole ? fmt::format("{:.0f}", value) : fmt::format("{}", value));
  LAKESIFT_CHECK(number.has_value());
  return *std::move(number);
}

Int128 ExactNumber::ScaledWholePart(int scale) const {
  if (Rank() == 0) return 0;
  const std::int64_t whole_digits = magnitude_ + scale;
  if (!is_finite() || whole_digits > kMaxDecimalDigits) return kBeyondColumns;
  Int128 whole = 0;
  for (std::int64_t i = 0; i < whole_digits; ++i) {
    whole = whole * 10 + (i < std::ssize(digits_) ? digits_[static_cast<std::size_t>(i)] - '0' : 0);
  }
  return whole;
}

ExactNumber::Floor ExactNumber::ScaledFloor(int scale) const {
  const Int128 whole = ScaledWholePart(scale);
  if (whole == kBeyondColumns) return {Rank() < 0 ? -whole : whole, false};
  const bool exact = digits_.empty() || magnitude_ + scale >= std::ssize(digits_);
  return {negative_ ? -whole - (exact ? 0 : 1) : whole, exact};
}

Int128 ExactNumber::ScaledRound(int scale) const {
  Int128 whole = ScaledWholePart(scale);
  const std::int64_t first_dropped = magnitude_ + scale;
  if (whole < kBeyondColumns && first_dropped >= 0 && first_dropped < std::ssize(digits_) &&
      digits_[static_cast<std::size_t>(first_dropped)] >= '5') {
    ++whole;
  }
  return Rank() < 0 ? -whole : whole;
}

template <typename Float>
Float ExactNumber::Round() const {
  using Limits = std::numeric_limits<Float>;
  if (kind_ == Kind::kNan) return Limits::quiet_NaN();
  // from_chars leaves this as it is if the number is out of range.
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
