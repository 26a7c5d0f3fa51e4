// Where the allowed rows of a search by text lie: which of them each of the column's readers has.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "filter/where.h"
#include "search/text_column.h"
#include "text/text_reader.h"

namespace lakesift {

// Immutable, and shared by all queries of a batch and all threads.
struct TextScope {
  struct Target {
    std::size_t reader = 0;  // For OpenTextReader.
    TextRows allowed;
    std::string filter;  // The same, encoded.
    bool allows_nearly_all = false;
  };

  static TextScope Make(const TextColumn& column, const RowSet& allowed);
  // The scope of a prepared filter, or of all live rows if that is null. It is cached.
  static std::shared_ptr<const TextScope> Cached(const TableSnapshot& snapshot,
                                                 const TextColumn& column,
                                                 const PreparedFilter* prepared, Context& context);

  std::size_t bytes() const;

  std::vector<Target> targets;  // Those that have an allowed row.
  std::int64_t allowed_rows = 0;
};

}  // namespace lakesift
