// Numbers, booleans and missing values, as people write them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "types/schema.h"
#include "types/value.h"

namespace lakesift::ingest {

struct Number {
  std::string text;       // As C writes it: "-1234.5e3".
  bool fraction = false;  // It has a decimal mark or an exponent, or is infinite.
  bool is_code = false;   // "007" or "+4930": an identifier, which a number would alter.
  bool is_ambiguous =
      false;  // "(12)", "12-" or "123 456": a number only if others in its column are.
};

// Reads a number whose decimal mark is '.' or ',', and whose thousands may be grouped.
std::optional<Number> ReadNumber(std::string_view text, char decimal);

// The next four take numbers as C writes them. All but the first throw BadValue.
bool IsPlainNumber(std::string_view text);
double ToDouble(std::string_view text);
float ToFloat(std::string_view text);
// The exact value in an integer or DECIMAL column, unscaled.
Int128 ToExact(std::string_view text, const DataType& type);

// `true` and `false` in any case; if `loose`, also t, f, yes, no, y, n, 1 and 0.
std::optional<bool> ReadBoolean(std::string_view text, bool loose);

// "", "NA", "n/a", "NULL", "NaN", "#DIV/0!" and the like.
bool IsMissing(std::string_view text);

}  // namespace lakesift::ingest
