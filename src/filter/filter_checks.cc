#include "filter/filter_checks.h"

#include <arrow/array.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "base/bits.h"
#include "base/buffer.h"
#include "base/row_ranges.h"
#include "expr/evaluate.h"
#include "filter/ranked_stats.h"
#include "io/thread_pool.h"
#include "table/blob_reader.h"
#include "table/coalesced_values.h"
#include "table/column_reader.h"
#include "table/source_chunks.h"
#include "types/arrow_types.h"
#include "types/blob_columns.h"

namespace lakesift {
namespace {

// Up to this many files are pruned faster one by one than by their ranks.
constexpr std::size_t kFewSources = 32;

// The first row id above a bound, or at it if `at_bound`.
RowId FirstFrom(const Value& bound, bool at_bound) {
  const Int128 id = std::clamp<Int128>(std::get<Int128>(bound), -1, kRowIdLimit);
  return {std::max<std::int64_t>(static_cast<std::int64_t>(id) + (at_bound ? 0 : 1), 0)};
}

// Ids and times tend to rise through a file, so the bounds of a chunk settle most of a range test.
struct ChunkBounds {
  ColumnStats stats;
  bool is_ascending = false;

  static std::size_t bytes() { return 0; }
};

template <typename T>
ChunkBounds BoundsOf(const arrow::Array& values, const DataType& type) {
  const std::span<const T> raw(values.data()->GetValues<T>(1), values.length());
  const auto [min, max] = std::ranges::minmax(raw);
  const auto value = [&](T wanted) {
    return ValueAt(values, std::ranges::find(raw, wanted) - raw.begin(), type);
  };
  return {{value(min), value(max), /*null_count=*/0, values.length()}, std::ranges::is_sorted(raw)};
}

// Nothing is known of other types, or of a chunk with nulls.
ChunkBounds BoundsOf(const arrow::Array& values, const DataType& type) {
  using enum TypeKind;
  if (values.null_count() == 0) {
    if (type.kind == kInt || type.kind == kDate) return BoundsOf<std::int32_t>(values, type);
    if (type.kind == kBigInt || type.kind == kTimestamp || type.kind == kZonedTimestamp)
      return BoundsOf<std::int64_t>(values, type);
  }
  return {{.row_count = values.length()}};
}

// `values` are those of `rows`.
RowSet CheckArray(const arrow::Array& values, RowRange rows, const ColumnTest& test,
                  const RowSet& candidates, Context& context) {
  const std::int64_t size = rows.size();
  const std::int64_t count = candidates.CountIn(rows);
  context.counters.filter_rows_checked += count;

  const std::size_t word_count = WordsFor(size);
  Buffer<std::uint64_t> buffer(2 * word_count);
  const std::span<std::uint64_t> words(buffer.data(), word_count);
  if (count == size) {
    Evaluate(test, values, words);
  } else if (ScansDensely(test, count, size)) {
    const std::span<std::uint64_t> wanted(buffer.data() + word_count, word_count);
    Evaluate(test, values, words);
    candidates.CopyBits(rows, wanted);
    for (std::size_t i = 0; i < word_count; ++i) words[i] &= wanted[i];
  } else {
    candidates.CopyBits(rows, words);
    EvaluateSelected(test, values, words);
  }
  RowSet passing;
  passing.AddBits(rows, words);
  return passing;
}

// The rows of an ascending chunk that are in a list of values, by bisection. Nothing if the test is
// of another kind, or so many of its values fall in the chunk that a scan is quicker.
std::optional<RowSet> LookUpList(const ColumnChunk& chunk, const ColumnStats& bounds,
                                 const ColumnTest& test, Context& context) {
  constexpr std::int64_t kRowsScannedPerLookup = 2048;
  const auto* set = std::get_if<ValueSet>(&test.test);
  if (set == nullptr || set->ranges.size() < 2) return std::nullopt;
  const auto first = std::ranges::partition_point(set->ranges, [&](const ValueRange& range) {
    return !IsNull(range.high) && Compare(range.high, bounds.min) < 0;
  });
  const auto end = std::ranges::partition_point(
      set->ranges, [&](const ValueRange& range) { return Compare(range.low, bounds.max) <= 0; });
  if ((end - first) * kRowsScannedPerLookup > chunk.rows.size()) return std::nullopt;
  const auto values = ReadChunk(chunk, test.field, context);
  const auto rows_before = [&](const Value& bound, bool with_equal) {
    return *std::ranges::partition_point(
        std::views::iota(std::int64_t{0}, values->length()), [&](std::int64_t row) {
          const auto order = Compare(ValueAt(*values, row, test.field.type), bound);
          return order < 0 || (with_equal && order == 0);
        });
  };
  RowSet rows;
  for (const ValueRange& range : std::ranges::subrange(first, end)) {
    const RowId origin = chunk.rows.begin;
    rows.Add(chunk.rows.Intersect({origin + rows_before(range.low, !range.includes_low),
                                   IsNull(range.high)
                                       ? chunk.rows.end
                                       : origin + rows_before(range.high, range.includes_high)}));
  }
  return rows;
}

// A chunk's bounds are worth finding only if it is in use: if the column was `scanned_before` in
// this snapshot, or the chunk in an earlier one.
RowSet CheckChunk(const ColumnChunk& chunk, const ColumnTest& test, const RowSet& candidates,
                  bool scanned_before, Context& context) {
  context.CheckCancelled();
  if (scanned_before || IsCached(chunk)) {
    const auto bounds = Cache::Global().GetOrLoad<ChunkBounds>({chunk.id}, [&] {
      return BoundsOf(*ReadChunk(chunk, test.field, context), test.field.type);
    });
    const Verdict verdict = PruneByStats(test, bounds->stats);
    if (verdict == Verdict::kNonePass) return {};
    if (verdict == Verdict::kAllPass) return candidates.Within(chunk.rows);
    if (bounds->is_ascending) {
      if (const auto rows = LookUpList(chunk, bounds->stats, test, context))
        return *rows & candidates;
    }
  }
  return CheckArray(*ReadChunk(chunk, test.field, context), chunk.rows, test, candidates, context);
}

// The candidates that pass, of those that the copy stands for.
RowSet CheckCopy(const CoalescedValues& copy, const ColumnTest& test, const RowSet& candidates,
                 Context& context) {
  context.CheckCancelled();
  const RowSet wanted = candidates & copy.rows;
  if (wanted.empty()) return {};
  context.NoteColumn(test.field.name);
  // From a whole word of the array's validity bitmap.
  const RowId origin = copy.run->rows().begin;
  const RowRange rows{origin + (wanted.Bounds().begin - origin) / 64 * 64, wanted.Bounds().end};
  const auto values = copy.content->array->Slice(rows.begin - origin, rows.size());
  return CheckArray(*values, rows, test, wanted, context);
}

// Counts the chunks of each copy's run, which are read one by one.
void NoteSingleChunks(std::span<const CoalescedValues> copies,
                      std::span<const ColumnChunk> chunks) {
  for (const CoalescedValues& copy : copies) {
    const RowRange rows = copy.run->rows();
    using std::ranges::partition_point;
    copy.NoteSingleUses(
        partition_point(chunks, [&](const ColumnChunk& c) { return c.rows.begin < rows.end; }) -
        partition_point(chunks, [&](const ColumnChunk& c) { return c.rows.end <= rows.begin; }));
  }
}

// Null if ranking would not pay for pruning `count` sources.
std::shared_ptr<const RankedStats> RankedStatsFor(const TableSnapshot& snapshot,
                                                  const FilterColumn& column, const Field& field,
                                                  std::size_t count) {
  if (count <= kFewSources) return nullptr;
  if (!column.pruned->load(std::memory_order_relaxed)) {
    column.pruned->store(true, std::memory_order_relaxed);
    return nullptr;
  }
  return Cache::Global().GetOrLoad<RankedStats>({snapshot.cache_owner().With(IdOf(field))}, [&] {
    return RankedStats(snapshot.SourcesOf(field));
  });
}

std::vector<Verdict> PruneEach(const ColumnTest& test, std::span<const ColumnSource> sources) {
  std::vector<Verdict> verdicts;
  verdicts.reserve(sources.size());
  for (const ColumnSource& source : sources) verdicts.push_back(PruneByStats(test, source.stats));
  return verdicts;
}

// For a chunk with a value that cannot be decoded. It decodes only the live candidates, so that
// such a value in any other row does not fail the filter.
RowSet CheckCandidatesAlone(const TableSnapshot& snapshot, const ColumnChunk& chunk,
                            const ColumnTest& test, const RowSet& candidates, Context& context) {
  const RowSet live = snapshot.LiveRows(candidates.Within(chunk.rows), context);
  if (live.empty()) return {};
  const std::vector<RowId> rows = live.Ids(chunk.rows);
  Buffer<std::uint64_t> words(WordsFor(std::ssize(rows)));
  Evaluate(test, *ReadChunkRows(chunk, test.field, rows, context), words);
  context.counters.filter_rows_checked += std::ssize(rows);
  std::vector<RowId> kept;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (TestBit(words.data(), i)) kept.push_back(rows[i]);
  }
  RowSet passing;
  passing.Add(kept);
  return passing;
}

// All that a test can ask of a blob is whether it is NULL.
RowSet CheckBlobs(const TableSnapshot& snapshot, const ColumnTest& test, const RowSet& candidates,
                  Context& context) {
  const RowSet present = RowsWithBlobs(snapshot, test.field, candidates, context);
  context.counters.filter_rows_checked += candidates.size();
  const auto& set = std::get<ValueSet>(test.test);
  RowSet passing = set.includes_null ? candidates - present : RowSet();
  if (!set.ranges.empty()) passing |= present;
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

SettledRows CheckStatistics(const TableSnapshot& snapshot, const FilterColumn& column,
                            const ColumnTest& test, const RowSet& candidates) {
  const std::span<const ColumnSource> sources = snapshot.SourcesIn(test.field, candidates.Bounds());
  const auto ranked = RankedStatsFor(snapshot, column, test.field, sources.size());
  const Verdict of_all = ranked ? ranked->PruneAll(test) : Verdict::kCannotTell;
  if (of_all == Verdict::kAllPass) return {.passing = candidates};
  if (of_all == Verdict::kNonePass) return {.failing = candidates};
  const std::vector<Verdict> verdicts =
      ranked ? ranked->Prune(test, sources, sources.data() - snapshot.SourcesOf(test.field).data())
             : PruneEach(test, sources);
  std::vector<RowRange> passing;
  std::vector<RowRange> failing;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (verdicts[i] == Verdict::kCannotTell) continue;
    AppendRange(verdicts[i] == Verdict::kAllPass ? passing : failing, sources[i].rows);
  }
  return {RowsOfRanges(passing), RowsOfRanges(failing)};
}

RowSet CheckValues(const TableSnapshot& snapshot, const FilterColumn& column,
                   const ColumnTest& test, const RowSet& candidates, Context& context) {
  if (IsInBlobFiles(snapshot.schema(), test.field))
    return CheckBlobs(snapshot, test, candidates, context);
  const auto small = SmallSources::Of(snapshot, test.field);
  std::vector<CoalescedValues> copies = small->CopiesFor(snapshot, test.field, candidates);
  RowSet copied;
  for (const CoalescedValues& copy : copies) copied |= copy.rows;
  const RowSet rest = copied.empty() ? RowSet() : candidates - copied;
  const RowSet& uncopied = copied.empty() ? candidates : rest;
  const std::vector<ColumnChunk> chunks = ChunksOf(snapshot, test.field, uncopied, context);
  NoteSingleChunks(copies, chunks);
  std::erase_if(copies, [](const CoalescedValues& copy) { return copy.content == nullptr; });

  std::int64_t span = copied.size();
  for (const ColumnChunk& chunk : chunks) span += chunk.rows.size();
  const WorkEstimate work = EstimateScan(column, test, candidates.size(), span);

  const bool scanned_before = column.scanned->load(std::memory_order_relaxed);
  std::vector<RowSet> parts(chunks.size() + copies.size());
  const auto check = [&](std::size_t i) {
    if (i >= chunks.size()) {
      parts[i] = CheckCopy(copies[i - chunks.size()], test, candidates, context);
      return;
    }
    try {
      parts[i] = CheckChunk(chunks[i], test, uncopied, scanned_before, context);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnsupported) throw;
      parts[i] = CheckCandidatesAlone(snapshot, chunks[i], test, uncopied, context);
    }
  };
  // With more chunks than this, some are likely to be uncached, whatever the estimate says.
  constexpr std::size_t kMaxSerialChunks = 32;
  const bool serial =
      RunsSerially(snapshot, work.run + work.load) && parts.size() <= kMaxSerialChunks;
  ParallelForEach(parts.size(), serial ? kMaxSerialChunks : 1, check);
  column.scanned->store(true, std::memory_order_relaxed);

  RowSet passing;
  for (RowSet& part : parts) passing |= std::move(part);
  return passing;
}

}  // namespace lakesift
