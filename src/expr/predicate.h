// A filter, bound to a schema. A row passes only when the SQL is TRUE, so binding pushes every NOT
// into the tests, and what is left is two-valued: AND and OR over tests of one column each, and
// over the expressions that no such test can stand for.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "lakesift/parameter.h"
#include "types/schema.h"
#include "types/value.h"

namespace lakesift {

// Values between two bounds, in the order of Compare. A NULL bound is no bound.
struct ValueRange {
  Value low;
  Value high;
  bool includes_low = true;
  bool includes_high = true;
  // Only for ToSql: on an integer-like column, `x < 3` is kept as `x <= 2` but shown as written.
  bool low_written_open = false;
  bool high_written_open = false;
};

// Comparisons, IN, BETWEEN and IS NULL. On a column that is not scalar there is no range, or one
// without bounds. Where values are Int128, parsed bounds are included and are values of the type.
// A string's upper bound need not be valid UTF-8.
struct ValueSet {
  std::vector<ValueRange> ranges;  // Ascending, disjoint, and none empty.
  bool includes_null = false;
};

class LikePattern;

// A string pattern that no range expresses. NULL never passes.
struct PatternTest {
  std::shared_ptr<const LikePattern> pattern;
  bool negated = false;
};

// Whether an array holds any of some values. A NULL array never passes.
struct ContainsTest {
  // Ascending, distinct and not NULL. None stands for any element at all, so that only emptiness
  // counts.
  std::vector<Value> elements;
  bool negated = false;
};

// Tests an array that is not empty against a ValueSet, overwriting one bit of `words` for each row.
// The bits of NULL rows and those past the last row may hold anything. Threads may share one.
using ValueLookup = std::function<void(const arrow::Array& array, std::span<std::uint64_t> words)>;

// Keeps what Evaluate derives from a test on first use. A copy starts empty.
class LookupSlot {
 public:
  LookupSlot() = default;
  LookupSlot(const LookupSlot& /*other*/) noexcept {}

  template <typename Make>
  const ValueLookup& GetOrMake(const Make& make) const {
    const std::scoped_lock lock(mutex_);
    if (!lookup_) lookup_ = make();
    return lookup_;
  }

 private:
  mutable std::mutex mutex_;
  mutable ValueLookup lookup_;
};

struct ColumnTest {
  Field field;  // Possibly RowIdField(), or a NestedColumn.
  std::variant<ValueSet, PatternTest, ContainsTest> test;
  LookupSlot lookup;
};

class ExpressionTest;

// An AND of nothing is true, and an OR of nothing false. Neither occurs below the root, no node has
// a child of its own kind, and no node has just one child.
struct Predicate {
  enum class Kind : std::uint8_t { kAnd, kOr, kTest, kExpression };

  Kind kind = Kind::kAnd;
  std::vector<Predicate> children;
  std::shared_ptr<const ColumnTest> test;            // Null except for kTest.
  std::shared_ptr<const ExpressionTest> expression;  // Null except for kExpression.
};

// Throws kInvalidArgument, naming the cause and its position in `sql`. `now` is what now() gives;
// without it the clock is read once.
Predicate ParsePredicate(std::string_view sql, std::span<const Parameter> params,
                         const Schema& schema, std::optional<Timestamp> now = std::nullopt);

// The time, to the microsecond.
Timestamp ReadClock();

// Readable SQL for explain. Long lists are cut short.
std::string ToSql(const Predicate& predicate);

}  // namespace lakesift
