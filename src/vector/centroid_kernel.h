// The inner loop of AssignToCentroids.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lakesift {

// The rows that one call handles are a multiple of the first, and at most the second.
inline constexpr std::size_t kCentroidTileRows = 6;
inline constexpr std::size_t kCentroidBlockRows = 16 * kCentroidTileRows;

// The centroids in a panel, which depends on the CPU.
std::size_t CentroidPanelWidth();

// A panel is `dimension + 1` runs of that width, aligned: each centroid's offset, then its weights
// for each component. Sets lists[r] to the first centroid with the least offset + weights . row r,
// or to 0 if none is below infinity.
void LeastScores(const float* panels, std::size_t panel_count, const float* rows,
                 std::size_t row_count, std::size_t dimension, std::uint32_t* lists);

}  // namespace lakesift
