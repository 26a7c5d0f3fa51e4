#include "base/row_ranges.h"

#include <array>
#include <cstdint>
#include <string>

#include "base/byte_writer.h"

namespace lakesift {
namespace {

// Fixed by the format: https://github.com/RoaringBitmap/RoaringFormatSpec
constexpr std::int64_t kContainerValues = 1 << 16;
constexpr std::uint32_t kCookieWithRuns = 12347;
// Up to this many ranges are added faster than a container is parsed.
constexpr std::size_t kFewRanges = 8;

// The part of the ranges that lies in one container. CRoaring has no call that imports runs, so
// they go through its portable serialisation.
RowSet ContainerOf(std::span<const RowRange> ranges, RowRange container) {
  std::vector<std::array<std::uint16_t, 2>> runs(ranges.size());  // Start, and length less one.
  std::int64_t count = 0;
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    const RowRange run = ranges[i].Intersect(container);
    runs[i] = {static_cast<std::uint16_t>(run.begin - container.begin),
               static_cast<std::uint16_t>(run.size() - 1)};
    count += run.size();
  }
  const RowId origin{container.begin.value & -(std::int64_t{1} << 32)};
  std::string bytes;
  AppendLe(bytes, kCookieWithRuns);
  AppendLe<std::uint8_t>(bytes, 1);  // The one container is of runs.
  AppendLe(bytes, static_cast<std::uint16_t>((container.begin - origin) / kContainerValues));
  AppendLe(bytes, static_cast<std::uint16_t>(count - 1));
  AppendLe(bytes, static_cast<std::uint16_t>(runs.size()));
  bytes.append(reinterpret_cast<const char*>(runs.data()), std::span(runs).size_bytes());
  ByteReader in(AsBytes(bytes), "row ranges");
  return RowSet::ReadRoaring32(in, {origin, container.end});
}

}  // namespace

RowSet RowsOfRanges(std::span<const RowRange> ranges) {
  RowSet rows;
  while (!ranges.empty()) {
    const RowId first{ranges[0].begin.value & -kContainerValues};
    const RowRange container{first, first + kContainerValues};
    const std::span<const RowRange> inside(
        ranges.begin(), std::ranges::lower_bound(ranges, container.end, {}, &RowRange::begin));
    if (inside.size() <= kFewRanges) {
      for (const RowRange range : inside) rows.Add(range);
    } else {
      rows |= ContainerOf(inside, container);
      rows.Add(RowRange{container.end, inside.back().end});
    }
    ranges = ranges.subspan(inside.size());
  }
  return rows;
}

}  // namespace lakesift
