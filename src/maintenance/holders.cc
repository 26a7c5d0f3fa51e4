#include "maintenance/holders.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "base/text.h"
#include "format/json.h"
#include "format/manifest.h"
#include "io/thread_pool.h"
#include "maintenance/file_names.h"
#include "maintenance/snapshot_chain.h"

namespace lakesift {
namespace {

constexpr std::int64_t kNewestSnapshotVersion = 3;

// The names in a folder that start with `prefix`, without it. Throws for any unknown file.
std::vector<std::string> ListStrictly(const FileSystem& files, const std::string& folder,
                                      std::string_view prefix,
                                      std::initializer_list<std::string_view> harmless = {}) {
  std::vector<std::string> names;
  for (const std::string& name : files.List(folder)) {
    // Hadoop keeps a checksum beside each local file.
    const bool is_checksum = name.starts_with('.') && name.ends_with(".crc");
    if (is_checksum || IsTemporaryName(name) || std::ranges::count(harmless, name) > 0) continue;
    if (!name.starts_with(prefix) || Trim(name.substr(prefix.size())).empty()) {
      throw Unsupported(
          "{}/{}: its name does not start with \"{}\", so what it protects is unknown", folder,
          name, prefix);
    }
    names.push_back(name.substr(prefix.size()));
  }
  std::ranges::sort(names);
  return names;
}

// Calls read(path, content) for each of the folder's files, unless it is removed meanwhile.
template <typename Read>
auto ReadEach(const FileSystem& files, const std::string& folder, std::string_view prefix,
              std::initializer_list<std::string_view> harmless, const Read& read) {
  std::vector<std::invoke_result_t<Read, std::string, std::string>> results;
  for (std::set<std::string> missing;;) {
    const std::vector<std::string> names = ListStrictly(files, folder, prefix, harmless);
    const auto path = [&](std::size_t i) {
      return fmt::format("{}/{}{}", folder, prefix, names[i]);
    };
    std::vector<std::optional<std::string>> contents(names.size());
    ParallelFor(names.size(), [&](std::size_t i) { contents[i] = files.ReadIfExists(path(i)); });
    results.clear();
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (std::optional<std::string>& content = contents[i]) {
        results.push_back(read(path(i), std::move(*content)));
      } else if (!missing.insert(names[i]).second) {
        throw Corrupt("{}: it is listed but cannot be read", path(i));
      }
    }
    // One that is gone may have been renamed.
    if (results.size() == names.size()) return results;
  }
}

std::vector<Holder> ReadSnapshots(const TableFolder& folder, Context& context) {
  const std::optional<std::int64_t> hint = folder.ReadHint("LATEST");
  SnapshotChain chain = ReadSnapshotChain(folder, context);
  if (hint && (chain.snapshots.empty() || chain.snapshots.back().meta.id < *hint)) {
    throw Corrupt("{} is missing, though {} names it", folder.SnapshotPath(*hint),
                  folder.HintPath("LATEST"));
  }
  std::vector<Holder> holders;
  const auto add = [&](Holder::Kind kind, std::vector<SnapshotFile>& files) {
    for (SnapshotFile& file : files) {
      std::string path = folder.SnapshotPath(file.meta.id);
      holders.push_back(Holder::Of(kind, folder.branch(), std::move(path), std::move(file)));
    }
  };
  add(Holder::Kind::kStray, chain.strays);
  add(Holder::Kind::kSnapshot, chain.snapshots);
  return holders;
}

void AddBranch(const TableFolder& folder, bool is_opened, Holders& holders, Context& context) {
  const auto add = [](std::vector<Holder> found, std::vector<Holder>& to) {
    std::ranges::move(found, std::back_inserter(to));
  };
  const auto read_folder = [&](Holder::Kind kind, const std::string& name,
                               std::initializer_list<std::string_view> harmless) {
    add(ReadEach(folder.file_system(), folder.branch_path() + "/" + name, name + "-", harmless,
                 [&](const std::string& path, std::string json) {
                   SnapshotFile file{ParseSnapshot(json, path), std::move(json)};
                   return Holder::Of(kind, folder.branch(), path, std::move(file));
                 }),
        holders.others);
  };
  add(ReadSnapshots(folder, context), is_opened ? holders.snapshots : holders.others);
  read_folder(Holder::Kind::kChangelog, "changelog", {"EARLIEST", "LATEST"});
  read_folder(Holder::Kind::kTag, "tag", {"tag-success-file"});
  std::vector<Consumer> consumers = ReadConsumers(folder);
  if (is_opened) holders.consumers = std::move(consumers);
}

}  // namespace

Holder Holder::Of(Kind kind, std::string branch, std::string path, SnapshotFile file) {
  Holder holder{kind, std::move(branch), std::move(path), std::move(file)};
  ReadJson(holder.file.json, holder.path, [&](const Json& root) {
    const std::int64_t version = OptionalInteger(root, "version", holder.path).value_or(1);
    if (version > kNewestSnapshotVersion) {
      throw Unsupported("{}: snapshots of version {} are not supported", holder.path, version);
    }
    if (const Json* list = FindMember(root, "changelogManifestList")) {
      const auto name = list->get<std::string>();
      if (!IsPlainFileName(name)) {
        throw Corrupt("{}: \"changelogManifestList\" is not a file's name", holder.path);
      }
      holder.changelog_manifest_list = name;
      holder.changelog_manifest_list_size =
          OptionalInteger(root, "changelogManifestListSize", holder.path);
    }
    for (const auto& [key, value] : root.items()) {
      if (!value.is_string() ||
          IsAnyOf(key, {"baseManifestList", "deltaManifestList", "changelogManifestList",
                        "indexManifest", "statistics", "commitUser"})) {
        continue;
      }
      const auto& text = value.get_ref<const std::string&>();
      if (IsManifestName(text) || IsIndexName(text) || IsStatisticsName(text)) {
        throw Unsupported("{}: it names a file under the unknown key {:?}", holder.path, key);
      }
    }
  });
  return holder;
}

std::vector<Consumer> ReadConsumers(const TableFolder& folder) {
  return ReadEach(folder.file_system(), folder.branch_path() + "/consumer", "consumer-", {},
                  [](const std::string& path, const std::string& json) {
                    return ReadJson(json, path, [&](const Json& root) {
                      return Consumer{path, RequiredCount(root, "nextSnapshot", INT64_MAX, path)};
                    });
                  });
}

Holders ReadHolders(const TableFolder& folder, Context& context) {
  const FileSystem& files = folder.file_system();
  const std::string parent = folder.location().path + "/branch";
  const auto list = [&] { return ListStrictly(files, parent, "branch-"); };
  Holders holders;
  std::set<std::string> seen;
  for (std::vector<std::string> names = {"main"}; !names.empty();) {
    for (const std::string& name : names) {
      const TableFolder branch(folder.location(), name, folder.storage());
      if (branch.ListIds("schema").empty() &&
          (name == "main" || std::ranges::count(list(), name) > 0)) {
        throw Corrupt("{}: it has no schema, so what it protects is unknown", branch.branch_path());
      }
      AddBranch(branch, name == folder.branch(), holders, context);
      seen.insert(name);
    }
    names = list();
    if (std::ranges::count(names, "main") > 0) {
      throw Unsupported("{}/branch-main: only the table itself can be the main branch", parent);
    }
    std::erase_if(names, [&](const std::string& name) { return seen.contains(name); });
  }
  return holders;
}

}  // namespace lakesift
