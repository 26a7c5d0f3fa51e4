// The leaf of a Predicate that tests a computed value, and predicates over rows in memory.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "expr/expression.h"
#include "expr/predicate.h"

namespace lakesift {

// The id of the Field that stands for a computed value. Its name is the value's SQL.
inline constexpr int kComputedFieldId = -1;

// `column "x"`, or for a computed value `"x + 1"`.
std::string DescribeField(const Field& field);
// `cannot evaluate "1 / x": division by zero`.
std::string DescribeFailure(std::string_view sql, const ExpressionError& error);

class ExpressionTest {
 public:
  // The leaves of `test` are ColumnTests of one computed Field, whose name is `sql`.
  ExpressionTest(std::string sql, Expression subject, Predicate test);

  const Computation& computation() const { return *subject_.computation; }
  std::span<const Field> columns() const { return computation().columns; }
  const Predicate& test() const { return test_; }

  // Clears the bits of the rows that fail. Only the rows of the mask can cause an error, which is
  // a kInvalidArgument that names the expression. Safe from many threads.
  void Narrow(const RowBatch& batch, RowMask& mask) const;

 private:
  std::string sql_;
  Expression subject_;
  Predicate test_;
};

// An expression may fail, so the rows that reach it must not depend on costs. Every evaluator
// therefore runs the children for which this holds last, and in their order.
bool HasExpression(const Predicate& predicate);

// As ExpressionTest::Narrow, for a whole predicate.
void Narrow(const Predicate& predicate, const RowBatch& batch, RowMask& mask);

// A condition as a BOOLEAN, which is NULL for the rows that pass neither predicate.
Expression OutcomeOf(Predicate is_true, Predicate is_false);

}  // namespace lakesift
