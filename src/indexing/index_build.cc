#include "indexing/index_build.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iterator>
#include <memory>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "indexing/centroid_choice.h"
#include "indexing/column_vectors.h"
#include "indexing/companion_build.h"
#include "io/thread_pool.h"
#include "table/companion_files.h"
#include "table/vector_options.h"
#include "vector/ivf_summary.h"
#include "vector/ivf_writer.h"
#include "write/table_writer.h"

namespace lakesift {
namespace {

const Field& FieldOf(const TableSnapshot& snapshot, const IndexRecipe& recipe) {
  const Field* field = snapshot.schema().FindById(recipe.field_id);
  LAKESIFT_CHECK(field != nullptr);
  return *field;
}

std::unique_ptr<IvfEncoder> MakeEncoder(const IvfOptions& options, const IvfShape& shape) {
  if (options.kind == IvfKind::kSq) return MakeSqEncoder(shape);
  if (options.kind == IvfKind::kRq) return MakeRqEncoder(shape, options.rq_bits);
  return MakeFlatEncoder(shape);
}

std::vector<NewIndexFile> BuildIvfShard(const TableSnapshot& snapshot, const IndexRecipe& recipe,
                                        const IvfBuild& build, RowRange shard, NewFiles& files,
                                        Context& context) {
  const ColumnVectors column{snapshot, FieldOf(snapshot, recipe), build.dimension, build.metric};
  const RowSet live = snapshot.LiveRows(snapshot.stored_rows().Within(shard), context);
  const StoredVectors stored = column.Read(live, context);
  if (stored.rows.empty()) return {};
  std::vector<LocalId> ids;
  ids.reserve(stored.rows.size());
  for (const RowId row : stored.rows) ids.push_back(shard.LocalIdOf(row));

  const VectorRows centroids{build.centroids.data(), build.dimension,
                             build.centroids.size() / build.dimension};
  const auto encoder = MakeEncoder(build.options, {build.metric, centroids, std::ssize(ids)});
  const std::string name = fmt::format("vector-{}-global-index-{}.index", recipe.kind, NewUuid());
  const std::unique_ptr<OutputStream> out = files.Create("index/" + name);
  const IvfChecksum checksum =
      WriteIvfFile(*encoder, centroids, stored.vectors(), ids, *out, context);
  const std::int64_t size = out->size();
  out->Close();
  // As in Paimon, the count includes the rows whose vector is NULL.
  return {{recipe.kind, name, size, recipe.field_id, shard, live.size(),
           WithSummary(checksum.ToIndexMeta(), build.metric, build.dimension,
                       IvfHeadSummary::Of(std::ssize(encoder->Preamble()), centroids))}};
}

Changes DropsOf(const TableSnapshot& snapshot, std::string_view column,
                const std::optional<std::string>& kind) {
  const Field& field = snapshot.schema().Resolve(column);
  Changes changes;
  std::vector<std::string> kinds;
  bool keeps_shards = false;
  for (const IndexFile& index : snapshot.IndexesOf(field)) {
    if (!kind || EqualsIgnoreCase(Trim(*kind), index.kind)) {
      changes.removed_indexes.push_back(index.name);
    } else {
      keeps_shards = keeps_shards || IsVindexKind(index.kind);
    }
    if (std::ranges::find(kinds, index.kind) == kinds.end()) kinds.push_back(index.kind);
  }
  if (changes.removed_indexes.empty() && !kinds.empty()) {
    throw InvalidArgument("column \"{}\" has no index of kind \"{}\", only {}", field.name,
                          kind.value_or(""), fmt::join(kinds, " and "));
  }
  // Also those that another engine left behind when it dropped the index.
  for (const CompanionFile& companion : FindCompanions(snapshot, field)) {
    if (!keeps_shards) changes.removed_indexes.push_back(companion.name);
  }
  if (changes.removed_indexes.empty())
    throw InvalidArgument("column \"{}\" has no index", field.name);
  return changes;
}

}  // namespace

void PrepareRecipe(const TableSnapshot& snapshot, IndexPlan& plan, Context& context) {
  auto* build = std::get_if<IvfBuild>(&plan.recipe.build);
  if (build == nullptr) return;
  const ColumnVectors column{snapshot, FieldOf(snapshot, plan.recipe), build->dimension,
                             build->metric};
  build->centroids = ChooseCentroids(column, build->options, plan.shards, context);
}

std::vector<NewIndexFile> BuildShard(const TableSnapshot& snapshot, const IndexRecipe& recipe,
                                     RowRange shard, NewFiles& files, Context& context,
                                     const RowsDone& advance) {
  if (const auto* build = std::get_if<TextBuild>(&recipe.build)) {
    return BuildTextIndex(snapshot, FieldOf(snapshot, recipe), build->options, shard, files,
                          advance, context);
  }
  if (const auto* build = std::get_if<IvfBuild>(&recipe.build)) {
    return BuildIvfShard(snapshot, recipe, *build, shard, files, context);
  }
  return BuildScalarIndex(snapshot, FieldOf(snapshot, recipe),
                          std::get<ScalarBuildOptions>(recipe.build), shard, files, context);
}

void AddToChanges(const IndexPlan& plan, BuiltIndex built, Changes& changes) {
  std::ranges::move(built.shards, std::back_inserter(changes.added_indexes));
  std::ranges::move(built.companions, std::back_inserter(changes.added_companions));
  std::ranges::copy(plan.replaced_files, std::back_inserter(changes.removed_indexes));
  std::ranges::move(built.replaced_companions, std::back_inserter(changes.removed_indexes));
}

std::optional<std::int64_t> FinishIndexBuild(const TableStore& store, const TableSnapshot& snapshot,
                                             const IndexPlan& plan, BuiltIndex built,
                                             NewFiles& files, Context& context) {
  context.CheckCancelledNow();
  std::optional<std::int64_t> id = snapshot.id();
  Changes changes;
  AddToChanges(plan, std::move(built), changes);
  if (!changes.empty()) id = Commit(store, snapshot, changes, files, context);
  if (plan.table_options.empty()) return id;
  // Last, so that a build which fails or is cancelled does not change how the table is searched.
  try {
    Context uncancellable;
    SetOptions(store, plan.table_options, uncancellable);
  } catch (const Error& error) {
    throw Error(error.kind(),
                fmt::format("the index is built, but the table's options do not record its metric; "
                            "build it again to add that: {}",
                            error.what()));
  }
  return id;
}

BuiltIndex BuildPlanned(const TableSnapshot& snapshot, IndexPlan& plan, NewFiles& files,
                        Context& context) {
  PrepareRecipe(snapshot, plan, context);
  std::int64_t total = 0;
  for (const RowRange shard : plan.shards) total += shard.size();
  BuiltIndex built;
  std::int64_t done = 0;
  if (total > 0) context.ReportProgress("indexing", done, total);
  // Shards are built two at a time: writing a file keeps only one core busy, but each build holds
  // its shard in memory. A pair must be of similar sizes, since once the calling thread has
  // finished its own shard it neither helps with the other nor polls for cancellation.
  constexpr std::int64_t kSimilarSizeDivisor = 8;  // They differ by at most an eighth.
  for (std::span<const RowRange> left = plan.shards; !left.empty();) {
    const bool alike = left.size() > 1 && std::abs(left[0].size() - left[1].size()) <=
                                              left[0].size() / kSimilarSizeDivisor;
    const auto pair = left.first(alike ? 2 : 1);
    left = left.subspan(pair.size());
    std::array<std::vector<NewIndexFile>, 2> results;
    Counter in_pair;
    const auto advance = [&](std::int64_t rows) {
      in_pair += rows;
      // The end is reported once, when the files are written.
      if (const std::int64_t now = done + in_pair.value(); now < total)
        context.ReportProgress("indexing", now, total);
    };
    ParallelFor(pair.size(), [&](std::size_t i) {
      results[i] = BuildShard(snapshot, plan.recipe, pair[i], files, context, advance);
    });
    for (auto& result : results) std::ranges::move(result, std::back_inserter(built.shards));
    for (const RowRange shard : pair) done += shard.size();
    context.ReportProgress("indexing", done, total);
  }
  CompanionPlan companions = PlanCompanions(snapshot, plan, built.shards, context);
  for (const CompanionTask& task : companions.tasks) {
    // Those that were kept apart only for their row ids are to be joined later.
    const auto donors =
        plan.movable_from ? std::span(built.companions) : std::span<NewCompanionFile>();
    built.companions.push_back(BuildCompanion(snapshot, task, files, context, donors));
  }
  built.replaced_companions = std::move(companions.replaced_files);
  return built;
}

std::optional<std::int64_t> CreateIndex(const TableStore& store, std::string_view column,
                                        const IndexOptions& options, Context& context) {
  return RetryOnConflict(store, context, [&](const auto& snapshot) {
    IndexPlan plan = PlanIndexBuild(*snapshot, column, options, context);
    NewFiles files(store.location());
    BuiltIndex built = BuildPlanned(*snapshot, plan, files, context);
    return FinishIndexBuild(store, *snapshot, plan, std::move(built), files, context);
  });
}

std::int64_t DropIndex(const TableStore& store, std::string_view column,
                       const std::optional<std::string>& kind, Context& context) {
  NewFiles files(store.location());
  // Chosen for each try, since a compaction may have replaced the files.
  const auto choose = [&](const TableSnapshot& latest) { return DropsOf(latest, column, kind); };
  return CommitRebased(store, *store.Latest(context), choose, files, context).value();
}

}  // namespace lakesift
