#include "expr/binder.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <iterator>
#include <memory>
#include <utility>

#include "base/text.h"
#include "base/utf8.h"
#include "expr/comparison.h"
#include "expr/functions.h"

namespace lakesift {
namespace {

using Kind = SyntaxNode::Kind;

constexpr Comparison kEqual{.equal = true};
constexpr Comparison kAtLeast{.equal = true, .greater = true};
constexpr Comparison kAtMost{.less = true, .equal = true};
constexpr std::string_view kEndsWithEscape = "the pattern ends with its escape character";

bool Holds(Comparison comparison, std::partial_ordering order) {
  if (order == 0) return comparison.equal;
  return order < 0 ? comparison.less : comparison.greater;
}

std::string SymbolOf(Comparison comparison) {
  return fmt::format("{}{}{}", comparison.less ? "<" : "", comparison.greater ? ">" : "",
                     comparison.equal ? "=" : "");
}

std::vector<Draft> Both(Draft first, Draft second) {
  std::vector<Draft> terms;
  terms.reserve(2);
  terms.push_back(std::move(first));
  terms.push_back(std::move(second));
  return terms;
}

// Empty if `text` ends with its escape character.
std::optional<LikePattern> PatternOf(Kind kind, std::string_view text, std::string_view escape) {
  if (kind == Kind::kLike || kind == Kind::kILike) {
    return LikePattern::Parse(text, escape, kind == Kind::kILike);
  }
  return LikePattern::Around(text, /*any_before=*/kind != Kind::kStartsWith,
                             /*any_after=*/kind != Kind::kEndsWith);
}

// For a pattern that differs from row to row. The result includes the NOT of `NOT LIKE`.
Expression MatchEachRow(const SyntaxNode& node, Expression text, Expression pattern,
                        const std::string& escape) {
  return MapRows({TypeKind::kBoolean}, {std::move(text), std::move(pattern)},
                 [kind = node.kind, negated = node.negated, escape](std::span<const Value> row) {
                   const auto parsed = PatternOf(kind, std::get<std::string>(row[1]), escape);
                   if (!parsed) throw ExpressionError(std::string(kEndsWithEscape));
                   return Value(Int128{parsed->Matches(std::get<std::string>(row[0])) != negated});
                 });
}

// Whether `list` holds any, or all, of `wanted`. NULL equals nothing.
bool ListHas(std::vector<Literal> list, std::span<const Literal> wanted, bool all) {
  std::erase_if(list, std::mem_fn(&Literal::is_null));
  const auto is_below = [](const Literal& a, const Literal& b) { return a.CompareWith(b) < 0; };
  std::ranges::stable_sort(list, is_below);
  const auto holds = [&](const Literal& value) {
    return !value.is_null() && std::ranges::binary_search(list, value, is_below);
  };
  return all ? std::ranges::all_of(wanted, holds) : std::ranges::any_of(wanted, holds);
}

template <typename Test>
Draft OnComputed(const Expression& value, const std::string& sql, const Test& test) {
  const Field field{kComputedFieldId, sql, value.type};
  Draft draft = test(Subject{field, value.source_type});
  if (draft.is_constant()) return draft;
  auto leaf = std::make_shared<const ExpressionTest>(sql, value, std::move(draft).Finish());
  if (!value.is_constant()) {
    return {.kind = Predicate::Kind::kExpression, .expression = std::move(leaf)};
  }
  RowMask row = AllRows(1);
  leaf->Narrow({.size = 1}, row);
  return Draft::Constant(row.front() != 0);
}

}  // namespace

Timestamp ReadClock() {
  namespace chrono = std::chrono;
  const auto now = chrono::floor<chrono::microseconds>(chrono::system_clock::now());
  const auto seconds = chrono::floor<chrono::seconds>(now);
  return {seconds.time_since_epoch().count(),
          static_cast<std::int32_t>(chrono::nanoseconds(now - seconds).count())};
}

template <typename Test>
Draft Binder::On(const Term& subject, const Test& test) const {
  if (subject.column != nullptr) {
    RefuseBlob(subject);
    return test(Subject{*subject.column, scope_.source_types.Of(*subject.column)});
  }
  return OnComputed(ExpressionOf(subject), SqlOf(*subject.node), test);
}

template <typename Make>
Draft Binder::OnOutcome(const SyntaxNode& node, const std::string& sql, Goal goal,
                        const Make& make) const {
  try {
    return OnComputed(make(), sql, [&](Subject outcome) { return TestTruth(outcome.field, goal); });
  } catch (const ExpressionError& error) {
    throw Fail(node, DescribeFailure(sql, error));
  }
}

Draft Binder::Bind(const SyntaxNode& node, Goal goal) {
  if (!node.is_condition()) return BindBareValue(node, goal);
  if (node.negated) goal = goal.Negated();
  switch (node.kind) {
    case Kind::kAnd:
    case Kind::kOr: {
      std::vector<Draft> terms;
      terms.reserve(node.children.size());
      for (const SyntaxNode& child : node.children) terms.push_back(Bind(child, goal));
      return (node.kind == Kind::kAnd ? AllOf : AnyOf)(std::move(terms), goal);
    }
    case Kind::kNot:
      return Bind(node.children[0], goal.Negated());
    case Kind::kIsTrue:
    case Kind::kIsFalse:
      return Bind(node.children[0], goal.Inside(node.kind == Kind::kIsTrue));
    case Kind::kIsNull:
    case Kind::kIsDistinct:
    case Kind::kCompare:
    case Kind::kBetween:
      return BindRelation(node, goal);
    case Kind::kIn:
      return BindIn(node, goal);
    case Kind::kArrayContains:
      return BindArrayContains(node, goal);
    case Kind::kArrayHasAny:
    case Kind::kArrayHasAll:
      return BindArrayHas(node, goal);
    default:
      return BindPattern(node, goal);
  }
}

Draft Binder::BindBareValue(const SyntaxNode& node, Goal goal) {
  const Term value = TermOf(node);
  if (value.literal) {
    return Decide(value.is_null() ? std::nullopt : std::optional(value.literal->AsBoolean()), goal);
  }
  return On(value, [&](Subject subject) {
    if (subject.field.type.kind != TypeKind::kBoolean) {
      throw WrongType(value, "only a BOOLEAN column is a condition by itself");
    }
    return TestTruth(subject.field, goal);
  });
}

Draft Binder::BindRelation(const SyntaxNode& node, Goal goal) {
  const Term subject = TermOf(node.children[0]);
  if (node.kind == Kind::kIsNull) return BindIsNull(subject, goal);
  const Term other = TermOf(node.children[1], /*may_be_string=*/!subject.literal);
  if (node.kind == Kind::kCompare) return BindComparison(subject, node.comparison, other, goal);
  if (node.kind == Kind::kIsDistinct) return BindIsSame(subject, other, goal.Negated());
  return BindBetween(subject, other, TermOf(node.children[2], !subject.literal), goal);
}

Draft Binder::BindIsNull(const Term& subject, Goal goal) const {
  if (subject.literal || subject.list) return Decide(subject.is_null(), goal);
  if (subject.column != nullptr) return TestIsNull(*subject.column, goal);
  return On(subject, [&](Subject tested) { return TestIsNull(tested.field, goal); });
}

Draft Binder::BindIsSame(const Term& left, const Term& right, Goal goal) const {
  if (left.is_null() || right.is_null()) return BindIsNull(left.is_null() ? right : left, goal);
  Draft equal = BindComparison(left, kEqual, right, goal.Inside(/*is_true=*/true));
  if (left.literal || right.literal) return equal;
  Draft both_null = AllOf(Both(BindIsNull(left, goal), BindIsNull(right, goal)), goal);
  return AnyOf(Both(std::move(equal), std::move(both_null)), goal);
}

Draft Binder::BindComparison(const Term& left, Comparison comparison, const Term& right,
                             Goal goal) const {
  if (left.is_null() || right.is_null()) return Decide(std::nullopt, goal);
  if (left.is_untyped() && right.is_untyped()) {
    return Decide(Holds(comparison, left.literal->CompareWith(*right.literal)), goal);
  }
  if (left.is_untyped() || (left.literal && !right.literal)) {
    std::swap(comparison.less, comparison.greater);
    return BindComparison(right, comparison, left, goal);
  }
  if (right.literal && !left.is_interval()) {
    return On(left, [&](Subject subject) {
      return TestComparison(subject, comparison, *right.literal, goal);
    });
  }
  const std::string sql =
      fmt::format("{} {} {}", SqlOf(*left.node), SymbolOf(comparison), SqlOf(*right.node));
  return OnOutcome(*right.node, sql, goal, [&] {
    return CompareValues(ExpressionOf(left), comparison, ExpressionOf(right));
  });
}

Draft Binder::BindBetween(const Term& subject, const Term& low, const Term& high, Goal goal) const {
  const auto is_value = [](const Term& bound) { return bound.literal && !bound.is_null(); };
  if (subject.computed && !subject.is_interval() && is_value(low) && is_value(high)) {
    // As one test, so that the subject is computed once.
    return On(subject, [&](Subject tested) {
      Draft above = TestComparison(tested, kAtLeast, *low.literal, goal);
      return AllOf(Both(std::move(above), TestComparison(tested, kAtMost, *high.literal, goal)),
                   goal);
    });
  }
  Draft above = BindComparison(subject, kAtLeast, low, goal);
  return AllOf(Both(std::move(above), BindComparison(subject, kAtMost, high, goal)), goal);
}

Draft Binder::BindIn(const SyntaxNode& node, Goal goal) {
  const Term subject = TermOf(node.children[0]);
  const auto items = std::span(node.children).subspan(1);
  const auto is_literal = [](const SyntaxNode& item) { return item.kind < Kind::kParameter; };
  if (subject.column != nullptr && !items.empty() && std::ranges::all_of(items, is_literal)) {
    const auto value = [&](std::size_t i) { return Literal(scope_.sql, items[i]); };
    return On(subject, [&](Subject tested) { return TestIn(tested, items.size(), value, goal); });
  }
  std::vector<Literal> values;
  values.reserve(items.size());
  std::vector<Draft> terms;
  for (const SyntaxNode& child : items) {
    Term item = TermOf(child, /*may_be_string=*/true);
    if (item.list) {
      std::ranges::move(*item.list, std::back_inserter(values));
    } else if (item.literal) {
      values.push_back(*std::move(item.literal));
    } else {
      terms.push_back(BindComparison(subject, kEqual, item, goal));
    }
    if (values.size() > kMaxListValues)
      throw Fail(child, "IN exceeds the limit of 1,000,000 values");
  }
  if (!values.empty()) terms.insert(terms.begin(), BindAmong(subject, values, goal));
  return AnyOf(std::move(terms), goal);
}

Draft Binder::BindAmong(const Term& subject, std::span<const Literal> values, Goal goal) const {
  if (subject.is_null()) return Decide(std::nullopt, goal);
  if (subject.is_interval() && !std::ranges::all_of(values, &Literal::is_null)) {
    throw WrongType(subject, "the list has another type");
  }
  if (!subject.is_untyped()) {
    const auto value = [&](std::size_t i) { return values[i]; };
    return On(subject, [&](Subject tested) { return TestIn(tested, values.size(), value, goal); });
  }
  bool found = false;
  bool has_null = false;
  for (const Literal& value : values) {
    if (value.is_null()) {
      has_null = true;
    } else if (subject.literal->CompareWith(value) == 0) {
      found = true;
    }
  }
  return Decide(has_null && !found ? std::nullopt : std::optional(found), goal);
}

Draft Binder::BindPattern(const SyntaxNode& node, Goal goal) {
  const auto require_text = [&](const Term& term) {
    RefuseBlob(term);
    if (term.literal || (term.type() != nullptr && term.type()->kind == TypeKind::kString)) return;
    throw WrongType(term, term.list || term.type()->kind == TypeKind::kArray
                              ? "matching text needs a string column; try array_contains"
                              : "matching text needs a string column");
  };
  const Term text = TermOf(node.children[0]);
  require_text(text);
  const Term pattern = TermOf(node.children[1], /*may_be_string=*/true);
  require_text(pattern);
  std::string escape;
  if (node.children.size() > 2) {
    const Literal literal = LiteralOf(TermOf(node.children[2], /*may_be_string=*/true));
    if (literal.is_null()) return Decide(std::nullopt, goal);
    escape = literal.AsString();
    if (!escape.empty() && NextCodePoint(escape, 0) < escape.size()) {
      throw literal.Fail("ESCAPE takes one character");
    }
  }
  if (pattern.is_null() || (text.is_null() && !pattern.literal)) return Decide(std::nullopt, goal);
  if (!pattern.literal) {
    const Goal as_written = node.negated ? goal.Negated() : goal;
    return OnOutcome(node, SqlOf(node, /*as_operand=*/false), as_written, [&] {
      Expression subject = text.literal ? Constant(text.literal->AsString(), {TypeKind::kString})
                                        : ExpressionOf(text);
      return MatchEachRow(node, std::move(subject), ExpressionOf(pattern), escape);
    });
  }
  std::optional<LikePattern> parsed = PatternOf(node.kind, pattern.literal->AsString(), escape);
  if (!parsed) throw pattern.literal->Fail(kEndsWithEscape);
  if (text.is_null()) return Decide(std::nullopt, goal);
  if (text.literal) return Decide(parsed->Matches(text.literal->AsString()), goal);
  return On(text, [&](Subject tested) { return TestPattern(tested.field, *parsed, goal); });
}

void Binder::RequireArray(const Term& term, const SyntaxNode& call) const {
  if (term.list || term.is_null()) return;
  const std::string name = AsciiLower(call.text);
  if (term.literal) {
    throw Fail(*term.node, call.kind == Kind::kArrayContains
                               ? name + " takes a column first, or a list"
                               : name + " takes arrays or lists, such as ['a', 'b']");
  }
  if (!term.type()->is_list() || !term.type()->children.front().type.is_scalar()) {
    throw WrongType(term, name + " needs an ARRAY of a scalar type");
  }
}

Draft Binder::BindArrayContains(const SyntaxNode& node, Goal goal) {
  Term array = TermOf(node.children[0]);
  RequireArray(array, node);
  const Term element = TermOf(node.children[1], /*may_be_string=*/true);
  if (array.is_null()) return Decide(std::nullopt, goal);
  if (array.list) return BindListContains(*std::move(array.list), element, goal);
  if (element.literal) {
    return On(array, [&](Subject tested) { return TestContains(tested, *element.literal, goal); });
  }
  if (element.list || !element.type()->is_scalar()) {
    throw WrongType(element, "an element is one value; try array_has_any or array_has_all");
  }
  return OnOutcome(node, SqlOf(node, /*as_operand=*/false), goal, [&] {
    return ArrayHolds(ExpressionOf(array), ExpressionOf(element), /*all=*/false);
  });
}

Draft Binder::BindListContains(std::vector<Literal> list, const Term& element, Goal goal) const {
  if (list.empty()) return Decide(false, goal);
  std::erase_if(list, std::mem_fn(&Literal::is_null));
  return BindAmong(element, list, goal);
}

Draft Binder::BindArrayHas(const SyntaxNode& node, Goal goal) {
  const bool all = node.kind == Kind::kArrayHasAll;
  Term array = TermOf(node.children[0]);
  RequireArray(array, node);
  Term wanted = TermOf(node.children[1]);
  RequireArray(wanted, node);
  if (array.is_null() || wanted.is_null()) return Decide(std::nullopt, goal);
  if (array.list && wanted.list) return Decide(ListHas(*array.list, *wanted.list, all), goal);
  if (array.list && !all) std::swap(array, wanted);
  if (wanted.list) {
    return On(array, [&](Subject tested) {
      return (all ? TestHasAll : TestHasAny)(tested, *wanted.list, goal);
    });
  }
  return OnOutcome(node, SqlOf(node, /*as_operand=*/false), goal, [&] {
    const Expression elements = ExpressionOf(wanted);
    if (!array.list) return ArrayHolds(ExpressionOf(array), elements, all);
    const Field field{kComputedFieldId, SqlOf(*wanted.node), elements.type};
    return ArrayWithin(elements, ElementsEqualTo({field, elements.source_type}, *array.list));
  });
}

Predicate ParsePredicate(std::string_view sql, std::span<const Parameter> params,
                         const Schema& schema, std::optional<Timestamp> now) {
  const SourceTypes source_types(schema);
  const BindingScope scope{sql, schema, source_types, params, {}, now ? *now : ReadClock()};
  return Binder(scope).Bind(ParseSyntax(sql, params.size()), Goal()).Finish();
}

}  // namespace lakesift
