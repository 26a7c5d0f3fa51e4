// Narrows the lists that one query visits down to a few finalists: first by the rows' sign codes,
// then by the finer codes of those that are left.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "companion/stopping_rule.h"
#include "vector/selection.h"

namespace lakesift {

// A row that may be among the best, and has to be measured.
struct Finalist {
  float distance = 0;  // Its estimate.
  float bound = 0;     // A likely lower bound.
  ListRef list;
  LocalId id{};
  std::int64_t vector_offset = 0;
};

// The rows that a scan follows: the best `most`, but beyond `radius` only the best `fewest`.
struct FollowedRows {
  std::size_t fewest = 0;
  std::size_t most = 0;
  float radius = kNoLimit;
  std::span<const RowId> excluded;  // These never count. They ascend.
};

// It serves one query after another. What it finds does not depend on the number of threads.
class CodeScan {
 public:
  // There is a body, which may be null, and a query for each view. A row is ruled out if its
  // estimate is so many `deviations` of its error beyond the limit. With `shares_work`, long rounds
  // are spread over the threads.
  CodeScan(std::span<const SegmentView> views,
           std::span<const std::shared_ptr<const SegmentBody>> bodies,
           std::span<const SegmentQuery> queries, float deviations, bool shares_work,
           Context& context);

  // Begins anew. `known` are distances that were found elsewhere.
  void Start(const FollowedRows& followed, std::span<const float> known);
  // Tells `rule`, if there is one, how many rows each list allows.
  void Visit(std::span<const ListRef> lists, StoppingRule* rule);
  // Makes each of the list's allowed rows a finalist, without reading its codes.
  void TakeWhole(ListRef list);

  // The distance within which rows are followed, a little generously; kNoLimit while they are too
  // few.
  float limit() const { return limit_; }
  // The same for the best `wanted` of them.
  float LimitOf(std::size_t wanted) const;
  // How many rows it follows now, in all and within a distance.
  std::size_t depth() const { return best_.size(); }
  std::size_t CountWithin(float distance) const;
  // Those that may be within the limit. It ends the query.
  std::span<Finalist> Finish();

  // Over all queries.
  std::int64_t lists_visited() const { return lists_visited_; }
  std::int64_t rows_scored() const { return rows_scored_; }

 private:
  struct ListVisit {
    ListRef list;
    const std::uint8_t* bytes = nullptr;
    const std::uint8_t* records = nullptr;
    std::size_t rows = 0;
    std::size_t allowed = 0;
  };
  // A run of visits that one thread scans.
  struct alignas(64) Part {
    std::size_t end = 0;
    std::vector<Candidate> candidates;
    std::vector<std::uint64_t> masks;
  };

  void Locate(std::span<const ListRef> lists);
  std::size_t SplitIntoParts();
  void ScanList(std::size_t visit, Part& part);
  void Estimate(std::span<const Candidate> candidates, StoppingRule* rule);
  void Follow(float distance);
  const std::uint8_t* RecordOf(const Candidate& candidate) const {
    return visits_[candidate.visit].records + candidate.row * layout_.record_bytes();
  }

  std::span<const SegmentView> views_;
  std::span<const std::shared_ptr<const SegmentBody>> bodies_;
  std::span<const SegmentQuery> queries_;
  ListLayout layout_;
  float deviations_;
  bool shares_work_;
  Context& context_;

  FollowedRows followed_;
  float limit_ = 0;
  std::vector<float> best_;  // A heap, worst on top.
  std::vector<Finalist> finalists_;
  std::vector<ListVisit> visits_;
  Segment::Pins pins_;
  std::vector<Part> parts_;
  std::int64_t lists_visited_ = 0;
  std::int64_t rows_scored_ = 0;
};

}  // namespace lakesift
