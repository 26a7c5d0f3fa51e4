#include "expr/expression_leaf.h"

#include <arrow/array.h>
#include <arrow/buffer.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "expr/evaluate.h"

namespace lakesift {
namespace {

bool IsEmpty(const RowMask& mask) {
  return std::ranges::all_of(mask, [](std::uint64_t word) { return word == 0; });
}

void Remove(const RowMask& rows, RowMask& mask) {
  for (std::size_t w = 0; w < mask.size(); ++w) mask[w] &= ~rows[w];
}

void NarrowByChildren(const Predicate& junction, const RowBatch& batch, RowMask& mask) {
  const bool all = junction.kind == Predicate::Kind::kAnd;
  RowMask undecided = mask;
  for (const bool expressions : {false, true}) {
    for (const Predicate& child : junction.children) {
      if (HasExpression(child) != expressions) continue;
      RowMask passing = undecided;
      Narrow(child, batch, passing);
      if (all) {
        undecided = std::move(passing);
      } else {
        Remove(passing, undecided);
      }
    }
  }
  if (all) {
    mask = std::move(undecided);
  } else {
    Remove(undecided, mask);
  }
}

void IncludeLeaves(const Predicate& predicate, Computation& computation) {
  if (predicate.test) computation.Include({.columns = {predicate.test->field}});
  if (predicate.expression) computation.Include(predicate.expression->computation());
  for (const Predicate& child : predicate.children) IncludeLeaves(child, computation);
}

}  // namespace

std::string DescribeField(const Field& field) {
  return fmt::format("{}\"{}\"", field.id == kComputedFieldId ? "" : "column ", field.name);
}

std::string DescribeFailure(std::string_view sql, const ExpressionError& error) {
  return fmt::format("cannot evaluate \"{}\": {:.300}", sql, error.what());
}

ExpressionTest::ExpressionTest(std::string sql, Expression subject, Predicate test)
    : sql_(std::move(sql)), subject_(std::move(subject)), test_(std::move(test)) {}

void ExpressionTest::Narrow(const RowBatch& batch, RowMask& mask) const {
  ArrayPtr values;
  try {
    values = computation().run(batch, mask);
  } catch (const ExpressionError& error) {
    throw InvalidArgument("the filter {}", DescribeFailure(sql_, error));
  }
  lakesift::Narrow(test_, {batch.size, [&](const Field&) { return values; }}, mask);
}

bool HasExpression(const Predicate& predicate) {
  return predicate.kind == Predicate::Kind::kExpression ||
         std::ranges::any_of(predicate.children, HasExpression);
}

void Narrow(const Predicate& predicate, const RowBatch& batch, RowMask& mask) {
  if (IsEmpty(mask)) return;
  if (predicate.expression) return predicate.expression->Narrow(batch, mask);
  if (!predicate.test) return NarrowByChildren(predicate, batch, mask);
  RowMask passing(mask.size());
  Evaluate(*predicate.test, *batch.column(predicate.test->field), passing);
  for (std::size_t w = 0; w < mask.size(); ++w) mask[w] &= passing[w];
}

Expression OutcomeOf(Predicate is_true, Predicate is_false) {
  const DataType boolean{TypeKind::kBoolean};
  Computation computation;
  IncludeLeaves(is_true, computation);
  IncludeLeaves(is_false, computation);
  if (computation.columns.empty()) {
    if (is_true.kind == is_false.kind) return Constant({}, boolean);
    return Constant(Int128{is_true.kind == Predicate::Kind::kAnd ? 1 : 0}, boolean);
  }
  computation.run = [is_true = std::move(is_true), is_false = std::move(is_false)](
                        const RowBatch& batch, const RowMask& mask) -> ArrayPtr {
    RowMask values = mask;
    Narrow(is_true, batch, values);
    RowMask known = mask;
    Remove(values, known);
    Narrow(is_false, batch, known);
    for (std::size_t w = 0; w < known.size(); ++w) known[w] |= values[w];
    return std::make_shared<arrow::BooleanArray>(batch.size,
                                                 arrow::Buffer::FromVector(std::move(values)),
                                                 arrow::Buffer::FromVector(std::move(known)));
  };
  return {boolean, std::make_shared<const Computation>(std::move(computation))};
}

}  // namespace lakesift
