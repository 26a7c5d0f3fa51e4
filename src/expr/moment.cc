#include "expr/moment.h"

#include <chrono>

#include "base/ascii.h"
#include "base/text.h"
#include "types/units.h"

namespace lakesift {
namespace {

// Reads on after a mistake, so that callers check once, at the end.
class MomentReader {
 public:
  explicit MomentReader(std::string_view text) : rest_(Trim(text)) {}

  void ReadDate() {
    const std::chrono::year year(ReadNumber(4, 4, 9999));
    Expect('-');
    const std::chrono::month month(static_cast<unsigned>(ReadNumber(1, 2, 12)));
    Expect('-');
    const std::chrono::day day(static_cast<unsigned>(ReadNumber(1, 2, 31)));
    const std::chrono::year_month_day date(year, month, day);
    valid_ = valid_ && date.ok();
    if (!valid_) return;
    moment_.nanos += Int128{std::chrono::sys_days(date).time_since_epoch().count()} * kNanosPerDay;
  }

  void ReadTime() {
    AddSeconds(ReadNumber(1, 2, 23) * 3600);
    Expect(':');
    AddSeconds(ReadNumber(2, 2, 59) * 60);
    if (!Accept(':')) return;
    AddSeconds(ReadNumber(2, 2, 59));
    if (Accept('.')) ReadFraction();
  }

  void ReadTimestamp() {
    ReadDate();
    if (!Accept(' ') && !Accept('T') && !Accept('t')) return;
    ReadTime();
    Accept(' ');
    ReadOffset();
  }

  std::optional<Moment> Finish() {
    if (!valid_ || !rest_.empty()) return std::nullopt;
    return std::move(moment_);
  }

 private:
  bool Accept(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void Expect(char c) { valid_ = Accept(c) && valid_; }
  bool AtDigit() const { return !rest_.empty() && IsDigit(rest_.front()); }
  void AddSeconds(int seconds) { moment_.nanos += Int128{seconds} * kNanosPerSecond; }

  int ReadNumber(int min_digits, int max_digits, int max_value) {
    int value = 0;
    int digits = 0;
    for (; digits < max_digits && AtDigit(); ++digits, rest_.remove_prefix(1)) {
      value = value * 10 + (rest_.front() - '0');
    }
    valid_ = valid_ && digits >= min_digits && value <= max_value;
    return value;
  }

  void ReadFraction() {
    valid_ = valid_ && AtDigit();
    std::string& finer = moment_.finer_digits;
    for (std::int64_t unit = kNanosPerSecond / 10; AtDigit(); unit /= 10, rest_.remove_prefix(1)) {
      moment_.nanos += Int128{unit} * (rest_.front() - '0');
      if (unit == 0) finer += rest_.front();
    }
    finer.resize(finer.find_last_not_of('0') + 1);
  }

  void ReadOffset() {
    if (EqualsIgnoreCase(rest_, "z") || EqualsIgnoreCase(rest_, "utc")) rest_ = {};
    const bool west = Accept('-');
    if (!west && !Accept('+')) return;
    int seconds = ReadNumber(2, 2, 23) * 3600;
    if (Accept(':') || AtDigit()) seconds += ReadNumber(2, 2, 59) * 60;
    if (Accept(':')) seconds += ReadNumber(2, 2, 59);
    AddSeconds(west ? seconds : -seconds);
  }

  std::string_view rest_;
  Moment moment_;
  bool valid_ = true;
};

}  // namespace

std::optional<Moment> ParseDate(std::string_view text) {
  MomentReader reader(text);
  reader.ReadDate();
  return reader.Finish();
}

std::optional<Moment> ParseTime(std::string_view text) {
  MomentReader reader(text);
  reader.ReadTime();
  return reader.Finish();
}

std::optional<Moment> ParseTimestamp(std::string_view text) {
  MomentReader reader(text);
  reader.ReadTimestamp();
  return reader.Finish();
}

}  // namespace lakesift
