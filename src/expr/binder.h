// Turns a syntax tree into a Predicate: resolves names, types the literals, folds constants and
// pushes NOT down. binder.cc has the conditions, and bind_values.cc what they are made of.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "expr/column_tests.h"
#include "expr/expression.h"
#include "expr/expression_leaf.h"
#include "expr/lexer.h"
#include "expr/literal.h"
#include "expr/parser.h"

namespace lakesift {

// All that a filter's text can refer to.
struct BindingScope {
  std::string_view sql;
  const Schema& schema;
  const SourceTypes& source_types;
  std::span<const Parameter> params;
  std::span<const Parameter> more_params;  // For the `?` after those.
  Timestamp now;
};

// Every function throws kInvalidArgument with a position.
class Binder {
 public:
  // `scope` outlives this.
  explicit Binder(const BindingScope& scope) : scope_(scope) {}

  // The rows for which `node` meets `goal`. The draft points into this binder.
  Draft Bind(const SyntaxNode& node, Goal goal);

 private:
  // What a node stands for. One of the members after `node` is set, except that a constant which
  // was computed is mostly both a `literal` and `computed`.
  struct Term {
    const SyntaxNode* node = nullptr;
    const Field* column = nullptr;  // A ROW's field too.
    std::optional<Literal> literal;
    std::optional<Expression> computed;
    std::optional<std::vector<Literal>> list;

    bool is_null() const { return literal && literal->is_null(); }
    // Whether it takes its type from what stands beside it.
    bool is_untyped() const { return literal && !computed; }
    bool is_untyped_null() const { return is_untyped() && is_null(); }
    bool is_interval() const { return computed && computed->is_interval; }
    // Null for a list, or an untyped literal.
    const DataType* type() const {
      if (column != nullptr) return &column->type;
      return computed ? &computed->type : nullptr;
    }
  };

  // Conditions.
  Draft BindBareValue(const SyntaxNode& node, Goal goal);
  Draft BindRelation(const SyntaxNode& node, Goal goal);
  Draft BindIsNull(const Term& subject, Goal goal) const;
  Draft BindIsSame(const Term& left, const Term& right, Goal goal) const;
  Draft BindComparison(const Term& left, Comparison comparison, const Term& right, Goal goal) const;
  Draft BindBetween(const Term& subject, const Term& low, const Term& high, Goal goal) const;
  Draft BindIn(const SyntaxNode& node, Goal goal);
  // NULL for a NULL subject, even if there are no values.
  Draft BindAmong(const Term& subject, std::span<const Literal> values, Goal goal) const;
  Draft BindPattern(const SyntaxNode& node, Goal goal);
  Draft BindArrayContains(const SyntaxNode& node, Goal goal);
  Draft BindListContains(std::vector<Literal> list, const Term& element, Goal goal) const;
  Draft BindArrayHas(const SyntaxNode& node, Goal goal);
  void RequireArray(const Term& term, const SyntaxNode& call) const;

  // Calls `test(Subject)` for a column or a computed value, and returns its rows.
  template <typename Test>
  Draft On(const Term& subject, const Test& test) const;
  // For the BOOLEAN that `make()` gives. `sql` spells it.
  template <typename Make>
  Draft OnOutcome(const SyntaxNode& node, const std::string& sql, Goal goal,
                  const Make& make) const;

  // Values. `may_be_string` makes an unknown name's error say how strings are quoted.
  Term TermOf(const SyntaxNode& node, bool may_be_string = false);
  Term NameTerm(const SyntaxNode& node, bool may_be_string) const;
  Term ParameterTerm(const SyntaxNode& node) const;
  Term ListTerm(const SyntaxNode& node);
  Term ConditionTerm(const SyntaxNode& node);
  Term OperationTerm(const SyntaxNode& node);
  Term PartTerm(const SyntaxNode& node);
  Term RowFieldTerm(const SyntaxNode& node, const Term& row, const Literal& name, bool quoted);
  Term JsonTerm(const SyntaxNode& node);
  Term CastTerm(const SyntaxNode& node, const Term& value) const;
  Term CoalesceTerm(const SyntaxNode& node, std::vector<Term> arguments) const;
  Term NullTerm(const SyntaxNode& node) const;
  Term ComputedTerm(const SyntaxNode& node, Expression value) const;
  Expression Compute(const SyntaxNode& node, std::span<const Term> arguments) const;

  const Literal& LiteralOf(const Term& term) const;
  // `term` is not an untyped NULL. If it is untyped, it suits `peer`.
  Expression ExpressionOf(const Term& term, const Term* peer = nullptr) const;
  // The node's text, cut short if it is long. A condition comes in parentheses if `as_operand`.
  std::string SqlOf(const SyntaxNode& node, bool as_operand = true) const;
  std::string Describe(const Term& term) const;
  void RefuseBlob(const Term& term) const;
  Error WrongType(const Term& term, std::string_view need) const;
  Error Fail(const SyntaxNode& node, std::string_view cause) const {
    return FilterError(scope_.sql, node.offset, cause);
  }

  const BindingScope& scope_;
  // By the field in its ROW's type. Tests merge only if they point to one Field.
  std::map<const Field*, Field> nested_columns_;
  // The conditions that are used as values. Each is bound for two goals, so without these the work
  // would double at each level.
  std::map<const SyntaxNode*, Expression> outcomes_;
  int open_outcomes_ = 0;
  std::size_t operations_ = 0;
};

}  // namespace lakesift
