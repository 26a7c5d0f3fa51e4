// Decimal numbers of any size, as text spells them. Arrow's decimals will not do: a literal or a
// cell may have more digits than they hold. No cost depends on the size of an exponent.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "types/decimal_scanner.h"
#include "types/value.h"

namespace lakesift {

class ExactNumber {
 public:
  struct Floor {
    Int128 value = 0;
    bool exact = true;
  };

  ExactNumber() = default;
  explicit ExactNumber(const ScannedDecimal& scanned);

  // A signed decimal with an optional exponent, or NaN, Inf or Infinity in any case.
  static std::optional<ExactNumber> Parse(std::string_view text);
  // A whole double exactly, and any other as the shortest decimal that reads back as it.
  static ExactNumber FromDouble(double value);

  void Negate() { negative_ = !negative_; }
  bool is_finite() const { return kind_ == Kind::kFinite; }
  // A finite number's absolute value is 0.<significant_digits> times 10^magnitude.
  const std::string& significant_digits() const { return digits_; }
  std::int64_t magnitude() const { return magnitude_; }

  // This times 10^scale, rounded down. It saturates at -10^38 and 10^38, which no column holds, and
  // NaN gives the latter.
  Floor ScaledFloor(int scale) const;
  // The same, but rounded to nearest, with halves away from zero.
  Int128 ScaledRound(int scale) const;
  // Rounded once, to nearest, as IEEE 754 does.
  float ToFloat() const;
  double ToDouble() const;

  // NaN equals NaN and is above every number. Unordered only if both exponents are beyond 10^17.
  friend std::partial_ordering operator<=>(const ExactNumber& a, const ExactNumber& b);

 private:
  enum class Kind : std::uint8_t { kFinite, kInfinite, kNan };

  // -2 for minus infinity up to 2 for infinity, then 3 for NaN.
  int Rank() const;
  // The absolute value of this times 10^scale, without its fraction. It saturates at 10^38.
  Int128 ScaledWholePart(int scale) const;
  template <typename Float>
  Float Round() const;

  // The value is 0.<digits_> times 10^magnitude_.
  Kind kind_ = Kind::kFinite;
  bool negative_ = false;
  bool exponent_saturated_ = false;
  std::int64_t magnitude_ = 0;
  std::string digits_;  // No leading or trailing zero, so empty for zero.
};

}  // namespace lakesift
