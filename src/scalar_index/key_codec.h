// How a column's values are encoded as the keys of Paimon's scalar indexes.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "types/schema.h"
#include "types/value.h"

namespace lakesift {

// Strings order by their bytes. Every other value has an *ordinal*, an integer that orders as the
// value does: the Value's own integer, or KeyOf its double (expr/key_set.h).
class KeyCodec {
 public:
  // Nothing for a type that cannot be a key.
  static std::optional<KeyCodec> For(const DataType& type);

  bool is_string() const { return form_ == Form::kString; }
  bool is_wide_decimal() const { return form_ == Form::kWideDecimal; }
  bool is_floating() const { return form_ == Form::kFloat || form_ == Form::kDouble; }

  // The calls below take only keys that pass this.
  bool IsValid(std::string_view key) const;
  Value Decode(std::string_view key) const;
  std::weak_ordering Compare(std::string_view a, std::string_view b) const;
  // `value` is of the column's type and not NULL.
  std::weak_ordering CompareToValue(std::string_view key, const Value& value) const;

  // Not for strings.
  void AppendKey(Int128 ordinal, std::string& out) const;

 private:
  enum class Form : std::uint8_t {
    kString,
    kInteger,
    kFloat,
    kDouble,
    kWideDecimal,
    kMillis,
    kMillisAndNanos,
  };

  KeyCodec(Form form, std::size_t width) : form_(form), width_(width) {}
  Int128 Ordinal(std::string_view key) const;

  Form form_;
  std::size_t width_;  // 0 when it varies.
};

}  // namespace lakesift
