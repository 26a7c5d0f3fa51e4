#include "ingest/column_names.h"

#include <arrow/type.h>

#include <algorithm>

#include "base/text.h"
#include "ingest/bad_value.h"

namespace lakesift::ingest {

std::vector<Field> NamesOf(const arrow::FieldVector& columns) {
  std::vector<Field> fields;
  for (const auto& column : columns) fields.push_back({.name = column->name()});
  return fields;
}

const Field* FindName(std::string_view name, std::span<const Field> fields) {
  const auto exact = std::ranges::find(fields, name, &Field::name);
  if (exact != fields.end()) return &*exact;
  const auto similar = [&](const Field& field) { return EqualsIgnoreCase(field.name, name); };
  return std::ranges::count_if(fields, similar) == 1 ? &*std::ranges::find_if(fields, similar)
                                                     : nullptr;
}

const Field& MatchName(std::string_view name, std::span<const Field> fields,
                       std::string_view noun) {
  if (const Field* field = FindName(name, fields)) return *field;
  throw BadValue("the {} {} is not one of {}{}", noun, Excerpt(name), ListNames(fields),
                 SuggestField(name, fields));
}

std::vector<const Field*> MatchNames(const arrow::FieldVector& given, std::span<const Field> fields,
                                     std::string_view noun) {
  std::vector<const Field*> matches;
  for (const auto& column : given) {
    const Field* field = &MatchName(column->name(), fields, noun);
    if (std::ranges::find(matches, field) != matches.end()) {
      throw BadValue("the {} {} is given twice", noun, Excerpt(field->name));
    }
    matches.push_back(field);
  }
  return matches;
}

}  // namespace lakesift::ingest
