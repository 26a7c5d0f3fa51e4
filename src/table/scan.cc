#include "table/scan.h"

#include <arrow/array.h>
#include <arrow/chunked_array.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <deque>

#include "io/thread_pool.h"
#include "table/arrays.h"
#include "table/blob_reader.h"
#include "table/column_reader.h"
#include "table/expiry.h"
#include "table/source_chunks.h"
#include "types/arrow_types.h"
#include "types/blob_columns.h"

namespace lakesift {
namespace {

// Bounds a batch's memory, and is large enough to amortise a reader's cost for each batch.
constexpr std::int64_t kMaxBatchRows = 64 * 1024;
// Files are opened in parallel, a window at a time, so that a scan with a limit opens few. A window
// ends with the file group that brings it to either size.
constexpr std::int64_t kWindowRows = 1 << 20;
constexpr int kWindowGroups = 64;
// If fewer than one in this many of a chunk's rows are wanted, only their pages are decoded.
constexpr std::int64_t kSparseRatio = 256;
// A batch has at most this much of a column's blobs, or else one blob. Remote ones take a round
// trip for each batch.
constexpr std::int64_t kMaxBlobBytes = 32 << 20;

// As RowSet::Within, but at no cost for the gaps between groups, which may be of any size.
RowSet RowsIn(const TableSnapshot& snapshot, const RowSet& rows, RowRange range) {
  RowSet stored;
  for (const FileGroup& group : snapshot.GroupsIn(range)) stored.Add(group.rows.Intersect(range));
  return rows & stored;
}

RowSet FirstRows(const TableSnapshot& snapshot, RowSet rows, std::int64_t limit) {
  if (rows.size() <= limit) return rows;
  const RowRange bounds = rows.Bounds();
  // Binary search: at most `limit` rows lie before `ends.begin`, and more before `ends.end`.
  RowRange ends = bounds;
  while (ends.size() > 1) {
    const RowId middle = ends.begin + ends.size() / 2;
    (rows.CountIn({bounds.begin, middle}) <= limit ? ends.begin : ends.end) = middle;
  }
  return RowsIn(snapshot, rows, {bounds.begin, ends.begin});
}

// One column's progress through the current window.
struct Cursor {
  Field field;
  bool has_blob_files = false;
  std::deque<ColumnChunk> chunks;
  std::deque<BlobPlace> blobs;  // Those that are located, and come before the chunks' rows.
  std::deque<std::shared_ptr<arrow::Array>> ready;  // Of wanted rows alone.
};

class Scan : public arrow::RecordBatchReader {
 public:
  Scan(std::shared_ptr<const TableSnapshot> snapshot, RowSet rows, std::vector<Field> fields,
       Control control, bool caches)
      : snapshot_(std::move(snapshot)),
        groups_(snapshot_->GroupsIn(rows.Bounds())),
        rows_(std::move(rows)),
        control_(std::move(control)),
        caches_(caches),
        total_rows_(rows_.size()) {
    arrow::FieldVector arrow_fields;
    for (Field& field : fields) {
      CheckBlobsSupported(snapshot_->schema(), field);
      arrow_fields.push_back(ToArrowField(field));
      const bool has_blob_files = IsInBlobFiles(snapshot_->schema(), field);
      cursors_.push_back({std::move(field), has_blob_files});
    }
    schema_ = arrow::schema(std::move(arrow_fields));
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    *batch = nullptr;
    if (!status_.ok()) return status_;
    try {
      Context context(control_);
      context.CheckCancelledNow();
      *batch = Next(context);
      if (*batch != nullptr) context.ReportProgress("scan", done_rows_, total_rows_);
    } catch (const Error& error) {
      status_ = ToStatus(BlameExpiry(error, snapshot_->folder(), snapshot_->meta()));
    } catch (const std::bad_alloc&) {
      status_ = arrow::Status::OutOfMemory("the scan ran out of memory");
    } catch (const std::exception& error) {
      status_ = ToStatus(Error(ErrorKind::kInternal, error.what()));
    }
    return status_;
  }

  // Null at the end.
  std::shared_ptr<arrow::RecordBatch> Next(Context& context) {
    if (rows_left_in_window_ == 0 && !OpenWindow(context)) return nullptr;
    Refill(context);
    std::int64_t count = std::min(rows_left_in_window_, kMaxBatchRows);
    for (const Cursor& cursor : cursors_) count = std::min(count, cursor.ready.front()->length());
    arrow::ArrayVector columns;
    for (Cursor& cursor : cursors_) {
      std::shared_ptr<arrow::Array>& front = cursor.ready.front();
      columns.push_back(front->Slice(0, count));
      front = front->Slice(count);
      if (front->length() == 0) cursor.ready.pop_front();
    }
    rows_left_in_window_ -= count;
    done_rows_ += count;
    return arrow::RecordBatch::Make(schema_, count, std::move(columns));
  }

 private:
  bool OpenWindow(Context& context) {
    RowRange range;
    for (int taken = 0;
         !groups_.empty() && taken < kWindowGroups && rows_left_in_window_ < kWindowRows;
         groups_ = groups_.subspan(1)) {
      const std::int64_t count = rows_.CountIn(groups_[0].rows);
      if (count == 0) continue;
      if (taken++ == 0) range.begin = groups_[0].rows.begin;
      range.end = groups_[0].rows.end;
      rows_left_in_window_ += count;
    }
    if (range.empty()) return false;
    window_ = RowsIn(*snapshot_, rows_, range);
    ParallelFor(cursors_.size(), [&](std::size_t i) {
      Cursor& cursor = cursors_[i];
      const std::vector<ColumnChunk> chunks =
          cursor.field.id == kRowIdFieldId || cursor.has_blob_files
              ? RowIdChunks()
              : ChunksOf(*snapshot_, cursor.field, window_, context);
      cursor.chunks.assign(chunks.begin(), chunks.end());
    });
    return true;
  }

  // Each holds a batch's worth of the window's rows.
  std::vector<ColumnChunk> RowIdChunks() const {
    std::vector<ColumnChunk> chunks;
    for (RowSet left = window_; !left.empty();) {
      const RowSet batch = FirstRows(*snapshot_, left, kMaxBatchRows);
      chunks.push_back({batch.Bounds()});
      left -= batch;
    }
    return chunks;
  }

  // Decodes more chunks for each column that has none ready, enough to keep all threads busy.
  void Refill(Context& context) {
    struct Task {
      Cursor* cursor;
      ColumnChunk chunk;
      arrow::ArrayVector arrays;
    };
    std::vector<Task> tasks;
    // Two for each thread, since chunks take unequal times.
    const int enough = 2 * ThreadCount();
    // Remote ones are cheaper the more of them share a round trip.
    constexpr std::int64_t kMostRemoteBytes = 32 << 20;
    constexpr int kMostRounds = 128;
    std::int64_t remote_bytes = 0;
    const auto wants_more = [&] {
      return std::ssize(tasks) < enough || (remote_bytes > 0 && remote_bytes < kMostRemoteBytes);
    };
    for (int round = 0; wants_more() && round < std::max(enough, kMostRounds); ++round) {
      for (Cursor& cursor : cursors_) {
        if (cursor.has_blob_files || !cursor.ready.empty() || cursor.chunks.empty()) continue;
        tasks.push_back({&cursor, std::move(cursor.chunks.front())});
        cursor.chunks.pop_front();
        // By its decoded size, since that is what is held.
        if (const ColumnChunk& chunk = tasks.back().chunk; IsRemote(chunk)) {
          remote_bytes += 1 + DecodedBytes(chunk);
        }
      }
    }
    for (Cursor& cursor : cursors_) {
      if (cursor.has_blob_files && cursor.ready.empty()) tasks.push_back({&cursor});
    }
    ParallelFor(tasks.size(), [&](std::size_t i) {
      Cursor& cursor = *tasks[i].cursor;
      tasks[i].arrays = cursor.has_blob_files ? ReadNextBlobs(cursor, context)
                                              : ReadWanted(tasks[i].chunk, cursor.field, context);
    });
    for (Task& task : tasks) std::ranges::move(task.arrays, std::back_inserter(task.cursor->ready));
  }

  arrow::ArrayVector ReadNextBlobs(Cursor& cursor, Context& context) const {
    if (cursor.blobs.empty()) {
      const std::vector<BlobPlace> located =
          LocateBlobs(*snapshot_, cursor.field, window_.Ids(cursor.chunks.front().rows), context);
      cursor.blobs.assign(located.begin(), located.end());
      cursor.chunks.pop_front();
    }
    std::vector<BlobPlace> batch;
    for (std::int64_t bytes = 0; !cursor.blobs.empty(); cursor.blobs.pop_front()) {
      bytes += cursor.blobs.front().payload.size;
      if (bytes > kMaxBlobBytes && !batch.empty()) break;
      batch.push_back(cursor.blobs.front());
    }
    return {ReadBlobs(batch, context)};
  }

  arrow::ArrayVector ReadWanted(const ColumnChunk& chunk, const Field& field,
                                Context& context) const {
    const std::int64_t count = window_.CountIn(chunk.rows);
    if (!caches_ && field.id != kRowIdFieldId) {
      const auto all = DecodeChunk(chunk, field, context);
      return {count == all->length() ? all : SelectRows(all, chunk.rows, window_.Ids(chunk.rows))};
    }
    if (field.id == kRowIdFieldId || count * kSparseRatio < chunk.rows.size()) {
      return TakeRows(*snapshot_, field, window_.Ids(chunk.rows), context)->chunks();
    }
    if (count == chunk.rows.size()) return {ReadChunk(chunk, field, context)};
    return {ReadChunkRows(chunk, field, window_.Ids(chunk.rows), context)};
  }

  std::shared_ptr<const TableSnapshot> snapshot_;
  std::span<const FileGroup> groups_;  // Those after the current window.
  RowSet rows_;
  Control control_;
  bool caches_;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<Cursor> cursors_;
  RowSet window_;
  std::int64_t rows_left_in_window_ = 0;
  std::int64_t done_rows_ = 0;
  std::int64_t total_rows_;
  arrow::Status status_;
};

}  // namespace

std::shared_ptr<arrow::RecordBatchReader> ScanRows(std::shared_ptr<const TableSnapshot> snapshot,
                                                   RowSet rows, std::vector<Field> fields,
                                                   std::optional<std::int64_t> limit,
                                                   Control control) {
  if (limit) rows = FirstRows(*snapshot, std::move(rows), *limit);
  return std::make_shared<Scan>(std::move(snapshot), std::move(rows), std::move(fields),
                                std::move(control), /*caches=*/true);
}

void ReadRowsOnce(const TableSnapshot& snapshot, RowSet rows, std::vector<Field> fields,
                  const std::function<void(std::shared_ptr<arrow::RecordBatch>)>& visit,
                  Context& context) {
  const std::shared_ptr<const TableSnapshot> borrowed(std::shared_ptr<void>(), &snapshot);
  Scan scan(borrowed, std::move(rows), std::move(fields), {}, /*caches=*/false);
  while (std::shared_ptr<arrow::RecordBatch> batch = scan.Next(context)) {
    context.CheckCancelled();
    visit(std::move(batch));
  }
}

}  // namespace lakesift
