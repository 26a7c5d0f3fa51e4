// Reads a snapshot's files from storage, and lists what is wrong with them.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>

#include "base/context.h"
#include "table/table_snapshot.h"

namespace lakesift {

// Each entry names its file. They are sets because several readers can meet the same damage.
struct Findings {
  // Runs a step and records its error, if it has one. Returns whether it ran to its end.
  bool Try(const std::function<void()>& step);

  std::set<std::string> problems;
  std::set<std::string> unverified;  // What lakesift cannot read, or does not use.
  std::int64_t manifests = 0;
  std::int64_t data_files = 0;
  std::int64_t index_files = 0;  // Those of deletion vectors too.
};

// Reads each manifest by itself, so that a damaged one hides no other.
void VerifyManifests(const TableFolder& folder, const SnapshotMeta& meta, Findings& findings,
                     Context& context);

// Holds a bounded part of a column at a time.
void VerifyFiles(const TableSnapshot& snapshot, Findings& findings, Context& context);

}  // namespace lakesift
