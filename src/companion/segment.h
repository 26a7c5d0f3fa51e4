// The codes of some of a column's shards, in lists of their own: one companion file, or the same
// derived in memory.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "base/byte_reader.h"
#include "base/errors.h"
#include "companion/code_space.h"
#include "companion/list_model.h"
#include "companion/segment_head.h"
#include "io/file.h"

namespace lakesift {

// Slots number a segment's rows list by list, and each list starts a new group.
struct SegmentSlots {
  static constexpr std::uint32_t kAbsent = UINT32_MAX;

  Buffer<LocalId> ids;          // By slot. Those that pad a group are kAbsent.
  Buffer<std::uint32_t> slots;  // By id. Empty if the rows are few for their span.
  std::vector<LocalId> sample;  // As SegmentHead::sample.

  std::size_t bytes() const { return ids.bytes() + slots.bytes() + std::span(sample).size_bytes(); }
};

// Room for all of a segment's lists, each filled when it is first needed. A search then finds a
// list without a lookup in the cache.
struct SegmentBody {
  static constexpr bool kProtected = true;

  // Any other value is the id of the process that is filling it. After a fork that is another.
  enum class State : std::int32_t { kEmpty = 0, kFilled = -1 };

  mutable Buffer<std::uint8_t> lists;
  std::unique_ptr<std::atomic<State>[]> states;  // Null if all are filled.

  std::size_t bytes() const { return lists.bytes(); }
};

// Whether the cache can keep so many bytes of a column's codes, beside what else a search needs.
inline bool CodesFitCache(std::int64_t bytes) {
  return bytes <= Cache::Global().capacity() / 8 * 7;
}

// Immutable and safe to share between threads. Damage is kCorrupt, naming the file.
class Segment {
 public:
  static constexpr bool kProtected = true;

  // As ReadSegmentHead, through the cache.
  static std::shared_ptr<const Segment> Open(const File& file, Context& context,
                                             std::size_t likely_dimension = 0);
  // This segment of a file, with each source shifted by so many rows. Through the cache.
  std::shared_ptr<const Segment> Shifted(std::int64_t rows) const;
  // Reads all of the file, past the cache, and compares it with its checksums.
  static void Verify(const File& file, Context& context);
  // One that is held in memory. It sets the head's checksums.
  Segment(SegmentHead head, Buffer<LocalId> ids, Buffer<std::uint8_t> lists);

  const SegmentHead& head() const { return head_; }
  const CacheOwner& id() const { return id_; }
  const CodeSpace& space() const { return space_; }
  const ListModel& model() const { return model_; }
  bool is_remote() const { return file_ && file_->is_remote(); }
  std::uint32_t first_group(std::size_t list) const { return first_groups_[list]; }
  // The lists from here on have the last centroid.
  std::uint32_t first_stray_list() const { return first_stray_list_; }
  std::uint32_t group_count() const { return first_groups_.back(); }
  std::uint32_t ListOfSlot(std::uint32_t slot) const {
    return group_lists_[slot / ListLayout::kGroupRows];
  }
  std::size_t ListBytes(std::size_t list) const { return offsets_[list + 1] - offsets_[list]; }
  std::size_t body_bytes() const { return offsets_.back(); }
  std::size_t bytes() const;
  // Absent for one that is held in memory.
  const std::optional<File>& file() const { return file_; }

  std::shared_ptr<const SegmentSlots> Slots(Context& context) const;
  // What that would have to fetch from remote storage now.
  std::int64_t UnfetchedIdBytes() const;
  // Null unless it is in memory already or `fits_cache`. Lists are then cached one by one.
  std::shared_ptr<const SegmentBody> Body(bool fits_cache) const;

  using Pins = std::vector<std::shared_ptr<const Buffer<std::uint8_t>>>;
  // A list's bytes, or null if they are yet to be read. They live as long as `body` and `pins`.
  const std::uint8_t* FindList(std::uint32_t list, const SegmentBody* body, Pins& pins) const;
  // Reads ascending lists together, and gives each one's bytes as FindList would.
  std::vector<const std::uint8_t*> ReadLists(std::span<const std::uint32_t> lists,
                                             const SegmentBody* body, Pins& pins,
                                             Context& context) const;

  // The source that holds a row. Throws kCorrupt if there is none.
  std::size_t SourceOf(RowId row) const;

  [[nodiscard]] Error Damaged(std::string_view how) const;

  // For one that is held in memory.
  void set_cautions(Cautions cautions) { head_.cautions = cautions; }
  void WriteTo(OutputStream& out, Context& context) const;

 private:
  explicit Segment(SegmentHead head);
  Segment(StoredHead stored, const File& file);

  std::size_t ids_bytes() const {
    return std::size_t{group_count()} * ListLayout::kGroupRows * sizeof(LocalId);
  }
  std::int64_t ListOffset(std::size_t list) const {
    return ids_offset_ + static_cast<std::int64_t>(ids_bytes() + offsets_[list]);
  }
  void NumberGroups();
  void VerifyList(std::size_t list, ByteSpan bytes) const;
  SegmentSlots ReadSlots(Context& context) const;
  SegmentSlots MapSlots(Buffer<LocalId> ids) const;

  SegmentHead head_;
  CodeSpace space_;
  ListModel model_;
  std::vector<std::uint32_t> first_groups_;  // By list, and then the end.
  std::vector<std::size_t> offsets_;         // The same, in the body.
  std::vector<std::uint32_t> group_lists_;
  std::uint32_t first_stray_list_ = 0;
  CacheOwner id_;

  std::optional<File> file_;
  std::int64_t ids_offset_ = 0;
  // In place of a file.
  std::shared_ptr<const SegmentSlots> slots_;
  std::shared_ptr<const SegmentBody> body_;
};

}  // namespace lakesift
