// A filter's syntax tree. It knows no schema, and points into the text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace lakesift {

// The most values in one list, written or given as a parameter.
inline constexpr std::size_t kMaxListValues = 1'000'000;

// The orders of two operands for which a comparison is true: `<=` is `less` and `equal`.
struct Comparison {
  bool less = false;
  bool equal = false;
  bool greater = false;
};

// Children are in the order written, so a subject comes first.
struct SyntaxNode {
  enum class Kind : std::uint8_t {
    // Literals. `text` has any quotes, and no sign, X or keyword.
    kNull,
    kBoolean,
    kNumber,
    kString,
    kBinary,
    kDate,
    kTime,
    kTimestamp,
    // The other leaves.
    kParameter,
    kName,
    kQuotedName,
    // Operations on values. Here and below, a function has its name as `text`.
    kList,
    kMember,     // a.b
    kSubscript,  // a['b']
    kJson,       // a -> 'b'
    kJsonText,   // a ->> 'b'
    kNegate,
    kArithmetic,  // `text` is the operator.
    kCast,        // `text` is the type.
    kInterval,    // `text` is the unit after the amount, if any.
    kLower,
    kUpper,
    kLength,
    kArrayLength,
    kAbs,
    kCoalesce,
    kRegexpLike,
    kNow,
    kCurrentDate,
    // Conditions.
    kAnd,
    kOr,
    kNot,
    kIsTrue,
    kIsFalse,
    kIsNull,
    kIsDistinct,
    kCompare,
    kBetween,
    kIn,
    kLike,  // A third child is the escape character.
    kILike,
    kStartsWith,
    kEndsWith,
    kContains,
    kArrayContains,
    kArrayHasAny,
    kArrayHasAll,
  };

  Kind kind = Kind::kAnd;
  bool negated =
      false;  // A number's minus, or the NOT of `NOT IN`, `IS NOT` and the like, or `<>`.
  Comparison comparison;
  std::uint16_t height = 0;  // How many operations on values lie on the longest way to a leaf.
  std::uint32_t offset = 0;  // In bytes: where an error points.
  std::uint32_t begin = 0;   // With `end`, all of its text but the parentheses around it.
  std::uint32_t end = 0;
  std::uint32_t parameter = 0;  // kParameter: which one, from 0.
  std::string_view text;
  std::vector<SyntaxNode> children;

  bool is_condition() const { return kind >= Kind::kAnd; }
  std::string_view TextIn(std::string_view sql) const { return sql.substr(begin, end - begin); }
};

// Throws kInvalidArgument for bad syntax, a passed limit, or another number of parameters.
SyntaxNode ParseSyntax(std::string_view sql, std::size_t parameter_count);

}  // namespace lakesift
