// Manifest lists, manifests and index manifests. Members are named after Paimon's fields.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/byte_reader.h"
#include "base/ids.h"
#include "format/avro.h"
#include "format/binary_row.h"

namespace lakesift {

enum class EntryKind : std::uint8_t { kAdd, kDelete };

// Bounds, as BinaryRows, and null counts of some columns. By default, of none.
struct RowStats {
  std::string min_values = EmptyBinaryRow();
  std::string max_values = EmptyBinaryRow();
  std::vector<std::optional<std::int64_t>> null_counts;
};

using SharedNames = std::shared_ptr<const std::vector<std::string>>;

inline SharedNames ShareNames(std::vector<std::string> names) {
  return std::make_shared<const std::vector<std::string>>(std::move(names));
}

// The defaults are those of a newly appended file. A writer sets the name, the size, the row count,
// the schema and the statistics; the commit sets the rest.
struct DataFileMeta {
  std::string file_name;
  std::int64_t file_size = 0;
  std::int64_t row_count = 0;
  std::string min_key = EmptyBinaryRow();
  std::string max_key = EmptyBinaryRow();
  RowStats key_stats;
  RowStats value_stats;
  std::int64_t min_sequence_number = 0;
  std::int64_t max_sequence_number = 0;
  std::int64_t schema_id = 0;
  std::int64_t level = 0;
  std::vector<std::string> extra_files;
  std::optional<std::int64_t> creation_time;
  std::optional<std::int64_t> delete_row_count = 0;
  std::optional<std::string> embedded_file_index;
  std::optional<std::int64_t> file_source = 0;
  // The columns of `value_stats`; null means all of the file's. A manifest's entries share a list.
  SharedNames value_stats_cols = ShareNames({});
  std::optional<std::string> external_path;
  std::optional<std::int64_t> first_row_id;
  // The file's columns; nullopt means all of its schema's.
  std::optional<std::vector<std::string>> write_cols;
  std::optional<std::vector<std::int64_t>> write_cols_sequences;
  UnknownFields unknown;

  // Whether it holds only vectors, blobs or video frames, for rows that a normal file has too.
  bool is_dedicated() const;
};

struct ManifestEntry {
  EntryKind kind = EntryKind::kAdd;
  std::string partition = EmptyBinaryRow();
  int bucket = 0;
  int total_buckets = -1;
  DataFileMeta file;
  UnknownFields unknown;

  // Equal for the entry that adds a file and the one that deletes it.
  std::string Identity() const;
};

struct ManifestListEntry {
  std::string file_name;
  std::int64_t file_size = 0;
  std::int64_t num_added_files = 0;
  std::int64_t num_deleted_files = 0;
  RowStats partition_stats;
  std::int64_t schema_id = 0;
  std::optional<std::int64_t> min_bucket;
  std::optional<std::int64_t> max_bucket;
  std::optional<std::int64_t> min_level;
  std::optional<std::int64_t> max_level;
  std::optional<std::int64_t> min_row_id;
  std::optional<std::int64_t> max_row_id;  // Inclusive.
  UnknownFields unknown;
};

// Where one data file's deletion vector lies in an index file.
struct DeletionVectorMeta {
  std::string data_file_name;
  std::int64_t offset = 0;
  std::int64_t length = 0;
  std::optional<std::int64_t> cardinality;
  UnknownFields unknown;
};

struct GlobalIndexMeta {
  RowRange rows;
  int field_id = 0;
  std::optional<std::vector<std::int64_t>> extra_field_ids;
  std::optional<std::string> index_meta;
  std::optional<std::string> source_meta;
  UnknownFields unknown;
};

inline constexpr std::string_view kDeletionVectorsType = "DELETION_VECTORS";

struct IndexEntry {
  EntryKind kind = EntryKind::kAdd;
  std::string partition;
  int bucket = 0;
  std::string index_type;
  std::string file_name;
  std::int64_t file_size = 0;
  std::int64_t row_count = 0;
  std::optional<std::vector<DeletionVectorMeta>> deletion_vectors;
  std::optional<std::string> external_path;
  std::optional<GlobalIndexMeta> global_index;
  UnknownFields unknown;
};

// Each takes a whole file, and throws kCorrupt or kUnsupported, naming `path`.
std::vector<ManifestListEntry> DecodeManifestList(ByteSpan bytes, std::string_view path);
std::vector<ManifestEntry> DecodeManifest(ByteSpan bytes, std::string_view path);
std::vector<IndexEntry> DecodeIndexManifest(ByteSpan bytes, std::string_view path);

std::string EncodeManifestList(std::span<const ManifestListEntry> entries);
std::string EncodeManifest(std::span<const ManifestEntry> entries);
std::string EncodeIndexManifest(std::span<const IndexEntry> entries);

// What a global index was built from: its `_SOURCE_META`.
struct IndexSource {
  std::int64_t snapshot_id = 0;
  std::optional<std::int64_t> schema_id;
};

// Nothing for bytes of another kind or of a later version.
std::optional<IndexSource> DecodeIndexSource(std::string_view bytes);
std::string EncodeIndexSource(std::int64_t snapshot_id);

// Whether a name stays inside the folder that it is joined to.
bool IsPlainFileName(std::string_view name);

}  // namespace lakesift
