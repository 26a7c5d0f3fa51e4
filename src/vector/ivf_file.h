// An IVF index file of any kind. Each part is read when first needed, and cached.
//
// A DiskANN file is read as IVF-PQ with one centroid, whose rows are cut into several lists.
#pragma once

#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "base/byte_reader.h"
#include "base/ids.h"
#include "io/file.h"
#include "vector/diskann_file.h"
#include "vector/distance.h"
#include "vector/ivf_codec.h"
#include "vector/ivf_summary.h"

namespace lakesift {

// The rows of one list, ascending.
struct ListIds {
  Buffer<LocalId> ids;
  Buffer<std::uint16_t> positions;  // Of their codes, in a DiskANN file. Empty in others.
  // A bit for each block of the list that a search has visited.
  mutable std::uint64_t visited_blocks = 0;

  std::size_t bytes() const { return ids.bytes() + positions.bytes(); }
};

// Where each row of a shard's range lies. Slots number the rows list by list, and each list starts
// at a multiple of 64.
struct SlotMap {
  static constexpr std::uint32_t kAbsent = UINT32_MAX;

  Buffer<std::uint32_t> slots;  // By LocalId.

  std::size_t bytes() const { return slots.bytes(); }
};

// Immutable and safe to share between threads. Damage is kCorrupt, naming the file.
class IvfFile {
 public:
  // The most rows that a shard's range may span.
  static constexpr std::int64_t kMaxRows = std::int64_t{1} << 31;

  static constexpr bool kProtected = true;

  // The file's ids are below `range_size`. Files with equal centroids keep one copy of them, and
  // with a `summary` they also read only one.
  static std::shared_ptr<const IvfFile> Open(const File& file, std::int64_t range_size,
                                             Context& context,
                                             const std::optional<IvfHeadSummary>& summary = {});

  const File& file() const { return file_; }
  Metric metric() const { return preamble_.metric; }
  std::size_t dimension() const { return preamble_.dimension; }
  std::int64_t vector_count() const { return preamble_.vector_count; }
  const IvfCodec* codec() const { return preamble_.codec.get(); }
  bool is_diskann() const { return nodes_.has_value(); }
  VectorRows centroids() const {
    return {centroids_->values.data(), dimension(), preamble_.list_count};
  }
  // Equal for files with equal centroids.
  const CacheOwner& centroids_id() const { return centroids_id_; }
  // Cache key of this file, as read for this range.
  const CacheOwner& id() const { return id_; }

  std::size_t list_count() const { return lists_.size(); }
  auto ListsAround(std::uint32_t centroid) const {
    return std::views::iota(centroid,
                            is_diskann() ? static_cast<std::uint32_t>(list_count()) : centroid + 1);
  }
  std::size_t list_size(std::uint32_t list) const { return lists_[list].count; }
  std::uint32_t first_slot(std::uint32_t list) const { return lists_[list].first_slot; }
  std::uint32_t slot_count() const { return slot_count_; }

  // With `reads_ahead`, the request for a remote list's ids brings its payload too.
  std::shared_ptr<const ListIds> Ids(std::uint32_t list, Context& context,
                                     bool reads_ahead = true) const;
  // Reads the ids of every list. The gaps between those are the lists' payloads.
  std::shared_ptr<const SlotMap> Slots(Context& context, Gaps gaps = Gaps::kSkip) const;
  // A compressed list, as its codec arranged it.
  std::shared_ptr<const Buffer<std::uint8_t>> Codes(std::uint32_t list, Context& context) const;
  // For IVF-FLAT, and not cached. They fill `out` with a list's vectors from `first` on, or with
  // those at first + picks[i].
  void ReadVectors(std::uint32_t list, std::size_t first, std::span<float> out,
                   Context& context) const;
  void ReadVectors(std::uint32_t list, std::size_t first, std::span<const std::uint32_t> picks,
                   float* out, Context& context) const;
  Buffer<float> ReadVectors(std::uint32_t list, std::size_t first, std::size_t count,
                            Context& context) const;

  // Where a vector of an IVF-FLAT list starts in the file.
  std::int64_t VectorOffset(std::uint32_t list, std::size_t row) const {
    return lists_[list].payload_offset + PayloadSize(row);
  }
  [[nodiscard]] Error NotFinite(std::uint32_t list) const {
    return Corrupt("{} is damaged: a vector of list {} is not finite", file_.path(), list);
  }

  std::size_t bytes() const;

 private:
  struct List {
    std::int64_t ids_offset = 0;
    std::int64_t payload_offset = 0;
    std::uint32_t varint_bytes = 0;
    std::uint32_t count = 0;
    std::uint32_t first_slot = 0;
  };

  struct Centroids {
    static constexpr bool kProtected = true;

    Buffer<float> values;

    std::size_t bytes() const { return values.bytes(); }
  };

  IvfFile(const File& file, std::int64_t range_size, const std::optional<IvfHeadSummary>& summary,
          Context& context);
  void ReadOffsetTable(const FileReader& reader);
  void ListRuns(const DiskAnnNodes& nodes);
  std::int64_t IdsSize(const List& list) const;
  std::int64_t PayloadSize(std::size_t rows) const {
    return static_cast<std::int64_t>(rows * preamble_.layout.payload_bytes_per_row);
  }
  ListIds DecodeIds(const List& list, ByteSpan stored) const;

  File file_;
  std::int64_t range_size_;
  CacheOwner id_;
  IvfPreamble preamble_;  // Without its centroids.
  std::shared_ptr<const Centroids> centroids_;
  CacheOwner centroids_id_;
  std::optional<DiskAnnNodes> nodes_;  // If set, the lists are its runs, and have no offsets.
  std::vector<List> lists_;
  std::uint32_t slot_count_ = 0;
};

}  // namespace lakesift
