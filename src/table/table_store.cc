#include "table/table_store.h"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/errors.h"
#include "base/text.h"
#include "io/cache.h"
#include "table/expiry.h"
#include "table/table_rules.h"

namespace lakesift {
namespace {

// Held only to copy or swap a store's `newest_`. All stores share it so that a fork can wait for
// it: the child has no thread that would unlock it.
std::mutex newest_mutex;
[[maybe_unused]] const int kForkHandlers = pthread_atfork(
    [] { newest_mutex.lock(); }, [] { newest_mutex.unlock(); }, [] { newest_mutex.unlock(); });

struct CachedSnapshot {
  std::shared_ptr<const TableSnapshot> snapshot;

  std::size_t bytes() const {
    constexpr std::size_t kBytesPerFile = 2048;  // With its entry and some columns' sources.
    std::size_t files = 1;
    for (const FileGroup& group : snapshot->groups()) files += group.files.size();
    return files * kBytesPerFile;
  }
};

std::string DescribeRetained(const TableFolder& folder) {
  const std::optional<std::int64_t> earliest = folder.EarliestSnapshotId();
  if (!earliest) return "it has no snapshots";
  return fmt::format("it has snapshots {} to {}", *earliest,
                     folder.LatestSnapshotId().value_or(*earliest));
}

SnapshotFile FindNamed(const TableFolder& folder, const OpenOptions& options) {
  std::optional<SnapshotFile> file;
  std::string wanted;
  if (options.tag) {
    file = folder.FindTag(*options.tag);
    if (file) return std::move(*file);
    throw NotFound("the table at {} has no tag \"{}\"{}", folder.location().path, *options.tag,
                   SuggestClosest(*options.tag, folder.TagNames()));
  }
  if (options.snapshot) {
    file = folder.FindSnapshot(*options.snapshot);
    wanted = std::to_string(*options.snapshot);
  } else if (options.as_of) {
    const std::int64_t millis = options.as_of->time_since_epoch().count();
    const std::int64_t first_later = folder.FirstSnapshotWhere(
        folder.LatestSnapshotId().value_or(0) + 1,
        [&](const SnapshotMeta& meta) { return meta.time_millis > millis; });
    file = folder.FindSnapshot(first_later - 1);
    const DataType timestamp{.kind = TypeKind::kZonedTimestamp, .precision = 3};
    wanted = "as old as " + ToSqlLiteral(Int128{millis} * 1'000'000, timestamp);
  }
  if (file) return std::move(*file);
  throw NotFound("the table at {} has no snapshot {}; {}", folder.location().path, wanted,
                 DescribeRetained(folder));
}

}  // namespace

// A snapshot, with the file versions to compare to see whether it is still the newest.
struct TableStore::Newest {
  struct Witness {
    std::string path;
    std::optional<FileVersion> version;
  };

  std::shared_ptr<const TableSnapshot> snapshot;
  std::vector<Witness> witnesses;
  std::optional<Error> refusal;

  bool StillHolds(const FileSystem& files) const {
    return std::ranges::all_of(witnesses, [&](const Witness& witness) {
      return files.Stat(witness.path) == witness.version;
    });
  }
};

std::shared_ptr<TableStore> TableStore::Open(std::string_view path, const OpenOptions& options) {
  return Open(Locate(path, options.storage), options);
}

std::shared_ptr<TableStore> TableStore::Open(Location location, const OpenOptions& options) {
  TableFolder folder(std::move(location), options.branch, options.storage);
  const std::shared_ptr<const Schema> schema = folder.ReadSchema(folder.LatestSchemaId())->schema;
  CheckOpenable(folder, *schema);
  // Any other option that is refused can be unset, which needs the table open.
  if (schema->BoolOption("query-auth.enabled", false)) throw ReadRefusal(folder, *schema).value();
  return std::make_shared<TableStore>(std::move(folder));
}

std::shared_ptr<const TableStore::Newest> TableStore::LoadNewest(Context& context) const {
  const FileSystem& files = folder_.file_system();
  auto newest = std::make_shared<Newest>();
  // Each version is taken before its file is read, so that a change in between is seen next time.
  const auto watch = [&](const std::string& path) {
    newest->witnesses.push_back({path, files.Stat(path)});
  };
  std::optional<SnapshotFile> file;
  for (auto id = folder_.LatestSnapshotId(); id && !file;) {
    newest->witnesses = {{folder_.SnapshotPath(*id + 1)}};
    watch(folder_.SnapshotPath(*id));
    file = folder_.FindSnapshot(*id);
    // It may just have expired or been rolled back.
    if (const std::int64_t missing = *id; !file && (id = folder_.LatestSnapshotId()) == missing) {
      throw Corrupt("{}: it is listed but cannot be read", folder_.SnapshotPath(missing));
    }
  }
  const std::int64_t schema_id =
      std::max(folder_.LatestSchemaId(), file ? file->meta.schema_id : 0);
  newest->witnesses.push_back({folder_.SchemaPath(schema_id + 1)});
  // A schema that no snapshot uses can be rolled back by itself.
  if (!file || file->meta.schema_id != schema_id) watch(folder_.SchemaPath(schema_id));
  newest->snapshot = At(file ? std::optional(file->meta) : std::nullopt, schema_id, context);
  newest->refusal = ReadRefusal(folder_, newest->snapshot->schema());
  return newest;
}

std::shared_ptr<const TableStore::Newest> TableStore::FindNewest(Context& context) const {
  std::shared_ptr<const Newest> newest;
  {
    const std::scoped_lock lock(newest_mutex);
    newest = newest_;
  }
  // No one file shows that a table is still empty: its first snapshots may have expired since.
  if (newest != nullptr && newest->StillHolds(folder_.file_system()) &&
      (newest->snapshot->id() || !folder_.LatestSnapshotId())) {
    return newest;
  }
  std::shared_ptr<const Newest> loaded = LoadNewest(context);
  newest = loaded;
  const std::scoped_lock lock(newest_mutex);
  newest_.swap(newest);  // The old one is freed after the lock.
  return loaded;
}

std::shared_ptr<const TableSnapshot> TableStore::Latest(Context& context) const {
  const std::shared_ptr<const Newest> newest = FindNewest(context);
  if (newest->refusal) throw Error(*newest->refusal);
  return newest->snapshot;
}

std::shared_ptr<const TableSnapshot> TableStore::LatestForOptions(Context& context) const {
  return FindNewest(context)->snapshot;
}

std::shared_ptr<const TableSnapshot> TableStore::Find(const OpenOptions& options,
                                                      Context& context) const {
  const int given = (options.snapshot ? 1 : 0) + (options.tag ? 1 : 0) + (options.as_of ? 1 : 0);
  if (given == 0) return Latest(context);
  if (given > 1) throw InvalidArgument("give only one of snapshot, tag and as_of");
  const auto newest_schema = folder_.ReadSchema(folder_.LatestSchemaId());
  if (const auto refusal = ReadRefusal(folder_, *newest_schema->schema)) throw Error(*refusal);
  const SnapshotFile file = FindNamed(folder_, options);
  return At(file.meta, file.meta.schema_id, context);
}

std::shared_ptr<const TableSnapshot> TableStore::At(const std::optional<SnapshotMeta>& snapshot,
                                                    std::int64_t schema_id,
                                                    Context& context) const {
  TableFolder folder = folder_.Stamped();
  const std::shared_ptr<const SchemaFile> schema = folder.ReadSchema(schema_id);
  CheckOpenable(folder, *schema->schema);
  // A tag's text may differ from its snapshot's, and the lists have unique names.
  const SnapshotMeta meta = snapshot.value_or(SnapshotMeta());
  const CacheOwner owner = CacheOwner()
                               .With(folder.SnapshotPath(meta.id))
                               .With(folder.stamp())
                               .With(meta.base_manifest_list)
                               .With(meta.delta_manifest_list)
                               .With(meta.index_manifest.value_or(""))
                               .With(schema->json);
  // A snapshot reads through its own file system, which it keeps alive.
  const CacheKey key{owner, reinterpret_cast<std::intptr_t>(&folder.file_system())};
  const auto load = [&] {
    return CachedSnapshot{
        std::make_shared<const TableSnapshot>(folder, snapshot, schema->schema, owner, context)};
  };
  try {
    return Cache::Global().GetOrLoad<CachedSnapshot>(key, load)->snapshot;
  } catch (const Error& error) {
    throw BlameExpiry(error, folder, snapshot);
  }
}

}  // namespace lakesift
