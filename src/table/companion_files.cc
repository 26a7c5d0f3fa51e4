#include "table/companion_files.h"

#include "base/text.h"
#include "format/manifest.h"

namespace lakesift {
namespace {

std::string NamePrefix(int field_id) { return fmt::format("{}-{}-", kCompanionType, field_id); }

}  // namespace

std::vector<CompanionFile> FindCompanions(const TableSnapshot& snapshot, const Field& field) {
  std::vector<CompanionFile> companions;
  for (const IndexEntry& entry : snapshot.index_entries()) {
    if (entry.index_type != kCompanionType || !IsCompanionOf(entry.file_name, field.id)) continue;
    companions.push_back(
        {snapshot.folder().FileAt("index/" + entry.file_name, entry.file_size, entry.external_path),
         entry.file_name});
  }
  return companions;
}

std::string NewCompanionName(int field_id) { return NamePrefix(field_id) + NewUuid() + ".index"; }

bool IsCompanionOf(std::string_view name, int field_id) {
  return name.starts_with(NamePrefix(field_id));
}

}  // namespace lakesift
