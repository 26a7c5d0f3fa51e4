// When searches calibrate an index: once searching without calibration has cost about as much as
// calibrating does. So a one-off query never pays for it.
#pragma once

#include <memory>

#include "ivf/calibration.h"

namespace lakesift {

// Null unless this process has calibrated these shards, and still has the result in its cache.
std::shared_ptr<const Calibration> FindCalibration(const ShardList& shards);

// Whether a search of `searched`, which is part of `shards`, would bring the cost to that point.
bool IsCalibrationDue(const ShardList& shards, const CellSet& searched, std::size_t query_count);

// As FindCalibration, but without one it counts the search, and calibrates if that is due.
std::shared_ptr<const Calibration> CalibrateIfDue(const ShardList& shards, Metric metric,
                                                  const CellSet& searched, std::size_t query_count,
                                                  Context& context);

}  // namespace lakesift
