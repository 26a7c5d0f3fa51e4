#include "types/schema.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/errors.h"
#include "base/text.h"
#include "types/nested_columns.h"

namespace lakesift {
namespace {

template <typename T, typename Parse>
T ParsedOption(const Schema& schema, const std::string& key, T fallback, const char* expected,
               const Parse& parse) {
  const auto text = schema.Option(key);
  if (!text) return fallback;
  if (const std::optional<T> value = parse(Trim(*text))) return *value;
  throw InvalidArgument("option {} must be {}, not \"{}\"", key, expected, *text);
}

}  // namespace

bool DataType::is_vector() const {
  return is_list() && children.size() == 1 && children[0].type.kind == TypeKind::kFloat;
}

bool DataType::SameValues(const DataType& other) const {
  return kind == other.kind && precision == other.precision && scale == other.scale &&
         length == other.length && fixed_length == other.fixed_length &&
         other_name == other.other_name &&
         std::ranges::equal(children, other.children, [&](const Field& a, const Field& b) {
           return (kind != TypeKind::kRow || (a.id == b.id && a.name == b.name)) &&
                  a.type.SameValues(b.type);
         });
}

std::string ListNames(std::span<const Field> fields) {
  constexpr std::size_t kMaxListed = 20;  // Keeps the error short for a wide table.
  const auto names = fields | std::views::take(kMaxListed) | std::views::transform(&Field::name);
  return fmt::format("{}{}", fmt::join(names, ", "), fields.size() > kMaxListed ? ", ..." : "");
}

std::string SuggestField(std::string_view name, std::span<const Field> fields) {
  const auto names = fields | std::views::transform(&Field::name);
  return SuggestClosest(name, std::vector(names.begin(), names.end()));
}

Field NestedColumn(const Field& row, const Field& child) {
  Field column{child.id, row.name + "." + child.name, child.type, std::nullopt, row.parents};
  column.type.nullable = child.type.nullable || row.type.nullable;
  column.parents.push_back(row.id);
  return column;
}

const Field& RowIdField() {
  static const Field kField{
      kRowIdFieldId, "_ROW_ID", {.kind = TypeKind::kBigInt, .nullable = false}};
  return kField;
}

const Field* Schema::FindById(int field_id) const {
  const auto found = std::ranges::find(fields, field_id, &Field::id);
  return found == fields.end() ? nullptr : &*found;
}

const Field* Schema::FindByName(std::string_view name) const {
  const auto found = std::ranges::find(fields, name, &Field::name);
  return found == fields.end() ? nullptr : &*found;
}

const Field& Schema::Resolve(std::string_view name, bool quoted) const {
  const std::string& row_id = RowIdField().name;
  if (const Field* field = FindField(fields, name, quoted || name == row_id)) return *field;
  if (quoted ? name == row_id : EqualsIgnoreCase(name, row_id)) return RowIdField();
  std::string hint = SuggestField(name, fields);
  if (hint.empty()) hint = "; the columns are " + ListNames(fields);
  throw InvalidArgument("unknown column \"{:.200}\"{}", name, hint);
}

std::optional<std::string_view> Schema::Option(const std::string& key) const {
  const auto found = options.find(key);
  if (found == options.end()) return std::nullopt;
  return found->second;
}

bool Schema::BoolOption(const std::string& key, bool fallback) const {
  return ParsedOption(*this, key, fallback, "true or false",
                      [](std::string_view text) { return ParseBool(text, /*loose=*/false); });
}

std::int64_t Schema::IntOption(const std::string& key, std::int64_t fallback) const {
  return ParsedOption(*this, key, fallback, "an integer", ParseInt64);
}

std::int64_t Schema::ByteSizeOption(const std::string& key, std::int64_t fallback) const {
  return ParsedOption(*this, key, fallback, "a size such as 64 mb", ParseByteSize);
}

}  // namespace lakesift
