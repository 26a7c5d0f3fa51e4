#include "format/parquet/column.h"

#include <arrow/util/key_value_metadata.h>
#include <parquet/metadata.h>
#include <parquet/properties.h>

#include <algorithm>
#include <cmath>

#include "base/blame_file.h"
#include "format/parquet/seal.h"
#include "io/thread_pool.h"

namespace lakesift {
namespace {

constexpr std::int64_t kTailBytes = 8;  // The footer's size, and the magic.
// The first read of a footer, whose size is not yet known. A larger footer takes a second.
constexpr std::int64_t kFooterGuess = 16 * 1024;
// The most that is read of the offset indexes of all columns, to spare each a request of its own.
constexpr std::int64_t kMostOffsetIndexBytes = 4 << 20;

struct Footer {
  static constexpr bool kProtected = true;

  // libparquet does not tell what a parsed footer takes, so this is an estimate.
  std::size_t bytes() const {
    constexpr std::size_t kColumnChunkBytes = 1024;
    constexpr std::size_t kColumnBytes = 1024;
    return metadata->size() + tail.bytes() +
           metadata->num_columns() *
               (kColumnBytes + kColumnChunkBytes * metadata->num_row_groups());
  }

  std::optional<std::int64_t> FirstOffsetIndex() const {
    if (metadata->num_row_groups() == 0 || metadata->num_columns() == 0) return std::nullopt;
    const auto index = metadata->RowGroup(0)->ColumnChunk(0)->GetOffsetIndexLocation();
    return index ? std::optional(index->offset) : std::nullopt;
  }

  std::shared_ptr<parquet::FileMetaData> metadata;
  bool is_sealed = false;
  Buffer<std::uint8_t> tail;  // Of a remote file: its last bytes, from its offset indexes on.
};

// The first request for a remote footer is to bring the offset indexes too, or all of a small file.
std::int64_t LikelyTailBytes(std::int64_t file_size, std::size_t columns) {
  constexpr std::int64_t kSmallFileBytes = 128 << 10;
  constexpr std::int64_t kMostBytes = 2 << 20;
  constexpr std::int64_t kBytesPerRowGroup = 16 << 20;
  constexpr std::int64_t kBytesPerColumnChunk = 256;
  constexpr std::int64_t kBytesPerIndexByte = 1024;
  const std::int64_t chunks = static_cast<std::int64_t>(columns) *
                              (1 + std::min(file_size / kBytesPerRowGroup, kMostBytes));
  const std::int64_t likely =
      kFooterGuess + chunks * kBytesPerColumnChunk + file_size / kBytesPerIndexByte;
  return file_size <= kSmallFileBytes ? file_size : std::min({likely, kMostBytes, file_size});
}

Footer ReadFooter(const FileReader& file, std::size_t columns) {
  const std::int64_t tail_size = LikelyTailBytes(file.size(), columns);
  const FileReader reader = file.ReadAhead(file.size() - tail_size, tail_size);
  const std::int64_t guess = std::max(kTailBytes, std::min(kFooterGuess, reader.size()));
  Buffer<std::uint8_t> bytes = reader.Read(reader.size() - guess, guess, "Parquet footer");
  ByteReader tail(ByteSpan(bytes).last(kTailBytes), reader.path(), reader.size() - kTailBytes);
  auto size = tail.ReadLe<std::uint32_t>("footer size");
  const std::string_view magic = AsText(tail.rest());
  if (magic == "PARE") throw Unsupported("{} is encrypted", reader.path());
  if (magic != "PAR1") throw Corrupt("{} does not end as a Parquet file does", reader.path());
  const std::int64_t needed = size + kTailBytes;
  const bool may_be_sealed = needed + kSealBytes <= reader.size();
  if (const std::int64_t wanted = needed + (may_be_sealed ? kSealBytes : 0); wanted > guess) {
    bytes = reader.Read(reader.size() - wanted, wanted, "Parquet footer");
  }
  const std::string_view seal =
      may_be_sealed ? AsText(ByteSpan(bytes).last(needed + kSealBytes).first(kSealBytes)) : "";
  const bool is_sealed = seal.starts_with(kSealMagic);
  if (is_sealed && seal != SealOf(ByteSpan(bytes).last(needed).first(size)))
    throw Corrupt("{}: the footer's checksum does not match", reader.path());
  Footer footer{parquet::FileMetaData::Make(bytes.end() - needed, &size), is_sealed};
  if (footer.metadata->is_encryption_algorithm_set()) {
    throw Unsupported("{} is encrypted", reader.path());
  }
  if (const auto first = footer.FirstOffsetIndex(); reader.is_remote() && first > 0) {
    const std::int64_t indexes = reader.size() - needed - *first;
    if (indexes > 0 && indexes <= kMostOffsetIndexBytes)
      footer.tail = reader.Read(*first, indexes + needed, "offset indexes");
  }
  return footer;
}

std::shared_ptr<const Footer> FooterOf(const File& file, const FileReader& reader,
                                       std::size_t columns, Context& context) {
  return Cache::Global().GetOrLoad<Footer>({file.id()}, context,
                                           [&] { return ReadFooter(reader, columns); });
}

// The row groups that are not empty.
std::vector<std::unique_ptr<parquet::RowGroupMetaData>> CheckedRowGroups(
    const parquet::FileMetaData& metadata, std::int64_t row_count, const std::string& path) {
  if (metadata.num_rows() != row_count) {
    throw Corrupt("{} has {} rows, but its manifest says {}", path, metadata.num_rows(), row_count);
  }
  std::vector<std::unique_ptr<parquet::RowGroupMetaData>> row_groups;
  std::int64_t left = row_count;
  for (int i = 0; i < metadata.num_row_groups() && left >= 0; ++i) {
    auto row_group = metadata.RowGroup(i);
    const std::int64_t rows = row_group->num_rows();
    left = rows < 0 ? -1 : left - rows;
    if (rows > 0) row_groups.push_back(std::move(row_group));
  }
  if (left != 0) throw Corrupt("{}: its row groups do not hold its {} rows", path, row_count);
  return row_groups;
}

double DecodedBytes(const ParquetLeaf& leaf) {
  double bytes = 0;
  for (const PageEntry& page : leaf.pages()) bytes += leaf.DecodedBytes(page);
  return bytes;
}

std::string SubjectOf(const File& file, const Field& field, std::span<const Field* const> parents) {
  std::string prefix;
  for (const Field* parent : parents) prefix += parent->name + ".";
  return fmt::format("{}: column \"{}{}\"", file.path(), prefix, field.name);
}

}  // namespace

ParquetColumn::ParquetColumn(File file, const Field& field, std::int64_t row_count,
                             Context& context, std::span<const Field> siblings,
                             std::span<const Field* const> parents)
    : file_(std::move(file)), subject_(SubjectOf(file_, field, parents)) {
  const FileReader opened = file_.Open(context);
  BlameFile(ErrorKind::kCorrupt, file_.path(), [&] {
    const auto footer = FooterOf(file_, opened, siblings.size(), context);
    const FileReader reader =
        opened.Knowing(opened.size() - std::ssize(footer->tail), {footer, &footer->tail});
    const auto stored_groups = CheckedRowGroups(*footer->metadata, row_count, file_.path());
    shape_ = ColumnShape(*footer->metadata->schema(), field, siblings, parents, subject_);
    if (shape_.root.is_absent) return;
    for (std::int64_t first_row = 0; const auto& stored : stored_groups) {
      row_groups_.push_back({first_row});
      first_row += stored->num_rows();
    }
    ParallelFor(stored_groups.size(), [&](std::size_t i) {
      for (const int column : shape_.columns) {
        row_groups_[i].leaves.emplace_back(reader, file_.id(), *stored_groups[i], column,
                                           footer->is_sealed);
      }
    });
  });
  for (const RowGroup& row_group : row_groups_) Tile(row_group);
  bytes_per_row_ /= static_cast<double>(std::max<std::int64_t>(row_count, 1));
}

bool ParquetColumn::HasOffsetIndex(const File& file, std::size_t columns, Context& context) {
  return BlameFile(ErrorKind::kCorrupt, file.path(), [&] {
    return FooterOf(file, file.Open(context), columns, context)->FirstOffsetIndex().has_value();
  });
}

std::optional<std::string> ParquetColumn::ReadProperty(const File& file, const std::string& key,
                                                       Context& context) {
  return BlameFile(ErrorKind::kCorrupt, file.path(), [&] {
    const auto footer = FooterOf(file, file.Open(context), /*columns=*/1, context);
    const auto& properties = footer->metadata->key_value_metadata();
    const int index = properties != nullptr ? properties->FindKey(key) : -1;
    return index >= 0 ? std::optional(properties->value(index)) : std::nullopt;
  });
}

// Cuts a row group into chunks and pieces at the page edges of its largest leaf, so that none of
// those pages is decompressed twice.
void ParquetColumn::Tile(const RowGroup& row_group) {
  const ParquetLeaf& leaf = *std::ranges::max_element(row_group.leaves, {}, DecodedBytes);
  double all_leaves_bytes = 0;
  for (const ParquetLeaf& each : row_group.leaves) all_leaves_bytes += DecodedBytes(each);
  const double all_leaves_factor = all_leaves_bytes / DecodedBytes(leaf);
  bytes_per_row_ += all_leaves_bytes;

  for (const PageEntry& page : leaf.pages()) {
    const std::int64_t rows = page.row_count;
    if (rows == 0) continue;
    // A small page of dictionary indices may stand for many rows or bytes.
    const double bytes = leaf.DecodedBytes(page) * all_leaves_factor;
    const double excess =
        std::max(bytes / Tiling::kMaxChunkBytes, static_cast<double>(rows) / Tiling::kMaxChunkRows);
    const double stored_excess = std::max(1.0, leaf.PlainBytes(page) / Tiling::kMaxChunkBytes);
    const auto pieces = static_cast<std::int64_t>(
        std::clamp(std::ceil(excess / stored_excess), 1.0, static_cast<double>(rows)));
    const double piece_bytes = bytes / static_cast<double>(pieces);
    for (std::int64_t piece = 1; piece <= pieces; ++piece) {
      tiling_.AddPiece(row_group.first_row + page.first_row + rows * piece / pieces, piece_bytes);
    }
  }
  tiling_.EndChunk();
}

const ParquetColumn::RowGroup& ParquetColumn::RowGroupOf(FileRange rows) const {
  LAKESIFT_CHECK(rows.begin < rows.end && rows.end <= ChunkAt(rows.begin).end);
  return std::ranges::upper_bound(row_groups_, rows.begin, {}, &RowGroup::first_row)[-1];
}

std::vector<ByteRange> ParquetColumn::RangesOf(FileRange rows) const {
  const RowGroup& row_group = RowGroupOf(rows);
  std::vector<ByteRange> ranges;
  for (const ParquetLeaf& leaf : row_group.leaves)
    leaf.AppendRanges(rows.begin - row_group.first_row, rows.end - row_group.first_row, ranges);
  return ranges;
}

std::shared_ptr<arrow::Array> ParquetColumn::Read(FileRange rows, Context& context) const {
  const RowGroup& row_group = RowGroupOf(rows);
  const FileReader reader = file_.Open(context);
  return BlameFile(ErrorKind::kCorrupt, file_.path(), [&] {
    std::vector<LeafRows> leaves;
    leaves.reserve(row_group.leaves.size());
    for (const ParquetLeaf& leaf : row_group.leaves) {
      leaves.push_back(
          leaf.Read(reader, rows.begin - row_group.first_row, rows.end - row_group.first_row));
    }
    return shape_.Assemble(leaves, subject_);
  });
}

std::size_t ParquetColumn::bytes() const {
  constexpr std::size_t kAllocationsBytes = 256;
  std::size_t total = sizeof(*this) + kAllocationsBytes + 2 * subject_.size() +
                      row_groups_.capacity() * sizeof(RowGroup) +
                      shape_.columns.size() * sizeof(ShapeNode) + tiling_.bytes();
  for (const RowGroup& row_group : row_groups_) {
    for (const ParquetLeaf& leaf : row_group.leaves) total += leaf.bytes();
  }
  return total;
}

}  // namespace lakesift
