#include "indexing/scalar_index_build.h"

#include <arrow/array.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "scalar_index/index_writer.h"
#include "scalar_index/key_sorter.h"
#include "table/chunk_batches.h"
#include "table/column_reader.h"

namespace lakesift {
namespace {

// Bounds a build's memory. Rows beyond it go to another file, which every lookup must then search.
constexpr std::int64_t kMaxSortBytes = 512 << 20;
constexpr std::int64_t kMaxBlockSize = 1 << 30;
// Paimon's defaults for its options.
constexpr std::int64_t kDefaultRowsPerFile = 10'000'000;
constexpr std::int64_t kDefaultBTreeBlockSize = 64 << 10;
constexpr std::int64_t kDefaultBitmapBlockSize = 16 << 10;

// A string column gets a bitmap if a sample has at most this many values, which mostly repeat.
constexpr std::size_t kMaxBitmapValues = 256;
constexpr std::int64_t kMinRowsPerBitmapValue = 2;
// The sample is the chunks at this many evenly spaced places, in case the column is sorted.
constexpr std::int64_t kSampledPlaces = 8;

// Paimon's names for one setting, the newest first.
constexpr std::array kRowsPerFileKeys = {"sorted-index.records-per-file",
                                         "sorted-index.records-per-range",
                                         "btree-index.records-per-range"};

BlockCodec ParseCodec(const Schema& settings, const std::string& key) {
  const std::string name = AsciiLower(Trim(settings.Option(key).value_or("none")));
  if (name == "zstd") return BlockCodec::kZstd;
  if (name == "lz4") return BlockCodec::kLz4;
  // Readers take uncompressed blocks under any setting.
  if (name == "none" || name == "lzo") return BlockCodec::kNone;
  throw InvalidArgument("option {} must be none, zstd, lz4 or lzo, not \"{}\"", key, name);
}

std::int64_t InRange(std::int64_t value, const std::string& key, std::int64_t min,
                     std::int64_t max) {
  if (value < min || value > max) {
    throw InvalidArgument("option {} must be from {} to {}, not {}", key, min, max, value);
  }
  return value;
}

bool HasFewValues(const TableSnapshot& snapshot, const Field& field, Context& context) {
  const std::span<const FileGroup> groups = snapshot.groups();
  if (groups.empty()) return false;
  RowSet places;
  for (std::int64_t i = 0; i < kSampledPlaces; ++i) {
    const RowRange rows = groups[i * std::ssize(groups) / kSampledPlaces].rows;
    const RowId place = rows.begin + rows.size() / kSampledPlaces * i;
    places.Add(RowRange{place, place + 1});
  }
  std::unordered_set<std::string> values;
  std::int64_t rows = 0;
  for (const ColumnChunk& chunk : ChunksOf(snapshot, field, places, context)) {
    const auto array = ReadChunk(chunk, field, context);
    for (const auto value : static_cast<const arrow::StringArray&>(*array)) {
      if (!value) continue;
      ++rows;
      values.emplace(*value);
      if (values.size() > kMaxBitmapValues) return false;
    }
  }
  return rows > 0 && std::ssize(values) * kMinRowsPerBitmapValue <= rows;
}

}  // namespace

ScalarIndexKind DefaultScalarIndexKind(const TableSnapshot& snapshot, const Field& field,
                                       Context& context) {
  const TypeKind type = field.type.kind;
  if (type == TypeKind::kArray) return ScalarIndexKind::kMultivalue;
  const bool few_values = type == TypeKind::kBoolean ||
                          (type == TypeKind::kString && HasFewValues(snapshot, field, context));
  return few_values ? ScalarIndexKind::kBitmap : ScalarIndexKind::kBTree;
}

std::vector<std::string> ScalarIndexOptionKeys(ScalarIndexKind kind) {
  std::vector<std::string> keys(kRowsPerFileKeys.begin(), kRowsPerFileKeys.end());
  keys.emplace_back("sorted-index.build.max-parallelism");
  const auto add = [&](std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      keys.push_back(fmt::format("{}-index.{}", ScalarIndexKindName(kind), name));
    }
  };
  add({"compression", "compression-level"});
  if (kind != ScalarIndexKind::kMultivalue) add({"fallback-scan-max-size"});
  if (kind == ScalarIndexKind::kBTree) {
    add({"block-size", "bloom-filter.enabled", "build.max-parallelism", "cache-size",
         "file-version", "high-priority-pool-ratio"});
  } else {
    add({"dictionary-block-size"});
  }
  return keys;
}

ScalarBuildOptions ScalarBuildOptions::Parse(ScalarIndexKind kind, const Field& field,
                                             const OptionMap& options) {
  const std::string_view name = ScalarIndexKindName(kind);
  if (!CanIndex(kind, field.type)) {
    const bool suggests =
        CanIndex(ScalarIndexKind::kMultivalue, field.type) && !field.type.is_vector();
    throw InvalidArgument("a {} index cannot be built on column \"{}\" of type {}{}", name,
                          field.name, field.type.ToString(),
                          suggests ? "; the kind for an array is multivalue" : "");
  }
  const Schema settings{.options = options};
  const bool btree = kind == ScalarIndexKind::kBTree;
  const std::string size_key =
      btree ? "btree-index.block-size" : fmt::format("{}-index.dictionary-block-size", name);
  const std::string level_key = fmt::format("{}-index.compression-level", name);

  ScalarBuildOptions parsed{.kind = kind, .rows_per_file = kDefaultRowsPerFile};
  parsed.block_size = InRange(
      settings.ByteSizeOption(size_key, btree ? kDefaultBTreeBlockSize : kDefaultBitmapBlockSize),
      size_key, 1, kMaxBlockSize);
  parsed.compression.codec = ParseCodec(settings, fmt::format("{}-index.compression", name));
  constexpr std::int64_t kMinZstdLevel = -(1 << 17);
  constexpr std::int64_t kMaxZstdLevel = 22;
  parsed.compression.level = static_cast<int>(
      InRange(settings.IntOption(level_key, 1), level_key, kMinZstdLevel, kMaxZstdLevel));
  for (const char* key : kRowsPerFileKeys) {
    if (!options.contains(key)) continue;
    parsed.rows_per_file = InRange(settings.IntOption(key, 0), key, 1, INT64_MAX);
    break;
  }
  return parsed;
}

std::vector<NewIndexFile> BuildScalarIndex(const TableSnapshot& snapshot, const Field& field,
                                           const ScalarBuildOptions& options, RowRange rows,
                                           NewFiles& files, Context& context) {
  LAKESIFT_CHECK(rows.size() <= kMaxScalarIndexRows);
  const RowSet live = snapshot.LiveRows(snapshot.stored_rows().Within(rows), context);

  // Readers unite the answers of a range's files, so each sorted run is a file and none is merged.
  std::vector<NewIndexFile> built;
  KeySorter sorter(field.type);
  const auto write_file = [&] {
    const std::string kind(ScalarIndexKindName(options.kind));
    const std::string name = fmt::format("{}-global-index-{}.index", kind, NewUuid());
    const std::unique_ptr<OutputStream> out = files.Create("index/" + name);
    const auto writer =
        ScalarIndexWriter::Make(options.kind, options.block_size, options.compression, *out);
    const std::int64_t row_count = sorter.row_count();
    std::string meta = std::exchange(sorter, KeySorter(field.type)).Write(*writer, context);
    built.push_back({kind, name, out->size(), field.id, rows, row_count, std::move(meta)});
    out->Close();
  };
  const auto add_chunk = [&](RowRange chunk_rows, const arrow::Array& array) {
    const RowRange part = chunk_rows.Intersect(rows);
    const auto values = array.Slice(part.begin - chunk_rows.begin);
    std::vector<LocalId> ids;
    for (const RowId id : live.Ids(part)) ids.push_back(rows.LocalIdOf(id));
    for (std::span<const LocalId> left = ids; !left.empty();) {
      const auto count = std::min(std::ssize(left), options.rows_per_file - sorter.row_count());
      sorter.Add(*values, rows.LocalIdOf(part.begin), left.first(count));
      left = left.subspan(count);
      if (sorter.row_count() == options.rows_per_file || sorter.bytes() >= kMaxSortBytes) {
        write_file();
      }
    }
  };

  ForEachChunk(snapshot, field, live, Caching::kUse, add_chunk, context);
  if (sorter.row_count() > 0) write_file();
  return built;
}

}  // namespace lakesift
