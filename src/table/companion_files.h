// lakesift's own files beside a column's vector index. Their entries in the index manifest have no
// global index, so other engines keep them and ignore them. That leaves only a file's name to tell
// its column.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "table/table_snapshot.h"

namespace lakesift {

inline constexpr std::string_view kCompanionType = "lakesift-companion";

struct CompanionFile {
  File file;
  std::string name;
  std::size_t likely_dimension = 0;  // From its size for each row.
};

// In the manifest's order.
std::vector<CompanionFile> FindCompanions(const TableSnapshot& snapshot, const Field& field);
std::vector<CompanionFile> FindCompanions(const TableFolder& folder,
                                          std::span<const IndexEntry> entries, const Field& field);

std::string NewCompanionName(int field_id);
bool IsCompanionOf(std::string_view name, int field_id);

}  // namespace lakesift
