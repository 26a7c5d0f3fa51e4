// A journal has the JSON of snapshots or tags that are about to be removed. It lets a later expiry
// find the files that only they used, if the one that removed them was killed or was a DropTag.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "maintenance/holders.h"
#include "table/table_folder.h"

namespace lakesift {

// In the table's own folder, whatever the branch.
inline constexpr std::string_view kJournalFolder = "lakesift/retired";

struct Journal {
  std::string path;
  std::vector<Holder> retired;  // Any of them may still exist.
  std::string damage;           // Why it cannot be used; else empty.
};

// Durably, under a new name, which it returns as a path.
std::string WriteJournal(const TableFolder& folder, std::span<const Holder> retired);

std::vector<Journal> ReadJournals(const TableFolder& folder);

}  // namespace lakesift
