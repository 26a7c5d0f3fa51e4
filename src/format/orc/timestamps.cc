#include "format/orc/timestamps.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <string>

#include "format/conform_array.h"
#include "types/units.h"

namespace lakesift {
namespace {

// In seconds since 1970. ORC counts from the start of 2015.
constexpr std::int64_t kOrcEpoch = 1'420'070'400;
constexpr std::int64_t kStartOf1900 = -2'208'988'800;
// No timestamp in milliseconds is farther from 1970.
constexpr std::int64_t kMostSeconds = std::numeric_limits<std::int64_t>::max() / 1000;

// By its name in Java, which may also be an offset such as "GMT+08:00".
std::optional<absl::TimeZone> FindZone(std::string_view name) {
  if (name.starts_with("Etc/")) {
    if (const auto bare = name.substr(4); bare == "UTC" || bare == "GMT") name = bare;
  }
  if (name.empty() || name == "UTC" || name == "GMT") return absl::UTCTimeZone();
  if (absl::Time midnight; absl::ParseTime("GMT%Ez", std::string(name), &midnight, nullptr) &&
                           name.find(':') != std::string_view::npos) {
    return absl::FixedTimeZone(static_cast<int>(-absl::ToUnixSeconds(midnight)));
  }
  // Abseil would take other names for paths, or for this machine's own zone.
  const bool is_name =
      name[0] >= 'A' && name[0] <= 'Z' && name.find_first_of({".:\0", 3}) == std::string_view::npos;
  absl::TimeZone zone;
  return is_name && absl::LoadTimeZone(std::string(name), &zone) ? std::optional(zone)
                                                                 : std::nullopt;
}

}  // namespace

OrcTimestamps::OrcTimestamps(const OrcNode& node, std::string_view writer_zone,
                             bool has_local_instants, std::string_view subject)
    : type_(node.type), subject_(subject), epoch_(kOrcEpoch) {
  const bool is_instant = node.kind == OrcKind::kInstant;
  if (is_instant && !has_local_instants) return;
  const auto zone = FindZone(writer_zone);
  if (!zone) {
    throw Unsupported(
        "{} was written in the time zone \"{}\", which this machine does not know: install tzdata, "
        "or set TZDIR",
        subject, writer_zone);
  }
  zone_ = *zone;
  is_utc_ = zone_ == absl::UTCTimeZone();
  if (!is_instant) epoch_ = absl::ToUnixSeconds(absl::FromCivil(absl::CivilYear(2015), zone_));
}

std::int64_t OrcTimestamps::Convert(std::int64_t stored_seconds, std::int64_t stored_nanos) const {
  // The low three bits count the zeros that were cut off. Arrow writes negative fractions.
  const int zeros = static_cast<int>(stored_nanos & 7);
  const Int128 nanos = (stored_nanos >> 3) * PowerOfTen(zeros == 0 ? 0 : zeros + 1);
  if (nanos <= -kNanosPerSecond || nanos >= kNanosPerSecond || stored_seconds > kMostSeconds ||
      stored_seconds < -kMostSeconds) {
    throw Corrupt("{} holds a value that is no {}", subject_, type_.ToString());
  }
  std::int64_t seconds = stored_seconds + epoch_;
  // Writers round the milliseconds before 1970 towards it.
  if (seconds < 0 && nanos >= kNanosPerMilli) --seconds;
  if (!is_utc_) seconds += OffsetAt(seconds);
  const Int128 value = FloorDivide(Int128{seconds} * kNanosPerSecond + nanos, NanosPerUnit(type_));
  if (value != static_cast<std::int64_t>(value)) ThrowMisfit(type_, subject_);
  return static_cast<std::int64_t>(value);
}

// As java.util.TimeZone has it, which takes today's standard time for all years before 1900.
std::int64_t OrcTimestamps::OffsetAt(std::int64_t seconds) const {
  if (seconds >= kStartOf1900) return zone_.At(absl::FromUnixSeconds(seconds)).offset;
  const auto in_month = [&](int month) {
    return zone_.At(absl::FromCivil(absl::CivilMonth(2100, month), zone_)).offset;
  };
  return std::min(in_month(1), in_month(7));
}

void RequireUnshifted(const OrcType& stored, const ColumnStats& stats, std::string_view subject) {
  // More than the two bounds are rounded by, and less than any zone's offset.
  constexpr std::int64_t kToleranceNanos = 10 * kNanosPerSecond;
  const auto is_shifted = [](std::optional<std::int64_t> millis, const Value& bound) {
    const auto* nanos = std::get_if<Int128>(&bound);
    if (!millis || nanos == nullptr) return false;
    const Int128 shift = Int128{*millis} * kNanosPerMilli - *nanos;
    return shift > kToleranceNanos || shift < -kToleranceNanos;
  };
  if (is_shifted(stored.least_millis, stats.min) || is_shifted(stored.most_millis, stats.max)) {
    throw Unsupported(
        "{} was shifted by its writer's time zone, which the file does not record: rewrite it with "
        "orc.timestamp-ltz.legacy.type = false",
        subject);
  }
}

}  // namespace lakesift
