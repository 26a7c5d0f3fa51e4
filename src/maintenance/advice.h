#pragma once

#include <vector>

#include "base/context.h"
#include "table/describe.h"

namespace lakesift {

// Which of compact, expire and index would pay now. None for a table that lakesift cannot write.
std::vector<Advice> AdviseOn(const TableSnapshot& latest, Context& context);

}  // namespace lakesift
