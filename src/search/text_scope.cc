#include "search/text_scope.h"

#include <algorithm>
#include <utility>

namespace lakesift {

TextScope TextScope::Make(const TextColumn& column, const RowSet& allowed) {
  constexpr std::int64_t kRowsPerRefusedRow = 10;  // Of what counts as nearly all.
  TextScope scope;
  for (std::size_t number = 0; number < std::max<std::size_t>(column.shards.size(), 1); ++number) {
    Target target{number};
    std::int64_t all_rows = 0;
    if (!column.shards.empty()) {
      const TextShard& shard = column.shards[number];
      target.allowed.of_file = allowed & shard.served;
      target.allowed.file_origin = shard.range.begin;
      all_rows += shard.range.size();
    }
    if (number == 0) {
      target.allowed.raw = allowed & column.raw;
      all_rows += column.raw.size();
    }
    const std::int64_t rows = target.allowed.size();
    if (rows == 0) continue;
    target.filter = target.allowed.Encode();
    target.allows_nearly_all = all_rows - rows <= all_rows / kRowsPerRefusedRow;
    scope.allowed_rows += rows;
    scope.targets.push_back(std::move(target));
  }
  return scope;
}

std::shared_ptr<const TextScope> TextScope::Cached(const TableSnapshot& snapshot,
                                                   const TextColumn& column,
                                                   const PreparedFilter* prepared,
                                                   Context& context) {
  const CacheKey key{prepared != nullptr ? column.id.With(prepared->id) : column.id};
  return Cache::Global().GetOrLoad<TextScope>(key, context, [&] {
    if (prepared != nullptr) return Make(column, prepared->rows);
    return Make(column, snapshot.LiveRows(snapshot.stored_rows(), context));
  });
}

std::size_t TextScope::bytes() const {
  std::size_t total = 0;
  for (const auto& [reader, allowed, filter, nearly_all] : targets)
    total += sizeof(Target) + allowed.of_file.bytes() + allowed.raw.bytes() + filter.size();
  return total;
}

}  // namespace lakesift
