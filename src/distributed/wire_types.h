// The wire forms of other modules' types. Each names every member, so that a new one cannot be
// forgotten.
#pragma once

#include <cmath>
#include <tuple>

#include "distributed/wire.h"
#include "filter/allow_list.h"
#include "format/snapshot_json.h"
#include "lakesift/options.h"
#include "search/refine.h"

namespace lakesift {

constexpr Metric LastOf(Metric /*tag*/) { return Metric::kCosine; }
constexpr Strategy::Kind LastOf(Strategy::Kind /*tag*/) { return Strategy::Kind::kDoubling; }

// Small enough that those of many tasks can be added up.
inline bool IsCount(std::int64_t number) { return number >= 0 && number < std::int64_t{1} << 48; }

inline auto Members(RowId& id) { return std::tie(id.value); }
inline bool MakesSense(const RowId& id) { return id.value >= 0 && id.value <= kRowIdLimit; }
inline auto Members(RowRange& range) { return std::tie(range.begin, range.end); }
inline bool MakesSense(const RowRange& range) { return range.begin <= range.end; }

inline auto Members(Decimal& value) { return std::tie(value.text); }
inline auto Members(Bytes& value) { return std::tie(value.data); }
inline auto Members(Date& value) { return std::tie(value.days_since_epoch); }
inline auto Members(Time& value) { return std::tie(value.nanos_of_day); }
inline auto Members(Timestamp& value) { return std::tie(value.seconds, value.nanos); }

// A prepared filter travels as a StandingFilter.
inline auto Members(Where& value) {
  auto& [predicate, params, row_ids, filter] = value;
  return std::tie(predicate, params, row_ids);
}

// Tasks return row ids, so they need no `select`.
inline auto Members(SearchOptions& value) {
  auto& [k, where, select, column, metric, recall, nprobe, exact, refine, min_score, indexed_only,
         use_indexes, control] = value;
  return std::tie(k, where, column, metric, recall, nprobe, exact, refine, min_score, indexed_only,
                  use_indexes);
}

inline auto Members(SnapshotMeta& value) {
  auto& [id, schema_id, base, base_size, delta, delta_size, index_manifest, user, kind, time, total,
         added, watermark, statistics, next_row_id] = value;
  return std::tie(id, schema_id, base, base_size, delta, delta_size, index_manifest, user, kind,
                  time, total, added, watermark, statistics, next_row_id);
}
inline bool MakesSense(const SnapshotMeta& meta) {
  return MakesSense(RowId{meta.id}) && MakesSense(RowId{meta.next_row_id.value_or(0)});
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
inline bool MakesSense(const Hit& hit) { return !std::isnan(hit.distance); }

inline auto Members(Candidates& value) {
  auto& [exact, estimated] = value;
  return std::tie(exact, estimated);
}

inline auto Members(Neighbours& value) {
  auto& [hits, pool_too_small] = value;
  return std::tie(hits, pool_too_small);
}

}  // namespace lakesift
