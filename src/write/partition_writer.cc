#include "write/partition_writer.h"

#include <arrow/record_batch.h>

#include <algorithm>
#include <ranges>

#include "base/errors.h"
#include "base/text.h"
#include "format/partition.h"
#include "types/arrow_types.h"
#include "types/blob_columns.h"
#include "write/file_options.h"

namespace lakesift {
namespace {

// A file can end only after a row group, so it overshoots its target size by at most one of these.
constexpr std::int64_t kMinRowGroupsPerFile = 4;

ColumnGroup GroupOf(const Schema& schema, std::span<const Field> all, bool of_vector_files) {
  std::vector<Field> fields;
  std::vector<int> columns;
  for (int column = 0; const Field& field : all) {
    if (GoesToVectorFiles(schema, field) == of_vector_files && !IsInBlobFiles(schema, field)) {
      fields.push_back(field);
      columns.push_back(column);
    }
    ++column;
  }
  std::int64_t size = TargetFileSize(schema);
  if (of_vector_files) size = schema.ByteSizeOption("vector.target-file-size", size);
  StatsModes stats(schema, fields);
  std::ranges::transform(fields, fields.begin(), AsStoredInline);
  return {fields, columns, std::move(stats), size,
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

std::shared_ptr<arrow::RecordBatch> WithDescriptorsAsBytes(const BatchSlice& rows, int column,
                                                           const Field& field) {
  const auto batch = rows.batch->Slice(rows.offset, rows.length);
  return ValueOrThrow(batch->SetColumn(column, ToArrowField(AsStoredInline(field)),
                                       DescriptorsAsBytes(*batch->column(column), field)),
                      ErrorKind::kInternal, field.name);
}

}  // namespace

FilePlan::FilePlan(const Schema& table_schema)
    : FilePlan(table_schema, table_schema.fields, /*are_all=*/true) {}

FilePlan::FilePlan(const Schema& table_schema, std::span<const Field> fields)
    : FilePlan(table_schema, fields, /*are_all=*/false) {
  LAKESIFT_CHECK(blob_columns.empty());
  for (ColumnGroup& group : groups) group.target_size = INT64_MAX;
}

FilePlan::FilePlan(const Schema& table_schema, std::span<const Field> fields, bool are_all)
    : schema(table_schema),
      codec(ParquetCodec::Of(schema)),
      groups{GroupOf(schema, fields, false), GroupOf(schema, fields, true)},
      has_all_columns(are_all),
      name_prefix(
          fmt::format("{}{}-", schema.Option("data-file.prefix").value_or("data-"), NewUuid())) {
  std::erase_if(groups, [](const ColumnGroup& group) { return group.fields.empty(); });
  for (int column = 0; column < std::ssize(fields); ++column) {
    const Field& field = fields[column];
    if (!HoldsBlobs(field.type)) continue;
    CheckBlobsSupported(schema, field);
    (IsInBlobFiles(schema, field) ? blob_columns : descriptor_columns)[column] = field;
  }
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
  std::vector<std::shared_ptr<arrow::RecordBatch>> converted;
  BatchSlices stored(rows.begin(), rows.end());
  for (const auto& [column, field] : plan_.descriptor_columns) {
    for (BatchSlice& slice : stored)
      slice = {converted.emplace_back(WithDescriptorsAsBytes(slice, column, field)).get(), 0,
               slice.length};
  }
  for (const BatchSlices& row_group : CutRowGroups(stored, plan_.groups))
    AddRowGroup(row_group, context);
}

void PartitionWriter::AddRowGroup(std::span<const BatchSlice> rows, Context& context) {
  if (open_.empty()) OpenFiles();
  bool is_full = false;
  for (std::size_t i = 0; i < open_.size(); ++i) {
    open_[i].writer->AddRowGroup(rows, context);
    is_full |= open_[i].writer->size() >= plan_.groups[i].target_size;
  }
  for (auto& [column, writer] : open_blobs_) {
    for (const auto& [batch, offset, length] : rows)
      writer.Add(*batch->column(column), offset, length, context);
  }
  if (is_full) CloseFiles();
}

BlobColumnWriter PartitionWriter::StartBlobColumn(const Field& field) {
  return {plan_.schema, field, [this] { return CreateFile(fmt::format(".{}", kBlobFormat)); }};
}

ManifestEntry PartitionWriter::EntryOf(DataFileMeta file) const {
  return {.partition = partition_, .file = std::move(file)};
}

NamedOutput PartitionWriter::CreateFile(std::string_view extension) {
  const std::string name = fmt::format("{}{}{}", plan_.name_prefix, plan_.file_count++, extension);
  return {name, files_.Create(folder_ + "/" + name)};
}

void PartitionWriter::OpenFiles() {
  for (const ColumnGroup& group : plan_.groups) {
    auto [name, stream] = CreateFile(group.extension);
    open_.push_back({std::make_unique<ParquetWriter>(std::move(stream), folder_ + "/" + name,
                                                     group.fields, group.columns, plan_.codec),
                     name});
  }
  for (const auto& [column, field] : plan_.blob_columns)
    open_blobs_.emplace(column, StartBlobColumn(field));
}

void PartitionWriter::CloseFiles(const std::map<std::string, std::string>& properties) {
  for (std::size_t i = 0; i < open_.size(); ++i) {
    ParquetWriter& writer = *open_[i].writer;
    writer.Close(properties);
    DataFileMeta meta{open_[i].name, writer.size(), writer.row_count()};
    meta.schema_id = plan_.schema.id;
    plan_.groups[i].stats.Record(writer.summaries(), meta);
    if (open_.size() + open_blobs_.size() > 1 || !plan_.has_all_columns) {
      std::vector<std::string>& names = meta.write_cols.emplace();
      for (const Field& field : plan_.groups[i].fields) names.push_back(field.name);
    }
    entries_.push_back(EntryOf(std::move(meta)));
  }
  for (auto& [column, writer] : open_blobs_) {
    for (DataFileMeta& file : writer.Finish()) entries_.push_back(EntryOf(std::move(file)));
  }
  open_.clear();
  open_blobs_.clear();
}

}  // namespace lakesift
