#include "distributed/column_part.h"

#include "io/cache.h"
#include "vector/ivf_file.h"

namespace lakesift {
namespace {

struct Dimension {
  std::optional<std::size_t> value;
  std::string source;
};
auto Members(Dimension& dimension) { return std::tie(dimension.value, dimension.source); }

struct HeadPart : IvfHeadSummary {};
auto Members(HeadPart& head) {
  return std::tie(head.preamble_bytes, head.centroid_bytes, head.lists, head.centroids_hash);
}

struct ShardPart {
  std::string path;
  std::int64_t size = 0;
  std::string kind;
  Metric metric = Metric::kL2;
  bool compressed = false;
  RowRange range;
  std::optional<RowSet> served;  // Absent: the whole range.
  std::optional<HeadPart> summary;
};
auto Members(ShardPart& shard) {
  return std::tie(shard.path, shard.size, shard.kind, shard.metric, shard.compressed, shard.range,
                  shard.served, shard.summary);
}

struct CompanionPart {
  std::string path;
  std::int64_t size = 0;
};
auto Members(CompanionPart& companion) { return std::tie(companion.path, companion.size); }

struct ColumnPart {
  int field_id = 0;
  Metric metric = Metric::kL2;
  Dimension dimension;
  std::optional<std::int64_t> configured_refine;
  RowSet covered;
  std::vector<ShardPart> shards;
  std::vector<CompanionPart> companions;
};
auto Members(ColumnPart& column) {
  return std::tie(column.field_id, column.metric, column.dimension, column.configured_refine,
                  column.covered, column.shards, column.companions);
}

File FileOf(const TableSnapshot& snapshot, const std::string& path, std::int64_t size) {
  const std::string folder = snapshot.location().path + "/";
  if (!path.starts_with(folder)) return snapshot.folder().FileAt("", size, path);
  return snapshot.folder().FileAt(path.substr(folder.size()), size);
}

}  // namespace

std::shared_ptr<const VectorColumn> ColumnForDriver(Driver& driver, const Field& field) {
  const TableSnapshot& snapshot = driver.snapshot();
  const CacheKey key{snapshot.cache_owner().With("driver"), field.id};
  return Cache::Global().GetOrLoad<VectorColumn>(key, [&] {
    VectorColumn column = VectorColumn::FromMetadata(snapshot, field, driver.context());
    if (column.dimension) return column;
    const auto take = [&](std::string_view body) {
      auto dimension = FromWire<Dimension>(body);
      column.dimension = dimension.value;
      column.dimension_source = std::move(dimension.source);
    };
    driver.Add({.kind = TaskKind::kDimension, .body = ToWire(field.id), .on_reply = take});
    driver.RunRound();
    return column;
  });
}

std::string ServeDimension(const WorkerTask& task) {
  const Field& field = FieldInMessage(task.snapshot, FromWire<int>(task.body));
  CheckMessage(field.type.is_vector(), "column");
  const auto column = VectorColumn::Of(task.snapshot, field, task.context);
  return ToWire(Dimension{column->dimension, column->dimension_source});
}

std::string EncodeColumnPart(const VectorColumn& column,
                             const std::vector<const ShardEntry*>& shards, const RowSet& rows) {
  ColumnPart part{.field_id = column.field.id,
                  .metric = column.metric,
                  .dimension = {column.dimension, column.dimension_source},
                  .configured_refine = column.configured_refine,
                  .covered = column.covered & rows};
  for (const ShardEntry* shard : shards) {
    part.shards.push_back(
        {shard->file.path(), shard->file.size(), shard->kind, shard->metric, shard->compressed,
         shard->range, shard->serves_whole_range ? std::nullopt : std::optional(shard->served)});
    if (shard->summary) part.shards.back().summary = HeadPart{*shard->summary};
  }
  for (const File& file : column.shards.companions)
    part.companions.push_back({file.path(), file.size()});
  return ToWire(part);
}

std::shared_ptr<const VectorColumn> DecodeColumnPart(const TableSnapshot& snapshot,
                                                     std::string_view encoded) {
  const CacheOwner id = snapshot.cache_owner().With(encoded);
  // The shards' files read through this snapshot's file system, with its credentials.
  const CacheKey key{id, reinterpret_cast<std::intptr_t>(&snapshot.folder().file_system())};
  return Cache::Global().GetOrLoad<VectorColumn>(key, [&] {
    auto part = FromWire<ColumnPart>(encoded);
    VectorColumn column{.field = FieldInMessage(snapshot, part.field_id),
                        .id = id,
                        .metric = part.metric,
                        .dimension = part.dimension.value,
                        .dimension_source = std::move(part.dimension.source),
                        .configured_refine = part.configured_refine,
                        .covered = std::move(part.covered)};
    CheckMessage(column.field.type.is_vector(), "column");
    column.shards.instance = column.shards.instance.With(id);
    for (const ShardPart& shard : part.shards) {
      CheckMessage(shard.range.begin.value >= 0 && !shard.range.empty() &&
                       shard.range.size() <= IvfFile::kMaxRows,
                   "shard");
      column.shards.Add({FileOf(snapshot, shard.path, shard.size), shard.kind, shard.metric,
                         shard.compressed, shard.range,
                         shard.served ? *shard.served : RowSet(shard.range), !shard.served,
                         shard.summary});
    }
    column.shards.dimension = column.dimension.value_or(0);
    for (const CompanionPart& companion : part.companions)
      column.shards.companions.push_back(FileOf(snapshot, companion.path, companion.size));
    return column;
  });
}

}  // namespace lakesift
