// Builds one AND or OR in the normal form that Predicate promises.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "expr/predicate.h"

namespace lakesift {

// A Predicate that is still being built, so that its sets can be merged without copies.
struct Draft {
  Predicate::Kind kind = Predicate::Kind::kAnd;
  std::vector<Draft> children;
  const Field* field = nullptr;  // Outlives the draft.
  std::variant<ValueSet, PatternTest, ContainsTest> test;
  std::shared_ptr<const ExpressionTest> expression;

  static Draft Constant(bool passes) {
    return {.kind = passes ? Predicate::Kind::kAnd : Predicate::Kind::kOr};
  }
  // `set` is normalized. Gives a constant if it holds everything or nothing.
  static Draft Of(const Field& field, ValueSet set);

  bool is_constant() const { return kind <= Predicate::Kind::kOr && children.empty(); }

  Predicate Finish() &&;
};

// Flattens terms of the same kind, folds constants, and merges the tests of one column that can be
// one into the first of them. The other terms keep their order.
Draft Join(Predicate::Kind kind, std::vector<Draft> terms);

}  // namespace lakesift
