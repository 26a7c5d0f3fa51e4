// Turns a condition on one column, or on one computed value, and literals into ColumnTests.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "expr/junction.h"
#include "expr/like_pattern.h"
#include "expr/literal.h"

namespace lakesift {

// Which of a condition's three outcomes let a row pass. TRUE and FALSE never both do.
struct Goal {
  bool truth = true;     // TRUE passes, or else FALSE.
  bool unknown = false;  // NULL passes too.

  // The goal of a condition, given that of its negation.
  Goal Negated() const { return {!truth, unknown}; }
  // The goal of `c`, given that of `c IS TRUE` or, without `is_true`, of `c IS FALSE`.
  Goal Inside(bool is_true) const { return {is_true == truth, !truth}; }
};

// What is tested. `field` outlives the drafts.
struct Subject {
  const Field& field;
  SourceType source_type = SourceType::kNone;
};

// Each of these gives the rows for which a condition meets `goal`.

// For a constant. An empty outcome is NULL.
Draft Decide(std::optional<bool> outcome, Goal goal);
// For the AND or the OR of conditions that were bound with the same goal.
Draft AllOf(std::vector<Draft> terms, Goal goal);
Draft AnyOf(std::vector<Draft> terms, Goal goal);

// `field` is a BOOLEAN.
Draft TestTruth(const Field& field, Goal goal);
Draft TestIsNull(const Field& field, Goal goal);
// `literal` is not NULL.
Draft TestComparison(Subject subject, Comparison comparison, const Literal& literal, Goal goal);
// It asks for each of the `count` values once, so a long list need not be held as literals.
Draft TestIn(Subject subject, std::size_t count, const std::function<Literal(std::size_t)>& value,
             Goal goal);
Draft TestPattern(const Field& field, LikePattern pattern, Goal goal);

// The subject of these is an array of a scalar type.
Draft TestContains(Subject subject, const Literal& element, Goal goal);
Draft TestHasAny(Subject subject, std::span<const Literal> elements, Goal goal);
Draft TestHasAll(Subject subject, std::span<const Literal> elements, Goal goal);
// The values of an array's elements, or a map's keys, that equal a literal, ascending.
std::vector<Value> ElementsEqualTo(Subject subject, std::span<const Literal> literals);

}  // namespace lakesift
