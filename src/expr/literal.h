// The value of a literal or a parameter, and how it compares with a column's values.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "expr/parser.h"
#include "lakesift/error.h"
#include "lakesift/parameter.h"
#include "types/exact_number.h"
#include "types/source_types.h"
#include "types/value.h"

namespace lakesift {

// A date, a time or a timestamp. The machine's zone is never used.
struct Moment {
  Int128 nanos = 0;          // Since 1970 in UTC, or for a time since midnight.
  std::string finer_digits;  // Decimals finer than a nanosecond, without trailing zeros.

  friend auto operator<=>(const Moment&, const Moment&) = default;
};

// A literal converted to a column's type: the greatest Value that is not above it.
struct Placement {
  Value floor;
  bool exact = true;           // Else it lies between `floor` and the next Int128.
  std::vector<Value> aliases;  // Other ways in which a column may hold the same value.
};

// What a literal is compared with, and how.
struct Comparand {
  const Field& column;
  const DataType& type;  // That of `column` or of its elements.
  SourceType source_type = SourceType::kNone;
  bool by_order = false;  // Else only for equality.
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
  Placement Place(const Comparand& comparand) const;
  std::partial_ordering CompareWith(const Literal& other) const;

  Error Fail(std::string_view cause) const;

 private:
  using Kind = Operand::Kind;  // Only those of literals.

  template <typename T>
  void Set(Kind kind, T value) {
    kind_ = kind;
    value_ = std::move(value);
  }
  void SetFromText(const Operand& operand);
  void SetFromParameter(const Parameter& parameter);

  std::string_view Description() const;
  // A date is 2024-02-29, and a time 12:30, 12:30:59 or 12:30:59.25. A timestamp is a date; then
  // perhaps a space or T and a time; then perhaps Z, UTC, +01, +0130 or +01:30.
  Moment ParseMoment(Kind kind, std::string_view text) const;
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
  std::variant<bool, ExactNumber, double, std::string, Moment> value_;
};

}  // namespace lakesift
