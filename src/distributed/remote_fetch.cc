#include "distributed/remote_fetch.h"

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/chunked_array.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/table.h>

#include <algorithm>

#include "table/column_reader.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace {

// Fewer are fetched in less time than a round of tasks takes.
constexpr std::int64_t kFewestRowsPerFetch = 4096;

// Its reply is an Arrow IPC stream of those columns.
struct FetchRequest {
  std::vector<int> field_ids;
  std::vector<std::int64_t> rows;
};
auto Members(FetchRequest& request) { return std::tie(request.field_ids, request.rows); }

template <typename T>
T Checked(arrow::Result<T> result) {
  return ValueOrThrow(std::move(result), ErrorKind::kCorrupt, "the rows that a task fetched");
}

void Check(const arrow::Status& status) {
  ThrowIfFailed(status, ErrorKind::kCorrupt, "the rows that a task fetched");
}

std::shared_ptr<arrow::Table> ReadStream(std::string_view stream) {
  const auto bytes = arrow::Buffer::FromString(std::string(stream));
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  const auto reader = Checked(arrow::ipc::RecordBatchStreamReader::Open(
      std::make_shared<arrow::io::BufferReader>(bytes), options));
  auto table = Checked(reader->ToTable());
  Check(table->ValidateFull());
  return table;
}

// The columns of `field_ids`, with a chunk from each task.
std::shared_ptr<arrow::Table> FetchOnWorkers(Driver& driver, const std::vector<int>& field_ids,
                                             std::span<const std::int64_t> rows,
                                             std::size_t fewest_per_task) {
  const std::vector<Slice> slices =
      SliceEvenly(rows.size(), driver.settings().slots, fewest_per_task);
  std::vector<std::shared_ptr<arrow::Table>> pieces(slices.size());
  for (std::size_t i = 0; i < slices.size(); ++i) {
    const auto own = rows.subspan(slices[i].begin, slices[i].size());
    const auto take = [&, i, own](std::string_view body) {
      pieces[i] = ReadStream(body);
      CheckMessage(pieces[i]->num_rows() == std::ssize(own) &&
                       pieces[i]->num_columns() == std::ssize(field_ids),
                   "number of rows or columns");
    };
    driver.Add({.kind = TaskKind::kFetch,
                .body = ToWire(FetchRequest{field_ids, {own.begin(), own.end()}}),
                .on_reply = take});
  }
  driver.RunRound();
  return Checked(arrow::ConcatenateTables(pieces));
}

}  // namespace

std::shared_ptr<arrow::Table> FetchResult(Driver& driver, const SearchPlan& plan,
                                          std::span<const std::vector<Hit>> found, bool batch) {
  const auto fewest = static_cast<std::size_t>(
      std::min(driver.settings().rows_per_task.value_or(kFewestRowsPerFetch), kFewestRowsPerFetch));
  std::size_t hits = 0;
  for (const std::vector<Hit>& of_query : found) hits += of_query.size();
  std::vector<int> field_ids;
  for (const Field* field : plan.output) {
    if (field != nullptr) field_ids.push_back(field->id);
  }
  const auto is_stored = [](int id) { return id != kRowIdFieldId; };
  if (hits < fewest || std::ranges::none_of(field_ids, is_stored)) {
    return MakeResultTable(driver.snapshot(), plan, found, batch, driver.context());
  }

  // First the result with row ids in the place of each column.
  SearchPlan outline = plan;
  for (const Field*& field : outline.output) field = field == nullptr ? nullptr : &RowIdField();
  auto result = MakeResultTable(driver.snapshot(), outline, found, batch, driver.context());
  std::shared_ptr<arrow::Table> fetched;
  for (int i = 0, next = 0; i < std::ssize(plan.output); ++i) {
    if (plan.output[i] == nullptr) continue;
    const int position = i + (batch ? 1 : 0);
    if (fetched == nullptr) {
      std::vector<std::int64_t> rows;
      for (const auto& chunk : result->column(position)->chunks()) {
        const std::int64_t* ids = static_cast<const arrow::Int64Array&>(*chunk).raw_values();
        rows.insert(rows.end(), ids, ids + chunk->length());
      }
      fetched = FetchOnWorkers(driver, field_ids, rows, fewest);
    }
    result = Checked(
        result->SetColumn(position, ToArrowField(*plan.output[i]), fetched->column(next++)));
  }
  return result;
}

std::string ServeFetch(const Assignment& assignment) {
  const TableSnapshot& snapshot = assignment.snapshot;
  const auto request = FromWire<FetchRequest>(assignment.body);
  std::vector<RowId> rows;
  rows.reserve(request.rows.size());
  for (const std::int64_t id : request.rows) {
    CheckMessage(id >= 0 && snapshot.stored_rows().Contains({id}), "row");
    rows.push_back({id});
  }
  arrow::FieldVector fields;
  arrow::ChunkedArrayVector columns;
  for (const int id : request.field_ids) {
    const Field& field = FieldInMessage(snapshot, id);
    fields.push_back(ToArrowField(field));
    columns.push_back(TakeRows(snapshot, field, rows, assignment.context));
  }
  const auto table = arrow::Table::Make(arrow::schema(fields), columns, std::ssize(rows));
  const auto sink = Checked(arrow::io::BufferOutputStream::Create());
  const auto writer = Checked(arrow::ipc::MakeStreamWriter(sink, table->schema()));
  Check(writer->WriteTable(*table));
  Check(writer->Close());
  return Checked(sink->Finish())->ToString();
}

}  // namespace lakesift
