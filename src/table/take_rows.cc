#include <arrow/array.h>
#include <arrow/chunked_array.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <ranges>
#include <set>

#include "base/errors.h"
#include "format/column_file.h"
#include "io/thread_pool.h"
#include "table/arrays.h"
#include "table/blob_reader.h"
#include "table/column_reader.h"
#include "table/source_chunks.h"
#include "types/arrow_types.h"
#include "types/blob_columns.h"

namespace lakesift {
namespace {

// This many recently used runs are searched, linearly, before the cache, whose lookup takes a lock.
constexpr std::size_t kRecentRuns = 16;
// After this many calls have decoded pieces of a chunk, the next decodes and caches all of it.
// Fewer would slow one-off fetches, and more would slow repeated ones.
constexpr int kVisitsBeforeWholeChunk = 2;
// Remote chunks, and those of wide values, wait for a visit for each so many of their bytes.
constexpr double kChunkBytesPerVisit = 64 << 10;
constexpr double kWideValueBytes = 8 << 10;
// The most that is fetched before any of it is decoded.
constexpr std::int64_t kMostBytesAhead = 64 << 20;
// A file of up to this many rows is likely to be one chunk, so that is looked for first.
constexpr std::int64_t kMaxOneChunkRows = 1 << 13;
constexpr std::size_t kRowsPerCancelCheck = 1 << 16;

// Counts the calls that have decoded pieces of a chunk.
struct Visits {
  static std::size_t bytes() { return 64; }

  std::unique_ptr<std::atomic<int>> count = std::make_unique<std::atomic<int>>(0);
  // The first row that the last one wanted. Threads that ask for the same rows at once count as
  // one.
  std::unique_ptr<std::atomic<std::int64_t>> last_row =
      std::make_unique<std::atomic<std::int64_t>>(-1);
};

// A chunk or a piece to decode, and the rows that are wanted of it.
struct Load {
  ColumnChunk chunk;
  std::span<const RowId> rows;
  std::shared_ptr<arrow::Array> decoded;  // Those rows.
};

// The front of ascending `rows` that lies before `end`.
std::span<const RowId> Before(std::span<const RowId> rows, RowId end) {
  return {rows.begin(), std::ranges::lower_bound(rows, end)};
}

// Takes one column's rows, in steps that TakeColumns runs for all columns in turn.
class Taker {
 public:
  // The rows that one source has to be read for.
  struct Missing {
    ColumnSource source;
    std::span<const RowId> rows;
    std::vector<Load> loads;
  };

  // Looks the rows up in the cache. `columns` is how many are being taken.
  Taker(const TableSnapshot& snapshot, const Field& field, std::span<const RowId> rows,
        std::size_t columns, Context& context)
      : snapshot_(snapshot),
        field_(field),
        field_id_(IdOf(field)),
        rows_(rows),
        columns_(static_cast<double>(columns)),
        context_(context) {
    slices_.reserve(rows.size());
    runs_.reserve(kRecentRuns);
    for (const RowId row : rows) {
      const Run& run = RunOf(row);
      if (run.cached != nullptr) {
        slices_.push_back({run.cached->array->data().get(), row - run.rows.begin, 1});
      } else {
        slices_.emplace_back();
        missing_rows_.push_back(row);
      }
      if (slices_.size() % kRowsPerCancelCheck == 0) context_.CheckCancelled();
    }
    std::ranges::sort(missing_rows_);
    missing_rows_.erase(std::ranges::unique(missing_rows_).begin(), missing_rows_.end());
    for (std::span<const RowId> left = missing_rows_; !left.empty();
         left = left.subspan(missing_.back().rows.size())) {
      Missing& part = missing_.emplace_back(snapshot.SourceAt(field, left[0]));
      part.rows = Before(left, part.source.rows.end);
    }
  }
  Taker(const Taker&) = delete;
  Taker& operator=(const Taker&) = delete;

  std::span<Missing> missing() { return missing_; }

  // Opens the source, and chooses the chunks and pieces to decode.
  void Plan(Missing& part) const {
    const auto source = SourceChunks::Open(snapshot_, part.source, field_id_, context_);
    for (std::span<const RowId> left = part.rows; !left.empty();) {
      ColumnChunk chunk = source.ChunkAt(left[0]);
      const std::span<const RowId> wanted = Before(left, chunk.rows.end);
      PlanChunk(source, {std::move(chunk), wanted}, part.loads);
      left = left.subspan(wanted.size());
    }
  }

  // Once all are planned. It keeps nothing but the wanted rows.
  void Decode(Load& load) const {
    load.decoded = ReadChunkRows(load.chunk, field_, load.rows, context_);
  }

  // Once all are decoded.
  std::shared_ptr<arrow::ChunkedArray> Finish() {
    if (!missing_.empty()) {
      FillIn();
      ReadSmallNeighbours();
    }
    return std::make_shared<arrow::ChunkedArray>(
        Gather(slices_.empty() ? ToArrowType(field_.type) : slices_[0].array->type, slices_));
  }

 private:
  // Rows that are in one cached array, or that are all missing from the cache.
  struct Run {
    RowRange rows;
    std::shared_ptr<const CachedChunk> cached;
  };

  const Run& RunOf(RowId row) {
    for (const Run& run : runs_ | std::views::reverse | std::views::take(kRecentRuns)) {
      if (run.rows.Contains(row)) return run;
    }
    if (!current_ || !current_source_.rows.Contains(row)) {
      current_.reset();
      const ColumnSource& source = current_source_ = snapshot_.SourceAt(field_, row);
      if (source.rows.size() <= kMaxOneChunkRows) {
        if (auto whole = FindWholeSource(snapshot_, source, field_id_))
          return runs_.emplace_back(source.rows, std::move(whole));
      }
      current_ = SourceChunks::Find(snapshot_, source, field_id_);
      if (!current_) return runs_.emplace_back(source.rows, nullptr);
    }
    ColumnChunk chunk = current_->ChunkAt(row);
    auto cached = Cache::Global().Find<CachedChunk>({chunk.id});
    if (cached == nullptr) {
      chunk = current_->PieceAt(row);
      cached = Cache::Global().Find<CachedChunk>({chunk.id});
    }
    return runs_.emplace_back(chunk.rows, std::move(cached));
  }

  // Points the missing rows' slices at what was decoded.
  void FillIn() {
    std::vector<const Load*> loads;
    for (const Missing& part : missing_) {
      for (const Load& load : part.loads) loads.push_back(&load);
    }
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      if (slices_[i].array != nullptr) continue;
      const Load& load = **std::ranges::upper_bound(
          loads, rows_[i], {}, [](const Load* l) { return l->chunk.rows.end; });
      slices_[i] = {load.decoded->data().get(), std::ssize(Before(load.rows, rows_[i])), 1};
      if (i % kRowsPerCancelCheck == 0) context_.CheckCancelled();
    }
  }

  // Among thousands of small files, most searches would meet one that none has met before. So once
  // that has happened often, the files around such a one are cached with it.
  void ReadSmallNeighbours() const {
    constexpr std::int64_t kSmallRows = 1024;
    constexpr std::int64_t kMissesBefore = 256;
    constexpr std::size_t kNeighbours = 16;
    constexpr std::size_t kMostFiles = 256;  // For one call.
    const auto is_small = [](const DataFile& file) {
      return file.rows.size() <= kSmallRows && !file.file.is_remote();
    };
    const std::span<const FileGroup> groups = snapshot_.groups();
    std::set<std::size_t> neighbours;
    for (const Missing& part : missing_) {
      const ColumnChunk& chunk = part.loads[0].chunk;
      if (chunk.column_file == nullptr || !is_small(*part.source.file) ||
          neighbours.size() >= kMostFiles)
        continue;
      // Each file's footer is cached too.
      constexpr double kFooterBytes = 4 << 10;
      const double column_bytes =
          chunk.column_file->bytes_per_row() * static_cast<double>(snapshot_.stored_rows().size()) +
          kFooterBytes * static_cast<double>(groups.size());
      if (4 * columns_ * column_bytes > static_cast<double>(Cache::Global().capacity())) return;
      const CacheKey key{field_id_.With(snapshot_.location().path)};
      if (++*Cache::Global().GetOrLoad<Visits>(key, [] { return Visits(); })->count <=
          kMissesBefore)
        continue;
      const auto own =
          static_cast<std::size_t>(snapshot_.GroupsIn(chunk.rows).data() - groups.data());
      const std::size_t first = own / kNeighbours * kNeighbours;
      for (std::size_t i = first; i < std::min(first + kNeighbours, groups.size()); ++i) {
        if (is_small(*groups[i].anchor)) neighbours.insert(i);
      }
    }
    const std::vector<std::size_t> wanted(neighbours.begin(), neighbours.end());
    ParallelFor(wanted.size(), [&](std::size_t i) {
      TryToPrefetch([&] {
        const ColumnSource source = snapshot_.SourceAt(field_, groups[wanted[i]].rows.begin);
        ReadChunk(
            SourceChunks::Open(snapshot_, source, field_id_, context_).ChunkAt(source.rows.begin),
            field_, context_);
      });
    });
  }

  void PlanChunk(const SourceChunks& source, Load whole, std::vector<Load>& loads) const {
    const std::size_t first = loads.size();
    std::int64_t covered = 0;
    std::span<const RowId> left = whole.rows;
    for (ColumnChunk& piece : source.PiecesFor(whole.rows)) {
      const std::span<const RowId> wanted = Before(left, piece.rows.end);
      covered += piece.rows.size();
      loads.push_back({std::move(piece), wanted});
      left = left.subspan(wanted.size());
    }
    if (2 * covered > whole.chunk.rows.size() || IsWorthKeeping(source, whole)) {
      loads.resize(first);
      loads.push_back(std::move(whole));
    }
  }

  // Whether to cache the whole chunk. Not if the column takes over half the cache, since the chunk
  // would be evicted before it was reused.
  bool IsWorthKeeping(const SourceChunks& source, const Load& whole) const {
    const ColumnChunk& chunk = whole.chunk;
    Cache& cache = Cache::Global();
    if (IsCached(chunk)) return true;
    const double column_bytes =
        source.bytes_per_row() * static_cast<double>(snapshot_.stored_rows().size());
    if (2 * column_bytes > static_cast<double>(cache.capacity())) return false;
    const auto visits = cache.GetOrLoad<Visits>({chunk.id}, [] { return Visits(); });
    if (visits->last_row->exchange(whole.rows[0].value) == whole.rows[0].value) return false;
    const double visits_for_size =
        IsRemote(chunk) || source.bytes_per_row() >= kWideValueBytes
            ? source.bytes_per_row() * static_cast<double>(chunk.rows.size()) / kChunkBytesPerVisit
            : 0;
    if (++*visits->count <= std::max<double>(kVisitsBeforeWholeChunk, visits_for_size))
      return false;
    *visits->count = 0;
    return true;
  }

  const TableSnapshot& snapshot_;
  const Field& field_;
  CacheOwner field_id_;
  std::span<const RowId> rows_;
  double columns_;
  Context& context_;
  ColumnSource current_source_;
  std::optional<SourceChunks> current_;
  std::vector<ArraySlice> slices_;  // One for each row.
  std::vector<RowId> missing_rows_;
  // These keep the slices' arrays alive.
  std::vector<Run> runs_;
  std::vector<Missing> missing_;
};

struct Decoding {
  const Taker* taker;
  Load* load;
};

// Fetches the remote pages of all columns at once, which also lets neighbours share a request.
// They stay in memory while the result does.
std::vector<std::optional<FileReader>> ReadAhead(std::span<const Decoding> decodings,
                                                 Context& context) {
  std::map<const DataFile*, std::vector<ByteRange>> by_file;
  std::int64_t bytes = 0;
  for (const auto [taker, load] : decodings) {
    if (!IsRemote(load->chunk) || IsCached(load->chunk)) continue;
    for (const ByteRange range : RangesOf(load->chunk)) {
      if ((bytes += range.size) <= kMostBytesAhead)
        by_file[load->chunk.source->file].push_back(range);
    }
  }
  const std::vector<std::pair<const DataFile*, std::vector<ByteRange>>> files(by_file.begin(),
                                                                              by_file.end());
  std::vector<std::optional<FileReader>> readers(files.size());
  ParallelFor(files.size(), [&](std::size_t i) {
    readers[i].emplace(files[i].first->file.Open(context).ReadAhead(files[i].second));
  });
  return readers;
}

void ReadMissing(std::span<std::optional<Taker>> takers, Context& context) {
  std::vector<std::pair<const Taker*, Taker::Missing*>> parts;
  for (std::optional<Taker>& taker : takers) {
    if (!taker) continue;
    for (Taker::Missing& part : taker->missing()) parts.emplace_back(&*taker, &part);
  }
  if (parts.empty()) return;
  ParallelFor(parts.size(), [&](std::size_t i) { parts[i].first->Plan(*parts[i].second); });
  std::vector<Decoding> decodings;
  for (const auto& [taker, part] : parts) {
    for (Load& load : part->loads) decodings.push_back({taker, &load});
  }
  const auto held = ReadAhead(decodings, context);
  ParallelFor(decodings.size(),
              [&](std::size_t i) { decodings[i].taker->Decode(*decodings[i].load); });
}

// For columns that are not in blob files.
arrow::ChunkedArrayVector TakeFromChunks(const TableSnapshot& snapshot,
                                         std::span<const Field* const> fields,
                                         std::span<const RowId> rows, Context& context) {
  // Bounds the slices, and the cached chunks, that are held at once.
  constexpr std::size_t kMostValues = 1 << 16;
  const std::size_t step = 1 + kMostValues / (1 + rows.size());
  arrow::ChunkedArrayVector columns;
  columns.reserve(fields.size());
  while (columns.size() < fields.size()) {
    const auto some =
        fields.subspan(columns.size(), std::min(step, fields.size() - columns.size()));
    std::vector<std::optional<Taker>> takers(some.size());
    for (std::size_t i = 0; i < some.size(); ++i) {
      if (some[i]->id == kRowIdFieldId) continue;
      context.NoteColumn(some[i]->name);
      takers[i].emplace(snapshot, *some[i], rows, fields.size(), context);
    }
    ReadMissing(takers, context);
    for (std::optional<Taker>& taker : takers)
      columns.push_back(taker ? taker->Finish()
                              : std::make_shared<arrow::ChunkedArray>(ArrayOf(rows)));
  }
  return columns;
}

}  // namespace

arrow::ChunkedArrayVector TakeColumns(const TableSnapshot& snapshot,
                                      std::span<const Field* const> fields,
                                      std::span<const RowId> rows, Context& context) {
  const auto has_blob_files = [&](const Field* field) {
    return IsInBlobFiles(snapshot.schema(), *field);
  };
  if (std::ranges::none_of(fields, has_blob_files))
    return TakeFromChunks(snapshot, fields, rows, context);
  arrow::ChunkedArrayVector columns(fields.size());
  const auto take_blobs = [&](std::size_t i) {
    if (!has_blob_files(fields[i])) return;
    columns[i] = std::make_shared<arrow::ChunkedArray>(
        ReadBlobs(LocateBlobs(snapshot, *fields[i], rows, context), context));
  };
  std::vector<const Field*> others;
  std::ranges::remove_copy_if(fields, std::back_inserter(others), has_blob_files);
  arrow::ChunkedArrayVector taken;
  snapshot.location().file_system->Overlap(
      {[&] { ParallelFor(fields.size(), take_blobs); },
       [&] { taken = TakeFromChunks(snapshot, others, rows, context); }});
  for (auto next = taken.begin(); auto& column : columns) {
    if (column == nullptr) column = std::move(*next++);
  }
  return columns;
}

std::shared_ptr<arrow::ChunkedArray> TakeRows(const TableSnapshot& snapshot, const Field& field,
                                              std::span<const RowId> rows, Context& context) {
  const Field* const only = &field;
  return std::move(TakeColumns(snapshot, {&only, 1}, rows, context).front());
}

}  // namespace lakesift
