// The parts of a DiskANN file that a search reads: its PQ codebook, row ids and codes. The graph
// and the stored vectors are never read. The format is in core/STORAGE_FORMAT.md of
// apache/paimon-vector-index.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/buffer.h"
#include "base/byte_range.h"
#include "base/ids.h"
#include "io/file.h"
#include "vector/ivf_codec.h"

namespace lakesift {

inline constexpr std::int64_t kDiskAnnHeaderBytes = 256;
inline constexpr std::int64_t kDiskAnnCodebookOffset = 4096;
// The flags that version 1 defines. A file with any other is set aside.
inline constexpr std::uint32_t kDiskAnnKnownFlags = 0b111111;

// The ids and codes of a file's nodes. They are stored in the graph's order, and are read in runs
// that stand in for the lists of an IVF file. Damage is kCorrupt, naming the file.
class DiskAnnNodes {
 public:
  // Large enough to outweigh a read's and a cache entry's overhead, and small enough to spread a
  // shard over the threads. A multiple of 64, so that a run's packed ids start at a whole byte.
  static constexpr std::size_t kRunNodes = 8192;

  // A run's rows, ascending, and the position in the run of each one's node.
  struct SortedRun {
    Buffer<LocalId> ids;
    Buffer<std::uint16_t> positions;
  };

  // Checks the header, the codebook and that the ids are distinct and below `range_size`. Fills
  // `preamble` as for an IVF-PQ file with one centroid.
  DiskAnnNodes(const FileReader& file, std::int64_t range_size, IvfPreamble& preamble);

  std::size_t run_count() const { return (count_ + kRunNodes - 1) / kRunNodes; }
  std::size_t run_size(std::size_t run) const;

  // With `reads_ahead`, the request for a remote run's ids brings its codes too.
  SortedRun ReadIds(const FileReader& file, std::size_t run, bool reads_ahead) const;
  // The codes at `positions` of the run, end to end.
  Buffer<std::uint8_t> ReadCodes(const FileReader& file, std::size_t run,
                                 std::span<const std::uint16_t> positions) const;

 private:
  void ReadIdEncoding(const FileReader& file, ByteRange section);
  void CheckIdsAreDistinct(const FileReader& file) const;
  ByteRange IdBytes(std::size_t run) const;
  ByteRange CodeBytes(std::size_t run) const;
  // In the order of the nodes.
  Buffer<LocalId> DecodeIds(const FileReader& file, std::size_t run) const;

  std::int64_t range_size_;
  std::size_t count_ = 0;
  std::int64_t ids_offset_ = 0;
  std::size_t id_bits_ = 0;
  std::uint64_t id_base_ = 0;
  std::int64_t codes_offset_ = 0;
  std::size_t row_bytes_ = 0;
};

// Throws kCorrupt unless the header's fields agree with one another and with the file's size.
void CheckDiskAnnHeader(const FileReader& file);

// All that a search reads of the file, which is at its start. Only the header is read to tell.
ByteRange DiskAnnSearchedBytes(const FileReader& file);

}  // namespace lakesift
