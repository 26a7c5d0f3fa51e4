// The JSON of snapshot and tag files.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace lakesift {

// Members are named after Paimon's keys.
struct SnapshotMeta {
  std::int64_t id = 0;
  std::int64_t schema_id = 0;
  std::string base_manifest_list;
  std::optional<std::int64_t> base_manifest_list_size;
  std::string delta_manifest_list;
  std::optional<std::int64_t> delta_manifest_list_size;
  std::optional<std::string> index_manifest;
  std::string commit_user;
  std::string commit_kind;
  std::int64_t time_millis = 0;
  std::optional<std::int64_t> total_record_count;
  std::optional<std::int64_t> delta_record_count;
  std::optional<std::int64_t> watermark;
  std::optional<std::string> statistics;
  std::optional<std::int64_t> next_row_id;
  std::map<std::string, std::string> properties;
};

// Throws kCorrupt, naming `path`.
SnapshotMeta ParseSnapshot(std::string_view json, std::string_view path);
// As a batch commit.
std::string SnapshotToJson(const SnapshotMeta& snapshot);

}  // namespace lakesift
