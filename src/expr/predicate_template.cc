#include "expr/predicate_template.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "expr/binder.h"

namespace lakesift {
namespace {

bool UsesParameterFrom(const SyntaxNode& node, std::size_t first) {
  if (node.kind == SyntaxNode::Kind::kParameter) return node.parameter >= first;
  return std::ranges::any_of(
      node.children, [&](const SyntaxNode& child) { return UsesParameterFrom(child, first); });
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
  SyntaxNode per_row;  // An AND.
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
    SyntaxNode& conjunction = UsesParameterFrom(conjunct, params.size()) ? parts.per_row : shared;
    conjunction.children.push_back(std::move(conjunct));
  }
  shared_ = parts.Bind(shared, {});
  // NULL fits wherever a `?` can stand, so this finds only what is wrong for every row.
  parts.Bind(parts.per_row, std::vector<Parameter>(row_width_));
  parts_ = std::make_shared<const Parts>(std::move(parts));
}

Predicate PredicateTemplate::Bind(std::span<const Parameter> row) const {
  if (row.size() != row_width_) {
    throw InvalidArgument(
        "invalid filter: {} \"?\" are left for each query, but {} value(s) were given", row_width_,
        row.size());
  }
  return parts_->Bind(parts_->per_row, row);
}

std::string PredicateTemplate::row_sql() const {
  const std::vector<SyntaxNode>& conjuncts = parts_->per_row.children;
  std::string sql;
  for (const SyntaxNode& conjunct : conjuncts) {
    if (!sql.empty()) sql += " AND ";
    const std::string_view text = conjunct.TextIn(parts_->sql);
    const bool needs_parentheses = conjunct.kind == SyntaxNode::Kind::kOr && conjuncts.size() > 1;
    sql += needs_parentheses ? fmt::format("({})", text) : std::string(text);
  }
  return sql;
}

std::size_t CountParameters(std::string_view sql) {
  Lexer lexer(sql);
  std::size_t count = 0;
  for (Token token = lexer.Next(); token.kind != TokenKind::kEnd; token = lexer.Next()) {
    if (token.kind == TokenKind::kParameter) ++count;
  }
  return count;
}

}  // namespace lakesift
