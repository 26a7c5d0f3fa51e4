#include "distributed/envelope.h"

#include <unistd.h>

#include "base/errors.h"
#include "io/thread_pool.h"

namespace lakesift {

ProcessCost ProcessCost::Of(const Counters& counters, const std::set<std::string>& columns,
                            double millis) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  ProcessCost cost{
      .host = host.data(), .pid = getpid(), .threads = ThreadCount(), .millis = millis};
  for (const auto& [name, counter] : kCounters) {
    cost.counters.push_back((counters.*counter).value());
  }
  cost.columns.assign(columns.begin(), columns.end());
  return cost;
}

void CheckMessage(bool is_valid, std::string_view what) {
  if (!is_valid) throw Corrupt("a lakesift task or its reply has a wrong {}", what);
}

const Field& FieldInMessage(const TableSnapshot& snapshot, int id) {
  const Field* field = id == kRowIdFieldId ? &RowIdField() : snapshot.schema().FindById(id);
  CheckMessage(field != nullptr, "column");
  return *field;
}

void CheckHits(const TableSnapshot& snapshot, std::span<const Hit> hits) {
  for (const Hit& hit : hits) CheckMessage(snapshot.stored_rows().Contains(hit.row), "row");
}

}  // namespace lakesift
