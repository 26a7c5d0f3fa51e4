#include "table/companion_files.h"

#include <algorithm>
#include "base/text.h"
#include "format/manifest.h"

namespace lakesift {
namespace {

std::string NamePrefix(int field_id) { return fmt::format("{}-{}-", kCompanionType, field_id); }

}  // namespace

std::vector<CompanionFile> FindCompanions(const TableSnapshot& snapshot, const Field& field) {
  return FindCompanions(snapshot.folder(), snapshot.index_entries(), field);
}

std::vector<CompanionFile> FindCompanions(const TableFolder& folder,
                                          std::span<const IndexEntry> entries, const Field& field) {
  std::vector<CompanionFile> companions;
  for (const IndexEntry& entry : entries) {
    if (entry.index_type != kCompanionType || !IsCompanionOf(entry.file_name, field.id)) continue;
    // A row takes up to 40 bytes, and 5 bits a dimension.
    const std::int64_t row_bytes = entry.file_size / std::max<std::int64_t>(entry.row_count, 1);
    companions.push_back(
        {folder.IndexFileOf(entry), entry.file_name,
         static_cast<std::size_t>((std::max<std::int64_t>(row_bytes, 40) - 40) / 5 * 8)});
  }
  return companions;
}

std::string NewCompanionName(int field_id) { return NamePrefix(field_id) + NewUuid() + ".index"; }

bool IsCompanionOf(std::string_view name, int field_id) {
  return name.starts_with(NamePrefix(field_id));
}

}  // namespace lakesift
