#include "types/date_scanner.h"

#include <array>
#include <chrono>
#include <utility>

#include "types/units.h"

namespace lakesift {
namespace {

int ExpectMonthName(TextScanner& in) {
  constexpr std::array<std::string_view, 12> kMonths = {
      "January", "February", "March",     "April",   "May",      "June",
      "July",    "August",   "September", "October", "November", "December"};
  int month = 1;
  for (const std::string_view name : kMonths) {
    if (in.SkipIgnoringCase(name) || in.SkipIgnoringCase(name.substr(0, 3))) return month;
    ++month;
  }
  in.Require(false);
  return 0;
}

int ExpectMinutesOrSeconds(TextScanner& in, ScannedTime& time) {
  time.is_padded = time.is_padded && in.PeekDigits().size() == 2;
  return in.ExpectNumber(1, 2);
}

std::int64_t FractionToNanos(std::string_view digits) {
  std::int64_t nanos = 0;
  for (std::size_t i = 0; i < kNanosecondDigits; ++i) {
    nanos = nanos * 10 + (i < digits.size() ? digits[i] - '0' : 0);
  }
  return nanos;
}

std::int64_t ClockToNanos(TextScanner& in, int hours, int minutes, int seconds) {
  in.Require(hours < 24 && minutes < 60 && seconds < 60);
  return ((hours * 60 + minutes) * 60 + seconds) * kNanosPerSecond;
}

}  // namespace

ScannedDate ExpectDate(TextScanner& in, bool day_first) {
  ScannedDate date;
  int month = 0;
  int day = 0;
  if (const std::size_t leading_digits = in.PeekDigits().size(); leading_digits == 4) {
    date.year = in.ExpectNumber(4, 4);
    const char mark = in.ExpectOneOf("-/");
    date.is_iso = mark == '-';
    month = in.ExpectNumber(1, 2);
    in.Expect(mark);
    day = in.ExpectNumber(1, 2);
  } else if (leading_digits == 0) {
    month = ExpectMonthName(in);
    in.Expect(' ');
    day = in.ExpectNumber(1, 2);
    in.Skip(',');
    in.Expect(' ');
    date.year = in.ExpectNumber(4, 4);
  } else {
    day = in.ExpectNumber(1, 2);
    const char mark = in.ExpectOneOf("-/. ");
    const bool named = in.PeekDigits().empty() || mark == ' ';
    month = named ? ExpectMonthName(in) : in.ExpectNumber(1, 2);
    if (!named && !day_first) std::swap(day, month);
    in.Expect(mark);
    date.year = in.ExpectNumber(4, 4);
  }
  const std::chrono::year_month_day civil = std::chrono::year(date.year) / month / day;
  in.Require(civil.ok());
  if (in.ok()) date.days = std::chrono::sys_days(civil).time_since_epoch().count();
  return date;
}

ScannedTime ExpectTime(TextScanner& in) {
  ScannedTime time;
  int hours = in.ExpectNumber(1, 2);
  in.Expect(':');
  const int minutes = ExpectMinutesOrSeconds(in, time);
  int seconds = 0;
  time.has_seconds = in.Skip(':');
  if (time.has_seconds) {
    seconds = ExpectMinutesOrSeconds(in, time);
    time.fraction_mark = in.TakeOneOf(".,");
    if (time.fraction_mark != 0) time.fraction = in.TakeDigits();
  }
  const bool afternoon = in.SkipIgnoringCase(" PM") || in.SkipIgnoringCase("PM");
  time.has_am_pm = afternoon || in.SkipIgnoringCase(" AM") || in.SkipIgnoringCase("AM");
  if (time.has_am_pm) {
    in.Require(hours >= 1 && hours <= 12);
    hours = hours % 12 + (afternoon ? 12 : 0);
  }
  time.nanos = ClockToNanos(in, hours, minutes, seconds) + FractionToNanos(time.fraction);
  return time;
}

ScannedZone ExpectZone(TextScanner& in) {
  in.Skip(' ');
  if (in.SkipIgnoringCase("Z") || in.SkipIgnoringCase("UTC")) return {};
  if (in.SkipIgnoringCase("GMT")) return {.is_gmt = true};
  const int sign = in.ExpectOneOf("+-") == '-' ? -1 : 1;
  ScannedZone zone{.hours = in.ExpectNumber(2, 2)};
  const int minutes = in.Skip(':') || !in.AtEnd() ? in.ExpectNumber(2, 2) : 0;
  zone.has_seconds = in.Skip(':');
  const int seconds = zone.has_seconds ? in.ExpectNumber(2, 2) : 0;
  zone.nanos = sign * ClockToNanos(in, zone.hours, minutes, seconds);
  return zone;
}

}  // namespace lakesift
