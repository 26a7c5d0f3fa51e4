#include "distributed/remote_index.h"

#include <algorithm>
#include <iterator>

#include "base/errors.h"
#include "distributed/row_parts.h"
#include "format/manifest.h"
#include "indexing/companion_build.h"
#include "indexing/index_build.h"
#include "io/thread_pool.h"
#include "table/companion_files.h"
#include "vector/ivf_file.h"

namespace lakesift {

// Argument-dependent lookup finds these only in their types' own namespace.
// NOLINTBEGIN(misc-use-anonymous-namespace)
static constexpr IvfKind LastOf(IvfKind /*tag*/) { return IvfKind::kRq; }
static constexpr ScalarIndexKind LastOf(ScalarIndexKind /*tag*/) { return ScalarIndexKind::kBTree; }
static constexpr BlockCodec LastOf(BlockCodec /*tag*/) { return BlockCodec::kLz4; }

static auto Members(IvfOptions& value) {
  auto& [kind, metric, dimension, lists, expected, sample, ratio, rq_bits] = value;
  return std::tie(kind, metric, dimension, lists, expected, sample, ratio, rq_bits);
}
static bool IsValid(const IvfOptions& options) {
  return options.list_count.value_or(1) >= 1 && options.expected_vectors.value_or(1) >= 1 &&
         options.sample_per_centroid >= 1 && options.sample_ratio > 0 && options.sample_ratio <= 1;
}

static auto Members(IvfBuild& value) {
  auto& [options, metric, dimension, centroids] = value;
  return std::tie(options, metric, dimension, centroids);
}
static bool IsValid(const IvfBuild& build) {
  return build.dimension >= 1 && build.dimension <= kMaxDimension &&
         build.centroids.size() % build.dimension == 0 && AllFinite(build.centroids);
}

static auto Members(ScalarBuildOptions& value) {
  auto& [kind, block_size, compression, rows_per_file] = value;
  auto& [codec, level] = compression;
  return std::tie(kind, block_size, codec, level, rows_per_file);
}
static bool IsValid(const ScalarBuildOptions& options) {
  return options.block_size >= 1 && options.rows_per_file >= 1;
}

static auto Members(TextBuild& value) {
  auto& [options] = value;
  return std::tie(options.values);
}

static auto Members(IndexRecipe& value) {
  auto& [kind, field_id, build] = value;
  return std::tie(kind, field_id, build);
}

static auto Members(NewIndexFile& value) {
  auto& [kind, name, size, field_id, rows, row_count, meta] = value;
  return std::tie(kind, name, size, field_id, rows, row_count, meta);
}

static auto Members(SegmentSource& value) {
  auto& [name, size, range] = value;
  return std::tie(name, size, range);
}

static auto Members(CompanionTask& value) {
  auto& [field_id, sources, donor] = value;
  return std::tie(field_id, sources, donor);
}

static auto Members(NewCompanionFile& value) {
  auto& [name, size, row_count, span] = value;
  return std::tie(name, size, row_count, span);
}

// Only the driver needs the rest.
static auto Members(IndexPlan& plan) { return std::tie(plan.recipe, plan.shards); }
// NOLINTEND(misc-use-anonymous-namespace)

namespace {

std::int64_t RowsOf(std::span<const RowRange> shards) {
  std::int64_t rows = 0;
  for (const RowRange shard : shards) rows += shard.size();
  return rows;
}

// Small shards go together, so that each task has about `rows` rows or more.
std::vector<std::vector<RowRange>> GroupShards(std::span<const RowRange> shards,
                                               std::int64_t rows) {
  std::vector<std::vector<RowRange>> groups;
  std::int64_t in_last = rows;
  for (const RowRange shard : shards) {
    if (in_last >= rows) {
      groups.emplace_back();
      in_last = 0;
    }
    groups.back().push_back(shard);
    in_last += shard.size();
  }
  return groups;
}

// What a recipe's options allow of the rest of its plan.
struct Allowed {
  std::string_view kind;
  bool fits_column = false;
  std::int64_t shard_rows = 0;
};

Allowed AllowedBy(const IndexRecipe& recipe, const DataType& type) {
  if (const auto* ivf = std::get_if<IvfBuild>(&recipe.build))
    return {IvfKindName(ivf->options.kind), type.is_vector(), IvfFile::kMaxRows};
  if (const auto* scalar = std::get_if<ScalarBuildOptions>(&recipe.build))
    return {ScalarIndexKindName(scalar->kind), CanIndex(scalar->kind, type), kMaxScalarIndexRows};
  return {kTextIndexKind, type.kind == TypeKind::kString, IvfFile::kMaxRows};
}

// The kind becomes part of files' names.
void CheckPlan(const TableSnapshot& snapshot, const IndexPlan& plan) {
  const Field& field = FieldInMessage(snapshot, plan.recipe.field_id);
  const Allowed allowed = AllowedBy(plan.recipe, field.type);
  CheckMessage(plan.recipe.kind == allowed.kind, "kind of index");
  CheckMessage(field.id != kRowIdFieldId && allowed.fits_column, "column");
  for (const RowRange shard : plan.shards) {
    CheckMessage(!shard.empty() && shard.size() <= allowed.shard_rows &&
                     snapshot.stored_rows().CountIn(shard) == shard.size(),
                 "shard");
  }
}

// The driver will commit the file, or else remove it.
void CheckBuilt(const NewIndexFile& file, const IndexRecipe& recipe,
                std::span<const RowRange> shards) {
  CheckMessage(IsPlainFileName(file.name) && file.kind == recipe.kind &&
                   file.field_id == recipe.field_id &&
                   std::ranges::binary_search(shards, file.rows) && file.row_count >= 0 &&
                   file.row_count <= file.rows.size(),
               "index file");
}

// A worker that has only a copy of the table writes into that copy, and a commit would then name
// files that nobody else finds.
template <typename NewFile>
void CheckArrived(const Location& table, const std::vector<NewFile>& built, Context& context) {
  ParallelFor(built.size(), [&](std::size_t i) {
    context.CheckCancelled();
    const std::string path = table.path + "/index/" + built[i].name;
    const std::optional<FileVersion> found = table.file_system->Stat(path);
    if (found && found->size == built[i].size) return;
    throw IoError(
        "a worker wrote {}, but this process finds {}; every node must reach the table itself, "
        "not a copy",
        path, found ? "a file of another size" : "no such file");
  });
}

void CheckCompanionTask(const TableSnapshot& snapshot, const CompanionTask& task) {
  CheckMessage(FieldInMessage(snapshot, task.field_id).type.is_vector(), "column");
  RowId end;
  for (const SegmentSource& source : task.sources) {
    CheckMessage(IsPlainFileName(source.name) && source.range.begin >= end && !source.range.empty(),
                 "shard");
    end = source.range.end;
  }
  CheckMessage(
      !task.sources.empty() && end - task.sources.front().range.begin <= SegmentHead::kMaxSpan,
      "shard");
}

// A second round, since the tasks read the files of the first.
void BuildCompanionsOnWorkers(Driver& driver, const IndexPlan& plan, BuiltIndex& built,
                              NewFiles& files) {
  CompanionPlan companions =
      PlanCompanions(driver.snapshot(), plan, built.shards, driver.context());
  built.replaced_companions = std::move(companions.replaced_files);
  if (companions.tasks.empty()) return;
  built.companions.resize(companions.tasks.size());
  for (std::size_t i = 0; i < companions.tasks.size(); ++i) {
    const auto adopt = [&, i](std::string_view body) {
      const NewCompanionFile& file = built.companions[i] = FromWire<NewCompanionFile>(body);
      const std::vector<SegmentSource>& sources = companions.tasks[i].sources;
      CheckMessage(IsPlainFileName(file.name) && IsCompanionOf(file.name, plan.recipe.field_id) &&
                       file.span == RowRange{sources.front().range.begin, sources.back().range.end},
                   "companion file");
      files.Adopt("index/" + file.name);
    };
    driver.Add(
        {.kind = TaskKind::kCompanion, .body = ToWire(companions.tasks[i]), .on_reply = adopt});
  }
  driver.RunRound();
  CheckArrived(driver.snapshot().location(), built.companions, driver.context());
}

}  // namespace

std::optional<std::int64_t> CreateIndexOnWorkers(Driver& driver, const TableStore& store,
                                                 std::string_view column,
                                                 const IndexOptions& options) {
  Context& context = driver.context();
  const IndexPlan plan = PlanIndexBuild(driver.snapshot(), column, options, context);
  const auto groups =
      GroupShards(plan.shards, driver.settings().rows_per_task.value_or(kFewestRowsPerTask));
  std::vector<Handoff> inputs;
  if (!groups.empty() && std::holds_alternative<IvfBuild>(plan.recipe.build)) {
    inputs.push_back(
        {driver.Add({.kind = TaskKind::kTrain, .body = ToWire(plan), .handoff_count = 1})});
  }

  NewFiles files(store.location());
  std::vector<std::vector<NewIndexFile>> replies(groups.size());
  const std::int64_t total = RowsOf(plan.shards);
  std::int64_t done = 0;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const auto adopt = [&, i](std::string_view body) {
      replies[i] = FromWire<std::vector<NewIndexFile>>(body);
      for (const NewIndexFile& file : replies[i]) {
        CheckBuilt(file, plan.recipe, groups[i]);
        files.Adopt("index/" + file.name);
      }
      done += RowsOf(groups[i]);
      context.ReportProgress("indexing", done, total);
    };
    driver.Add({.kind = TaskKind::kBuild,
                .body = ToWire(IndexPlan{plan.recipe, groups[i]}),
                .on_reply = adopt,
                .inputs = inputs});
  }
  if (total > 0) context.ReportProgress("indexing", done, total);
  driver.RunRound();

  BuiltIndex built;
  for (auto& reply : replies) std::ranges::move(reply, std::back_inserter(built.shards));
  CheckArrived(store.location(), built.shards, context);
  BuildCompanionsOnWorkers(driver, plan, built, files);
  return FinishIndexBuild(store, driver.snapshot(), plan, std::move(built), files, context);
}

std::string ServeTrain(const WorkerTask& task) {
  auto plan = FromWire<IndexPlan>(task.body);
  CheckPlan(task.snapshot, plan);
  PrepareRecipe(task.snapshot, plan, task.context);
  task.handoffs.push_back(ToWire(plan.recipe));
  return {};
}

std::string ServeBuild(const WorkerTask& task) {
  auto plan = FromWire<IndexPlan>(task.body);
  const bool trained = std::holds_alternative<IvfBuild>(plan.recipe.build);
  CheckMessage(task.inputs.size() == (trained ? 1 : 0), "number of inputs");
  if (trained) plan.recipe = FromWire<IndexRecipe>(task.inputs.front());
  CheckPlan(task.snapshot, plan);
  // Training found no vector.
  if (const auto* ivf = std::get_if<IvfBuild>(&plan.recipe.build); ivf && ivf->centroids.empty()) {
    plan.shards.clear();
  }
  NewFiles files(task.snapshot.location());
  std::vector<NewIndexFile> built;
  for (const RowRange shard : plan.shards) {
    std::ranges::move(BuildShard(task.snapshot, plan.recipe, shard, files, task.context),
                      std::back_inserter(built));
  }
  task.context.CheckCancelledNow();
  files.Keep();
  return ToWire(built);
}

std::string ServeCompanion(const WorkerTask& task) {
  const auto companion = FromWire<CompanionTask>(task.body);
  CheckCompanionTask(task.snapshot, companion);
  NewFiles files(task.snapshot.location());
  const NewCompanionFile built = BuildCompanion(task.snapshot, companion, files, task.context);
  task.context.CheckCancelledNow();
  files.Keep();
  return ToWire(built);
}

}  // namespace lakesift
