#include "table/expiry.h"

#include <algorithm>

#include "base/errors.h"

namespace lakesift {
namespace {

bool IsKept(const TableFolder& folder, const SnapshotMeta& snapshot) {
  // Snapshot ids are reused after a rollback, but names of manifest lists never are.
  const auto is_it = [&](const std::optional<SnapshotFile>& file) {
    return file && file->meta.delta_manifest_list == snapshot.delta_manifest_list;
  };
  return is_it(folder.FindSnapshot(snapshot.id)) ||
         std::ranges::any_of(folder.TagNames(),
                             [&](const std::string& tag) { return is_it(folder.FindTag(tag)); });
}

}  // namespace

std::optional<Error> ExpiryOf(const TableFolder& folder,
                              const std::optional<SnapshotMeta>& snapshot) {
  try {
    if (!snapshot || IsKept(folder, *snapshot)) return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
  return NotFound(
      "snapshot {} of the table at {} has expired or was rolled back, and its files are gone; open "
      "the table or prepare the filter again, and tag a snapshot that has to last",
      snapshot->id, folder.location().path);
}

bool HasExpiredUnder(const Error& error, const TableFolder& folder,
                     const std::optional<SnapshotMeta>& snapshot) {
  return (error.kind() == ErrorKind::kCorrupt || error.kind() == ErrorKind::kNotFound) &&
         ExpiryOf(folder, snapshot);
}

Error BlameExpiry(const Error& error, const TableFolder& folder,
                  const std::optional<SnapshotMeta>& snapshot) {
  if (error.kind() != ErrorKind::kCorrupt) return error;
  return ExpiryOf(folder, snapshot).value_or(error);
}

}  // namespace lakesift
