#include "table/manifest_set.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "io/cache.h"
#include "io/thread_pool.h"

namespace lakesift {
namespace {

template <typename Entry>
struct Decoded {
  std::vector<Entry> entries;

  // An estimate: the entries' strings take about as much memory as the entries.
  std::size_t bytes() const { return 2 * entries.size() * sizeof(Entry); }
};

template <typename Entry, typename Decode>
std::shared_ptr<const std::vector<Entry>> ReadCached(const TableFolder& folder,
                                                     const std::string& name, std::int64_t size,
                                                     Context& context, const Decode& decode) {
  const File file = folder.FileAt("manifest/" + name, size);
  auto decoded = Cache::Global().GetOrLoad<Decoded<Entry>>(
      {file.id()}, [&] { return Decoded<Entry>{decode(file.ReadAll(context), file.path())}; });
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
  std::vector<ManifestListEntry> manifests =
      *read(snapshot.base_manifest_list, snapshot.base_manifest_list_size);
  const auto delta = read(snapshot.delta_manifest_list, snapshot.delta_manifest_list_size);
  manifests.insert(manifests.end(), delta->begin(), delta->end());
  return manifests;
}

std::vector<LocatedEntry> MergeEntries(const TableFolder& folder,
                                       std::span<const ManifestListEntry> manifests,
                                       Context& context) {
  std::vector<std::shared_ptr<const std::vector<ManifestEntry>>> decoded(manifests.size());
  ParallelFor(manifests.size(), [&](std::size_t i) {
    decoded[i] = ReadCached<ManifestEntry>(folder, manifests[i].file_name, manifests[i].file_size,
                                           context, [&](ByteSpan bytes, std::string_view path) {
                                             return DecodeListed(manifests[i], bytes, path);
                                           });
  });

  std::vector<LocatedEntry> merged;
  std::unordered_map<std::string, std::size_t> unpaired;
  for (std::size_t i = 0; i < manifests.size(); ++i) {
    context.CheckCancelled();
    for (const ManifestEntry& entry : *decoded[i]) {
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
