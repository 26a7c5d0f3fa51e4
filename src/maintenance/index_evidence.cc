#include "maintenance/index_evidence.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "io/thread_pool.h"

namespace lakesift {
namespace {

using GlobalIndex = FileUsage::GlobalIndex;

std::set<int> RetypedFields(const TableFolder& folder) {
  const std::vector<std::int64_t> ids = folder.ListIds("schema");
  std::vector<std::shared_ptr<const Schema>> schemas(ids.size());
  ParallelFor(ids.size(), [&](std::size_t i) { schemas[i] = folder.ReadSchema(ids[i])->schema; });
  std::set<int> retyped;
  for (std::size_t i = 1; i < schemas.size(); ++i) {
    for (const Field& field : schemas[i]->fields) {
      const Field* earlier = schemas[i - 1]->FindById(field.id);
      if (earlier != nullptr && !earlier->type.SameValues(field.type)) retyped.insert(field.id);
    }
  }
  return retyped;
}

}  // namespace

IndexOrigins FindExpiringOrigins(const TableFolder& folder, const Holders& holders,
                                 std::size_t expiring, const FileUsage& usage,
                                 const IndexOrigins& known) {
  const auto strays = static_cast<std::size_t>(
      std::ranges::count(holders.snapshots, Holder::Kind::kStray, &Holder::kind));
  if (expiring <= strays) return {};
  const std::span<const Holder> chain = std::span(holders.snapshots).subspan(strays);
  const std::int64_t first_id = chain.front().file.meta.id;
  const std::int64_t first_kept_id = holders.snapshots[expiring].file.meta.id;

  // The earliest snapshot or tag that has each index. One that was dropped and brought back thus
  // counts from its first time, which also holds after a rollback to that.
  std::map<const GlobalIndex*, std::int64_t> first_seen;
  std::set<const GlobalIndex*> staying;
  const auto note = [&](const Holder& holder, bool stays) {
    const std::int64_t id = holder.file.meta.id;
    for (const GlobalIndex* index :
         usage.GlobalIndexesOf(holder).value_or(std::vector<const GlobalIndex*>())) {
      std::int64_t& first = first_seen.try_emplace(index, id).first->second;
      first = std::min(first, id);
      if (stays) staying.insert(index);
    }
  };
  for (const Holder& holder : chain) note(holder, holder.file.meta.id >= first_kept_id);
  for (const Holder& holder : holders.others) {
    if (holder.kind == Holder::Kind::kTag && holder.branch == folder.branch()) note(holder, true);
  }
  if (staying.empty()) return {};

  const auto at = [&](std::int64_t id) -> const Holder& { return chain[id - first_id]; };
  const std::set<int> retyped = RetypedFields(folder);
  IndexOrigins origins;
  for (const GlobalIndex* index : staying) {
    const std::optional<IndexSource>& source = index->source;
    if (source && (source->schema_id || !retyped.contains(index->field_id))) continue;
    const auto found = known.find(index->name);
    const IndexOrigin before = found != known.end() ? found->second : IndexOrigin();
    IndexOrigin origin = before;
    if (const std::int64_t id = first_seen.at(index); !origin.snapshot_id && id > first_id &&
                                                      id <= first_kept_id &&
                                                      usage.GlobalIndexesOf(at(id - 1))) {
      origin.snapshot_id = id;
      origin.schema_id = at(id).file.meta.schema_id;
    }
    if (source && !origin.source_schema_id && source->snapshot_id >= first_id &&
        source->snapshot_id < first_kept_id) {
      origin.source_schema_id = at(source->snapshot_id).file.meta.schema_id;
    }
    if (origin != before) origins.emplace(index->name, origin);
  }
  return origins;
}

}  // namespace lakesift
