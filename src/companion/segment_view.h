// A segment under one allow-list.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "companion/segment.h"

namespace lakesift {

// Immutable and safe to share between threads.
class SegmentView {
 public:
  // Allows every row.
  explicit SegmentView(std::shared_ptr<const Segment> segment);
  // For few rows, which ascend.
  SegmentView(std::shared_ptr<const Segment> segment, std::span<const RowId> allowed,
              Context& context);
  // `bits` has `allowed` bits set, by id. It is laid out by slot if that is quick, or if it will be
  // `reused`. A remote segment's ids are left unread if the filter is broad and even.
  SegmentView(std::shared_ptr<const Segment> segment, Buffer<std::uint64_t> bits,
              std::int64_t allowed, bool reused, Context& context);

  const Segment& segment() const { return *segment_; }
  std::size_t bytes() const;

  // These two are padded as a ListModel is.
  // Each list's allowed rows: an estimate where the allow-list is by id.
  const float* rows() const { return rows_.data(); }
  // Of visiting each list. It is 0 for one that need not or cannot be ranked.
  const float* inverse_costs() const { return inverse_costs_.data(); }
  // Of the lists whose inverse cost is not 0.
  float open_lists() const { return open_lists_; }
  float total_rows() const { return total_rows_; }
  float total_cost() const { return total_cost_; }

  // Whether the lists' shares of allowed rows differ more than by chance. The allowed rows of a
  // list may then be unlike its others.
  bool follows_vectors() const { return follows_vectors_; }

  // The calibration that suits this filter.
  float caution() const;
  // For a filter that follows the vectors.
  float greatest_caution() const;

  struct Allowed {
    const GroupMask* masks = nullptr;  // One for each group. Null allows all.
    std::size_t count = 0;
  };
  // Whether AllowedIn takes the rows' ids from the list's own records, and so needs those.
  bool needs_records() const { return !by_id_.empty() && slots_ == nullptr; }
  // The result may point into `scratch`.
  Allowed AllowedIn(std::uint32_t list, std::vector<std::uint64_t>& scratch,
                    const std::uint8_t* records = nullptr) const;
  // Starts to fetch from memory what AllowedIn will read.
  void PrefetchAllowed(std::uint32_t list) const;

  // Whether so few of a list's rows cost less to estimate one by one than their groups do to scan.
  static bool IsSparse(std::size_t allowed, std::size_t groups) { return allowed <= groups; }

 private:
  void CountAllRows();
  void StartBySlot(bool all_allowed);
  // Changes whether these rows are allowed. It overwrites their ids.
  void FlipIds(std::span<std::uint32_t> ids, bool were_allowed);
  void LayOutBySlot(const Buffer<std::uint64_t>& bits, bool mostly_allowed);
  void LookUpEachList(const Buffer<std::uint64_t>& bits);
  // Unless the lists' own samples show the filter to follow them.
  bool EstimateEvenly(const Buffer<std::uint64_t>& bits, std::int64_t allowed,
                      std::span<const LocalId> sample);
  void EstimateRows(std::size_t stride);
  void TestForChance(std::span<const std::uint32_t> counts);
  void Finish();

  std::shared_ptr<const Segment> segment_;
  std::shared_ptr<const SegmentSlots> slots_;  // Kept only with `by_id_`.
  Buffer<std::uint64_t> by_id_;
  Buffer<std::uint16_t> by_slot_;
  std::vector<std::uint32_t> counts_;  // By list, with `by_slot_`.
  Buffer<float> rows_;
  Buffer<float> inverse_costs_;
  bool follows_vectors_ = false;
  float open_lists_ = 0;
  float total_rows_ = 0;
  float total_cost_ = 0;
};

}  // namespace lakesift
