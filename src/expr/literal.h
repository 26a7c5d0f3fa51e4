// The value of a literal or a parameter, and how it compares with a column's values.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "expr/exact_number.h"
#include "expr/moment.h"
#include "expr/parser.h"
#include "lakesift/error.h"
#include "lakesift/parameter.h"
#include "types/value.h"

namespace lakesift {

// Where a literal falls among the Values of a type.
struct Placement {
  Value floor;
  bool exact = true;  // Else it lies between `floor` and the next Int128.
};

// Every function throws kInvalidArgument with the literal's position.
class Literal {
 public:
  // `operand` is not a column. `sql` must outlive this.
  Literal(std::string_view sql, const Operand& operand, std::span<const Parameter> params);

  bool is_null() const { return kind_ == Kind::kNull; }

  // These are for a literal that is not NULL.
  bool AsBoolean() const;
  const std::string& AsString() const;
  // `type` is that of `column` or of its elements.
  Placement Place(const DataType& type, const Field& column) const;
  std::partial_ordering CompareWith(const Literal& other) const;

  Error Fail(std::string_view cause) const;

 private:
  enum class Kind : std::uint8_t {
    kNull,
    kBoolean,
    kNumber,
    kString,
    kBinary,
    kDate,
    kTime,
    kTimestamp,
  };

  template <typename T>
  void Set(Kind kind, T value) {
    kind_ = kind;
    value_ = std::move(value);
  }
  void SetFromText(const Operand& operand);
  void SetFromParameter(const Parameter& parameter);

  std::string_view Description() const;
  Moment ParseMoment(Kind kind, std::string_view text) const;
  // These are empty if the literal is of another kind.
  std::optional<ExactNumber> ToNumber() const;
  std::optional<double> ToFloating(TypeKind kind) const;
  std::optional<Moment> ToMoment(bool time_of_day) const;
  std::optional<Placement> TryPlace(const DataType& type) const;

  std::string_view sql_;
  std::uint32_t offset_;
  Kind kind_ = Kind::kNull;
  std::variant<bool, ExactNumber, double, std::string, Moment> value_;
};

}  // namespace lakesift
