#include "distributed/shared_lookups.h"

#include <algorithm>
#include <iterator>
#include <map>

#include "distributed/row_parts.h"
#include "filter/filter_column.h"
#include "filter/where.h"

namespace lakesift {
namespace {

// In nanoseconds, as WorkEstimate's costs: running one more task first, and fetching its result.
constexpr double kCostOfHop = 5'000'000;

struct LookupRequest {
  Where where;
  int field_id = 0;
  std::uint64_t shard = 0;
  RowRange shard_rows;
  std::vector<std::uint64_t> tests;
  std::vector<RowRange> parts;
};
auto Members(LookupRequest& request) {
  return std::tie(request.where, request.field_id, request.shard, request.shard_rows, request.tests,
                  request.parts);
}

void ListTests(const Predicate& predicate, std::vector<const ColumnTest*>& tests) {
  if (predicate.test) tests.push_back(predicate.test.get());
  for (const Predicate& child : predicate.children) ListTests(child, tests);
}

}  // namespace

std::vector<IndexSharing> PlanSharing(const Driver& driver, const Predicate& predicate,
                                      std::span<const RowRange> parts, std::size_t tasks_per_part) {
  if (parts.size() * tasks_per_part < 2) return {};
  const Schema& schema = driver.snapshot().schema();
  const std::optional<bool> forced = driver.settings().share_indexes;
  const auto use = forced == true ? ScalarIndexUse::kAlways : ScalarIndexUse::kWhenCheaper;
  std::vector<const ColumnTest*> tests;
  ListTests(predicate, tests);

  std::map<std::pair<int, std::size_t>, IndexSharing> shards;
  for (std::size_t number = 0; number < tests.size(); ++number) {
    const ColumnTest& test = *tests[number];
    if (test.field.id == kRowIdFieldId) continue;
    const auto column = FilterColumn::Of(driver.snapshot(), test.field, /*with_indexes=*/true);
    if (column->is_partition_key) continue;
    for (std::size_t i = 0; i < column->shards.size(); ++i) {
      const ScalarShard& shard = column->shards[i].shard;
      const std::span<const RowRange> users = PartsIn(parts, shard.rows());
      if (users.size() * tasks_per_part < 2) continue;
      const IndexChoice once = ChooseIndex(schema, *column, shard, test, shard.rows().size(), use);
      if (!once.uses_index()) continue;

      IndexSharing& index = shards[{test.field.id, i}];
      if (index.tests.empty()) {
        const auto first = static_cast<std::size_t>(users.data() - parts.data());
        index = {.field = schema.FindById(test.field.id),
                 .kind = std::string(ScalarIndexKindName(shard.kind())),
                 .rows = shard.rows(),
                 .shard = i,
                 .parts = {first, first + users.size()},
                 .tasks = users.size() * tasks_per_part};
      }
      index.tests.push_back(number);
      index.cost_once += once.cost;
      for (const RowRange part : users) {
        const std::int64_t rows = part.Intersect(shard.rows()).size();
        const double scan = Weigh(EstimateScan(*column, test, rows, rows));
        index.cost_in_place += static_cast<double>(tasks_per_part) * std::min(once.cost, scan);
      }
    }
  }

  std::vector<IndexSharing> sharing;
  for (auto& [key, index] : shards) {
    index.shared = forced.value_or(index.cost_once + kCostOfHop < index.cost_in_place);
    sharing.push_back(std::move(index));
  }
  return sharing;
}

std::vector<std::vector<Handoff>> AddLookups(Driver& driver, std::span<const IndexSharing> sharing,
                                             const Where& where, std::span<const RowRange> parts) {
  std::vector<std::vector<Handoff>> inputs(parts.size());
  for (const IndexSharing& index : sharing) {
    if (!index.shared) continue;
    const auto users = index.parts.Of(parts);
    const LookupRequest request{
        .where = {.predicate = where.predicate, .params = where.params, .now = where.now},
        .field_id = index.field->id,
        .shard = index.shard,
        .shard_rows = index.rows,
        .tests = index.tests,
        .parts = {users.begin(), users.end()}};
    const std::size_t task = driver.Add({.kind = TaskKind::kLookup,
                                         .body = ToWire(request),
                                         .rows = index.rows,
                                         .handoff_count = users.size(),
                                         .affinity = index.parts.begin});
    for (std::size_t i = 0; i < users.size(); ++i) {
      inputs[index.parts.begin + i].push_back({task, i});
    }
  }
  return inputs;
}

std::string ServeLookup(const WorkerTask& task) {
  const TableSnapshot& snapshot = task.snapshot;
  const auto request = FromWire<LookupRequest>(task.body);
  const Predicate predicate = SharedPredicateOf(request.where, snapshot.schema());
  std::vector<const ColumnTest*> tests;
  ListTests(predicate, tests);
  const auto column =
      FilterColumn::Of(snapshot, FieldInMessage(snapshot, request.field_id), /*with_indexes=*/true);

  // Snapshots that have expired since the plan may have been the proof that a shard is fresh. It
  // is then missing here, and tasks that get no answer find their own.
  const FreshShard* fresh =
      request.shard < column->shards.size() ? &column->shards[request.shard] : nullptr;
  const bool usable = fresh != nullptr && fresh->shard.rows() == request.shard_rows;
  std::vector<std::vector<IndexAnswer>> answers(request.parts.size());
  for (const std::uint64_t number : request.tests) {
    CheckMessage(number < tests.size() && tests[number]->field.id == request.field_id, "test");
    if (!usable || !fresh->shard.CanAnswer(*tests[number])) continue;
    const std::optional<RowSet> rows = fresh->shard.Lookup(*tests[number], task.context);
    for (std::size_t i = 0; rows && i < answers.size(); ++i) {
      const RowSet settled =
          fresh->fresh_rows.Within(request.parts[i].Intersect(request.shard_rows));
      answers[i].push_back({number,
                            fmt::format("shared {}", ScalarIndexKindName(fresh->shard.kind())),
                            settled, *rows & settled});
    }
  }
  for (const auto& slice : answers) task.handoffs.push_back(ToWire(slice));
  return {};
}

std::vector<IndexAnswer> AnswersIn(const WorkerTask& task) {
  std::vector<IndexAnswer> answers;
  for (const std::string_view input : task.inputs) {
    std::ranges::move(FromWire<std::vector<IndexAnswer>>(input), std::back_inserter(answers));
  }
  return answers;
}

}  // namespace lakesift
