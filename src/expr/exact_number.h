// Decimal numbers of any size. No cost depends on the size of an exponent.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "types/value.h"

namespace lakesift {

class ExactNumber {
 public:
  struct Floor {
    Int128 value = 0;
    bool exact = true;
  };

  // A signed decimal with an optional exponent, or NaN, Inf or Infinity in any case.
  static std::optional<ExactNumber> Parse(std::string_view text);
  // A whole double exactly, and any other as the shortest decimal that reads back as it.
  static ExactNumber FromDouble(double value);

  void Negate() { negative_ = !negative_; }
  bool is_finite() const { return kind_ == Kind::kFinite; }
  // A finite number's absolute value is 0.<significant_digits> times 10^magnitude.
  const std::string& significant_digits() const { return digits_; }
  std::int64_t magnitude() const { return magnitude_; }

  // Of this times 10^scale. Stops at -10^38 and 10^38, which no column holds; NaN is at the top.
  Floor ScaledFloor(int scale) const;
  // Rounded once, to nearest, as IEEE 754 does.
  float ToFloat() const;
  double ToDouble() const;

  // NaN equals NaN and is above every number. Unordered only if both exponents are beyond 10^17.
  friend std::partial_ordering operator<=>(const ExactNumber& a, const ExactNumber& b);

 private:
  enum class Kind : std::uint8_t { kFinite, kInfinite, kNan };

  // -2 for minus infinity up to 2 for infinity, then 3 for NaN.
  int Rank() const;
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
