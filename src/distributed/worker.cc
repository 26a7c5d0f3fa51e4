#include "distributed/worker.h"

#include <chrono>

#include "distributed/column_part.h"
#include "distributed/remote_fetch.h"
#include "distributed/remote_index.h"
#include "distributed/remote_prepare.h"
#include "distributed/search_tasks.h"
#include "distributed/shared_lookups.h"
#include "distributed/snapshot_ref.h"

namespace lakesift {
namespace {

std::string Serve(TaskKind kind, const Assignment& assignment) {
  switch (kind) {
    case TaskKind::kDimension:
      return ServeDimension(assignment);
    case TaskKind::kLookup:
      return ServeLookup(assignment);
    case TaskKind::kPrepare:
      return ServePrepare(assignment);
    case TaskKind::kSearch:
      return ServeSearch(assignment);
    case TaskKind::kRefine:
      return ServeRefine(assignment);
    case TaskKind::kFetch:
      return ServeFetch(assignment);
    case TaskKind::kTrain:
      return ServeTrain(assignment);
    case TaskKind::kBuild:
      break;
  }
  return ServeBuild(assignment);
}

}  // namespace

TaskOutput RunRequest(std::string_view request, std::span<const std::string_view> inputs,
                      Context& context) {
  const auto start = std::chrono::steady_clock::now();
  context.TrackColumns();
  const auto decoded = FromWire<Request>(request);
  const auto snapshot = ResolveSnapshot(decoded.snapshot, context);
  TaskOutput output;
  const std::string body =
      Serve(decoded.kind, {*snapshot, decoded.body, inputs, output.handoffs, context});
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  output.reply =
      ToWire(Reply{Work::Of(context.counters, context.TakeColumns(), time.count()), body});
  return output;
}

}  // namespace lakesift
