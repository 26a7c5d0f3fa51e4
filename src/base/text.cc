#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <random>
#include <vector>

#include "base/ascii.h"

namespace lakesift {

std::string AsciiLower(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), ToLower);
  return lower;
}

bool EqualsIgnoreCase(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, ToLower, ToLower);
}

bool IsAnyOf(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words,
                             [&](std::string_view word) { return EqualsIgnoreCase(text, word); });
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\f\v";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string Quote(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char c : text) quoted.append(c == quote ? 2 : 1, c);
  return quoted + quote;
}

std::optional<bool> ParseBool(std::string_view text, bool loose) {
  if (IsAnyOf(text, {"true"}) || (loose && IsAnyOf(text, {"t", "yes", "y", "1"}))) return true;
  if (IsAnyOf(text, {"false"}) || (loose && IsAnyOf(text, {"f", "no", "n", "0"}))) return false;
  return std::nullopt;
}

std::optional<std::int64_t> ParseInt64(std::string_view text) {
  std::int64_t value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

std::optional<std::int64_t> ParseByteSize(std::string_view text) {
  text = Trim(text);
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto number = ParseInt64(text.substr(0, digits));
  if (!number) return std::nullopt;
  const std::string unit = AsciiLower(Trim(text.substr(digits)));
  if (unit.empty() || unit == "b" || unit == "bytes") return number;
  int shift = 0;
  for (const std::string prefix : {"kibi", "mebi", "gibi", "tebi"}) {
    shift += 10;
    const std::string letter = prefix.substr(0, 1);
    if (unit == letter || unit == letter + "b" || unit == letter + "ib" ||
        unit == prefix + "bytes") {
      if (*number > (INT64_MAX >> shift)) return std::nullopt;
      return *number << shift;
    }
  }
  return std::nullopt;
}

std::string WithCommas(std::int64_t number) { return fmt::to_string(fmt::group_digits(number)); }

std::string HumanBytes(std::int64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  constexpr std::array kUnits = {"kB", "MB", "GB", "TB", "PB", "EB"};
  double amount = static_cast<double>(bytes) / 1000;
  std::size_t unit = 0;
  for (; amount >= 999.95; ++unit) amount /= 1000;
  return fmt::format("{:.1f} {}", amount, kUnits[unit]);
}

std::size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> above(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const bool same = ToLower(a[i - 1]) == ToLower(b[j - 1]);
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (same ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

std::string SuggestClosest(std::string_view name, std::span<const std::string> candidates) {
  constexpr std::size_t kLongestName = 256;  // Edit distance takes quadratic time.
  if (name.size() > kLongestName) return {};
  const std::string* best = nullptr;
  std::size_t best_distance = std::max<std::size_t>(2, name.size() / 2) + 1;
  for (const std::string& candidate : candidates) {
    if (candidate.size() > kLongestName) continue;
    const std::size_t distance = EditDistance(name, candidate);
    if (distance < best_distance && distance < std::max(name.size(), candidate.size())) {
      best = &candidate;
      best_distance = distance;
    }
  }
  return best == nullptr ? std::string() : fmt::format("; did you mean \"{}\"?", *best);
}

std::string NewUuid() {
  std::random_device random;
  const std::array<std::uint32_t, 4> bits = {random(), random(), random(), random()};
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:04x}{:08x}", bits[0], bits[1] >> 16,
                     bits[1] & 0xFFF, 0x8000 | (bits[2] >> 18), bits[2] & 0xFFFF, bits[3]);
}

}  // namespace lakesift
