// The driver's side of a search: it plans from metadata, sends tasks, and merges in plan order.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "distributed/driver.h"
#include "distributed/search_tasks.h"
#include "distributed/shared_lookups.h"

namespace lakesift {

class RemoteSearch {
 public:
  // The rows of one or more tasks, which differ in their queries.
  struct Part {
    StandingPart rows;
    std::size_t shard_count = 0;
    std::string column;
    PartOutcome outcome;  // Of its first task in the last round.
  };

  // `filter` stands for `options.where.filter`. The arguments must outlive this object.
  RemoteSearch(Driver& driver, const Queries& queries, const SearchOptions& options,
               const StandingFilter& filter, bool explains);

  std::shared_ptr<arrow::Table> Run();
  // Instead of Run: fills the parts' outcomes without searching.
  void AskStrategies();

  const SearchPlan& plan() const { return plan_; }
  const Predicate& predicate() const { return predicate_; }
  std::size_t query_count() const { return query_count_; }
  std::size_t tasks_per_part() const { return tasks_per_part_; }
  const std::vector<Part>& parts() const { return parts_; }
  const std::vector<IndexSharing>& sharing() const { return sharing_; }

 private:
  using QueryNumbers = std::span<const std::size_t>;

  void Split(const StandingFilter& filter);
  PlanRequest RequestFor(std::string_view column, RowRange rows, QueryNumbers queries) const;
  // One round over all parts. Returns the merged candidates of each of `queries`.
  std::vector<Candidates> SearchParts(QueryNumbers queries, SearchGoal goal,
                                      std::optional<std::int64_t> nprobe, std::size_t pool);
  std::vector<Candidates> ProbeUntilK(QueryNumbers queries, std::size_t pool);
  std::vector<Neighbours> RefineMerged(QueryNumbers queries, std::vector<Candidates> candidates,
                                       std::size_t pool);
  std::vector<std::vector<Hit>> FindAsOneSearch();

  Driver& driver_;
  const SearchOptions& options_;
  bool batch_;
  bool explains_;
  SearchPlan plan_;
  Predicate predicate_;
  std::vector<float> normalised_;
  std::span<const float> vectors_;
  std::size_t query_count_ = 0;
  std::size_t tasks_per_part_ = 1;
  bool has_compressed_ = false;
  std::vector<RowRange> ranges_;
  std::vector<Part> parts_;  // One for each range.
  std::vector<IndexSharing> sharing_;
};

// As ExplainSearch. `prepared` is only for its report.
Report ExplainRemoteSearch(Driver& driver, const Queries& queries, const SearchOptions& options,
                           const StandingFilter& filter, const PreparedFilter* prepared,
                           bool analyze);

}  // namespace lakesift
