// Scans cells for a batch of queries. Each block is fetched once for all the queries that visit it,
// and blocks are spread over the threads.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "ivf/cell_set.h"

namespace lakesift {

class CellScan {
 public:
  CellScan(const CellSet& cells, std::span<const IndexQuery> queries, Context& context);

  // Every query visits every cell.
  void VisitAll();
  // Each query visits its next_cells, and its new hits get `round` as their origin.
  void VisitNext(std::uint32_t round);

  // For the caller to fill. They stay as they are after a visit.
  std::vector<std::uint32_t>& next_cells(std::size_t query) { return visits_[query].next_cells; }
  // The allowed rows of the cells that the query has visited.
  std::int64_t rows_seen(std::size_t query) const { return visits_[query].rows_seen; }

 private:
  struct QueryVisits {
    std::vector<std::uint32_t> next_cells;
    std::int64_t rows_seen = 0;
  };

  // A block, and the queries that visit it as a range of `visitors_`.
  struct Work {
    std::uint32_t shard = 0;
    ListBlock block;
    std::uint32_t first_visitor = 0;
    std::uint32_t visitor_count = 0;
    std::size_t allowed = 0;
  };

  struct PreparedQuery {
    std::once_flag once;
    std::unique_ptr<IvfCodec::Query> query;
  };

  void AddWork(std::uint32_t cell, std::size_t first_visitor, std::size_t visitor_count);
  void RunWork(std::uint32_t round);
  void ScanBlock(Work& work, std::uint32_t round);

  const CellSet& cells_;
  std::span<const IndexQuery> queries_;
  bool floats_fit_cache_;
  Context& context_;
  std::vector<QueryVisits> visits_;      // By query.
  std::vector<std::uint32_t> visitors_;  // Positions in `queries_`.
  std::vector<Work> work_;
  std::vector<PreparedQuery> prepared_;  // By query, then by shard.
};

}  // namespace lakesift
