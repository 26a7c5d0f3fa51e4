// Paimon's types and table schema.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lakesift {

enum class TypeKind : std::uint8_t {
  kBoolean,
  kTinyInt,
  kSmallInt,
  kInt,
  kBigInt,
  kFloat,
  kDouble,
  kDecimal,
  kString,  // CHAR, VARCHAR and STRING.
  kBinary,  // BINARY, VARBINARY and BYTES.
  kDate,
  kTime,
  kTimestamp,
  kZonedTimestamp,
  kArray,
  kVector,
  kMap,
  kMultiset,
  kRow,
  kBlob,
  kOther,  // VARIANT, geo types and whatever comes later.
};

inline bool IsInteger(TypeKind kind) {
  return kind >= TypeKind::kTinyInt && kind <= TypeKind::kBigInt;
}
inline bool IsTimestamp(TypeKind kind) {
  return kind == TypeKind::kTimestamp || kind == TypeKind::kZonedTimestamp;
}

struct Field;

struct DataType {
  TypeKind kind = TypeKind::kOther;
  bool nullable = true;
  int precision = 0;          // DECIMAL, TIME and the timestamps.
  int scale = 0;              // DECIMAL.
  std::int64_t length = 0;    // VECTOR, and bounded strings and binaries; else 0.
  bool fixed_length = false;  // CHAR and BINARY.
  // A ROW's fields; the element of an ARRAY, VECTOR or MULTISET; a MAP's key and value.
  std::vector<Field> children;
  std::string other_name;  // How the schema spells a kOther.

  // ARRAY<FLOAT> or VECTOR<FLOAT, n>.
  bool is_vector() const;
  bool is_list() const { return kind == TypeKind::kArray || kind == TypeKind::kVector; }
  bool is_floating() const { return kind == TypeKind::kFloat || kind == TypeKind::kDouble; }
  // The kinds that a Value can hold.
  bool is_scalar() const { return kind <= TypeKind::kZonedTimestamp; }
  // As SQL spells it, without NOT NULL: "DECIMAL(5, 2)", "ARRAY<FLOAT>".
  std::string ToString() const;
  // Whether both hold the same values in the same way; nullability is ignored.
  bool SameValues(const DataType& other) const;
};

inline bool IsBytes(const DataType& type) {
  return type.kind == TypeKind::kString || type.kind == TypeKind::kBinary;
}

struct Field {
  int id = 0;
  std::string name;
  DataType type;
  std::optional<std::string> default_value;  // As the schema spells it.
  std::vector<int> parents;  // Of a NestedColumn: the ids of the ROWs around it, outermost first.
};

// The field `child` of the ROW `row`, as a column of its own that is named "row.child". It is NULL
// where the ROW is. `row` may be such a column itself.
Field NestedColumn(const Field& row, const Field& child);

// Everything that a type's name in Paimon's SQL tells, which leaves out its children. An unknown
// name gives kOther. Empty if a length, precision or scale is invalid.
std::optional<DataType> ParseTypeName(std::string_view spelling);

// "a, b, c" for an error message. A long list is cut short.
std::string ListNames(std::span<const Field> fields);
// SuggestClosest, among the fields' names.
std::string SuggestField(std::string_view name, std::span<const Field> fields);

inline constexpr int kRowIdFieldId = 2147483642;
inline constexpr int kMaxDimension = 65536;
inline constexpr int kMaxDecimalDigits = 38;

// `_ROW_ID`, a BIGINT that every row has and no schema lists.
const Field& RowIdField();

struct Schema {
  std::int64_t id = 0;
  std::vector<Field> fields;
  std::vector<std::string> partition_keys;
  std::vector<std::string> primary_keys;
  std::map<std::string, std::string> options;

  const Field* FindById(int field_id) const;
  const Field* FindByName(std::string_view name) const;  // Exactly.
  // Finds a column that a user named, `_ROW_ID` included: exactly, else (unless `quoted`) ignoring
  // case if that is unique. Throws kInvalidArgument, suggesting the closest name.
  const Field& Resolve(std::string_view name, bool quoted = false) const;

  std::optional<std::string_view> Option(const std::string& key) const;
  // These throw kInvalidArgument, naming the option, if its value does not parse.
  bool BoolOption(const std::string& key, bool fallback) const;
  std::int64_t IntOption(const std::string& key, std::int64_t fallback) const;
  std::int64_t ByteSizeOption(const std::string& key, std::int64_t fallback) const;
};

}  // namespace lakesift
