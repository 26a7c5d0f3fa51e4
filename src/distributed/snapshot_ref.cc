#include "distributed/snapshot_ref.h"

#include "base/errors.h"
#include "catalog/catalog_table.h"
#include "distributed/wire_types.h"
#include "io/cache.h"

namespace lakesift {
namespace {

struct FolderRef {
  std::string path;  // Or the table's name, if a catalog's options follow the message.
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
std::uint64_t HashOf(const TableSnapshot& snapshot) {
  const Schema& schema = snapshot.schema();
  CacheOwner hash;
  for (const Field& field : schema.fields) {
    hash = hash.With(static_cast<std::uint64_t>(field.id))
               .With(field.name)
               .With(field.type.ToString());
  }
  // A catalog may add options to the newest schema, which its file lacks when it is read later.
  if (snapshot.folder().catalog() != nullptr) return hash.low;
  for (const auto& [key, value] : schema.options) hash = hash.With(key).With(value);
  return hash.low;
}

std::string Encode(const TableSnapshot& snapshot, std::string folder = "") {
  return ToWire(
      SnapshotRef{std::move(folder), snapshot.meta(), snapshot.schema().id, HashOf(snapshot)});
}

}  // namespace

std::string ReferTo(const TableFolder& folder) {
  const CatalogTable* catalog = folder.catalog();
  WireWriter writer(kWireVersion<FolderRef>);
  writer.Put(FolderRef{catalog != nullptr ? catalog->name().ToString() : folder.location().path,
                       folder.branch(), folder.storage()});
  if (catalog != nullptr) {
    writer.Put(catalog->options());
    writer.Put(catalog->identity());
  }
  return std::move(writer).Finish();
}

std::shared_ptr<const TableStore> ResolveStore(std::string_view reference,
                                               std::chrono::milliseconds max_staleness) {
  WireReader reader(reference, kWireVersion<FolderRef>);
  FolderRef ref;
  reader.Get(ref);
  if (reader.done()) {
    return std::make_shared<const TableStore>(
        TableFolder(Locate(ref.path, ref.storage), ref.branch, ref.storage), max_staleness);
  }
  OptionMap options;
  std::uint64_t identity = 0;
  reader.Get(options);
  reader.Get(identity);
  reader.Finish();
  auto catalog = std::make_shared<const CatalogTable>(TableName::Parse(ref.path, ref.branch),
                                                      std::move(options), ref.storage);
  if (catalog->identity() != identity) {
    throw NotFound("the table {} was dropped and made again, or moved; open it again", ref.path);
  }
  return std::make_shared<const TableStore>(TableFolder(std::move(catalog)), max_staleness);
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
  if (HashOf(*snapshot) != ref.schema_hash)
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
