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

// In the order of TaskKind.
constexpr std::array kServers{ServeDimension, ServeLookup, ServePrepare, ServeSearch,   ServeRefine,
                              ServeFetch,     ServeTrain,  ServeBuild,   ServeCompanion};
static_assert(kServers.size() == static_cast<std::size_t>(LastOf(TaskKind())) + 1);

}  // namespace

TaskOutput RunRequest(std::string_view request, std::span<const std::string_view> inputs,
                      Context& context) {
  const auto start = std::chrono::steady_clock::now();
  context.TrackColumns();
  const auto decoded = FromWire<Request>(request);
  const auto snapshot = ResolveSnapshot(decoded.snapshot, context);
  TaskOutput output;
  const auto serve = kServers.at(static_cast<std::size_t>(decoded.kind));
  const std::string body = serve({*snapshot, decoded.body, inputs, output.handoffs, context});
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  output.reply =
      ToWire(Reply{ProcessCost::Of(context.counters, context.TakeColumns(), time.count()), body});
  return output;
}

}  // namespace lakesift
