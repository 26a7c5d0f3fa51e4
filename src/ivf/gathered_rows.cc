#include "ivf/gathered_rows.h"

#include <algorithm>

#include "io/thread_pool.h"

namespace lakesift {

GatheredRows::GatheredRows(const CellSet& cells, Context& context)
    : metric_(cells.shards.front().file().metric()),
      dimension_(cells.shards.front().file().dimension()) {
  struct Piece {
    const ShardView* shard;
    ListBlock block;
    PickedRows rows;
  };
  std::vector<Piece> pieces;
  for (const ShardView& shard : cells.shards) {
    for (std::uint32_t list = 0; list < shard.file().list_count(); ++list) {
      shard.ForEachBlock(list, [&](ListBlock block) { pieces.push_back({&shard, block, {}}); });
    }
  }
  constexpr std::size_t kPiecesPerStep = 8;  // Most hold only a row or two.
  ParallelForEach(pieces.size(), cells.is_remote ? 1 : kPiecesPerStep, [&](std::size_t i) {
    pieces[i].rows = pieces[i].shard->CopyAllowed(pieces[i].block, context);
  });

  // Large enough to outweigh a block's set-up, and small enough to share among threads.
  constexpr std::size_t kBlockCodeBytes = 256 << 10;
  constexpr std::size_t kFewestBlockRows = 64;
  const std::size_t block_rows =
      std::max(kFewestBlockRows, kBlockCodeBytes / (dimension_ + 2 * sizeof(float)));
  for (Piece& piece : pieces) {
    const PickedRows rows = std::move(piece.rows);
    if (rows.ids.empty()) continue;
    // A block takes rows of several shards, as far as its ids reach.
    const RowRange range = piece.shard->range();
    if (blocks_.empty() || blocks_.back().ids.size() >= block_rows ||
        range.begin < blocks_.back().range.begin ||
        range.end - blocks_.back().range.begin > IvfFile::kMaxRows) {
      blocks_.push_back({range});
    }
    Block& block = blocks_.back();
    block.range.end = std::max(block.range.end, range.end);
    for (const LocalId id : rows.ids) block.ids.push_back(block.range.LocalIdOf(range.At(id)));
    block.values.insert(block.values.end(), rows.values.begin(), rows.values.end());
  }
  ParallelFor(blocks_.size(), [&](std::size_t i) {
    Block& block = blocks_[i];
    block.values.shrink_to_fit();
    block.codes = std::make_shared<const ByteCodes>(
        ByteCodes::Encode(metric_, {block.values.data(), dimension_, block.ids.size()}));
  });
}

void GatheredRows::Scan(std::span<const IndexQuery> queries, Context& context) const {
  const std::vector<BlockQuery> exact = ExactQueries(queries);
  // A batch is split by query, which keeps each query's limit on one thread. One query is split by
  // block.
  constexpr std::size_t kQueriesAtOnce = 32;
  const std::size_t parts = (queries.size() + kQueriesAtOnce - 1) / kQueriesAtOnce;
  ParallelForEach(parts * blocks_.size(), parts > 1 ? blocks_.size() : 1, [&](std::size_t i) {
    const Block& block = blocks_[i % blocks_.size()];
    const std::size_t first = i / blocks_.size() * kQueriesAtOnce;
    VectorsInMemory vectors(metric_, {block.values.data(), dimension_, block.ids.size()},
                            block.codes);
    ScoreBlock(vectors, {block.range, block.ids, nullptr, block.ids.size()},
               std::span(exact).subspan(first, std::min(kQueriesAtOnce, queries.size() - first)),
               context);
  });
  std::size_t rows = 0;
  for (const Block& block : blocks_) rows += block.ids.size();
  context.counters.index_rows_scored += static_cast<std::int64_t>(rows * queries.size());
}

std::size_t GatheredRows::bytes() const {
  std::size_t total = 0;
  for (const Block& block : blocks_)
    total +=
        block.ids.size() * (sizeof(LocalId) + dimension_ * sizeof(float)) + block.codes->bytes();
  return total;
}

}  // namespace lakesift
