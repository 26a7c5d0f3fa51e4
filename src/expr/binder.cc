// Turns a syntax tree into a Predicate: resolves names, types the literals and pushes NOT down.
#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/utf8.h"
#include "expr/junction.h"
#include "expr/lexer.h"
#include "expr/like_pattern.h"
#include "expr/literal.h"
#include "expr/parser.h"
#include "expr/predicate.h"
#include "expr/predicate_template.h"
#include "expr/value_set.h"

namespace lakesift {
namespace {

using Kind = SyntaxNode::Kind;

// Which of a condition's three outcomes let a row pass. TRUE and FALSE never both do.
struct Goal {
  bool truth = true;     // TRUE passes, or else FALSE.
  bool unknown = false;  // NULL passes too.
};

Draft Decide(std::optional<bool> outcome, Goal goal) {
  return Draft::Constant(outcome ? *outcome == goal.truth : goal.unknown);
}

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

bool Holds(Comparison comparison, std::partial_ordering order) {
  if (order == 0) return comparison.equal;
  return order < 0 ? comparison.less : comparison.greater;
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

Draft TestComparison(const Field& field, Comparison comparison, Placement at, Goal goal) {
  // An alias may lie on either side, so a strict comparison is bound as its opposite, negated.
  if (!at.aliases.empty() && !comparison.equal) {
    comparison = {.less = !comparison.less, .equal = true, .greater = !comparison.greater};
    goal.truth = !goal.truth;
  }
  std::vector<ValueRange> ranges;
  AddRanges(comparison, std::move(at), ranges);
  return TestRanges(field, std::move(ranges), goal);
}

class Binder {
 public:
  Binder(std::string_view sql, std::span<const Parameter> params, const Schema& schema)
      : sql_(sql), params_(params), schema_(schema), source_types_(schema) {}

  Draft Bind(const SyntaxNode& node, Goal goal) const {
    if (node.negated) goal.truth = !goal.truth;
    switch (node.kind) {
      case Kind::kAnd:
      case Kind::kOr:
        return BindChain(node, goal);
      case Kind::kIsTrue:
      case Kind::kIsFalse:
        return Bind(node.children.front(),
                    {.truth = (node.kind == Kind::kIsTrue) == goal.truth, .unknown = !goal.truth});
      case Kind::kBareOperand:
        return BindBareOperand(node.operands.front(), goal);
      case Kind::kCompare:
        return BindCompare(node, goal);
      case Kind::kIn:
        return node.operands.front().is_column() ? BindIn(node, goal) : BindLiteralIn(node, goal);
      case Kind::kIsNull:
        return BindIsNull(node.operands.front(), goal);
      case Kind::kArrayContains:
        return BindArrayContains(node, goal);
      default:
        return BindPattern(node, goal);
    }
  }

 private:
  const Field& ColumnOf(const Operand& operand, std::string_view hint = {}) const {
    try {
      if (operand.kind == Operand::Kind::kName) return schema_.Resolve(operand.text);
      return schema_.Resolve(Unquote(operand.text), /*quoted=*/true);
    } catch (const Error& error) {
      throw FilterError(sql_, operand.offset, fmt::format("{}{}", error.what(), hint));
    }
  }

  Literal LiteralOf(const Operand& operand) const {
    if (!operand.is_column()) return {sql_, operand, params_};
    const Field& field = ColumnOf(operand, " (a string takes single quotes)");
    throw FilterError(sql_, operand.offset,
                      fmt::format("expected a literal or a parameter, but found column \"{}\"; "
                                  "comparing two columns is not supported",
                                  field.name));
  }

  Error WrongType(const Operand& operand, const Field& field, std::string_view need) const {
    return FilterError(
        sql_, operand.offset,
        fmt::format("column \"{}\" has type {}, but {}", field.name, field.type.ToString(), need));
  }

  Draft BindChain(const SyntaxNode& node, Goal goal) const {
    std::vector<Draft> terms;
    terms.reserve(node.children.size());
    for (const SyntaxNode& child : node.children) terms.push_back(Bind(child, goal));
    const bool all = (node.kind == Kind::kAnd) == goal.truth;
    return Join(all ? Predicate::Kind::kAnd : Predicate::Kind::kOr, std::move(terms));
  }

  Draft BindBareOperand(const Operand& operand, Goal goal) const {
    if (!operand.is_column()) {
      const Literal literal = LiteralOf(operand);
      return Decide(literal.is_null() ? std::nullopt : std::optional(literal.AsBoolean()), goal);
    }
    const Field& field = ColumnOf(operand);
    if (field.type.kind != TypeKind::kBoolean) {
      throw WrongType(operand, field, "only a BOOLEAN column is a condition by itself");
    }
    return TestRanges(field, {PointRange(Int128{1})}, goal);
  }

  Draft BindIsNull(const Operand& operand, Goal goal) const {
    if (!operand.is_column()) return Decide(LiteralOf(operand).is_null(), goal);
    return TestRanges(ColumnOf(operand), {}, {.truth = goal.truth, .unknown = goal.truth});
  }

  Draft BindCompare(const SyntaxNode& node, Goal goal) const {
    const Operand& left = node.operands[0];
    const Operand& right = node.operands[1];
    if (!left.is_column() && !right.is_column()) {
      const Literal a = LiteralOf(left);
      const Literal b = LiteralOf(right);
      if (a.is_null() || b.is_null()) return Decide(std::nullopt, goal);
      return Decide(Holds(node.comparison, a.CompareWith(b)), goal);
    }
    const Field& field = ColumnOf(left.is_column() ? left : right);
    const Literal literal = LiteralOf(left.is_column() ? right : left);
    if (literal.is_null()) return Decide(std::nullopt, goal);
    Comparison comparison = node.comparison;
    if (!left.is_column()) std::swap(comparison.less, comparison.greater);
    const Comparand comparand{field, field.type, source_types_.Of(field),
                              comparison.less || comparison.greater};
    return TestComparison(field, comparison, literal.Place(comparand), goal);
  }

  Draft BindIn(const SyntaxNode& node, Goal goal) const {
    const Field& field = ColumnOf(node.operands.front());
    const Comparand comparand{field, field.type, source_types_.Of(field)};
    std::vector<ValueRange> points;
    points.reserve(node.operands.size());
    bool has_null = false;
    for (const Operand& operand : std::span(node.operands).subspan(1)) {
      const Literal literal = LiteralOf(operand);
      if (literal.is_null()) {
        has_null = true;
      } else {
        AddRanges({.equal = true}, literal.Place(comparand), points);
      }
    }
    // With a NULL in the list, the outcome is NULL wherever it is not TRUE.
    if (has_null && goal.truth == goal.unknown) return Draft::Constant(goal.truth);
    return TestRanges(field, std::move(points), goal);
  }

  Draft BindLiteralIn(const SyntaxNode& node, Goal goal) const {
    const Literal subject = LiteralOf(node.operands.front());
    bool found = false;
    bool has_null = false;
    for (const Operand& operand : std::span(node.operands).subspan(1)) {
      const Literal literal = LiteralOf(operand);
      if (subject.is_null() || literal.is_null()) {
        has_null = true;
      } else if (subject.CompareWith(literal) == 0) {
        found = true;
      }
    }
    return Decide(has_null && !found ? std::nullopt : std::optional(found), goal);
  }

  Draft BindArrayContains(const SyntaxNode& node, Goal goal) const {
    const Operand& subject = node.operands[0];
    if (!subject.is_column()) {
      throw FilterError(sql_, subject.offset, "array_contains takes a column first");
    }
    const Field& field = ColumnOf(subject);
    if (!field.type.is_list() || !field.type.children.front().type.is_scalar()) {
      throw WrongType(subject, field, "array_contains needs an ARRAY of a scalar type");
    }
    const Literal literal = LiteralOf(node.operands[1]);
    if (literal.is_null()) {
      // FALSE for an empty array, and NULL for any other.
      if (goal.truth != goal.unknown) return Draft::Constant(goal.unknown);
      return TestOrNull(field, ContainsTest(), goal);
    }
    const DataType& type = field.type.children.front().type;
    ValueSet equal;
    AddRanges({.equal = true}, literal.Place({field, type, source_types_.Of(field)}), equal.ranges);
    Normalize(equal, type);
    if (equal.ranges.empty()) return TestRanges(field, {}, goal);
    std::vector<Draft> tests;
    for (ValueRange& point : equal.ranges) {
      tests.push_back(TestOrNull(field, ContainsTest{.elements = {std::move(point.low)}}, goal));
    }
    return Join(goal.truth ? Predicate::Kind::kOr : Predicate::Kind::kAnd, std::move(tests));
  }

  // Empty if the pattern or the escape character is NULL.
  std::optional<LikePattern> PatternOf(const SyntaxNode& node) const {
    const Literal pattern = LiteralOf(node.operands[1]);
    std::string escape;
    if (node.operands.size() > 2) {
      const Literal literal = LiteralOf(node.operands[2]);
      if (literal.is_null()) return std::nullopt;
      escape = literal.AsString();
      if (!escape.empty() && NextCodePoint(escape, 0) < escape.size()) {
        throw literal.Fail("ESCAPE takes one character");
      }
    }
    if (pattern.is_null()) return std::nullopt;
    if (node.kind != Kind::kLike && node.kind != Kind::kILike) {
      return LikePattern::Around(pattern.AsString(), /*any_before=*/node.kind != Kind::kStartsWith,
                                 /*any_after=*/node.kind != Kind::kEndsWith);
    }
    std::optional<LikePattern> parsed =
        LikePattern::Parse(pattern.AsString(), escape, node.kind == Kind::kILike);
    if (!parsed) throw pattern.Fail("the pattern ends with its escape character");
    return parsed;
  }

  Draft BindPattern(const SyntaxNode& node, Goal goal) const {
    const Operand& subject = node.operands.front();
    if (!subject.is_column()) {
      const Literal text = LiteralOf(subject);
      const std::optional<LikePattern> pattern = PatternOf(node);
      if (text.is_null() || !pattern) return Decide(std::nullopt, goal);
      return Decide(pattern->Matches(text.AsString()), goal);
    }
    const Field& field = ColumnOf(subject);
    if (field.type.kind != TypeKind::kString) {
      throw WrongType(subject, field,
                      field.type.kind == TypeKind::kArray
                          ? "matching text needs a string column; try array_contains"
                          : "matching text needs a string column");
    }
    std::optional<LikePattern> pattern = PatternOf(node);
    if (!pattern) return Decide(std::nullopt, goal);
    std::string prefix(pattern->Prefix());
    if (pattern->IsExact()) return TestRanges(field, {PointRange(prefix)}, goal);
    if (pattern->IsPrefix()) return TestRanges(field, {PrefixRange(std::move(prefix))}, goal);
    return TestOrNull(field, PatternTest{std::make_shared<const LikePattern>(*std::move(pattern))},
                      goal);
  }

  std::string_view sql_;
  std::span<const Parameter> params_;
  const Schema& schema_;
  SourceTypes source_types_;
};

}  // namespace

Predicate ParsePredicate(std::string_view sql, std::span<const Parameter> params,
                         const Schema& schema, std::optional<Timestamp> /*now*/) {
  return Binder(sql, params, schema).Bind(ParseSyntax(sql, params.size()), Goal()).Finish();
}

struct PredicateTemplate::Parts {
  std::string_view sql;
  std::span<const Parameter> params;
  const Schema& schema;
  SyntaxNode per_row;
};

namespace {

bool UsesRow(const SyntaxNode& node, std::size_t first) {
  return std::ranges::any_of(node.children, [&](const auto& c) { return UsesRow(c, first); }) ||
         std::ranges::any_of(node.operands, [&](const Operand& o) {
           return o.kind == Operand::Kind::kParameter && o.parameter >= first;
         });
}

void Split(SyntaxNode node, std::size_t first, SyntaxNode& shared, SyntaxNode& per_row) {
  if (node.kind == Kind::kAnd && !node.negated) {
    for (SyntaxNode& child : node.children) Split(std::move(child), first, shared, per_row);
  } else {
    (UsesRow(node, first) ? per_row : shared).children.push_back(std::move(node));
  }
}

}  // namespace

std::size_t CountParameters(std::string_view sql) {
  Lexer lexer(sql);
  std::size_t count = 0;
  for (Token token = lexer.Next(); token.kind != TokenKind::kEnd; token = lexer.Next()) {
    if (token.kind == TokenKind::kParameter) ++count;
  }
  return count;
}

PredicateTemplate::PredicateTemplate(std::string_view sql, std::span<const Parameter> params,
                                     const Schema& schema, Timestamp /*now*/) {
  const std::size_t count = std::max(CountParameters(sql), params.size());
  auto parts = std::make_shared<Parts>(sql, params, schema);
  SyntaxNode shared;
  Split(ParseSyntax(sql, count), params.size(), shared, parts->per_row);
  row_width_ = count - params.size();
  shared_ = Binder(sql, params, schema).Bind(shared, Goal()).Finish();
  parts_ = std::move(parts);
  Bind(std::vector<Parameter>(row_width_));
}

Predicate PredicateTemplate::Bind(std::span<const Parameter> row) const {
  std::vector<Parameter> all(parts_->params.begin(), parts_->params.end());
  all.insert(all.end(), row.begin(), row.end());
  return Binder(parts_->sql, all, parts_->schema).Bind(parts_->per_row, Goal()).Finish();
}

std::string PredicateTemplate::row_sql() const { return std::string(parts_->sql); }

}  // namespace lakesift
