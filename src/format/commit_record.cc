#include "format/commit_record.h"

#include <fmt/ranges.h>
#include <zlib.h>

#include <ranges>

#include "base/text.h"

namespace lakesift {
namespace {

// So many commits can pass while a writer is stalled, and it still learns whether its own landed.
constexpr std::size_t kMostAncestors = 64;

// Unlike its id, the name of a snapshot's delta list is never used again.
std::string DigestOf(const SnapshotMeta& snapshot) {
  const std::string& name = snapshot.delta_manifest_list;
  return fmt::format("{:08x}",
                     crc32_z(0, reinterpret_cast<const Bytef*>(name.data()), name.size()));
}

}  // namespace

std::optional<CommitRecord> CommitRecord::Of(const SnapshotMeta& snapshot) {
  const auto text = [&](const std::string& key) {
    const auto found = snapshot.properties.find("lakesift." + key);
    return found != snapshot.properties.end() ? found->second : "";
  };
  if (text("commit") != DigestOf(snapshot)) return std::nullopt;
  const auto count = [&](const char* key) { return ParseInt64(text(key)).value_or(0); };
  CommitRecord record{.operation = text("operation"),
                      .rows = {count("rows-added"), count("rows-deleted"), count("rows-updated")},
                      .last_removal = ParseInt64(text("last-removal")).value_or(snapshot.id)};
  if (!text("purged").empty()) record.is_purged = text("purged") == "true";
  const std::string ancestors = text("ancestors");
  for (const auto digest : std::views::split(ancestors, ','))
    record.ancestors.emplace_back(digest.begin(), digest.end());
  return record;
}

CommitRecord CommitRecord::After(const std::optional<SnapshotMeta>& parent) {
  if (!parent) return {.is_purged = true};
  const CommitRecord before = Of(*parent).value_or(CommitRecord{.last_removal = parent->id});
  CommitRecord record{.is_purged = before.is_purged,
                      .last_removal = before.last_removal,
                      .ancestors = {DigestOf(*parent)}};
  for (const std::string& digest : before.ancestors | std::views::take(kMostAncestors - 1))
    record.ancestors.push_back(digest);
  return record;
}

void CommitRecord::WriteTo(SnapshotMeta& snapshot) const {
  snapshot.properties = {{"lakesift.commit", DigestOf(snapshot)},
                         {"lakesift.operation", operation},
                         {"lakesift.rows-added", std::to_string(rows.added)},
                         {"lakesift.rows-deleted", std::to_string(rows.deleted)},
                         {"lakesift.rows-updated", std::to_string(rows.updated)},
                         {"lakesift.last-removal", std::to_string(last_removal)},
                         {"lakesift.ancestors", fmt::format("{}", fmt::join(ancestors, ","))}};
  if (is_purged) snapshot.properties["lakesift.purged"] = *is_purged ? "true" : "false";
}

std::optional<bool> DescendsFrom(const SnapshotMeta& later, const SnapshotMeta& earlier) {
  const std::optional<CommitRecord> record = CommitRecord::Of(later);
  const std::int64_t steps = later.id - earlier.id;
  if (!record || steps < 1 || steps > std::ssize(record->ancestors)) return std::nullopt;
  return record->ancestors[steps - 1] == DigestOf(earlier);
}

}  // namespace lakesift
