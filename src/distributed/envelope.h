// The header that all requests and replies share. Each kind of task defines its own body.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/context.h"
#include "distributed/wire_types.h"
#include "table/table_snapshot.h"

namespace lakesift {

enum class TaskKind : std::uint8_t {
  kDimension,
  kLookup,
  kPrepare,
  kSearch,
  kRefine,
  kFetch,
  kTrain,
  kBuild,
  kCompanion,
};
constexpr TaskKind LastOf(TaskKind /*tag*/) { return TaskKind::kCompanion; }

constexpr std::string_view NameOf(TaskKind kind) {
  constexpr std::array kNames{"dimension", "lookup", "prepare", "search",   "refine",
                              "fetch",     "train",  "build",   "companion"};
  return kNames.at(static_cast<std::size_t>(kind));
}

inline constexpr auto kCounters = std::to_array<std::pair<const char*, Counter Counters::*>>({
    {"bytes_read", &Counters::bytes_read},
    {"read_requests", &Counters::read_requests},
    {"filter_evaluations", &Counters::filter_evaluations},
    {"filter_rows_checked", &Counters::filter_rows_checked},
    {"scalar_index_files", &Counters::scalar_index_files},
    {"shards_searched", &Counters::shards_searched},
    {"shards_skipped", &Counters::shards_skipped},
    {"lists_probed", &Counters::lists_probed},
    {"index_rows_scored", &Counters::index_rows_scored},
    {"raw_rows_scored", &Counters::raw_rows_scored},
    {"rows_refined", &Counters::rows_refined},
    {"rows_fetched", &Counters::rows_fetched},
});

// What one process did for a call.
struct ProcessCost {
  static ProcessCost Of(const Counters& counters, const std::set<std::string>& columns,
                        double millis);

  std::string host;
  std::int64_t pid = 0;
  std::int64_t threads = 0;
  double millis = 0;
  std::vector<std::int64_t> counters;  // In the order of kCounters.
  std::vector<std::string> columns;
};
inline auto Members(ProcessCost& cost) {
  return std::tie(cost.host, cost.pid, cost.threads, cost.millis, cost.counters, cost.columns);
}
inline bool IsValid(const ProcessCost& cost) {
  return cost.counters.size() == kCounters.size() && std::ranges::all_of(cost.counters, IsCount);
}

struct Request {
  TaskKind kind = TaskKind::kSearch;
  std::string_view snapshot;  // From ReferTo.
  std::string_view body;
};
inline auto Members(Request& request) {
  return std::tie(request.kind, request.snapshot, request.body);
}
// This one covers every task's body, handoffs and reply too. Pickles outlive changes to those.
template <>
inline constexpr std::uint32_t kWireVersion<Request> = 5;

struct Reply {
  ProcessCost cost;
  std::string_view body;
};
inline auto Members(Reply& reply) { return std::tie(reply.cost, reply.body); }

// What a worker's function for one kind of task is given. It returns the body of the reply.
struct WorkerTask {
  const TableSnapshot& snapshot;
  std::string_view body;
  std::span<const std::string_view> inputs;
  std::vector<std::string>& handoffs;
  Context& context;
};

// Throws kCorrupt unless `is_valid`: for what decoding alone cannot check.
void CheckMessage(bool is_valid, std::string_view what);
// The field, which may be RowIdField(), that a message names.
const Field& FieldInMessage(const TableSnapshot& snapshot, int id);
// Throws kCorrupt unless the hits of a message are rows of the snapshot.
void CheckHits(const TableSnapshot& snapshot, std::span<const Hit> hits);

}  // namespace lakesift
