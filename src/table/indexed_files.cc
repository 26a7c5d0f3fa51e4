#include "table/indexed_files.h"

#include <algorithm>
#include <vector>

#include "format/source_files.h"

namespace lakesift {

IndexedFiles::IndexedFiles(const TableSnapshot& snapshot) : snapshot_(snapshot) {
  for (const FileGroup& group : snapshot.groups()) groups_[group.anchor->name] = &group;
}

std::optional<IndexedFiles::Place> IndexedFiles::Find(const IndexEntry& entry) const {
  const auto set_aside = [&](std::string reason) -> std::optional<Place> {
    const auto group = std::ranges::find_if(snapshot_.groups(), [&](const FileGroup& one) {
      return one.anchor->entry->bucket == entry.bucket &&
             one.anchor->entry->partition == entry.partition;
    });
    if (group == snapshot_.groups().end()) return std::nullopt;
    return Place{.in_bucket = &*group, .set_aside_reason = std::move(reason)};
  };
  const std::optional<std::string>& meta = entry.global_index->source_meta;
  const std::vector<IndexedFile> sources = DecodeSourceFiles(meta ? *meta : std::string_view());
  if (sources.empty()) return set_aside("its list of data files is of an unknown layout");

  Place place;
  for (const IndexedFile& source : sources) {
    const auto found = groups_.find(source.name);
    if (found == groups_.end())
      return set_aside(fmt::format("stale: the table no longer has {:?}", source.name));
    const RowRange rows = found->second->rows;
    if (rows.size() != source.rows)
      return set_aside(fmt::format("it has the wrong row count for {}", source.name));
    if (place.in_bucket == nullptr) place = {found->second, {rows.begin, rows.begin}};
    if (rows.begin != place.rows.end) return set_aside("stale: its level has other files now");
    place.rows.end = rows.end;
  }
  if (entry.global_index->rows != RowRange{RowId{0}, RowId{place.rows.size()}})
    return set_aside("its range is not that of its data files");
  return place;
}

}  // namespace lakesift
