// Input: the size of the shard's range | how it is searched | an IVF file of any kind.
#include <cmath>

#include "base/byte_writer.h"
#include "companion/shard_vectors.h"
#include "harness.h"
#include "memory_files.h"
#include "vector/compressed_model.h"
#include "vector/ivf_writer.h"
#include "vector/shard.h"
#include "vector/top_k.h"

namespace lakesift::fuzz {
namespace {

constexpr RowId kFirstRow{1000};
constexpr std::size_t kSeedRows = 36;

void Search(const ShardView& shard, const RowSet& allowed, Context& context) {
  const IvfFile& file = shard.file();
  std::vector<float> query(file.dimension(), 0.25F);
  query[0] = -1;
  if (file.metric() == Metric::kCosine) Normalize(query);
  const auto prepared = file.codec() != nullptr ? file.codec()->Prepare(query) : nullptr;
  TopK top;
  const BlockQuery probe{query.data(), &top, prepared.get()};
  // A block's second visit makes its 8-bit copy, and the third uses it.
  for (int visit = 0; visit < (prepared ? 1 : 3); ++visit) {
    top.Reset(3);
    for (std::uint32_t list = 0; list < file.list_count(); ++list) {
      shard.ForEachBlock(
          list, [&](ListBlock block) { shard.Scan(block, {&probe, 1}, 0, true, context); });
    }
    for (const Hit& hit : top.TakeSorted()) {
      LAKESIFT_CHECK(allowed.Contains(hit.row) && std::isfinite(hit.distance));
    }
  }
}

void ReadVectors(const ShardView& shard, Context& context) {
  for (std::uint32_t list = 0; list < shard.file().list_count(); ++list) {
    shard.ForEachBlock(list, [&](ListBlock block) {
      if (shard.file().codec() == nullptr) shard.CopyAllowed(block, context);
    });
  }
  const IvfFile& file = shard.file();
  const ShardEntry entry{.file = file.file(), .range = shard.range()};
  std::int64_t rows = 0;
  ReadShardVectors(
      {&entry, 1}, file.metric(), file.dimension(),
      [&](const VectorBatch& batch) { rows += std::ssize(batch.rows); }, context);
  LAKESIFT_CHECK(rows == file.vector_count());
}

void Use(ByteReader input) {
  const RowRange range{kFirstRow, kFirstRow + 1 + input.ReadLe<std::uint16_t>("a size")};
  const std::size_t way = Choose(input, 3);
  Context context;
  const auto file = IvfFile::Open(PutFile("index", AsText(input.rest())), range.size(), context);
  RowSet allowed(range);
  if (way != 0) allowed -= RowSet({kFirstRow + 2, kFirstRow + 20});
  const ShardView shard = way == 0 ? ShardView(file, range)
                                   : ShardView(file, range, allowed, /*by_slot=*/way == 2, context);
  Search(shard, allowed, context);
  ReadVectors(shard, context);
}

std::string FlatFile(Metric metric) {
  constexpr std::size_t kDimension = 3;
  std::vector<float> values;
  std::vector<LocalId> ids;
  for (std::uint32_t row = 0; row < kSeedRows; ++row) {
    values.insert(values.end(), {std::sin(row * 1.0F), std::cos(row * 1.0F), 0});
    ids.push_back(LocalId{row});
  }
  const VectorRows centroids{values.data(), kDimension, 2};
  const Location file = Locate(PutFile("seed", "").path());
  const auto out = file.file_system->Create(file.path);
  Context context;
  WriteIvfFile(*MakeFlatEncoder({metric, centroids, kSeedRows}), centroids,
               {values.data(), kDimension, kSeedRows}, ids, *out, context);
  out->Close();
  return GetFile(file.path);
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (const Metric metric : {Metric::kL2, Metric::kInnerProduct, Metric::kCosine}) {
    const auto shape = [&](std::size_t dimension) {
      return codec_test::ModelShape{metric, dimension, {kSeedRows - 3, 0, 3}};
    };
    for (const std::string& file :
         {FlatFile(metric), SqModel(shape(5)).file, RqModel(shape(5), 1).file,
          RqModel(shape(9), 4).file, PqModel(shape(1), {.subquantizers = 1}).file,
          PqModel(shape(4), {.subquantizers = 2, .bits = 4, .residual = true, .rotated = true})
              .file,
          PqModel(shape(2), {.subquantizers = 2, .bits = 4}).file}) {
      std::string seed;
      AppendLe<std::uint16_t>(seed, kSeedRows);
      seeds.push_back(seed.append(Choice(seeds.size() % 3)).append(file));
    }
  }
  return seeds;
}

}  // namespace

const Target kIvf{"ivf", 4096, Use, Seeds};

}  // namespace lakesift::fuzz
