#include "format/snapshot_json.h"

#include <limits>

#include "base/ids.h"
#include "base/text.h"
#include "format/json.h"
#include "format/manifest.h"

namespace lakesift {
namespace {

std::optional<std::string> OptionalString(const Json& object, const char* key) {
  const Json* value = FindMember(object, key);
  if (value == nullptr) return std::nullopt;
  return value->get<std::string>();
}

std::string FileName(const Json& object, const char* key, std::string_view path) {
  std::string name = OptionalString(object, key).value_or("");
  if (!IsPlainFileName(name)) throw Corrupt("{}: \"{}\" is not a file's name", path, key);
  return name;
}

}  // namespace

SnapshotMeta ParseSnapshot(std::string_view json, std::string_view path) {
  return ReadJson(json, path, [&](const Json& root) {
    const auto count = [&](const char* key) {
      return RequiredCount(root, key, kRowIdLimit - 1, path);
    };
    const auto optional_count = [&](const char* key) {
      return FindMember(root, key) != nullptr ? std::optional(count(key)) : std::nullopt;
    };
    SnapshotMeta snapshot{.id = count("id"),
                          .schema_id = count("schemaId"),
                          .base_manifest_list = FileName(root, "baseManifestList", path),
                          .base_manifest_list_size = optional_count("baseManifestListSize"),
                          .delta_manifest_list = FileName(root, "deltaManifestList", path),
                          .delta_manifest_list_size = optional_count("deltaManifestListSize"),
                          .commit_user = OptionalString(root, "commitUser").value_or(""),
                          .commit_kind = OptionalString(root, "commitKind").value_or(""),
                          .time_millis = count("timeMillis"),
                          .total_record_count = OptionalInteger(root, "totalRecordCount", path),
                          .delta_record_count = OptionalInteger(root, "deltaRecordCount", path),
                          .watermark = OptionalInteger(root, "watermark", path),
                          .statistics = OptionalString(root, "statistics"),
                          .next_row_id = optional_count("nextRowId")};
    if (FindMember(root, "indexManifest") != nullptr) {
      snapshot.index_manifest = FileName(root, "indexManifest", path);
    }
    if (const Json* properties = FindMember(root, "properties")) {
      for (const auto& [key, value] : properties->items()) {
        if (value.is_string()) snapshot.properties[key] = value.get<std::string>();
      }
    }
    // Unknown keys are ignored, so damage to this one would drop every deletion vector unnoticed.
    for (const auto& [key, value] : root.items()) {
      if (!snapshot.index_manifest && value.is_string() && key != "commitUser" &&
          value.get<std::string>().starts_with("index-manifest-")) {
        throw Corrupt("{}: its index manifest is under the unknown key {:?}", path, key);
      }
    }
    return snapshot;
  });
}

std::string SnapshotToJson(const SnapshotMeta& snapshot) {
  Json root = {{"version", 3},
               {"id", snapshot.id},
               {"schemaId", snapshot.schema_id},
               {"baseManifestList", snapshot.base_manifest_list},
               {"deltaManifestList", snapshot.delta_manifest_list},
               {"commitUser", snapshot.commit_user},
               {"commitIdentifier", std::numeric_limits<std::int64_t>::max()},
               {"commitKind", snapshot.commit_kind},
               {"timeMillis", snapshot.time_millis},
               {"uuid", NewUuid()},
               {"writerVersion", "lakesift"}};
  const auto add = [&](const char* key, const auto& value) {
    if (value) root[key] = *value;
  };
  add("baseManifestListSize", snapshot.base_manifest_list_size);
  add("deltaManifestListSize", snapshot.delta_manifest_list_size);
  add("indexManifest", snapshot.index_manifest);
  add("totalRecordCount", snapshot.total_record_count);
  add("deltaRecordCount", snapshot.delta_record_count);
  add("watermark", snapshot.watermark);
  add("statistics", snapshot.statistics);
  add("nextRowId", snapshot.next_row_id);
  if (!snapshot.properties.empty()) root["properties"] = snapshot.properties;
  return root.dump(2);
}

}  // namespace lakesift
