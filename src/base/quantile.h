#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace lakesift {

// The value that has this share of the others below it. There is at least one; the share is
// below 1.
template <typename T>
T Quantile(std::vector<T> values, double share) {
  const auto nth =
      values.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size()));
  std::ranges::nth_element(values, nth);
  return *nth;
}

}  // namespace lakesift
