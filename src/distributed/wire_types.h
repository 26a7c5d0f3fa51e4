// The wire forms of other modules' types. A structured binding names every member, so that adding
// one without deciding whether it travels fails to compile.
#pragma once

#include <cmath>
#include <tuple>

#include "distributed/wire.h"
#include "filter/allow_list.h"
#include "format/snapshot_json.h"
#include "lakesift/options.h"
#include "search/part_search.h"

namespace lakesift {

constexpr Metric LastOf(Metric /*tag*/) { return Metric::kCosine; }
constexpr SearchGoal LastOf(SearchGoal /*tag*/) { return SearchGoal::kReport; }

// Whether a count is small enough that summing it over many tasks cannot overflow.
inline bool IsCount(std::int64_t number) { return number >= 0 && number < std::int64_t{1} << 48; }

inline auto Members(RowId& id) { return std::tie(id.value); }
inline bool IsValid(const RowId& id) { return id.value >= 0 && id.value <= kRowIdLimit; }
inline auto Members(RowRange& range) { return std::tie(range.begin, range.end); }
inline bool IsValid(const RowRange& range) { return range.begin <= range.end; }

inline auto Members(Decimal& value) { return std::tie(value.text); }
inline auto Members(Bytes& value) { return std::tie(value.data); }
inline auto Members(Date& value) { return std::tie(value.days_since_epoch); }
inline auto Members(Time& value) { return std::tie(value.nanos_of_day); }
inline auto Members(Timestamp& value) { return std::tie(value.seconds, value.nanos); }
inline auto Members(ParameterList& value) { return std::tie(value.items); }

// A prepared filter travels as a FilterRecipe.
inline auto Members(Where& value) {
  auto& [predicate, params, row_ids, filter, now] = value;
  return std::tie(predicate, params, row_ids, now);
}

// Tasks return row ids, so they need no `select`. The driver makes groups and pages from searches
// of other depths, finds the similar row, and fuses the routes.
inline auto Members(SearchOptions& value) {
  auto& [k, where, select, column, metric, recall, nprobe, exact, refine, min_score, indexed_only,
         use_indexes, control, query_params, group_by, group_size, unlimited, offset, similar_to,
         exclude_self, text, text_column, fusion, weights, routes] = value;
  return std::tie(k, where, column, metric, recall, nprobe, exact, refine, min_score, indexed_only,
                  use_indexes, query_params, group_by, unlimited, text_column);
}

inline auto Members(Depth& value) {
  auto& [k, recall] = value;
  return std::tie(k, recall);
}
inline bool IsValid(const Depth& depth) {
  return depth.k >= 1 && depth.k <= kAllRows && depth.recall > 0 && depth.recall <= 1;
}

inline auto Members(ValueChoice& value) {
  auto& [values, negated] = value;
  return std::tie(values, negated);
}

inline auto Members(SnapshotMeta& value) {
  auto& [id, schema_id, base, base_size, delta, delta_size, index_manifest, user, kind, time, total,
         added, watermark, statistics, next_row_id, properties] = value;
  return std::tie(id, schema_id, base, base_size, delta, delta_size, index_manifest, user, kind,
                  time, total, added, watermark, statistics, next_row_id, properties);
}
inline bool IsValid(const SnapshotMeta& meta) {
  return IsValid(RowId{meta.id}) && IsValid(RowId{meta.next_row_id.value_or(0)});
}

inline auto Members(ConjunctReport& value) {
  auto& [sql, methods, reason] = value;
  return std::tie(sql, methods, reason);
}

inline auto Members(FilterReport& value) {
  auto& [conjuncts, set_aside] = value;
  return std::tie(conjuncts, set_aside);
}

inline auto Members(IndexAnswer& value) {
  auto& [test, method, settled, passing] = value;
  return std::tie(test, method, settled, passing);
}

inline auto Members(Hit& hit) { return std::tie(hit.row, hit.distance); }
inline bool IsValid(const Hit& hit) { return !std::isnan(hit.distance); }

inline auto Members(Candidates& value) {
  auto& [exact, estimated] = value;
  return std::tie(exact, estimated);
}

inline auto Members(Neighbours& value) {
  auto& [hits, pool_too_small] = value;
  return std::tie(hits, pool_too_small);
}

inline auto Members(ListRanks& value) {
  auto& [begin, end] = value;
  return std::tie(begin, end);
}
inline bool IsValid(const ListRanks& lists) { return lists.begin <= lists.end; }

inline auto Members(PartRequest& value) {
  auto& [goal, round, explains] = value;
  auto& [pool, lists] = round;
  return std::tie(goal, pool, lists, explains);
}

inline auto Members(PartReport& value) {
  auto& [extent, is_provisional, filter, own_filters, cohorts, coverage, strategy, gives_estimates,
         largest_pool] = value;
  auto& [allowed_rows, most_lists] = extent;
  auto& [indexed, raw, deleted] = coverage;
  auto& [name, action, reason, needs_many_rows] = strategy;
  return std::tie(allowed_rows, most_lists, is_provisional, filter, own_filters, cohorts, indexed,
                  raw, deleted, name, action, reason, needs_many_rows, gives_estimates,
                  largest_pool);
}
inline bool IsValid(const PartReport& report) {
  return IsCount(report.extent.allowed_rows) &&
         IsCount(static_cast<std::int64_t>(report.extent.most_lists)) &&
         IsCount(report.coverage.indexed) && IsCount(report.coverage.raw) &&
         IsCount(report.coverage.deleted);
}

inline auto Members(PartResult& value) {
  auto& [found, report] = value;
  return std::tie(found, report);
}

}  // namespace lakesift
