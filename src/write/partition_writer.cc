#include "write/partition_writer.h"

#include <algorithm>
#include <ranges>

#include "base/errors.h"
#include "base/text.h"
#include "format/partition.h"
#include "write/file_options.h"

namespace lakesift {
namespace {

// A file can end only after a row group, so it overshoots its target size by at most one of these.
constexpr std::int64_t kMinRowGroupsPerFile = 4;

ColumnGroup GroupOf(const Schema& schema, std::span<const Field> all, bool of_vector_files) {
  std::vector<Field> fields;
  std::vector<int> columns;
  for (int column = 0; const Field& field : all) {
    if (GoesToVectorFiles(schema, field) == of_vector_files) {
      fields.push_back(field);
      columns.push_back(column);
    }
    ++column;
  }
  std::int64_t size = TargetFileSize(schema);
  if (of_vector_files) size = schema.ByteSizeOption("vector.target-file-size", size);
  return {fields, columns, StatsModes(schema, fields), size,
          of_vector_files ? ".vector.parquet" : ".parquet"};
}

std::vector<BatchSlices> CutRowGroups(std::span<const BatchSlice> rows,
                                      std::span<const ColumnGroup> groups) {
  std::vector<BatchSlices> row_groups = {{rows.begin(), rows.end()}};
  for (const ColumnGroup& group : groups) {
    const std::int64_t max_bytes =
        std::min(kRowGroupBytes, group.target_size / kMinRowGroupsPerFile);
    for (const BatchSlices& row_group : std::exchange(row_groups, {})) {
      std::ranges::move(CutRows(row_group, group.columns, max_bytes),
                        std::back_inserter(row_groups));
    }
  }
  return row_groups;
}

}  // namespace

FilePlan::FilePlan(const Schema& table_schema)
    : schema(table_schema),
      codec(ParquetCodec::Of(schema)),
      groups{GroupOf(schema, schema.fields, false)},
      name_prefix(
          fmt::format("{}{}-", schema.Option("data-file.prefix").value_or("data-"), NewUuid())) {
  if (HasVectorFiles(schema)) groups.push_back(GroupOf(schema, schema.fields, true));
  if (!IsPlainFileName(name_prefix) || name_prefix.find(".vector.") != std::string::npos) {
    throw InvalidArgument("option data-file.prefix does not give a data file's name: {}",
                          name_prefix);
  }
}

FilePlan::FilePlan(const Schema& table_schema, std::span<const Field> fields)
    : FilePlan(table_schema) {
  has_all_columns = false;
  groups = {GroupOf(schema, fields, false), GroupOf(schema, fields, true)};
  std::erase_if(groups, [](const ColumnGroup& group) { return group.fields.empty(); });
  for (ColumnGroup& group : groups) group.target_size = INT64_MAX;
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
  for (const BatchSlices& row_group : CutRowGroups(rows, plan_.groups)) {
    if (open_.empty()) OpenFiles();
    bool is_full = false;
    for (std::size_t i = 0; i < open_.size(); ++i) {
      open_[i].writer->AddRowGroup(row_group, context);
      is_full |= open_[i].writer->size() >= plan_.groups[i].target_size;
    }
    if (is_full) CloseFiles();
  }
}

void PartitionWriter::OpenFiles() {
  for (const ColumnGroup& group : plan_.groups) {
    std::string name =
        fmt::format("{}{}{}", plan_.name_prefix, plan_.file_count++, group.extension);
    const std::string path = folder_ + "/" + name;
    open_.push_back({std::make_unique<ParquetWriter>(files_.Create(path), path, group.fields,
                                                     group.columns, plan_.codec),
                     std::move(name)});
  }
}

void PartitionWriter::CloseFiles(const std::map<std::string, std::string>& properties) {
  for (std::size_t i = 0; i < open_.size(); ++i) {
    ParquetWriter& writer = *open_[i].writer;
    writer.Close(properties);
    DataFileMeta meta{open_[i].name, writer.size(), writer.row_count()};
    meta.schema_id = plan_.schema.id;
    plan_.groups[i].stats.Record(writer.summaries(), meta);
    if (open_.size() > 1 || !plan_.has_all_columns) {
      std::vector<std::string>& names = meta.write_cols.emplace();
      for (const Field& field : plan_.groups[i].fields) names.push_back(field.name);
    }
    entries_.push_back({.partition = partition_, .file = std::move(meta)});
  }
  open_.clear();
}

}  // namespace lakesift
