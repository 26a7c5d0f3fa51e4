#include "base/byte_writer.h"
#include "format/manifest.h"

namespace lakesift {
namespace {

constexpr std::string_view kIndexSourceMagic = "DEIX";
// Bounds the memory that a damaged row count can claim: a RowSet of an entry's rows is built before
// its file is opened.
constexpr std::int64_t kMaxEntryRows = std::int64_t{1} << 36;

std::optional<std::int64_t> OptionalLong(const AvroDatum& datum) {
  return datum.IfPresent(&AvroDatum::Long);
}

std::optional<std::string> OptionalBytes(const AvroDatum& datum) {
  return datum.IfPresent(&AvroDatum::Bytes);
}

std::vector<std::int64_t> Longs(const AvroDatum& datum) { return datum.Each(&AvroDatum::Long); }

std::vector<std::string> Strings(const AvroDatum& datum) { return datum.Each(&AvroDatum::Bytes); }

// A size, a count or a row id: small enough that adding two cannot overflow.
std::int64_t Count(const AvroDatum& datum) {
  const std::int64_t count = datum.Long();
  if (count < 0 || count >= kRowIdLimit) throw datum.Invalid(fmt::format("is {}", count));
  return count;
}

std::string FileName(const AvroDatum& datum) {
  std::string name = datum.Bytes();
  if (!IsPlainFileName(name)) throw datum.Invalid(fmt::format("{:?} is not a file's name", name));
  return name;
}

EntryKind Kind(const AvroDatum& datum) {
  const std::int64_t kind = datum.Long();
  if (kind != 0 && kind != 1) throw datum.Invalid(fmt::format("is {}", kind));
  return static_cast<EntryKind>(kind);
}

RowStats Stats(const AvroDatum& record) {
  RowStats stats{record["_MIN_VALUES"].Bytes(), record["_MAX_VALUES"].Bytes()};
  if (const AvroDatum counts = record["_NULL_COUNTS"]; !counts.is_null()) {
    stats.null_counts = counts.Each(OptionalLong);
  }
  return stats;
}

// Returns `last` if the names are the same, and else replaces it.
SharedNames NamesLike(const AvroDatum& datum, SharedNames& last) {
  if (datum.is_null()) return nullptr;
  std::vector<std::string> names = Strings(datum);
  if (last == nullptr || *last != names) last = ShareNames(std::move(names));
  return last;
}

DataFileMeta FileMeta(const AvroDatum& record, SharedNames& last_names) {
  DataFileMeta file{.file_name = FileName(record["_FILE_NAME"]),
                    .file_size = Count(record["_FILE_SIZE"]),
                    .row_count = Count(record["_ROW_COUNT"]),
                    .min_key = record["_MIN_KEY"].Bytes(),
                    .max_key = record["_MAX_KEY"].Bytes(),
                    .key_stats = Stats(record["_KEY_STATS"]),
                    .value_stats = Stats(record["_VALUE_STATS"]),
                    .min_sequence_number = record["_MIN_SEQUENCE_NUMBER"].Long(),
                    .max_sequence_number = record["_MAX_SEQUENCE_NUMBER"].Long(),
                    .schema_id = Count(record["_SCHEMA_ID"]),
                    .level = record["_LEVEL"].Int(),
                    .extra_files = Strings(record["_EXTRA_FILES"]),
                    .creation_time = OptionalLong(record["_CREATION_TIME"]),
                    .delete_row_count = OptionalLong(record["_DELETE_ROW_COUNT"]),
                    .embedded_file_index = OptionalBytes(record["_EMBEDDED_FILE_INDEX"]),
                    .file_source = OptionalLong(record["_FILE_SOURCE"]),
                    .value_stats_cols = NamesLike(record["_VALUE_STATS_COLS"], last_names),
                    .external_path = OptionalBytes(record["_EXTERNAL_PATH"]),
                    .first_row_id = record["_FIRST_ROW_ID"].IfPresent(Count),
                    .write_cols = record["_WRITE_COLS"].IfPresent(Strings),
                    .write_cols_sequences = record["_WRITE_COLS_SEQUENCES"].IfPresent(Longs),
                    .unknown = record.Unread()};
  if (file.row_count > kMaxEntryRows) {
    throw record.Invalid(
        fmt::format("gives {} as many as {} rows", file.file_name, file.row_count));
  }
  if (file.first_row_id.value_or(0) + file.row_count >= kRowIdLimit) {
    throw record.Invalid("has row ids that are too large");
  }
  return file;
}

DeletionVectorMeta DeletionVector(const AvroDatum& record) {
  return {.data_file_name = record["f0"].Bytes(),
          .offset = record["f1"].Int(),
          .length = record["f2"].Int(),
          .cardinality = record["_CARDINALITY"].IfPresent(Count),
          .unknown = record.Unread()};
}

GlobalIndexMeta GlobalIndex(const AvroDatum& record) {
  GlobalIndexMeta index{.rows = {RowId{Count(record["_ROW_RANGE_START"])},
                                 RowId{Count(record["_ROW_RANGE_END"]) + 1}},
                        .field_id = record["_INDEX_FIELD_ID"].Int(),
                        .extra_field_ids = record["_EXTRA_FIELD_IDS"].IfPresent(Longs),
                        .index_meta = OptionalBytes(record["_INDEX_META"]),
                        .source_meta = OptionalBytes(record["_SOURCE_META"]),
                        .unknown = record.Unread()};
  if (index.rows.empty()) throw record.Invalid("has a row range that ends before it starts");
  if (index.rows.size() > kMaxEntryRows) {
    throw record.Invalid(fmt::format("has a range of as many as {} rows", index.rows.size()));
  }
  return index;
}

template <typename Read>
auto DecodeEntries(ByteSpan bytes, std::string_view path, int version, const Read& read) {
  std::vector<std::invoke_result_t<Read, const AvroDatum&>> entries;
  ReadAvro(bytes, path, [&](const AvroDatum& record) {
    if (const int found = record["_VERSION"].Int(); found != version) {
      throw Unsupported("{}: entries of version {} are not supported", path, found);
    }
    entries.push_back(read(record));
  });
  return entries;
}

}  // namespace

bool DataFileMeta::is_dedicated() const {
  return file_name.ends_with(".blob") || file_name.ends_with(".video") ||
         file_name.find(".vector.") != std::string::npos;
}

std::string ManifestEntry::Identity() const {
  std::string identity;
  AppendLe(identity, bucket);
  AppendLe(identity, file.level);
  const auto add = [&](std::string_view part) {
    AppendVarint(identity, part.size());
    identity += part;
  };
  add(partition);
  add(file.file_name);
  add(file.embedded_file_index.value_or(""));
  add(file.external_path.value_or(""));
  for (const std::string& extra : file.extra_files) add(extra);
  return identity;
}

std::vector<ManifestListEntry> DecodeManifestList(ByteSpan bytes, std::string_view path) {
  return DecodeEntries(bytes, path, 2, [](const AvroDatum& record) {
    return ManifestListEntry{.file_name = FileName(record["_FILE_NAME"]),
                             .file_size = Count(record["_FILE_SIZE"]),
                             .num_added_files = Count(record["_NUM_ADDED_FILES"]),
                             .num_deleted_files = Count(record["_NUM_DELETED_FILES"]),
                             .partition_stats = Stats(record["_PARTITION_STATS"]),
                             .schema_id = record["_SCHEMA_ID"].Long(),
                             .min_bucket = OptionalLong(record["_MIN_BUCKET"]),
                             .max_bucket = OptionalLong(record["_MAX_BUCKET"]),
                             .min_level = OptionalLong(record["_MIN_LEVEL"]),
                             .max_level = OptionalLong(record["_MAX_LEVEL"]),
                             .min_row_id = OptionalLong(record["_MIN_ROW_ID"]),
                             .max_row_id = OptionalLong(record["_MAX_ROW_ID"]),
                             .unknown = record.Unread()};
  });
}

std::vector<ManifestEntry> DecodeManifest(ByteSpan bytes, std::string_view path) {
  SharedNames last_names;
  return DecodeEntries(bytes, path, 2, [&](const AvroDatum& record) {
    return ManifestEntry{.kind = Kind(record["_KIND"]),
                         .partition = record["_PARTITION"].Bytes(),
                         .bucket = record["_BUCKET"].Int(),
                         .total_buckets = record["_TOTAL_BUCKETS"].Int(),
                         .file = FileMeta(record["_FILE"], last_names),
                         .unknown = record.Unread()};
  });
}

std::vector<IndexEntry> DecodeIndexManifest(ByteSpan bytes, std::string_view path) {
  return DecodeEntries(bytes, path, 1, [](const AvroDatum& record) {
    IndexEntry entry{.kind = Kind(record["_KIND"]),
                     .partition = record["_PARTITION"].Bytes(),
                     .bucket = record["_BUCKET"].Int(),
                     .index_type = record["_INDEX_TYPE"].Bytes(),
                     .file_name = FileName(record["_FILE_NAME"]),
                     .file_size = Count(record["_FILE_SIZE"]),
                     .row_count = Count(record["_ROW_COUNT"]),
                     .deletion_vectors = record["_DELETIONS_VECTORS_RANGES"].IfPresent(
                         [](const AvroDatum& ranges) { return ranges.Each(DeletionVector); }),
                     .external_path = OptionalBytes(record["_EXTERNAL_PATH"]),
                     .global_index = record["_GLOBAL_INDEX"].IfPresent(GlobalIndex),
                     .unknown = record.Unread()};
    const std::int64_t vectors = entry.deletion_vectors ? std::ssize(*entry.deletion_vectors) : 0;
    if (entry.index_type == kDeletionVectorsType ? vectors < entry.row_count : vectors > 0) {
      throw record.Invalid(fmt::format("{} of type {:?} lists {} deletion vectors", entry.file_name,
                                       entry.index_type, vectors));
    }
    return entry;
  });
}

// Layout: magic | version (i32be) | snapshot id (i64be) | in version 2, schema id (i64be).
std::optional<IndexSource> DecodeIndexSource(std::string_view bytes) {
  if (!bytes.starts_with(kIndexSourceMagic) || bytes.size() < 16) return std::nullopt;
  ByteReader in(AsBytes(bytes.substr(kIndexSourceMagic.size())), "_SOURCE_META");
  const auto version = in.ReadBe<std::int32_t>("the version");
  const auto snapshot_id = in.ReadBe<std::int64_t>("the snapshot id");
  if (version == 1 && in.done()) return IndexSource{snapshot_id};
  if (version != 2 || in.remaining() != sizeof(std::int64_t)) return std::nullopt;
  return IndexSource{snapshot_id, in.ReadBe<std::int64_t>("the schema id")};
}

std::string EncodeIndexSource(std::int64_t snapshot_id) {
  std::string bytes(kIndexSourceMagic);
  AppendBe<std::int32_t>(bytes, 1);
  AppendBe(bytes, snapshot_id);
  return bytes;
}

bool IsPlainFileName(std::string_view name) {
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

}  // namespace lakesift
