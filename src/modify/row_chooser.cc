#include "modify/row_chooser.h"

#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/row_ranges.h"
#include "format/manifest.h"

namespace lakesift {
namespace {

// A group's version changes with its files, its deletion vector or the schema.
std::map<RowRange, CacheOwner> GroupVersions(const TableSnapshot& snapshot) {
  std::unordered_map<std::string_view, std::string_view> deletion_files;
  for (const IndexEntry& entry : snapshot.index_entries()) {
    if (!entry.deletion_vectors) continue;
    for (const DeletionVectorMeta& vector : *entry.deletion_vectors)
      deletion_files[vector.data_file_name] = entry.file_name;
  }
  std::map<RowRange, CacheOwner> versions;
  for (const FileGroup& group : snapshot.groups()) {
    CacheOwner version =
        CacheOwner().With(snapshot.schema().id).With(deletion_files[group.anchor->name]);
    for (const auto& file : group.files) version = version.With(file->file.id());
    versions.emplace_hint(versions.end(), group.rows, version);
  }
  return versions;
}

}  // namespace

const RowSet& RowChooser::On(const TableSnapshot& snapshot) {
  std::map<RowRange, CacheOwner> versions = GroupVersions(snapshot);
  std::vector<RowRange> ranges;
  for (const auto& [rows, version] : versions) {
    const auto before = versions_.find(rows);
    if (before != versions_.end() && before->second == version) AppendRange(ranges, rows);
  }
  const RowSet unchanged = RowsOfRanges(ranges);
  rows_ = (rows_ & unchanged) | choose_(snapshot, snapshot.stored_rows() - unchanged);
  versions_ = std::move(versions);
  return rows_;
}

}  // namespace lakesift
