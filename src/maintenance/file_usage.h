// Works out from manifests which files the holders protect, and which the retired ones named.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/context.h"
#include "format/manifest.h"
#include "maintenance/holders.h"

namespace lakesift {

// In the order of removal: a file goes before those that name it.
enum class FileRole : std::uint8_t { kData, kIndex, kStatistics, kManifest, kManifestList };

// Reads each manifest once, from storage and past the cache, and keeps only the names. Files are
// known by name alone, so protection does not depend on how a writer spells their folders.
class FileUsage {
 public:
  struct GlobalIndex {
    std::string name;
    int field_id = 0;
    std::optional<IndexSource> source;
  };
  using Bucket = std::pair<std::string, int>;  // A partition as manifests encode it, and a number.

  FileUsage(const TableFolder& folder, Context& context) : folder_(folder), context_(context) {}

  // Both throw, naming the file, if one cannot be read or understood.
  // Adds the files that these name. Their manifests may be missing.
  void Retire(std::span<const Holder> holders);
  // Makes their live files the only protected ones, and retires those that their manifests delete.
  void Protect(std::span<const Holder* const> holders);

  bool IsProtected(const std::string& name) const;
  // Nothing for a file that is protected, or that no snapshot is known to have named.
  std::optional<FileRole> RetiredAs(const std::string& name) const;
  // The paths of the files that would be retired if they were not external.
  std::set<std::string> RetiredExternalPaths() const;
  // All that the manifests name, each with one such manifest.
  const std::map<Bucket, std::string>& buckets() const { return buckets_; }
  // Of a holder that was given. Nothing if its index manifest is missing.
  std::optional<std::vector<const GlobalIndex*>> GlobalIndexesOf(const Holder& holder) const;

 private:
  using Id = std::uint32_t;

  struct NamedFile {
    const std::string* name = nullptr;
    FileRole role = FileRole::kData;
    bool is_retired = false;
    bool is_protected = false;
    bool is_external = false;
  };
  // A manifest list, a manifest or an index manifest.
  struct Listing {
    enum class Type : std::uint8_t { kList, kManifest, kIndexManifest };

    Type type = Type::kList;
    std::optional<std::int64_t> size;
    bool is_read = false;
    bool is_missing = false;
    // Ids of files; in a manifest, of entries.
    std::vector<Id> added;
    std::vector<Id> deleted;
    std::int64_t records = 0;  // Those added less those deleted.
    // What its manifest list says of a manifest.
    std::pair<std::int64_t, std::int64_t> listed_counts;
  };

  Id Intern(const std::string& name, FileRole role);
  Id InternLocated(const std::string& name, FileRole role,
                   const std::optional<std::string>& external_path);
  Id InternEntry(const ManifestEntry& entry);
  Listing& Expect(const std::string& name, Listing::Type type, std::optional<std::int64_t> size);
  void Load(std::span<const Holder* const> holders);
  void ReadExpected();
  void Decode(Listing& listing, ByteSpan bytes, const std::string& path);
  std::vector<Id> ManifestsOf(const std::vector<std::string>& lists) const;
  void CheckWhole(const Holder& holder);
  void MarkMetadata(const Holder& holder, bool NamedFile::* mark);
  void MarkEntry(Id entry, bool NamedFile::* mark);
  const Listing& ListingOf(const std::string& name) const { return listings_.at(ids_.at(name)); }

  const TableFolder& folder_;
  Context& context_;
  std::mutex mutex_;  // For decoding in parallel.
  std::unordered_map<std::string, Id> ids_;
  std::vector<NamedFile> files_;
  std::unordered_map<Id, Listing> listings_;
  std::unordered_map<std::string, Id> entry_ids_;  // By ManifestEntry::Identity.
  std::vector<std::vector<Id>> entry_files_;
  std::unordered_map<Id, GlobalIndex> global_indexes_;
  std::map<Id, std::string> external_paths_;
  std::map<Bucket, std::string> buckets_;
  std::set<std::string> checked_empty_;  // Index manifests.
};

}  // namespace lakesift
