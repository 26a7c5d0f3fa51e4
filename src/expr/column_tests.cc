#include "expr/column_tests.h"

#include <memory>
#include <string>
#include <utility>

#include "expr/value_set.h"

namespace lakesift {
namespace {

// The rows that meet `goal`, for a condition that is NULL on NULL and TRUE exactly on `ranges`.
Draft TestRanges(const Field& field, std::vector<ValueRange> ranges, Goal goal) {
  ValueSet set{std::move(ranges)};
  Normalize(set, field.type);
  if (!goal.truth) set = Complement(std::move(set), field.type);
  set.includes_null = goal.unknown;
  return Draft::Of(field, std::move(set));
}

// For a test that NULL never passes.
template <typename Test>
Draft TestOrNull(const Field& field, Test test, Goal goal) {
  test.negated = !goal.truth;
  Draft draft{.kind = Predicate::Kind::kTest, .field = &field, .test = std::move(test)};
  if (!goal.unknown) return draft;
  return {.kind = Predicate::Kind::kOr,
          .children = {std::move(draft), Draft::Of(field, {.includes_null = true})}};
}

ValueRange RangeOf(Comparison comparison, Placement at) {
  if (comparison.less) {
    if (comparison.equal) return {.high = std::move(at.floor)};
    return {.high = std::move(at.floor), .includes_high = !at.exact, .high_written_open = true};
  }
  if (comparison.greater) {
    if (comparison.equal) return {.low = std::move(at.floor), .includes_low = at.exact};
    return {.low = std::move(at.floor), .includes_low = false, .low_written_open = true};
  }
  return {.low = at.floor, .high = std::move(at.floor), .includes_low = at.exact};
}

// Adds the values that pass `comparison`. If `at` has aliases, that must not be < or >.
void AddRanges(Comparison comparison, Placement at, std::vector<ValueRange>& ranges) {
  for (const Value& alias : at.aliases) ranges.push_back(PointRange(alias));
  ranges.push_back(RangeOf(comparison, std::move(at)));
}

}  // namespace

Draft Decide(std::optional<bool> outcome, Goal goal) {
  return Draft::Constant(outcome ? *outcome == goal.truth : goal.unknown);
}

Draft AllOf(std::vector<Draft> terms, Goal goal) {
  return Join(goal.truth ? Predicate::Kind::kAnd : Predicate::Kind::kOr, std::move(terms));
}

Draft AnyOf(std::vector<Draft> terms, Goal goal) { return AllOf(std::move(terms), goal.Negated()); }

Draft TestTruth(const Field& field, Goal goal) {
  return TestRanges(field, {PointRange(Int128{1})}, goal);
}

Draft TestIsNull(const Field& field, Goal goal) {
  return TestRanges(field, {}, {.truth = goal.truth, .unknown = goal.truth});
}

Draft TestComparison(Subject subject, Comparison comparison, const Literal& literal, Goal goal) {
  const Field& field = subject.field;
  Placement at = literal.Place(
      {field, field.type, subject.source_type, comparison.less || comparison.greater});
  // An alias may lie on either side, so a strict comparison is bound as its opposite, negated.
  if (!at.aliases.empty() && !comparison.equal) {
    comparison = {.less = !comparison.less, .equal = true, .greater = !comparison.greater};
    goal.truth = !goal.truth;
  }
  std::vector<ValueRange> ranges;
  AddRanges(comparison, std::move(at), ranges);
  return TestRanges(field, std::move(ranges), goal);
}

Draft TestIn(Subject subject, std::size_t count, const std::function<Literal(std::size_t)>& value,
             Goal goal) {
  const Comparand comparand{subject.field, subject.field.type, subject.source_type};
  std::vector<ValueRange> points;
  points.reserve(count);
  bool has_null = false;
  for (std::size_t i = 0; i < count; ++i) {
    const Literal literal = value(i);
    if (literal.is_null()) {
      has_null = true;
    } else {
      AddRanges({.equal = true}, literal.Place(comparand), points);
    }
  }
  // With a NULL in the list, the outcome is NULL wherever it is not TRUE.
  if (has_null && goal.truth == goal.unknown) return Draft::Constant(goal.truth);
  return TestRanges(subject.field, std::move(points), goal);
}

Draft TestPattern(const Field& field, LikePattern pattern, Goal goal) {
  std::string prefix(pattern.Prefix());
  if (pattern.IsExact()) return TestRanges(field, {PointRange(prefix)}, goal);
  if (pattern.IsPrefix()) return TestRanges(field, {PrefixRange(std::move(prefix))}, goal);
  return TestOrNull(field, PatternTest{std::make_shared<const LikePattern>(std::move(pattern))},
                    goal);
}

Draft TestContains(Subject subject, const Literal& element, Goal goal) {
  if (!element.is_null()) return TestHasAny(subject, {&element, 1}, goal);
  // FALSE for an empty array, and NULL for any other.
  if (goal.truth != goal.unknown) return Draft::Constant(goal.unknown);
  return TestOrNull(subject.field, ContainsTest(), goal);
}

Draft TestHasAny(Subject subject, std::span<const Literal> elements, Goal goal) {
  std::vector<Value> values = ElementsEqualTo(subject, elements);
  if (values.empty()) return TestRanges(subject.field, {}, goal);
  return TestOrNull(subject.field, ContainsTest{std::move(values)}, goal);
}

Draft TestHasAll(Subject subject, std::span<const Literal> elements, Goal goal) {
  if (elements.empty()) return TestRanges(subject.field, {ValueRange()}, goal);
  std::vector<Draft> tests;
  for (const Literal& element : elements) tests.push_back(TestHasAny(subject, {&element, 1}, goal));
  return AllOf(std::move(tests), goal);
}

std::vector<Value> ElementsEqualTo(Subject subject, std::span<const Literal> literals) {
  const DataType& type = subject.field.type.children.front().type;
  std::vector<Value> values;
  values.reserve(literals.size());
  ValueSet equal;
  for (const Literal& literal : literals) {
    if (literal.is_null()) continue;
    equal.ranges.clear();
    AddRanges({.equal = true}, literal.Place({subject.field, type, subject.source_type}),
              equal.ranges);
    Normalize(equal, type);
    for (ValueRange& point : equal.ranges) values.push_back(std::move(point.low));
  }
  SortDistinct(values);
  return values;
}

}  // namespace lakesift
