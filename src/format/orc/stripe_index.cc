#include "format/orc/stripe_index.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <optional>
#include <utility>

#include "format/orc/protobuf.h"
#include "format/orc/runs.h"

namespace lakesift {
namespace {

using enum StreamKind;
using enum StreamCoding;

// Far more than a writer holds back for its next run.
constexpr std::int64_t kMostSkippedValues = 1 << 16;

// Those after kPresent, in the order in which a row index lists their positions.
std::vector<IndexedStream> StreamsOf(OrcKind kind, bool has_dictionary) {
  switch (kind) {
    case OrcKind::kStruct:
      return {};
    case OrcKind::kList:
    case OrcKind::kMap:
      return {{kLength, kRuns}};
    case OrcKind::kBoolean:
      return {{kData, kBitRuns}};
    case OrcKind::kFloat:
    case OrcKind::kDouble:
      return {{kData, kPlain}};
    case OrcKind::kDecimal:
      return {{kData, kPlain}, {kSecondary, kRuns}};
    case OrcKind::kTimestamp:
    case OrcKind::kInstant:
      return {{kData, kRuns}, {kSecondary, kRuns}};
    case OrcKind::kString:
    case OrcKind::kVarchar:
    case OrcKind::kChar:
    case OrcKind::kBinary:
      if (!has_dictionary) return {{kData, kPlain}, {kLength, kRuns}};
      return {{kData, kRuns}, {kLength, kRuns, true}, {kDictionaryData, kPlain, true}};
    default:
      return {{kData, kRuns}};
  }
}

// What a stripe's footer says of one column.
struct ListedColumn {
  std::optional<std::string_view> encoding;
  std::array<std::optional<ByteRange>, static_cast<std::size_t>(kRowIndex) + 1> streams;

  bool Has(StreamKind kind) const { return streams[static_cast<std::size_t>(kind)].has_value(); }
  ByteRange RangeOf(StreamKind kind) const {
    return streams[static_cast<std::size_t>(kind)].value_or(ByteRange());
  }
};

IndexedColumn MakeColumn(const OrcNode& node, const ListedColumn& listed, std::string_view path) {
  constexpr std::uint64_t kEncodings = 4;
  const auto [unused, encoding, dictionary_size] =
      ReadProtoIntegers<3>(listed.encoding.value_or(""), path);
  IndexedColumn column{.encoding = encoding, .row_index = listed.RangeOf(kRowIndex)};
  if (!listed.encoding || column.encoding >= kEncodings ||
      (column.has_dictionary() && !IsBytes(node.type)) ||
      dictionary_size > std::numeric_limits<std::int32_t>::max()) {
    throw Corrupt("{}: an ORC stripe has no valid encoding for column {}", path, node.column);
  }
  column.dictionary_size = static_cast<std::int64_t>(dictionary_size);
  column.streams = StreamsOf(node.kind, column.has_dictionary());
  // Even an empty one has positions in the row index.
  if (listed.Has(kPresent)) column.streams.insert(column.streams.begin(), {kPresent, kBitRuns});
  for (IndexedStream& stream : column.streams) stream.range = listed.RangeOf(stream.kind);
  return column;
}

StripeIndex ParseFooter(const OrcStripe& stripe, std::span<const OrcNode> nodes,
                        std::string_view path) {
  StripeIndex index{.rows = stripe.rows};
  std::map<std::uint64_t, ListedColumn> listed;
  for (const OrcNode& node : nodes) listed[node.column];
  std::int64_t offset = stripe.streams.offset;
  const auto add_stream = [&](std::string_view message) {
    const auto [unused, kind, column, size] = ReadProtoIntegers<4>(message, path);
    if (std::cmp_greater(size, stripe.streams.end() - offset))
      throw Corrupt("{}: an ORC stream of {} bytes does not fit its stripe", path, size);
    const ByteRange range{offset, static_cast<std::int64_t>(size)};
    const auto found = listed.find(column);
    if (found != listed.end() && kind < found->second.streams.size())
      found->second.streams[kind] = range;
    offset = range.end();
  };
  std::uint64_t encodings = 0;
  ForEachProtoField(stripe.footer, path, [&](const ProtoField& field) {
    if (field.number == 1) add_stream(field.bytes);
    if (field.number == 2) {
      if (const auto found = listed.find(encodings++); found != listed.end())
        found->second.encoding = field.bytes;
    }
    if (field.number == 3) index.writer_zone = field.bytes;
  });
  if (offset != stripe.streams.end())
    throw Corrupt("{}: the streams of an ORC stripe do not fill it", path);
  for (const OrcNode& node : nodes)
    index.columns.push_back(MakeColumn(node, listed[node.column], path));
  return index;
}

// Reads one row group's entry of a row index.
void AddStarts(std::string_view entry, OrcCompression compression, std::string_view path,
               IndexedColumn& column) {
  const auto require = [&](bool condition) {
    if (!condition) throw Corrupt("{}: an ORC row index does not match its streams", path);
  };
  std::array<std::uint64_t, 16> positions{};
  std::size_t count = 0;
  ForEachProtoField(entry, path, [&](const ProtoField& field) {
    if (field.number != 1) return;
    ForEachVarint(field, path, [&](std::uint64_t position) {
      require(count < positions.size());
      positions[count++] = position;
    });
  });
  std::size_t used = 0;
  const auto next = [&](std::int64_t most) {
    require(used < count && std::cmp_less_equal(positions[used], most));
    return static_cast<std::int64_t>(positions[used++]);
  };
  for (IndexedStream& stream : column.streams) {
    if (stream.is_dictionary) continue;
    StreamPosition start{.offset = next(stream.range.size)};
    require(stream.starts.empty() || start.offset >= stream.starts.back().offset);
    if (compression.kind != OrcCompression::kNone) start.skip_bytes = next(compression.block_bytes);
    if (stream.coding != kPlain) start.skip_values = next(kMostSkippedValues);
    if (stream.coding == kBitRuns) start.skip_values = 8 * start.skip_values + next(8);
    stream.starts.push_back(start);
  }
  require(used == count);
}

void ReadRowIndex(const FileReader& reader, OrcCompression compression, std::size_t groups,
                  IndexedColumn& column) {
  std::size_t entries = 0;
  const std::string index = ReadOrcMessage(reader, compression, column.row_index);
  ForEachProtoField(index, reader.path(), [&](const ProtoField& field) {
    if (field.number != 1) return;
    ++entries;
    if (entries > 1 && entries <= groups)
      AddStarts(field.bytes, compression, reader.path(), column);
  });
  if (entries != groups) {
    throw Corrupt("{}: an ORC row index has {} entries for {} row groups", reader.path(), entries,
                  groups);
  }
}

}  // namespace

ByteRange IndexedStream::RangeOf(std::size_t first, std::size_t last,
                                 OrcCompression compression) const {
  std::int64_t end = range.size;
  if (last < starts.size()) {
    const StreamPosition next = starts[last];
    // The group's last values are in the one or two runs that follow the next group's start.
    std::int64_t beyond = next.skip_bytes + (coding == kPlain ? 0 : 2 * kLongestRunBytes);
    if (compression.kind != OrcCompression::kNone && beyond > 0) {
      const std::int64_t block = std::max<std::int64_t>(compression.block_bytes, 1);
      // A writer may end a block early, and so need one more.
      const std::int64_t blocks = coding == kPlain ? 1 : (beyond + block - 1) / block + 1;
      beyond = blocks * (OrcCompression::kBlockHeaderBytes + block);
    }
    end = std::min(end, next.offset + beyond);
  }
  const std::int64_t begin = StartOf(first).offset;
  return {range.offset + begin, end - begin};
}

const IndexedStream* IndexedColumn::Find(StreamKind kind) const {
  const auto found = std::ranges::find(streams, kind, &IndexedStream::kind);
  return found == streams.end() ? nullptr : &*found;
}

std::size_t StripeIndex::bytes() const {
  std::size_t total =
      sizeof(*this) + writer_zone.size() + columns.capacity() * sizeof(IndexedColumn);
  for (const IndexedColumn& column : columns) {
    for (const IndexedStream& stream : column.streams)
      total += sizeof(stream) + stream.starts.capacity() * sizeof(StreamPosition);
  }
  return total;
}

std::vector<StripeIndex> IndexStripes(const FileReader& reader, const OrcMetadata& metadata,
                                      std::span<const OrcNode> nodes) {
  std::vector<StripeIndex> stripes;
  std::vector<ByteRange> row_indexes;
  for (const OrcStripe& stored : metadata.stripes) {
    StripeIndex& stripe = stripes.emplace_back(ParseFooter(stored, nodes, reader.path()));
    const bool is_indexed = metadata.row_index_stride > 0 &&
                            std::ranges::all_of(stripe.columns, [](const auto& column) {
                              return column.streams.empty() || column.row_index.size > 0;
                            });
    stripe.group_rows =
        is_indexed ? metadata.row_index_stride : stored.rows.end - stored.rows.begin;
    for (IndexedColumn& column : stripe.columns) {
      if (stripe.group_count() == 1 || column.streams.empty()) column.row_index = {};
      row_indexes.push_back(column.row_index);
    }
  }
  const FileReader ahead = reader.ReadAhead(row_indexes);
  for (StripeIndex& stripe : stripes) {
    for (IndexedColumn& column : stripe.columns) {
      if (column.row_index.size > 0)
        ReadRowIndex(ahead, metadata.compression, stripe.group_count(), column);
    }
  }
  return stripes;
}

}  // namespace lakesift
