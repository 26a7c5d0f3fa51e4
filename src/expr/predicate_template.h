// A filter whose last `?` take other values for each query of a batch.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "expr/predicate.h"

namespace lakesift {

// Parsed once. `params` fill the first `?`, and each query's row the rest.
class PredicateTemplate {
 public:
  // The arguments outlive it. Throws as ParsePredicate does, for all that is wrong whatever the
  // rows hold, and if there are more `params` than `?`.
  PredicateTemplate(std::string_view sql, std::span<const Parameter> params, const Schema& schema,
                    Timestamp now);

  // How many `?` are left.
  std::size_t row_width() const { return row_width_; }

  // These four are ANDs of top-level conjuncts, each of which is in one of them.
  //
  // The first two use no `?` of a row. If there are such `?`, the conjuncts that compute
  // expressions are set apart, since they belong after a row's own tests.
  const Predicate& shared() const { return shared_; }
  const Predicate& shared_expressions() const { return shared_expressions_; }
  // Plain comparisons, such as `id <> ?`, and all others. They throw kInvalidArgument for a value
  // that does not fit, and are safe from many threads. `row` has the right width.
  Predicate BindComparisons(std::span<const Parameter> row) const;
  Predicate BindOthers(std::span<const Parameter> row) const;

  // The positions in a row on which BindOthers depends.
  std::span<const std::size_t> marks_of_others() const;
  // The conjuncts that take a row, as written, for explain.
  std::string row_sql() const;

 private:
  struct Parts;

  std::shared_ptr<const Parts> parts_;
  std::size_t row_width_ = 0;
  Predicate shared_;
  Predicate shared_expressions_;
};

// The children of an AND, or else the predicate itself. One that is always true has none.
inline std::span<const Predicate> ConjunctsOf(const Predicate& predicate) {
  return predicate.kind == Predicate::Kind::kAnd ? std::span(predicate.children)
                                                 : std::span(&predicate, 1);
}
// The reverse.
inline Predicate AllOf(std::vector<Predicate> conjuncts) {
  return conjuncts.size() == 1 ? std::move(conjuncts[0])
                               : Predicate{.children = std::move(conjuncts)};
}

// How many `?` stand outside quotes and comments.
std::size_t CountParameters(std::string_view sql);

}  // namespace lakesift
