#include "search/text_readers.h"

#include <arrow/array.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "io/thread_pool.h"
#include "table/chunk_batches.h"
#include "text/text_writer.h"

namespace lakesift {
namespace {

// Raw rows are indexed in pieces, the largest first, whose sizes are powers of kPieceGrowth. An
// append then leaves most pieces as they are cached, and a search has few to look into.
constexpr std::int64_t kSmallestPiece = 1 << 10;
constexpr std::int64_t kLargestPiece = 1 << 18;
constexpr std::int64_t kPieceGrowth = 4;

// At least one, though it may be empty.
std::vector<RowSet> CutIntoPieces(const RowSet& rows) {
  std::vector<RowSet> pieces;
  std::int64_t left = rows.size();
  std::int64_t room = 0;
  for (RowRange run : rows.Ranges()) {
    while (!run.empty()) {
      if (room == 0) {
        pieces.emplace_back();
        room = kLargestPiece;
        while (room > left && room > kSmallestPiece) room /= kPieceGrowth;
      }
      const std::int64_t taken = std::min(room, run.size());
      pieces.back().Add({run.begin, run.begin + taken});
      run.begin = run.begin + taken;
      room -= taken;
      left -= taken;
    }
  }
  if (pieces.empty()) pieces.emplace_back();
  return pieces;
}

// The same in every snapshot in which these rows have the same text.
CacheOwner IdOfPiece(const TableSnapshot& snapshot, const Field& field, const RowSet& rows,
                     const TextOptions& options) {
  std::string bitmap;
  rows.AppendRoaring64(bitmap, {0});
  CacheOwner id = CacheOwner()
                      .With(bitmap)
                      .With(static_cast<std::uint64_t>(field.id))
                      .With(field.type.ToString());
  for (const auto& [key, value] : options.values) id = id.With(key).With(value);
  for (const ColumnSource& source : snapshot.SourcesIn(field, rows.Bounds())) {
    if (!rows.Intersects(source.rows)) continue;
    // Values that are in no file are NULL, or those of the group's partition.
    const DataFile& file = source.file != nullptr
                               ? *source.file
                               : *snapshot.GroupsIn(source.rows).front().files.back();
    id = id.With(file.file.id()).With(static_cast<std::uint64_t>(file.rows.begin.value));
  }
  return id;
}

TextArchive IndexPiece(const TableSnapshot& snapshot, const Field& field, const RowSet& rows,
                       const TextOptions& options, Context& context) {
  TextWriter writer(options);
  const auto add_chunk = [&](RowRange range, const arrow::Array& array) {
    const auto& texts = static_cast<const arrow::StringArray&>(array);
    for (const RowId row : rows.Ids(range)) {
      context.CheckCancelled();
      const std::int64_t at = row - range.begin;
      if (texts.IsValid(at)) writer.Add(RawDocumentId(row), texts.GetView(at));
    }
  };
  ForEachChunk(snapshot, field, rows, Caching::kUse, add_chunk, context);
  return std::move(writer).FinishInMemory(
      fmt::format("the full-text index in memory of \"{}\"", field.name));
}

std::vector<TextReader::Archive> IndexRawRows(const TableSnapshot& snapshot,
                                              const TextColumn& column, const TextOptions& options,
                                              Context& context) {
  const std::vector<RowSet> pieces = CutIntoPieces(column.raw);
  const RowSet live = snapshot.LiveRows(column.raw, context);
  std::vector<TextReader::Archive> archives(pieces.size());
  ParallelFor(pieces.size(), [&](std::size_t i) {
    const RowSet rows = pieces[i] & live;
    archives[i] = Cache::Global().GetOrLoad<TextArchive>(
        {IdOfPiece(snapshot, column.field, rows, options)}, context,
        [&] { return IndexPiece(snapshot, column.field, rows, options, context); });
  });
  return archives;
}

}  // namespace

std::shared_ptr<const TextReader> OpenTextReader(const TableSnapshot& snapshot,
                                                 const TextColumn& column, std::size_t number,
                                                 Context& context) {
  const TextShard* shard = column.shards.empty() ? nullptr : &column.shards.at(number);
  const bool has_raw = shard == nullptr || (number == 0 && !column.raw.empty());
  const RowRange range = shard != nullptr ? shard->range : RowRange();
  // A reader has locks, which another thread may have held when this process was forked.
  const CacheKey key{has_raw ? column.id : shard->file.id(), range.begin.value, getpid()};
  return Cache::Global().GetOrLoad<TextReader>(key, context, [&] {
    TextLibrary::Get();  // Without it, there is no point in reading anything.
    const auto file = shard != nullptr ? TextArchive::Load(shard->file, context) : nullptr;
    if (!has_raw) return TextReader(file, range, {});
    if (file == nullptr)
      return TextReader(file, range, IndexRawRows(snapshot, column, column.options, context));
    // Its options are trusted only once the library has opened it.
    static_cast<void>(TextReader(file, range, {}));
    return TextReader(file, range, IndexRawRows(snapshot, column, file->header.options, context));
  });
}

}  // namespace lakesift
