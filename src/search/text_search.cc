#include "search/text_search.h"

#include <algorithm>
#include <optional>

#include "base/errors.h"
#include "io/thread_pool.h"
#include "search/text_readers.h"
#include "vector/top_k.h"

namespace lakesift {
namespace {

// The library takes long for each row that it returns. So a search asks for a few more than it
// wants, which mostly settles a tie for the last place, and within a radius starts with few.
std::size_t FirstLimit(const SearchPlan& plan, const SearchQuery& query) {
  constexpr std::size_t kSpareRows = 4;
  const std::size_t wanted = std::min<std::size_t>(plan.likely_k(), INT32_MAX);
  return wanted + wanted / 8 + kSpareRows + query.filter.excluded.size();
}

// One query's best allowed rows in one reader, with ties by row id. The library breaks ties in an
// order of its own, so while rows that it has not given could still enter, it is asked for those.
std::vector<Hit> BestHits(const TextReader& reader, const TextScope::Target& target,
                          const SearchPlan& plan, const SearchQuery& query, Context& context) {
  const std::string match = MatchQuery(query.text);
  const auto most = static_cast<std::size_t>(reader.documents()) + 1;
  std::vector<Hit> best;
  std::optional<TextRows> unseen;  // From the second round on.
  std::string of_unseen;
  std::string_view filter = target.filter;
  if (target.allows_nearly_all && reader.MaySearchUnfiltered(query.text)) filter = {};
  for (std::size_t limit = FirstLimit(plan, query);;) {
    context.CheckCancelled();
    const TextRows& allowed = unseen ? *unseen : target.allowed;
    limit = std::min(limit, most);
    const std::vector<TextHit> found = reader.Search(match, limit, filter);
    for (const TextHit& hit : found) {
      if (allowed.Contains(hit) && -hit.score <= plan.radius &&
          !std::ranges::binary_search(query.filter.excluded, hit.row)) {
        best.push_back({hit.row, -hit.score});
      }
    }
    std::ranges::sort(best, std::less());
    best.resize(std::min(best.size(), plan.k));
    const bool is_full = best.size() == plan.k;
    if (found.size() < limit ||
        -found.back().score > (is_full ? best.back().distance : plan.radius))
      return best;

    if (!unseen) unseen = target.allowed;
    unseen->Remove(found);
    if (is_full) {
      unseen->KeepBelow(best.back().row);  // The others could at best tie with it, and lose.
    } else {
      constexpr std::size_t kGrowth = 4;
      limit *= kGrowth;
    }
    if (unseen->size() == 0) return best;
    filter = of_unseen = unseen->Encode();
  }
}

std::shared_ptr<const TextReader> ReaderOf(const TableSnapshot& snapshot, const SearchPlan& plan,
                                           std::size_t number, Context& context) {
  if (number != 0) return OpenTextReader(snapshot, *plan.text, number, context);
  auto& first = *plan.first_text_reader;
  if (first.load() == nullptr) first = OpenTextReader(snapshot, *plan.text, 0, context);
  return first;
}

}  // namespace

PartResult SearchTextInScope(const TableSnapshot& snapshot, const SearchPlan& plan,
                             const TextScope& scope, QueryBatch queries, const PartRequest& request,
                             StageClock& clock, Context& context) {
  const TextColumn& column = *plan.text;
  PartResult result{std::vector<Candidates>(queries.size()), {.extent = {scope.allowed_rows}}};
  const std::int64_t searched = column.shards.empty() ? 0 : std::ssize(scope.targets);
  context.counters.shards_searched += searched;
  context.counters.shards_skipped += std::ssize(column.shards) - searched;
  if (request.goal == SearchGoal::kReport) return result;

  TextLibrary::Get();  // So that its absence is told whatever the filter leaves.
  std::vector<TopK> best(queries.size());
  for (TopK& collector : best) collector.Reset(plan.k);
  ParallelFor(scope.targets.size(), [&](std::size_t t) {
    const TextScope::Target& target = scope.targets[t];
    const auto reader = ReaderOf(snapshot, plan, target.reader, context);
    context.counters.raw_rows_scored += target.allowed.raw.size() * std::ssize(queries);
    ParallelFor(queries.size(), [&](std::size_t q) {
      best[q].Offer(BestHits(*reader, target, plan, queries[q], context));
    });
  });
  for (std::size_t q = 0; q < queries.size(); ++q) result.found[q].exact = best[q].TakeSorted();
  clock.End("text");
  return result;
}

}  // namespace lakesift
