#include "table/manifest_set.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "io/cache.h"
#include "io/thread_pool.h"

namespace lakesift {
namespace {

// With malloc's own share.
std::size_t HeapBytes(const std::string& text) { return text.capacity() + 16; }

std::size_t HeapBytes(const std::vector<std::string>& names) {
  std::size_t total = 0;
  for (const std::string& name : names) total += sizeof(std::string) + name.size();
  return total;
}

// One holder's share.
std::size_t HeapBytes(const SharedNames& names) {
  return names == nullptr ? 0 : HeapBytes(*names) / static_cast<std::size_t>(names.use_count());
}

std::size_t HeapBytes(const RowStats& stats) {
  return HeapBytes(stats.min_values) + HeapBytes(stats.max_values) +
         stats.null_counts.capacity() * sizeof(stats.null_counts[0]);
}

std::size_t BytesOf(const ManifestListEntry& listed) {
  return sizeof(listed) + HeapBytes(listed.file_name) + HeapBytes(listed.partition_stats);
}

std::size_t BytesOf(const IndexEntry& entry) {
  std::size_t total = sizeof(entry) + HeapBytes(entry.partition) + HeapBytes(entry.file_name);
  if (entry.global_index) total += HeapBytes(entry.global_index->index_meta.value_or(""));
  if (!entry.deletion_vectors) return total;
  for (const DeletionVectorMeta& vector : *entry.deletion_vectors)
    total += sizeof(vector) + HeapBytes(vector.data_file_name);
  return total;
}

std::size_t BytesOf(const ManifestEntry& entry) {
  const DataFileMeta& file = entry.file;
  return sizeof(entry) + HeapBytes(entry.partition) + HeapBytes(file.file_name) +
         HeapBytes(file.key_stats) + HeapBytes(file.value_stats) +
         HeapBytes(file.value_stats_cols) + (file.write_cols ? HeapBytes(*file.write_cols) : 0) +
         (file.embedded_file_index ? file.embedded_file_index->size() : 0);
}

template <typename Entry>
struct Decoded {
  // A snapshot is charged for the data manifests that it holds, and HeldManifest finds those.
  static constexpr bool kProtected = !std::is_same_v<Entry, ManifestEntry>;

  std::vector<Entry> entries;

  std::size_t bytes() const {
    std::size_t total = (entries.capacity() - entries.size()) * sizeof(Entry);
    for (const Entry& entry : entries) total += BytesOf(entry);
    return total;
  }
};

template <typename Entry, typename Decode>
std::shared_ptr<const std::vector<Entry>> ReadCached(const TableFolder& folder,
                                                     const std::string& name, std::int64_t size,
                                                     Context& context, const Decode& decode) {
  const File file = folder.FileAt("manifest/" + name, size);
  auto decoded = Cache::Global().GetOrLoad<Decoded<Entry>>({file.id()}, context, [&] {
    return Decoded<Entry>{decode(file.ReadAll(context), file.path())};
  });
  return {decoded, &decoded->entries};
}

std::vector<ManifestEntry> DecodeListed(const ManifestListEntry& listed, ByteSpan bytes,
                                        std::string_view path) {
  std::vector<ManifestEntry> entries = DecodeManifest(bytes, path);
  const auto added = std::ranges::count(entries, EntryKind::kAdd, &ManifestEntry::kind);
  if (added != listed.num_added_files || std::ssize(entries) - added != listed.num_deleted_files) {
    throw Corrupt("{}: it adds {} files and deletes {}, but its manifest list says {} and {}", path,
                  added, std::ssize(entries) - added, listed.num_added_files,
                  listed.num_deleted_files);
  }
  for (const ManifestEntry& entry : entries) {
    const std::optional<std::int64_t>& first = entry.file.first_row_id;
    if (!first || entry.file.row_count == 0) continue;
    const std::int64_t last = *first + entry.file.row_count - 1;
    if (*first < listed.min_row_id.value_or(*first) || last > listed.max_row_id.value_or(last)) {
      throw Corrupt("{}: the row ids of {} are outside the bounds in its manifest list", path,
                    entry.file.file_name);
    }
  }
  return entries;
}

// Outlasts the manifest's own place in the cache, so that the next snapshot shares what one holds.
struct HeldManifest {
  static constexpr bool kProtected = true;

  std::weak_ptr<const std::vector<ManifestEntry>> entries;

  static std::size_t bytes() { return sizeof(Decoded<ManifestEntry>); }
};

std::shared_ptr<const std::vector<ManifestEntry>> ReadManifest(const TableFolder& folder,
                                                               const ManifestListEntry& listed,
                                                               Context& context) {
  const CacheKey key{folder.FileAt("manifest/" + listed.file_name, listed.file_size).id()};
  const auto held = Cache::Global().Find<HeldManifest>(key);
  if (auto entries = held != nullptr ? held->entries.lock() : nullptr) return entries;
  auto entries = ReadCached<ManifestEntry>(
      folder, listed.file_name, listed.file_size, context,
      [&](ByteSpan bytes, std::string_view path) { return DecodeListed(listed, bytes, path); });
  Cache::Global().Replace(key, HeldManifest{entries});
  return entries;
}

std::vector<IndexEntry> DecodeLiveIndexEntries(ByteSpan bytes, std::string_view path) {
  std::vector<IndexEntry> entries = DecodeIndexManifest(bytes, path);
  std::set<std::string_view> names;
  for (const IndexEntry& entry : entries) {
    if (entry.kind != EntryKind::kAdd || !names.insert(entry.file_name).second) {
      throw Corrupt("{}: it deletes or repeats {}, but may only list files", path, entry.file_name);
    }
  }
  return entries;
}

}  // namespace

std::vector<ManifestListEntry> ListManifests(const TableFolder& folder,
                                             const SnapshotMeta& snapshot, Context& context) {
  const auto read = [&](const std::string& name, std::optional<std::int64_t> size) {
    return ReadCached<ManifestListEntry>(folder, name, size.value_or(File::kUnknownSize), context,
                                         DecodeManifestList);
  };
  std::vector<ManifestListEntry> manifests;
  std::shared_ptr<const std::vector<ManifestListEntry>> delta;
  folder.file_system().Overlap(
      {[&] { manifests = *read(snapshot.base_manifest_list, snapshot.base_manifest_list_size); },
       [&] { delta = read(snapshot.delta_manifest_list, snapshot.delta_manifest_list_size); }});
  manifests.insert(manifests.end(), delta->begin(), delta->end());
  return manifests;
}

std::vector<LocatedEntry> MergeEntries(const TableFolder& folder,
                                       std::span<const ManifestListEntry> manifests,
                                       Context& context, std::size_t* held_bytes) {
  std::vector<std::shared_ptr<const std::vector<ManifestEntry>>> decoded(manifests.size());
  ParallelFor(manifests.size(),
              [&](std::size_t i) { decoded[i] = ReadManifest(folder, manifests[i], context); });

  std::vector<LocatedEntry> merged;
  std::unordered_map<std::string, std::size_t> unpaired;
  for (std::size_t i = 0; i < manifests.size(); ++i) {
    context.CheckCancelled();
    for (const ManifestEntry& entry : *decoded[i]) {
      if (held_bytes != nullptr) *held_bytes += BytesOf(entry);
      const auto [earlier, is_new] = unpaired.try_emplace(entry.Identity(), merged.size());
      if (is_new) {
        merged.push_back({{decoded[i], &entry}, &manifests[i]});
        continue;
      }
      LocatedEntry& other = merged[earlier->second];
      if (other.entry->kind == entry.kind) {
        if (entry.kind == EntryKind::kDelete) continue;
        throw Corrupt("{}: it adds {}, which {} has added",
                      folder.ManifestPath(manifests[i].file_name), entry.file.file_name,
                      other.manifest->file_name);
      }
      other.entry = nullptr;
      unpaired.erase(earlier);
    }
  }
  std::erase_if(merged, [](const LocatedEntry& located) { return located.entry == nullptr; });
  return merged;
}

std::shared_ptr<const std::vector<IndexEntry>> ReadIndexEntries(const TableFolder& folder,
                                                                const SnapshotMeta& snapshot,
                                                                Context& context) {
  if (!snapshot.index_manifest) return std::make_shared<const std::vector<IndexEntry>>();
  return ReadCached<IndexEntry>(folder, *snapshot.index_manifest, File::kUnknownSize, context,
                                DecodeLiveIndexEntries);
}

}  // namespace lakesift
