#pragma once

#include <algorithm>
#include <cstddef>
#include <string_view>

#include "base/ascii.h"

namespace lakesift {

// A cursor that consumes a short text from the front. Skip... and Take... consume what is there, if
// anything. Expect... and Require also record a failure, so that a parser checks once, at its end.
class TextScanner {
 public:
  explicit TextScanner(std::string_view text) : rest_(text) {}

  std::string_view rest() const { return rest_; }
  bool AtEnd() const { return rest_.empty(); }
  bool ok() const { return ok_; }
  // Whether the whole text was consumed without a failure.
  bool Finished() const { return ok_ && AtEnd(); }

  bool Skip(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool SkipIgnoringCase(std::string_view word) {
    if (!std::ranges::equal(rest_.substr(0, word.size()), word, {}, ToLower, ToLower)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  // Returns the character, or 0 if none of `choices` comes next.
  char TakeOneOf(std::string_view choices) {
    for (const char c : choices) {
      if (Skip(c)) return c;
    }
    return 0;
  }

  std::string_view PeekDigits() const {
    return {rest_.begin(), std::ranges::find_if(rest_, [](char c) { return !IsDigit(c); })};
  }

  std::string_view TakeDigits() {
    const std::string_view digits = PeekDigits();
    rest_.remove_prefix(digits.size());
    return digits;
  }

  void Require(bool condition) { ok_ = ok_ && condition; }
  void Expect(char c) { Require(Skip(c)); }

  char ExpectOneOf(std::string_view choices) {
    const char c = TakeOneOf(choices);
    Require(c != 0);
    return c;
  }

  // Leaves any digits beyond `max_digits`, which is at most 9.
  int ExpectNumber(std::size_t min_digits, std::size_t max_digits) {
    const std::string_view digits = PeekDigits().substr(0, max_digits);
    Require(digits.size() >= min_digits);
    rest_.remove_prefix(digits.size());
    int value = 0;
    for (const char digit : digits) value = value * 10 + (digit - '0');
    return value;
  }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace lakesift
