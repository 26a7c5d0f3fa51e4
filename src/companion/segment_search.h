// Searches the segments of a column, one query after another.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "companion/code_scan.h"
#include "companion/segment_layout.h"
#include "companion/shard_vectors.h"

namespace lakesift {

// The segments that hold an allowed row. Each has a use, a view and a body, which may be null.
struct SearchedSegments {
  std::shared_ptr<const SegmentLayout> layout;
  std::span<const SegmentUse* const> uses;
  std::span<const SegmentView> views;
  std::vector<std::shared_ptr<const SegmentBody>> bodies;
  bool gives_estimates = false;
};

// For one thread. A query's answer does not depend on the queries before it.
class SegmentSearch {
 public:
  // There is at least one segment. With `shares_work`, a query may use other threads too.
  SegmentSearch(const SearchedSegments& segments, const IndexParams& params, bool shares_work,
                Context& context);
  SegmentSearch(const SegmentSearch&) = delete;
  SegmentSearch& operator=(const SegmentSearch&) = delete;
  ~SegmentSearch();

  // Rows of IVF-FLAT shards are offered with exact distances, and the others with estimates.
  void Run(const IndexQuery& query);
  std::int64_t vectors_read() const { return measurer_.vectors_read(); }

 private:
  void Probe(std::size_t wanted, std::size_t fewest, float radius);
  void Offer(std::span<const Finalist> finalists, const IndexQuery& query);

  const SearchedSegments& segments_;
  const IndexParams& params_;
  bool shares_work_;
  Context& context_;
  bool is_remote_;
  std::vector<SegmentQuery> queries_;
  StoppingRule rule_;
  CodeScan scan_;
  VectorMeasurer measurer_;
  std::vector<float> known_;  // The distances that the query's collectors came with.
  std::vector<ListRef> lists_;
  std::vector<VectorPlace> places_;
  std::vector<Hit> estimates_;
};

}  // namespace lakesift
