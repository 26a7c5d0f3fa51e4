#include "table/manifest_pruning.h"

#include <algorithm>

#include "expr/evaluate.h"
#include "expr/expression_leaf.h"
#include "format/partition.h"
#include "types/nested_columns.h"

namespace lakesift {
namespace {

// Writers disagree on the bounds of floats and of fine timestamps.
bool HasReliableBounds(const DataType& type) {
  return IsInteger(type.kind) || type.kind == TypeKind::kString || type.kind == TypeKind::kDate ||
         type.kind == TypeKind::kBoolean;
}

// The counts of nulls are not relied on, so any key may be NULL.
std::vector<ColumnStats> PartitionBounds(const ManifestListEntry& manifest,
                                         std::span<const DataType> types) {
  std::vector<ColumnStats> bounds(types.size());
  try {
    const BinaryRow min(manifest.partition_stats.min_values, manifest.file_name);
    const BinaryRow max(manifest.partition_stats.max_values, manifest.file_name);
    if (min.size() != types.size() || max.size() != types.size()) return bounds;
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (!HasReliableBounds(types[i])) continue;
      ColumnStats stats{min.Get(i, types[i]), max.Get(i, types[i])};
      if (!IsNull(stats.min) && !IsNull(stats.max) && Compare(stats.min, stats.max) <= 0)
        bounds[i] = std::move(stats);
    }
  } catch (const Error&) {
    return std::vector<ColumnStats>(types.size());
  }
  return bounds;
}

bool MayPass(const Predicate& predicate, const Schema& schema,
             std::span<const ColumnStats> bounds) {
  const auto may_pass = [&](const Predicate& child) { return MayPass(child, schema, bounds); };
  if (predicate.kind == Predicate::Kind::kAnd) {
    // Only plain tests prune, so that an expression meets the same rows whatever is cached.
    return std::ranges::all_of(predicate.children, [&](const Predicate& child) {
      return HasExpression(child) || may_pass(child);
    });
  }
  if (predicate.kind == Predicate::Kind::kOr)
    return std::ranges::any_of(predicate.children, may_pass);
  if (predicate.kind == Predicate::Kind::kExpression) return true;
  const std::optional<std::size_t> key = PartitionKeyOf(schema, predicate.test->field);
  return !key || PruneByStats(*predicate.test, bounds[*key]) != Verdict::kNonePass;
}

bool Contains(std::span<const ColumnStats> bounds, std::span<const Value> partition) {
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    if (IsNull(bounds[i].min) || IsNull(partition[i])) continue;
    if (Compare(partition[i], bounds[i].min) < 0 || Compare(partition[i], bounds[i].max) > 0)
      return false;
  }
  return true;
}

}  // namespace

std::optional<ManifestSelection> ManifestSelection::For(
    const Predicate& predicate, const Schema& schema,
    std::span<const ManifestListEntry> manifests) {
  const std::vector<DataType> types = PartitionTypes(schema);
  ManifestSelection selection;
  for (const ManifestListEntry& manifest : manifests) {
    std::vector<ColumnStats> bounds = PartitionBounds(manifest, types);
    if (MayPass(predicate, schema, bounds)) {
      selection.kept_.push_back(manifest);
      selection.id_ = selection.id_.With(manifest.file_name);
    } else {
      selection.pruned_.push_back(std::move(bounds));
    }
  }
  // With none left, a search would not learn the length of the table's vectors.
  constexpr std::size_t kMostManifestsPerPruned = 4;
  if (selection.kept_.empty() ||
      selection.pruned_.size() * kMostManifestsPerPruned < manifests.size())
    return std::nullopt;
  return selection;
}

bool ManifestSelection::IsComplete(std::span<const Value> partition) const {
  return std::ranges::none_of(pruned_,
                              [&](const auto& bounds) { return Contains(bounds, partition); });
}

}  // namespace lakesift
