// The value of a literal or a parameter, and how it compares with a column's values.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "expr/expression.h"
#include "expr/moment.h"
#include "expr/parser.h"
#include "lakesift/error.h"
#include "lakesift/parameter.h"
#include "types/exact_number.h"
#include "types/source_types.h"
#include "types/value.h"

namespace lakesift {

// A literal converted to a column's type: the greatest Value that is not above it.
struct Placement {
  Value floor;
  bool exact = true;           // Else it lies between `floor` and the type's next value.
  std::vector<Value> aliases;  // Other ways in which a column may hold the same value.
};

// What a literal is compared with, and how.
struct Comparand {
  const Field& column;
  const DataType& type;  // That of `column` or of its elements.
  SourceType source_type = SourceType::kNone;
  bool by_order = false;  // Else only for equality.
};

// The number that a value of a numeric type stands for. A whole float has its exact value, and any
// other is the shortest decimal that prints it.
ExactNumber ExactNumberOf(const Value& value, const DataType& type);

// Every function throws kInvalidArgument with the literal's position.
class Literal {
 public:
  // `sql` must outlive this, and `offset` is where the literal stands in it.
  Literal(std::string_view sql, const SyntaxNode& literal);
  // A Parameter that is not a list, or a ListItem.
  template <typename... Types>
  Literal(std::string_view sql, std::uint32_t offset, const std::variant<Types...>& parameter)
      : sql_(sql), offset_(offset) {
    std::visit([this](const auto& value) { this->SetFromParameter(value); }, parameter);
  }
  // A constant of a scalar type.
  Literal(std::string_view sql, std::uint32_t offset, const Expression& constant);

  bool is_null() const { return kind_ == Kind::kNull; }

  // These are for a literal that is not NULL.
  bool AsBoolean() const;
  const std::string& AsString() const;
  Placement Place(const Comparand& comparand) const;
  std::partial_ordering CompareWith(const Literal& other) const;
  // With the type that it has beside `peer`, if given. May throw ExpressionError.
  Expression ToExpression(const Expression* peer) const;

  Error Fail(std::string_view cause) const;

 private:
  using Kind = SyntaxNode::Kind;  // Only those of literals.

  // How a number was given.
  enum class NumberForm : std::uint8_t {
    kInteger,
    kDecimal,
    kFraction,    // 0.5, or a float parameter.
    kScientific,  // 5e-1.
    // Computed in that type.
    kFloat,
    kDouble,
  };

  template <typename T>
  void Set(Kind kind, T value) {
    kind_ = kind;
    value_ = std::move(value);
  }
  void SetNumber(std::string_view text, NumberForm form);
  void SetFromParameter(std::monostate /*null*/) {}
  void SetFromParameter(bool truth);
  void SetFromParameter(std::int64_t integer);
  void SetFromParameter(double real);
  void SetFromParameter(const std::string& text);
  void SetFromParameter(const Decimal& decimal);
  void SetFromParameter(const Bytes& bytes);
  void SetFromParameter(Date date);
  void SetFromParameter(Time time);
  void SetFromParameter(Timestamp instant);
  void SetFromParameter(const ParameterList& list) const;

  std::string_view Description() const;
  Moment RequireMoment(Kind kind, std::string_view text) const;
  Expression NumberExpression() const;
  // These are empty if the literal is of another kind.
  std::optional<ExactNumber> ToNumber() const;
  std::optional<double> ToFloating(TypeKind kind) const;
  std::optional<Moment> ToMoment(bool time_of_day) const;
  std::optional<Placement> TryPlace(const DataType& type) const;
  // Empty unless the literal stands for a UUID there.
  std::optional<Placement> PlaceUuid(const Comparand& comparand) const;

  std::string_view sql_;
  std::uint32_t offset_;
  Kind kind_ = Kind::kNull;
  NumberForm form_ = NumberForm::kFraction;
  std::variant<bool, ExactNumber, double, std::string, Moment> value_;
};

}  // namespace lakesift
