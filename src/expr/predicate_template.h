// A filter whose last `?` take other values for each query of a batch.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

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
  // The AND of the top-level conjuncts that use no `?` of a row. Always true if there are none.
  const Predicate& shared() const { return shared_; }
  // The AND of the other conjuncts. Throws kInvalidArgument for a row of another width, or a value
  // that does not fit. Safe from many threads.
  Predicate Bind(std::span<const Parameter> row) const;
  // Those conjuncts as written, for explain.
  std::string row_sql() const;

 private:
  struct Parts;

  std::shared_ptr<const Parts> parts_;
  std::size_t row_width_ = 0;
  Predicate shared_;
};

// How many `?` stand outside quotes and comments.
std::size_t CountParameters(std::string_view sql);

}  // namespace lakesift
