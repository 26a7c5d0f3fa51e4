#include "indexing/index_plan.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <set>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "indexing/column_vectors.h"
#include "indexing/companion_build.h"
#include "indexing/shard_ranges.h"
#include "indexing/text_index_build.h"
#include "indexing/tokenizer_choice.h"
#include "table/companion_files.h"
#include "table/table_rules.h"
#include "table/vector_options.h"
#include "types/nested_columns.h"
#include "vector/ivf_file.h"
#include "vector/ivf_header.h"

namespace lakesift {
namespace {

// Few large shards search faster than many small ones, but a task holds its shard in memory.
constexpr std::int64_t kVectorShardRows = 1'200'000;
constexpr std::int64_t kVectorShardBytes = 600'000'000;
// Other engines search each shard on one thread, so more rows than this are cut in two.
constexpr std::int64_t kRowsWorthTwoShards = 500'000;
// A lookup's bitmap then fits a core's cache, and a large table's are made on all cores.
constexpr std::int64_t kScalarShardRows = 1 << 20;

// A shard with fewer rows is merged with such neighbours by compaction. Searching it costs mostly
// its opening, and building it again little.
constexpr std::int64_t kSmallShardRows = 50'000;
// Long texts make a large shard of few rows.
constexpr std::int64_t kSmallTextShardBytes = 32 << 20;

// What a build is for, beyond the rows that lack a fresh index.
struct Purpose {
  bool is_refresh = false;  // Then having nothing to do is never an error.
  RowSet rows_to_redo;
};

// The kind that the column already has, so that a second build adds to the first. A full-text index
// does not count: programs rely on getting a scalar one beside it.
std::string DefaultKind(const TableSnapshot& snapshot, const Field& field, const OptionMap& options,
                        Context& context) {
  if (!TextOptions::FromPaimon(options).values.empty()) return std::string(kTextIndexKind);
  for (const IndexFile& index : snapshot.IndexesOf(field)) {
    if (ParseIvfKind(index.kind) || index.kind == "btree" || index.kind == "bitmap") {
      return index.kind;
    }
  }
  if (!field.type.is_vector()) {
    if (field.type.kind == TypeKind::kArray && KeyTypeOf(field.type).is_floating()) {
      context.Warn(fmt::format(
          "column \"{}\" is {}, and vectors are of FLOAT: it gets a multivalue index, which is for "
          "filters",
          field.name, field.type.ToString()));
    }
    return std::string(ScalarIndexKindName(DefaultScalarIndexKind(snapshot, field, context)));
  }
  for (const IndexFile& index : snapshot.IndexesOf(field)) {
    if (!IsVectorIndexKind(index.kind)) continue;
    throw Unsupported(
        "column \"{0}\" has a {1} index, which lakesift does not build, and Paimon cannot search a "
        "column that has two kinds. Extend it with the engine that built it; or replace it, by "
        "naming the kind to build (--kind ivf-flat) or after dropping it (--drop, drop_index)",
        field.name, index.kind);
  }
  return std::string(IvfKindName(IvfKind::kFlat));
}

[[noreturn]] void RefuseKind(const std::string& kind) {
  const std::vector<std::string> kinds = {"btree",    "bitmap", "multivalue", "full-text",
                                          "ivf-flat", "ivf-sq", "ivf-rq"};
  constexpr const char* kBuilt =
      "btree, bitmap, multivalue, full-text, ivf-flat, ivf-sq and ivf-rq";
  if (IsVindexKind(kind) || IsLuminaKind(kind)) {
    throw Unsupported("lakesift does not build {} indexes; it builds {}", kind, kBuilt);
  }
  throw InvalidArgument("unknown index kind \"{}\" (the kinds are {}){}", kind, kBuilt,
                        SuggestClosest(kind, kinds));
}

void CheckOptionKeys(const OptionMap& options, const std::string& kind,
                     std::vector<std::string> keys) {
  keys.emplace_back(kShardRowsKey);
  for (const auto& [key, value] : options) {
    if (std::ranges::find(keys, key) != keys.end()) continue;
    // The usual mistake is a missing prefix, or that of another kind.
    const std::string name = "." + key.substr(key.rfind('.') + 1);
    const auto same_name =
        std::ranges::find_if(keys, [&](const std::string& known) { return known.ends_with(name); });
    throw InvalidArgument("unknown option \"{}\" for an index of kind {}{}", key, kind,
                          SuggestClosest(same_name != keys.end() ? *same_name : key, keys));
  }
}

// Lists the stale files of the plan's kind, and returns the rows that the others leave uncovered.
RowSet FindWork(const TableSnapshot& snapshot, const Field& field, const Purpose& purpose,
                IndexPlan& plan) {
  RowSet stale_rows = purpose.rows_to_redo;
  for (const IndexFile& index : snapshot.IndexesOf(field)) {
    if (index.kind == plan.recipe.kind && index.is_stale()) {
      stale_rows.Add(index.rows);
    }
  }
  RowSet uncovered = snapshot.stored_rows();
  const IndexFile* in_the_way = nullptr;
  for (const IndexFile& index : snapshot.IndexesOf(field)) {
    if (index.kind != plan.recipe.kind) continue;
    // The files that share a range each hold only some of its rows, so they go together.
    if (stale_rows.Intersects(index.rows)) {
      plan.replaced_files.push_back(index.name);
    } else {
      uncovered -= RowSet(index.rows);
      if (!index.set_aside_reason.empty()) in_the_way = &index;
    }
  }
  // Paimon allows no two entries of one kind and column over the same rows.
  if (uncovered.empty() && in_the_way != nullptr && !purpose.is_refresh) {
    throw Unsupported(
        "column \"{}\" has a {} index that lakesift cannot use ({}: {}); drop it, or build another "
        "kind",
        field.name, in_the_way->kind, in_the_way->name, in_the_way->set_aside_reason);
  }
  return uncovered;
}

OptionMap Overlay(OptionMap call, const OptionMap& table) {
  call.insert(table.begin(), table.end());
  return call;
}

void PlanScalar(const TableSnapshot& snapshot, const Field& field, ScalarIndexKind kind,
                const OptionMap& options, const Purpose& purpose, IndexPlan& plan) {
  plan.recipe.build =
      ScalarBuildOptions::Parse(kind, field, Overlay(options, snapshot.schema().options));
  CheckOptionKeys(options, plan.recipe.kind, ScalarIndexOptionKeys(kind));
  // A table's shard size is meant for its vectors.
  plan.shards = CutIntoShards(PartitionRuns(snapshot, FindWork(snapshot, field, purpose, plan)),
                              AskedShardRows(options), kScalarShardRows);
}

// The call's options on top of the table's, unless it names none and the column has an index.
TextOptions ChooseTokenizer(const TableSnapshot& snapshot, const Field& field,
                            const OptionMap& options, Context& context) {
  const std::string kind(kTextIndexKind);
  const std::vector<std::string> keys = TextOptionKeys();
  CheckOptionKeys(options, kind, keys);
  if (TextOptions::FromPaimon(options).values.empty()) {
    if (auto existing = ExistingTokenizer(snapshot, field, context)) return *existing;
  }
  TextOptions chosen = TextOptions::FromPaimon(Overlay(options, snapshot.schema().options));
  CheckOptionKeys(chosen.ToPaimon(), kind, keys);
  return chosen;
}

void PlanText(const TableSnapshot& snapshot, const Field& field, const OptionMap& options,
              Purpose purpose, IndexPlan& plan, Context& context) {
  if (field.type.kind != TypeKind::kString) {
    throw InvalidArgument("a full-text index needs a column of text, but \"{}\" is {}", field.name,
                          field.type.ToString());
  }
  if (HasTextIndexOfOtherVersion(snapshot, field)) {
    throw Unsupported(
        "the full-text index of column \"{}\" is not of the installed paimon-ftindex's version of "
        "Tantivy, and no engine can search files of two versions: extend it with the engine that "
        "built it, or drop it first",
        field.name);
  }
  TextBuild build{purpose.is_refresh ? TextOptions::FromPaimon(options)
                                     : ChooseTokenizer(snapshot, field, options, context)};
  const std::optional<std::int64_t> asked_rows =
      AskedShardRows(Overlay(options, snapshot.schema().options));
  if (const RowSet others = RowsOfOtherTokenizers(snapshot, field, build.options, context);
      !others.empty()) {
    context.Warn(
        fmt::format("the full-text index of column \"{}\" has other options in {} rows, which are "
                    "indexed again",
                    field.name, WithCommas(others.size())));
    purpose.rows_to_redo |= others;
  }
  for (const RowRange run : PartitionRuns(snapshot, FindWork(snapshot, field, purpose, plan))) {
    const std::int64_t count = asked_rows ? 1 : CountTextShards(snapshot, field, run, context);
    std::ranges::copy(CutIntoShards({run}, asked_rows, (run.size() - 1) / count + 1),
                      std::back_inserter(plan.shards));
  }
  plan.recipe.build = std::move(build);
}

// The header of one of the column's vector indexes: of a fresh one, if there is any.
struct ExistingIndex {
  VindexHeader header;
  bool stays = false;
  bool fresh = false;
};

std::optional<ExistingIndex> FindExistingIndex(const TableSnapshot& snapshot, const Field& field,
                                               const IndexPlan& plan, Context& context) {
  std::optional<ExistingIndex> best;
  for (const IndexFile& index : snapshot.IndexesOf(field)) {
    const bool fresh = index.set_aside_reason.empty();
    if (!IsVindexKind(index.kind) || !(fresh || index.is_stale())) {
      continue;
    }
    const VindexHeader header = ReadVindexHeader(index.file, context);
    if (!header.known_version) continue;
    const ExistingIndex found{header, fresh || index.kind != plan.recipe.kind, fresh};
    if (fresh) return found;
    if (!best || found.stays) best = found;
  }
  return best;
}

Metric ChooseMetric(const TableSnapshot& snapshot, const Field& field, const IvfOptions& options,
                    const std::optional<ExistingIndex>& existing) {
  if (options.metric && existing && existing->stays && existing->header.metric != *options.metric) {
    throw InvalidArgument(
        "column \"{}\" has an index with the metric {}; drop it to build one with {}", field.name,
        MetricName(existing->header.metric), MetricName(*options.metric));
  }
  if (options.metric) return *options.metric;
  if (existing) return existing->header.metric;
  for (const IndexFile& index : snapshot.IndexesOf(field)) {
    if (IsLuminaKind(index.kind)) return LuminaMetric(index.meta, index.file.path());
  }
  return ConfiguredMetric(snapshot.schema(), field, IvfKindName(options.kind))
      .value_or(Metric::kL2);
}

// Nothing if there is certainly no vector to index.
std::optional<std::int64_t> ChooseDimension(const TableSnapshot& snapshot, const Field& field,
                                            const IvfOptions& options,
                                            const std::optional<ExistingIndex>& existing,
                                            const RowSet& work, Context& context) {
  if (work.empty()) return std::nullopt;
  if (field.type.kind == TypeKind::kVector) return field.type.length;
  if (existing && existing->fresh) return existing->header.dimension;
  if (options.dimension) return options.dimension;
  return FirstVectorLength(snapshot, field, work, context);
}

std::int64_t RowsThatFit(std::int64_t dimension) {
  return kVectorShardBytes / std::int64_t{sizeof(float)} / dimension;
}

void PlanIvf(const TableSnapshot& snapshot, const Field& field, IvfKind kind,
             const OptionMap& options, const Purpose& purpose, IndexPlan& plan, Context& context) {
  if (!field.type.is_vector()) {
    throw InvalidArgument("an {} index needs a vector column, but \"{}\" is {}", plan.recipe.kind,
                          field.name, field.type.ToString());
  }
  CheckOptionKeys(options, plan.recipe.kind, IvfOptionKeys(kind, field));
  const OptionMap& table = snapshot.schema().options;
  const std::optional<std::int64_t> asked_rows = AskedShardRows(Overlay(options, table));
  IvfBuild build{.options = IvfOptions::Parse(kind, field, options, table)};
  const RowSet work = FindWork(snapshot, field, purpose, plan);
  const std::optional<ExistingIndex> existing = FindExistingIndex(snapshot, field, plan, context);
  build.metric = ChooseMetric(snapshot, field, build.options, existing);

  const std::optional<std::int64_t> dimension =
      ChooseDimension(snapshot, field, build.options, existing, work, context);
  if (dimension) {
    if (*dimension < 1 || *dimension > kMaxDimension) {
      throw InvalidArgument("column \"{}\" has {} components; an index takes from 1 to {}",
                            field.name, *dimension, kMaxDimension);
    }
    build.dimension = *dimension;
    plan.shards = CutIntoShards(PartitionRuns(snapshot, work), asked_rows,
                                std::min({kVectorShardRows, RowsThatFit(*dimension),
                                          std::max(kRowsWorthTwoShards, (work.size() + 1) / 2)}));
  }
  plan.table_options = MissingTableOptions(kind, field, build.metric, dimension, snapshot.schema());
  plan.recipe.build = std::move(build);
}

// Paimon fails every search of a column that has two kinds of vector index. A kind that was asked
// for by name replaces the others. Otherwise they were there already, and the build does not choose
// among them.
void SettleOtherKinds(const TableSnapshot& snapshot, const Field& field, bool kind_was_named,
                      IndexPlan& plan, Context& context) {
  std::set<std::string_view> others;
  for (const IndexFile& index : snapshot.IndexesOf(field)) {
    if (index.kind == plan.recipe.kind || !IsVectorIndexKind(index.kind)) continue;
    others.insert(index.kind);
    if (kind_was_named) plan.replaced_files.push_back(index.name);
  }
  if (others.empty()) return;
  context.Warn(fmt::format(
      "column \"{}\" has an index of kind {}, and Paimon cannot search a column that has two "
      "kinds: {}",
      field.name, fmt::join(others, " and "),
      kind_was_named ? fmt::format("the {} index replaces it", plan.recipe.kind)
                     : fmt::format("build with --kind {} to keep that alone", plan.recipe.kind)));
}

// lakesift cannot extend an IVF-PQ or DiskANN index, but it can give it companion files. Returns
// false where that is not what was asked for, or is of no use.
bool PlanCompanionsAlone(const TableSnapshot& snapshot, const Field& field,
                         const IndexOptions& options, IndexPlan& plan, Context& context) {
  const std::span<const IndexFile> indexes = snapshot.IndexesOf(field);
  const std::string kind = indexes.empty() ? "" : indexes.front().kind;
  if (!IsVindexKind(kind) || ParseIvfKind(kind) || !options.options.empty() ||
      (options.kind && !EqualsIgnoreCase(Trim(*options.kind), kind)) ||
      std::ranges::any_of(indexes, [&](const IndexFile& index) { return index.kind != kind; })) {
    return false;
  }
  plan.recipe.kind = kind;
  RowSet uncovered = snapshot.stored_rows();
  for (const IndexFile& index : indexes) uncovered -= index.fresh_rows;
  if (PlanCompanions(snapshot, plan, {}, context).tasks.empty())
    return uncovered.empty() && !FindCompanions(snapshot, field).empty();
  if (!uncovered.empty()) {
    context.Warn(fmt::format(
        "the {} index of column \"{}\" gets companion files, but lakesift cannot add the {} "
        "rows that it lacks: extend it with the engine that built it, or name another kind",
        kind, field.name, WithCommas(uncovered.size())));
  }
  return true;
}

}  // namespace

IndexPlan PlanIndexBuild(const TableSnapshot& snapshot, std::string_view column,
                         const IndexOptions& options, Context& context) {
  CheckWritable(snapshot.schema());
  const Field field = ResolveColumn(snapshot.schema(), column);
  if (field.id == kRowIdFieldId) throw InvalidArgument("_ROW_ID needs no index, and takes none");
  if (!field.parents.empty()) {
    throw InvalidArgument("\"{}\" is a field of a ROW, and Paimon indexes only whole columns",
                          field.name);
  }
  IndexPlan plan;
  plan.recipe.field_id = field.id;
  if (PlanCompanionsAlone(snapshot, field, options, plan, context)) return plan;
  plan.recipe.kind = options.kind ? AsciiLower(Trim(*options.kind))
                                  : DefaultKind(snapshot, field, options.options, context);
  if (const auto scalar = ParseScalarIndexKind(plan.recipe.kind)) {
    PlanScalar(snapshot, field, *scalar, options.options, {}, plan);
  } else if (const auto ivf = ParseIvfKind(plan.recipe.kind)) {
    PlanIvf(snapshot, field, *ivf, options.options, {}, plan, context);
    SettleOtherKinds(snapshot, field, options.kind.has_value(), plan, context);
  } else if (plan.recipe.kind == kTextIndexKind) {
    PlanText(snapshot, field, options.options, {}, plan, context);
  } else {
    RefuseKind(plan.recipe.kind);
  }
  return plan;
}

IndexPlan PlanIndexRefresh(const TableSnapshot& snapshot, const Field& field,
                           const std::string& kind, const OptionMap& options,
                           bool merges_small_shards, Context& context) {
  IndexPlan plan{.recipe = {kind, field.id}};
  Purpose purpose{.is_refresh = true};
  if (merges_small_shards) purpose.rows_to_redo = RowsOfSmallShards(snapshot, field, kind, context);
  if (const auto scalar = ParseScalarIndexKind(kind)) {
    PlanScalar(snapshot, field, *scalar, options, purpose, plan);
  } else if (kind == kTextIndexKind) {
    PlanText(snapshot, field, options, purpose, plan, context);
  } else {
    PlanIvf(snapshot, field, ParseIvfKind(kind).value(), options, purpose, plan, context);
  }
  return plan;
}

RowSet RowsOfSmallShards(const TableSnapshot& snapshot, const Field& field, const std::string& kind,
                         Context& context) {
  std::set<RowRange> shards;
  RowSet eligible = snapshot.stored_rows();
  std::int64_t small_rows = kSmallShardRows;
  std::optional<std::int64_t> asked_rows;
  if (const auto existing = ParseIvfKind(kind)
                                ? FindExistingIndex(snapshot, field, {.recipe = {kind}}, context)
                                : std::nullopt) {
    const auto dimension = static_cast<std::int64_t>(existing->header.dimension);
    asked_rows = AskedShardRows(snapshot.schema().options);
    small_rows = std::min(small_rows, asked_rows.value_or(RowsThatFit(dimension)) / 2);
  }
  const bool is_text = kind == kTextIndexKind;
  if (is_text) {
    asked_rows = AskedShardRows(snapshot.schema().options);
    small_rows = std::min(small_rows, asked_rows.value_or(INT64_MAX) / 2);
  }
  for (const IndexFile& index : snapshot.IndexesOf(field)) {
    if (index.kind != kind || index.is_stale()) continue;
    if (index.set_aside_reason.empty() && index.rows.size() < small_rows &&
        !(is_text && index.file.size() >= kSmallTextShardBytes)) {
      shards.insert(index.rows);
    } else {
      eligible -= RowSet(index.rows);
    }
  }
  RowSet rows;
  for (const RowRange run :
       CutIntoShards(PartitionRuns(snapshot, eligible), asked_rows, INT64_MAX)) {
    const auto first = shards.lower_bound({run.begin, run.begin});
    const bool holds_small_shard = first != shards.end() && first->end <= run.end;
    if (!holds_small_shard || *first == run) continue;
    // So much text may be cut into as many shards again.
    const auto count = std::distance(first, shards.lower_bound({run.end, run.end}));
    if (is_text && !asked_rows &&
        CountTextShards(snapshot, field, run, context) >= std::max<std::int64_t>(count, 2))
      continue;
    rows.Add(run);
  }
  return rows;
}

}  // namespace lakesift
