#include "catalog/catalog_table.h"

#include <utility>

#include "base/ids.h"
#include "base/text.h"
#include "catalog/rest_client.h"
#include "catalog/table_storage.h"
#include "format/schema_json.h"
#include "io/cache.h"
#include "io/local_path.h"
#include "io/s3_settings.h"

namespace lakesift {
namespace {

CatalogSnapshot ToSnapshot(const Json& object) {
  std::string json = object.dump();
  CatalogSnapshot snapshot{ParseSnapshot(json, "the snapshot"), std::move(json)};
  if (const Json* uuid = FindMember(object, "uuid")) snapshot.uuid = uuid->get<std::string>();
  return snapshot;
}

// A catalog sends a schema's id beside it, and neither a version nor a highest field id. The latter
// only numbers new columns, which are not added through a catalog.
CatalogSchema ToSchema(const Json& table) {
  const std::int64_t id = RequiredCount(table, "schemaId", kRowIdLimit - 1, "the table");
  Json file = table.at("schema");
  file["version"] = 3;
  file["id"] = id;
  file["highestFieldId"] = 0;
  if (FindMember(file, "options") == nullptr) file["options"] = Json::object();
  return {id, file.dump()};
}

RestRequest Posting(RestRequest request, const Json& body) {
  request.method = RestRequest::Method::kPost;
  try {
    request.body = body.dump();
  } catch (const Json::exception&) {
    throw InvalidArgument("cannot {}: a catalog takes only UTF-8 text", request.purpose);
  }
  return request;
}

Json ToJson(const PartitionStatistics& partition) {
  return {{"spec", partition.spec},
          {"recordCount", partition.records},
          {"fileSizeInBytes", partition.bytes},
          {"fileCount", partition.files},
          {"lastFileCreationTime", partition.last_file_millis},
          {"totalBuckets", partition.total_buckets}};
}

CacheOwner WithOptions(CacheOwner hash, const CatalogOptions& options) {
  for (const auto& [key, value] : options) hash = hash.With(key).With(value);
  return hash.With(options.size());
}

}  // namespace

struct CatalogTable::Description {
  std::string id;
  std::string path;
  bool is_external = false;
  CatalogSchema schema;
  Schema parsed;
};

CatalogTable::CatalogTable(TableName name, CatalogOptions options, CatalogOptions storage)
    : name_(std::move(name)), options_(std::move(options)), storage_(std::move(storage)) {
  S3Settings::From(storage_);  // Unlike a catalog's options, these must all be known.
  client_ = std::make_shared<const RestClient>(options_);
  Description table = Describe();
  // Before any key to its files is asked for.
  if (table.parsed.BoolOption("query-auth.enabled", false)) {
    throw Unsupported(
        "cannot open {}, which has query-auth.enabled: its catalog's row filters and column masks "
        "would be bypassed",
        name_.ToString());
  }
  id_ = std::move(table.id);
  path_ = std::move(table.path);
  is_external_ = table.is_external;
  seen_.Get().schema = std::move(table.schema);
  const CacheOwner identity = CacheOwner().With(id_).With(path_);
  identity_ = identity.low;
  const CacheOwner caller =
      WithOptions(WithOptions(identity.With(name_.ToString()), options_), storage_);
  caller_identity_ = caller.low;

  std::optional<RestRequest> token_request;
  if (!is_external_ &&
      EqualsIgnoreCase(OptionOf(client_->options(), "data-token.enabled"), "true")) {
    token_request = RequestFor("GetTableToken", "get the storage keys of", {"token"});
    token_request->fetches_secrets = true;
  }
  table_storage_ = std::make_shared<TableStorage>(client_, std::move(token_request), storage_,
                                                  fmt::format("{:x}{:x}", caller.high, caller.low));
  location_ = Locate(path_);
}

CatalogTable::~CatalogTable() = default;

Location CatalogTable::Locate(std::string_view uri) const {
  return table_storage_->Locate(LiteralLocation(uri));
}

RestRequest CatalogTable::RequestFor(const char* action, std::string_view verb,
                                     const std::vector<std::string>& below) const {
  std::vector<std::string> path = {"v1",        OptionOf(client_->options(), "prefix"),
                                   "databases", name_.database,
                                   "tables",    name_.Object()};
  std::erase(path, "");
  path.insert(path.end(), below.begin(), below.end());
  return {.path = std::move(path),
          .action = action,
          .purpose = fmt::format("{} {}", verb, name_.ToString())};
}

CatalogTable::Description CatalogTable::Describe() const {
  const RestRequest request = RequestFor("GetTable", "load the table");
  return client_->Decode(request, client_->Send(request), [](const Json& root) {
    const Json* id = FindMember(root, "id");
    const Json* is_external = FindMember(root, "isExternal");
    Description table{.id = id != nullptr ? id->get<std::string>() : "",
                      .path = root.at("path").get<std::string>(),
                      .is_external = is_external != nullptr && is_external->get<bool>(),
                      .schema = ToSchema(root)};
    if (!IsStoreUri(table.path) && !table.path.starts_with('/') &&
        !table.path.starts_with("file:/")) {
      throw Corrupt("the table's path is neither absolute nor a URI");
    }
    table.parsed = ParseSchema(table.schema.json, "the schema");
    return table;
  });
}

CatalogSchema CatalogTable::LoadSchema() const {
  Description table = Describe();
  if (table.id != id_ || table.path != path_) {
    throw NotFound("the table {} was dropped and made again, or moved; open it again",
                   name_.ToString());
  }
  Seen& seen = seen_.Get();
  const std::scoped_lock lock(seen.mutex);
  seen.schema = table.schema;
  return std::move(table.schema);
}

CatalogSchema CatalogTable::LastSchema() const {
  Seen& seen = seen_.Get();
  std::unique_lock lock(seen.mutex);
  if (seen.schema) return *seen.schema;
  lock.unlock();
  return LoadSchema();  // In a forked child.
}

NewestSnapshot CatalogTable::LoadNewest() const {
  // Java's client also goes to the folder in these two cases.
  if (is_external_) return {.is_known = false};
  const RestRequest request = RequestFor("GetTableSnapshot", "load the snapshot of", {"snapshot"});
  const RestAnswer answer = client_->Send(request);
  if (answer.status == RestAnswer::kNotImplemented) return {.is_known = false};
  NewestSnapshot newest;
  // Any other 404, such as a gateway's, must not pass for an empty table.
  if (!answer.Lacks("snapshot")) {
    client_->Decode(request, answer, [&](const Json& root) {
      const Json& wrapper = root.at("snapshot");
      if (!wrapper.is_null()) newest.snapshot = ToSnapshot(wrapper.at("snapshot"));
    });
  }
  Seen& seen = seen_.Get();
  const std::scoped_lock lock(seen.mutex);
  seen.snapshot_id = newest.snapshot ? newest.snapshot->meta.id : 0;
  return newest;
}

std::int64_t CatalogTable::LastSnapshotId() const {
  Seen& seen = seen_.Get();
  const std::scoped_lock lock(seen.mutex);
  return seen.snapshot_id;
}

std::optional<CatalogSnapshot> CatalogTable::FindVersion(const RestRequest& request) const {
  const RestAnswer answer = client_->Send(request);
  if (answer.status == RestAnswer::kNotFound || answer.status == RestAnswer::kNotImplemented) {
    return std::nullopt;
  }
  return client_->Decode(request, answer,
                         [](const Json& root) { return ToSnapshot(root.at("snapshot")); });
}

std::optional<CatalogSnapshot> CatalogTable::FindSnapshot(std::int64_t id) const {
  std::optional<CatalogSnapshot> found = FindVersion(
      RequestFor("GetVersionSnapshot", "load a snapshot of", {"snapshots", std::to_string(id)}));
  return found && found->meta.id == id ? std::move(found) : std::nullopt;
}

std::optional<CatalogSnapshot> CatalogTable::FindTag(const std::string& tag) const {
  return FindVersion(RequestFor("GetTag", "load a tag of", {"tags", tag}));
}

void CatalogTable::CheckWritable() const {
  if (!is_external_) return;
  throw Unsupported(
      "{} is an external table, whose commits the catalog does not take; open it by its path, {}, "
      "to write",
      name_.ToString(), location_.path);
}

void CatalogTable::Refuse(std::string_view change) const {
  throw Unsupported(
      "cannot {} of {}: lakesift does not do that through a catalog, so use the catalog's own "
      "tools",
      change, name_.ToString());
}

CatalogTable::CommitAnswer CatalogTable::Commit(const std::optional<std::string>& parent_uuid,
                                                const SnapshotMeta& next,
                                                std::span<const PartitionStatistics> statistics,
                                                std::function<bool()> wants_retry) const {
  Json body = {{"tableId", id_.empty() ? Json() : Json(id_)},
               {"baseSnapshotUuid", parent_uuid ? Json(*parent_uuid) : Json()},
               {"snapshot", Json::parse(SnapshotToJson(next))},
               {"statistics", Json::array()}};
  for (const PartitionStatistics& partition : statistics) {
    body["statistics"].push_back(ToJson(partition));
  }
  RestRequest request = Posting(RequestFor("CommitTable", "commit to", {"commit"}), body);
  request.wants_retry = std::move(wants_retry);
  const RestAnswer answer = client_->Send(request);
  CommitAnswer outcome{.is_uncertain = answer.is_uncertain};
  try {
    outcome.is_accepted = client_->Decode(
        request, answer, [](const Json& root) { return root.at("success").get<bool>(); });
  } catch (const Error& error) {
    outcome.is_uncertain = outcome.is_uncertain || answer.is_success();
    outcome.failure = error;
  }
  return outcome;
}

void CatalogTable::ChangeOptions(const CatalogOptions& set,
                                 std::span<const std::string> unset) const {
  Json changes = Json::array();
  for (const auto& [key, value] : set) {
    changes.push_back({{"action", "setOption"}, {"key", key}, {"value", value}});
  }
  for (const std::string& key : unset)
    changes.push_back({{"action", "removeOption"}, {"key", key}});
  client_->Conceal(SecretsIn(set));
  const RestAnswer answer = client_->Send(
      Posting(RequestFor("AlterTable", "change the options of"), {{"changes", changes}}));
  if (answer.failure) throw Error(*answer.failure);
}

bool CatalogTable::CreateTag(const std::string& tag, std::int64_t snapshot_id) const {
  const RestAnswer answer = client_->Send(Posting(RequestFor("CreateTag", "tag", {"tags"}),
                                                  {{"tagName", tag}, {"snapshotId", snapshot_id}}));
  if (answer.status == RestAnswer::kConflict) {
    // A try whose answer was lost may have taken the name.
    const std::optional<CatalogSnapshot> found = answer.is_uncertain ? FindTag(tag) : std::nullopt;
    return found && found->meta.id == snapshot_id;
  }
  if (answer.failure) throw Error(*answer.failure);
  return true;
}

bool CatalogTable::DropTag(const std::string& tag) const {
  RestRequest request = RequestFor("DropTag", "drop a tag of", {"tags", tag});
  request.method = RestRequest::Method::kDelete;
  const RestAnswer answer = client_->Send(request);
  if (answer.Lacks("tag")) return answer.is_uncertain;
  if (answer.failure) throw Error(*answer.failure);
  return true;
}

}  // namespace lakesift
