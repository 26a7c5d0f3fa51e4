// One page of a Parquet file. libparquet reads pages only in sequence and levels only one by one;
// here a page is read on its own, in part if need be, and its levels stay in runs.
#pragma once

#include <arrow/util/compression.h>
#include <parquet/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "base/byte_reader.h"

namespace lakesift {

// The values of a page that lakesift writes, in memory. Fetching one row decompresses this much;
// larger pages would compress better and need fewer headers.
inline constexpr std::int64_t kPageBytes = 32 * 1024;

struct PageHeader {
  // The numbers are those of the format.
  static constexpr int kDataV1 = 0;
  static constexpr int kDictionary = 2;
  static constexpr int kDataV2 = 3;

  int kind = -1;
  std::int32_t plain_bytes = -1;  // Of the body, once it is decompressed.
  std::int32_t stored_bytes = -1;
  std::optional<std::uint32_t> checksum;
  std::int32_t level_count = 0;  // Values, nulls and empty lists; a dictionary's entries.
  int encoding = 0;
  // Version 1 only.
  int definition_encoding = parquet::Encoding::RLE;
  int repetition_encoding = parquet::Encoding::RLE;
  // Version 2 only.
  std::int32_t row_count = 0;
  std::int32_t definition_bytes = 0;
  std::int32_t repetition_bytes = 0;
  bool compressed = true;

  bool is_data() const { return kind == kDataV1 || kind == kDataV2; }
};

// Leaves `in` at the page's body. No size or count of the result is negative.
PageHeader ReadPageHeader(ByteReader& in);

// `count` entries in a row that have the same levels.
struct LevelRun {
  std::int32_t count = 0;
  std::int16_t repetition = 0;
  std::int16_t definition = 0;
};

// Decompresses the pages of one column chunk, one at a time. What it returns is valid until the
// next Open.
class PageReader {
 public:
  // No page may be larger than `max_plain_bytes`.
  PageReader(arrow::Compression::type compression, std::int64_t max_plain_bytes,
             std::string_view path);

  // Whether the start of a body can be had from the start of its stored bytes.
  bool reads_prefixes() const;

  // With `lazily`, only what is asked for is decompressed, and if reads_prefixes() then `stored`
  // may be cut short.
  void Open(const PageHeader& header, ByteSpan stored, bool lazily);

  // Call one of these two first for a data page. The first leaves the definition levels 0.
  std::vector<LevelRun> ReadRepetitions(int max_repetition);
  std::vector<LevelRun> ReadLevels(int max_repetition, int max_definition);
  // The encoded values, or their first `max_bytes`.
  ByteSpan ReadValues(std::size_t max_bytes = SIZE_MAX);

 private:
  ByteSpan ReadBody(std::size_t size);
  void DecompressUpTo(std::size_t end);
  std::vector<LevelRun> ReadRuns(int max_level, int encoding, ByteSpan separate_bytes,
                                 std::int16_t LevelRun::* level);

  arrow::Compression::type compression_;
  std::int64_t max_plain_bytes_;
  std::string_view path_;
  std::unique_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::util::Decompressor> stream_;
  Buffer<std::uint8_t> scratch_;

  PageHeader header_;
  ByteSpan repetition_bytes_;  // Version 2 keeps its levels out of the compressed body.
  ByteSpan definition_bytes_;
  ByteSpan input_;  // Not yet decompressed.
  ByteSpan ready_;  // The start of the body.
  std::size_t body_bytes_ = 0;
  std::size_t position_ = 0;
};

}  // namespace lakesift
