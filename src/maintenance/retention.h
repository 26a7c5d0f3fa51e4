// Which of a branch's snapshots have to stay.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>

#include "format/snapshot_json.h"
#include "lakesift/options.h"
#include "maintenance/holders.h"
#include "types/schema.h"

namespace lakesift {

class Retention {
 public:
  // Throws kInvalidArgument for a bad option, the caller's or the table's.
  Retention(const ExpireOptions& options, const Schema& schema);

  // Whether a snapshot that this one superseded is old enough to go.
  bool IsOldEnough(const SnapshotMeta& successor) const;
  // The id from which snapshots stay whatever their age.
  std::int64_t FirstRequired(std::int64_t newest_id, std::span<const Consumer> consumers) const;

 private:
  std::chrono::milliseconds older_than_;
  std::int64_t keep_;
  std::int64_t now_millis_;
};

}  // namespace lakesift
