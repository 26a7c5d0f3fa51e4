// Input: how it is searched | a companion file of one fixed shard.
#include <cmath>

#include "companion/companion_index.h"
#include "companion/shard_vectors.h"
#include "harness.h"
#include "memory_files.h"
#include "vector/ivf_writer.h"
#include "vector/top_k.h"

namespace lakesift::fuzz {
namespace {

constexpr RowRange kRows{{1000}, {1040}};
constexpr std::size_t kDimension = 3;

ShardEntry PutShard(Metric metric, Context& context) {
  std::vector<float> values;
  std::vector<LocalId> ids;
  for (std::uint32_t row = 0; row < kRows.size(); ++row) {
    values.insert(values.end(), {std::sin(row * 1.0F), std::cos(row * 1.0F), 0});
    ids.push_back(LocalId{row});
  }
  const VectorRows centroids{values.data(), kDimension, 2};
  const Location file = Locate(PutFile("written", "").path());
  const auto out = file.file_system->Create(file.path);
  WriteIvfFile(*MakeFlatEncoder({metric, centroids, kRows.size()}), centroids,
               {values.data(), kDimension, ids.size()}, ids, *out, context);
  out->Close();
  return {
      PutFile("shard", GetFile(file.path)), "ivf-flat", metric, false, kRows, RowSet(kRows), true};
}

void Use(ByteReader input) {
  const auto metric = static_cast<Metric>(Choose(input, 3));
  const bool filters = Choose(input, 2) == 1;
  Context context;
  ShardList shards{.companions = {PutFile("companion", AsText(input.rest()))},
                   .dimension = kDimension};
  shards.Add(PutShard(metric, context));
  shards.file_bytes = INT64_MAX / 2;  // Floats that fit the cache would be scored without codes.
  RowSet allowed(kRows);
  if (filters) allowed -= RowSet({kRows.begin + 2, kRows.begin + 20});
  const IndexParams params{.metric = metric, .dimension = kDimension, .k = 3, .recall = 0.95};
  const auto index = IndexOpener(std::make_shared<const ShardList>(shards), params, context)
                         .Open(allowed, Reuse::kNone, context);
  const std::vector<float> vector = {0.6F, 0.8F, 0};
  TopK exact;
  TopK estimates;
  exact.Reset(params.k);
  const IndexQuery query{vector.data(), &exact, &estimates};
  index->PlanScan(params, 1, context)->Run({&query, 1}, {}, context);
  for (const Hit& hit : exact.TakeSorted())
    LAKESIFT_CHECK(kRows.Contains(hit.row) && std::isfinite(hit.distance));
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (const Metric metric : {Metric::kL2, Metric::kInnerProduct, Metric::kCosine}) {
    Context context;
    const ShardEntry shard = PutShard(metric, context);
    const Segment segment = BuildSegment(
        {.sources = {SourceFor(shard)}, .metric = metric, .dimension = kDimension},
        [&](const BatchVisitor& visit) {
          ReadShardVectors({&shard, 1}, metric, kDimension, visit, context);
        },
        context);
    const Location file = Locate(PutFile("seed", "").path());
    const auto out = file.file_system->Create(file.path);
    segment.WriteTo(*out, context);
    out->Close();
    for (const std::size_t filters : {0, 1})
      seeds.push_back(Choice(static_cast<std::size_t>(metric)) + Choice(filters) +
                      GetFile(file.path));
  }
  return seeds;
}

}  // namespace

const Target kCompanion{"companion", 8192, Use, Seeds};

}  // namespace lakesift::fuzz
