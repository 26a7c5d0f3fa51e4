// Retrieves and refines in rounds, until each query has its neighbours.
#pragma once

#include <cstdint>
#include <vector>

#include "search/candidates.h"
#include "search/plan.h"
#include "search/refine.h"

namespace lakesift {

struct Round {
  std::size_t pool = 0;  // The estimated candidates to keep for each query.
  // With `nprobe`. A round whose ranks begin above 0 adds to an earlier one, so it skips raw rows.
  ListRanks lists;
};

// What the rounds are run on: one part in this process, or all parts on workers.
class Retriever {
 public:
  // How much there is to find.
  struct Extent {
    std::int64_t allowed_rows = 0;
    std::size_t most_lists = 0;  // Of any one shard.
  };

  virtual ~Retriever() = default;

  // Each gives one result for each query.
  virtual std::vector<Candidates> Retrieve(QueryBatch queries, const Round& round) = 0;
  virtual std::vector<Neighbours> Refine(QueryBatch queries, std::vector<Candidates> candidates,
                                         std::size_t pool) = 0;

  // Known once Retrieve has run.
  virtual Extent extent() const = 0;
  // Whether every round ranks the lists alike, so that one can go on where the last ended. Workers
  // may not, since their CPUs can order near ties differently.
  virtual bool can_resume() const { return false; }
};

// Each query's best rows, all in `exact`. There are further rounds for the queries that `nprobe`
// leaves short of k rows, and for those whose pool proves too small.
std::vector<Candidates> FindNeighbours(const SearchPlan& plan, QueryBatch queries,
                                       Retriever& retriever);

}  // namespace lakesift
