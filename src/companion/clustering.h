// A segment's centroids: several times as many as Paimon's files have, and yet quick to find and
// to assign rows to. Coarse cells give each row a near origin for rough codes, and a short list of
// the centroids that can be its nearest.
#pragma once

#include <cstdint>
#include <vector>

#include "base/buffer.h"
#include "base/context.h"
#include "companion/rough_nearest.h"
#include "companion/segment_head.h"
#include "vector/nearest_centroid.h"

namespace lakesift {

class Clustering {
 public:
  // The sample is centred, in random order, and has at least `count` vectors. It gives about that
  // many centroids.
  Clustering(VectorRows sample, std::size_t count, Context& context);

  // For rows too few to be worth clustering: the origin alone.
  explicit Clustering(std::size_t width);

  // Those of another segment, whose space the vectors are in.
  explicit Clustering(const SegmentHead& donor);
  // Whether few of these vectors would be misfits.
  bool Suits(VectorRows vectors, Context& context) const;

  // Each is exactly its scale times its bytes.
  VectorRows centroids() const { return {values_.data(), width_, values_.size() / width_}; }
  const std::vector<float>& scales() const { return scales_; }
  const std::vector<std::int8_t>& bytes() const { return bytes_; }
  // As SegmentHead::concentration.
  float concentration() const { return concentration_; }

  // Each vector's nearest centroid, or one that is almost as near.
  Buffer<std::uint32_t> Assign(VectorRows vectors, Context& context) const;

  // Whether a vector is much farther from its centroid than the sample's are. Such misfits are
  // mostly of topics too rare to have drawn a centroid, and would be scattered over far lists.
  bool IsMisfit(std::uint32_t centroid, float distance) const {
    return !is_origin_alone() && distance > misfit_distances_[centroid];
  }
  // Adds centroids for them, and last the origin. Each misfit gets its nearest centroid, except
  // that those which are left the farthest out get the origin. It comes after Assign.
  Buffer<std::uint32_t> AddCentroidsFor(VectorRows misfits, Context& context);

 private:
  // Some vectors by cell, each coded around its cell's centre.
  struct Sorted {
    ListMembers members;
    std::vector<RoughRows> rows;
    std::size_t count = 0;
  };

  bool is_origin_alone() const { return misfit_distances_.empty(); }
  VectorRows cells() const { return {cells_.data(), width_, cells_.size() / width_}; }
  Sorted SortIntoCells(VectorRows vectors, Context& context) const;
  std::vector<std::uint32_t> CentroidsAround(std::size_t cell, std::size_t count) const;
  std::size_t MeasureReach(VectorRows sample, const Sorted& sorted, Context& context) const;
  void SetChoices(std::size_t reach);
  Buffer<std::uint32_t> Assign(const Sorted& sorted, Context& context) const;
  void AddOrigin();
  // Of the centroids that have no scale yet.
  void Quantise();
  void FindMisfitDistances(VectorRows sample, const ListMembers& members);

  std::size_t width_;
  std::vector<float> cells_;  // None if the centroids were not trained here.
  // By cell: the centroids nearest to its centre.
  std::vector<std::vector<std::uint32_t>> choices_;
  std::vector<float> values_;
  std::vector<float> scales_;
  std::vector<std::int8_t> bytes_;
  std::vector<float> misfit_distances_;
  float concentration_ = 0;
};

}  // namespace lakesift
