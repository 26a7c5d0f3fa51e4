#include "expr/moment.h"

#include <algorithm>

#include "base/text.h"
#include "types/date_scanner.h"

namespace lakesift {
namespace {

Moment ExpectSqlDate(TextScanner& in) {
  const ScannedDate date = ExpectDate(in);
  in.Require(date.is_iso);
  return {Int128{date.days} * kNanosPerDay};
}

void AddSqlTime(TextScanner& in, Moment& moment) {
  const ScannedTime time = ExpectTime(in);
  in.Require(time.is_padded && !time.has_am_pm);
  in.Require(time.fraction_mark == (time.fraction.empty() ? '\0' : '.'));
  moment.nanos += time.nanos;
  moment.finer_digits = time.fraction.substr(std::min(kNanosecondDigits, time.fraction.size()));
  moment.finer_digits.resize(moment.finer_digits.find_last_not_of('0') + 1);
}

}  // namespace

std::optional<Moment> ParseDate(std::string_view text) {
  TextScanner in(Trim(text));
  const Moment moment = ExpectSqlDate(in);
  return in.Finished() ? std::optional(moment) : std::nullopt;
}

std::optional<Moment> ParseTime(std::string_view text) {
  TextScanner in(Trim(text));
  Moment moment;
  AddSqlTime(in, moment);
  return in.Finished() ? std::optional(moment) : std::nullopt;
}

std::optional<Moment> ParseTimestamp(std::string_view text) {
  TextScanner in(Trim(text));
  Moment moment = ExpectSqlDate(in);
  if (!in.AtEnd()) {
    in.ExpectOneOf(" Tt");
    AddSqlTime(in, moment);
  }
  if (!in.AtEnd()) {
    const ScannedZone zone = ExpectZone(in);
    in.Require(!zone.is_gmt);
    moment.nanos -= zone.nanos;
  }
  return in.Finished() ? std::optional(moment) : std::nullopt;
}

}  // namespace lakesift
