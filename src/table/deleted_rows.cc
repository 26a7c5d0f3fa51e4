// The parts of TableSnapshot that tell which rows are deleted.
#include <algorithm>

#include "base/row_ranges.h"
#include "format/deletion_vector.h"
#include "format/manifest.h"
#include "io/thread_pool.h"
#include "table/coalescing.h"
#include "table/merge_losers.h"
#include "table/table_snapshot.h"

namespace lakesift {
namespace {

// The union of a window's vectors is small, and costs about one pass over them.
constexpr CoalescingRule kRule{.window_rows = 1 << 20, .min_parts = 1, .uses_per_copy = 256};

struct VectorRuns {
  std::size_t bytes() const {
    std::size_t total = rows.bytes();
    for (const PartRun& run : runs) total += run.bytes();
    return total;
  }

  std::vector<PartRun> runs;
  RowSet rows;  // Those of the files that have a deletion vector.
};

// `Vector` is TableSnapshot's private DeletionVector.
template <typename Vector>
CacheKey KeyOf(const Vector& vector) {
  return {vector.file.id(), vector.meta->offset, vector.rows.begin.value};
}

template <typename Vector>
VectorRuns RunsOf(const std::vector<Vector>& vectors) {
  std::vector<SmallPart> parts;
  std::vector<RowRange> ranges;
  for (const Vector& vector : vectors) {
    parts.push_back({vector.rows, vector.file.id().With(vector.meta->offset), parts.size()});
    AppendRange(ranges, vector.rows);
  }
  return {PartRun::Group(parts, kRule), RowsOfRanges(ranges)};
}

template <typename Vector>
RowSet Unite(const std::vector<const Vector*>& vectors, Context& context) {
  std::vector<std::shared_ptr<const RowSet>> parts(vectors.size());
  ParallelFor(vectors.size(), [&](std::size_t i) {
    const Vector& vector = *vectors[i];
    parts[i] = Cache::Global().GetOrLoad<RowSet>(KeyOf(vector), context, [&] {
      return ReadDeletionVector(vector.file.Open(context), *vector.meta, vector.rows);
    });
  });
  RowSet rows;
  for (const auto& part : parts) rows |= *part;
  return rows;
}

// Adds the cached vectors that the copy lacks.
template <typename Vector>
std::optional<PartRun::Extension<RowSet>> Extend(const PartRun::Copy<RowSet>& copy,
                                                 const std::vector<Vector>& vectors) {
  RowSet deleted = copy.content ? *copy.content & copy.rows : RowSet();
  std::vector<RowRange> added;
  for (const SmallPart& part : copy.run->parts()) {
    if (copy.rows.Contains(part.rows.begin)) continue;
    if (const auto cached = Cache::Global().Find<RowSet>(KeyOf(vectors[part.position]))) {
      deleted |= *cached;
      AppendRange(added, part.rows);
    }
  }
  if (added.empty()) return std::nullopt;
  return {{std::move(deleted), RowsOfRanges(added) | copy.rows}};
}

}  // namespace

RowSet TableSnapshot::DeletedRows(const RowSet& within, Context& context) const {
  RowSet deleted = MaskedRows(within, context);
  if (!schema_->primary_keys.empty()) deleted |= within - LiveRows(within, context);
  return deleted;
}

RowSet TableSnapshot::LiveRows(RowSet rows, Context& context) const {
  if (!schema_->primary_keys.empty()) RemoveMergeLosers(*this, rows, context);
  return UnmaskedRows(std::move(rows), context);
}

RowSet TableSnapshot::MaskedRows(const RowSet& within, Context& context) const {
  std::vector<const DeletionVector*> touched;
  ForEachHolding(std::span(deletion_vectors_), within,
                 [&](const DeletionVector& vector) { touched.push_back(&vector); });
  if (touched.empty()) return {};
  const auto unite = [&] { return Unite(touched, context); };
  if (touched.size() < deletion_vectors_.size()) return unite();
  return *Cache::Global().GetOrLoad<RowSet>({cache_owner_}, context, unite);
}

RowSet TableSnapshot::UnmaskedRows(RowSet rows, Context& context) const {
  if (deletion_vectors_.size() <= 1) return std::move(rows -= MaskedRows(rows, context));
  const auto all = Cache::Global().GetOrLoad<VectorRuns>({cache_owner_},
                                                         [&] { return RunsOf(deletion_vectors_); });
  const auto copies = PartRun::CopiesFor<RowSet>(
      all->runs, rows, [&](const auto& copy) { return Extend(copy, deletion_vectors_); });
  RowSet uncopied = all->rows;
  for (const auto& copy : copies) {
    if (!copy.content) continue;
    uncopied -= copy.rows;
    rows -= *copy.content & copy.rows;
  }
  uncopied &= rows;
  std::vector<const DeletionVector*> singles;
  for (const auto& copy : copies) {
    const auto before = std::ssize(singles);
    ForEachHolding(copy.run->parts(), uncopied, [&](const SmallPart& part) {
      singles.push_back(&deletion_vectors_[part.position]);
    });
    copy.NoteSingleUses(std::ssize(singles) - before);
  }
  if (!singles.empty()) rows -= Unite(singles, context);
  return rows;
}

}  // namespace lakesift
