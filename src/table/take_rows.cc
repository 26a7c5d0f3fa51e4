#include <arrow/array.h>
#include <arrow/chunked_array.h>

#include <algorithm>
#include <atomic>
#include <ranges>
#include <set>

#include "base/errors.h"
#include "io/thread_pool.h"
#include "table/arrays.h"
#include "table/column_reader.h"
#include "table/source_chunks.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace {

// This many recently used runs are searched, linearly, before the cache, whose lookup takes a lock.
constexpr std::size_t kRecentRuns = 16;
// After this many calls have decoded pieces of a chunk, the next decodes and caches all of it.
// Fewer would slow one-off fetches, and more would slow repeated ones.
constexpr int kVisitsBeforeWholeChunk = 2;
// A file of up to this many rows is likely to be one chunk, so that is looked for first.
constexpr std::int64_t kMaxOneChunkRows = 1 << 13;
constexpr std::size_t kRowsPerCancelCheck = 1 << 16;

// Counts the calls that have decoded pieces of a chunk.
struct Visits {
  static std::size_t bytes() { return sizeof(int); }

  std::unique_ptr<std::atomic<int>> count = std::make_unique<std::atomic<int>>(0);
};

// A chunk or a piece to decode, and the rows that are wanted of it.
struct Load {
  ColumnChunk chunk;
  std::span<const RowId> rows;
};

// The front of ascending `rows` that lies before `end`.
std::span<const RowId> Before(std::span<const RowId> rows, RowId end) {
  return {rows.begin(), std::ranges::lower_bound(rows, end)};
}

class Taker {
 public:
  Taker(const TableSnapshot& snapshot, const Field& field, Context& context)
      : snapshot_(snapshot),
        field_(field),
        field_id_(IdOf(field)),
        sources_(snapshot.SourcesOf(field)),
        context_(context) {}

  arrow::ArrayVector Take(std::span<const RowId> rows) {
    std::vector<ArraySlice> slices;
    slices.reserve(rows.size());
    runs_.reserve(kRecentRuns);
    std::vector<RowId> missing;
    for (const RowId row : rows) {
      const Run& run = RunOf(row);
      if (run.cached != nullptr) {
        slices.push_back({run.cached->array->data().get(), row - run.rows.begin, 1});
      } else {
        slices.emplace_back();
        missing.push_back(row);
      }
      if (slices.size() % kRowsPerCancelCheck == 0) context_.CheckCancelled();
    }
    if (!missing.empty()) FillIn(rows, std::move(missing), slices);
    return Gather(slices.empty() ? ToArrowType(field_.type) : slices[0].array->type, slices);
  }

 private:
  // Rows that are in one cached array, or that are all missing from the cache.
  struct Run {
    RowRange rows;
    std::shared_ptr<const CachedChunk> cached;
  };

  const ColumnSource& SourceOf(RowId row) const {
    const auto source = std::ranges::upper_bound(sources_, row, {},
                                                 [](const ColumnSource& s) { return s.rows.end; });
    LAKESIFT_CHECK(source != sources_.end() && source->rows.Contains(row));
    return *source;
  }

  const Run& RunOf(RowId row) {
    for (const Run& run : runs_ | std::views::reverse | std::views::take(kRecentRuns)) {
      if (run.rows.Contains(row)) return run;
    }
    if (!current_ || !current_->source().rows.Contains(row)) {
      const ColumnSource& source = SourceOf(row);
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

  // Decodes the missing rows, keeping nothing else of their pages, and points their slices at them.
  void FillIn(std::span<const RowId> rows, std::vector<RowId> missing,
              std::span<ArraySlice> slices) {
    std::ranges::sort(missing);
    missing.erase(std::ranges::unique(missing).begin(), missing.end());
    const std::vector<Load> loads = Plan(missing);
    decoded_.resize(loads.size());
    ParallelFor(loads.size(), [&](std::size_t i) {
      const Load& load = loads[i];
      decoded_[i] = ReadChunkRows(load.chunk, field_, load.rows, context_);
    });
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (slices[i].array != nullptr) continue;
      const auto load = std::ranges::upper_bound(loads, rows[i], {},
                                                 [](const Load& l) { return l.chunk.rows.end; });
      slices[i] = {decoded_[load - loads.begin()]->data().get(),
                   std::ssize(Before(load->rows, rows[i])), 1};
      if (i % kRowsPerCancelCheck == 0) context_.CheckCancelled();
    }
    ReadSmallNeighbours(loads);
  }

  // Among thousands of small files, most searches would meet one that none has met before. So once
  // that has happened often, the files around such a one are cached with it.
  void ReadSmallNeighbours(std::span<const Load> loads) const {
    constexpr std::int64_t kSmallRows = 1024;
    constexpr std::int64_t kMissesBefore = 256;
    constexpr std::size_t kNeighbours = 16;
    constexpr std::size_t kMostFiles = 256;  // For one call.
    const auto is_small = [](const ColumnSource& source) {
      return source.file != nullptr && source.file->rows.size() <= kSmallRows &&
             !source.file->file.is_remote();
    };
    std::set<std::size_t> neighbours;
    double row_bytes = 0;
    for (const Load& load : loads) {
      if (!is_small(*load.chunk.source) || neighbours.size() >= kMostFiles) continue;
      const CacheKey key{field_id_.With(snapshot_.location().path)};
      if (++*Cache::Global().GetOrLoad<Visits>(key, [] { return Visits(); })->count <=
          kMissesBefore)
        continue;
      const auto first =
          static_cast<std::size_t>(load.chunk.source - sources_.data()) / kNeighbours * kNeighbours;
      for (std::size_t i = first; i < std::min(first + kNeighbours, sources_.size()); ++i) {
        if (is_small(sources_[i])) neighbours.insert(i);
      }
      row_bytes =
          SourceChunks::Open(snapshot_, *load.chunk.source, field_id_, context_).bytes_per_row();
    }
    // Each file's footer is cached too.
    constexpr double kFooterBytes = 4 << 10;
    const double column_bytes = row_bytes * static_cast<double>(snapshot_.stored_rows().size()) +
                                kFooterBytes * static_cast<double>(sources_.size());
    if (neighbours.empty() || 4 * column_bytes > static_cast<double>(Cache::Global().capacity()))
      return;
    const std::vector<std::size_t> wanted(neighbours.begin(), neighbours.end());
    ParallelFor(wanted.size(), [&](std::size_t i) {
      const ColumnSource& source = sources_[wanted[i]];
      try {
        ReadChunk(
            SourceChunks::Open(snapshot_, source, field_id_, context_).ChunkAt(source.rows.begin),
            field_, context_);
      } catch (const Error& error) {
        // None of its rows was asked for. A call that needs them will report it.
        if (error.kind() == ErrorKind::kCancelled) throw;
      }
    });
  }

  std::vector<Load> Plan(std::span<const RowId> rows) const {
    std::vector<std::span<const RowId>> by_source;
    while (!rows.empty()) {
      by_source.push_back(Before(rows, SourceOf(rows[0]).rows.end));
      rows = rows.subspan(by_source.back().size());
    }
    std::vector<std::vector<Load>> plans(by_source.size());
    ParallelFor(by_source.size(), [&](std::size_t i) {
      const auto source =
          SourceChunks::Open(snapshot_, SourceOf(by_source[i][0]), field_id_, context_);
      for (std::span<const RowId> left = by_source[i]; !left.empty();) {
        ColumnChunk chunk = source.ChunkAt(left[0]);
        const std::span<const RowId> wanted = Before(left, chunk.rows.end);
        PlanChunk(source, {std::move(chunk), wanted}, plans[i]);
        left = left.subspan(wanted.size());
      }
    });
    std::vector<Load> loads;
    for (std::vector<Load>& plan : plans) std::ranges::move(plan, std::back_inserter(loads));
    return loads;
  }

  void PlanChunk(const SourceChunks& source, Load whole, std::vector<Load>& loads) const {
    const std::size_t first = loads.size();
    std::int64_t covered = 0;
    for (std::span<const RowId> left = whole.rows; !left.empty();) {
      ColumnChunk piece = source.PieceAt(left[0]);
      const std::span<const RowId> wanted = Before(left, piece.rows.end);
      covered += piece.rows.size();
      loads.push_back({std::move(piece), wanted});
      left = left.subspan(wanted.size());
    }
    if (2 * covered > whole.chunk.rows.size() || IsWorthKeeping(source, whole.chunk)) {
      loads.resize(first);
      loads.push_back(std::move(whole));
    }
  }

  // Whether to cache the whole chunk. Not if the column takes over half the cache, since the chunk
  // would be evicted before it was reused.
  bool IsWorthKeeping(const SourceChunks& source, const ColumnChunk& chunk) const {
    Cache& cache = Cache::Global();
    if (cache.Find<CachedChunk>({chunk.id}) != nullptr) return true;
    const double column_bytes =
        source.bytes_per_row() * static_cast<double>(snapshot_.stored_rows().size());
    if (2 * column_bytes > static_cast<double>(cache.capacity())) return false;
    const auto visits = cache.GetOrLoad<Visits>({chunk.id}, [] { return Visits(); });
    if (++*visits->count <= kVisitsBeforeWholeChunk) return false;
    *visits->count = 0;
    return true;
  }

  const TableSnapshot& snapshot_;
  const Field& field_;
  CacheOwner field_id_;
  std::span<const ColumnSource> sources_;
  Context& context_;
  std::optional<SourceChunks> current_;
  // These keep the slices' arrays alive.
  std::vector<Run> runs_;
  arrow::ArrayVector decoded_;
};

}  // namespace

std::shared_ptr<arrow::ChunkedArray> TakeRows(const TableSnapshot& snapshot, const Field& field,
                                              std::span<const RowId> rows, Context& context) {
  if (field.id == kRowIdFieldId) return std::make_shared<arrow::ChunkedArray>(ArrayOf(rows));
  context.NoteColumn(field.name);
  return std::make_shared<arrow::ChunkedArray>(Taker(snapshot, field, context).Take(rows));
}

}  // namespace lakesift
