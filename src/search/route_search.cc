#include "search/route_search.h"

#include "search/scope_search.h"
#include "search/text_search.h"

namespace lakesift {

PartResult SearchAllowed(const SnapshotPart& part, const RouteBatch& route, AllowList allowed,
                         const PartRequest& request, StageClock& clock, Context& context) {
  const TableSnapshot& snapshot = part.snapshot;
  const SearchPlan& plan = *route.plan;
  if (plan.text) {
    const auto scope =
        allowed.rows == nullptr
            ? TextScope::Cached(snapshot, *plan.text, part.prepared, context)
            : std::make_shared<const TextScope>(TextScope::Make(*plan.text, *allowed.rows));
    return SearchTextInScope(snapshot, plan, *scope, route.queries, request, clock, context);
  }
  const auto scope = allowed.rows == nullptr
                         ? SearchScope::Cached(snapshot, plan, part.prepared, context)
                         : std::make_shared<const SearchScope>(SearchScope::Make(
                               snapshot, plan, *allowed.rows, ReuseFor(route.queries.size()),
                               context, allowed.may_bypass_index));
  return SearchInScope(part, plan, *scope, route.queries, request, clock, context);
}

}  // namespace lakesift
