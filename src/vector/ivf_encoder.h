// The part of writing an IVF file that differs by kind: the counterpart of IvfCodec.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "lakesift/metric.h"
#include "vector/distance.h"
#include "vector/ivf_header.h"

namespace lakesift {

// What every kind's header records. The centroids outlive the encoder.
struct IvfShape {
  Metric metric = Metric::kL2;
  VectorRows centroids;
  std::int64_t vector_count = 0;
};

inline void AppendFloats(std::string& out, std::span<const float> values) {
  out.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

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

  // All of the file that precedes its centroids.
  virtual std::string Preamble() const = 0;

  // Fills `payload`, which has payload_bytes_per_row for each vector and is not aligned.
  virtual void Encode(std::uint32_t list, VectorRows vectors,
                      std::span<std::uint8_t> payload) const = 0;
};

// The encoders of compressed kinds throw kInvalidArgument for vectors so large that what the file
// must record of them overflows a float.
std::unique_ptr<IvfEncoder> MakeSqEncoder(const IvfShape& shape);
// Throws kInvalidArgument unless `bits`, for each component, is from 1 to 8.
std::unique_ptr<IvfEncoder> MakeRqEncoder(const IvfShape& shape, int bits);

}  // namespace lakesift
