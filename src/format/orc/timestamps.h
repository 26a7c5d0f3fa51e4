// Gives ORC's timestamps the values that Paimon means. Arrow's adapter cannot: it overflows outside
// the years 1678 to 2261, and needs a time zone database even for UTC.
#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <string_view>

#include "format/orc/shape.h"

namespace lakesift {

class OrcTimestamps {
 public:
  // `writer_zone` is a stripe's. If `has_local_instants`, zoned timestamps were taken for local
  // times of that zone: Java's orc.timestamp-ltz.legacy.type. Throws kUnsupported if the zone is
  // needed and unknown. The node and the subject must outlive this.
  OrcTimestamps(const OrcNode& node, std::string_view writer_zone, bool has_local_instants,
                std::string_view subject);

  // From the values of the column's two streams to the unit of its Arrow type, rounding down.
  std::int64_t Convert(std::int64_t stored_seconds, std::int64_t stored_nanos) const;

 private:
  std::int64_t OffsetAt(std::int64_t seconds) const;

  const DataType& type_;
  std::string_view subject_;
  absl::TimeZone zone_;
  bool is_utc_ = true;
  std::int64_t epoch_ = 0;
};

// For a column of local instants whose file records no zone, which is then taken for UTC. Throws
// kUnsupported if the manifest's bounds, which Java does not shift, show that it was another.
void RequireUnshifted(const OrcType& stored, const ColumnStats& stats, std::string_view subject);

}  // namespace lakesift
