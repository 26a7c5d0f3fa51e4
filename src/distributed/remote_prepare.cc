#include "distributed/remote_prepare.h"

#include <algorithm>

#include "distributed/row_parts.h"
#include "distributed/shared_lookups.h"

namespace lakesift {
namespace {

struct PrepareRequest {
  RowRange range;
  std::string recipe;  // From EncodeRecipe.
};
auto Members(PrepareRequest& request) { return std::tie(request.range, request.recipe); }

struct PrepareReply {
  std::int64_t count = 0;
  FilterReport report;
};
auto Members(PrepareReply& reply) { return std::tie(reply.count, reply.report); }
bool IsValid(const PrepareReply& reply) { return IsCount(reply.count); }

// The parts that a search of the first vector column will most likely have.
std::vector<RowRange> LikelyParts(const Driver& driver) {
  const TableSnapshot& snapshot = driver.snapshot();
  std::vector<RowRange> shards;
  if (auto fields = VectorFields(snapshot.schema()); !fields.empty()) {
    for (const IndexFile& index : snapshot.IndexesOf(fields.front())) {
      if (!index.fresh_rows.empty()) shards.push_back(index.rows);
    }
  }
  return SplitRows(snapshot, std::move(shards),
                   CountParts(snapshot, driver.settings(), driver.settings().slots));
}

}  // namespace

std::int64_t PrepareOnWorkers(Driver& driver, const FilterRecipe& recipe, FilterReport& report) {
  const TableSnapshot& snapshot = driver.snapshot();
  const Where& where = recipe.conditions.back();
  const std::vector<RowRange> parts = LikelyParts(driver);
  const auto sharing = PlanSharing(driver, PredicateOf(where, snapshot.schema()), parts, 1);
  const auto inputs = AddLookups(driver, sharing, where, parts);
  std::vector<PrepareReply> replies(parts.size());
  for (std::size_t i = 0; i < parts.size(); ++i) {
    driver.Add(
        {.kind = TaskKind::kPrepare,
         .body = ToWire(PrepareRequest{parts[i], EncodeRecipe(snapshot, parts[i], recipe)}),
         .on_reply = [&, i](std::string_view body) { replies[i] = FromWire<PrepareReply>(body); },
         .rows = parts[i],
         .inputs = inputs[i],
         .affinity = i});
  }
  driver.RunRound();
  std::int64_t count = 0;
  for (const PrepareReply& reply : replies) {
    count += reply.count;
    MergeFilterReport(reply.report, report);
  }
  return count;
}

std::string ServePrepare(const WorkerTask& task) {
  const auto request = FromWire<PrepareRequest>(task.body);
  const auto rows =
      EvaluateRecipe(task.snapshot, request.range, request.recipe, AnswersIn(task), task.context);
  return ToWire(PrepareReply{rows->rows.size(), rows->report});
}

}  // namespace lakesift
