#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <span>
#include <vector>

#include "search/plan.h"
#include "vector/top_k.h"

namespace lakesift {

// Fetches the selected columns of each query's hits, less those below the plan's least score.
std::shared_ptr<arrow::Table> MakeResultTable(const TableSnapshot& snapshot, const SearchPlan& plan,
                                              std::span<const std::vector<Hit>> found, bool batch,
                                              Context& context);

}  // namespace lakesift
