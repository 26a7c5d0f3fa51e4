// Input: the size of the shard's range | how it is searched | an IVF file of any kind.
#include <cmath>

#include "base/byte_writer.h"
#include "harness.h"
#include "memory_files.h"
#include "vector/compressed_model.h"
#include "vector/ivf_writer.h"
#include "vindex_use.h"

namespace lakesift::fuzz {
namespace {

constexpr std::size_t kSeedRows = 36;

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

const Target kIvf{"ivf", 4096, UseVindexFile, Seeds};

}  // namespace lakesift::fuzz
