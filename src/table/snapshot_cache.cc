#include "table/snapshot_cache.h"

#include <utility>

#include "base/errors.h"
#include "table/expiry.h"
#include "table/manifest_set.h"

namespace lakesift {
namespace {

struct CachedSnapshot {
  static constexpr bool kProtected = true;

  std::shared_ptr<const TableSnapshot> snapshot;

  std::size_t bytes() const { return snapshot->bytes(); }
};

// A snapshot reads through its own file system, which it keeps alive.
CacheKey KeyOf(const CacheOwner& owner, const TableFolder& folder) {
  return {owner, reinterpret_cast<std::intptr_t>(&folder.file_system())};
}

// The newest snapshot of a branch that this process has loaded.
struct NewestLoaded {
  static constexpr bool kProtected = true;

  static CacheKey KeyFor(const TableFolder& folder) {
    return KeyOf(CacheOwner().With(folder.SnapshotPath(0)).With(folder.stamp()), folder);
  }
  static std::shared_ptr<const TableSnapshot> Of(const TableFolder& folder) {
    const auto found = Cache::Global().Find<NewestLoaded>(KeyFor(folder));
    return found != nullptr ? found->snapshot.lock() : nullptr;
  }
  static std::size_t bytes() { return sizeof(TableSnapshot); }

  std::weak_ptr<const TableSnapshot> snapshot;
};

std::pair<std::int64_t, std::int64_t> AgeOrder(const TableSnapshot& snapshot) {
  return {snapshot.id().value_or(0), snapshot.schema().id};
}

CachedSnapshot Load(const SnapshotVersion& version, const CacheKey& key, SnapshotLoading loading,
                    Context& context) {
  loading.on_growth = [key](std::size_t bytes) {
    Cache::Global().Grow<CachedSnapshot>(key, bytes);
  };
  return {std::make_shared<const TableSnapshot>(version.folder, version.meta, version.schema,
                                                key.owner, context, loading)};
}

}  // namespace

std::shared_ptr<const TableSnapshot> LoadSnapshot(const SnapshotVersion& version,
                                                  const SnapshotWish& wish, Context& context) {
  Cache& cache = Cache::Global();
  const TableFolder& folder = version.folder;
  const CacheKey key = KeyOf(version.owner, folder);
  const std::shared_ptr<const TableSnapshot> newest = NewestLoaded::Of(folder);
  const auto let_go_of_superseded = [&] {
    for (const TableSnapshot* superseded : {newest.get(), wish.previous}) {
      if (superseded != nullptr && superseded->cache_owner() != version.owner)
        cache.Erase<CachedSnapshot>(KeyOf(superseded->cache_owner(), folder));
    }
  };
  std::shared_ptr<const TableSnapshot> snapshot;
  try {
    const auto cached = cache.GetOrLoad<CachedSnapshot>(key, context, [&] {
      if (newest != nullptr && newest->cache_owner() == version.owner)
        return CachedSnapshot{newest};
      // First, since the two share most of what they are charged for.
      if (wish.is_newest) let_go_of_superseded();
      const TableSnapshot* previous = newest != nullptr ? newest.get() : wish.previous;
      return Load(version, key, {.previous = previous, .prefetch = wish.prefetch}, context);
    });
    snapshot = {cached, cached->snapshot.get()};  // So that it stays charged while it is held.
  } catch (const Error& error) {
    throw BlameExpiry(error, folder, version.meta);
  }
  if (newest == nullptr || wish.is_newest || AgeOrder(*newest) < AgeOrder(*snapshot)) {
    if (newest != snapshot) cache.Replace(NewestLoaded::KeyFor(folder), NewestLoaded{snapshot});
    let_go_of_superseded();
  }
  return snapshot;
}

bool HasLoadedSnapshotOf(const SnapshotVersion& version) {
  return NewestLoaded::Of(version.folder) != nullptr;
}

PartialSnapshot LoadPartitionsFor(const Predicate& predicate, const TableHead& head,
                                  const IndexPrefetch& prefetch, Context& context) {
  const SnapshotVersion& version = head.version();
  const TableFolder& folder = version.folder;
  // Without the lists' sizes, or with an empty index manifest, only the whole snapshot shows
  // whether something is lost. Without row tracking, only it gives the rows their ids.
  if (!version.meta || !version.meta->base_manifest_list_size ||
      !version.meta->delta_manifest_list_size ||
      !version.schema->BoolOption("row-tracking.enabled", false)) {
    return {};
  }
  try {
    std::vector<ManifestListEntry> manifests;
    bool has_empty_index_manifest = false;
    folder.file_system().Overlap(
        {[&] { manifests = ListManifests(folder, *version.meta, context); },
         [&] {
           has_empty_index_manifest = version.meta->index_manifest &&
                                      ReadIndexEntries(folder, *version.meta, context)->empty();
         }});
    const auto selection = ManifestSelection::For(predicate, *version.schema, manifests);
    if (!selection || has_empty_index_manifest) return {};
    const CacheKey key = KeyOf(head.lease().Bind(version.owner.With(selection->id())), folder);
    PartialSnapshot partial;
    partial.snapshot =
        Cache::Global()
            .GetOrLoad<CachedSnapshot>(
                key, context,
                [&] {
                  partial.was_cached = false;
                  return Load(version, key, {.selection = &*selection, .prefetch = prefetch},
                              context);
                })
            ->snapshot;
    return partial;
  } catch (const Error& error) {
    // What looks like damage may be explained by a pruned manifest.
    if (error.kind() != ErrorKind::kCorrupt) throw;
    return {};
  }
}

}  // namespace lakesift
