#include "ingest/source_files.h"

#include <arrow/util/uri.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <ranges>

#include "base/errors.h"
#include "ingest/text_stream.h"
#include "io/file_system.h"

namespace lakesift::ingest {
namespace {

using Names = std::vector<std::string>;
using Origin = FolderKey::Origin;

constexpr std::size_t kNone = std::string_view::npos;
constexpr const char* kWildcards = "*?[";
constexpr std::string_view kAnyFolders = "**";

Names SplitPath(std::string_view path) {
  Names names;
  for (const auto part : std::views::split(path, '/')) {
    std::string name(part.begin(), part.end());
    if (!name.empty() && name != ".") names.push_back(std::move(name));
  }
  return names;
}

std::optional<FolderKey> KeyOf(std::string_view folder, Origin origin) {
  const std::size_t equals = folder.find('=');
  if (equals == 0 || equals == kNone) return std::nullopt;
  FolderKey key{.name = arrow::util::UriUnescape(folder.substr(0, equals)), .origin = origin};
  // Hive and Spark write NULL the first way, and DuckDB the second.
  const std::string_view value = folder.substr(equals + 1);
  if (value != "__HIVE_DEFAULT_PARTITION__" && value != "NULL") {
    key.value = arrow::util::UriUnescape(value);
  }
  return key;
}

std::vector<FolderKey> KeysIn(const std::filesystem::path& folder) {
  std::vector<FolderKey> keys;
  Origin origin = Origin::kNamed;
  for (const std::string& name :
       SplitPath(folder.lexically_normal().string()) | std::views::reverse) {
    if (std::optional<FolderKey> key = KeyOf(name, origin)) {
      keys.insert(keys.begin(), *std::move(key));
    } else {
      origin = Origin::kFurtherUp;
    }
  }
  return keys;
}

bool IsHidden(std::string_view name) {
  return name.starts_with('.') || (name.starts_with('_') && name.find('=') == kNone);
}

// The marker files of Spark and Hadoop jobs, which a shell's `*` picks up with the data.
bool IsJobMarker(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name == "_SUCCESS" || name == "_metadata" || name == "_common_metadata" ||
         name == "_temporary" || name.starts_with("_started_") || name.starts_with("_committed_");
}

bool Exists(const Location& location) {
  return location.file_system->Stat(location.path).has_value();
}

bool IsFolder(const Location& location) {
  std::error_code ignored;
  if (!location.file_system->is_remote()) {
    return std::filesystem::is_directory(location.path, ignored);
  }
  return !Exists(location) && !location.file_system->List(location.path).empty();
}

// Also true for a compressed file with no content, as Spark and Hadoop jobs leave.
bool IsEmpty(const std::string& path, std::int64_t size) {
  constexpr std::int64_t kMaxEmptyArchiveBytes = 256;  // A gzip header may hold the file's name.
  if (size == 0) return true;
  const bool compressed = path.ends_with(".gz") || path.ends_with(".zst") || path.ends_with(".bz2");
  // Latin-1 takes any bytes.
  return compressed && size <= kMaxEmptyArchiveBytes &&
         TextStream({.path = path, .encoding = "latin1"}).Peek() == TextStream::kEnd;
}

// The data files of a table format include rows that were deleted or rewritten.
void RefuseTable(const std::string& folder, const Names& names) {
  const auto has = [&](const char* name) { return std::ranges::count(names, name) > 0; };
  if (has("_delta_log") || has(".hoodie") || (has("snapshot") && has("manifest"))) {
    throw InvalidArgument(
        "{} holds a Delta, Hudi or Paimon table, whose files may have deleted rows; export its "
        "rows with the engine that wrote it",
        folder);
  }
}

// Collects the files under one folder.
class Walker {
 public:
  Walker(std::shared_ptr<FileSystem> file_system, Context& context)
      : file_system_(std::move(file_system)), context_(context) {}

  // Adds what `pattern` matches under `folder`, or everything if it is empty.
  void Visit(const SourceFile& folder, std::span<const std::string> pattern) {
    context_.CheckCancelled();
    const bool any_depth = pattern.empty() || pattern[0] == kAnyFolders;
    if (any_depth && !pattern.empty()) {
      Visit(folder, pattern.subspan(1));
      if (pattern.size() == 1) return;
    }
    const Names names = file_system_->List(folder.path);
    const std::size_t found_before = found.size();
    for (const std::string& name : names) {
      // A hidden name must be asked for by its first character.
      if (IsHidden(name) && (any_depth || pattern[0][0] != name[0])) continue;
      if (!any_depth && fnmatch(pattern[0].c_str(), name.c_str(), 0) != 0) continue;
      VisitEntry(folder, name, any_depth ? pattern : pattern.subspan(1));
    }
    if (found.size() > found_before) RefuseTable(folder.path, names);
  }

  std::map<std::string, std::vector<FolderKey>> found;  // By path.

 private:
  void VisitEntry(SourceFile entry, const std::string& name, std::span<const std::string> pattern) {
    entry.path += "/" + name;
    if (IsFolder({file_system_, entry.path})) {
      if (auto key = KeyOf(name, Origin::kListed)) entry.keys.push_back(*std::move(key));
      Visit(entry, pattern);
    } else if (pattern.empty()) {
      // A broken link is kept, so that opening it reports it.
      const std::optional<FileVersion> file = file_system_->Stat(entry.path);
      if (file && IsEmpty(entry.path, file->size)) return;
      found.emplace(std::move(entry.path), std::move(entry.keys));
    }
  }

  std::shared_ptr<FileSystem> file_system_;
  Context& context_;
};

// The part of `path` before the name that has the character at `position`.
std::string FolderBefore(const std::string& path, std::size_t position) {
  return path.substr(0, path.rfind('/', position) + 1);
}

void AddFiles(const std::string& path, std::vector<SourceFile>& files, Context& context) {
  const Location location = Locate(path);
  const std::size_t wildcard = path.find_first_of(kWildcards);
  const bool is_folder = IsFolder(location);
  if (!is_folder && (wildcard == kNone || Exists(location))) {
    files.push_back({path, KeysIn(FolderBefore(path, kNone))});
    return;
  }
  const std::string folder = is_folder ? path : FolderBefore(path, wildcard);
  const Location root = Locate(folder.empty() ? "." : folder);
  Walker walker(root.file_system, context);
  walker.Visit({root.path, KeysIn(folder)}, SplitPath(path.substr(folder.size())));
  if (walker.found.empty()) {
    throw NotFound("{} {} no file with data", path, is_folder ? "holds" : "matches");
  }
  for (auto& [file, keys] : walker.found) files.push_back({file, std::move(keys)});
}

}  // namespace

std::vector<SourceFile> FindSourceFiles(std::span<const std::string> paths, Context& context) {
  const bool only_markers = std::ranges::all_of(paths, IsJobMarker);
  std::vector<SourceFile> files;
  for (const std::string& path : paths) {
    if (only_markers || !IsJobMarker(path)) AddFiles(path, files, context);
  }
  return files;
}

}  // namespace lakesift::ingest
