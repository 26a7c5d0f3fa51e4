#include "format/orc/column.h"

#include <algorithm>
#include <cmath>

#include "format/array_buffer.h"
#include "format/conform_array.h"
#include "format/orc/excerpt.h"
#include "format/orc/timestamps.h"
#include "types/arrow_types.h"
#include "types/units.h"

namespace lakesift {
namespace {

// Of the pieces that a large row group is cut into. Each costs a walk over the blocks before it.
constexpr double kPieceBytes = 256 << 10;
// A row group is cut up only if this share of it is in streams that can be skipped undecoded.
constexpr double kLeastPlainShare = 0.9;

// By the footer's statistics.
double DecodedBytes(const OrcMetadata& metadata, std::span<const OrcNode> nodes) {
  double bytes = 0;
  for (const OrcNode& node : nodes) {
    if (node.kind == OrcKind::kStruct) continue;
    const bool has_offsets = !node.type.is_scalar() || IsBytes(node.type);
    const std::size_t width =
        has_offsets ? sizeof(std::int32_t)
                    : WithStorageType(node.type.kind, [](auto value) { return sizeof(value); });
    const OrcType& stored = metadata.types[node.column];
    bytes += stored.values * static_cast<double>(width) + stored.string_bytes;
  }
  return bytes;
}

struct StoredBytes {
  double all = 0;
  double plain = 0;
};

StoredBytes StoredBytesOf(const StripeIndex& stripe, std::size_t group) {
  StoredBytes bytes;
  for (const IndexedColumn& column : stripe.columns) {
    for (const IndexedStream& stream : column.streams) {
      if (stream.is_dictionary) continue;
      const std::int64_t end =
          group < stream.starts.size() ? stream.starts[group].offset : stream.range.size;
      const auto size = static_cast<double>(end - stream.StartOf(group).offset);
      bytes.all += size;
      if (stream.coding == StreamCoding::kPlain) bytes.plain += size;
    }
  }
  return bytes;
}

}  // namespace

OrcColumn::OrcColumn(const StoredColumn& column, Context& context)
    : file_(column.file), field_(column.field) {
  for (const Field* parent : column.parents) parents_.push_back(*parent);
  subject_ = ColumnSubject(file_.path(), parents_, field_);
  ToArrowType(field_.type);  // Refuses the types that cannot be read.
  const FileReader reader = file_.Open(context);
  const auto metadata = OrcMetadata::Of(file_, reader, context);
  if (metadata->row_count != column.row_count) {
    throw Corrupt("{} has {} rows, but its manifest says {}", file_.path(), metadata->row_count,
                  column.row_count);
  }
  nodes_ = MatchOrcColumns(*metadata, column, subject_);
  if (is_absent()) return;
  compression_ = metadata->compression;
  has_local_instants_ =
      metadata->is_from_java && (column.schema == nullptr ||
                                 column.schema->BoolOption("orc.timestamp-ltz.legacy.type", true));
  stripes_ = IndexStripes(reader, *metadata, nodes_);
  if (has_local_instants_ && nodes_.back().kind == OrcKind::kInstant && !stripes_.empty() &&
      stripes_.front().writer_zone.empty()) {
    RequireUnshifted(metadata->types[nodes_.back().column], column.stats, subject_);
  }
  const auto rows = static_cast<double>(std::max<std::int64_t>(column.row_count, 1));
  bytes_per_row_ =
      std::clamp(DecodedBytes(*metadata, nodes_) / rows, 1.0, static_cast<double>(kMaxArrayOffset));
  for (const StripeIndex& stripe : stripes_) Tile(stripe);
}

void OrcColumn::Tile(const StripeIndex& stripe) {
  const bool can_skip = !file_.is_remote() && compression_.skips_cheaply();
  for (std::size_t group = 0; group < stripe.group_count(); ++group) {
    const std::int64_t begin = stripe.FirstRowOf(group);
    const std::int64_t rows = std::min(stripe.group_rows, stripe.rows.end - begin);
    const StoredBytes stored = StoredBytesOf(stripe, group);
    const double bytes = std::max(bytes_per_row_ * static_cast<double>(rows), stored.all);
    std::int64_t pieces = 1;
    if (can_skip && bytes > Tiling::kMaxChunkBytes &&
        stored.plain > kLeastPlainShare * stored.all) {
      // The stored size bounds the count, whatever the statistics claim.
      const double most = std::min(static_cast<double>(rows), std::ceil(stored.all / 1024));
      pieces = static_cast<std::int64_t>(std::min(std::ceil(bytes / kPieceBytes), most));
    }
    for (std::int64_t piece = 1; piece <= pieces; ++piece)
      tiling_.AddPiece(begin + rows * piece / pieces, bytes / static_cast<double>(pieces));
  }
  tiling_.EndChunk();
}

const StripeIndex& OrcColumn::StripeOf(FileRange rows) const {
  LAKESIFT_CHECK(rows.begin < rows.end && rows.end <= ChunkAt(rows.begin).end);
  return *std::ranges::upper_bound(stripes_, rows.begin, {},
                                   [](const StripeIndex& stripe) { return stripe.rows.end; });
}

std::vector<ByteRange> OrcColumn::RangesOf(FileRange rows) const {
  const StripeIndex& stripe = StripeOf(rows);
  std::vector<ByteRange> ranges;
  for (const IndexedColumn& column : stripe.columns) {
    for (const IndexedStream& stream : column.streams) {
      const ByteRange range =
          stream.RangeOf(stripe.GroupOf(rows.begin), stripe.GroupOf(rows.end - 1), compression_);
      if (range.size > 0) ranges.push_back(range);
    }
  }
  return ranges;
}

std::shared_ptr<arrow::Array> OrcColumn::Read(FileRange rows, Context& context) const {
  const FileReader reader = file_.Open(context).ReadAhead(RangesOf(rows));
  const ExcerptSource source{reader,         compression_,        nodes_,
                             StripeOf(rows), has_local_instants_, subject_};
  return ConformNestedArray(ReadExcerpt(source, rows), parents_, field_, file_.path());
}

std::size_t OrcColumn::bytes() const {
  std::size_t total = sizeof(*this) + 2 * subject_.size() + tiling_.bytes() +
                      nodes_.size() * (sizeof(OrcNode) + sizeof(Field));
  for (const Field& parent : parents_) total += (1 + parent.type.children.size()) * sizeof(Field);
  for (const StripeIndex& stripe : stripes_) total += stripe.bytes();
  return total;
}

}  // namespace lakesift
