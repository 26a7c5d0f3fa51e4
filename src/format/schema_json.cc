#include "format/schema_json.h"

#include <algorithm>
#include <limits>
#include <set>
#include <vector>

#include "base/ids.h"
#include "format/json.h"

namespace lakesift {
namespace {

constexpr std::int64_t kMaxInt = std::numeric_limits<std::int32_t>::max();
constexpr std::string_view kNotNull = " NOT NULL";

std::vector<Field> ParseFields(const Json& json, std::string_view path);

DataType ParseType(const Json& json, std::string_view path) {
  const auto spelling = (json.is_object() ? json.at("type") : json).get<std::string>();
  std::optional<DataType> named = ParseTypeName(spelling);
  if (!named) throw Corrupt("{}: {:?} is not a valid type", path, spelling);
  DataType type = *std::move(named);
  const auto add_child = [&](const char* name) {
    type.children.push_back({.name = name, .type = ParseType(json.at(name), path)});
  };
  switch (type.kind) {
    case TypeKind::kVector:
      type.length = RequiredCount(json, "length", kMaxInt, path);
      [[fallthrough]];
    case TypeKind::kArray:
    case TypeKind::kMultiset:
      add_child("element");
      break;
    case TypeKind::kMap:
      add_child("key");
      add_child("value");
      break;
    case TypeKind::kRow:
      type.children = ParseFields(json.at("fields"), path);
      break;
    default:
      break;
  }
  return type;
}

std::vector<Field> ParseFields(const Json& json, std::string_view path) {
  std::vector<Field> fields;
  std::set<int> ids;
  std::set<std::string> names;
  for (const Json& item : json) {
    Field field{static_cast<int>(RequiredCount(item, "id", kRowIdFieldId - 1, path)),
                item.at("name").get<std::string>(), ParseType(item.at("type"), path)};
    if (const Json* given = FindMember(item, "defaultValue")) {
      field.default_value = given->is_string() ? given->get<std::string>() : given->dump();
    }
    if (!ids.insert(field.id).second || !names.insert(field.name).second) {
      throw Corrupt("{}: field \"{}\" repeats another's name or id", path, field.name);
    }
    fields.push_back(std::move(field));
  }
  return fields;
}

std::vector<std::string> ParseKeys(const Json& root, const char* key, const Schema& schema,
                                   std::string_view path) {
  auto names = root.at(key).get<std::vector<std::string>>();
  for (const std::string& name : names) {
    if (schema.FindByName(name) == nullptr) {
      throw Corrupt("{}: \"{}\" of {} is not a column", path, name, key);
    }
  }
  return names;
}

Json FieldsToJson(const std::vector<Field>& fields);

Json TypeToJson(const DataType& type) {
  const auto spelt = [&](std::string name) { return type.nullable ? name : name.append(kNotNull); };
  const auto child = [&](std::size_t i) { return TypeToJson(type.children[i].type); };
  switch (type.kind) {
    case TypeKind::kArray:
      return {{"type", spelt("ARRAY")}, {"element", child(0)}};
    case TypeKind::kVector:
      return {{"type", spelt("VECTOR")}, {"element", child(0)}, {"length", type.length}};
    case TypeKind::kMultiset:
      return {{"type", spelt("MULTISET")}, {"element", child(0)}};
    case TypeKind::kMap:
      return {{"type", spelt("MAP")}, {"key", child(0)}, {"value", child(1)}};
    case TypeKind::kRow:
      return {{"type", spelt("ROW")}, {"fields", FieldsToJson(type.children)}};
    default:
      return spelt(type.ToString());
  }
}

Json FieldToJson(const Field& field) {
  return {{"id", field.id}, {"name", field.name}, {"type", TypeToJson(field.type)}};
}

Json FieldsToJson(const std::vector<Field>& fields) {
  Json json = Json::array();
  for (const Field& field : fields) json.push_back(FieldToJson(field));
  return json;
}

int HighestIdIn(const std::vector<Field>& fields) {
  int highest = 0;
  for (const Field& field : fields) {
    highest = std::max({highest, field.id, HighestIdIn(field.type.children)});
  }
  return highest;
}

void UpdateFields(Json& json, const std::vector<Field>& fields, std::string_view path);

// Changes only what differs, so that another engine's spellings and keys stay.
void UpdateType(Json& json, const DataType& type, std::string_view path) {
  if (ParseType(json, path).SameValues(type)) return;
  if (type.kind == TypeKind::kRow) {
    UpdateFields(json.at("fields"), type.children, path);
  } else if (type.children.empty()) {
    json = TypeToJson(type);
  } else {
    UpdateType(json.at(type.kind == TypeKind::kMap ? "value" : "element"),
               type.children.back().type, path);
  }
}

void UpdateFields(Json& json, const std::vector<Field>& fields, std::string_view path) {
  Json updated = Json::array();
  for (const Field& field : fields) {
    const auto before = std::find_if(json.begin(), json.end(),
                                     [&](const Json& item) { return item.at("id") == field.id; });
    if (before == json.end()) {
      updated.push_back(FieldToJson(field));
      continue;
    }
    updated.push_back(*before);
    updated.back()["name"] = field.name;
    UpdateType(updated.back()["type"], field.type, path);
  }
  json = std::move(updated);
}

void Advance(Json& root, std::string_view path, std::int64_t time_millis) {
  root["id"] = RequiredCount(root, "id", kRowIdLimit, path) + 1;
  root["timeMillis"] = time_millis;
}

std::string Dump(const Json& schema) {
  try {
    return schema.dump(2);
  } catch (const Json::exception& error) {
    throw InvalidArgument("column names and options must be UTF-8: {}", error.what());
  }
}

}  // namespace

Schema ParseSchema(std::string_view json, std::string_view path) {
  return ReadJson(json, path, [&](const Json& root) {
    Schema schema{.id = RequiredCount(root, "id", kRowIdLimit, path),
                  .fields = ParseFields(root.at("fields"), path)};
    schema.partition_keys = ParseKeys(root, "partitionKeys", schema, path);
    schema.primary_keys = ParseKeys(root, "primaryKeys", schema, path);
    for (const auto& [key, value] : root.at("options").items()) {
      if (value.is_null()) continue;
      schema.options[key] = value.is_string() ? value.get<std::string>() : value.dump();
    }
    // Older versions had other defaults.
    const std::int64_t version = OptionalInteger(root, "version", path).value_or(1);
    if (version <= 1) schema.options.try_emplace("bucket", "1");
    if (version <= 2) schema.options.try_emplace("file.format", "orc");
    return schema;
  });
}

std::string SchemaToJson(const Schema& schema, std::int64_t time_millis) {
  return Dump({{"version", 3},
               {"id", schema.id},
               {"fields", FieldsToJson(schema.fields)},
               {"highestFieldId", HighestIdIn(schema.fields)},
               {"partitionKeys", schema.partition_keys},
               {"primaryKeys", schema.primary_keys},
               {"options", schema.options},
               {"timeMillis", time_millis}});
}

std::string NextSchemaJson(std::string_view json, std::string_view path,
                           const std::map<std::string, std::string>& options,
                           std::int64_t time_millis, std::span<const std::string> unset) {
  return ReadJson(json, path, [&](Json root) {
    Advance(root, path, time_millis);
    for (const auto& [key, value] : options) root["options"][key] = value;
    for (const std::string& key : unset) root["options"].erase(key);
    return Dump(root);
  });
}

std::string NextSchemaJson(std::string_view json, std::string_view path, const Schema& next,
                           std::int64_t time_millis) {
  const Schema before = ParseSchema(json, path);
  return ReadJson(json, path, [&](Json root) {
    Advance(root, path, time_millis);
    UpdateFields(root["fields"], next.fields, path);
    root["highestFieldId"] = std::max(HighestFieldId(json, path), HighestIdIn(next.fields));
    for (const auto& [key, value] : before.options) {
      if (!next.Option(key)) root["options"].erase(key);
    }
    for (const auto& [key, value] : next.options) {
      if (before.Option(key) != value) root["options"][key] = value;
    }
    return Dump(root);
  });
}

int HighestFieldId(std::string_view json, std::string_view path) {
  return ReadJson(json, path, [&](const Json& root) {
    const auto recorded = static_cast<int>(RequiredCount(root, "highestFieldId", kMaxInt, path));
    return std::max(recorded, HighestIdIn(ParseFields(root.at("fields"), path)));
  });
}

}  // namespace lakesift
