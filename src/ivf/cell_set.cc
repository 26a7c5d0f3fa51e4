#include "ivf/cell_set.h"

#include <algorithm>
#include <map>
#include <optional>

#include "base/errors.h"
#include "io/thread_pool.h"

namespace lakesift {
namespace {

// Laying an allow-list out by slot costs a step for each allowed row. Looking ids up during a scan
// costs a cheaper step for each scanned row. So the layout pays if at most one row in this many is
// allowed, for one search and for many.
constexpr std::int64_t kOneSearchSparsity = 32;
constexpr std::int64_t kReusedSparsity = 2;

// With no more allowed rows than this in all, a request for each is quickly done.
constexpr std::int64_t kMostSingleRows = 4096;

// Gives a remote shard the view that reads least. One by slot reads the ids of all its lists.
void OpenRemote(std::shared_ptr<const IvfFile> file, const ShardEntry& entry, const RowSet& rows,
                std::int64_t count, const IndexParams& params, Reuse reuse,
                std::optional<ShardView>& view, Context& context) {
  const bool is_sparse = count * kOneSearchSparsity <= entry.range.size();
  ListReads reads = 2 * count >= entry.range.size() ? ListReads::kWhole : ListReads::kIdsFirst;
  bool by_slot = false;
  // A search of a DiskANN file visits all its lists.
  if (file->is_diskann() || params.nprobe >= file->list_count()) {
    reads = ListReads::kWhole;
    by_slot = is_sparse;
  } else if (!params.nprobe && is_sparse && rows.size() <= kMostSingleRows) {
    reads = ListReads::kSingleRows;
    by_slot = true;
  } else if (!params.nprobe) {
    by_slot = reuse != Reuse::kNone && reads == ListReads::kIdsFirst;
  }
  view.emplace(std::move(file), entry.range, rows, by_slot, context, reads);
}

CellSet GroupByCentroids(std::vector<std::optional<ShardView>> shards) {
  CellSet cells;
  cells.shards.reserve(shards.size());
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::size_t> group_numbers;
  for (std::optional<ShardView>& shard : shards) {
    if (!shard) continue;
    const IvfFile& file = shard->file();
    const CacheOwner& id = file.centroids_id();
    const auto [number, is_new] = group_numbers.try_emplace({id.high, id.low}, cells.groups.size());
    if (is_new) {
      cells.groups.push_back({file.centroids(), id, cells.cell_count, {}});
      cells.cell_count += static_cast<std::uint32_t>(file.centroids().count);
    }
    cells.groups[number->second].shards.push_back(static_cast<std::uint32_t>(cells.shards.size()));
    cells.compressed_shards += file.codec() != nullptr ? 1 : 0;
    cells.has_diskann = cells.has_diskann || file.is_diskann();
    cells.is_remote = cells.is_remote || file.file().is_remote();
    cells.rows += shard->range().size();
    cells.file_bytes += file.file().size();
    cells.shards.push_back(std::move(*shard));
  }
  return cells;
}

}  // namespace

CellSet CellSet::Open(const ShardList& shards, const IndexParams& params, const RowSet& allowed,
                      Reuse reuse, Context& context) {
  const std::vector<ShardEntry>& entries = shards.entries;
  const std::int64_t sparsity = reuse == Reuse::kNone ? kOneSearchSparsity : kReusedSparsity;
  std::vector<std::optional<ShardView>> opened(entries.size());
  std::vector<std::int64_t> counts(entries.size());
  ParallelFor(entries.size(), [&](std::size_t i) {
    const ShardEntry& entry = entries[i];
    if (!params.Uses(entry)) return;
    const RowSet narrowed = entry.serves_whole_range ? RowSet() : allowed & entry.served;
    const RowSet& rows = entry.serves_whole_range ? allowed : narrowed;
    counts[i] = rows.CountIn(entry.range);
    if (counts[i] == 0) return;
    auto file = IvfFile::Open(entry.file, entry.range.size(), context, entry.summary);
    // A worker has the entry from a task, and not from the file's own header.
    if (file->dimension() != params.dimension || file->metric() != entry.metric ||
        (file->codec() != nullptr) != entry.compressed) {
      throw Corrupt("{} is not the index that the search was planned with", entry.file.path());
    }
    if (counts[i] == entry.range.size()) {
      opened[i].emplace(std::move(file), entry.range);
    } else if (entry.file.is_remote()) {
      OpenRemote(std::move(file), entry, rows, counts[i], params, reuse, opened[i], context);
    } else {
      const bool by_slot = counts[i] * sparsity <= entry.range.size();
      opened[i].emplace(std::move(file), entry.range, rows, by_slot, context);
    }
  });

  CellSet cells = GroupByCentroids(std::move(opened));
  cells.reuse = reuse;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    cells.allowed_rows += counts[i];
    cells.skipped_shards += counts[i] == 0 && params.Uses(entries[i]) ? 1 : 0;
  }
  return cells;
}

const CentroidGroup& CellSet::GroupOf(std::uint32_t cell) const {
  return *(std::ranges::upper_bound(groups, cell, {}, &CentroidGroup::first_cell) - 1);
}

bool FloatsFitCache(std::int64_t file_bytes) {
  return file_bytes + file_bytes / 4 <= Cache::Global().capacity();
}

std::size_t CellSet::bytes() const {
  std::size_t total = groups.size() * sizeof(CentroidGroup);
  for (const ShardView& shard : shards) total += sizeof(shard) + shard.bytes();
  return total;
}

}  // namespace lakesift
