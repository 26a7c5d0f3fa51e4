// One leaf column of one row group, with a directory of its pages.
#pragma once

#include <parquet/type_fwd.h>

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "format/parquet/page.h"
#include "format/parquet/values.h"
#include "io/file.h"

namespace lakesift {

struct PageEntry {
  std::int64_t offset = 0;
  std::int64_t size = 0;       // With its header.
  std::int64_t first_row = 0;  // The rows that start in earlier pages.
  std::int32_t row_count = 0;  // The rows that start in this one.
  bool starts_mid_row = false;
};

// Whole rows of a leaf.
struct LeafRows {
  std::vector<LevelRun> levels;
  LeafValues values;
};

// Immutable. Every call's `reader` must be of the file that `file_id` identifies.
class ParquetLeaf {
 public:
  // Lists the pages from the offset index, or else from their headers and repetition levels.
  // `is_ours` tells that lakesift wrote the file.
  ParquetLeaf(const FileReader& reader, const CacheOwner& file_id,
              const parquet::RowGroupMetaData& row_group, int column, bool is_ours);

  std::span<const PageEntry> pages() const { return pages_; }
  std::size_t bytes() const { return sizeof(*this) + pages_.capacity() * sizeof(PageEntry); }

  // Estimates of a page's size: decompressed, and as Arrow holds it.
  double PlainBytes(const PageEntry& page) const;
  double DecodedBytes(const PageEntry& page) const;

  // Rows `begin` to `end` of the row group, from their pages alone.
  LeafRows Read(const FileReader& reader, std::int64_t begin, std::int64_t end) const;
  // What that would fetch.
  void AppendRanges(std::int64_t begin, std::int64_t end, std::vector<ByteRange>& ranges) const;

 private:
  void ReadOffsetIndex(const FileReader& reader, std::int64_t offset, std::int64_t size);
  void WalkHeaders(const FileReader& reader);
  // Lists the pages that start from `offset` to `stop`, and returns where the next one does.
  std::int64_t ListPages(const FileReader& reader, std::int64_t offset, std::int64_t stop);
  void CountRows(const FileReader& reader, PageEntry& page) const;
  double MeanValueBytes(const FileReader& reader, bool is_ours) const;
  CacheKey DictionaryKey() const;
  std::shared_ptr<const LeafValues> Dictionary(const FileReader& reader) const;
  std::span<const PageEntry> PagesOf(std::int64_t begin, std::int64_t end) const;

  CacheOwner file_id_;
  StoredType stored_;
  int max_repetition_;
  int max_definition_;
  std::int64_t row_count_;
  arrow::Compression::type compression_;
  std::int64_t offset_;  // Of the first page, which is the dictionary if there is one.
  std::int64_t stored_bytes_;
  std::int64_t plain_bytes_;
  double row_bytes_;  // Without strings that are in no dictionary.
  std::vector<PageEntry> pages_;
};

}  // namespace lakesift
