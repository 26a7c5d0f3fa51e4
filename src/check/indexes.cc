#include "check/indexes.h"

#include <arrow/array.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/errors.h"
#include "check/text_indexes.h"
#include "companion/segment.h"
#include "filter/filter_column.h"
#include "io/thread_pool.h"
#include "scalar_index/index_readers.h"
#include "search/stored_vectors.h"
#include "search/vector_column.h"
#include "table/arrays.h"
#include "table/column_reader.h"
#include "table/companion_files.h"
#include "table/vector_options.h"
#include "types/arrow_types.h"
#include "vector/ivf_checksum.h"
#include "vector/ivf_file.h"

namespace lakesift {
namespace {

struct DecodedChunk {
  RowRange rows;
  std::shared_ptr<arrow::Array> values;
};

// The column that an index is compared with.
struct IndexedColumn {
  // Gives `visit` the chunks that hold `rows`, in ascending runs of bounded size.
  void ForEachWindow(const RowSet& rows,
                     const std::function<void(std::span<const DecodedChunk>)>& visit) const {
    constexpr std::size_t kWindowBytes = 32 << 20;  // Each window costs a pass over the index.
    constexpr std::size_t kBytesPerKey = 256;  // What comparing a scalar index holds for a row.
    std::vector<DecodedChunk> window;
    std::size_t bytes = 0;
    for (const ColumnChunk& chunk : ChunksOf(snapshot, field, rows, context)) {
      window.push_back({chunk.rows, DecodeChunk(chunk, field, context)});
      bytes += std::max(BytesOf(*window.back().values->data()),
                        kBytesPerKey * static_cast<std::size_t>(chunk.rows.size()));
      if (bytes < kWindowBytes) continue;
      visit(window);
      window.clear();
      bytes = 0;
    }
    if (!window.empty()) visit(window);
  }

  // An index may or may not hold a row that was deleted before it was built.
  RowSet Live(const RowSet& rows) const { return rows - snapshot.DeletedRows(rows, context); }

  // Neither file need have a checksum, so either may be the damaged one.
  Error Disagreement(std::string_view index_path, RowId row, std::string_view how) const {
    const ColumnSource& source = snapshot.SourcesIn(field, {row, row + 1}).front();
    return Corrupt("{} disagrees with column \"{}\"{} on the row with _ROW_ID {}: {}", index_path,
                   field.name, source.file != nullptr ? " of " + source.file->file.path() : "",
                   row.value, how);
  }

  const TableSnapshot& snapshot;
  const Field& field;
  Context& context;
};

class IvfVerifier {
 public:
  IvfVerifier(const IndexedColumn& column, const IndexFile& index)
      : column_(column),
        index_(index),
        file_(IvfFile::Open(index.file, index.rows.size(), column.context)),
        slots_(file_->Slots(column.context)) {}

  void Run() {
    if (file_->codec() != nullptr) {
      ForEachList([&](std::uint32_t list) { file_->Codes(list, column_.context); });
    }
    rows_ = column_.Live(index_.fresh_rows);
    column_.ForEachWindow(rows_, [&](std::span<const DecodedChunk> window) {
      const RowRange range =
          index_.rows.Intersect({window.front().rows.begin, window.back().rows.end});
      const std::vector<const float*> vectors = MatchRows(window, range);
      if (file_->codec() != nullptr) return;
      ForEachList([&](std::uint32_t list) { CompareVectors(list, range, vectors); });
    });
  }

 private:
  void ForEachList(const std::function<void(std::uint32_t)>& visit) const {
    ParallelFor(file_->list_count(), [&](std::size_t i) {
      const auto list = static_cast<std::uint32_t>(i);
      if (file_->list_size(list) > 0) visit(list);
    });
  }

  // Checks that the index has just the rows that have a vector. Returns those vectors, by row.
  std::vector<const float*> MatchRows(std::span<const DecodedChunk> window, RowRange range) const {
    std::vector<const float*> vectors(range.size());
    for (const DecodedChunk& chunk : window) {
      const auto& lists = static_cast<const arrow::ListArray&>(*chunk.values);
      for (const RowId row : rows_.Ids(chunk.rows)) {
        const std::int64_t i = row - chunk.rows.begin;
        const bool indexed = slots_->slots[row - index_.rows.begin] != SlotMap::kAbsent;
        if (lists.IsNull(i) || std::cmp_not_equal(lists.value_length(i), file_->dimension())) {
          if (indexed) throw Disagreement(row, "only the index has a vector of its dimension");
        } else if (const float* vector = UsableVector(lists, i, file_->dimension())) {
          if (!indexed) throw Disagreement(row, "the index lacks the row");
          vectors[row - range.begin] = vector;
        }
      }
    }
    return vectors;
  }

  // A list's ids ascend, so those in `range` are one run.
  void CompareVectors(std::uint32_t list, RowRange range,
                      std::span<const float* const> vectors) const {
    const auto listed = file_->Ids(list, column_.context);
    const std::span<const LocalId> ids = listed->ids;
    const auto position = [&](RowId row) {
      return static_cast<std::size_t>(std::ranges::lower_bound(ids, index_.rows.LocalIdOf(row)) -
                                      ids.begin());
    };
    const std::size_t dimension = file_->dimension();
    constexpr std::size_t kReadBytes = 4 << 20;  // Bounds each thread's memory.
    const std::size_t step = kReadBytes / (dimension * sizeof(float));
    const std::size_t end = position(range.end);
    std::vector<float> expected(dimension);
    for (std::size_t first = position(range.begin); first < end; first += step) {
      const std::size_t count = std::min(step, end - first);
      const Buffer<float> stored = file_->ReadVectors(list, first, count, column_.context);
      for (std::size_t i = 0; i < count; ++i) {
        const RowId row = index_.rows.At(ids[first + i]);
        const float* vector = vectors[row - range.begin];
        if (vector == nullptr) continue;
        std::copy_n(vector, dimension, expected.begin());
        if (!IsStoredAs(expected, {&stored[i * dimension], dimension})) {
          throw Disagreement(row, "their vectors differ");
        }
      }
    }
  }

  // For cosine an index holds normalised vectors, which each writer rounds in its own way.
  bool IsStoredAs(std::span<float> vector, std::span<const float> stored) const {
    if (file_->metric() != Metric::kCosine) return std::ranges::equal(vector, stored);
    Normalize(vector);
    constexpr float kRelativeRounding = 1e-4F;
    constexpr float kAbsoluteRounding = 1e-12F;
    return std::ranges::equal(vector, stored, [](float ours, float theirs) {
      return std::abs(ours - theirs) <= kRelativeRounding * std::abs(ours) + kAbsoluteRounding;
    });
  }

  Error Disagreement(RowId row, std::string_view how) const {
    return column_.Disagreement(index_.file.path(), row, how);
  }

  const IndexedColumn& column_;
  const IndexFile& index_;
  std::shared_ptr<const IvfFile> file_;
  std::shared_ptr<const SlotMap> slots_;
  RowSet rows_;
};

// Asks the index what a filter would, and compares its answers with one window of the column.
class ScalarVerifier {
 public:
  ScalarVerifier(const IndexedColumn& column, const ScalarShard& shard, const RowSet& live,
                 std::span<const DecodedChunk> window)
      : column_(column),
        shard_(shard),
        rows_(live.Within({window.front().rows.begin, window.back().rows.end})) {
    for (const DecodedChunk& chunk : window) {
      for (const RowId row : rows_.Ids(chunk.rows))
        AddRow(*chunk.values, row - chunk.rows.begin, row);
    }
    if (shard.kind() == ScalarIndexKind::kMultivalue) AddIndexedKeys();
  }

  void Run() const {
    if (shard_.kind() == ScalarIndexKind::kMultivalue) {
      for (const auto& [key, rows] : keys_)
        Expect({column_.field, ContainsTest{.elements = {key}}}, rows);
      return;
    }
    Expect({column_.field, ValueSet{.includes_null = true}}, nulls_);
    // Number the keys in order. Two lookups for each bit of that number tell every row's key.
    for (std::size_t bit = 1; bit == 1 || bit < keys_.size(); bit *= 2) {
      ExpectKeysWith(bit, /*set=*/false);
      ExpectKeysWith(bit, /*set=*/true);
    }
  }

 private:
  struct KeyOrder {
    bool operator()(const Value& a, const Value& b) const { return Compare(a, b) < 0; }
  };

  void AddRow(const arrow::Array& values, std::int64_t index, RowId row) {
    const DataType& type = column_.field.type;
    if (values.IsNull(index)) {
      nulls_.push_back(row);
    } else if (type.is_scalar()) {
      keys_[ValueAt(values, index, type)].push_back(row);
    } else {
      const auto& lists = static_cast<const arrow::ListArray&>(values);
      for (auto i = lists.value_offset(index); i < lists.value_offset(index + 1); ++i) {
        if (lists.values()->IsNull(i)) continue;
        keys_[ValueAt(*lists.values(), i, type.children[0].type)].push_back(row);
      }
    }
  }

  // So that a row under a key which no array holds is found out too.
  void AddIndexedKeys() {
    for (const ScalarIndexFile& index : shard_.files()) {
      const auto add = [&](std::string_view key, std::span<const RowId> rows) {
        if (std::ranges::any_of(rows, [&](RowId row) { return rows_.Contains(row); }))
          keys_.try_emplace(index.codec.Decode(key));
      };
      ListBitmap(index, add, column_.context);
    }
  }

  void ExpectKeysWith(std::size_t bit, bool set) const {
    ValueSet wanted;
    std::vector<RowId> expected;
    std::size_t number = 0;
    for (auto key = keys_.begin(); key != keys_.end(); ++key, ++number) {
      if (((number & bit) != 0) != set) continue;
      if (number % bit == 0) wanted.ranges.push_back({.low = key->first});
      wanted.ranges.back().high = key->first;
      expected.insert(expected.end(), key->second.begin(), key->second.end());
    }
    std::ranges::sort(expected);
    if (!expected.empty()) Expect({column_.field, std::move(wanted)}, expected);
  }

  void Expect(const ColumnTest& test, std::span<const RowId> rows) const {
    RowSet expected;
    expected.Add(rows);
    const RowSet found = shard_.Lookup(test, column_.context).value_or(RowSet()) & rows_;
    if (found == expected) return;
    std::vector<std::string_view> paths;
    for (const ScalarIndexFile& index : shard_.files()) paths.push_back(index.file.path());
    throw column_.Disagreement(fmt::to_string(fmt::join(paths, " or ")),
                               ((found - expected) | (expected - found)).Bounds().begin,
                               "the index does not have it under its value alone");
  }

  const IndexedColumn& column_;
  const ScalarShard& shard_;
  RowSet rows_;
  std::vector<RowId> nulls_;
  std::map<Value, std::vector<RowId>, KeyOrder> keys_;
};

void VerifyScalarShard(const IndexedColumn& column, const FreshShard& fresh, Findings& findings) {
  bool intact = true;
  for (const ScalarIndexFile& index : fresh.shard.files()) {
    intact &= findings.Try([&] {
      try {
        ScalarShard({index}).Verify(column.context);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kUnsupported) throw;
        throw Unsupported("{}", SetAsideNote(index.file, error.what()));
      }
    });
  }
  if (!intact) return;
  const RowSet live = column.Live(fresh.fresh_rows);
  column.ForEachWindow(live, [&](std::span<const DecodedChunk> window) {
    ScalarVerifier(column, fresh.shard, live, window).Run();
  });
}

void VerifyVectorIndexes(const IndexedColumn& column, Findings& findings) {
  findings.Try([&] {
    const auto vectors = VectorColumn::Of(column.snapshot, column.field, column.context);
    if (!vectors->metric_conflict.empty()) findings.problems.insert(vectors->metric_conflict);
    findings.unverified.insert(vectors->set_aside.begin(), vectors->set_aside.end());
  });
  for (const IndexFile& index : column.snapshot.IndexesOf(column.field)) {
    if (!IsVindexKind(index.kind)) continue;
    findings.Try([&] { VerifyIvfChecksum(index.file, index.meta, column.context); });
    if (!index.fresh_rows.empty() && index.rows.size() <= IvfFile::kMaxRows) {
      findings.Try([&] { IvfVerifier(column, index).Run(); });
    }
  }
}

}  // namespace

void VerifyIndexes(const TableSnapshot& snapshot, const Field& field, Findings& findings,
                   Context& context) {
  const std::span<const IndexFile> indexes = snapshot.IndexesOf(field);
  for (const CompanionFile& companion : FindCompanions(snapshot, field))
    findings.Try([&] { Segment::Verify(companion.file, context); });
  if (indexes.empty()) return;
  for (const IndexFile& index : indexes) findings.Try([&] { index.file.Open(context); });
  const IndexedColumn column{snapshot, field, context};
  if (field.type.is_vector()) VerifyVectorIndexes(column, findings);
  VerifyTextIndexes(snapshot, field, findings, context);
  const auto scalars = FilterColumn::Of(snapshot, field, /*with_indexes=*/true);
  findings.unverified.insert(scalars->set_aside.begin(), scalars->set_aside.end());
  for (const FreshShard& shard : scalars->shards) {
    findings.Try([&] { VerifyScalarShard(column, shard, findings); });
  }
}

}  // namespace lakesift
