#include "maintenance/garbage.h"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <ranges>
#include <set>
#include <string_view>

#include "format/partition.h"
#include "io/thread_pool.h"
#include "maintenance/file_names.h"
#include "maintenance/journal.h"
#include "table/index_origins.h"

namespace lakesift {
namespace {

// Paimon's own bound on how long a writer takes to commit a file.
constexpr std::chrono::milliseconds kOrphanAge = std::chrono::days(1);

// Empty at the top.
std::string_view ParentOf(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "" : path.substr(0, slash);
}

std::string_view NameOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// As a listing spells it, without "." or repeated slashes.
std::string NormalFolder(const std::string& folder) {
  const std::string normal = std::filesystem::path("/" + folder + "/").lexically_normal();
  return normal.size() > 1 ? normal.substr(1, normal.size() - 2) : "";
}

// An object's key may hold ".." or "//", which a server or a proxy could resolve.
bool IsPlainPath(std::string_view path) {
  return std::ranges::all_of(std::views::split(path, '/'), [](const auto& part) {
    return IsPlainFileName({part.begin(), part.end()});
  });
}

// What is left of a path below the branch's folder that it lies in.
std::string_view WithinBranch(std::string_view path) {
  constexpr std::string_view kBranch = "branch/branch-";
  const std::size_t end = path.find('/', kBranch.size());
  return path.starts_with(kBranch) && end != std::string_view::npos ? path.substr(end + 1) : path;
}

// Which folders hold which of the table's files.
class Layout {
 public:
  Layout(std::span<const TreeEntry> tree, const FileUsage& usage, const Schema& schema)
      : schema_(schema), data_folder_(NormalFolder(DataFolder(schema))) {
    for (const auto& [bucket, manifest] : usage.buckets()) {
      const std::vector<Value> values = DecodePartition(schema, bucket.first, manifest);
      for (const std::string& folder : BucketFolderSpellings(schema, values, bucket.second)) {
        named_buckets_.insert(NormalFolder(folder));
      }
    }
    for (const TreeEntry& entry : tree) {
      const std::string_view folder = ParentOf(entry.path);
      if (NameOf(entry.path).starts_with("schema-") && NameOf(folder) == "schema" &&
          WithinBranch(folder) != "schema") {
        other_tables_.emplace(ParentOf(folder));
      }
    }
  }

  const std::set<std::string, std::less<>>& named_buckets() const { return named_buckets_; }
  const std::string& data_folder() const { return data_folder_; }

  bool IsInOtherTable(std::string_view path) const {
    for (; !path.empty() && !other_tables_.empty(); path = ParentOf(path)) {
      if (other_tables_.contains(path)) return true;
    }
    return false;
  }

  bool IsBucket(std::string_view folder) const {
    if (named_buckets_.contains(folder)) return true;
    constexpr std::string_view kBucket = "bucket-";
    const std::string_view name = NameOf(folder);
    if (!name.starts_with(kBucket) || name == kBucket ||
        name.find_first_not_of("0123456789", kBucket.size()) != std::string_view::npos) {
      return false;
    }
    for (const std::string& key : std::views::reverse(schema_.partition_keys)) {
      folder = ParentOf(folder);
      if (!NameOf(folder).starts_with(key + "=")) return false;
    }
    return ParentOf(folder) == data_folder_;
  }

  bool Belongs(FileRole role, std::string_view folder) const {
    switch (role) {
      case FileRole::kData:
        return IsBucket(folder);
      case FileRole::kIndex:
        return folder == "index" || IsBucket(folder);
      case FileRole::kStatistics:
        return folder == "statistics";
      default:
        return folder == "manifest";
    }
  }

  // Whether a writer may have left a file of this name in this folder.
  bool Recognises(std::string_view folder, std::string_view name) const {
    if (folder == "manifest") return IsManifestName(name);
    if (folder == "index") return IsIndexName(name);
    if (folder == "statistics") return IsStatisticsName(name);
    if (IsBucket(folder)) return IsDataName(name, schema_) || IsIndexName(name);
    const std::initializer_list<std::string_view> published = {
        "snapshot", "schema", "tag", "consumer", "changelog", kJournalFolder, kIndexOriginsFolder};
    return IsTemporaryName(name) && std::ranges::count(published, WithinBranch(folder)) > 0;
  }

 private:
  const Schema& schema_;
  std::string data_folder_;
  std::set<std::string, std::less<>> named_buckets_;
  std::set<std::string, std::less<>> other_tables_;
};

// The folders of partitions that have had files and in which nothing stays, the deepest first.
std::vector<std::string> EmptiedFolders(std::span<const TreeEntry> tree, const Layout& layout,
                                        const Garbage& garbage) {
  std::set<std::string_view> emptied;
  const auto add = [&](std::string_view bucket) {
    for (; bucket.size() > layout.data_folder().size(); bucket = ParentOf(bucket)) {
      emptied.insert(bucket);
    }
  };
  std::ranges::for_each(layout.named_buckets(), add);
  for (const TreeEntry* file : garbage.contents) {
    if (layout.IsBucket(ParentOf(file->path))) add(ParentOf(file->path));
  }
  const std::set<const TreeEntry*> removed(garbage.contents.begin(), garbage.contents.end());
  std::set<std::string_view> listed;
  std::set<std::string_view> in_use;
  for (const TreeEntry& entry : tree) {
    if (entry.kind == TreeEntry::Kind::kFolder && emptied.contains(entry.path)) {
      listed.insert(entry.path);
    } else if (!removed.contains(&entry)) {
      std::string_view folder = ParentOf(entry.path);
      while (!folder.empty() && in_use.insert(folder).second) folder = ParentOf(folder);
    }
  }
  std::vector<std::string> folders;
  for (const std::string_view folder : std::views::reverse(listed)) {
    if (!in_use.contains(folder)) folders.emplace_back(folder);
  }
  return folders;
}

}  // namespace

Garbage FindGarbage(std::span<const TreeEntry> tree, const FileUsage& usage, const Schema& schema,
                    std::int64_t now_millis) {
  const Layout layout(tree, usage, schema);
  Garbage garbage;
  for (const TreeEntry& entry : tree) {
    const std::string_view folder = ParentOf(entry.path);
    const std::string name(NameOf(entry.path));
    if (entry.kind == TreeEntry::Kind::kFolder || usage.IsProtected(name) ||
        layout.IsInOtherTable(entry.path)) {
      continue;
    }
    const auto skip = [&](const char* reason) { garbage.skipped.push_back({entry.path, reason}); };
    if (entry.kind == TreeEntry::Kind::kLink) {
      skip("it is a symbolic link");
    } else if (entry.kind == TreeEntry::Kind::kOther) {
      skip("it is neither a file nor a folder that can be entered");
    } else if (const std::optional<FileRole> role = usage.RetiredAs(name)) {
      if (!layout.Belongs(*role, folder) || !IsPlainPath(entry.path)) {
        skip("it has the name of an expired file, but is not in that file's folder");
      } else if (role == FileRole::kManifestList) {
        garbage.lists.push_back(&entry);
      } else {
        (role == FileRole::kManifest ? garbage.manifests : garbage.contents).push_back(&entry);
      }
    } else if (layout.Recognises(folder, name) && IsPlainPath(entry.path)) {
      if (entry.modified_millis > now_millis - kOrphanAge.count()) {
        skip("no snapshot names it, but it is less than a day old, so a writer may be at work");
      } else {
        garbage.contents.push_back(&entry);
        ++garbage.orphans;
      }
    }
  }
  for (const std::string& path : usage.RetiredExternalPaths()) {
    garbage.skipped.push_back({path, "it is at an external path"});
  }
  if (!schema.partition_keys.empty()) garbage.folders = EmptiedFolders(tree, layout, garbage);
  return garbage;
}

void RemoveGarbage(const Location& table, const Garbage& garbage, Context& context) {
  const std::int64_t total =
      std::ssize(garbage.contents) + std::ssize(garbage.manifests) + std::ssize(garbage.lists);
  std::int64_t done = 0;
  const auto remove = [&](const std::vector<const TreeEntry*>& files) {
    ParallelFor(files.size(), [&](std::size_t i) {
      context.CheckCancelled();
      context.ReportProgress("removing files", done + static_cast<std::int64_t>(i), total);
      table.file_system->RemoveInside(table.path, files[i]->path);
    });
    done += std::ssize(files);
  };
  remove(garbage.contents);
  for (const std::string& folder : garbage.folders) {
    context.CheckCancelled();
    table.file_system->RemoveEmptyFolder(table.path, folder);
  }
  remove(garbage.manifests);
  remove(garbage.lists);
  if (total > 0) context.ReportProgress("removing files", total, total);
}

}  // namespace lakesift
