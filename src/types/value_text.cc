#include "types/value_text.h"

#include <fmt/format.h>

#include <charconv>
#include <chrono>
#include <cmath>

#include "types/units.h"

namespace lakesift {
namespace {

std::string TimeText(std::int64_t nanos) {
  const std::int64_t seconds = nanos / kNanosPerSecond;
  std::string text = fmt::format("{:02}:{:02}:{:02}.{:09}", seconds / 3600, seconds / 60 % 60,
                                 seconds % 60, nanos % kNanosPerSecond);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

template <typename T>
std::string FormatReal(T number) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "Infinity" : "-Infinity";
  const T magnitude = std::abs(number);
  const bool is_plain = number == 0 || (magnitude >= T{1} / 1000 && magnitude < T{10'000'000});
  std::string text(32, '\0');
  const auto format = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  text.resize(std::to_chars(text.data(), text.data() + text.size(), number, format).ptr -
              text.data());
  const std::size_t exponent = text.find('e');
  std::string result = text.substr(0, exponent);
  if (result.find('.') == std::string::npos) result += ".0";
  if (!is_plain) result += fmt::format("E{}", std::stoi(text.substr(exponent + 1)));
  return result;
}

}  // namespace

std::string DateText(Int128 days) {
  // The calendar repeats every 400 years, which keeps any date within std::chrono's range.
  constexpr int kDaysPerEra = 146'097;
  const Int128 era = FloorDivide(days, kDaysPerEra);
  const std::chrono::year_month_day date{
      std::chrono::sys_days(std::chrono::days(static_cast<int>(days - era * kDaysPerEra)))};
  return fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()) + 400 * era,
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
}

std::string TemporalText(Int128 value, const DataType& type) {
  if (type.kind == TypeKind::kDate) return DateText(value);
  if (type.kind == TypeKind::kTime)
    return TimeText(static_cast<std::int64_t>(value) * kNanosPerMilli);
  const Int128 days = FloorDivide(value, kNanosPerDay);
  return DateText(days) + " " + TimeText(static_cast<std::int64_t>(value - days * kNanosPerDay));
}

std::string JavaRealText(double value, const DataType& type) {
  return type.kind == TypeKind::kFloat ? FormatReal(static_cast<float>(value)) : FormatReal(value);
}

}  // namespace lakesift
