// What an index's own rows tell about how far a search must probe (see cell_bound.h).
//
// Some hundreds of stored vectors serve as queries. Each is searched exactly in several trials that
// stand for kinds of filter: none, random ones, and ones that allow only far cells. Each true
// neighbour tells the reach that would have found it. A search uses the reach that
// meets its recall in every trial that its filter may resemble, so one calibration serves any
// filter.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "search/scope.h"

namespace lakesift {

// What a query's nearest cells show of its filter.
struct FilterShape {
  double share = 1;  // Of the rows, the part that is allowed there or overall, whichever is more.
  bool shuns_query = true;  // They hold clearly less than their part of the allowed rows.
};

class Calibration {
 public:
  // Reads the whole index once. The outcome depends on its content alone.
  static Calibration Measure(const VectorColumn& column, Context& context);

  // Nothing if the sample is too small to vouch for so high a recall. The default shape needs the
  // most reach, and so stands for any.
  std::optional<float> ReachFor(std::size_t k, double recall, FilterShape shape = {}) const;
  // The root mean square distance of each cell's rows from its centroid.
  std::span<const float> RadiiOf(const CentroidGroup& group) const;

  std::size_t bytes() const;

 private:
  friend class Calibrator;

  // A larger k needs no more reach than a smaller one does, as it leaves more room below its k-th
  // distance. So each k uses the nearest of these below it.
  static constexpr std::array<std::size_t, 4> kDepths = {1, 2, 4, 10};

  struct Trial {
    std::size_t queries = 0;
    // For each depth: the reach that each true neighbour needed, descending.
    std::array<std::vector<float>, kDepths.size()> needed;
  };

  struct GroupRadii {
    std::uint64_t id = 0;
    std::vector<float> radii;
  };

  std::vector<Trial> trials_;
  std::vector<GroupRadii> groups_;  // By id.
};

}  // namespace lakesift
