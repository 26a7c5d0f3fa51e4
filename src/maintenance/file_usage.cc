#include "maintenance/file_usage.h"

#include <algorithm>
#include <iterator>
#include <unordered_set>

#include "base/errors.h"
#include "io/thread_pool.h"
#include "table/table_snapshot.h"

namespace lakesift {
namespace {

std::string LastPart(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::vector<std::string> DataLists(const Holder& holder) {
  return {holder.file.meta.base_manifest_list, holder.file.meta.delta_manifest_list};
}

std::vector<std::string> ChangelogLists(const Holder& holder) {
  if (!holder.changelog_manifest_list) return {};
  return {*holder.changelog_manifest_list};
}

std::vector<std::string> AllLists(const Holder& holder) {
  std::vector<std::string> lists = DataLists(holder);
  if (holder.changelog_manifest_list) lists.push_back(*holder.changelog_manifest_list);
  return lists;
}

}  // namespace

FileUsage::Id FileUsage::Intern(const std::string& name, FileRole role) {
  const auto [found, is_new] = ids_.try_emplace(name, static_cast<Id>(files_.size()));
  if (is_new) files_.push_back({&found->first, role});
  return found->second;
}

// An external path may lead back into the table's folder, so the name is protected all the same.
FileUsage::Id FileUsage::InternLocated(const std::string& name, FileRole role,
                                       const std::optional<std::string>& external_path) {
  const Id id = Intern(LastPart(external_path.value_or(name)), role);
  if (external_path || !IsPlainFileName(name)) {
    files_[id].is_external = true;
    external_paths_.emplace(id, external_path.value_or(name));
  }
  return id;
}

FileUsage::Id FileUsage::InternEntry(const ManifestEntry& entry) {
  const auto [found, is_new] =
      entry_ids_.try_emplace(entry.Identity(), static_cast<Id>(entry_files_.size()));
  if (!is_new) return found->second;
  const std::optional<std::string>& external = entry.file.external_path;
  std::vector<Id> files = {InternLocated(entry.file.file_name, FileRole::kData, external)};
  for (const std::string& extra : entry.file.extra_files) {
    std::optional<std::string> beside;
    if (external) beside = external->substr(0, external->rfind('/') + 1) + extra;
    files.push_back(InternLocated(extra, FileRole::kData, beside));
  }
  entry_files_.push_back(std::move(files));
  return found->second;
}

FileUsage::Listing& FileUsage::Expect(const std::string& name, Listing::Type type,
                                      std::optional<std::int64_t> size) {
  const FileRole role =
      type == Listing::Type::kList ? FileRole::kManifestList : FileRole::kManifest;
  Listing& listing = listings_.try_emplace(Intern(name, role), Listing{type, size}).first->second;
  if (listing.type != type) {
    throw Corrupt("{}: the table's metadata takes it for two kinds of file",
                  folder_.ManifestPath(name));
  }
  return listing;
}

void FileUsage::Decode(Listing& listing, ByteSpan bytes, const std::string& path) {
  if (listing.type == Listing::Type::kList) {
    const std::vector<ManifestListEntry> entries = DecodeManifestList(bytes, path);
    const std::scoped_lock lock(mutex_);
    for (const ManifestListEntry& entry : entries) {
      Expect(entry.file_name, Listing::Type::kManifest, entry.file_size).listed_counts = {
          entry.num_added_files, entry.num_deleted_files};
      listing.added.push_back(ids_.at(entry.file_name));
    }
  } else if (listing.type == Listing::Type::kManifest) {
    const std::vector<ManifestEntry> entries = DecodeManifest(bytes, path);
    const std::scoped_lock lock(mutex_);
    for (const ManifestEntry& entry : entries) {
      const bool adds = entry.kind == EntryKind::kAdd;
      (adds ? listing.added : listing.deleted).push_back(InternEntry(entry));
      listing.records += adds ? entry.file.row_count : -entry.file.row_count;
      buckets_.try_emplace({entry.partition, entry.bucket}, path);
    }
    if (const auto [added, deleted] = listing.listed_counts;
        added != std::ssize(listing.added) || deleted != std::ssize(listing.deleted)) {
      throw Corrupt("{}: it adds {} files and deletes {}, but its manifest list says {} and {}",
                    path, listing.added.size(), listing.deleted.size(), added, deleted);
    }
  } else {
    const std::vector<IndexEntry> entries = DecodeIndexManifest(bytes, path);
    const std::scoped_lock lock(mutex_);
    for (const IndexEntry& entry : entries) {
      const Id id = InternLocated(entry.file_name, FileRole::kIndex, entry.external_path);
      listing.added.push_back(id);
      if (const auto& index = entry.global_index; index && !global_indexes_.contains(id)) {
        global_indexes_[id] = {entry.file_name, index->field_id,
                               DecodeIndexSource(index->source_meta.value_or(""))};
      }
    }
  }
}

// Reads the listings that are known but unread. Decoding a list adds its manifests to those.
void FileUsage::ReadExpected() {
  std::vector<std::pair<std::string, Listing*>> unread;
  for (auto& [id, listing] : listings_) {
    if (!listing.is_read) unread.emplace_back(folder_.ManifestPath(*files_[id].name), &listing);
  }
  ParallelFor(unread.size(), [&](std::size_t i) {
    context_.CheckCancelled();
    context_.ReportProgress("reading manifests", static_cast<std::int64_t>(i), std::ssize(unread));
    const auto& [path, listing] = unread[i];
    const std::optional<std::string> content = folder_.file_system().ReadIfExists(path);
    if (content) {
      CheckListedFile(path, listing->size.value_or(FileSystem::kUnknownSize), std::ssize(*content));
      Decode(*listing, AsBytes(*content), path);
    }
    listing->is_missing = !content;
    listing->is_read = true;
  });
}

void FileUsage::Load(std::span<const Holder* const> holders) {
  for (const Holder* holder : holders) {
    const SnapshotMeta& meta = holder->file.meta;
    Expect(meta.base_manifest_list, Listing::Type::kList, meta.base_manifest_list_size);
    Expect(meta.delta_manifest_list, Listing::Type::kList, meta.delta_manifest_list_size);
    if (const auto& list = holder->changelog_manifest_list) {
      Expect(*list, Listing::Type::kList, holder->changelog_manifest_list_size);
    }
    if (meta.index_manifest) Expect(*meta.index_manifest, Listing::Type::kIndexManifest, {});
  }
  ReadExpected();
  ReadExpected();
}

std::vector<FileUsage::Id> FileUsage::ManifestsOf(const std::vector<std::string>& lists) const {
  std::vector<Id> manifests;
  for (const std::string& list : lists) {
    std::ranges::copy(ListingOf(list).added, std::back_inserter(manifests));
  }
  std::ranges::sort(manifests);
  return manifests;
}

// Throws if some of the holder's metadata is missing or cut short, so that it protects too little.
void FileUsage::CheckWhole(const Holder& holder) {
  const SnapshotMeta& meta = holder.file.meta;
  const auto require = [&](Id id) {
    if (!listings_.at(id).is_missing) return;
    throw Corrupt("{} is missing, though {} needs it", folder_.ManifestPath(*files_[id].name),
                  holder.path);
  };
  // Java's expiry keeps no changelog for a tag, nor for a branch that is made from one.
  const bool has_changelog = holder.kind == Holder::Kind::kSnapshot && holder.branch == "main";
  const std::vector<std::string> lists = has_changelog ? AllLists(holder) : DataLists(holder);
  for (const std::string& list : lists) require(ids_.at(list));
  std::ranges::for_each(ManifestsOf(lists), require);

  if (meta.total_record_count && !(meta.base_manifest_list_size && meta.delta_manifest_list_size)) {
    Int128 records = 0;
    for (const Id id : ManifestsOf(DataLists(holder))) records += listings_.at(id).records;
    if (records != *meta.total_record_count) {
      throw Corrupt("{} and {} lead to files of {} records, but {} counts {}",
                    folder_.ManifestPath(meta.base_manifest_list), meta.delta_manifest_list,
                    records, holder.path, *meta.total_record_count);
    }
  }
  if (!meta.index_manifest) return;
  require(ids_.at(*meta.index_manifest));
  // Nothing records an index manifest's size. Loading a snapshot checks that it is rightly empty.
  if (ListingOf(*meta.index_manifest).added.empty() &&
      !checked_empty_.contains(*meta.index_manifest)) {
    const TableFolder branch =
        TableFolder(folder_.location(), holder.branch, folder_.storage()).Unshared();
    const TableSnapshot loaded(branch, meta, branch.ReadSchema(meta.schema_id)->schema,
                               CacheOwner::Unique(), context_);
    checked_empty_.insert(*meta.index_manifest);
  }
}

// Marks all that the holder names, except its data files.
void FileUsage::MarkMetadata(const Holder& holder, bool NamedFile::* mark) {
  const SnapshotMeta& meta = holder.file.meta;
  std::vector<std::string> listings = AllLists(holder);
  if (meta.index_manifest) listings.push_back(*meta.index_manifest);
  for (const std::string& name : listings) {
    files_[ids_.at(name)].*mark = true;
    for (const Id id : ListingOf(name).added) files_[id].*mark = true;
  }
  if (meta.statistics) {
    const Id id = InternLocated(*meta.statistics, FileRole::kStatistics, std::nullopt);
    files_[id].*mark = true;
  }
}

void FileUsage::MarkEntry(Id entry, bool NamedFile::* mark) {
  for (const Id id : entry_files_[entry]) files_[id].*mark = true;
}

void FileUsage::Retire(std::span<const Holder> holders) {
  std::vector<const Holder*> pointers;
  for (const Holder& holder : holders) pointers.push_back(&holder);
  Load(pointers);
  std::unordered_set<Id> seen;
  for (const Holder& holder : holders) {
    context_.CheckCancelled();
    MarkMetadata(holder, &NamedFile::is_retired);
    for (const Id id : ManifestsOf(AllLists(holder))) {
      if (!seen.insert(id).second) continue;
      for (const Id entry : listings_.at(id).added) MarkEntry(entry, &NamedFile::is_retired);
      for (const Id entry : listings_.at(id).deleted) MarkEntry(entry, &NamedFile::is_retired);
    }
  }
}

void FileUsage::Protect(std::span<const Holder* const> holders) {
  Load(holders);
  for (NamedFile& file : files_) file.is_protected = false;
  // How much more often the present holder's manifests add each entry than they delete it.
  // Neighbouring holders share most manifests, so only their difference is applied.
  std::vector<std::int64_t> balance(entry_files_.size());
  std::vector<Id> present;
  for (const Holder* holder : holders) {
    context_.CheckCancelled();
    // Expiry, ours or Java's, leaves the other two kinds only some of their manifests.
    const bool is_whole =
        holder->kind == Holder::Kind::kSnapshot || holder->kind == Holder::Kind::kTag;
    if (is_whole) CheckWhole(*holder);
    MarkMetadata(*holder, &NamedFile::is_protected);
    for (const Id id : ManifestsOf(ChangelogLists(*holder))) {
      for (const Id entry : listings_.at(id).added) MarkEntry(entry, &NamedFile::is_protected);
      for (const Id entry : listings_.at(id).deleted) MarkEntry(entry, &NamedFile::is_protected);
    }

    std::vector<Id> next = ManifestsOf(DataLists(*holder));
    std::vector<Id> changed;
    const auto apply = [&](const std::vector<Id>& these, const std::vector<Id>& but, int sign) {
      std::vector<Id> manifests;
      std::ranges::set_difference(these, but, std::back_inserter(manifests));
      for (const Id id : manifests) {
        const Listing& manifest = listings_.at(id);
        for (const Id entry : manifest.added) balance[entry] += sign;
        for (const Id entry : manifest.deleted) {
          balance[entry] -= sign;
          if (is_whole && sign > 0) MarkEntry(entry, &NamedFile::is_retired);
        }
        changed.insert(changed.end(), manifest.added.begin(), manifest.added.end());
        changed.insert(changed.end(), manifest.deleted.begin(), manifest.deleted.end());
      }
    };
    apply(present, next, -1);
    apply(next, present, 1);
    for (const Id entry : changed) {
      if (balance[entry] > 0) MarkEntry(entry, &NamedFile::is_protected);
    }
    present = std::move(next);
  }
}

bool FileUsage::IsProtected(const std::string& name) const {
  const auto found = ids_.find(name);
  return found != ids_.end() && files_[found->second].is_protected;
}

std::optional<FileRole> FileUsage::RetiredAs(const std::string& name) const {
  const auto found = ids_.find(name);
  if (found == ids_.end()) return std::nullopt;
  const NamedFile& file = files_[found->second];
  if (!file.is_retired || file.is_protected || file.is_external) return std::nullopt;
  return file.role;
}

std::set<std::string> FileUsage::RetiredExternalPaths() const {
  std::set<std::string> paths;
  for (const auto& [id, path] : external_paths_) {
    if (files_[id].is_retired && !files_[id].is_protected) paths.insert(path);
  }
  return paths;
}

std::optional<std::vector<const FileUsage::GlobalIndex*>> FileUsage::GlobalIndexesOf(
    const Holder& holder) const {
  std::vector<const GlobalIndex*> indexes;
  const std::optional<std::string>& name = holder.file.meta.index_manifest;
  if (!name) return indexes;
  if (ListingOf(*name).is_missing) return std::nullopt;
  for (const Id id : ListingOf(*name).added) {
    const auto found = global_indexes_.find(id);
    if (found != global_indexes_.end()) indexes.push_back(&found->second);
  }
  return indexes;
}

}  // namespace lakesift
