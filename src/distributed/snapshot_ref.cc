#include "distributed/snapshot_ref.h"

#include "base/errors.h"
#include "distributed/wire_types.h"
#include "io/cache.h"

namespace lakesift {
namespace {

struct FolderRef {
  std::string path;
  std::string branch;
  OptionMap storage;
};
auto Members(FolderRef& ref) { return std::tie(ref.path, ref.branch, ref.storage); }

struct SnapshotRef {
  std::string folder;
  std::optional<SnapshotMeta> meta;
  std::int64_t schema_id = 0;
  std::uint64_t schema_hash = 0;
};
auto Members(SnapshotRef& ref) {
  return std::tie(ref.folder, ref.meta, ref.schema_id, ref.schema_hash);
}

// The table's own cache decides how long a snapshot stays.
struct ResolvedSnapshot {
  static constexpr bool kProtected = true;

  std::weak_ptr<const TableSnapshot> snapshot;

  static std::size_t bytes() { return 0; }
};

// A schema that is rolled back leaves its id to another.
std::uint64_t HashOf(const Schema& schema) {
  CacheOwner hash;
  for (const Field& field : schema.fields) {
    hash = hash.With(static_cast<std::uint64_t>(field.id))
               .With(field.name)
               .With(field.type.ToString());
  }
  for (const auto& [key, value] : schema.options) hash = hash.With(key).With(value);
  return hash.low;
}

std::string Encode(const TableSnapshot& snapshot, std::string folder = "") {
  const Schema& schema = snapshot.schema();
  return ToWire(SnapshotRef{std::move(folder), snapshot.meta(), schema.id, HashOf(schema)});
}

}  // namespace

std::string ReferTo(const TableFolder& folder) {
  return ToWire(FolderRef{folder.location().path, folder.branch(), folder.storage()});
}

std::shared_ptr<const TableStore> ResolveStore(std::string_view reference,
                                               std::chrono::milliseconds max_staleness) {
  const auto ref = FromWire<FolderRef>(reference);
  return std::make_shared<const TableStore>(
      TableFolder(Locate(ref.path, ref.storage), ref.branch, ref.storage), max_staleness);
}

std::string ReferTo(const TableSnapshot& snapshot) {
  return Encode(snapshot, ReferTo(snapshot.folder()));
}

std::shared_ptr<const TableSnapshot> ResolveSnapshot(std::string_view reference, Context& context) {
  const CacheKey key{CacheOwner().With(reference)};
  if (const auto resolved = Cache::Global().Find<ResolvedSnapshot>(key)) {
    if (auto snapshot = resolved->snapshot.lock()) return snapshot;
  }
  const auto ref = FromWire<SnapshotRef>(reference);
  const auto store = ResolveStore(ref.folder);
  const std::string& path = store->location().path;
  if (!store->folder().HoldsTable())
    throw NotFound("this process finds no table at {}; every node must reach it by that path",
                   path);
  auto snapshot = store->At(ref.meta, ref.schema_id, context);
  if (HashOf(snapshot->schema()) != ref.schema_hash)
    throw Conflict("schema {} of the table at {} was replaced while in use", ref.schema_id, path);
  // It goes with the snapshot.
  Cache::Global().Replace({{key.owner.high, key.owner.low, snapshot->cache_owner().lease}},
                          ResolvedSnapshot{snapshot});
  return snapshot;
}

bool AreSameVersion(const TableSnapshot& a, const TableSnapshot& b) {
  return a.cache_owner() == b.cache_owner() ||
         (a.folder().identity() == b.folder().identity() && Encode(a) == Encode(b));
}

}  // namespace lakesift
