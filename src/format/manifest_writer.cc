// Each record is described once, as a list of members that gives both its schema and its encoding.
#include <functional>
#include <vector>

#include "format/manifest.h"

namespace lakesift {
namespace {

// An Avro type: its JSON, and write(out, value).
template <typename Json, typename Write>
struct Type {
  Json schema;
  Write write;
};

constexpr Type kInt{R"("int")", &AvroWriter::Long};
constexpr Type kLong{R"("long")", &AvroWriter::Long};
constexpr Type kMillis{R"({"type":"long","logicalType":"timestamp-millis"})", &AvroWriter::Long};
constexpr Type kString{R"("string")", &AvroWriter::Bytes};
constexpr Type kBytes{R"("bytes")", &AvroWriter::Bytes};

auto ArrayOf(const auto& item) {
  return Type{fmt::format(R"({{"type":"array","items":{}}})", item.schema),
              [write = item.write](AvroWriter& out, const auto& values) {
                if (!values.empty()) out.Long(std::ssize(values));
                for (const auto& value : values) std::invoke(write, out, value);
                out.Long(0);
              }};
}

// Null comes first in the union, since Java assumes that branch 1 is the value.
auto Nullable(const auto& type) {
  return Type{fmt::format(R"(["null",{}])", type.schema),
              [write = type.write](AvroWriter& out, const auto& optional) {
                out.Long(optional ? 1 : 0);
                if (optional) std::invoke(write, out, *optional);
              }};
}

// The same union, for a value that lakesift always has.
auto NeverNull(const auto& type) {
  const auto nullable = Nullable(type);
  return Type{nullable.schema,
              [write = nullable.write](AvroWriter& out, const auto& value) { write(out, &value); }};
}

// Part of the record of a T.
template <typename T>
struct Member {
  // A field, whose value `get` takes from the T.
  Member(std::string_view name, const auto& get, const auto& type)
      : schema(fmt::format(R"(,{{"name":"{}","type":{}{}}})", name, type.schema,
                           type.schema[0] == '[' ? R"(,"default":null)" : "")),
        write([get, write_value = type.write](AvroWriter& out, const T& record) {
          std::invoke(write_value, out, std::invoke(get, record));
        }) {}

  // The fields in `T::unknown`. `columns` must outlive the member.
  Member(const UnknownColumns& columns)  // NOLINT(google-explicit-constructor): listed as a field.
      : schema(columns.SchemaJson()), write([&columns](AvroWriter& out, const T& record) {
          columns.Write(out, record.unknown);
        }) {}

  std::string schema;  // With a comma before each field.
  std::function<void(AvroWriter&, const T&)> write;
};

template <typename T>
auto Record(std::string_view name, const std::vector<Member<T>>& members) {
  std::string fields;
  for (const Member<T>& member : members) fields += member.schema;
  return Type{
      fmt::format(R"({{"type":"record","name":"{}","fields":[{}]}})", name, fields.substr(1)),
      [members](AvroWriter& out, const T& record) {
        for (const Member<T>& member : members) member.write(out, record);
      }};
}

template <typename T>
std::string EncodeEntries(std::span<const T> entries, int version, std::vector<Member<T>> members) {
  UnknownColumns unknown;
  for (const T& entry : entries) unknown.Add(entry.unknown);
  members.emplace(members.begin(), "_VERSION", [version](const T&) { return version; }, kInt);
  members.emplace_back(unknown);
  const auto type = Record("entry", members);
  AvroWriter out;
  for (const T& entry : entries) {
    type.write(out, entry);
    out.EndRecord();
  }
  return out.Finish(type.schema);
}

constexpr auto kKindNumber = [](const auto& entry) { return static_cast<int>(entry.kind); };

auto StatsRecord(std::string_view name) {
  return Record<RowStats>(
      name, {{"_MIN_VALUES", &RowStats::min_values, kBytes},
             {"_MAX_VALUES", &RowStats::max_values, kBytes},
             {"_NULL_COUNTS", &RowStats::null_counts, NeverNull(ArrayOf(Nullable(kLong)))}});
}

auto FileRecord(const UnknownColumns& unknown) {
  using Meta = DataFileMeta;
  return Record<Meta>(
      "record_FILE",
      {{"_FILE_NAME", &Meta::file_name, kString},
       {"_FILE_SIZE", &Meta::file_size, kLong},
       {"_ROW_COUNT", &Meta::row_count, kLong},
       {"_MIN_KEY", &Meta::min_key, kBytes},
       {"_MAX_KEY", &Meta::max_key, kBytes},
       {"_KEY_STATS", &Meta::key_stats, StatsRecord("record_KEY_STATS")},
       {"_VALUE_STATS", &Meta::value_stats, StatsRecord("record_VALUE_STATS")},
       {"_MIN_SEQUENCE_NUMBER", &Meta::min_sequence_number, kLong},
       {"_MAX_SEQUENCE_NUMBER", &Meta::max_sequence_number, kLong},
       {"_SCHEMA_ID", &Meta::schema_id, kLong},
       {"_LEVEL", &Meta::level, kInt},
       {"_EXTRA_FILES", &Meta::extra_files, ArrayOf(kString)},
       {"_CREATION_TIME", &Meta::creation_time, Nullable(kMillis)},
       {"_DELETE_ROW_COUNT", &Meta::delete_row_count, Nullable(kLong)},
       {"_EMBEDDED_FILE_INDEX", &Meta::embedded_file_index, Nullable(kBytes)},
       {"_FILE_SOURCE", &Meta::file_source, Nullable(kInt)},
       {"_VALUE_STATS_COLS", &Meta::value_stats_cols, Nullable(ArrayOf(kString))},
       {"_EXTERNAL_PATH", &Meta::external_path, Nullable(kString)},
       {"_FIRST_ROW_ID", &Meta::first_row_id, Nullable(kLong)},
       {"_WRITE_COLS", &Meta::write_cols, Nullable(ArrayOf(kString))},
       {"_WRITE_COLS_SEQUENCES", &Meta::write_cols_sequences, Nullable(ArrayOf(kLong))},
       unknown});
}

auto DeletionVectorRecord(const UnknownColumns& unknown) {
  using Meta = DeletionVectorMeta;
  return Record<Meta>("record_DELETIONS_VECTORS_RANGES",
                      {{"f0", &Meta::data_file_name, kString},
                       {"f1", &Meta::offset, kInt},
                       {"f2", &Meta::length, kInt},
                       {"_CARDINALITY", &Meta::cardinality, Nullable(kLong)},
                       unknown});
}

auto GlobalIndexRecord(const UnknownColumns& unknown) {
  using Meta = GlobalIndexMeta;
  return Record<Meta>(
      "record_GLOBAL_INDEX",
      {{"_ROW_RANGE_START", [](const Meta& index) { return index.rows.begin.value; }, kLong},
       {"_ROW_RANGE_END", [](const Meta& index) { return index.rows.end.value - 1; }, kLong},
       {"_INDEX_FIELD_ID", &Meta::field_id, kInt},
       {"_EXTRA_FIELD_IDS", &Meta::extra_field_ids, Nullable(ArrayOf(kInt))},
       {"_INDEX_META", &Meta::index_meta, Nullable(kBytes)},
       {"_SOURCE_META", &Meta::source_meta, Nullable(kBytes)},
       unknown});
}

}  // namespace

std::string EncodeManifestList(std::span<const ManifestListEntry> entries) {
  using Entry = ManifestListEntry;
  return EncodeEntries(
      entries, /*version=*/2,
      {{"_FILE_NAME", &Entry::file_name, kString},
       {"_FILE_SIZE", &Entry::file_size, kLong},
       {"_NUM_ADDED_FILES", &Entry::num_added_files, kLong},
       {"_NUM_DELETED_FILES", &Entry::num_deleted_files, kLong},
       {"_PARTITION_STATS", &Entry::partition_stats, StatsRecord("record_PARTITION_STATS")},
       {"_SCHEMA_ID", &Entry::schema_id, kLong},
       {"_MIN_BUCKET", &Entry::min_bucket, Nullable(kInt)},
       {"_MAX_BUCKET", &Entry::max_bucket, Nullable(kInt)},
       {"_MIN_LEVEL", &Entry::min_level, Nullable(kInt)},
       {"_MAX_LEVEL", &Entry::max_level, Nullable(kInt)},
       {"_MIN_ROW_ID", &Entry::min_row_id, Nullable(kLong)},
       {"_MAX_ROW_ID", &Entry::max_row_id, Nullable(kLong)}});
}

std::string EncodeManifest(std::span<const ManifestEntry> entries) {
  UnknownColumns unknown_in_file;
  for (const ManifestEntry& entry : entries) unknown_in_file.Add(entry.file.unknown);
  return EncodeEntries(entries, /*version=*/2,
                       {{"_KIND", kKindNumber, kInt},
                        {"_PARTITION", &ManifestEntry::partition, kBytes},
                        {"_BUCKET", &ManifestEntry::bucket, kInt},
                        {"_TOTAL_BUCKETS", &ManifestEntry::total_buckets, kInt},
                        {"_FILE", &ManifestEntry::file, FileRecord(unknown_in_file)}});
}

std::string EncodeIndexManifest(std::span<const IndexEntry> entries) {
  UnknownColumns unknown_in_vector;
  UnknownColumns unknown_in_index;
  for (const IndexEntry& entry : entries) {
    if (entry.global_index) unknown_in_index.Add(entry.global_index->unknown);
    if (!entry.deletion_vectors) continue;
    for (const auto& vector : *entry.deletion_vectors) unknown_in_vector.Add(vector.unknown);
  }
  return EncodeEntries(entries, /*version=*/1,
                       {{"_KIND", kKindNumber, kInt},
                        {"_PARTITION", &IndexEntry::partition, kBytes},
                        {"_BUCKET", &IndexEntry::bucket, kInt},
                        {"_INDEX_TYPE", &IndexEntry::index_type, kString},
                        {"_FILE_NAME", &IndexEntry::file_name, kString},
                        {"_FILE_SIZE", &IndexEntry::file_size, kLong},
                        {"_ROW_COUNT", &IndexEntry::row_count, kLong},
                        {"_DELETIONS_VECTORS_RANGES", &IndexEntry::deletion_vectors,
                         Nullable(ArrayOf(NeverNull(DeletionVectorRecord(unknown_in_vector))))},
                        {"_EXTERNAL_PATH", &IndexEntry::external_path, Nullable(kString)},
                        {"_GLOBAL_INDEX", &IndexEntry::global_index,
                         Nullable(GlobalIndexRecord(unknown_in_index))}});
}

}  // namespace lakesift
