#include "companion/segment_head.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>

#include "base/byte_reader.h"
#include "base/byte_writer.h"
#include "vector/distance.h"
#include "vector/ivf_header.h"
#include "vector/rq_rotation.h"

namespace lakesift {
namespace {

constexpr std::string_view kMagic = "LKSFTSEG";
constexpr std::uint32_t kVersion = 1;
constexpr std::int64_t kHeaderBytes = 40;

static_assert(sizeof(ListEntry) == 36 && sizeof(RowRecord) == 20);

struct Section {
  std::int64_t offset = 0;
  std::uint32_t size = 0;
  std::uint32_t crc = 0;

  std::int64_t end() const { return offset + size; }
};

struct Header {
  Section sources;
  Section model;
};

template <typename T>
void AppendArray(std::string& out, const std::vector<T>& values) {
  out.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

template <typename T>
std::vector<T> ReadArray(ByteReader& in, std::size_t count, const char* what) {
  const ByteSpan bytes = in.ReadBytes(count * sizeof(T), what);
  std::vector<T> values(count);
  std::ranges::copy(bytes, reinterpret_cast<std::uint8_t*>(values.data()));
  return values;
}

std::string EncodeSources(const SegmentHead& head) {
  std::string out;
  AppendLe(out, MetricCode(head.metric));
  AppendLe(out, static_cast<std::uint32_t>(head.dimension));
  AppendLe(out, head.rows);
  AppendLe(out, static_cast<std::uint32_t>(head.sources.size()));
  for (const SegmentSource& source : head.sources) {
    AppendLe(out, static_cast<std::uint32_t>(source.name.size()));
    out += source.name;
    AppendLe(out, source.size);
    AppendLe(out, source.range.begin.value);
    AppendLe(out, source.range.end.value);
  }
  return out;
}

std::string EncodeModel(const SegmentHead& head) {
  std::string out;
  for (const float value : {head.scale, head.typical_norm, head.concentration})
    AppendLe(out, value);
  for (const float caution : head.cautions.by_filter) AppendLe(out, caution);
  AppendLe(out, head.cautions.unusual);
  AppendLe(out, head.ids_crc);
  AppendLe(out, static_cast<std::uint32_t>(head.centroid_scales.size()));
  AppendLe(out, static_cast<std::uint32_t>(head.lists.size()));
  AppendArray(out, head.mean);
  AppendArray(out, head.centroid_scales);
  AppendArray(out, head.centroids);
  AppendArray(out, head.lists);
  AppendArray(out, head.sample);
  return out;
}

// A generous guess, from how builds size their lists. A small file is taken whole.
std::int64_t LikelyHeadBytes(std::int64_t file_size, std::size_t dimension) {
  constexpr std::int64_t kSmallFileBytes = 1 << 20;
  constexpr std::int64_t kLeastBytes = 512 << 10;
  constexpr double kListsPerRootOfRows = 3.25;
  if (file_size <= kSmallFileBytes) return file_size;
  const ListLayout layout{
      RqRotation::PaddedDimension(std::clamp<std::size_t>(dimension, 1, kMaxStoredDimension))};
  const double rows = static_cast<double>(file_size) * ListLayout::kGroupRows /
                      static_cast<double>(layout.BytesOf(ListLayout::kGroupRows));
  const std::size_t list_bytes =
      layout.width + sizeof(float) + sizeof(ListEntry) + SegmentHead::kSampledIds * sizeof(LocalId);
  return std::max(kLeastBytes, static_cast<std::int64_t>(kListsPerRootOfRows * std::sqrt(rows) *
                                                         static_cast<double>(list_bytes)));
}

Header ReadHeader(const FileReader& reader) {
  const Buffer<std::uint8_t> bytes = reader.Read(0, kHeaderBytes, "the header");
  ByteReader in(bytes, reader.path());
  const bool has_magic = AsText(in.ReadBytes(kMagic.size(), "the magic")) == kMagic;
  const auto version = in.ReadLe<std::uint32_t>("the version");
  Header header;
  for (Section* section : {&header.sources, &header.model}) {
    section->size = in.ReadLe<std::uint32_t>("a section's size");
    section->crc = in.ReadLe<std::uint32_t>("a section's checksum");
  }
  in.ReadBytes(8, "the reserved bytes");
  const std::uint32_t crc = Crc32(ByteSpan(bytes).first(in.position()));
  if (!has_magic || in.ReadLe<std::uint32_t>("the header's checksum") != crc)
    throw DamagedCompanion(reader.path(), "its header does not match its checksum");
  if (version != kVersion)
    throw Unsupported("{} has format version {}, not {}", reader.path(), version, kVersion);
  header.sources.offset = kHeaderBytes;
  header.model.offset = header.sources.end();
  return header;
}

Buffer<std::uint8_t> ReadSection(const FileReader& reader, Section section, const char* what) {
  Buffer<std::uint8_t> bytes = reader.Read(section.offset, section.size, what);
  if (Crc32(bytes) != section.crc)
    throw DamagedCompanion(reader.path(), fmt::format("{} does not match its checksum", what));
  return bytes;
}

SegmentHead ReadSources(const FileReader& reader, Section section) {
  const Buffer<std::uint8_t> bytes = ReadSection(reader, section, "the list of sources");
  ByteReader in(bytes, reader.path(), section.offset);
  SegmentHead head;
  head.metric = ReadMetric(in);
  head.dimension = ReadDimension(in);
  head.rows = in.ReadLe<std::int64_t>("the number of rows");
  RowId end;
  for (auto left = in.ReadLe<std::uint32_t>("the number of sources"); left > 0; --left) {
    SegmentSource source;
    source.name = AsText(in.ReadBytes(in.ReadLe<std::uint32_t>("a name's length"), "a name"));
    source.size = in.ReadLe<std::int64_t>("a source's size");
    source.range.begin.value = in.ReadLe<std::int64_t>("a source's first row");
    source.range.end.value = in.ReadLe<std::int64_t>("a source's end");
    if (source.range.begin < end || source.range.empty() || source.range.end.value > kRowIdLimit)
      throw in.Corrupt("the rows of its sources are out of order");
    end = source.range.end;
    head.sources.push_back(std::move(source));
  }
  if (head.sources.empty() || head.span().size() > SegmentHead::kMaxSpan || head.rows < 0 ||
      head.rows > head.span().size()) {
    throw in.Corrupt("its sources cannot hold its {} rows", head.rows);
  }
  return head;
}

void ReadModel(const FileReader& reader, Section section, SegmentHead& head) {
  const Buffer<std::uint8_t> bytes = ReadSection(reader, section, "the description of lists");
  ByteReader in(bytes, reader.path(), section.offset);
  const auto read_positive = [&](float& value) {
    value = in.ReadLe<float>("a statistic");
    if (!std::isfinite(value) || value <= 0) throw in.Corrupt("a statistic is {}", value);
  };
  for (float* value : {&head.scale, &head.typical_norm, &head.concentration}) read_positive(*value);
  std::ranges::for_each(head.cautions.by_filter, read_positive);
  read_positive(head.cautions.unusual);
  head.ids_crc = in.ReadLe<std::uint32_t>("the checksum of the ids");
  const std::size_t centroids = in.ReadLe<std::uint32_t>("the number of centroids");
  const std::size_t lists = in.ReadLe<std::uint32_t>("the number of lists");
  head.mean = ReadArray<float>(in, head.dimension, "the mean");
  head.centroid_scales = ReadArray<float>(in, centroids, "the centroids' scales");
  head.centroids = ReadArray<std::int8_t>(in, centroids * head.layout().width, "the centroids");
  head.lists = ReadArray<ListEntry>(in, lists, "the lists");
  if (!in.done())
    head.sample = ReadArray<LocalId>(in, lists * SegmentHead::kSampledIds, "the sample");
  if (std::ranges::any_of(head.sample, [&](LocalId id) {
        return static_cast<std::uint32_t>(id) >= head.span().size();
      }))
    throw in.Corrupt("a sampled row is outside its sources");
  std::int64_t rows = 0;
  std::uint32_t last = 0;
  for (const ListEntry& list : head.lists) {
    rows += list.rows;
    const std::uint32_t step = list.centroid - std::exchange(last, list.centroid);
    if (list.centroid >= centroids || step > 1 ||
        !AllFinite(std::bit_cast<std::array<float, sizeof(ListStats) / 4>>(list.stats))) {
      throw in.Corrupt("a list has no centroid, or no statistics");
    }
  }
  if (lists == 0 || rows != head.rows || !AllFinite(head.mean) || !AllFinite(head.centroid_scales))
    throw in.Corrupt("its lists do not describe its {} rows", head.rows);
}

}  // namespace

Error DamagedCompanion(std::string_view path, std::string_view how) {
  return Corrupt("{} is damaged: {}. Remove that file, and build the index again to replace it",
                 path, how);
}

ListLayout SegmentHead::layout() const { return {RqRotation::PaddedDimension(dimension)}; }

std::size_t SegmentHead::bytes() const {
  std::size_t total = (mean.size() + centroid_scales.size()) * sizeof(float) + centroids.size() +
                      lists.size() * sizeof(ListEntry) + sample.size() * sizeof(LocalId);
  for (const SegmentSource& source : sources) total += sizeof(source) + source.name.size();
  return total;
}

std::string EncodeSegmentHead(const SegmentHead& head) {
  const std::array sections = {EncodeSources(head), EncodeModel(head)};
  std::string out(kMagic);
  AppendLe(out, kVersion);
  for (const std::string& section : sections) {
    LAKESIFT_CHECK(section.size() <= UINT32_MAX);
    AppendLe(out, static_cast<std::uint32_t>(section.size()));
    AppendLe(out, Crc32(AsBytes(section)));
  }
  AppendLe(out, std::uint64_t{0});
  AppendLe(out, Crc32(AsBytes(out)));
  return out + sections[0] + sections[1];
}

StoredHead ReadSegmentHead(const File& file, Context& context, std::size_t likely_dimension) {
  const FileReader start =
      file.Open(context).ReadAhead(0, LikelyHeadBytes(file.size(), likely_dimension));
  const Header header = ReadHeader(start);
  const FileReader reader = start.ReadAhead(0, header.model.end());
  StoredHead stored{ReadSources(reader, header.sources), header.model.end()};
  ReadModel(reader, header.model, stored.head);
  return stored;
}

}  // namespace lakesift
