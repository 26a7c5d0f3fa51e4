#include "vector/ivf_header.h"

#include <algorithm>
#include <array>

#include "io/cache.h"
#include "vector/diskann_file.h"
#include "vector/distance.h"

namespace lakesift {
namespace {

constexpr std::array kMetricsByCode = {Metric::kL2, Metric::kInnerProduct, Metric::kCosine};

struct HeaderPlaces {
  VindexMagic magic;
  std::size_t dimension;
  std::size_t metric;
};

constexpr std::array<HeaderPlaces, 5> kPlaces = {{{VindexMagic::kFlat, 8, 16},
                                                  {VindexMagic::kSq, 8, 16},
                                                  {VindexMagic::kPq, 8, 28},
                                                  {VindexMagic::kRq, 8, 20},
                                                  {VindexMagic::kDiskAnn, 16, 20}}};

VindexHeader LoadHeader(const File& file, Context& context) {
  // The rest of the longest header then needs no request of its own.
  const FileReader reader = file.Open(context).ReadAhead(0, kDiskAnnHeaderBytes);
  const auto bytes = reader.Read(0, kIvfHeaderBytes, "the header");
  ByteReader in(bytes, file.path());
  VindexHeader header{.magic = in.ReadLe<VindexMagic>("the magic")};
  const auto* places = std::ranges::find(kPlaces, header.magic, &HeaderPlaces::magic);
  if (places == kPlaces.end()) throw in.Corrupt("it does not start as a vector index does");
  header.known_version = in.ReadLe<std::uint32_t>("the version") == kIvfVersion;
  if (!header.known_version) return header;
  ByteReader dimension = in.SliceAt(places->dimension, 4, "the dimension");
  header.dimension = ReadDimension(dimension);
  ByteReader metric = in.SliceAt(places->metric, 4, "the metric");
  header.metric = ReadMetric(metric);
  if (header.magic == VindexMagic::kDiskAnn) {
    in.ReadBytes(4, "the header's size");
    header.unknown_flags = in.ReadLe<std::uint32_t>("the flags") & ~kDiskAnnKnownFlags;
    // Else a damaged dimension would be blamed on the query.
    if (header.is_searchable()) CheckDiskAnnHeader(reader);
  }
  return header;
}

}  // namespace

VindexHeader ReadVindexHeader(const File& file, Context& context) {
  return *Cache::Global().GetOrLoad<VindexHeader>({file.id()}, context,
                                                  [&] { return LoadHeader(file, context); });
}

std::uint32_t MetricCode(Metric metric) {
  return static_cast<std::uint32_t>(std::ranges::find(kMetricsByCode, metric) -
                                    kMetricsByCode.begin());
}

Metric ReadMetric(ByteReader& in) {
  const auto code = in.ReadLe<std::uint32_t>("the metric");
  if (code >= kMetricsByCode.size()) throw in.Corrupt("there is no metric {}", code);
  return kMetricsByCode[code];
}

std::size_t ReadDimension(ByteReader& in) {
  const auto dimension = in.ReadLe<std::int32_t>("the dimension");
  if (dimension < 1 || dimension > kMaxStoredDimension)
    throw in.Corrupt("the dimension is {}, not from 1 to {}", dimension, kMaxStoredDimension);
  return dimension;
}

std::size_t ReadListCount(ByteReader& in) {
  const auto count = in.ReadLe<std::int32_t>("the number of lists");
  if (count < 1) throw in.Corrupt("the number of lists is {}", count);
  return count;
}

void ExpectU32(ByteReader& in, std::uint32_t expected, const char* what) {
  const auto value = in.ReadLe<std::uint32_t>(what);
  if (value != expected) throw in.Corrupt("{} is {}, not {}", what, value, expected);
}

void ExpectZerosToEnd(ByteReader& in) {
  while (!in.done()) {
    if (in.ReadLe<std::uint8_t>("a reserved byte") != 0) throw in.Corrupt("a reserved byte is set");
  }
}

Buffer<float> ReadFiniteFloats(const FileReader& file, std::int64_t& offset, std::size_t count,
                               const char* what) {
  if (offset > file.size() ||
      count > static_cast<std::size_t>(file.size() - offset) / sizeof(float)) {
    throw Corrupt("{} is damaged: {} takes {} floats at byte {}, but the file has {} bytes",
                  file.path(), what, count, offset, file.size());
  }
  Buffer<float> values(count);
  // The table of lists follows, and is seldom larger than this.
  constexpr std::int64_t kFollowingBytes = 16 << 10;
  const auto size = static_cast<std::int64_t>(values.bytes());
  file.ReadAhead(offset, file.Holds({offset, size}) ? 0 : size + kFollowingBytes)
      .ReadInto(offset, {reinterpret_cast<std::uint8_t*>(values.data()), values.bytes()}, what);
  if (!AllFinite(values))
    throw Corrupt("{} is damaged: a value of {} is not finite", file.path(), what);
  offset += static_cast<std::int64_t>(values.bytes());
  return values;
}

}  // namespace lakesift
