#include "table/table_folder.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/errors.h"
#include "base/ids.h"
#include "base/text.h"
#include "catalog/catalog_table.h"
#include "format/manifest.h"
#include "format/schema_json.h"
#include "io/cache.h"
#include "io/local_path.h"
#include "io/s3_connection.h"

namespace lakesift {
namespace {

constexpr std::string_view kMainBranch = "main";
// In this tag's place Java makes a folder, for the option tag.create-success-file.
constexpr std::string_view kReservedTag = "success-file";

void CheckName(std::string_view what, const std::string& name) {
  if (Trim(name).empty() || !IsPlainFileName(name)) {
    throw InvalidArgument("{:?} is not a valid {} name", name, what);
  }
}

std::optional<std::int64_t> ParseId(std::string_view text) {
  const std::optional<std::int64_t> id = ParseInt64(text);
  if (!id || *id < 0 || *id >= kRowIdLimit || std::to_string(*id) != text) return std::nullopt;
  return id;
}

struct EarlierSchema {
  std::shared_ptr<const SchemaFile> file;

  static constexpr bool kProtected = true;
  static std::size_t bytes() { return 0; }
};

// Makes the options name the S3 service by themselves, so that a task or a pickle reaches the same
// one from a process with another environment.
std::map<std::string, std::string> WithS3Service(const Location& location,
                                                 std::map<std::string, std::string> storage) {
  if (location.path.starts_with("s3://")) {
    return WithServiceOf(WithProfileAndNetwork(S3Settings::From(storage).WithEnvironment()),
                         storage);
  }
  try {
    return WithServiceOf(S3Settings::From(storage).WithEnvironment(), storage);
  } catch (const Error&) {
    return storage;  // A local table needs them only for external files, whose reads will say so.
  }
}

std::string BranchPath(const Location& table, const std::string& branch) {
  return branch == kMainBranch ? table.path
                               : fmt::format("{}/branch/branch-{}", table.path, branch);
}

// Leaves out the ids after a catalog's newest, which need not have a file.
void EndAt(std::optional<std::int64_t> newest, std::vector<std::int64_t>& ids) {
  std::erase_if(ids, [&](std::int64_t id) { return id >= newest; });
  if (newest) ids.push_back(*newest);
}

std::optional<std::int64_t> IdOf(const NewestSnapshot& newest) {
  return newest.snapshot ? std::optional(newest.snapshot->meta.id) : std::nullopt;
}

std::optional<SnapshotFile> AsFile(std::optional<CatalogSnapshot> snapshot) {
  if (!snapshot) return std::nullopt;
  return SnapshotFile{std::move(snapshot->meta), std::move(snapshot->json)};
}

}  // namespace

TableFolder::TableFolder(Location location, const std::optional<std::string>& branch,
                         std::map<std::string, std::string> storage)
    : location_(std::move(location)),
      branch_(branch.value_or(std::string(kMainBranch))),
      branch_path_(BranchPath(location_, branch_)),
      storage_(WithS3Service(location_, std::move(storage))) {
  CheckName("branch", branch_);
}

TableFolder::TableFolder(std::shared_ptr<const CatalogTable> catalog)
    : catalog_(std::move(catalog)),
      location_(catalog_->location()),
      branch_(catalog_->name().branch),
      branch_path_(BranchPath(location_, branch_)),
      storage_(catalog_->storage()) {}

std::string TableFolder::SnapshotPath(std::int64_t id) const {
  return fmt::format("{}/snapshot/snapshot-{}", branch_path_, id);
}

std::string TableFolder::HintPath(std::string_view name) const {
  return fmt::format("{}/snapshot/{}", branch_path_, name);
}

std::string TableFolder::SchemaPath(std::int64_t id) const {
  return fmt::format("{}/schema/schema-{}", branch_path_, id);
}

std::string TableFolder::TagPath(const std::string& name) const {
  CheckName("tag", name);
  if (name == kReservedTag) throw InvalidArgument("Paimon reserves the tag name {:?}", name);
  return fmt::format("{}/tag/tag-{}", branch_path_, name);
}

std::string TableFolder::ManifestPath(std::string_view name) const {
  return fmt::format("{}/manifest/{}", location_.path, name);
}

std::vector<std::int64_t> TableFolder::ListIds(std::string_view kind) const {
  const std::string prefix = fmt::format("{}-", kind);
  std::vector<std::int64_t> ids;
  for (const std::string& name : file_system().List(fmt::format("{}/{}", branch_path_, kind))) {
    if (!name.starts_with(prefix)) continue;
    if (const auto id = ParseId(std::string_view(name).substr(prefix.size()))) ids.push_back(*id);
  }
  std::ranges::sort(ids);
  if (catalog_ == nullptr) return ids;
  if (kind == "schema") {
    EndAt(LatestSchemaId(), ids);
  } else if (const NewestSnapshot newest = catalog_->LoadNewest(); newest.is_known) {
    EndAt(IdOf(newest), ids);
  }
  return ids;
}

std::optional<std::int64_t> TableFolder::ReadHint(std::string_view name) const {
  return ParseId(Trim(file_system().ReadIfExists(HintPath(name)).value_or("")));
}

std::optional<std::int64_t> TableFolder::LatestSnapshotId() const {
  if (catalog_ != nullptr) {
    if (const NewestSnapshot newest = catalog_->LoadNewest(); newest.is_known) return IdOf(newest);
  }
  // In this order, because snapshots expire from the oldest on.
  if (const auto hint = ReadHint("LATEST"); hint && !file_system().Stat(SnapshotPath(*hint + 1)) &&
                                            file_system().Stat(SnapshotPath(*hint))) {
    return hint;
  }
  const std::vector<std::int64_t> ids = ListIds("snapshot");
  return ids.empty() ? std::nullopt : std::optional(ids.back());
}

std::optional<std::int64_t> TableFolder::EarliestSnapshotId() const {
  if (const auto hint = ReadHint("EARLIEST"); hint && file_system().Stat(SnapshotPath(*hint)) &&
                                              !file_system().Stat(SnapshotPath(*hint - 1))) {
    return hint;
  }
  const std::vector<std::int64_t> ids = ListIds("snapshot");
  return ids.empty() ? std::nullopt : std::optional(ids.front());
}

std::int64_t TableFolder::LatestSchemaId() const {
  if (catalog_ != nullptr) return catalog_->LoadSchema().id;
  const std::vector<std::int64_t> ids = ListIds("schema");
  if (!ids.empty()) return ids.back();
  if (branch_ != kMainBranch && !file_system().List(location_.path + "/schema").empty()) {
    throw NotFound("the table at {} has no branch \"{}\"", location_.path, branch_);
  }
  throw NotFound("there is no Paimon table at {}: it has no schema/schema-N file", location_.path);
}

std::vector<std::string> TableFolder::TagNames() const {
  constexpr std::string_view kPrefix = "tag-";
  std::vector<std::string> names;
  for (const std::string& name : file_system().List(branch_path_ + "/tag")) {
    if (name.starts_with(kPrefix)) names.push_back(name.substr(kPrefix.size()));
  }
  std::erase(names, kReservedTag);
  std::ranges::sort(names);
  return names;
}

SnapshotMeta TableFolder::DecodeSnapshot(std::int64_t id, const std::string& json) const {
  const std::string path = SnapshotPath(id);
  SnapshotMeta meta = ParseSnapshot(json, path);
  if (meta.id != id) throw Corrupt("{}: it holds snapshot {}", path, meta.id);
  return meta;
}

std::optional<SnapshotFile> TableFolder::FindSnapshot(std::int64_t id) const {
  if (catalog_ != nullptr && id >= catalog_->LastSnapshotId()) {
    NewestSnapshot newest = catalog_->LoadNewest();
    if (newest.is_known && id >= IdOf(newest)) {
      return id == IdOf(newest) ? AsFile(std::move(newest.snapshot)) : std::nullopt;
    }
  }
  std::optional<std::string> json = file_system().ReadIfExists(SnapshotPath(id));
  if (!json) return std::nullopt;
  return SnapshotFile{DecodeSnapshot(id, *json), std::move(*json)};
}

std::optional<SnapshotFile> TableFolder::FindTag(const std::string& name) const {
  const std::string path = TagPath(name);
  std::optional<std::string> json = file_system().ReadIfExists(path);
  if (!json) return catalog_ != nullptr ? AsFile(catalog_->FindTag(name)) : std::nullopt;
  return SnapshotFile{ParseSnapshot(*json, path), std::move(*json)};
}

std::shared_ptr<const SchemaFile> TableFolder::DecodeSchema(std::int64_t id,
                                                            const std::string& json) const {
  const std::string path = SchemaPath(id);
  const CacheOwner text = CacheOwner().With(json);
  auto file = Cache::Global().GetOrLoad<SchemaFile>({text}, [&] {
    return SchemaFile{std::make_shared<const Schema>(ParseSchema(json, path)), json, text};
  });
  if (file->schema->id != id) throw Corrupt("{}: it holds schema {}", path, file->schema->id);
  return file;
}

std::shared_ptr<const SchemaFile> TableFolder::ReadSchema(std::int64_t id) const {
  const auto read = [&] {
    if (catalog_ != nullptr) {
      const CatalogSchema newest = catalog_->LastSchema();
      if (newest.id == id) return EarlierSchema{DecodeSchema(id, newest.json)};
    }
    const std::optional<std::string> json = file_system().ReadIfExists(SchemaPath(id));
    if (!json) throw Corrupt("{}: the file is missing", SchemaPath(id));
    return EarlierSchema{DecodeSchema(id, *json)};
  };
  if (newest_schema_ == nullptr || id > newest_schema_->schema->id) return read().file;
  if (id == newest_schema_->schema->id) return newest_schema_;
  const CacheKey key{newest_schema_->id.With(stamp_).With(branch_path_), id};
  return Cache::Global().GetOrLoad<EarlierSchema>(key, read)->file;
}

std::int64_t TableFolder::FirstSnapshotWhere(
    std::int64_t end, const std::function<bool(const SnapshotMeta&)>& passes) const {
  const auto ids = std::views::iota(std::min(EarliestSnapshotId().value_or(end), end), end);
  return *std::ranges::partition_point(ids, [&](std::int64_t id) {
    const std::optional<SnapshotFile> file = FindSnapshot(id);
    return !file || !passes(file->meta);
  });
}

TableFolder TableFolder::Stamped() const {
  if (catalog_ == nullptr) return Stamped(file_system().Stat(FirstSchemaPath()));
  TableFolder copy = UnderSchema(nullptr);
  copy.lasting_stamp_ = copy.identity_ = catalog_->identity();
  copy.stamp_ = catalog_->caller_identity();
  return copy;
}

TableFolder TableFolder::Stamped(std::optional<FileVersion> first_schema) const {
  TableFolder copy = *this;
  const FileSystem& files = file_system();
  const std::uint64_t version = first_schema.value_or(FileVersion()).stamp;
  copy.lasting_stamp_ = version;
  copy.newest_schema_ = nullptr;
  // The first schema's text holds the time of the table's creation. An object's version is as
  // steady as its text, and saves a request.
  const CacheOwner service = CacheOwner().With(files.service());
  const CacheOwner identity =
      files.is_remote() ? service.With(version)
                        : service.With(files.ReadIfExists(FirstSchemaPath()).value_or(""));
  copy.identity_ = identity.low;
  CacheOwner stamp = identity.With(version);
  // A local table's external files are read with these.
  for (const auto& [key, value] : storage_) stamp = stamp.With(value);
  copy.stamp_ = stamp.low;
  return copy;
}

TableFolder TableFolder::UnderSchema(std::shared_ptr<const SchemaFile> schema) const {
  TableFolder copy = *this;
  copy.newest_schema_ = std::move(schema);
  return copy;
}

TableFolder TableFolder::Unshared() const {
  TableFolder copy = UnderSchema(nullptr);
  copy.lasting_stamp_ = std::nullopt;
  copy.stamp_ = CacheOwner::Unique().With(stamp_).low;
  return copy;
}

Location TableFolder::LocateExternal(const std::string& uri) const {
  if (catalog_ != nullptr) return catalog_->Locate(uri);
  return Locate(LiteralLocation(uri), storage_,
                {.uses_default_chain = !location_.path.starts_with("oss://")});
}

File TableFolder::FileAt(std::string_view relative_path, std::int64_t size,
                         const std::optional<std::string>& external_path) const {
  return {external_path ? LocateExternal(*external_path)
                        : Location{location_.file_system,
                                   fmt::format("{}/{}", location_.path, relative_path)},
          size, stamp_, lasting_stamp_};
}

File TableFolder::IndexFileOf(const IndexEntry& entry) const {
  return FileAt("index/" + entry.file_name, entry.file_size, entry.external_path);
}

}  // namespace lakesift
