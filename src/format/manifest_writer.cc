#include <fmt/ranges.h>

#include <initializer_list>

#include "format/manifest.h"

namespace lakesift {
namespace {

constexpr std::string_view kInt = R"("int")";
constexpr std::string_view kLong = R"("long")";
constexpr std::string_view kString = R"("string")";
constexpr std::string_view kBytes = R"("bytes")";

std::string ArrayOf(std::string_view type) {
  return fmt::format(R"({{"type":"array","items":{}}})", type);
}

// Null comes first in the union, since Java assumes that branch 1 is the value.
std::string OrNull(std::string_view type) { return fmt::format(R"(["null",{}])", type); }

std::string Required(std::string_view name, std::string_view type) {
  return fmt::format(R"({{"name":"{}","type":{}}})", name, type);
}

std::string Nullable(std::string_view name, std::string_view type) {
  return fmt::format(R"({{"name":"{}","type":{},"default":null}})", name, OrNull(type));
}

std::string Record(std::string_view name, std::initializer_list<std::string> fields,
                   const UnknownColumns& unknown = {}) {
  return fmt::format(R"({{"type":"record","name":"{}","fields":[{}{}]}})", name,
                     fmt::join(fields.begin(), fields.end(), ","), unknown.SchemaJson());
}

std::string StatsField(std::string_view name) {
  return Required(name, Record(fmt::format("record{}", name),
                               {Required("_MIN_VALUES", kBytes), Required("_MAX_VALUES", kBytes),
                                Nullable("_NULL_COUNTS", ArrayOf(OrNull(kLong)))}));
}

void WriteOptionalLong(AvroWriter& out, const std::optional<std::int64_t>& value) {
  out.Optional(value, &AvroWriter::Long);
}

void WriteLongs(AvroWriter& out, const std::vector<std::int64_t>& values) {
  out.Array(values, &AvroWriter::Long);
}

void WriteStrings(AvroWriter& out, const std::vector<std::string>& values) {
  out.Array(values, &AvroWriter::Bytes);
}

void WriteStats(AvroWriter& out, const RowStats& stats) {
  out.Bytes(stats.min_values);
  out.Bytes(stats.max_values);
  out.Long(1);  // The counts are not null.
  out.Array(stats.null_counts, WriteOptionalLong);
}

std::string FileSchema(const UnknownColumns& unknown) {
  return Record("record_FILE",
                {Required("_FILE_NAME", kString),
                 Required("_FILE_SIZE", kLong),
                 Required("_ROW_COUNT", kLong),
                 Required("_MIN_KEY", kBytes),
                 Required("_MAX_KEY", kBytes),
                 StatsField("_KEY_STATS"),
                 StatsField("_VALUE_STATS"),
                 Required("_MIN_SEQUENCE_NUMBER", kLong),
                 Required("_MAX_SEQUENCE_NUMBER", kLong),
                 Required("_SCHEMA_ID", kLong),
                 Required("_LEVEL", kInt),
                 Required("_EXTRA_FILES", ArrayOf(kString)),
                 Nullable("_CREATION_TIME", R"({"type":"long","logicalType":"timestamp-millis"})"),
                 Nullable("_DELETE_ROW_COUNT", kLong),
                 Nullable("_EMBEDDED_FILE_INDEX", kBytes),
                 Nullable("_FILE_SOURCE", kInt),
                 Nullable("_VALUE_STATS_COLS", ArrayOf(kString)),
                 Nullable("_EXTERNAL_PATH", kString),
                 Nullable("_FIRST_ROW_ID", kLong),
                 Nullable("_WRITE_COLS", ArrayOf(kString)),
                 Nullable("_WRITE_COLS_SEQUENCES", ArrayOf(kLong))},
                unknown);
}

void WriteFile(AvroWriter& out, const DataFileMeta& file, const UnknownColumns& unknown) {
  out.Bytes(file.file_name);
  out.Long(file.file_size);
  out.Long(file.row_count);
  out.Bytes(file.min_key);
  out.Bytes(file.max_key);
  WriteStats(out, file.key_stats);
  WriteStats(out, file.value_stats);
  out.Long(file.min_sequence_number);
  out.Long(file.max_sequence_number);
  out.Long(file.schema_id);
  out.Long(file.level);
  WriteStrings(out, file.extra_files);
  WriteOptionalLong(out, file.creation_time);
  WriteOptionalLong(out, file.delete_row_count);
  out.Optional(file.embedded_file_index, &AvroWriter::Bytes);
  WriteOptionalLong(out, file.file_source);
  out.Optional(file.value_stats_cols, WriteStrings);
  out.Optional(file.external_path, &AvroWriter::Bytes);
  WriteOptionalLong(out, file.first_row_id);
  out.Optional(file.write_cols, WriteStrings);
  out.Optional(file.write_cols_sequences, WriteLongs);
  unknown.Write(out, file.unknown);
}

std::string DeletionVectorsSchema(const UnknownColumns& unknown) {
  return ArrayOf(OrNull(Record("record_DELETIONS_VECTORS_RANGES",
                               {Required("f0", kString), Required("f1", kInt), Required("f2", kInt),
                                Nullable("_CARDINALITY", kLong)},
                               unknown)));
}

void WriteDeletionVectors(AvroWriter& out, const std::vector<DeletionVectorMeta>& vectors,
                          const UnknownColumns& unknown) {
  out.Array(vectors, [&](AvroWriter&, const DeletionVectorMeta& vector) {
    out.Long(1);  // The item is not null.
    out.Bytes(vector.data_file_name);
    out.Long(vector.offset);
    out.Long(vector.length);
    WriteOptionalLong(out, vector.cardinality);
    unknown.Write(out, vector.unknown);
  });
}

std::string GlobalIndexSchema(const UnknownColumns& unknown) {
  return Record("record_GLOBAL_INDEX",
                {Required("_ROW_RANGE_START", kLong), Required("_ROW_RANGE_END", kLong),
                 Required("_INDEX_FIELD_ID", kInt), Nullable("_EXTRA_FIELD_IDS", ArrayOf(kInt)),
                 Nullable("_INDEX_META", kBytes), Nullable("_SOURCE_META", kBytes)},
                unknown);
}

void WriteGlobalIndex(AvroWriter& out, const GlobalIndexMeta& index,
                      const UnknownColumns& unknown) {
  out.Long(index.rows.begin.value);
  out.Long(index.rows.end.value - 1);
  out.Long(index.field_id);
  out.Optional(index.extra_field_ids, WriteLongs);
  out.Optional(index.index_meta, &AvroWriter::Bytes);
  out.Optional(index.source_meta, &AvroWriter::Bytes);
  unknown.Write(out, index.unknown);
}

}  // namespace

std::string EncodeManifestList(std::span<const ManifestListEntry> entries) {
  UnknownColumns unknown;
  for (const ManifestListEntry& entry : entries) unknown.Add(entry.unknown);
  AvroWriter out;
  for (const ManifestListEntry& entry : entries) {
    out.Long(2);
    out.Bytes(entry.file_name);
    out.Long(entry.file_size);
    out.Long(entry.num_added_files);
    out.Long(entry.num_deleted_files);
    WriteStats(out, entry.partition_stats);
    out.Long(entry.schema_id);
    for (const auto& bound : {entry.min_bucket, entry.max_bucket, entry.min_level, entry.max_level,
                              entry.min_row_id, entry.max_row_id}) {
      WriteOptionalLong(out, bound);
    }
    unknown.Write(out, entry.unknown);
    out.EndRecord();
  }
  return out.Finish(Record(
      "entry",
      {Required("_VERSION", kInt), Required("_FILE_NAME", kString), Required("_FILE_SIZE", kLong),
       Required("_NUM_ADDED_FILES", kLong), Required("_NUM_DELETED_FILES", kLong),
       StatsField("_PARTITION_STATS"), Required("_SCHEMA_ID", kLong), Nullable("_MIN_BUCKET", kInt),
       Nullable("_MAX_BUCKET", kInt), Nullable("_MIN_LEVEL", kInt), Nullable("_MAX_LEVEL", kInt),
       Nullable("_MIN_ROW_ID", kLong), Nullable("_MAX_ROW_ID", kLong)},
      unknown));
}

std::string EncodeManifest(std::span<const ManifestEntry> entries) {
  UnknownColumns unknown;
  UnknownColumns unknown_in_file;
  for (const ManifestEntry& entry : entries) {
    unknown.Add(entry.unknown);
    unknown_in_file.Add(entry.file.unknown);
  }
  AvroWriter out;
  for (const ManifestEntry& entry : entries) {
    out.Long(2);
    out.Long(static_cast<int>(entry.kind));
    out.Bytes(entry.partition);
    out.Long(entry.bucket);
    out.Long(entry.total_buckets);
    WriteFile(out, entry.file, unknown_in_file);
    unknown.Write(out, entry.unknown);
    out.EndRecord();
  }
  return out.Finish(
      Record("entry",
             {Required("_VERSION", kInt), Required("_KIND", kInt), Required("_PARTITION", kBytes),
              Required("_BUCKET", kInt), Required("_TOTAL_BUCKETS", kInt),
              Required("_FILE", FileSchema(unknown_in_file))},
             unknown));
}

std::string EncodeIndexManifest(std::span<const IndexEntry> entries) {
  UnknownColumns unknown;
  UnknownColumns unknown_in_vector;
  UnknownColumns unknown_in_index;
  for (const IndexEntry& entry : entries) {
    unknown.Add(entry.unknown);
    if (entry.global_index) unknown_in_index.Add(entry.global_index->unknown);
    if (!entry.deletion_vectors) continue;
    for (const auto& vector : *entry.deletion_vectors) unknown_in_vector.Add(vector.unknown);
  }
  AvroWriter out;
  for (const IndexEntry& entry : entries) {
    out.Long(1);
    out.Long(static_cast<int>(entry.kind));
    out.Bytes(entry.partition);
    out.Long(entry.bucket);
    out.Bytes(entry.index_type);
    out.Bytes(entry.file_name);
    out.Long(entry.file_size);
    out.Long(entry.row_count);
    out.Optional(entry.deletion_vectors, [&](AvroWriter&, const auto& vectors) {
      WriteDeletionVectors(out, vectors, unknown_in_vector);
    });
    out.Optional(entry.external_path, &AvroWriter::Bytes);
    out.Optional(entry.global_index, [&](AvroWriter&, const GlobalIndexMeta& index) {
      WriteGlobalIndex(out, index, unknown_in_index);
    });
    unknown.Write(out, entry.unknown);
    out.EndRecord();
  }
  return out.Finish(Record(
      "entry",
      {Required("_VERSION", kInt), Required("_KIND", kInt), Required("_PARTITION", kBytes),
       Required("_BUCKET", kInt), Required("_INDEX_TYPE", kString), Required("_FILE_NAME", kString),
       Required("_FILE_SIZE", kLong), Required("_ROW_COUNT", kLong),
       Nullable("_DELETIONS_VECTORS_RANGES", DeletionVectorsSchema(unknown_in_vector)),
       Nullable("_EXTERNAL_PATH", kString),
       Nullable("_GLOBAL_INDEX", GlobalIndexSchema(unknown_in_index))},
      unknown));
}

}  // namespace lakesift
