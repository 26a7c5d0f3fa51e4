#include "expr/predicate_template.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "expr/binder.h"
#include "expr/expression_leaf.h"

namespace lakesift {
namespace {

// Adds the position in a row of each `?` from the `first` on.
void ListMarks(const SyntaxNode& node, std::size_t first, std::vector<std::size_t>& marks) {
  if (node.kind == SyntaxNode::Kind::kParameter && node.parameter >= first)
    marks.push_back(node.parameter - first);
  for (const SyntaxNode& child : node.children) ListMarks(child, first, marks);
}

bool IsPlain(const SyntaxNode& operand) {
  return operand.children.empty() ||
         (operand.kind == SyntaxNode::Kind::kMember && IsPlain(operand.children.front()));
}

bool IsPlainComparison(const SyntaxNode& conjunct) {
  using enum SyntaxNode::Kind;
  return (conjunct.kind == kCompare || conjunct.kind == kIn || conjunct.kind == kIsDistinct) &&
         std::ranges::all_of(conjunct.children, IsPlain);
}

void ListConjuncts(SyntaxNode node, std::vector<SyntaxNode>& conjuncts) {
  if (node.kind != SyntaxNode::Kind::kAnd) return conjuncts.push_back(std::move(node));
  for (SyntaxNode& child : node.children) ListConjuncts(std::move(child), conjuncts);
}

}  // namespace

struct PredicateTemplate::Parts {
  Predicate Bind(const SyntaxNode& conjunction, std::span<const Parameter> row) const {
    const BindingScope scope{sql, *schema, source_types, params, row, now};
    return Binder(scope).Bind(conjunction, Goal()).Finish();
  }

  std::string_view sql;
  std::span<const Parameter> params;
  const Schema* schema;
  SourceTypes source_types;
  Timestamp now;
  // Both are ANDs.
  SyntaxNode comparisons;
  SyntaxNode others;
  std::vector<std::size_t> marks_of_others;
  std::string row_sql;
};

PredicateTemplate::PredicateTemplate(std::string_view sql, std::span<const Parameter> params,
                                     const Schema& schema, Timestamp now) {
  const std::size_t count = std::max(CountParameters(sql), params.size());
  row_width_ = count - params.size();
  std::vector<SyntaxNode> conjuncts;
  ListConjuncts(ParseSyntax(sql, count), conjuncts);
  Parts parts{sql, params, &schema, SourceTypes(schema), now};
  SyntaxNode shared;
  for (SyntaxNode& conjunct : conjuncts) {
    std::vector<std::size_t> marks;
    ListMarks(conjunct, params.size(), marks);
    if (marks.empty()) {
      shared.children.push_back(std::move(conjunct));
      continue;
    }
    const bool needs_parentheses = conjunct.kind == SyntaxNode::Kind::kOr && conjuncts.size() > 1;
    const std::string_view text = conjunct.TextIn(sql);
    if (!parts.row_sql.empty()) parts.row_sql += " AND ";
    parts.row_sql += needs_parentheses ? fmt::format("({})", text) : std::string(text);
    if (IsPlainComparison(conjunct)) {
      parts.comparisons.children.push_back(std::move(conjunct));
    } else {
      parts.marks_of_others.insert(parts.marks_of_others.end(), marks.begin(), marks.end());
      parts.others.children.push_back(std::move(conjunct));
    }
  }
  shared_ = parts.Bind(shared, {});
  if (row_width_ > 0 && HasExpression(shared_)) {
    std::vector<Predicate> plain;
    std::vector<Predicate> computed;
    for (const Predicate& conjunct : ConjunctsOf(shared_))
      (HasExpression(conjunct) ? computed : plain).push_back(conjunct);
    shared_ = AllOf(std::move(plain));
    shared_expressions_ = AllOf(std::move(computed));
  }
  // NULL fits wherever a `?` can stand, so this finds only what is wrong for every row.
  const std::vector<Parameter> nulls(row_width_);
  parts.Bind(parts.comparisons, nulls);
  parts.Bind(parts.others, nulls);
  parts_ = std::make_shared<const Parts>(std::move(parts));
}

Predicate PredicateTemplate::BindComparisons(std::span<const Parameter> row) const {
  LAKESIFT_CHECK(row.size() == row_width_);
  return parts_->Bind(parts_->comparisons, row);
}

Predicate PredicateTemplate::BindOthers(std::span<const Parameter> row) const {
  LAKESIFT_CHECK(row.size() == row_width_);
  return parts_->Bind(parts_->others, row);
}

std::span<const std::size_t> PredicateTemplate::marks_of_others() const {
  return parts_->marks_of_others;
}

std::string PredicateTemplate::row_sql() const { return parts_->row_sql; }

std::size_t CountParameters(std::string_view sql) {
  Lexer lexer(sql);
  std::size_t count = 0;
  for (Token token = lexer.Next(); token.kind != TokenKind::kEnd; token = lexer.Next()) {
    if (token.kind == TokenKind::kParameter) ++count;
  }
  return count;
}

}  // namespace lakesift
