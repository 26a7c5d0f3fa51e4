#include "maintenance/tags.h"

#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "catalog/catalog_table.h"
#include "format/commit_record.h"
#include "maintenance/journal.h"
#include "table/table_rules.h"
#include "write/publish.h"

namespace lakesift {
namespace {

// Nothing for a stray, whose files expiry does not keep. `newest` was found before this call.
std::optional<SnapshotFile> FindRetained(const TableFolder& folder, std::int64_t id,
                                         std::int64_t newest) {
  std::optional<SnapshotFile> file = folder.FindSnapshot(id);
  if (!file || id >= newest) return file;
  const std::optional<SnapshotFile> next = folder.FindSnapshot(id + 1);
  if (!next || !DescendsFrom(next->meta, file->meta).value_or(true)) return std::nullopt;
  return file;
}

void RemoveTag(const TableFolder& folder, const std::string& path, std::string json) {
  std::optional<Holder> tag;
  try {
    SnapshotFile file{ParseSnapshot(json, path), std::move(json)};
    tag = Holder::Of(Holder::Kind::kTag, folder.branch(), path, std::move(file));
  } catch (const Error& error) {
    // Its files are then unknown, and go as orphans.
    if (error.kind() != ErrorKind::kCorrupt && error.kind() != ErrorKind::kUnsupported) throw;
  }
  if (tag) WriteJournal(folder, {&*tag, 1});
  folder.file_system().Remove(path);
}

// Returns false, and leaves no tag, if the snapshot is not retained.
bool TryToTag(const TableFolder& folder, const std::string& name, std::int64_t id,
              std::int64_t newest) {
  FileSystem& files = folder.file_system();
  const std::string path = folder.TagPath(name);
  const std::optional<SnapshotFile> file = FindRetained(folder, id, newest);
  if (!file) return false;
  const CatalogTable* catalog = folder.catalog();
  if (files.Stat(path) ||
      !(catalog != nullptr ? catalog->CreateTag(name, id)
                           : Publish(files, path, file->json, EqualContent::kMayBeRivals))) {
    throw InvalidArgument("the table at {} already has a tag \"{}\"", folder.location().path, name);
  }
  if (catalog != nullptr) return true;
  // Expiry reads the tags after it has removed a snapshot's file, so while that file is still
  // there, it has yet to see this tag.
  std::optional<std::string> after;
  try {
    after = files.ReadIfExists(folder.SnapshotPath(id));
  } catch (const Error&) {
    files.Remove(path);
    throw;
  }
  if (after != file->json) RemoveTag(folder, path, file->json);
  return after == file->json;
}

}  // namespace

std::int64_t CreateTag(const TableStore& store, const std::string& name,
                       std::optional<std::int64_t> snapshot_id, Context& context) {
  const TableFolder& folder = store.folder();
  for (Backoff backoff;; backoff.Wait(context)) {
    const std::shared_ptr<const TableSnapshot> latest = store.Latest(context);
    CheckTaggable(latest->schema());
    const std::optional<std::int64_t> newest = latest->id();
    if (!newest) {
      throw InvalidArgument("the table at {} has no snapshot to tag", folder.location().path);
    }
    const std::int64_t id = snapshot_id.value_or(*newest);
    if (TryToTag(folder, name, id, *newest)) return id;
    if (snapshot_id) {
      throw NotFound("the table at {} has no snapshot {}; it has snapshots {} to {}",
                     folder.location().path, id, folder.EarliestSnapshotId().value_or(*newest),
                     folder.LatestSnapshotId().value_or(*newest));
    }
  }
}

void DropTag(const TableFolder& folder, const std::string& name) {
  CheckNoPrimaryKey(*folder.ReadSchema(folder.LatestSchemaId())->schema);
  const std::string path = folder.TagPath(name);
  if (const CatalogTable* catalog = folder.catalog()) {
    if (catalog->DropTag(name)) return;
  } else if (std::optional<std::string> json = folder.file_system().ReadIfExists(path)) {
    return RemoveTag(folder, path, std::move(*json));
  }
  throw NotFound("the table at {} has no tag \"{}\"{}", folder.location().path, name,
                 SuggestClosest(name, folder.TagNames()));
}

}  // namespace lakesift
