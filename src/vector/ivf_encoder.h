// The part of writing an IVF file that differs by kind: the counterpart of IvfCodec.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "lakesift/metric.h"
#include "vector/distance.h"

namespace lakesift {

// What every kind's header records. The centroids outlive the encoder.
struct IvfShape {
  Metric metric = Metric::kL2;
  VectorRows centroids;
  std::int64_t vector_count = 0;
};

// A list is its ids and its payload. The ids are a base (i64), the varints' size (i32), perhaps
// the size of the payload's codes (i32), and the varints.
struct IvfListLayout {
  std::int64_t payload_bytes_per_row = 0;
  bool payload_first = false;
  std::int64_t code_bytes_per_row = 0;  // IVF-RQ's codes without their factors; 0 records none.
};

// Encodes one file. A list's vectors come end to end in the order of their ids, finite, and for
// cosine normalised. Observe and Encode run on many threads at once, each for a different list,
// and never for an empty one.
class IvfEncoder {
 public:
  virtual ~IvfEncoder() = default;

  virtual IvfListLayout layout() const = 0;

  // Whether the payload is the vectors themselves, so that it can be compared with the table's.
  virtual bool keeps_vectors() const { return false; }

  // Whether Observe must see every list before Preamble and Encode are called.
  virtual bool observes() const { return false; }
  virtual void Observe(std::uint32_t /*list*/, VectorRows /*vectors*/) {}

  // All of the file that precedes its offset table.
  virtual std::string Preamble() const = 0;

  // Fills `payload`, which has payload_bytes_per_row for each vector and is not aligned.
  virtual void Encode(std::uint32_t list, VectorRows vectors,
                      std::span<std::uint8_t> payload) const = 0;
};

}  // namespace lakesift
