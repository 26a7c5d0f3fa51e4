#include "modify/upsert.h"

#include <arrow/record_batch.h>

#include <utility>

#include "format/partition.h"
#include "modify/key_set.h"
#include "modify/row_chooser.h"
#include "write/commit.h"
#include "write/data_writer.h"

namespace lakesift {
namespace {

// Passes batches on, and collects their keys.
class KeyCollector final : public arrow::RecordBatchReader {
 public:
  KeyCollector(arrow::RecordBatchReader& data, KeySet& keys) : data_(data), keys_(keys) {}

  std::shared_ptr<arrow::Schema> schema() const override { return data_.schema(); }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    ARROW_RETURN_NOT_OK(data_.ReadNext(batch));
    if (*batch != nullptr) keys_.Add(**batch);
    return arrow::Status::OK();
  }

 private:
  arrow::RecordBatchReader& data_;
  KeySet& keys_;
};

}  // namespace

std::optional<std::int64_t> Upsert(const TableStore& store, const TableSnapshot& base,
                                   arrow::RecordBatchReader& data, std::vector<Field> key,
                                   Context& context) {
  CheckWritable(base.schema());
  CheckPortablePartitions(base.schema());
  KeySet keys(std::move(key));
  KeyCollector collector(data, keys);
  NewFiles files(store.location(), NewFiles::Uploads::kTogether);
  const std::vector<ManifestEntry> written =
      WriteDataFiles(base.schema(), collector, files, context);
  if (written.empty()) return store.Latest(context)->id();

  RowChooser replaced([&](const TableSnapshot& snapshot, const RowSet& within) {
    keys.Adapt(snapshot.schema());
    return keys.Find(snapshot, within, context);
  });
  const auto rebase = [&](const TableSnapshot& latest) {
    return Changes{.data_files = written,
                   .deleted_rows = replaced.On(latest),
                   .operation = Operation::kUpsert};
  };
  return CommitRebased(store, base, rebase, files, context);
}

}  // namespace lakesift
