#include "ingest/date_text.h"

#include <array>
#include <chrono>
#include <utility>

#include "base/ascii.h"
#include "base/text.h"
#include "ingest/text_stream.h"
#include "types/units.h"

namespace lakesift::ingest {
namespace {

// Each method consumes what it matches. After a failure only `ok` means anything.
class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : rest_(text) {}

  bool Finished() const { return ok_ && rest_.empty(); }
  bool HasMore() const { return ok_ && !rest_.empty(); }

  bool Eat(std::string_view word) {
    if (!EqualsIgnoreCase(rest_.substr(0, word.size()), word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  std::int64_t Date(bool day_first) {
    int year = 0;
    int month = 0;
    int day = 0;
    if (CountDigits() == 4) {
      year = Digits(4, 4);
      const char mark = Mark("-/");
      month = Digits(1, 2);
      Mark({&mark, 1});
      day = Digits(1, 2);
    } else if (CountDigits() == 0) {
      month = MonthName();
      Mark(" ");
      day = Digits(1, 2);
      Eat(",");
      Mark(" ");
      year = Digits(4, 4);
    } else {
      day = Digits(1, 2);
      const char mark = Mark("-/. ");
      const bool named = CountDigits() == 0 || mark == ' ';
      month = named ? MonthName() : Digits(1, 2);
      if (!named && !day_first) std::swap(day, month);
      Mark({&mark, 1});
      year = Digits(4, 4);
    }
    const std::chrono::year_month_day date = std::chrono::year(year) / month / day;
    Require(date.ok());
    return ok_ ? std::chrono::sys_days(date).time_since_epoch().count() : 0;
  }

  std::int64_t Time() {
    std::int64_t hours = Digits(1, 2);
    Mark(":");
    const std::int64_t minutes = Digits(2, 2);
    std::int64_t seconds = 0;
    std::int64_t nanos = 0;
    if (Eat(":")) {
      seconds = Digits(2, 2);
      if (Eat(".") || Eat(",")) {
        std::size_t digits = CountDigits();
        for (nanos = Digits(1, 9); digits < 9; ++digits) nanos *= 10;
      }
    }
    const bool afternoon = Eat(" PM") || Eat("PM");
    if (afternoon || Eat(" AM") || Eat("AM")) {
      Require(hours >= 1 && hours <= 12);
      hours = hours % 12 + (afternoon ? 12 : 0);
    }
    Require(hours < 24 && minutes < 60 && seconds < 60);
    return ((hours * 60 + minutes) * 60 + seconds) * kNanosPerSecond + nanos;
  }

  // Nanoseconds ahead of UTC.
  std::int64_t Offset() {
    Eat(" ");
    if (Eat("Z") || Eat("UTC") || Eat("GMT")) return 0;
    const std::int64_t sign = Mark("+-") == '-' ? -1 : 1;
    const std::int64_t hours = Digits(2, 2);
    const std::int64_t minutes = Eat(":") || HasMore() ? Digits(2, 2) : 0;
    Require(hours <= 18 && minutes < 60);
    return sign * (hours * 60 + minutes) * 60 * kNanosPerSecond;
  }

  char Mark(std::string_view allowed) {
    Require(!rest_.empty() && allowed.find(rest_[0]) != std::string_view::npos);
    if (!ok_) return 0;
    const char mark = rest_[0];
    rest_.remove_prefix(1);
    return mark;
  }

 private:
  void Require(bool condition) { ok_ = ok_ && condition; }

  std::size_t CountDigits() const {
    std::size_t count = 0;
    while (count < rest_.size() && IsDigit(rest_[count])) ++count;
    return count;
  }

  int Digits(std::size_t fewest, std::size_t most) {
    const std::size_t count = std::min(CountDigits(), most);
    Require(count >= fewest);
    int value = 0;
    for (const char digit : rest_.substr(0, count)) value = value * 10 + (digit - '0');
    rest_.remove_prefix(count);
    return value;
  }

  int MonthName() {
    constexpr std::array<std::string_view, 12> kMonths = {
        "January", "February", "March",     "April",   "May",      "June",
        "July",    "August",   "September", "October", "November", "December"};
    int month = 1;
    for (const std::string_view name : kMonths) {
      if (Eat(name) || Eat(name.substr(0, 3))) return month;
      ++month;
    }
    Require(false);
    return 0;
  }

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace

std::optional<Moment> ReadMoment(std::string_view text, bool day_first) {
  DateScanner scanner(text);
  Moment moment{.days = scanner.Date(day_first)};
  if (scanner.HasMore()) {
    scanner.Eat(",");
    scanner.Mark("T ");
    moment.nanos = scanner.Time();
    moment.has_time = true;
  }
  if (scanner.HasMore()) {
    moment.nanos -= scanner.Offset();
    moment.zoned = true;
  }
  return scanner.Finished() ? std::optional(moment) : std::nullopt;
}

std::optional<std::int64_t> ReadTimeOfDay(std::string_view text) {
  DateScanner scanner(text);
  const std::int64_t nanos = scanner.Time();
  return scanner.Finished() ? std::optional(nanos) : std::nullopt;
}

}  // namespace lakesift::ingest
