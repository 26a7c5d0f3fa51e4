#include "table/partition_writer.h"

#include <algorithm>
#include <ranges>

#include "base/errors.h"
#include "base/text.h"
#include "format/partition.h"

namespace lakesift {
namespace {

constexpr std::int64_t kDefaultTargetSize = 256 << 20;

bool IsVectorType(const Field& field) { return field.type.kind == TypeKind::kVector; }

bool HasVectorFiles(const Schema& schema) {
  const auto format = schema.Option("vector.file.format");
  if (!format || std::ranges::none_of(schema.fields, IsVectorType)) return false;
  if (!EqualsIgnoreCase(*format, "parquet")) {
    throw Unsupported("option vector.file.format is \"{}\", and lakesift writes only parquet",
                      *format);
  }
  // Rows get their ids from a normal file, which needs a column.
  return !std::ranges::all_of(schema.fields, IsVectorType);
}

ColumnGroup GroupOf(const Schema& schema, bool of_vector_files) {
  const bool has_vector_files = HasVectorFiles(schema);
  std::vector<Field> fields;
  std::vector<int> columns;
  for (int column = 0; const Field& field : schema.fields) {
    if ((has_vector_files && IsVectorType(field)) == of_vector_files) {
      fields.push_back(field);
      columns.push_back(column);
    }
    ++column;
  }
  std::int64_t size = schema.ByteSizeOption("target-file-size", kDefaultTargetSize);
  if (of_vector_files) size = schema.ByteSizeOption("vector.target-file-size", size);
  return {fields, columns, StatsModes(schema, fields), size,
          of_vector_files ? ".vector.parquet" : ".parquet"};
}

// Small enough that a file overshoots its target by a quarter at most.
std::vector<BatchSlices> RowGroupsOf(std::span<const BatchSlice> rows, const ColumnGroup& group) {
  return CutRows(rows, group.columns, std::min(kRowGroupBytes, group.target_size / 4));
}

}  // namespace

FilePlan::FilePlan(const Schema& table_schema)
    : schema(table_schema),
      codec(ParquetCodec::Of(schema)),
      normal(GroupOf(schema, false)),
      name_prefix(
          fmt::format("{}{}-", schema.Option("data-file.prefix").value_or("data-"), NewUuid())) {
  if (HasVectorFiles(schema)) vectors = GroupOf(schema, true);
  if (!IsPlainFileName(name_prefix) || name_prefix.find(".vector.") != std::string::npos) {
    throw InvalidArgument("option data-file.prefix does not give a data file's name: {}",
                          name_prefix);
  }
}

PartitionWriter::PartitionWriter(const FilePlan& plan, std::span<const Value> partition,
                                 NewFiles& files)
    : plan_(plan),
      files_(files),
      partition_(EncodePartition(plan.schema, partition)),
      folder_(BucketFolder(plan.schema, partition)) {
  for (const auto part : std::views::split(folder_, '/')) {
    if (!IsPlainFileName({part.begin(), part.end()})) {
      throw InvalidArgument("the data folder \"{}\" is not inside the table", folder_);
    }
  }
}

void PartitionWriter::Write(std::span<const BatchSlice> rows, Context& context) {
  for (const BatchSlices& row_group : RowGroupsOf(rows, plan_.normal)) {
    if (plan_.vectors) {
      for (const BatchSlices& part : RowGroupsOf(row_group, *plan_.vectors)) {
        if (AddRowGroup(part, *plan_.vectors, vectors_, context)) {
          vector_entries_.push_back(Close(*plan_.vectors, vectors_));
        }
      }
    }
    if (AddRowGroup(row_group, plan_.normal, normal_, context)) CloseFiles();
  }
}

void PartitionWriter::CloseFiles() {
  if (!has_open_files()) return;
  if (plan_.vectors && vectors_.writer != nullptr) {
    vector_entries_.push_back(Close(*plan_.vectors, vectors_));
  }
  entries_.push_back(Close(plan_.normal, normal_));
  std::ranges::move(vector_entries_, std::back_inserter(entries_));
  vector_entries_.clear();
}

bool PartitionWriter::AddRowGroup(std::span<const BatchSlice> rows, const ColumnGroup& group,
                                  OpenFile& file, Context& context) {
  if (file.writer == nullptr) {
    file.name = fmt::format("{}{}{}", plan_.name_prefix, plan_.file_count++, group.extension);
    const std::string path = folder_ + "/" + file.name;
    file.writer = std::make_unique<ParquetWriter>(files_.Create(path), path, group.fields,
                                                  group.columns, plan_.codec);
  }
  file.writer->AddRowGroup(rows, context);
  return file.writer->size() >= group.target_size;
}

ManifestEntry PartitionWriter::Close(const ColumnGroup& group, OpenFile& file) const {
  const std::unique_ptr<ParquetWriter> writer = std::move(file.writer);
  writer->Close();
  ManifestEntry entry{.partition = partition_};
  DataFileMeta& meta = entry.file;
  meta.file_name = file.name;
  meta.file_size = writer->size();
  meta.row_count = writer->row_count();
  meta.schema_id = plan_.schema.id;
  group.stats.Record(writer->summaries(), meta);
  if (plan_.vectors) {
    std::vector<std::string>& names = meta.write_cols.emplace();
    for (const Field& field : group.fields) names.push_back(field.name);
  }
  return entry;
}

}  // namespace lakesift
