#include "vector/ivf_writer.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "base/byte_writer.h"
#include "base/errors.h"
#include "io/thread_pool.h"
#include "vector/nearest_centroid.h"

namespace lakesift {
namespace {

// Lists are encoded and written about this much at a time, which bounds the memory for encoded
// lists.
constexpr std::size_t kBatchBytes = 4 << 20;

class FlatEncoder final : public IvfEncoder {
 public:
  explicit FlatEncoder(const IvfShape& shape) : shape_(shape) {}

  IvfListLayout layout() const override {
    return {.payload_bytes_per_row = shape_.centroids.dimension * sizeof(float)};
  }

  bool keeps_vectors() const override { return true; }

  std::string Preamble() const override {
    std::string out;
    AppendLe(out, VindexMagic::kFlat);
    AppendLe(out, kIvfVersion);
    AppendLe(out, static_cast<std::int32_t>(shape_.centroids.dimension));
    AppendLe(out, static_cast<std::int32_t>(shape_.centroids.count));
    AppendLe(out, MetricCode(shape_.metric));
    AppendLe(out, shape_.vector_count);
    AppendLe(out, kFlatFlags);
    out.resize(kIvfHeaderBytes);
    return out;
  }

  void Encode(std::uint32_t /*list*/, VectorRows vectors,
              std::span<std::uint8_t> payload) const override {
    std::memcpy(payload.data(), vectors.values, payload.size());
  }

 private:
  IvfShape shape_;
};

std::int32_t CheckedSize(std::size_t size) {
  if (size > INT32_MAX) {
    throw InvalidArgument(
        "a list is too large for an index file: raise nlist, or lower "
        "global-index.row-count-per-shard");
  }
  return static_cast<std::int32_t>(size);
}

class FileWriter {
 public:
  FileWriter(IvfEncoder& encoder, VectorRows centroids, VectorRows vectors,
             std::span<const LocalId> ids, Context& context)
      : encoder_(encoder),
        layout_(encoder.layout()),
        vectors_(vectors),
        members_(AssignToCentroids(vectors, centroids, context).lists, centroids.count),
        lists_(centroids.count),
        context_(context) {
    ParallelFor(lists_.size(), [&](std::size_t list) {
      if (members_[list].empty()) return;
      context_.CheckCancelled();
      lists_[list] = Describe(members_[list], ids);
      if (encoder_.observes()) {
        const Buffer<float> values = Gather(list);
        encoder_.Observe(static_cast<std::uint32_t>(list), RowsOf(values));
      }
    });
  }

  IvfChecksum Write(VectorRows centroids, OutputStream& out) const {
    std::string head = encoder_.Preamble();
    AppendFloats(head, {centroids.values, centroids.count * centroids.dimension});
    std::size_t offset = head.size() + lists_.size() * kIvfTableEntryBytes;
    for (std::size_t list = 0; list < lists_.size(); ++list) {
      AppendLe(head, static_cast<std::int64_t>(offset));
      AppendLe(head, CheckedSize(members_[list].size()));
      AppendLe(head, lists_[list].varint_bytes);
      offset += lists_[list].bytes();
    }
    out.Write(head);
    IvfChecksum checksum;
    checksum.Add(head);
    const auto write_lists = [&](std::string_view bytes) {
      if (!encoder_.keeps_vectors()) checksum.Add(bytes);
      out.Write(bytes);
    };

    // One thread writes a batch while the others encode the next.
    std::string ready;
    std::string batch;
    for (std::size_t first = 0; first < lists_.size();) {
      std::vector<std::size_t> starts = {0};
      for (std::size_t list = first; list < lists_.size() && starts.back() < kBatchBytes; ++list) {
        starts.push_back(starts.back() + lists_[list].bytes());
      }
      batch.resize(starts.back());
      ParallelFor(starts.size(), [&](std::size_t i) {
        context_.CheckCancelled();
        if (i == 0) return write_lists(ready);
        Encode(first + i - 1, reinterpret_cast<std::uint8_t*>(batch.data()) + starts[i - 1]);
      });
      std::swap(ready, batch);
      first += starts.size() - 1;
    }
    write_lists(ready);
    return checksum;
  }

 private:
  // An empty list takes no bytes.
  struct List {
    std::string ids;
    std::int32_t varint_bytes = 0;
    std::size_t payload_bytes = 0;

    std::size_t bytes() const { return ids.size() + payload_bytes; }
  };

  List Describe(std::span<const std::uint32_t> members, std::span<const LocalId> ids) const {
    const auto base = static_cast<std::uint32_t>(ids[members[0]]);
    std::string varints;
    std::uint32_t previous = base;
    for (const std::uint32_t member : members) {
      const auto id = static_cast<std::uint32_t>(ids[member]);
      AppendVarint(varints, id - previous);
      previous = id;
    }
    List list{.varint_bytes = CheckedSize(varints.size()),
              .payload_bytes = members.size() * layout_.payload_bytes_per_row};
    AppendLe(list.ids, std::int64_t{base});
    AppendLe(list.ids, list.varint_bytes);
    if (layout_.code_bytes_per_row > 0) {
      AppendLe(list.ids, CheckedSize(members.size() * layout_.code_bytes_per_row));
    }
    list.ids += varints;
    return list;
  }

  Buffer<float> Gather(std::size_t list) const {
    Buffer<float> values(members_[list].size() * vectors_.dimension);
    float* next = values.data();
    for (const std::uint32_t member : members_[list]) {
      next = std::copy_n(vectors_.row(member), vectors_.dimension, next);
    }
    return values;
  }

  VectorRows RowsOf(const Buffer<float>& values) const {
    return {values.data(), vectors_.dimension, values.size() / vectors_.dimension};
  }

  void Encode(std::size_t number, std::uint8_t* out) const {
    if (members_[number].empty()) return;
    const List& list = lists_[number];
    std::ranges::copy(list.ids, out + (layout_.payload_first ? list.payload_bytes : 0));
    const Buffer<float> values = Gather(number);
    encoder_.Encode(static_cast<std::uint32_t>(number), RowsOf(values),
                    {out + (layout_.payload_first ? 0 : list.ids.size()), list.payload_bytes});
  }

  IvfEncoder& encoder_;
  IvfListLayout layout_;
  VectorRows vectors_;
  ListMembers members_;
  std::vector<List> lists_;
  Context& context_;
};

}  // namespace

std::unique_ptr<IvfEncoder> MakeFlatEncoder(const IvfShape& shape) {
  return std::make_unique<FlatEncoder>(shape);
}

IvfChecksum WriteIvfFile(IvfEncoder& encoder, VectorRows centroids, VectorRows vectors,
                         std::span<const LocalId> ids, OutputStream& out, Context& context) {
  LAKESIFT_CHECK(ids.size() == vectors.count);
  return FileWriter(encoder, centroids, vectors, ids, context).Write(centroids, out);
}

}  // namespace lakesift
