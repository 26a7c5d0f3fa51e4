// The part of reading an IVF file that differs by kind: its preamble, and how a list encodes its
// vectors.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "base/buffer.h"
#include "base/byte_reader.h"
#include "io/file.h"
#include "lakesift/metric.h"
#include "vector/distance.h"
#include "vector/ivf_header.h"

namespace lakesift {

// Scores one file's compressed vectors. Immutable and safe to share between threads.
class IvfCodec {
 public:
  // What a codec precomputes for a query, such as a lookup table. Shared by threads.
  class Query {
   public:
    virtual ~Query() = default;
  };

  // One list's vectors, as Arrange left them.
  struct List {
    std::uint32_t number = 0;
    std::size_t count = 0;
    const std::uint8_t* codes = nullptr;
  };

  virtual ~IvfCodec() = default;
  virtual std::size_t bytes() const = 0;

  // Turns a list's stored payload into the form to cache and scan, of about the same size.
  // Throws kCorrupt, naming `path`, for values that no writer produces.
  virtual Buffer<std::uint8_t> Arrange(Buffer<std::uint8_t> payload, std::uint32_t list,
                                       std::size_t count, const std::string& path) const = 0;

  // For cosine the query has been normalised. It outlives the result.
  virtual std::unique_ptr<Query> Prepare(std::span<const float> query) const = 0;

  // Sets out[i] to the estimated distance of row i, on the metric's own scale, for each row whose
  // bit is set in `mask` (all rows if it is null). The other places, up to the next multiple of 64,
  // may be overwritten with anything. An estimate does not depend on the mask.
  virtual void Estimate(const Query& query, const List& list, const std::uint64_t* mask,
                        float* out) const = 0;

  // Writes an approximation of each of the list's vectors, end to end, in the queries' space.
  virtual void Decode(const List& list, float* out) const = 0;
};

// All of an IVF file that precedes its offset table.
struct IvfPreamble {
  Metric metric = Metric::kL2;
  std::size_t dimension = 0;
  std::size_t list_count = 0;
  std::int64_t vector_count = 0;
  Buffer<float> centroids;  // In the queries' space, even where the file stores them rotated.
  std::int64_t table_offset = kIvfHeaderBytes;  // Moves past each section as it is read.
  IvfListLayout layout;
  std::unique_ptr<const IvfCodec> codec;  // Null for IVF-FLAT, whose payload is the vectors.

  VectorRows centroid_rows() const { return {centroids.data(), dimension, list_count}; }
  void ReadCentroids(const FileReader& file) {
    centroids = ReadFiniteFloats(file, table_offset, list_count * dimension, "the centroids");
  }
};

// Readers of the compressed kinds. `in` is the header, past its magic and version. They throw
// kCorrupt for a field or section that does not fit the file. Their codecs' estimates are never
// NaN, but may lie outside the metric's range.
IvfPreamble ReadSqPreamble(ByteReader& in, const FileReader& file);
IvfPreamble ReadPqPreamble(ByteReader& in, const FileReader& file);
IvfPreamble ReadRqPreamble(ByteReader& in, const FileReader& file);

}  // namespace lakesift
