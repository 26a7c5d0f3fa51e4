#include "format/parquet/leaf.h"

#include <parquet/metadata.h>
#include <parquet/page_index.h>
#include <parquet/schema.h>

#include <algorithm>

#include "io/thread_pool.h"

namespace lakesift {
namespace {

// The first read of a page header, whose size is not known in advance.
constexpr std::int64_t kHeaderWindow = 1024;
// The first read of a page's levels: a header, and the first block of a zstd frame.
constexpr std::int64_t kLevelsWindow = 132 * 1024;
// Without an offset index, each page is found from the header before it. To avoid a request for
// each page, a remote column is then read whole, this much at a time.
constexpr std::int64_t kRemoteWindow = 16 << 20;
// A header that does not parse within this is damaged.
constexpr std::int64_t kMaxHeaderBytes = 16 << 20;
// The most memory reserved on the word of the metadata. More is allocated as values are decoded.
constexpr double kMaxReservedBytes = 32 << 20;
// A read that was too short to parse is repeated at this many times the size.
constexpr std::int64_t kWindowGrowth = 16;
// A dictionary's mean entry may understate the rows' by at most this factor, even if every row
// holds the longest.
constexpr std::size_t kMaxSizeUnderestimate = 32;

// Parses something of unknown length, reading more each time that `parse` fails.
template <typename Parse>
auto ParseAt(const FileReader& reader, std::int64_t offset, std::int64_t first_size,
             std::int64_t max_size, const Parse& parse) {
  for (std::int64_t size = first_size;; size *= kWindowGrowth) {
    const Buffer<std::uint8_t> bytes = reader.Read(offset, std::min(size, max_size), "page");
    try {
      ByteReader in(bytes, reader.path(), offset);
      return parse(in);
    } catch (const Error&) {
      if (size >= max_size) throw;
    }
  }
}

// Reads a page that fills `in`.
PageHeader OpenPage(ByteReader in, bool lazily, PageReader& page_reader) {
  const PageHeader header = ReadPageHeader(in);
  if (std::cmp_not_equal(header.stored_bytes, in.remaining())) {
    throw in.Corrupt("a page claims {} bytes but has {}", header.stored_bytes, in.remaining());
  }
  if (header.checksum && *header.checksum != Crc32(in.rest())) {
    throw in.Corrupt("a page's checksum does not match");
  }
  page_reader.Open(header, in.rest(), lazily);
  return header;
}

std::int32_t RowsStartedBy(std::span<const LevelRun> runs) {
  std::int32_t rows = 0;
  for (const LevelRun& run : runs) rows += run.repetition == 0 ? run.count : 0;
  return rows;
}

bool StartsMidRow(std::span<const LevelRun> runs) {
  return !runs.empty() && runs[0].repetition != 0;
}

// Appends the levels of rows `begin` to `end` to `out`, and tells which values are theirs. `row` is
// the first that starts in `runs`.
EncodedValues SelectRows(std::span<const LevelRun> runs, int max_definition, std::int64_t row,
                         std::int64_t begin, std::int64_t end, std::vector<LevelRun>& out) {
  EncodedValues values;
  for (const LevelRun& run : runs) {
    std::int32_t skip = 0;
    std::int32_t take = 0;
    if (run.repetition == 0) {
      skip = static_cast<std::int32_t>(std::clamp<std::int64_t>(begin - row, 0, run.count));
      take = static_cast<std::int32_t>(std::clamp<std::int64_t>(end - row, 0, run.count)) - skip;
      row += run.count;
    } else if (row <= begin) {
      skip = run.count;
    } else if (row <= end) {
      take = run.count;
    }
    if (take > 0) out.push_back({take, run.repetition, run.definition});
    if (run.definition == max_definition) {
      values.count += run.count;
      values.skip += skip;
      values.take += take;
    }
  }
  return values;
}

}  // namespace

ParquetLeaf::ParquetLeaf(const FileReader& reader, const CacheOwner& file_id,
                         const parquet::RowGroupMetaData& row_group, int column, bool is_ours)
    : file_id_(file_id),
      stored_(*row_group.schema()->Column(column)),
      max_repetition_(row_group.schema()->Column(column)->max_repetition_level()),
      max_definition_(row_group.schema()->Column(column)->max_definition_level()),
      row_count_(row_group.num_rows()) {
  const auto chunk = row_group.ColumnChunk(column);
  compression_ = chunk->compression();
  offset_ = chunk->data_page_offset();
  if (chunk->has_dictionary_page() && chunk->dictionary_page_offset() > 0) {
    offset_ = std::min(offset_, chunk->dictionary_page_offset());
  }
  stored_bytes_ = chunk->total_compressed_size();
  plain_bytes_ = chunk->total_uncompressed_size();
  if (offset_ <= 0 || stored_bytes_ <= 0 || stored_bytes_ > reader.size() - offset_ ||
      plain_bytes_ <= 0 || chunk->num_values() < row_count_ || chunk->type() != stored_.physical ||
      (max_repetition_ == 0 && chunk->num_values() != row_count_)) {
    throw Corrupt("{}: the footer misdescribes a column", reader.path());
  }
  if (const auto index = chunk->GetOffsetIndexLocation()) {
    ReadOffsetIndex(reader, index->offset, index->length);
  } else {
    WalkHeaders(reader);
  }
  if (pages_.empty() || pages_[0].first_row != 0 || pages_[0].starts_mid_row ||
      pages_.back().first_row + pages_.back().row_count != row_count_) {
    throw Corrupt("{}: a column's pages do not hold its {} rows", reader.path(), row_count_);
  }
  const double levels_per_row =
      static_cast<double>(chunk->num_values()) / static_cast<double>(row_count_);
  row_bytes_ = levels_per_row * MeanValueBytes(reader, is_ours);
}

void ParquetLeaf::ReadOffsetIndex(const FileReader& reader, std::int64_t offset,
                                  std::int64_t size) {
  const Buffer<std::uint8_t> bytes = reader.Read(offset, size, "offset index");
  const auto index = parquet::OffsetIndex::Make(bytes.data(), static_cast<std::uint32_t>(size),
                                                parquet::ReaderProperties());
  const std::vector<parquet::PageLocation>& locations = index->page_locations();
  pages_.reserve(locations.size());
  std::int64_t lowest_offset = offset_;
  for (std::size_t i = 0; i < locations.size(); ++i) {
    const parquet::PageLocation& page = locations[i];
    const std::int64_t end_row =
        i + 1 < locations.size() ? locations[i + 1].first_row_index : row_count_;
    if (page.offset < lowest_offset || page.compressed_page_size <= 0 ||
        page.compressed_page_size > offset_ + stored_bytes_ - page.offset ||
        page.first_row_index < 0 || end_row < page.first_row_index ||
        end_row - page.first_row_index > INT32_MAX) {
      throw Corrupt("{}: an offset index is malformed", reader.path());
    }
    pages_.push_back({page.offset, page.compressed_page_size, page.first_row_index,
                      static_cast<std::int32_t>(end_row - page.first_row_index)});
    lowest_offset = page.offset + page.compressed_page_size;
  }
}

void ParquetLeaf::WalkHeaders(const FileReader& reader) {
  for (std::int64_t offset = offset_, end = offset_ + stored_bytes_; offset < end;) {
    const std::int64_t size = std::min(end - offset, reader.is_remote() ? kRemoteWindow : end);
    offset = ListPages(reader.ReadAhead(offset, size), offset, offset + size);
  }
  std::int64_t rows = 0;
  for (PageEntry& page : pages_) {
    page.first_row = rows;
    rows += page.row_count;
  }
}

std::int64_t ParquetLeaf::ListPages(const FileReader& reader, std::int64_t offset,
                                    std::int64_t stop) {
  std::vector<std::size_t> uncounted;
  for (const std::int64_t end = offset_ + stored_bytes_; offset < stop;) {
    const auto [header, header_bytes] = ParseAt(
        reader, offset, kHeaderWindow, std::min(end - offset, kMaxHeaderBytes), [](ByteReader& in) {
          const PageHeader parsed = ReadPageHeader(in);
          return std::pair(parsed, static_cast<std::int64_t>(in.position()));
        });
    const std::int64_t size = header_bytes + header.stored_bytes;
    if (size > end - offset || (!header.is_data() && offset != offset_)) {
      throw Corrupt("{}: the page at byte {} does not fit its column", reader.path(), offset);
    }
    if (header.is_data()) {
      if (max_repetition_ > 0 && header.kind == PageHeader::kDataV1) {
        uncounted.push_back(pages_.size());
      }
      pages_.push_back(
          {offset, size, 0, max_repetition_ > 0 ? header.row_count : header.level_count});
    }
    offset += size;
  }
  ParallelFor(uncounted.size(), [&](std::size_t i) { CountRows(reader, pages_[uncounted[i]]); });
  return offset;
}

// Counts rows from the repetition levels, which come first in the page. Dividing the count of
// values by a list's length would be cheaper, but wrong for lists of unequal lengths.
void ParquetLeaf::CountRows(const FileReader& reader, PageEntry& page) const {
  PageReader page_reader(compression_, plain_bytes_, reader.path());
  const std::vector<LevelRun> runs =
      ParseAt(reader, page.offset, page_reader.reads_prefixes() ? kLevelsWindow : page.size,
              page.size, [&](ByteReader& in) {
                const PageHeader header = ReadPageHeader(in);
                page_reader.Open(header, in.rest(), /*lazily=*/true);
                return page_reader.ReadRepetitions(max_repetition_);
              });
  page.row_count = RowsStartedBy(runs);
  page.starts_mid_row = StartsMidRow(runs);
}

double ParquetLeaf::MeanValueBytes(const FileReader& reader, bool is_ours) const {
  if (stored_.width != 0) return static_cast<double>(stored_.width);
  if (pages_[0].offset == offset_) return sizeof(std::int32_t);
  // Our pages are cut by their values' size, which then needs no request for the dictionary. One
  // that has few rows may be far over that size.
  constexpr std::int64_t kFewRowsPerPage = 16;
  if (is_ours && row_count_ >= kFewRowsPerPage * std::ssize(pages_))
    return static_cast<double>(kPageBytes * std::ssize(pages_)) / static_cast<double>(row_count_);
  const auto dictionary = Dictionary(reader);
  std::size_t longest = 0;
  for (std::size_t i = 0; i < dictionary->size(); ++i) {
    longest = std::max(longest, (*dictionary)[i].size());
  }
  const std::size_t mean = dictionary->data.size() / std::max<std::size_t>(1, dictionary->size());
  return static_cast<double>(sizeof(std::int32_t) +
                             std::max(mean, longest / kMaxSizeUnderestimate));
}

double ParquetLeaf::PlainBytes(const PageEntry& page) const {
  return static_cast<double>(page.size) * static_cast<double>(plain_bytes_) /
         static_cast<double>(stored_bytes_);
}

double ParquetLeaf::DecodedBytes(const PageEntry& page) const {
  return std::max(PlainBytes(page), page.row_count * row_bytes_);
}

// A damaged footer may give one page to columns of different widths.
CacheKey ParquetLeaf::DictionaryKey() const {
  return {file_id_, offset_, static_cast<std::int64_t>(stored_.width)};
}

std::shared_ptr<const LeafValues> ParquetLeaf::Dictionary(const FileReader& reader) const {
  return Cache::Global().GetOrLoad<LeafValues>(DictionaryKey(), [&] {
    const Buffer<std::uint8_t> bytes =
        reader.Read(offset_, pages_[0].offset - offset_, "dictionary");
    PageReader page_reader(compression_, plain_bytes_, reader.path());
    const PageHeader header = OpenPage({bytes, reader.path(), offset_}, false, page_reader);
    if (header.kind != PageHeader::kDictionary) {
      throw Corrupt("{}: a column lacks its dictionary", reader.path());
    }
    LeafValues entries(stored_.width);
    DecodeValues({page_reader.ReadValues(), parquet::Encoding::PLAIN, header.level_count, 0,
                  header.level_count},
                 stored_, nullptr, reader.path(), entries);
    return entries;
  });
}

std::span<const PageEntry> ParquetLeaf::PagesOf(std::int64_t begin, std::int64_t end) const {
  const auto first = std::ranges::partition_point(
      pages_, [&](const PageEntry& page) { return page.first_row + page.row_count <= begin; });
  auto last = std::ranges::partition_point(
      pages_, [&](const PageEntry& page) { return page.first_row < end; });
  // The last row may go on in later pages.
  while (last != pages_.end() && last->first_row == end &&
         (last->starts_mid_row || last->row_count == 0)) {
    ++last;
  }
  return {first, last};
}

void ParquetLeaf::AppendRanges(std::int64_t begin, std::int64_t end,
                               std::vector<ByteRange>& ranges) const {
  const std::span<const PageEntry> pages = PagesOf(begin, end);
  const std::int64_t offset = pages.front().offset;
  ranges.push_back({offset, pages.back().offset + pages.back().size - offset});
  // A writer gives up a dictionary that grows large, and most pages then do not need it.
  constexpr std::int64_t kLikelyNeededBytes = 256 << 10;
  const std::int64_t dictionary_bytes = pages_[0].offset - offset_;
  if (dictionary_bytes > 0 && dictionary_bytes <= kLikelyNeededBytes &&
      Cache::Global().Find<LeafValues>(DictionaryKey()) == nullptr) {
    ranges.push_back({offset_, dictionary_bytes});
  }
}

LeafRows ParquetLeaf::Read(const FileReader& reader, std::int64_t begin, std::int64_t end) const {
  const std::span<const PageEntry> pages = PagesOf(begin, end);
  const std::int64_t offset = pages.front().offset;
  const Buffer<std::uint8_t> bytes =
      reader.Read(offset, pages.back().offset + pages.back().size - offset, "pages");
  const ByteReader in(bytes, reader.path(), offset);

  LeafRows rows{{}, LeafValues(stored_.width)};
  const double expected_bytes = static_cast<double>(end - begin) * row_bytes_;
  rows.values.data.Reserve(static_cast<std::size_t>(std::min(expected_bytes, kMaxReservedBytes)));
  PageReader page_reader(compression_, plain_bytes_, reader.path());
  std::shared_ptr<const LeafValues> dictionary;
  for (const PageEntry& page : pages) {
    const ByteReader page_bytes = in.SliceAt(page.offset - offset, page.size, "page");
    const PageHeader header = OpenPage(page_bytes, /*lazily=*/page.first_row == end, page_reader);
    if (!header.is_data()) throw page_bytes.Corrupt("a data page is missing");
    const std::vector<LevelRun> runs = page_reader.ReadLevels(max_repetition_, max_definition_);
    if (RowsStartedBy(runs) != page.row_count || StartsMidRow(runs) != page.starts_mid_row) {
      throw page_bytes.Corrupt("a page does not hold the {} rows that it should", page.row_count);
    }
    EncodedValues values =
        SelectRows(runs, max_definition_, page.first_row, begin, end, rows.levels);
    if (values.take == 0) continue;
    values.encoding = header.encoding;
    const bool is_array = header.encoding == parquet::Encoding::PLAIN && stored_.width != 0;
    values.bytes =
        page_reader.ReadValues(is_array ? (values.skip + values.take) * stored_.width : SIZE_MAX);
    if (dictionary == nullptr && UsesDictionary(header.encoding)) dictionary = Dictionary(reader);
    DecodeValues(values, stored_, dictionary.get(), reader.path(), rows.values);
  }
  return rows;
}

}  // namespace lakesift
