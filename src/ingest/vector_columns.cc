#include "ingest/vector_columns.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "base/errors.h"
#include "base/text.h"
#include "ingest/column_names.h"
#include "ingest/convert.h"
#include "ingest/input_rows.h"

namespace lakesift::ingest {
namespace {

using Positions = std::vector<std::size_t>;

template <typename IsElement>
Positions ListsOf(const arrow::FieldVector& columns, const IsElement& is_element) {
  Positions found;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const auto type = StoredType(columns[i]->type());
    if (IsListType(*type) && is_element(StoredType(type->field(0)->type())->id())) {
      found.push_back(i);
    }
  }
  return found;
}

// The candidates whose lists in the input's first rows pass. Text is read as lists of `item`.
template <typename Passes>
Positions Keep(Positions candidates, const Input& input, TypeKind item, const Passes& passes) {
  if (candidates.empty()) return candidates;
  const Field lists{.type = {.kind = TypeKind::kArray, .children = {{.type = {.kind = item}}}}};
  Targets targets(input.columns.size());
  for (const std::size_t i : candidates) targets[i] = &lists;
  InputRows rows(input, targets);
  if (const auto batch = rows.Next()) {
    std::erase_if(candidates,
                  [&](std::size_t i) { return !passes(batch->column(static_cast<int>(i))); });
  }
  return candidates;
}

Positions FindNamed(const arrow::FieldVector& columns, const Input& input, std::string_view named) {
  std::vector<Field> fields;
  for (const auto& column : columns) fields.push_back({.name = column->name()});
  Positions found;
  while (!named.empty()) {
    const std::size_t end =
        FindName(named, fields) != nullptr ? named.size() : std::min(named.find(','), named.size());
    const std::string_view name = end == named.size() ? named : Trim(named.substr(0, end));
    try {
      found.push_back(&MatchName(name, fields, "vector column") - fields.data());
    } catch (const BadValue& bad) {
      throw InvalidArgument("{}: {}", input.name, bad.what());
    }
    named = Trim(named.substr(std::min(end + 1, named.size())));
  }
  return found;
}

}  // namespace

Positions FindVectorColumns(const arrow::FieldVector& columns, const Input& first,
                            std::string_view named, LargeIntegers large) {
  // A table's ARRAY<FLOAT> columns are all vectors, so several of these need no choice.
  Positions floats = ListsOf(columns, [](arrow::Type::type id) {
    return id == arrow::Type::FLOAT || id == arrow::Type::HALF_FLOAT;
  });
  if (!named.empty()) {
    Positions found = FindNamed(columns, first, named);
    std::erase_if(floats, [&](std::size_t i) { return std::ranges::count(found, i) > 0; });
    std::ranges::copy(Keep(floats, first, TypeKind::kDouble, HasOneLength),
                      std::back_inserter(found));
    return found;
  }
  if (!floats.empty()) return floats;

  Positions candidates =
      ListsOf(columns, [](arrow::Type::type id) { return id == arrow::Type::DOUBLE; });
  if (candidates.empty()) {
    candidates = ListsOf(columns, [](arrow::Type::type id) { return arrow::is_integer(id); });
    // Those that float32 would round are more likely keys than components.
    Positions small = Keep(candidates, first, TypeKind::kFloat, std::not_fn(HasLargeInteger));
    if (!small.empty() || large == LargeIntegers::kRefuse) candidates = std::move(small);
  }
  if (candidates.size() <= 1) return candidates;
  if (Positions even = Keep(candidates, first, TypeKind::kDouble, HasOneLength); !even.empty())
    candidates = std::move(even);
  if (candidates.size() == 1) return candidates;
  std::vector<std::string> names;
  for (const std::size_t i : candidates) names.push_back(Excerpt(columns[i]->name()));
  throw InvalidArgument(
      "{}: the columns {} could each hold the vectors; name one with vector_column "
      "(--vector-column), or store it as float32",
      first.name, fmt::join(names, " and "));
}

}  // namespace lakesift::ingest
