// Scans cells of a scope for a batch of queries. Each block is fetched once for all the queries
// that visit it, and blocks are spread over the threads.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "search/scope.h"
#include "vector/top_k.h"

namespace lakesift {

struct QueryState {
  float limit() const { return std::min(exact.limit(), estimates.limit()); }

  TopK exact;      // From IVF-FLAT shards and raw rows.
  TopK estimates;  // From compressed shards.
  const float* vector = nullptr;
  std::vector<std::uint32_t> next_cells;
  std::int64_t rows_seen = 0;  // The allowed rows of the cells visited so far.
};

class CellScan {
 public:
  CellScan(const SearchScope& scope, std::span<QueryState> queries, Context& context);

  void VisitAll();
  // Each query visits its `next_cells`, and its new hits get `round` as their origin.
  void VisitNext(std::uint32_t round);

 private:
  // A block, and its visitors as a range of `visitors_`.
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
  void Run(Work& work, std::uint32_t round);

  const SearchScope& scope_;
  std::span<QueryState> queries_;
  bool keep_;
  Context& context_;
  std::vector<std::uint32_t> visitors_;  // Numbers of queries.
  std::vector<Work> work_;
  std::vector<PreparedQuery> prepared_;  // By query, then by shard.
};

}  // namespace lakesift
