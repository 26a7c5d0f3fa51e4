// The one scanner of decimal numbers. It reports how a number is spelled, and filters, imports,
// JSON and Java's casts each decide which spellings they accept. ExactNumber gives the value.
//
// The functions are inline because a JSON import calls them for every component of every vector.
#pragma once

#include <optional>
#include <string_view>

#include "base/text_scanner.h"

namespace lakesift {

// The parts of "-12.50e-3", pointing into the text. Any of them may be absent.
struct ScannedDecimal {
  char sign = 0;  // '+', '-' or 0.
  std::string_view whole;
  bool has_point = false;
  std::string_view fraction;
  std::string_view exponent;  // Its digits and any minus, but no plus.

  bool has_digits() const { return !whole.empty() || !fraction.empty(); }
  std::string_view exponent_digits() const {
    return exponent.substr(exponent.starts_with('-') ? 1 : 0);
  }
};

// Takes as much of a number as comes next, without a sign. An "e" that no digits follow is left.
inline ScannedDecimal TakeUnsignedDecimal(TextScanner& in, char point = '.') {
  ScannedDecimal number;
  number.whole = in.TakeDigits();
  number.has_point = in.Skip(point);
  number.fraction = in.TakeDigits();
  if (TextScanner ahead = in; ahead.TakeOneOf("eE") != 0) {
    const bool plus = ahead.Skip('+');
    const char* const start = ahead.rest().data();
    if (!plus) ahead.Skip('-');
    if (!ahead.TakeDigits().empty()) {
      number.exponent = {start, ahead.rest().data()};
      in = ahead;
    }
  }
  return number;
}

// Empty if `text` holds anything but those parts.
inline std::optional<ScannedDecimal> ScanDecimal(std::string_view text) {
  TextScanner in(text);
  const char sign = in.TakeOneOf("-+");
  ScannedDecimal number = TakeUnsignedDecimal(in);
  number.sign = sign;
  return in.AtEnd() ? std::optional(number) : std::nullopt;
}

}  // namespace lakesift
