#include "filter/where.h"

#include <algorithm>

#include "base/errors.h"
#include "base/row_ranges.h"
#include "expr/predicate_template.h"

namespace lakesift {
namespace {

RowSet ToRowSet(std::span<const std::int64_t> row_ids) {
  std::vector<RowId> ids;
  ids.reserve(row_ids.size());
  for (const std::int64_t id : row_ids) {
    if (id < 0) throw InvalidArgument("row_ids holds {}, but a row id is never negative", id);
    if (id < kRowIdLimit) ids.push_back({id});
  }
  if (!std::ranges::is_sorted(ids)) std::ranges::sort(ids);
  RowSet rows;
  rows.Add(ids);
  return rows;
}

}  // namespace

Predicate PredicateOf(const Where& where, const Schema& schema) {
  if (where.predicate) return ParsePredicate(*where.predicate, where.params, schema, where.now);
  if (!where.params.empty())
    throw InvalidArgument("params were given without a predicate that has `?`");
  return {};
}

Predicate SharedPredicateOf(const Where& where, const Schema& schema) {
  if (!where.predicate) return {};
  return PredicateTemplate(*where.predicate, where.params, schema, NowOf(where)).shared();
}

Timestamp NowOf(const Where& where) { return where.now ? *where.now : ReadClock(); }

Where WithNow(Where where) {
  where.now = NowOf(where);
  return where;
}

RowSet AllowedRows(const TableSnapshot& snapshot, const Where& where,
                   const PreparedFilter* prepared, ScalarIndexUse index_use, Context& context,
                   FilterReport* report, std::span<const IndexAnswer> answers) {
  const Predicate predicate = PredicateOf(where, snapshot.schema());
  return AllowedRows(snapshot, where.predicate ? &predicate : nullptr, where.row_ids, prepared,
                     index_use, context, report, answers);
}

RowSet AllowedRows(const TableSnapshot& snapshot, const Predicate* predicate,
                   const std::optional<std::vector<std::int64_t>>& row_ids,
                   const PreparedFilter* prepared, ScalarIndexUse index_use, Context& context,
                   FilterReport* report, std::span<const IndexAnswer> answers) {
  const RowSet* within = prepared != nullptr ? &prepared->rows : &snapshot.stored_rows();
  RowSet listed;
  if (row_ids) {
    listed = ToRowSet(*row_ids) & *within;
    within = &listed;
  }
  if (predicate == nullptr)
    return prepared != nullptr ? *within : snapshot.LiveRows(*within, context);
  context.counters.filter_evaluations += 1;
  return EvaluateFilter(snapshot, *predicate, *within, index_use, context, report, answers);
}

RowSet StoredRowsIn(const TableSnapshot& snapshot, RowRange range) {
  std::vector<RowRange> ranges;
  for (const FileGroup& group : snapshot.GroupsIn(range))
    AppendRange(ranges, group.rows.Intersect(range));
  return RowsOfRanges(ranges);
}

}  // namespace lakesift
