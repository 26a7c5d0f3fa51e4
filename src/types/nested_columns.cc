#include "types/nested_columns.h"

#include <algorithm>
#include <string>

#include "base/errors.h"
#include "base/text.h"

namespace lakesift {
namespace {

// Looks for a dotted name among some fields, and keeps the best account of why it is not there.
class PathSearch {
 public:
  // `row` is the column that holds `fields`, or null for those of the schema.
  std::optional<Field> Find(const Field* row, std::span<const Field> fields,
                            std::string_view name) {
    const auto as_column = [&](const Field& field) {
      return row == nullptr ? field : NestedColumn(*row, field);
    };
    if (const Field* whole = FindField(fields, name)) return as_column(*whole);
    std::size_t longest = 0;
    for (const Field& field : fields) longest = std::max(longest, field.name.size());
    // From the right, so that the ROW with the longest name is tried first.
    for (std::size_t dot = name.rfind('.', longest); dot != std::string_view::npos && dot > 0;
         dot = name.rfind('.', dot - 1)) {
      const Field* outer = FindField(fields, name.substr(0, dot));
      if (outer == nullptr) continue;
      const Field column = as_column(*outer);
      if (column.type.kind != TypeKind::kRow) {
        Note(fmt::format("\"{}\" is {}, which has no fields", column.name, column.type.ToString()));
      } else if (auto found = Find(&column, column.type.children, name.substr(dot + 1))) {
        return found;
      }
    }
    if (row != nullptr) NoteUnknownField(*row, name.substr(0, name.find('.')));
    return std::nullopt;
  }

  // Empty if no part of the name is a column.
  const std::string& problem() const { return problem_; }

 private:
  void NoteUnknownField(const Field& row, std::string_view name) {
    std::string hint = SuggestField(name, row.type.children);
    if (hint.empty()) hint = "; its fields are " + ListNames(row.type.children);
    Note(fmt::format(R"("{}" has no field "{:.200}"{})", row.name, name, hint));
  }

  // The first problem is the one that lies deepest in the name.
  void Note(std::string problem) {
    if (problem_.empty()) problem_ = std::move(problem);
  }

  std::string problem_;
};

}  // namespace

const Field* FindField(std::span<const Field> fields, std::string_view name, bool quoted) {
  if (const auto exact = std::ranges::find(fields, name, &Field::name); exact != fields.end())
    return &*exact;
  if (quoted) return nullptr;
  const Field* match = nullptr;
  for (const Field& field : fields) {
    if (!EqualsIgnoreCase(field.name, name)) continue;
    if (match != nullptr) {
      throw InvalidArgument(R"(column "{}" is ambiguous: it could be "{}" or "{}")", name,
                            match->name, field.name);
    }
    match = &field;
  }
  return match;
}

Field ResolveColumn(const Schema& schema, std::string_view name) {
  if (name.find('.') == std::string_view::npos) return schema.Resolve(name);
  PathSearch search;
  if (std::optional<Field> column = search.Find(nullptr, schema.fields, name))
    return *std::move(column);
  if (search.problem().empty()) {
    const std::string hint = SuggestField(name, schema.fields);
    const std::string row_hint = SuggestField(name.substr(0, name.find('.')), schema.fields);
    if (hint.empty() && !row_hint.empty())
      throw InvalidArgument("unknown column \"{:.200}\"{}", name, row_hint);
    return schema.Resolve(name);  // Throws.
  }
  throw InvalidArgument("unknown column \"{:.200}\": {}", name, search.problem());
}

std::vector<int> IdPath(const Field& column) {
  std::vector<int> path = column.parents;
  path.push_back(column.id);
  return path;
}

std::optional<Field> FindColumn(const Schema& schema, std::span<const int> id_path) {
  const Field* outermost = id_path.empty() ? nullptr : schema.FindById(id_path.front());
  if (outermost == nullptr) return std::nullopt;
  Field column = *outermost;
  for (const int id : id_path.subspan(1)) {
    const auto child = std::ranges::find(column.type.children, id, &Field::id);
    if (column.type.kind != TypeKind::kRow || child == column.type.children.end())
      return std::nullopt;
    column = NestedColumn(column, *child);
  }
  return column;
}

std::optional<std::size_t> PartitionKeyOf(const Schema& schema, const Field& column) {
  const auto key = std::ranges::find(schema.partition_keys, column.name);
  if (!column.parents.empty() || key == schema.partition_keys.end()) return std::nullopt;
  return key - schema.partition_keys.begin();
}

}  // namespace lakesift
