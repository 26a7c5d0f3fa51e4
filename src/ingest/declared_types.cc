#include "ingest/declared_types.h"

#include <algorithm>
#include <vector>

#include "base/errors.h"
#include "base/text.h"
#include "ingest/bad_value.h"
#include "ingest/column_names.h"
#include "types/blob_columns.h"

namespace lakesift::ingest {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

BadValue NotAType(std::string_view text) {
  return BadValue(
      "{} is not a type; write one such as STRING, BIGINT, DOUBLE, BOOLEAN, DECIMAL(10, 2), DATE, "
      "TIMESTAMP, UUID, ARRAY<STRING> or VECTOR<FLOAT, 384>",
      Excerpt(text));
}

// Splits at the commas that no bracket encloses.
std::vector<std::string_view> SplitArguments(std::string_view text) {
  std::vector<std::string_view> parts;
  int depth = 0;
  std::size_t begin = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '<' || text[i] == '(') ++depth;
    if (text[i] == '>' || text[i] == ')') --depth;
    if (text[i] != ',' || depth != 0) continue;
    parts.push_back(Trim(text.substr(begin, i - begin)));
    begin = i + 1;
  }
  parts.push_back(Trim(text.substr(begin)));
  return parts;
}

DataType ParseScalar(std::string_view text) {
  // ParseTypeName passes over what it does not expect, as in "INT UNSIGNED".
  const std::size_t word_end = std::min(text.find_first_of(" ("), text.size());
  const std::size_t close = text.find(')');
  const bool sized = close != kNone;
  const std::string_view rest = Trim(text.substr(sized ? close + 1 : word_end));
  std::optional<DataType> type = ParseTypeName(text);
  if (!type || !(type->is_scalar() || type->kind == TypeKind::kBlob) ||
      !(rest.empty() || (type->kind == TypeKind::kZonedTimestamp &&
                         EqualsIgnoreCase(rest, "with local time zone")))) {
    throw NotAType(text);
  }
  // SQL's default sizes, VARCHAR(1) and TIME(0), are never what is meant.
  if (!sized) {
    type->length = 0;
    type->fixed_length = false;
    if (type->kind == TypeKind::kTime) type->precision = 3;
  }
  return *type;
}

DataType ParseType(std::string_view text);

Field ParseRowField(std::string_view text, std::span<const Field> earlier) {
  const std::size_t space = text.find(' ');
  if (space == kNone) throw NotAType(text);
  Field field{.name = std::string(text.substr(0, space)),
              .type = ParseType(Trim(text.substr(space)))};
  if (std::ranges::count(earlier, field.name, &Field::name) > 0) {
    throw BadValue("the name {} is used twice", Excerpt(field.name));
  }
  return field;
}

DataType ParseType(std::string_view text) {
  const std::size_t open = text.find('<');
  if (open == kNone) return ParseScalar(text);
  if (!text.ends_with('>')) throw NotAType(text);
  DataType type = ParseTypeName(text.substr(0, open)).value_or(DataType());
  const std::vector<std::string_view> parts =
      SplitArguments(text.substr(open + 1, text.size() - open - 2));
  if (type.kind == TypeKind::kRow) {
    for (const std::string_view part : parts) {
      type.children.push_back(ParseRowField(part, type.children));
    }
  } else if ((type.kind == TypeKind::kArray && parts.size() == 1) ||
             (type.kind == TypeKind::kMap && parts.size() == 2)) {
    for (const std::string_view part : parts) type.children.push_back({.type = ParseType(part)});
  } else if (type.kind == TypeKind::kVector && parts.size() == 2) {
    type.children.push_back({.type = ParseType(parts[0])});
    type.length = ParseInt64(parts[1]).value_or(0);
    if (!type.is_vector() || type.length < 1 || type.length > kMaxDimension) throw NotAType(text);
  } else {
    throw NotAType(text);
  }
  return type;
}

}  // namespace

DeclaredType ParseDeclaredType(std::string_view text) {
  text = Trim(text);
  constexpr int kMaxContainers = 60;  // Bounds the recursion, and the type's depth.
  if (std::ranges::count(text, '<') > kMaxContainers) {
    throw BadValue("a type may have at most {} lists, maps and rows", kMaxContainers);
  }
  if (EqualsIgnoreCase(text, "UUID")) return {ParseType("STRING"), true};
  if (EqualsIgnoreCase(text, "ARRAY<UUID>")) return {ParseType("ARRAY<STRING>"), true};
  DataType type = ParseType(text);
  if (type.kind != TypeKind::kBlob && HoldsBlobs(type))
    throw BadValue("{} is not supported; only a whole column can be a BLOB", type.ToString());
  return {std::move(type)};
}

DeclaredTypes ParseDeclaredTypes(const std::map<std::string, std::string>& types,
                                 std::span<const Field> columns) {
  DeclaredTypes declared;
  try {
    for (const auto& [name, text] : types) {
      const Field& column = MatchName(name, columns, "column");
      if (!declared.emplace(column.name, ParseDeclaredType(text)).second) {
        throw BadValue("the column {} is given twice", Excerpt(column.name));
      }
    }
  } catch (const BadValue& bad) {
    throw InvalidArgument("types (--type): {}", bad.what());
  }
  return declared;
}

}  // namespace lakesift::ingest
