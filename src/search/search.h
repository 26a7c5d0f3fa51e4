// The search pipeline. Its caller pins a snapshot. It then plans, searches the snapshot's parts
// (filter, retrieve, refine: see part_search.h), scores the hits, and fetches their columns.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "lakesift/report.h"
#include "search/fetch.h"
#include "search/part_search.h"

namespace lakesift {

struct SearchTrace;

// Where one call's stages run: in this process, or on an executor's workers.
class SearchRunner {
 public:
  SearchRunner(const TableSnapshot& snapshot, Context& context)
      : snapshot_(snapshot), context_(context) {}
  virtual ~SearchRunner() = default;

  const TableSnapshot& snapshot() const { return snapshot_; }
  Context& context() const { return context_; }
  StageClock& clock() { return clock_; }

  virtual std::shared_ptr<const VectorColumn> OpenColumn(const Field& field) = 0;
  // As SearchPart, for all of the snapshot's rows. The goal is not kCandidates.
  virtual PartResult SearchParts(const SearchPlan& plan, QueryVectors queries,
                                 const PartRequest& request) = 0;
  // As TakeColumns. It is the last stage.
  virtual arrow::ChunkedArrayVector Fetch(std::span<const Field* const> fields,
                                          std::span<const RowId> rows) = 0;
  // For explain: adds what only this runner knows.
  virtual void Complete(SearchTrace& trace) = 0;

 private:
  const TableSnapshot& snapshot_;
  Context& context_;
  StageClock clock_;
};

std::shared_ptr<arrow::Table> Search(SearchRunner& runner, const Queries& queries,
                                     const SearchOptions& options);

// Runs the search only with `analyze`.
Report ExplainSearch(SearchRunner& runner, const Queries& queries, const SearchOptions& options,
                     bool analyze);

}  // namespace lakesift
