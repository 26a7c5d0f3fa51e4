#include "distributed/remote_fetch.h"

#include <arrow/buffer.h>
#include <arrow/chunked_array.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/table.h>

#include <algorithm>

#include "table/column_reader.h"
#include "types/arrow_types.h"
#include "types/nested_columns.h"

namespace lakesift {
namespace {

// Fewer rows are read in less time than a round of tasks takes.
constexpr std::int64_t kFewestRowsPerFetch = 4096;

// Its reply is an Arrow IPC stream of those columns.
struct FetchRequest {
  std::vector<std::vector<int>> columns;  // The IdPath of each.
  std::vector<RowId> rows;
};
auto Members(FetchRequest& request) { return std::tie(request.columns, request.rows); }

template <typename T>
T Checked(arrow::Result<T> result) {
  return ValueOrThrow(std::move(result), ErrorKind::kCorrupt, "the rows that a task fetched");
}

void Check(const arrow::Status& status) {
  ThrowIfFailed(status, ErrorKind::kCorrupt, "the rows that a task fetched");
}

Field ColumnInMessage(const TableSnapshot& snapshot, std::span<const int> id_path) {
  if (id_path.size() == 1) return FieldInMessage(snapshot, id_path.front());
  std::optional<Field> column = FindColumn(snapshot.schema(), id_path);
  CheckMessage(column.has_value(), "column");
  return std::move(column).value();
}

std::shared_ptr<arrow::Table> ReadStream(std::string_view stream) {
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  const auto reader = Checked(arrow::ipc::RecordBatchStreamReader::Open(
      arrow::io::BufferReader::FromString(std::string(stream)), options));
  auto table = Checked(reader->ToTable());
  Check(table->ValidateFull());
  return table;
}

}  // namespace

arrow::ChunkedArrayVector TakeColumnsRemotely(Driver& driver, std::span<const Field* const> fields,
                                              std::span<const RowId> rows) {
  const auto fewest = static_cast<std::size_t>(
      std::min(driver.settings().rows_per_task.value_or(kFewestRowsPerFetch), kFewestRowsPerFetch));
  const auto is_stored = [](const Field* field) { return field->id != kRowIdFieldId; };
  if (rows.size() < fewest || std::ranges::none_of(fields, is_stored))
    return TakeColumns(driver.snapshot(), fields, rows, driver.context());

  std::vector<std::vector<int>> columns;
  for (const Field* field : fields) columns.push_back(IdPath(*field));
  const std::vector<Slice> slices = SliceEvenly(rows.size(), driver.settings().slots, fewest);
  std::vector<std::shared_ptr<arrow::Table>> pieces(slices.size());
  for (std::size_t i = 0; i < slices.size(); ++i) {
    const auto own = slices[i].Of(rows);
    const auto take = [&, i, own](std::string_view body) {
      pieces[i] = ReadStream(body);
      CheckMessage(pieces[i]->num_rows() == std::ssize(own) &&
                       pieces[i]->num_columns() == std::ssize(columns),
                   "number of rows or columns");
    };
    driver.Add({.kind = TaskKind::kFetch,
                .body = ToWire(FetchRequest{columns, {own.begin(), own.end()}}),
                .on_reply = take});
  }
  driver.RunRound();
  const auto fetched = Checked(arrow::ConcatenateTables(pieces));
  for (int i = 0; i < std::ssize(fields); ++i)
    CheckMessage(fetched->field(i)->type()->Equals(ToArrowField(*fields[i])->type()), "column");
  return fetched->columns();
}

std::string ServeFetch(const WorkerTask& task) {
  const TableSnapshot& snapshot = task.snapshot;
  const auto request = FromWire<FetchRequest>(task.body);
  const std::vector<RowId>& rows = request.rows;
  for (const RowId row : rows) CheckMessage(snapshot.stored_rows().Contains(row), "row");
  arrow::FieldVector fields;
  arrow::ChunkedArrayVector columns;
  for (const std::vector<int>& id_path : request.columns) {
    const Field field = ColumnInMessage(snapshot, id_path);
    fields.push_back(ToArrowField(field));
    columns.push_back(TakeRows(snapshot, field, rows, task.context));
  }
  const auto table = arrow::Table::Make(arrow::schema(fields), columns, std::ssize(rows));
  const auto sink = Checked(arrow::io::BufferOutputStream::Create());
  const auto writer = Checked(arrow::ipc::MakeStreamWriter(sink, table->schema()));
  Check(writer->WriteTable(*table));
  Check(writer->Close());
  return Checked(sink->Finish())->ToString();
}

}  // namespace lakesift
