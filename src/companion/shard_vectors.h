// Reads vectors from Paimon's IVF files: all of them to make a segment, and a few to finish a
// search.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "base/scratch.h"
#include "companion/segment_builder.h"

namespace lakesift {

// Gives all the shards' vectors, whichever rows they serve. Compressed ones are decoded. Throws
// kCorrupt for a shard of another metric or dimension.
void ReadShardVectors(std::span<const ShardEntry> shards, Metric metric, std::size_t dimension,
                      const BatchVisitor& visit, Context& context);

struct VectorPlace {
  const ShardEntry* shard = nullptr;  // IVF-FLAT.
  std::int64_t offset = 0;
  RowId row;
};

// Measures rows exactly, for one thread's queries.
class VectorMeasurer {
 public:
  // With `shares_work`, even a few rows are read by several threads.
  VectorMeasurer(Metric metric, bool shares_work, Context& context)
      : metric_(metric), shares_work_(shares_work), context_(context) {}

  // Offers each row with its distance. It reorders them.
  void Measure(std::span<VectorPlace> places, std::span<const float> query, Collector& collector);
  // Those that were not in the cache.
  std::int64_t vectors_read() const { return vectors_read_; }

 private:
  struct Workspace {
    Scratch<float> values;
    std::vector<FileReader::Piece> pieces;
    std::vector<Hit> hits;
  };

  const FileReader& ReaderOf(const ShardEntry& shard);
  // Measures the places whose shards are in the cache, and returns the others.
  std::span<VectorPlace> MeasurePreloaded(std::span<VectorPlace> places,
                                          std::span<const float> query, Collector& collector);
  void MeasureRun(std::span<const VectorPlace> places, const FileReader& reader,
                  std::span<const float> query, Collector& collector, Workspace& workspace) const;
  void Offer(std::span<const VectorPlace> places, float* values, std::span<const float> query,
             Collector& collector, Workspace& workspace) const;

  Metric metric_;
  bool shares_work_;
  Context& context_;
  // A few stay open, since opening costs as much as reading.
  std::map<const ShardEntry*, FileReader> readers_;
  std::vector<std::span<const VectorPlace>> runs_;
  Workspace workspace_;
  std::int64_t vectors_read_ = 0;
};

}  // namespace lakesift
