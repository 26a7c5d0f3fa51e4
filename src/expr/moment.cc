#include "expr/moment.h"

#include <algorithm>

#include "base/text.h"
#include "types/date_scanner.h"
#include "types/units.h"

namespace lakesift {
namespace {

void AddSqlTime(TextScanner& in, Moment& moment) {
  const ScannedTime time = ExpectTime(in);
  in.Require(time.is_padded && !time.has_am_pm);
  in.Require(time.fraction_mark == (time.fraction.empty() ? '\0' : '.'));
  moment.nanos += time.nanos;
  moment.finer_digits = time.fraction.substr(std::min(kNanosecondDigits, time.fraction.size()));
  moment.finer_digits.resize(moment.finer_digits.find_last_not_of('0') + 1);
}

}  // namespace

std::optional<Moment> ParseMoment(std::string_view text, MomentForm form) {
  TextScanner in(Trim(text));
  Moment moment;
  if (form == MomentForm::kTime) {
    AddSqlTime(in, moment);
  } else {
    const ScannedDate date = ExpectDate(in);
    in.Require(date.is_iso);
    moment.nanos = Int128{date.days} * kNanosPerDay;
  }
  if (form == MomentForm::kTimestamp && !in.AtEnd()) {
    in.ExpectOneOf(" Tt");
    AddSqlTime(in, moment);
    const ScannedZone zone = in.AtEnd() ? ScannedZone() : ExpectZone(in);
    in.Require(!zone.is_gmt);
    moment.nanos -= zone.nanos;
  }
  return in.Finished() ? std::optional(moment) : std::nullopt;
}

}  // namespace lakesift
