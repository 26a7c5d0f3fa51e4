#include "table/blob_reader.h"

#include <arrow/array.h>
#include <arrow/type.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <type_traits>
#include <utility>

#include "base/bits.h"
#include "base/errors.h"
#include "base/row_ranges.h"
#include "format/array_buffer.h"
#include "format/blob_file.h"
#include "format/manifest.h"
#include "io/thread_pool.h"
#include "table/file_groups.h"
#include "types/blob_columns.h"

namespace lakesift {
namespace {

bool IsSet(BlobState state) { return state != BlobState::kUnchanged; }
bool HasValue(BlobState state) { return state == BlobState::kValue; }

std::shared_ptr<const BlobIndex> IndexOf(const DataFile& file, Context& context) {
  return Cache::Global().GetOrLoad<BlobIndex>({file.file.id(), file.rows.size()}, context, [&] {
    return BlobIndex(file.file.Open(context), file.rows.size());
  });
}

// What filters need of a file's index.
struct BlobRows {
  std::size_t bytes() const { return set.bytes() + with_values.bytes(); }

  RowSet set;
  RowSet with_values;
};

std::shared_ptr<const BlobRows> RowsOf(const DataFile& file, Context& context) {
  const CacheKey key{file.file.id(), file.rows.begin.value, file.rows.size()};
  return Cache::Global().GetOrLoad<BlobRows>(key, context, [&] {
    const auto index = IndexOf(file, context);
    const auto rows_that = [&](bool (*passes)(BlobState)) {
      std::vector<std::uint64_t> words(WordsFor(file.rows.size()));
      for (std::int64_t position = 0; position < file.rows.size(); ++position) {
        if (passes(index->StateAt(position))) SetBit(words.data(), position);
      }
      RowSet rows;
      rows.AddBits(file.rows, words);
      return rows;
    };
    return BlobRows{rows_that(IsSet), rows_that(HasValue)};
  });
}

// The column's files that hold some of `rows`, the newest first, each with what `load` gives for
// it. They are loaded together.
template <typename Load>
auto LoadFiles(const TableSnapshot& snapshot, const Field& field, const RowSet& rows,
               const Load& load, Context& context) {
  CheckBlobsSupported(snapshot.schema(), field);
  context.NoteColumn(field.name);
  std::vector<std::pair<const DataFile*, std::invoke_result_t<Load, const DataFile&, Context&>>>
      files;
  ForEachHolding(snapshot.GroupsIn(rows.Bounds()), rows, [&](const FileGroup& group) {
    for (const DataFile* file : BlobFilesOf(group, field)) {
      if (rows.Intersects(file->rows.Intersect(group.rows))) files.emplace_back(file, nullptr);
    }
  });
  // A file may be in several groups.
  std::ranges::stable_sort(files, std::greater(),
                           [](const auto& one) { return one.first->sequence_number; });
  ParallelFor(files.size(),
              [&](std::size_t i) { files[i].second = load(*files[i].first, context); });
  return files;
}

// An array whose values are yet to be filled in.
struct BlobArray {
  explicit BlobArray(std::span<const BlobPlace> places) {
    offsets.Reserve(places.size() + 1);
    offsets.Append(0);
    for (const BlobPlace& place : places) {
      validity.Append(place.file != nullptr);
      offsets.Append(offsets[offsets.size() - 1] + place.payload.size);
    }
    values = bytes.Extend(offsets[places.size()]);
  }

  std::span<std::uint8_t> ValueAt(std::size_t i) const {
    return {values + offsets[i], values + offsets[i + 1]};
  }

  std::shared_ptr<arrow::Array> Finish() && {
    return std::make_shared<arrow::LargeBinaryArray>(validity.size(), std::move(offsets).Finish(),
                                                     std::move(bytes).Finish(), validity.Finish(),
                                                     validity.null_count());
  }

  ValidityBuffer validity;
  ArrayBuffer<std::int64_t> offsets;
  ArrayBuffer<std::uint8_t> bytes;
  std::uint8_t* values = nullptr;
};

// Fills in the values at the positions `wanted`, which are all in one file. One that repeats is
// read once.
void ReadFromFile(std::span<const BlobPlace> places, std::vector<std::size_t> wanted,
                  const BlobArray& array, Context& context) {
  const auto offset_of = [&](std::size_t i) { return places[i].payload.offset; };
  std::ranges::sort(wanted, {}, offset_of);
  std::vector<FileReader::Piece> payloads;
  for (const std::size_t i : wanted) {
    if (payloads.empty() || payloads.back().offset != offset_of(i))
      payloads.push_back({offset_of(i), array.ValueAt(i)});
  }
  ReadBlobPayloads(places[wanted[0]].file->file.Open(context), payloads);
  for (std::size_t at = 1; at < wanted.size(); ++at) {
    if (offset_of(wanted[at]) == offset_of(wanted[at - 1]))
      std::ranges::copy(array.ValueAt(wanted[at - 1]), array.ValueAt(wanted[at]).begin());
  }
}

}  // namespace

std::vector<const DataFile*> BlobFilesOf(const FileGroup& group, const Field& field) {
  std::vector<const DataFile*> files;
  for (const auto& file : group.files) {
    if (std::ranges::count(file->columns->whole, field.id, &Field::id) == 0) continue;
    if (file->format == kBlobFormat) {
      files.push_back(file.get());
    } else if (file->entry->file.write_cols) {
      throw Unsupported("{} holds the blobs of column \"{}\", but is not a blob file",
                        file->file.path(), field.name);
    }
  }
  return files;
}

std::vector<BlobPlace> LocateBlobs(const TableSnapshot& snapshot, const Field& field,
                                   std::span<const RowId> rows, Context& context) {
  const auto row_at = [&](std::size_t i) { return rows[i]; };
  std::vector<std::size_t> by_row(rows.size());
  std::iota(by_row.begin(), by_row.end(), 0);
  std::ranges::sort(by_row, {}, row_at);
  std::vector<RowId> distinct;
  for (const std::size_t i : by_row) {
    if (distinct.empty() || distinct.back() != rows[i]) distinct.push_back(rows[i]);
  }
  RowSet wanted;
  wanted.Add(distinct);

  std::vector<BlobPlace> places(rows.size());
  std::vector<bool> is_settled(rows.size());
  for (const auto& [file, index] : LoadFiles(snapshot, field, wanted, IndexOf, context)) {
    for (auto i = std::ranges::lower_bound(by_row, file->rows.begin, {}, row_at);
         i != by_row.end() && rows[*i] < file->rows.end; ++i) {
      const std::int64_t position = rows[*i] - file->rows.begin;
      const BlobState state = index->StateAt(position);
      if (is_settled[*i] || !IsSet(state)) continue;
      is_settled[*i] = true;
      if (HasValue(state)) places[*i] = {file, index->PayloadAt(position)};
    }
  }
  return places;
}

std::shared_ptr<arrow::Array> ReadBlobs(std::span<const BlobPlace> places, Context& context) {
  std::map<const DataFile*, std::vector<std::size_t>> by_file;
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (places[i].file != nullptr) by_file[places[i].file].push_back(i);
  }
  std::vector<std::vector<std::size_t>> parts;
  for (auto& [file, wanted] : by_file) parts.push_back(std::move(wanted));
  BlobArray array(places);
  ParallelFor(parts.size(),
              [&](std::size_t i) { ReadFromFile(places, std::move(parts[i]), array, context); });
  return std::move(array).Finish();
}

RowSet RowsWithBlobs(const TableSnapshot& snapshot, const Field& field, const RowSet& rows,
                     Context& context) {
  RowSet settled;
  RowSet present;
  for (const auto& [file, own] : LoadFiles(snapshot, field, rows, RowsOf, context)) {
    context.CheckCancelled();
    present |= own->with_values - settled;
    settled |= own->set;
  }
  return present & rows;
}

std::shared_ptr<arrow::Array> ReadBlobValidity(const TableSnapshot& snapshot, const Field& field,
                                               std::span<const RowId> rows, Context& context) {
  std::vector<BlobPlace> places = LocateBlobs(snapshot, field, rows, context);
  for (BlobPlace& place : places) place.payload.size = 0;
  return BlobArray(places).Finish();
}

RowSet RowsSetBy(const DataFile& file, Context& context) { return RowsOf(file, context)->set; }

}  // namespace lakesift
