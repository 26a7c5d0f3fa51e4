// The words that a filter reads as functions, types and units. None of them is reserved.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "expr/parser.h"
#include "types/schema.h"

namespace lakesift {

struct FunctionSyntax {
  std::string_view name;
  SyntaxNode::Kind kind;
  std::size_t fewest_arguments;
  std::size_t most_arguments;
};

// Null if there is none of that name, in any case.
const FunctionSyntax* FindFunction(std::string_view name);
// What to write in place of a function that is not found.
std::string_view HintForFunction(std::string_view name);

// The type of `CAST(x AS spelling)`, or nothing if a filter cannot cast to it. A timestamp whose
// precision is not given has 0.
std::optional<DataType> ParseCastType(std::string_view spelling);

// One of the two is zero.
struct IntervalUnit {
  std::int64_t months = 0;
  std::int64_t nanos = 0;
};

// Takes "day", "days" and the like, in any case.
std::optional<IntervalUnit> FindIntervalUnit(std::string_view name);

}  // namespace lakesift
