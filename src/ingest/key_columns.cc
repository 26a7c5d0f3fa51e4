#include "ingest/key_columns.h"

#include <algorithm>

#include "base/errors.h"

namespace lakesift {

std::vector<Field> ResolveKey(const Schema& schema, const std::vector<std::string>& key) {
  if (key.empty()) throw InvalidArgument("the key needs at least one column");
  std::vector<Field> fields;
  for (const std::string& name : key) {
    const Field& field = schema.Resolve(name);
    if (field.id == kRowIdFieldId) {
      throw InvalidArgument("_ROW_ID cannot be a key, since a row's id can change");
    }
    if (!field.type.is_scalar()) {
      throw InvalidArgument("column \"{}\" is {}, which cannot be a key", field.name,
                            field.type.ToString());
    }
    if (std::ranges::count(fields, field.name, &Field::name) > 0) {
      throw InvalidArgument("the key names \"{}\" twice", field.name);
    }
    fields.push_back(field);
  }
  return fields;
}

}  // namespace lakesift
