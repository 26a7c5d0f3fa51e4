#include "types/schema.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

namespace lakesift {
namespace {

std::string SizedName(const DataType& type, const char* unbounded, const char* name) {
  if (type.length == 0) return unbounded;
  return fmt::format("{}{}({})", type.fixed_length ? "" : "VAR", name, type.length);
}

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
  return (kind == TypeKind::kArray || kind == TypeKind::kVector) && children.size() == 1 &&
         children[0].type.kind == TypeKind::kFloat;
}

std::string DataType::ToString() const {
  const auto child = [&](std::size_t i) { return children.at(i).type.ToString(); };
  switch (kind) {
    case TypeKind::kBoolean:
      return "BOOLEAN";
    case TypeKind::kTinyInt:
      return "TINYINT";
    case TypeKind::kSmallInt:
      return "SMALLINT";
    case TypeKind::kInt:
      return "INT";
    case TypeKind::kBigInt:
      return "BIGINT";
    case TypeKind::kFloat:
      return "FLOAT";
    case TypeKind::kDouble:
      return "DOUBLE";
    case TypeKind::kDecimal:
      return fmt::format("DECIMAL({}, {})", precision, scale);
    case TypeKind::kString:
      return SizedName(*this, "STRING", "CHAR");
    case TypeKind::kBinary:
      return SizedName(*this, "BYTES", "BINARY");
    case TypeKind::kDate:
      return "DATE";
    case TypeKind::kTime:
      return fmt::format("TIME({})", precision);
    case TypeKind::kTimestamp:
      return fmt::format("TIMESTAMP({})", precision);
    case TypeKind::kZonedTimestamp:
      return fmt::format("TIMESTAMP({}) WITH LOCAL TIME ZONE", precision);
    case TypeKind::kArray:
      return fmt::format("ARRAY<{}>", child(0));
    case TypeKind::kVector:
      return fmt::format("VECTOR<{}, {}>", child(0), length);
    case TypeKind::kMap:
      return fmt::format("MAP<{}, {}>", child(0), child(1));
    case TypeKind::kMultiset:
      return fmt::format("MULTISET<{}>", child(0));
    case TypeKind::kRow: {
      std::vector<std::string> parts;
      parts.reserve(children.size());
      for (const Field& field : children) parts.push_back(field.name + " " + field.type.ToString());
      return fmt::format("ROW<{}>", fmt::join(parts, ", "));
    }
    case TypeKind::kBlob:
      return "BLOB";
    case TypeKind::kOther:
      break;
  }
  return other_name;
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
  if (const Field* exact = FindByName(name)) return *exact;
  if (name == RowIdField().name) return RowIdField();
  if (!quoted) {
    const Field* match = nullptr;
    for (const Field& field : fields) {
      if (!EqualsIgnoreCase(field.name, name)) continue;
      if (match != nullptr) {
        throw InvalidArgument(R"(column "{}" is ambiguous: it could be "{}" or "{}")", name,
                              match->name, field.name);
      }
      match = &field;
    }
    if (match != nullptr) return *match;
    if (EqualsIgnoreCase(name, RowIdField().name)) return RowIdField();
  }
  std::vector<std::string> names;
  names.reserve(fields.size());
  for (const Field& field : fields) names.push_back(field.name);
  std::string hint = SuggestClosest(name, names);
  if (constexpr std::size_t kListed = 20; hint.empty()) {
    hint = fmt::format("; the columns are {}{}",
                       fmt::join(std::span(names).first(std::min(kListed, names.size())), ", "),
                       names.size() > kListed ? ", ..." : "");
  }
  throw InvalidArgument("unknown column \"{:.200}\"{}", name, hint);
}

std::optional<std::string_view> Schema::Option(const std::string& key) const {
  const auto found = options.find(key);
  if (found == options.end()) return std::nullopt;
  return found->second;
}

bool Schema::BoolOption(const std::string& key, bool fallback) const {
  return ParsedOption(*this, key, fallback, "true or false",
                      [](std::string_view text) -> std::optional<bool> {
                        if (EqualsIgnoreCase(text, "true")) return true;
                        if (EqualsIgnoreCase(text, "false")) return false;
                        return std::nullopt;
                      });
}

std::int64_t Schema::IntOption(const std::string& key, std::int64_t fallback) const {
  return ParsedOption(*this, key, fallback, "an integer", ParseInt64);
}

std::int64_t Schema::ByteSizeOption(const std::string& key, std::int64_t fallback) const {
  return ParsedOption(*this, key, fallback, "a size such as 64 mb", ParseByteSize);
}

}  // namespace lakesift
