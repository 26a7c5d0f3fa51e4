#include "search/cell_scan.h"

#include <algorithm>
#include <numeric>

#include "base/scratch.h"
#include "io/thread_pool.h"

namespace lakesift {

CellScan::CellScan(const SearchScope& scope, std::span<QueryState> queries, Context& context)
    : scope_(scope),
      queries_(queries),
      keep_(scope.FitsCache()),
      context_(context),
      prepared_(scope.compressed_shards > 0 ? queries.size() * scope.shards.size() : 0) {}

void CellScan::VisitAll() {
  visitors_.resize(queries_.size());
  std::iota(visitors_.begin(), visitors_.end(), 0);
  for (std::uint32_t cell = 0; cell < scope_.cell_count; ++cell) AddWork(cell, 0, visitors_.size());
  RunWork(0);
}

void CellScan::VisitNext(std::uint32_t round) {
  if (queries_.size() == 1) {
    visitors_.assign(1, 0);
    for (const std::uint32_t cell : queries_[0].next_cells) AddWork(cell, 0, 1);
  } else {
    // A counting sort of the visits by cell.
    std::vector<std::uint32_t> ends(scope_.cell_count + 1);
    for (const QueryState& query : queries_) {
      for (const std::uint32_t cell : query.next_cells) ++ends[cell + 1];
    }
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    visitors_.resize(ends.back());
    for (std::uint32_t cell = 0; cell < scope_.cell_count; ++cell) {
      if (ends[cell + 1] > ends[cell]) AddWork(cell, ends[cell], ends[cell + 1] - ends[cell]);
    }
    for (std::uint32_t q = 0; q < queries_.size(); ++q) {
      for (const std::uint32_t cell : queries_[q].next_cells) visitors_[ends[cell]++] = q;
    }
  }
  RunWork(round);
}

void CellScan::AddWork(std::uint32_t cell, std::size_t first_visitor, std::size_t visitor_count) {
  const CentroidGroup& group = scope_.GroupOf(cell);
  for (const std::uint32_t shard : group.shards) {
    scope_.shards[shard].ForEachBlock(cell - group.first_cell, [&](ListBlock block) {
      work_.push_back({shard, block, static_cast<std::uint32_t>(first_visitor),
                       static_cast<std::uint32_t>(visitor_count)});
    });
  }
}

void CellScan::RunWork(std::uint32_t round) {
  // Enough parts to keep the threads even, and few enough that taking one costs nothing.
  constexpr std::size_t kPartsPerThread = 32;
  ParallelForEach(work_.size(), 1 + work_.size() / (kPartsPerThread * ThreadCount()),
                  [&](std::size_t i) { Run(work_[i], round); });

  std::int64_t lists = 0;
  std::int64_t rows = 0;
  // Neighbouring blocks often have the same visitors, so credit those together.
  std::int64_t uncredited = 0;
  for (std::size_t i = 0; i < work_.size(); ++i) {
    const Work& work = work_[i];
    const Work* next = i + 1 < work_.size() ? &work_[i + 1] : nullptr;
    const bool ends_list =
        next == nullptr || next->shard != work.shard || next->block.list != work.block.list;
    lists += ends_list ? work.visitor_count : 0;
    rows += static_cast<std::int64_t>(work.allowed) * work.visitor_count;
    uncredited += static_cast<std::int64_t>(work.allowed);
    if (next != nullptr && next->first_visitor == work.first_visitor) continue;
    for (const std::uint32_t q :
         std::span(visitors_).subspan(work.first_visitor, work.visitor_count)) {
      queries_[q].rows_seen += uncredited;
    }
    uncredited = 0;
  }
  context_.counters.lists_probed += lists;
  context_.counters.index_rows_scored += rows;
  work_.clear();
}

void CellScan::Run(Work& work, std::uint32_t round) {
  const Shard& shard = scope_.shards[work.shard];
  const IvfCodec* codec = shard.file().codec();
  const std::uint32_t* visitors = &visitors_[work.first_visitor];
  thread_local Scratch<Probe> scratch;
  const std::span probes(scratch.Get(work.visitor_count), work.visitor_count);
  for (std::size_t i = 0; i < probes.size(); ++i) {
    QueryState& query = queries_[visitors[i]];
    probes[i] = {query.vector, codec != nullptr ? &query.estimates : &query.exact};
    if (codec == nullptr) continue;
    PreparedQuery& prepared = prepared_[visitors[i] * scope_.shards.size() + work.shard];
    std::call_once(prepared.once, [&] {
      prepared.query = codec->Prepare({query.vector, shard.file().dimension()});
    });
    probes[i].prepared = prepared.query.get();
  }
  work.allowed = shard.Scan(work.block, probes, round, keep_, context_);
}

}  // namespace lakesift
