// A filter, bound to a schema. A row passes only when the SQL is TRUE, so binding pushes every NOT
// into the tests, and what is left is two-valued: AND and OR over tests of one column each.
#pragma once

#include <cstdint>
#include <memory>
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
};

// Comparisons, IN, BETWEEN and IS NULL. On a column that is not scalar there is no range, or one
// without bounds.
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

// array_contains. A NULL array never passes.
struct ContainsTest {
  Value element;  // NULL for a literal that no element can equal.
  bool negated = false;
};

struct ColumnTest {
  Field field;  // Possibly RowIdField().
  std::variant<ValueSet, PatternTest, ContainsTest> test;
};

// An AND of nothing is true, and an OR of nothing false. Neither occurs below the root, no node has
// a child of its own kind, and no node has just one child.
struct Predicate {
  enum class Kind : std::uint8_t { kAnd, kOr, kTest };

  Kind kind = Kind::kAnd;
  std::vector<Predicate> children;
  std::shared_ptr<const ColumnTest> test;
};

// Throws kInvalidArgument, naming the cause and its position in `sql`.
Predicate ParsePredicate(std::string_view sql, std::span<const Parameter> params,
                         const Schema& schema);

// Readable SQL for explain. Long lists are cut short.
std::string ToSql(const Predicate& predicate);

}  // namespace lakesift
