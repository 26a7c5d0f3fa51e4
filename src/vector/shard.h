// One IVF file under one allow-list, scanned a block at a time.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/row_set.h"
#include "vector/block_scorer.h"
#include "vector/ivf_file.h"

namespace lakesift {

// A list, or a part of a long one: what is read, cached and given to a thread at once.
struct ListBlock {
  std::uint32_t list = 0;
  std::uint32_t first = 0;
  std::uint32_t count = 0;
};

struct PickedRows {
  std::vector<LocalId> ids;
  Buffer<float> values;
};

// How to read the lists of a remote shard under a filter.
enum class ListReads : std::uint8_t {
  kWhole,       // Each with its ids, in one request.
  kIdsFirst,    // Then the allowed rows one by one, or all rows if that costs less.
  kSingleRows,  // So few rows are allowed in all that they are always read one by one.
};

// Immutable and safe to share between threads.
class ShardView {
 public:
  // Allows every row.
  ShardView(std::shared_ptr<const IvfFile> file, RowRange range);
  // Copies the allow-list into a bitmap. With `by_slot` its bits are in the lists' own order, so a
  // scan needs no lookup by id. That reads every list's ids first, and pays when few rows are
  // allowed or many searches will follow.
  ShardView(std::shared_ptr<const IvfFile> file, RowRange range, const RowSet& allowed,
            bool by_slot, Context& context, ListReads reads = ListReads::kWhole);

  const IvfFile& file() const { return *file_; }
  RowRange range() const { return range_; }
  std::size_t bytes() const { return bits_.bytes() + file_->bytes(); }

  // Leaves out the blocks that are known to hold no allowed row.
  template <typename Visit>
  void ForEachBlock(std::uint32_t list, const Visit& visit) const {
    const auto size = static_cast<std::uint32_t>(file_->list_size(list));
    for (std::uint32_t first = 0; first < size; first += block_rows_) {
      const ListBlock block{list, first, std::min(block_rows_, size - first)};
      if (MayAllow(block)) visit(block);
    }
  }

  // Offers the block's allowed rows to the queries, and returns how many there are. A compressed
  // shard offers estimates. Unless the floats of all the shards being searched fit the cache, only
  // their 8-bit copies are cached.
  std::size_t Scan(ListBlock block, std::span<const BlockQuery> queries, std::uint32_t origin,
                   bool floats_fit_cache, Context& context) const;

  // For IVF-FLAT.
  PickedRows CopyAllowed(ListBlock block, Context& context) const;

 private:
  std::shared_ptr<const ListIds> IdsOf(ListBlock block, Context& context) const {
    return file_->Ids(block.list, context, /*reads_ahead=*/reads_ == ListReads::kWhole);
  }
  bool MayAllow(ListBlock block) const;
  // The mask is valid until this thread's next call.
  BlockRows AllowedIn(ListBlock block, const ListIds& ids) const;
  std::span<const std::uint64_t> SlotBits(ListBlock block) const;

  std::shared_ptr<const IvfFile> file_;
  RowRange range_;
  std::uint32_t block_rows_;
  Buffer<std::uint64_t> bits_;  // By slot or by LocalId. Empty allows all.
  bool by_slot_ = false;
  ListReads reads_ = ListReads::kWhole;
};

}  // namespace lakesift
