#include "write/data_writer.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "base/errors.h"
#include "format/partition.h"
#include "io/thread_pool.h"
#include "table/arrays.h"
#include "types/arrow_types.h"
#include "write/column_defaults.h"
#include "write/partition_writer.h"
#include "write/spill_file.h"

namespace lakesift {
namespace {

// Each open partition holds descriptors and buffers. The rows of the others are spilled.
constexpr int kMaxOpenPartitions = 32;
// A partition with less than this waits for more rows before it gets a file.
constexpr std::int64_t kMinFileBytes = 4 << 20;
// What an array takes beside its values, which matters for tiny batches.
constexpr std::int64_t kArrayOverhead = 512;
// Rows are routed to their partitions this much at a time, between checks of the memory budget.
constexpr std::int64_t kStepBytes = 1 << 20;

struct Partition {
  PartitionWriter writer;
  // Rows that are not yet written: the older in the spill file, the newer in memory.
  std::vector<SpillFile::Extent> spilled;
  BatchSlices buffered;
  std::int64_t waiting_bytes = 0;
};

// Buffers rows, and after each row group's worth lets every partition write or spill its own.
class DataWriter {
 public:
  DataWriter(const Schema& schema, NewFiles& files, Context& context)
      : plan_(schema), files_(files), context_(context), all_columns_(schema.fields.size()) {
    std::iota(all_columns_.begin(), all_columns_.end(), 0);
    for (const std::string& key : schema.partition_keys) {
      key_columns_.push_back(static_cast<int>(schema.FindByName(key) - schema.fields.data()));
    }
  }

  void Add(const std::shared_ptr<arrow::RecordBatch>& given) {
    CheckTypes(*given);
    const std::shared_ptr<arrow::RecordBatch> batch = FillDefaults(plan_.schema, given);
    const BatchSlice whole{batch.get(), 0, batch->num_rows()};
    for (const BatchSlices& step : CutRows({&whole, 1}, all_columns_, kStepBytes)) {
      context_.CheckCancelled();
      if (buffered_bytes_ + BytesOf(step[0], all_columns_) > kRowGroupBytes) EndRound();
      if (batches_.empty() || batches_.back() != batch) {
        batches_.push_back(batch);
        buffered_bytes_ += kArrayOverhead * batch->num_columns();
      }
      Route(step[0]);
    }
  }

  std::vector<ManifestEntry> Finish() {
    std::vector<Partition*> all;
    for (auto& [key, partition] : partitions_) all.push_back(&partition);
    ParallelFor(all.size(), [&](std::size_t i) {
      Drain(*all[i]);
      all[i]->writer.CloseFiles();
    });
    std::vector<ManifestEntry> entries;
    for (const Partition* partition : all) {
      std::ranges::copy(partition->writer.entries(), std::back_inserter(entries));
    }
    return entries;
  }

 private:
  void CheckTypes(const arrow::RecordBatch& batch) const {
    const std::vector<Field>& fields = plan_.schema.fields;
    if (batch.num_columns() != std::ssize(fields)) {
      throw InvalidArgument("the data has {} columns, and the table {}", batch.num_columns(),
                            fields.size());
    }
    for (const int column : all_columns_) {
      const arrow::DataType& type = *batch.column_data()[column]->type;
      if (!type.Equals(ToArrowType(fields[column].type))) {
        throw InvalidArgument("column \"{}\" is {}, but the data has {}", fields[column].name,
                              fields[column].type.ToString(), type.ToString());
      }
    }
  }

  // Routes each run of rows with one partition key to its partition.
  void Route(const BatchSlice& rows) {
    const arrow::ArrayVector& arrays = rows.batch->columns();
    std::vector<Value> key(key_columns_.size());
    std::vector<Value> run_key = key;
    std::int64_t run_begin = rows.offset;
    const std::int64_t end = rows.offset + rows.length;
    for (std::int64_t row = rows.offset; row < end && !key.empty(); ++row) {
      for (std::size_t i = 0; i < key.size(); ++i) {
        const int column = key_columns_[i];
        key[i] = ValueAt(*arrays[column], row, plan_.schema.fields[column].type);
      }
      if (key == run_key) continue;
      if (row > run_begin) AddRun(run_key, {rows.batch, run_begin, row - run_begin});
      std::swap(key, run_key);
      run_begin = row;
    }
    AddRun(run_key, {rows.batch, run_begin, end - run_begin});
  }

  void AddRun(const std::vector<Value>& key, const BatchSlice& run) {
    auto found = partitions_.find(key);
    if (found == partitions_.end()) {
      found = partitions_.emplace(key, Partition{{plan_, key, files_}}).first;
    }
    const std::int64_t bytes = BytesOf(run, all_columns_);
    found->second.buffered.push_back(run);
    found->second.waiting_bytes += bytes;
    buffered_bytes_ += bytes + std::int64_t{2 * sizeof(BatchSlice)};
  }

  void EndRound() {
    std::vector<std::function<void()>> tasks;
    auto open = std::ranges::count_if(partitions_, [](const auto& entry) {
      return entry.second.writer.has_open_files() && !entry.second.buffered.empty();
    });
    for (auto& entry : partitions_) {
      Partition& partition = entry.second;
      const bool is_open = partition.writer.has_open_files();
      if (partition.buffered.empty()) {
        if (is_open) tasks.emplace_back([&] { partition.writer.CloseFiles(); });
      } else if (is_open ||
                 (partition.waiting_bytes >= kMinFileBytes && open < kMaxOpenPartitions)) {
        open += is_open ? 0 : 1;
        tasks.emplace_back([&] { Drain(partition); });
      } else {
        if (spill_ == nullptr) spill_ = std::make_unique<SpillFile>(batches_[0]->schema());
        tasks.emplace_back([&] { Spill(partition); });
      }
    }
    ParallelFor(tasks.size(), [&](std::size_t i) { tasks[i](); });
    batches_.clear();
    buffered_bytes_ = 0;
  }

  void Spill(Partition& partition) {
    context_.CheckCancelled();
    const BatchSlices rows = std::exchange(partition.buffered, {});
    const std::shared_ptr<arrow::Schema>& schema = rows[0].batch->schema();
    arrow::ArrayVector arrays;
    std::vector<ArraySlice> slices(rows.size());
    for (const int column : all_columns_) {
      std::ranges::transform(rows, slices.begin(), [&](const BatchSlice& slice) {
        return ArraySlice{slice.batch->column_data()[column].get(), slice.offset, slice.length};
      });
      arrays.push_back(Gather(schema->field(column)->type(), slices).front());
    }
    partition.spilled.push_back(
        spill_->Write(*arrow::RecordBatch::Make(schema, CountRows(rows), arrays)));
  }

  // Writes all of the partition's waiting rows.
  void Drain(Partition& partition) {
    std::vector<std::shared_ptr<arrow::RecordBatch>> loaded;
    BatchSlices rows;
    std::int64_t bytes = 0;
    for (const SpillFile::Extent extent : std::exchange(partition.spilled, {})) {
      if (bytes + extent.size > kRowGroupBytes) {
        partition.writer.Write(std::exchange(rows, {}), context_);
        loaded.clear();
        bytes = 0;
      }
      loaded.push_back(spill_->Read(extent));
      rows.push_back({loaded.back().get(), 0, loaded.back()->num_rows()});
      bytes += extent.size;
    }
    for (const BatchSlice& slice : std::exchange(partition.buffered, {})) rows.push_back(slice);
    partition.writer.Write(rows, context_);
    partition.waiting_bytes = 0;
  }

  FilePlan plan_;
  NewFiles& files_;
  Context& context_;
  std::vector<int> all_columns_;
  std::vector<int> key_columns_;
  std::map<std::vector<Value>, Partition, PartitionOrder> partitions_;
  std::unique_ptr<SpillFile> spill_;
  std::vector<std::shared_ptr<arrow::RecordBatch>> batches_;  // Those that hold buffered rows.
  std::int64_t buffered_bytes_ = 0;
};

}  // namespace

std::vector<ManifestEntry> WriteDataFiles(const Schema& schema, arrow::RecordBatchReader& data,
                                          NewFiles& files, Context& context) {
  DataWriter writer(schema, files, context);
  while (const auto batch = ValueOrThrow(data.Next(), ErrorKind::kInvalidArgument, "the data")) {
    context.CheckCancelled();
    writer.Add(batch);
  }
  return writer.Finish();
}

}  // namespace lakesift
