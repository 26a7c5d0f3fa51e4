#include "filter/expression_scan.h"

#include <arrow/array.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/bits.h"
#include "filter/filter_column.h"
#include "io/thread_pool.h"
#include "table/arrays.h"
#include "table/blob_reader.h"
#include "table/column_reader.h"
#include "types/blob_columns.h"
#include "types/nested_columns.h"

namespace lakesift {
namespace {

// Rows are computed this many at a time. Fewer would be slowed by each kernel's fixed cost, and
// more would leave the CPU's cache.
constexpr std::int64_t kBatchRows = 16'384;
// A thread takes at most so many rows at once.
constexpr std::int64_t kMaxPartRows = 8 * kBatchRows;
// Parts below both sizes are joined before they are computed, since a kernel's fixed cost can be
// milliseconds: Arrow compiles a regular expression for each call.
constexpr std::int64_t kSmallPartRows = kBatchRows / 4;
constexpr std::size_t kSmallPartBytes = std::size_t{256} << 10;
// So many parts are read before the small ones are computed, which bounds the memory that they
// hold.
constexpr std::size_t kPartsPerRound = 512;
// Rough costs, to tell whether threads are worth waking.
constexpr double kNanosPerRow = 10;
constexpr double kNanosPerPart = 10'000;

// Some rows, and the values that the expression needs of them.
struct LoadedRows {
  std::vector<RowId> ids;  // Ascending.
  arrow::ArrayVector columns;

  bool IsSmall() const {
    std::size_t bytes = 0;
    for (const ArrayPtr& column : columns) bytes += BytesOf(*column->data());
    return std::ssize(ids) < kSmallPartRows && bytes < kSmallPartBytes;
  }
};

// Cuts small, ascending parts into runs that each fill at most one batch, and span no more rows
// than a part may.
std::vector<std::span<const LoadedRows>> RunsOf(std::span<const LoadedRows> parts) {
  std::vector<std::span<const LoadedRows>> runs;
  while (!parts.empty()) {
    const RowId limit = parts.front().ids.front() + kMaxPartRows;
    std::int64_t rows = 0;
    std::size_t count = 0;
    for (const LoadedRows& part : parts) {
      rows += std::ssize(part.ids);
      if (count > 0 && (rows > kBatchRows || part.ids.back() >= limit)) break;
      ++count;
    }
    runs.push_back(parts.first(count));
    parts = parts.subspan(count);
  }
  return runs;
}

// The parts are small, so that each column fits one array.
LoadedRows Concatenate(std::span<const LoadedRows> parts) {
  LoadedRows all;
  for (const LoadedRows& part : parts)
    all.ids.insert(all.ids.end(), part.ids.begin(), part.ids.end());
  for (std::size_t i = 0; i < parts.front().columns.size(); ++i) {
    std::vector<ArraySlice> slices;
    for (const LoadedRows& part : parts) {
      slices.push_back({part.columns[i]->data().get(), 0, part.columns[i]->length()});
    }
    all.columns.push_back(Gather(parts.front().columns[i]->type(), slices).front());
  }
  return all;
}

// The columns of an expression, whose chunks end at different rows.
class ExpressionScan {
 public:
  ExpressionScan(const TableSnapshot& snapshot, const ExpressionTest& test, const RowSet& rows,
                 Context& context)
      : snapshot_(snapshot),
        test_(test),
        fields_(test.columns()),
        rows_(rows),
        is_remote_(snapshot.location().file_system->is_remote()),
        context_(context),
        chunks_(fields_.size()) {
    ForEachColumn([&](std::size_t i) {
      if (fields_[i].id != kRowIdFieldId && !IsInBlobFiles(snapshot.schema(), fields_[i]))
        chunks_[i] = ChunksOf(snapshot, fields_[i], rows, context);
    });
  }

  // Ranges that cover the rows, and that each lie within one chunk of every column.
  std::vector<RowRange> Parts() const {
    std::vector<RowId> edges;
    for (const FileGroup& group : snapshot_.GroupsIn(rows_.Bounds())) {
      for (RowId row = group.rows.begin; row < group.rows.end; row = row + kMaxPartRows) {
        edges.push_back(row);
      }
      edges.push_back(group.rows.end);
    }
    for (const std::vector<ColumnChunk>& chunks : chunks_) {
      for (const ColumnChunk& chunk : chunks)
        edges.insert(edges.end(), {chunk.rows.begin, chunk.rows.end});
    }
    std::ranges::sort(edges);
    std::vector<RowRange> parts;
    for (std::size_t i = 1; i < edges.size(); ++i) {
      const RowRange part{edges[i - 1], edges[i]};
      if (!part.empty() && rows_.Intersects(part)) parts.push_back(part);
    }
    return parts;
  }

  RowSet CheckParts(std::span<const RowRange> parts, bool serially) const {
    std::vector<RowSet> results(parts.size());
    std::vector<LoadedRows> small(parts.size());
    ParallelForEach(parts.size(), serially ? parts.size() : 1, [&](std::size_t i) {
      LoadedRows rows = Load(parts[i]);
      if (parts.size() > 1 && rows.IsSmall()) {
        small[i] = std::move(rows);
      } else {
        results[i] = Check(rows);
      }
    });
    std::erase_if(small, [](const LoadedRows& rows) { return rows.ids.empty(); });
    const std::vector<std::span<const LoadedRows>> runs = RunsOf(small);
    results.resize(parts.size() + runs.size());
    ParallelForEach(runs.size(), serially ? parts.size() : 1, [&](std::size_t i) {
      results[parts.size() + i] = Check(Concatenate(runs[i]));
    });
    RowSet passing;
    for (RowSet& rows : results) passing |= std::move(rows);
    return passing;
  }

 private:
  LoadedRows Load(RowRange part) const {
    context_.CheckCancelled();
    LoadedRows rows{rows_.Ids(part), arrow::ArrayVector(fields_.size())};
    ForEachColumn([&](std::size_t i) { rows.columns[i] = Read(i, rows.ids); });
    return rows;
  }

  RowSet Check(const LoadedRows& loaded) const {
    const std::vector<RowId>& ids = loaded.ids;
    const RowRange part{ids.front(), ids.back() + 1};
    context_.counters.filter_rows_checked += std::ssize(ids);

    std::vector<std::uint64_t> passing(WordsFor(part.size()));
    for (std::int64_t first = 0; first < std::ssize(ids); first += kBatchRows) {
      context_.CheckCancelled();
      const std::int64_t size = std::min(kBatchRows, std::ssize(ids) - first);
      const auto column_of = [&](const Field& field) {
        const auto found =
            std::ranges::find_if(fields_, [&](const Field& f) { return IsSameColumn(f, field); });
        return loaded.columns[found - fields_.begin()]->Slice(first, size);
      };
      RowMask mask = AllRows(size);
      test_.Narrow({size, column_of}, mask);
      ForEachSetBit(mask,
                    [&](std::size_t i) { SetBit(passing.data(), ids[first + i] - part.begin); });
    }
    RowSet rows;
    rows.AddBits(part, passing);
    return rows;
  }

  // Remote reads must not wait for each other.
  template <typename Body>
  void ForEachColumn(const Body& body) const {
    ParallelForEach(fields_.size(), is_remote_ ? 1 : fields_.size(), body);
  }

  // `ids` lie in one part.
  ArrayPtr Read(std::size_t column, std::span<const RowId> ids) const {
    if (fields_[column].id == kRowIdFieldId) return ArrayOf(ids);
    if (IsInBlobFiles(snapshot_.schema(), fields_[column]))
      return ReadBlobValidity(snapshot_, fields_[column], ids, context_);
    const auto chunk = std::ranges::upper_bound(chunks_[column], ids.front(), {},
                                                [](const ColumnChunk& c) { return c.rows.end; });
    return ReadChunkRows(*chunk, fields_[column], ids, context_);
  }

  const TableSnapshot& snapshot_;
  const ExpressionTest& test_;
  std::span<const Field> fields_;
  const RowSet& rows_;
  bool is_remote_;
  Context& context_;
  std::vector<std::vector<ColumnChunk>> chunks_;  // For each field.
};

}  // namespace

RowSet CheckExpression(const TableSnapshot& snapshot, const ExpressionTest& test,
                       const RowSet& candidates, Context& context) {
  const RowSet live = snapshot.LiveRows(candidates, context);
  if (live.empty()) return {};
  const ExpressionScan scan(snapshot, test, live, context);
  const std::vector<RowRange> parts = scan.Parts();
  const double nanos = kNanosPerRow * static_cast<double>(live.size()) +
                       kNanosPerPart * static_cast<double>(parts.size());
  RowSet passing;
  for (std::size_t first = 0; first < parts.size(); first += kPartsPerRound) {
    const std::size_t count = std::min(kPartsPerRound, parts.size() - first);
    passing |=
        scan.CheckParts(std::span(parts).subspan(first, count), RunsSerially(snapshot, nanos));
  }
  return passing;
}

}  // namespace lakesift
