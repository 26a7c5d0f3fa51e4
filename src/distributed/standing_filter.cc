#include "distributed/standing_filter.h"

#include <algorithm>
#include <iterator>

#include "distributed/row_parts.h"
#include "io/cache.h"

namespace lakesift {
namespace {

struct CachedPart {
  PreparedFilter filter;

  std::size_t bytes() const { return filter.rows.bytes(); }
};

void AddMissing(const std::vector<std::string>& items, std::vector<std::string>& list) {
  for (const std::string& item : items) {
    if (std::ranges::find(list, item) == list.end()) list.push_back(item);
  }
}

}  // namespace

Where NarrowTo(RowRange part, const Where& where) {
  Where narrowed{.predicate = where.predicate, .params = where.params};
  if (where.row_ids) {
    // A negative id stays, for the evaluation to refuse.
    std::ranges::copy_if(*where.row_ids, std::back_inserter(narrowed.row_ids.emplace()),
                         [&](std::int64_t id) { return id < 0 || part.Contains({id}); });
  }
  return narrowed;
}

StandingPart StandingPart::Of(const TableSnapshot& snapshot, RowRange range,
                              const StandingFilter& filter) {
  StandingFilter narrowed;
  if (filter.rows) narrowed.rows = *filter.rows & StoredRowsIn(snapshot, range);
  for (const Where& where : filter.conditions) {
    narrowed.conditions.push_back(NarrowTo(range, where));
  }
  return {range, ToWire(narrowed)};
}

std::shared_ptr<const PreparedFilter> StandingPart::Evaluate(const TableSnapshot& snapshot,
                                                             std::span<const IndexAnswer> answers,
                                                             Context& context) const {
  const CacheOwner id = snapshot.cache_owner()
                            .With(static_cast<std::uint64_t>(range.begin.value))
                            .With(static_cast<std::uint64_t>(range.end.value))
                            .With(filter);
  const auto cached = Cache::Global().GetOrLoad<CachedPart>({id}, [&] {
    const auto standing = FromWire<StandingFilter>(filter);
    PreparedFilter result{.rows = StoredRowsIn(snapshot, range), .id = id};
    if (standing.rows) {
      result.rows &= *standing.rows;
    } else {
      result.rows -= snapshot.DeletedRows(result.rows, context);
    }
    for (const Where& where : standing.conditions) {
      const bool last = &where == &standing.conditions.back();
      result.rows =
          QualifyingRows(snapshot, where, &result, ScalarIndexUse::kWhenCheaper, context,
                         last ? &result.report : nullptr, last ? answers : answers.first(0));
    }
    return CachedPart{std::move(result)};
  });
  return {cached, &cached->filter};
}

void MergeReport(const FilterReport& part, FilterReport& all) {
  AddMissing(part.indexes_set_aside, all.indexes_set_aside);
  for (std::size_t i = 0; i < part.conjuncts.size(); ++i) {
    const ConjunctReport& conjunct = part.conjuncts[i];
    if (i == all.conjuncts.size()) all.conjuncts.push_back(conjunct);
    AddMissing(conjunct.methods, all.conjuncts[i].methods);
    std::string& reasons = all.conjuncts[i].reason;
    if (reasons.find(conjunct.reason) != std::string::npos) continue;
    reasons += (reasons.empty() ? "" : "; ") + conjunct.reason;
  }
}

}  // namespace lakesift
