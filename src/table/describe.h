#pragma once

#include <span>
#include <string>

#include "base/context.h"
#include "lakesift/report.h"
#include "table/table_snapshot.h"

namespace lakesift {

// A verb that would pay, and why.
struct Advice {
  std::string verb;
  std::string reason;
};

// What `info` shows: the snapshot, columns, options, partitions, rows, files, tags and indexes.
Report DescribeTable(const TableSnapshot& snapshot, Context& context,
                     std::span<const Advice> advice = {});

}  // namespace lakesift
