#include "write/group_writer.h"

#include <arrow/record_batch.h>

#include <numeric>
#include <utility>

#include "io/thread_pool.h"
#include "write/partition_writer.h"

namespace lakesift {

struct GroupWriter::State {
  template <typename... Columns>
  State(std::span<const Value> partition, NewFiles& files, const Columns&... columns)
      : plan(columns...), writer(plan, partition, files) {}

  void WriteWaiting(Context& context) {
    BatchSlices rows;
    for (const auto& batch : waiting) rows.push_back({batch.get(), 0, batch->num_rows()});
    if (!rows.empty()) writer.Write(rows, context);
    waiting.clear();
    waiting_bytes = 0;
  }

  FilePlan plan;
  PartitionWriter writer;
  std::vector<std::shared_ptr<arrow::RecordBatch>> waiting;  // Until they fill a row group.
  std::int64_t waiting_bytes = 0;
};

GroupWriter::GroupWriter(const Schema& schema, std::span<const Value> partition, NewFiles& files)
    : state_(std::make_unique<State>(partition, files, schema)) {}

GroupWriter::GroupWriter(const Schema& schema, std::span<const Field> fields,
                         std::span<const Value> partition, NewFiles& files)
    : state_(std::make_unique<State>(partition, files, schema, fields)) {}

GroupWriter::~GroupWriter() = default;

void GroupWriter::Add(std::shared_ptr<arrow::RecordBatch> batch, Context& context) {
  std::vector<int> columns(batch->num_columns());
  std::iota(columns.begin(), columns.end(), 0);
  const std::int64_t bytes = BytesOf({batch.get(), 0, batch->num_rows()}, columns);
  if (state_->waiting_bytes + bytes > kRowGroupBytes) state_->WriteWaiting(context);
  state_->waiting.push_back(std::move(batch));
  state_->waiting_bytes += bytes;
}

std::vector<ManifestEntry> GroupWriter::Finish(
    Context& context, const std::map<std::string, std::string>& properties) {
  state_->WriteWaiting(context);
  state_->writer.CloseFiles(properties);
  return state_->writer.entries();
}

void ForEachRewrite(std::span<const std::int64_t> bytes,
                    const std::function<void(std::size_t)>& rewrite) {
  // Each open file holds descriptors and buffers.
  constexpr std::size_t kMostTogether = 32;
  for (std::size_t first = 0, end = 0; first < bytes.size(); first = end) {
    std::int64_t total = bytes[end++];
    while (end < bytes.size() && end - first < kMostTogether &&
           total + bytes[end] <= kRowGroupBytes) {
      total += bytes[end++];
    }
    ParallelFor(end - first, [&](std::size_t i) { rewrite(first + i); });
  }
}

}  // namespace lakesift
