#include "search/filter_checks.h"

#include <arrow/array.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/buffer.h"
#include "expr/evaluate.h"
#include "io/thread_pool.h"
#include "table/column_reader.h"

namespace lakesift {
namespace {

// Less work than this is done before a sleeping thread could join in.
constexpr double kMinParallelNanos = 50'000;

// The first row id above a bound, or at it if `at_bound`.
RowId FirstFrom(const Value& bound, bool at_bound) {
  const Int128 id = std::clamp<Int128>(std::get<Int128>(bound), -1, kRowIdLimit);
  return {std::max<std::int64_t>(static_cast<std::int64_t>(id) + (at_bound ? 0 : 1), 0)};
}

RowSet CheckChunk(const ColumnChunk& chunk, const ColumnTest& test, const RowSet& candidates,
                  Context& context) {
  context.CheckCancelled();
  const std::shared_ptr<arrow::Array> values = ReadChunk(chunk, test.field, context);
  const std::int64_t size = chunk.rows.size();
  const std::int64_t count = candidates.CountIn(chunk.rows);
  context.counters.filter_rows_checked += count;

  const std::size_t word_count = WordsFor(size);
  Buffer<std::uint64_t> buffer(2 * word_count);
  const std::span<std::uint64_t> words(buffer.data(), word_count);
  if (count == size) {
    Evaluate(test, *values, words);
  } else if (ScansDensely(test, count, size)) {
    const std::span<std::uint64_t> wanted(buffer.data() + word_count, word_count);
    Evaluate(test, *values, words);
    candidates.CopyBits(chunk.rows, wanted);
    for (std::size_t i = 0; i < word_count; ++i) words[i] &= wanted[i];
  } else {
    candidates.CopyBits(chunk.rows, words);
    EvaluateSelected(test, *values, words);
  }
  RowSet passing;
  passing.AddBits(chunk.rows, words);
  return passing;
}

}  // namespace

RowSet CheckRowIds(const ValueSet& ids, const RowSet& candidates) {
  RowSet rows;
  std::vector<RowId> singles;
  // Row ids can lie far apart, so a wide range is cut from the candidates rather than built.
  constexpr std::int64_t kMaxBuiltRows = 1 << 24;
  std::vector<RowRange> runs;
  const RowRange bounds = candidates.Bounds();
  for (const ValueRange& values : ids.ranges) {
    const RowRange range = bounds.Intersect(
        {IsNull(values.low) ? bounds.begin : FirstFrom(values.low, values.includes_low),
         IsNull(values.high) ? bounds.end : FirstFrom(values.high, !values.includes_high)});
    if (range.size() == 1) {
      singles.push_back(range.begin);
    } else if (range.size() <= kMaxBuiltRows) {
      rows.Add(range);
    } else {
      if (runs.empty()) runs = candidates.Ranges();
      auto run = std::ranges::upper_bound(runs, range.begin, {}, &RowRange::end);
      for (; run != runs.end() && run->begin < range.end; ++run) rows.Add(run->Intersect(range));
    }
  }
  rows.Add(singles);
  rows &= candidates;
  return rows;
}

SettledRows CheckStatistics(const TableSnapshot& snapshot, const ColumnTest& test,
                            const RowSet& candidates) {
  SettledRows settled;
  const RowRange bounds = candidates.Bounds();
  const std::span<const ColumnSource> sources = snapshot.SourcesOf(test.field);
  auto source = std::ranges::partition_point(
      sources, [&](const ColumnSource& s) { return s.rows.end <= bounds.begin; });
  for (; source != sources.end() && source->rows.begin < bounds.end; ++source) {
    const Verdict verdict = Judge(test, source->stats);
    if (verdict == Verdict::kCannotTell || !candidates.Intersects(source->rows)) continue;
    (verdict == Verdict::kAllPass ? settled.passing : settled.failing).Add(source->rows);
  }
  return settled;
}

RowSet CheckValues(const TableSnapshot& snapshot, const FilterColumn& column,
                   const ColumnTest& test, const RowSet& candidates, Context& context) {
  const std::vector<ColumnChunk> chunks = ChunksOf(snapshot, test.field, candidates, context);
  std::int64_t span = 0;
  for (const ColumnChunk& chunk : chunks) span += chunk.rows.size();
  const WorkEstimate work = EstimateScan(column, test, candidates.size(), span);

  std::vector<RowSet> parts(chunks.size());
  const auto check = [&](std::size_t i) {
    parts[i] = CheckChunk(chunks[i], test, candidates, context);
  };
  // With many chunks, some may well have left the cache or never have been in it.
  constexpr std::size_t kMaxSerialChunks = 32;
  if (work.run + work.load >= kMinParallelNanos || chunks.size() > kMaxSerialChunks) {
    ParallelFor(chunks.size(), check);
  } else {
    for (std::size_t i = 0; i < chunks.size(); ++i) check(i);
  }
  column.scanned->store(true, std::memory_order_relaxed);

  RowSet passing;
  for (RowSet& part : parts) Unite(passing, std::move(part));
  return passing;
}

void Unite(RowSet& rows, RowSet more) {
  if (rows.empty()) {
    rows = std::move(more);
  } else {
    rows |= more;
  }
}

}  // namespace lakesift
