// Measures on an index's own rows how far a search must probe: the `reach` of cell_bound.h.
//
// Some hundreds of stored vectors serve as queries. Each is searched exactly in several trials,
// which simulate kinds of filter: none, random ones, and ones that allow only far cells. For each
// true neighbour, the reach that would have found it is recorded. A search then uses a reach that
// meets its recall in every trial that its filter may resemble, so one calibration serves any
// filter. It needs only the index files, and no table or search.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "ivf/cell_set.h"

namespace lakesift {

// How a filter treats the rows near one query. The default is the hardest case.
struct FilterShape {
  // From the fractions of rows that are allowed: in the query's nearest cells, and in all.
  static FilterShape Of(double near_selectivity, double overall_selectivity);

  double selectivity = 1;      // The greater of those two.
  bool anticorrelated = true;  // The filter allows clearly fewer rows near the query than overall.
};

class Calibration {
 public:
  // Reads the whole index once. The outcome depends on its content alone.
  static Calibration Measure(const ShardList& shards, Metric metric, Context& context);

  // Nothing if the sample is too small to vouch for so high a recall.
  std::optional<float> ReachFor(std::size_t k, double recall, FilterShape shape = {}) const;
  // The root mean square distance of each cell's rows from its centroid.
  std::span<const float> RadiiOf(const CentroidGroup& group) const;

  std::size_t bytes() const;

 private:
  friend class Calibrator;

  // The values of k that are measured. A larger k needs no more reach than a smaller one, because
  // its k-th distance is farther and so admits more cells. Any other k uses the next one below it.
  static constexpr std::array<std::size_t, 4> kDepths = {1, 2, 4, 10};

  struct Trial {
    std::size_t queries = 0;
    // For each depth: the reach that each true neighbour needed, descending.
    std::array<std::vector<float>, kDepths.size()> needed;
  };

  std::vector<Trial> trials_;
  std::map<std::uint64_t, std::vector<float>> radii_;  // By the low half of a group's id.
};

}  // namespace lakesift
