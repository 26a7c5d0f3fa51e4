#include "table/index_origins.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "format/json.h"
#include "io/thread_pool.h"

namespace lakesift {
namespace {

constexpr std::string_view kPrefix = "origins-";
constexpr std::int64_t kVersion = 1;

constexpr std::pair<const char*, std::optional<std::int64_t> IndexOrigin::*> kMembers[] = {
    {"snapshotId", &IndexOrigin::snapshot_id},
    {"schemaId", &IndexOrigin::schema_id},
    {"sourceSchemaId", &IndexOrigin::source_schema_id}};

IndexOrigins ParseOrigins(std::string_view json, std::string_view path) {
  return ReadJson(json, path, [&](const Json& root) {
    IndexOrigins origins;
    if (OptionalInteger(root, "version", path) != kVersion) return origins;
    for (const Json& index : root.at("indexes")) {
      IndexOrigin& origin = origins[index.at("file").get<std::string>()];
      for (const auto& [key, member] : kMembers) origin.*member = OptionalInteger(index, key, path);
    }
    return origins;
  });
}

}  // namespace

std::vector<IndexOriginsFile> ReadIndexOrigins(const TableFolder& folder) {
  const std::string parent = fmt::format("{}/{}", folder.branch_path(), kIndexOriginsFolder);
  std::vector<IndexOriginsFile> files;
  for (const std::string& name : folder.file_system().List(parent)) {
    if (name.starts_with(kPrefix)) files.push_back({fmt::format("{}/{}", parent, name)});
  }
  ParallelFor(files.size(), [&](std::size_t i) {
    try {
      const std::optional<std::string> json = folder.file_system().ReadIfExists(files[i].path);
      if (json) files[i].origins = ParseOrigins(*json, files[i].path);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kCorrupt) throw;
    }
  });
  std::erase_if(files, [](const IndexOriginsFile& file) { return file.origins.empty(); });
  return files;
}

IndexOrigins MergeOrigins(std::span<const IndexOriginsFile> files) {
  IndexOrigins merged;
  for (const IndexOriginsFile& file : files) {
    for (const auto& [name, origin] : file.origins) {
      for (const auto& [key, member] : kMembers) {
        std::optional<std::int64_t>& known = merged[name].*member;
        if (!known || (origin.*member && origin.*member < known)) known = origin.*member;
      }
    }
  }
  return merged;
}

void WriteIndexOrigins(const TableFolder& folder, const IndexOrigins& origins) {
  Json indexes = Json::array();
  for (const auto& [name, origin] : origins) {
    Json index = {{"file", name}};
    for (const auto& [key, member] : kMembers) {
      if (const std::optional<std::int64_t>& id = origin.*member) index[key] = *id;
    }
    indexes.push_back(std::move(index));
  }
  const Json root = {{"version", kVersion}, {"indexes", std::move(indexes)}};
  folder.file_system().Replace(
      fmt::format("{}/{}/{}{}", folder.branch_path(), kIndexOriginsFolder, kPrefix, NewUuid()),
      root.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace lakesift
