// Leaves out the manifests whose partition statistics show that no row of theirs passes a filter.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "expr/predicate.h"
#include "format/manifest.h"
#include "io/cache.h"
#include "types/schema.h"

namespace lakesift {

// Some of a snapshot's manifests. It depends on a filter only through which those are.
class ManifestSelection {
 public:
  // Nothing unless enough is pruned to be worth a snapshot of its own.
  static std::optional<ManifestSelection> For(const Predicate& predicate, const Schema& schema,
                                              std::span<const ManifestListEntry> manifests);

  std::span<const ManifestListEntry> manifests() const { return kept_; }
  const CacheOwner& id() const { return id_; }
  // Whether no pruned manifest can have an entry of this partition. That is so of every partition
  // with a row that passes the filter. The files of any other are not all known.
  bool IsComplete(std::span<const Value> partition) const;

 private:
  std::vector<ManifestListEntry> kept_;
  std::vector<std::vector<ColumnStats>> pruned_;  // By manifest, then by partition key.
  CacheOwner id_;
};

}  // namespace lakesift
