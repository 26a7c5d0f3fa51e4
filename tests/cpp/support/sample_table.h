// Tables that tests of reading and writing columns make for themselves.
#pragma once

#include <filesystem>

#include "format/schema_json.h"
#include "support/sample_columns.h"
#include "support/test_support.h"
#include "table/scan.h"
#include "table/table_store.h"
#include "write/commit.h"
#include "write/data_writer.h"

namespace lakesift::sample {

class SampleTable {
 public:
  explicit SampleTable(std::vector<Field> fields, OptionMap options = {},
                       std::vector<std::string> partition_keys = {}) {
    options["row-tracking.enabled"] = options["data-evolution.enabled"] = "true";
    std::filesystem::create_directory(dir_.path() + "/schema");
    dir_.Write(
        "schema/schema-0",
        SchemaToJson({0, std::move(fields), std::move(partition_keys), {}, std::move(options)}, 0));
    store_ = TableStore::Open(dir_.path(), {});
  }

  const std::string& path() const { return dir_.path(); }

  std::shared_ptr<const TableSnapshot> Latest() const {
    Context context;
    return store_->Latest(context);
  }

  std::vector<ManifestEntry> Append(const arrow::RecordBatchVector& batches,
                                    const Control& control = {}) const {
    Context context(control);
    NewFiles files(store_->location());
    const auto base = Latest();
    const Changes changes{WriteDataFiles(
        base->schema(), *Ok(arrow::RecordBatchReader::Make(batches)), files, context)};
    Commit(*store_, *base, changes, files, context);
    return changes.data_files;
  }

 private:
  TempDir dir_;
  std::shared_ptr<TableStore> store_;
};

inline std::shared_ptr<arrow::RecordBatch> ReadAll(arrow::RecordBatchReader& reader) {
  return Ok(Ok(reader.ToTable())->CombineChunksToBatch());
}

inline std::shared_ptr<arrow::RecordBatch> ScanAll(
    const std::shared_ptr<const TableSnapshot>& snapshot) {
  return ReadAll(
      *ScanRows(snapshot, snapshot->stored_rows(), snapshot->schema().fields, std::nullopt, {}));
}

inline std::shared_ptr<arrow::Array> Sequence(std::int64_t count) {
  std::vector<std::int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return Values<arrow::Int64Builder>(numbers);
}

}  // namespace lakesift::sample
