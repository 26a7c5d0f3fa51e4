#include "vector/vector_index.h"

#include <utility>

namespace lakesift {

void ShardList::Add(ShardEntry shard) {
  id = id.With(shard.file.id()).With(static_cast<std::uint64_t>(shard.range.begin.value));
  served |= shard.served;
  rows += shard.range.size();
  file_bytes += shard.file.size();
  entries.push_back(std::move(shard));
}

std::size_t ShardList::bytes() const {
  std::size_t total = served.bytes();
  for (const File& file : companions) total += sizeof(file) + file.path().size();
  for (const ShardEntry& shard : entries)
    total += sizeof(shard) + shard.file.path().size() + shard.served.bytes();
  return total;
}

std::vector<BlockQuery> ExactQueries(std::span<const IndexQuery> queries) {
  std::vector<BlockQuery> exact;
  exact.reserve(queries.size());
  for (const IndexQuery& query : queries) exact.push_back({query.vector, query.exact});
  return exact;
}

}  // namespace lakesift
