#include "ingest/base64_floats.h"

#include <arrow/util/base64.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>

#include "base/ascii.h"
#include "base/text.h"
#include "ingest/bad_value.h"
#include "ingest/scalar_text.h"

namespace lakesift::ingest {
namespace {

// No embedding comes near this, and over a third of all 32-bit patterns are beyond it.
constexpr float kLargestComponent = 1e9F;

// Python prints bytes as b'...'.
std::string_view Unwrapped(std::string_view text) {
  text = Trim(text);
  const bool is_wrapped = text.size() > 2 && text.starts_with("b'") && text.ends_with('\'');
  return is_wrapped ? text.substr(2, text.size() - 3) : text;
}

}  // namespace

std::size_t CountBase64Floats(std::string_view text) {
  text = Unwrapped(text);
  if (text.size() % 4 != 0) return 0;
  for (int padding = 0; padding < 2 && text.ends_with('='); ++padding) text.remove_suffix(1);
  const auto is_digit = [](char c) { return IsLetter(c) || IsDigit(c) || c == '+' || c == '/'; };
  const std::size_t bytes = text.size() * 3 / 4;
  if (bytes % sizeof(float) != 0 || !std::ranges::all_of(text, is_digit)) return 0;
  return IsPlainNumber(text) ? 0 : bytes / sizeof(float);
}

std::vector<float> ReadBase64Floats(std::string_view text) {
  const std::string bytes = arrow::util::base64_decode(Unwrapped(text));
  std::vector<float> values(bytes.size() / sizeof(float));
  std::memcpy(values.data(), bytes.data(), values.size() * sizeof(float));
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (std::abs(values[i]) <= kLargestComponent) continue;
    throw BadValue("{} is not a vector of float32 in base64, since value {} would be {}",
                   Excerpt(text), i + 1, values[i]);
  }
  return values;
}

}  // namespace lakesift::ingest
