// Scalar index shards that several tasks need. One task evaluates such a shard and hands each of
// the others its own slice, unless that costs more than each answering for itself.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "distributed/driver.h"

namespace lakesift {

// One shard of one column's index, and the predicate's tests of it.
struct IndexSharing {
  const Field* field = nullptr;
  std::string kind;
  RowRange rows;
  std::uint64_t shard = 0;           // Of FilterColumn::shards.
  std::vector<std::uint64_t> tests;  // As IndexAnswer::test.
  Slice parts;                       // Those that overlap it.
  std::size_t tasks = 0;             // Those that need it.
  double cost_once = 0;              // If one task answers for all.
  double cost_in_place = 0;          // If each answers for itself.
  bool shared = false;
};

// From metadata alone. `tasks_per_part` tasks evaluate `predicate` on each of `parts`.
std::vector<IndexSharing> PlanSharing(const Driver& driver, const Predicate& predicate,
                                      std::span<const RowRange> parts, std::size_t tasks_per_part);

// Adds a task for each shard that is shared, and returns the inputs of each part's tasks.
std::vector<std::vector<Handoff>> AddLookups(Driver& driver, std::span<const IndexSharing> sharing,
                                             const Where& where, std::span<const RowRange> parts);

std::string ServeLookup(const WorkerTask& task);
// What lookups have handed to a task.
std::vector<IndexAnswer> AnswersIn(const WorkerTask& task);

}  // namespace lakesift
