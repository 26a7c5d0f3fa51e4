// Prepares a filter on the workers, which keep its rows. The driver learns only their number.
#pragma once

#include <cstdint>
#include <string>

#include "distributed/driver.h"
#include "distributed/filter_recipe.h"

namespace lakesift {

// Evaluates the recipe, whose last condition is the new one, and returns how many rows pass.
std::int64_t PrepareOnWorkers(Driver& driver, const FilterRecipe& recipe, FilterReport& report);

std::string ServePrepare(const WorkerTask& task);

}  // namespace lakesift
