#include "write/catalog_commit.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/errors.h"
#include "catalog/catalog_table.h"
#include "format/commit_record.h"
#include "format/manifest.h"
#include "format/partition.h"
#include "io/create_outcome.h"

namespace lakesift {
namespace {

// As Java does, it sums the entries of the delta manifests.
std::vector<PartitionStatistics> StatisticsOf(const TableSnapshot& parent, const SnapshotMeta& next,
                                              Context& context) {
  const auto read = [&](const std::string& name, std::int64_t size, const auto& decode) {
    const File file = parent.folder().FileAt("manifest/" + name, size);
    const Buffer<std::uint8_t> bytes = file.ReadAll(context);
    file.Remember(std::string(AsText(bytes)));  // Loading the new snapshot reads it again.
    return decode(bytes, file.path());
  };
  std::map<std::vector<Value>, PartitionStatistics, PartitionOrder> by_partition;
  for (const ManifestListEntry& manifest :
       read(next.delta_manifest_list, next.delta_manifest_list_size.value(), DecodeManifestList)) {
    for (const ManifestEntry& entry :
         read(manifest.file_name, manifest.file_size, DecodeManifest)) {
      PartitionStatistics& sum =
          by_partition[DecodePartition(parent.schema(), entry.partition, manifest.file_name)];
      const int sign = entry.kind == EntryKind::kAdd ? 1 : -1;
      sum.records += sign * entry.file.row_count;
      sum.bytes += sign * entry.file.file_size;
      sum.files += sign;
      sum.last_file_millis = std::max(sum.last_file_millis, entry.file.creation_time.value_or(0));
      sum.total_buckets = entry.total_buckets;
    }
  }
  std::vector<PartitionStatistics> statistics;
  for (auto& [values, sum] : by_partition) {
    sum.spec = PartitionSpec(parent.schema(), values);
    statistics.push_back(std::move(sum));
  }
  return statistics;
}

// Ids are used again after a rollback, but names of manifest lists never are.
bool AreSame(const SnapshotMeta& a, const SnapshotMeta& b) {
  return a.id == b.id && a.delta_manifest_list == b.delta_manifest_list;
}

std::optional<CatalogSnapshot> SnapshotIfServed(const CatalogTable& catalog, std::int64_t id) {
  try {
    return catalog.FindSnapshot(id);
  } catch (const Error&) {
    return std::nullopt;  // Paimon's writers never make this call, so it may not be allowed.
  }
}

// Who has the id of a snapshot that was offered.
enum class Holder : std::uint8_t { kNobody, kWe, kAnother, kUnknown };

Holder HolderOfId(const TableFolder& folder, const SnapshotMeta& ours) {
  const auto holder = [](bool is_ours) { return is_ours ? Holder::kWe : Holder::kAnother; };
  try {
    const auto [is_known, newest] = folder.catalog()->LoadNewest();
    if (!is_known) return Holder::kUnknown;
    if (!newest || newest->meta.id < ours.id) return Holder::kNobody;
    if (newest->meta.id == ours.id) return holder(AreSame(newest->meta, ours));
    if (const auto descends = DescendsFrom(newest->meta, ours)) return holder(*descends);
    // Before the folder, which the catalog need not keep up to date.
    if (const auto kept = SnapshotIfServed(*folder.catalog(), ours.id)) {
      return holder(AreSame(kept->meta, ours));
    }
    const std::optional<SnapshotFile> file = folder.FindSnapshot(ours.id);
    return file ? holder(AreSame(file->meta, ours)) : Holder::kUnknown;
  } catch (const Error&) {
    return Holder::kUnknown;
  }
}

}  // namespace

bool CommitToCatalog(const TableSnapshot& parent, const SnapshotMeta& next, Context& context) {
  const TableFolder& folder = parent.folder();
  const CatalogTable& catalog = *folder.catalog();
  const std::vector<PartitionStatistics> statistics = StatisticsOf(parent, next, context);
  // The catalog knows the parent by a UUID, which SnapshotMeta does not keep.
  const auto [is_known, newest] = catalog.LoadNewest();
  if (!is_known) {
    throw Unsupported("cannot commit to {}: its catalog keeps no snapshots",
                      catalog.name().ToString());
  }
  if (newest.has_value() != parent.meta().has_value() ||
      (newest && !AreSame(newest->meta, *parent.meta()))) {
    return false;
  }
  context.CheckCancelledNow();
  // Offering the same snapshot again is safe: only one offer can get its id.
  const auto is_open = [&] {
    const Holder holder = HolderOfId(folder, next);
    return holder == Holder::kNobody || holder == Holder::kUnknown;
  };
  const CatalogTable::CommitAnswer answer =
      catalog.Commit(newest ? newest->uuid : std::nullopt, next, statistics, is_open);
  if (answer.is_accepted) return true;
  // Also after a plain no, which may answer a gateway's repeat of the request.
  const Holder holder = HolderOfId(folder, next);
  if (holder == Holder::kWe) return true;
  if (holder == Holder::kAnother) return false;
  if (answer.is_uncertain || (holder == Holder::kUnknown && !answer.failure)) {
    throw UnknownOutcome(
        fmt::format("snapshot {} of {}", next.id, catalog.name().ToString()),
        answer.failure ? answer.failure->what() : "the catalog does not show what became of it");
  }
  if (answer.failure) throw Error(*answer.failure);
  return false;
}

void ChangeOptionsInCatalog(const TableFolder& folder, const OptionChanges& changes) {
  folder.catalog()->ChangeOptions(changes.set, changes.unset);
  const auto file = folder.ReadSchema(folder.LatestSchemaId());
  const auto require = [&](const std::string& key, bool holds) {
    if (holds) return;
    throw Unsupported("the catalog accepted a change of the option {} of {}, but does not show it",
                      key, folder.catalog()->name().ToString());
  };
  for (const auto& [key, value] : changes.set) require(key, file->schema->Option(key) == value);
  for (const std::string& key : changes.unset) require(key, !file->schema->Option(key));
}

}  // namespace lakesift
