#include "ingest/date_text.h"

#include "types/date_scanner.h"

namespace lakesift::ingest {
namespace {

constexpr int kMaxZoneHours = 18;

std::int64_t ExpectTimeOfDay(TextScanner& in) {
  const ScannedTime time = ExpectTime(in);
  in.Require(time.is_padded && time.fraction.size() <= kNanosecondDigits);
  in.Require(time.fraction_mark == 0 || !time.fraction.empty());
  return time.nanos;
}

}  // namespace

std::optional<DateTime> ReadDateTime(std::string_view text, bool day_first) {
  TextScanner in(text);
  DateTime result{.days = ExpectDate(in, day_first).days};
  if (in.ok() && !in.AtEnd()) {
    in.Skip(',');
    in.ExpectOneOf("T ");
    result.nanos = ExpectTimeOfDay(in);
    result.has_time = true;
  }
  if (in.ok() && !in.AtEnd()) {
    const ScannedZone zone = ExpectZone(in);
    in.Require(zone.hours <= kMaxZoneHours && !zone.has_seconds);
    result.nanos -= zone.nanos;
    result.zoned = true;
  }
  return in.Finished() ? std::optional(result) : std::nullopt;
}

std::optional<std::int64_t> ReadTimeOfDay(std::string_view text) {
  TextScanner in(text);
  const std::int64_t nanos = ExpectTimeOfDay(in);
  return in.Finished() ? std::optional(nanos) : std::nullopt;
}

}  // namespace lakesift::ingest
