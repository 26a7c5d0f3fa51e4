// A schema with every kind of column, and ways to run a filter on arrays.
#pragma once

#include <arrow/array.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "expr/evaluate.h"
#include "expr/predicate.h"
#include "support/simd_targets.h"

namespace lakesift {

using Columns = std::map<std::string, std::shared_ptr<arrow::Array>>;
using Rows = std::vector<int>;

const Schema& FilterSchema();
Predicate Parse(const std::string& sql, const std::vector<Parameter>& params = {});

// Values are as the engine holds them, so a timestamp is in nanoseconds.
std::shared_ptr<arrow::Array> MakeColumn(const std::string& name, const std::vector<Value>& values);
std::shared_ptr<arrow::Array> MakeListColumn(
    const std::string& name, const std::vector<std::optional<std::vector<Value>>>& lists);

// The rows that pass by Evaluate. Expects EvaluateSelected to agree.
Rows Passing(const Predicate& predicate, const Columns& columns);

}  // namespace lakesift
