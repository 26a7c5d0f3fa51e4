#include "vindex_use.h"

#include <cmath>

#include "companion/shard_vectors.h"
#include "harness.h"
#include "memory_files.h"
#include "vector/shard.h"
#include "vector/top_k.h"

namespace lakesift::fuzz {
namespace {

constexpr RowId kFirstRow{1000};

void Search(const ShardView& shard, const RowSet& allowed, Context& context) {
  const IvfFile& file = shard.file();
  std::vector<float> query(file.dimension(), 0.25F);
  query[0] = -1;
  if (file.metric() == Metric::kCosine) Normalize(query);
  const auto prepared = file.codec() != nullptr ? file.codec()->Prepare(query) : nullptr;
  TopK top;
  const BlockQuery probe{query.data(), &top, prepared.get()};
  // A block's second visit makes its 8-bit copy, and the third uses it.
  for (int visit = 0; visit < (prepared ? 1 : 3); ++visit) {
    top.Reset(3);
    for (std::uint32_t list = 0; list < file.list_count(); ++list) {
      shard.ForEachBlock(
          list, [&](ListBlock block) { shard.Scan(block, {&probe, 1}, 0, true, context); });
    }
    for (const Hit& hit : top.TakeSorted()) {
      LAKESIFT_CHECK(allowed.Contains(hit.row) && std::isfinite(hit.distance));
    }
  }
}

void ReadVectors(const ShardView& shard, Context& context) {
  for (std::uint32_t list = 0; list < shard.file().list_count(); ++list) {
    shard.ForEachBlock(list, [&](ListBlock block) {
      if (shard.file().codec() == nullptr) shard.CopyAllowed(block, context);
    });
  }
  const IvfFile& file = shard.file();
  const ShardEntry entry{.file = file.file(), .range = shard.range()};
  std::int64_t rows = 0;
  ReadShardVectors(
      {&entry, 1}, file.metric(), file.dimension(),
      [&](const VectorBatch& batch) { rows += std::ssize(batch.rows); }, context);
  LAKESIFT_CHECK(rows == file.vector_count());
}

}  // namespace

void UseVindexFile(ByteReader input) {
  const RowRange range{kFirstRow, kFirstRow + 1 + input.ReadLe<std::uint16_t>("a size")};
  const std::size_t way = Choose(input, 3);
  Context context;
  const auto file = IvfFile::Open(PutFile("index", AsText(input.rest())), range.size(), context);
  RowSet allowed(range);
  if (way != 0) allowed -= RowSet({kFirstRow + 2, kFirstRow + 20});
  const ShardView shard = way == 0 ? ShardView(file, range)
                                   : ShardView(file, range, allowed, /*by_slot=*/way == 2, context);
  Search(shard, allowed, context);
  ReadVectors(shard, context);
}

}  // namespace lakesift::fuzz
