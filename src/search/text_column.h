// A text column of one snapshot: which full-text index file answers for which rows.
//
// BM25 weighs a word by how rare it is, and each file counts that for itself, as in Paimon. A few
// rows say little about that. So the *raw* rows, which are those that no file answers for and
// those of files that are tiny beside the largest, are searched as part of the largest file.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "table/table_snapshot.h"
#include "text/text_options.h"

namespace lakesift {

bool IsTextIndexOf(const Field& field, const IndexEntry& entry);

// The named column, or else the only one with a full-text index, or else the only one of text.
// Throws kInvalidArgument.
const Field& ChooseTextField(const Schema& schema, std::span<const IndexEntry> indexes,
                             const std::optional<std::string>& name);

struct TextShard {
  File file;
  RowRange range;
  RowSet served;  // The rows that it answers for: fresh in it, and served by no other.
};

struct TextColumn {
  static constexpr bool kProtected = true;

  // Of `options`, `use_indexes` and `indexed_only` count. It is made once for each snapshot, nearly
  // always from metadata alone.
  static std::shared_ptr<const TextColumn> Of(const TableSnapshot& snapshot, const Field& field,
                                              const SearchOptions& options, Context& context);

  std::size_t bytes() const;

  Field field;
  CacheOwner id;
  std::vector<TextShard> shards;       // The largest first.
  RowSet raw;                          // Stored rows, deleted or not.
  TextOptions options;                 // For the raw rows, if there is no shard.
  RowSet covered;                      // The rows that any file is fresh for, even a tiny one.
  std::vector<std::string> set_aside;  // Files that are not used: "<file name>: <reason>"
};

}  // namespace lakesift
