// Input: a call | the number of one of the messages that it sends | what arrives in its place.
// Requests, handoffs, replies and pickles all count, and the call runs on with what it gets.
#include <arrow/table.h>

#include <array>

#include "distributed/envelope.h"
#include "harness.h"
#include "lakesift/table.h"
#include "memory_files.h"

namespace lakesift::fuzz {
namespace {

using Carry = std::function<std::string(std::string message)>;

class LocalExecutor final : public Executor {
 public:
  LocalExecutor(Carry carry, std::int64_t rows_per_task)
      : carry_(std::move(carry)), rows_per_task_(rows_per_task) {}

  ExecutorSettings Settings() override { return {2, rows_per_task_, /*share_indexes=*/true}; }

  void Run(std::span<const RemoteTask> tasks, const OnReply& on_reply,
           const Control& /*control*/) override {
    std::vector<TaskOutput> outputs;
    outputs.reserve(tasks.size());
    for (const RemoteTask& task : tasks) {
      std::vector<std::string_view> inputs;
      for (const Handoff input : task.inputs)
        inputs.push_back(outputs[input.task].handoffs[input.number]);
      TaskOutput& output =
          outputs.emplace_back(Table::ServeTask(CarryInParts<Request>(task.request), inputs));
      if (output.handoffs.size() != task.handoff_count) throw IoError("a task has other handoffs");
      for (std::string& handoff : output.handoffs) handoff = carry_(handoff);
      on_reply(outputs.size() - 1, CarryInParts<Reply>(output.reply));
    }
  }

 private:
  // The body goes alone too, so that it can change its length.
  template <typename Envelope>
  std::string CarryInParts(const std::string& message) {
    auto envelope = FromWire<Envelope>(message);
    const std::string body = carry_(std::string(envelope.body));
    envelope.body = body;
    return carry_(ToWire(envelope));
  }

  Carry carry_;
  std::int64_t rows_per_task_;
};

constexpr std::array<float, 16> kValues = {1, 0, -1, 0.5F, 2, 0, 0, 1, -2, 1, 0, 0, 0.25F, 0, 1, 1};
constexpr std::int64_t kHalfOfTheRows = 850;

Table FlatTable() { return Table::Open(MountTable("deletion_vectors")); }
Queries TwoQueries() { return Queries::Batch(kValues, 8); }
Where SomeRows() { return {.predicate = "id < ? AND stock > 1", .params = {std::int64_t{1000}}}; }
SearchOptions Few(Where where) { return {.k = 2, .where = std::move(where), .select = {{"id"}}}; }
void CheckResult(const std::shared_ptr<arrow::Table>& rows) {
  LAKESIFT_CHECK(rows->ValidateFull().ok());
}

void SearchWithSharedLookup(const Carry& carry) {
  LocalExecutor executor(carry, kHalfOfTheRows);
  SearchOptions options = Few(SomeRows());
  options.where.row_ids = {{1, 2, 3, 900, 1650}};
  CheckResult(FlatTable().SearchOn(executor, TwoQueries(), options));
}

void RefineAndFetch(const Carry& carry) {
  LocalExecutor executor(carry, 2);
  const SearchOptions options{.k = 2, .select = {{"tags", "_ROW_ID"}}, .nprobe = 1, .refine = 2};
  CheckResult(Table::Open(MountTable("ivf_sq")).SearchOn(executor, Queries::One(kValues), options));
}

void Explain(const Carry& carry) {
  LocalExecutor executor(carry, kHalfOfTheRows);
  FlatTable().ExplainOn(executor, TwoQueries(), Few({.predicate = "stock > 1"}), /*analyze=*/true);
}

void PrepareOnWorkers(const Carry& carry) {
  LocalExecutor executor(carry, kHalfOfTheRows);
  const std::string pickle = FlatTable().PrepareOn(executor, SomeRows())->Serialize();
  FlatTable().Count({.filter = Filter::Deserialize(carry(pickle))});
}

void Pickle(const Carry& carry) {
  const Table table = Table::Deserialize(carry(FlatTable().Pin().Serialize()));
  const auto filter =
      Filter::Deserialize(carry(table.Prepare({.predicate = "id < 20"})->Serialize()));
  CheckResult(table.Search(TwoQueries(), Few({.filter = filter})));
}

void BuildVectorIndex(const Carry& carry) {
  LocalExecutor executor(carry, 2 * kHalfOfTheRows);
  FlatTable().CreateIndexOn(executor, "embedding", {.options = {{"ivf-flat.nlist", "2"}}});
}

void BuildScalarIndex(const Carry& carry) {
  LocalExecutor executor(carry, 2 * kHalfOfTheRows);
  FlatTable().CreateIndexOn(executor, "id");
}

void SearchGroupsOfOwnFilters(const Carry& carry) {
  LocalExecutor executor(carry, 2 * kHalfOfTheRows);
  SearchOptions options = Few({.predicate = "stock <> ? AND id NOT IN (?)"});
  const ParameterList ids{{std::int64_t{3}, std::int64_t{5}}};
  options.query_params = {{std::int64_t{1}, ids}, {std::int64_t{2}, ids}};
  options.group_by = "stock";
  options.group_size = 3;
  CheckResult(FlatTable().SearchOn(executor, TwoQueries(), options));
}

constexpr std::array kCalls = {SearchWithSharedLookup,
                               RefineAndFetch,
                               Explain,
                               PrepareOnWorkers,
                               Pickle,
                               BuildVectorIndex,
                               BuildScalarIndex,
                               SearchGroupsOfOwnFilters};

void Use(ByteReader input) {
  const auto call = kCalls[Choose(input, kCalls.size())];
  const std::size_t replaced = Choose(input, 256);
  std::size_t number = 0;
  RestoreTables();
  call([&](std::string message) {
    return number++ == replaced ? std::string(AsText(input.rest())) : std::move(message);
  });
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (std::size_t call = 0; call < kCalls.size(); ++call) {
    std::size_t number = 0;
    RestoreTables();
    kCalls[call]([&](std::string message) {
      seeds.push_back(Choice(call) + Choice(number++) + message);
      return message;
    });
  }
  return seeds;
}

}  // namespace

const Target kTasks{"tasks", 4096, Use, Seeds, /*reads_tables=*/true};

}  // namespace lakesift::fuzz
