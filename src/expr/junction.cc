#include "expr/junction.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <span>
#include <utility>

#include "expr/value_set.h"

namespace lakesift {
namespace {

using Kind = Predicate::Kind;

void Flatten(Kind kind, std::vector<Draft>& terms) {
  if (std::ranges::find(terms, kind, &Draft::kind) == terms.end()) return;
  std::vector<Draft> flat;
  flat.reserve(terms.size());
  for (Draft& term : terms) {
    if (term.kind == kind) {
      std::ranges::move(term.children, std::back_inserter(flat));
    } else {
      flat.push_back(std::move(term));
    }
  }
  terms = std::move(flat);
}

// Leaves the result in the first term, and makes the others neutral. An intersection is the
// complement of a union, so that any number of sets costs one sort.
void MergeColumn(Kind kind, std::span<Draft* const> terms) {
  const Field& field = *terms.front()->field;
  ValueSet merged;
  merged.ranges.reserve(terms.size() + 1);
  for (Draft* term : terms) {
    ValueSet set = std::get<ValueSet>(std::move(term->test));
    if (kind == Kind::kAnd) set = Complement(std::move(set), field.type);
    merged.ranges.insert(merged.ranges.end(), std::make_move_iterator(set.ranges.begin()),
                         std::make_move_iterator(set.ranges.end()));
    merged.includes_null = merged.includes_null || set.includes_null;
    *term = Draft{.kind = kind};
  }
  Normalize(merged, field.type);
  if (kind == Kind::kAnd) merged = Complement(std::move(merged), field.type);
  *terms.front() = Draft::Of(field, std::move(merged));
}

// `terms` all ask whether one array holds any of their elements, or all whether it holds none.
void MergeElements(Kind kind, std::span<Draft* const> terms) {
  std::vector<Value>& merged = std::get<ContainsTest>(terms.front()->test).elements;
  for (Draft* term : terms.subspan(1)) {
    std::ranges::move(std::get<ContainsTest>(term->test).elements, std::back_inserter(merged));
    *term = Draft{.kind = kind};
  }
  SortDistinct(merged);
}

bool IsMergeable(Kind kind, const Draft& term) {
  if (term.kind != Kind::kTest) return false;
  if (const auto* contains = std::get_if<ContainsTest>(&term.test)) {
    return !contains->elements.empty() && contains->negated == (kind == Kind::kAnd);
  }
  return std::holds_alternative<ValueSet>(term.test);
}

void MergeTests(Kind kind, std::vector<Draft>& terms) {
  std::vector<Draft*> tests;
  tests.reserve(terms.size());
  for (Draft& term : terms) {
    if (IsMergeable(kind, term)) tests.push_back(&term);
  }
  const auto key = [](const Draft* term) { return std::pair(term->field, term->test.index()); };
  std::ranges::sort(tests, {}, [&](const Draft* term) { return std::pair(key(term), term); });
  for (auto first = tests.begin(); first != tests.end();) {
    const auto last = std::find_if(first, tests.end(),
                                   [&](const Draft* term) { return key(term) != key(*first); });
    const bool are_sets = std::holds_alternative<ValueSet>((*first)->test);
    if (last - first > 1) (are_sets ? MergeColumn : MergeElements)(kind, {first, last});
    first = last;
  }
}

}  // namespace

Draft Draft::Of(const Field& field, ValueSet set) {
  if (set.includes_null ? HasAllValues(set) : set.ranges.empty()) {
    return Constant(set.includes_null);
  }
  return {.kind = Kind::kTest, .field = &field, .test = std::move(set)};
}

Predicate Draft::Finish() && {
  Predicate predicate{.kind = kind, .expression = std::move(expression)};
  if (kind == Kind::kTest) {
    predicate.test = std::make_shared<const ColumnTest>(ColumnTest{*field, std::move(test)});
  }
  predicate.children.reserve(children.size());
  for (Draft& child : children) predicate.children.push_back(std::move(child).Finish());
  return predicate;
}

Draft Join(Kind kind, std::vector<Draft> terms) {
  Flatten(kind, terms);
  MergeTests(kind, terms);
  std::erase_if(terms, [&](const Draft& term) { return term.kind == kind; });
  if (std::ranges::any_of(terms, &Draft::is_constant)) return Draft::Constant(kind == Kind::kOr);
  if (terms.size() == 1) return std::move(terms.front());
  return {.kind = kind, .children = std::move(terms)};
}

}  // namespace lakesift
