#include "ivf/cell_scan.h"

#include <algorithm>
#include <numeric>

#include "base/scratch.h"
#include "io/thread_pool.h"

namespace lakesift {

CellScan::CellScan(const CellSet& cells, std::span<const IndexQuery> queries, Context& context)
    : cells_(cells),
      queries_(queries),
      floats_fit_cache_(FloatsFitCache(cells.file_bytes)),
      context_(context),
      visits_(queries.size()),
      prepared_(cells.compressed_shards > 0 ? queries.size() * cells.shards.size() : 0) {}

void CellScan::VisitAll() {
  visitors_.resize(queries_.size());
  std::iota(visitors_.begin(), visitors_.end(), 0);
  for (std::uint32_t cell = 0; cell < cells_.cell_count; ++cell) AddWork(cell, 0, visitors_.size());
  RunWork(0);
}

void CellScan::VisitNext(std::uint32_t round) {
  if (queries_.size() == 1) {
    visitors_.assign(1, 0);
    for (const std::uint32_t cell : visits_[0].next_cells) AddWork(cell, 0, 1);
  } else {
    // A counting sort of the visits by cell.
    std::vector<std::uint32_t> ends(cells_.cell_count + 1);
    for (const QueryVisits& query : visits_) {
      for (const std::uint32_t cell : query.next_cells) ++ends[cell + 1];
    }
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    visitors_.resize(ends.back());
    for (std::uint32_t cell = 0; cell < cells_.cell_count; ++cell) {
      if (ends[cell + 1] > ends[cell]) AddWork(cell, ends[cell], ends[cell + 1] - ends[cell]);
    }
    for (std::uint32_t q = 0; q < queries_.size(); ++q) {
      for (const std::uint32_t cell : visits_[q].next_cells) visitors_[ends[cell]++] = q;
    }
  }
  RunWork(round);
}

void CellScan::AddWork(std::uint32_t cell, std::size_t first_visitor, std::size_t visitor_count) {
  const CentroidGroup& group = cells_.GroupOf(cell);
  for (const std::uint32_t shard : group.shards) {
    const ShardView& view = cells_.shards[shard];
    for (const std::uint32_t list : view.file().ListsAround(cell - group.first_cell)) {
      view.ForEachBlock(list, [&](ListBlock block) {
        work_.push_back({shard, block, static_cast<std::uint32_t>(first_visitor),
                         static_cast<std::uint32_t>(visitor_count)});
      });
    }
  }
}

void CellScan::RunWork(std::uint32_t round) {
  // Enough parts to keep the threads even, and few enough that taking one costs nothing.
  constexpr std::size_t kPartsPerThread = 32;
  // A part's remote reads would come one after another.
  ParallelForEach(work_.size(),
                  cells_.is_remote ? 1 : 1 + work_.size() / (kPartsPerThread * ThreadCount()),
                  [&](std::size_t i) { ScanBlock(work_[i], round); });

  std::int64_t lists = 0;
  std::int64_t rows = 0;
  // Neighbouring blocks often have the same visitors, so their rows are added up first.
  std::int64_t rows_of_run = 0;
  for (std::size_t i = 0; i < work_.size(); ++i) {
    const Work& work = work_[i];
    const Work* next = i + 1 < work_.size() ? &work_[i + 1] : nullptr;
    const bool ends_list =
        next == nullptr || next->shard != work.shard || next->block.list != work.block.list;
    lists += ends_list ? work.visitor_count : 0;
    rows += static_cast<std::int64_t>(work.allowed) * work.visitor_count;
    rows_of_run += static_cast<std::int64_t>(work.allowed);
    if (next != nullptr && next->first_visitor == work.first_visitor) continue;
    for (const std::uint32_t q :
         std::span(visitors_).subspan(work.first_visitor, work.visitor_count)) {
      visits_[q].rows_seen += rows_of_run;
    }
    rows_of_run = 0;
  }
  context_.counters.lists_probed += lists;
  context_.counters.index_rows_scored += rows;
  work_.clear();
}

void CellScan::ScanBlock(Work& work, std::uint32_t round) {
  const ShardView& shard = cells_.shards[work.shard];
  const IvfCodec* codec = shard.file().codec();
  const std::uint32_t* visitors = &visitors_[work.first_visitor];
  thread_local Scratch<BlockQuery> scratch;
  const std::span block_queries(scratch.Get(work.visitor_count), work.visitor_count);
  for (std::size_t i = 0; i < block_queries.size(); ++i) {
    const IndexQuery& query = queries_[visitors[i]];
    block_queries[i] = {query.vector, codec != nullptr ? query.estimates : query.exact};
    if (codec == nullptr) continue;
    PreparedQuery& prepared = prepared_[visitors[i] * cells_.shards.size() + work.shard];
    std::call_once(prepared.once, [&] {
      prepared.query = codec->Prepare({query.vector, shard.file().dimension()});
    });
    block_queries[i].prepared = prepared.query.get();
  }
  work.allowed = shard.Scan(work.block, block_queries, round, floats_fit_cache_, context_);
}

}  // namespace lakesift
