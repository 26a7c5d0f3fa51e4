// A filter's syntax tree. It knows no schema, and points into the text.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace lakesift {

struct Operand {
  enum class Kind : std::uint8_t {
    // Literals.
    kNull,
    kBoolean,
    kNumber,
    kString,
    kBinary,
    kDate,
    kTime,
    kTimestamp,
    // What stands for a value.
    kName,
    kQuotedName,
    kParameter,
  };

  Kind kind = Kind::kNull;
  bool negative = false;        // kNumber.
  std::uint32_t offset = 0;     // In bytes, for errors.
  std::uint32_t parameter = 0;  // kParameter: which one, from 0.
  std::string_view text;        // With any quotes, and without a sign, X or a type's keyword.

  bool is_column() const { return kind == Kind::kName || kind == Kind::kQuotedName; }
};

// The orders of two operands for which a comparison is true: `<=` is `less` and `equal`.
struct Comparison {
  bool less = false;
  bool equal = false;
  bool greater = false;
};

// BETWEEN becomes an AND of comparisons, and `<>` a negated `=`.
struct SyntaxNode {
  enum class Kind : std::uint8_t {
    // These have children.
    kAnd,
    kOr,
    kIsTrue,
    kIsFalse,
    // These have operands, the subject first.
    kBareOperand,
    kCompare,
    kIn,
    kIsNull,
    kLike,  // A third operand is the escape character.
    kILike,
    kStartsWith,
    kEndsWith,
    kContains,
    kArrayContains,
  };

  Kind kind = Kind::kAnd;
  bool negated = false;
  Comparison comparison;
  std::vector<Operand> operands;
  std::vector<SyntaxNode> children;
};

// Throws kInvalidArgument for bad syntax, a passed limit, or another number of parameters.
SyntaxNode ParseSyntax(std::string_view sql, std::size_t parameter_count);

}  // namespace lakesift
