// An index of a primary-key table names the data files that it covers, and numbers their rows end
// to end from 0. This finds those rows in a snapshot.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "format/manifest.h"
#include "table/table_snapshot.h"

namespace lakesift {

class IndexedFiles {
 public:
  explicit IndexedFiles(const TableSnapshot& snapshot);

  struct Place {
    const FileGroup* in_bucket = nullptr;  // Any group of the index's bucket.
    RowRange rows;                         // Empty if the index is set aside.
    std::string set_aside_reason;
  };

  // The entry has a global index. Nothing if its bucket has no files.
  std::optional<Place> Find(const IndexEntry& entry) const;

 private:
  const TableSnapshot& snapshot_;
  std::unordered_map<std::string_view, const FileGroup*> groups_;  // By their file's name.
};

}  // namespace lakesift
