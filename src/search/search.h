// The search pipeline, for a snapshot that the caller has chosen: plan, SearchPart for each part of
// the rows (filter, scope, retrieve, refine), score, fuse, fetch. Groups and pages repeat the
// middle steps.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "lakesift/report.h"
#include "search/fetch.h"
#include "search/part_search.h"

namespace lakesift {

struct SearchTrace;

// Where one call's stages run: in this process (LocalRunner), or on an executor (RemoteRunner).
class SearchRunner {
 public:
  // `prepared` tells how the call's `where.filter` was evaluated, and is null without one.
  SearchRunner(const TableSnapshot& snapshot, const FilterReport* prepared, Context& context)
      : snapshot_(snapshot), prepared_report_(prepared), context_(context) {}
  virtual ~SearchRunner() = default;

  const TableSnapshot& snapshot() const { return snapshot_; }
  const FilterReport* prepared_report() const { return prepared_report_; }
  Context& context() const { return context_; }
  StageClock& clock() { return clock_; }

  virtual std::shared_ptr<const VectorColumn> OpenColumn(const Field& field) = 0;
  // Told once of all the call's routes, before any is searched.
  virtual void PlanParts(std::span<const RouteBatch> /*routes*/) {}
  // As SearchPart, for all of the snapshot's rows. The goal is kNeighbours or kReport. The routes
  // are some of the call's, at any depth.
  virtual std::vector<PartResult> SearchParts(std::span<const RouteBatch> routes,
                                              const PartRequest& request) = 0;
  // As TakeColumns.
  virtual arrow::ChunkedArrayVector Fetch(std::span<const Field* const> fields,
                                          std::span<const RowId> rows) = 0;
  virtual void AddExecutorReport(SearchTrace& /*trace*/) {}

 private:
  const TableSnapshot& snapshot_;
  const FilterReport* prepared_report_;
  Context& context_;
  StageClock clock_;
};

std::shared_ptr<arrow::Table> Search(SearchRunner& runner, const Queries& queries,
                                     const SearchOptions& options);

// Runs the search only with `analyze`.
Report ExplainSearch(SearchRunner& runner, const Queries& queries, const SearchOptions& options,
                     bool analyze);

}  // namespace lakesift
