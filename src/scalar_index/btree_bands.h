// A band is a 32nd of a BTree's blocks, with all their rows cached as one dense bitmap. A wide
// range of keys then unites a few cached bitmaps instead of setting a bit for each row.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "scalar_index/index_input.h"
#include "scalar_index/postings.h"

namespace lakesift {

// One lookup's use of the bands of one file.
class BTreeBands {
 public:
  BTreeBands(const ScalarIndexFile& index, std::span<const FileRegion> blocks,
             RowCollector& collector);

  // Every key of the blocks in `whole` must pass. Collects the cached bands among them, and takes
  // their blocks out of `wanted`. Both are ascending.
  void CollectCached(std::span<const KeySpan> whole, std::vector<KeySpan>& wanted);
  // Where the passing rows of a block that is still wanted go.
  RowCollector& CollectorFor(std::uint32_t block);
  // After the last block: caches the new bands, and collects their rows.
  void Finish();

 private:
  bool IsWorthABitmap(KeySpan band) const;

  const ScalarIndexFile& index_;
  std::span<const FileRegion> blocks_;
  RowCollector& collector_;
  std::uint32_t blocks_per_band_;
  std::map<std::uint32_t, RowCollector> new_bands_;
};

}  // namespace lakesift
