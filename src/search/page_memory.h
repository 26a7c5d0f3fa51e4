// Remembers the pages that were given while an index was not yet in its final state.
//
// A page works the earlier ones out again. But a search may find other rows once codes have been
// derived for an index, or a remote one has been loaded. So what was given before then is kept in
// the cache, for later pages to leave out. It only orders rows that a search has just found, and
// never supplies one.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "search/part_search.h"

namespace lakesift {

// A row's id, or a hash of a group's key.
using RankKey = std::uint64_t;

// For one call.
class PageMemory {
 public:
  // The arguments outlive it.
  PageMemory(const TableSnapshot& snapshot, std::span<const RouteBatch> routes, Fusion fusion)
      : snapshot_(snapshot), routes_(routes), fusion_(fusion) {}

  // A search of this call may find other rows later.
  void NoteProvisional() { is_provisional_ = true; }
  // Whether Recall or Update could have any effect.
  bool is_in_use() const;

  // The keys that the query's earlier pages had, in the order of their ranks. Mostly there are
  // none.
  std::vector<RankKey> Recall(std::size_t query);
  // Takes the keys of all ranks up to the end of this call's page.
  void Update(std::size_t query, std::vector<RankKey> keys);

 private:
  CacheKey KeyOf(std::size_t query);

  const TableSnapshot& snapshot_;
  std::span<const RouteBatch> routes_;
  Fusion fusion_;
  bool is_provisional_ = false;
  std::int64_t bytes_kept_ = 0;
  std::optional<CacheOwner> search_id_;  // Of all that the queries share.
};

}  // namespace lakesift
