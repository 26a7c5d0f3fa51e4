#include "table/coalesced_values.h"

#include <arrow/array.h>

#include <algorithm>

#include "base/row_ranges.h"
#include "table/arrays.h"

namespace lakesift {
namespace {

// A window is one container of a RowSet. Copying it takes as long as testing some 64 cached chunks.
constexpr CoalescingRule kRule{.window_rows = 1 << 16, .min_parts = 2, .uses_per_copy = 64};
// In a larger file, the fixed cost of a chunk is small beside that of its rows.
constexpr std::int64_t kMaxSmallRows = kRule.window_rows / 2;
// The same holds for wide values.
constexpr std::size_t kMaxCopyBytes = 16 << 20;
// Limits the padding: a run's files hold at least one in this many of its rows.
constexpr std::int64_t kMaxRowsPerStoredRow = 16;

struct Piece {
  RowRange rows;
  std::shared_ptr<arrow::Array> array;
  RowId origin;  // The row at the array's start.
};

std::vector<SmallPart> SmallPartsOf(std::span<const ColumnSource> sources, const Field& field) {
  const CacheOwner field_id = IdOf(field);
  std::vector<SmallPart> parts;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const ColumnSource& source = sources[i];
    if (source.file == nullptr || source.stats.constant || source.rows.size() > kMaxSmallRows)
      continue;
    const CacheOwner id = source.file->file.id().With(source.file->rows.begin.value).With(field_id);
    const RowId window_end{(source.rows.begin.value / kRule.window_rows + 1) * kRule.window_rows};
    parts.push_back({{source.rows.begin, std::min(source.rows.end, window_end)}, id, i});
    if (window_end < source.rows.end) parts.push_back({{window_end, source.rows.end}, id, i});
  }
  return parts;
}

bool IsMostlyGaps(const PartRun& run) {
  std::int64_t stored = 0;
  for (const SmallPart& part : run.parts()) stored += part.rows.size();
  return stored * kMaxRowsPerStoredRow < run.rows().size();
}

// The cached chunks of the parts that the copy lacks.
std::vector<Piece> NewPieces(const TableSnapshot& snapshot, const Field& field,
                             const CoalescedValues& copy) {
  const std::span<const ColumnSource> sources = snapshot.SourcesOf(field);
  const CacheOwner field_id = IdOf(field);
  std::vector<Piece> pieces;
  for (const SmallPart& part : copy.run->parts()) {
    if (copy.rows.CountIn(part.rows) == part.rows.size()) continue;
    const auto chunks = SourceChunks::Find(snapshot, sources[part.position], field_id);
    for (RowId row = part.rows.begin; chunks && row < part.rows.end;) {
      const ColumnChunk chunk = chunks->ChunkAt(row);
      const auto cached =
          copy.rows.Contains(row) ? nullptr : Cache::Global().Find<CachedChunk>({chunk.id});
      if (cached)
        pieces.push_back({chunk.rows.Intersect(part.rows), cached->array, chunk.rows.begin});
      row = chunk.rows.end;
    }
  }
  return pieces;
}

// `pieces` ascend from `origin` or later. NULL fills the gaps.
PartRun::Extension<CachedChunk> Join(std::span<const Piece> pieces, RowId origin,
                                     const DataType& type) {
  const std::shared_ptr<arrow::Array> nulls =
      Repeat(Value(), type, pieces.back().rows.begin - origin);
  std::vector<ArraySlice> slices;
  std::vector<RowRange> held;
  RowId next = origin;
  for (const Piece& piece : pieces) {
    if (next < piece.rows.begin)
      slices.push_back({nulls->data().get(), 0, piece.rows.begin - next});
    slices.push_back(
        {piece.array->data().get(), piece.rows.begin - piece.origin, piece.rows.size()});
    AppendRange(held, piece.rows);
    next = piece.rows.end;
  }
  return {{Gather(pieces[0].array->type(), slices).front()}, RowsOfRanges(held)};
}

}  // namespace

std::shared_ptr<const SmallSources> SmallSources::Of(const TableSnapshot& snapshot,
                                                     const Field& field) {
  return Cache::Global().GetOrLoad<SmallSources>({snapshot.cache_owner().With(IdOf(field))}, [&] {
    SmallSources small;
    small.runs_ = PartRun::Group(SmallPartsOf(snapshot.SourcesOf(field), field), kRule);
    std::erase_if(small.runs_, IsMostlyGaps);
    return small;
  });
}

std::vector<CoalescedValues> SmallSources::CopiesFor(const TableSnapshot& snapshot,
                                                     const Field& field,
                                                     const RowSet& wanted) const {
  const auto extend =
      [&](const CoalescedValues& copy) -> std::optional<PartRun::Extension<CachedChunk>> {
    std::vector<Piece> pieces = NewPieces(snapshot, field, copy);
    if (pieces.empty()) return std::nullopt;
    std::size_t bytes = copy.content ? copy.content->bytes() : 0;
    for (const Piece& piece : pieces) bytes += BytesOf(*piece.array->data());
    if (bytes > kMaxCopyBytes || !HasRoomForCopies(static_cast<double>(bytes * runs_.size())))
      return std::nullopt;
    const RowId origin = copy.run->rows().begin;
    for (const RowRange rows : copy.rows.Ranges())
      pieces.push_back({rows, copy.content->array, origin});
    std::ranges::sort(pieces, {}, &Piece::rows);
    return Join(pieces, origin, field.type);
  };
  return PartRun::CopiesFor<CachedChunk>(runs_, wanted, extend);
}

std::size_t SmallSources::bytes() const {
  std::size_t total = 0;
  for (const PartRun& run : runs_) total += run.bytes();
  return total;
}

}  // namespace lakesift
