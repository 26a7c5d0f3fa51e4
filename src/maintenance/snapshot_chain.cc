#include "maintenance/snapshot_chain.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/errors.h"
#include "format/commit_record.h"
#include "io/thread_pool.h"

namespace lakesift {
namespace {

// Lists them again if the newest is gone before it is read.
std::map<std::int64_t, SnapshotFile> ReadListed(const TableFolder& folder, Context& context) {
  for (std::optional<std::int64_t> missing;;) {
    const std::vector<std::int64_t> ids = folder.ListIds("snapshot");
    std::vector<std::optional<SnapshotFile>> files(ids.size());
    ParallelFor(ids.size(), [&](std::size_t i) {
      context.CheckCancelled();
      context.ReportProgress("reading snapshots", static_cast<std::int64_t>(i), std::ssize(ids));
      files[i] = folder.FindSnapshot(ids[i]);
    });
    if (!ids.empty() && !files.back()) {
      if (std::exchange(missing, ids.back()) != ids.back()) continue;
      throw Corrupt("{}: it is listed but cannot be read", folder.SnapshotPath(ids.back()));
    }
    std::map<std::int64_t, SnapshotFile> by_id;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (std::optional<SnapshotFile>& file = files[i]) by_id.emplace(ids[i], std::move(*file));
    }
    return by_id;
  }
}

}  // namespace

SnapshotChain ReadSnapshotChain(const TableFolder& folder, Context& context) {
  std::map<std::int64_t, SnapshotFile> files = ReadListed(folder, context);
  SnapshotChain chain;
  if (files.empty()) return chain;
  for (std::int64_t id = files.rbegin()->first; id >= 0; --id) {
    if (!files.contains(id)) {
      // A listing may miss a file that is created meanwhile.
      std::optional<SnapshotFile> unlisted = folder.FindSnapshot(id);
      if (!unlisted) break;
      files.emplace(id, std::move(*unlisted));
    }
    if (!chain.snapshots.empty() &&
        !DescendsFrom(chain.snapshots.back().meta, files.at(id).meta).value_or(true)) {
      break;
    }
    chain.snapshots.push_back(std::move(files.extract(id).mapped()));
  }
  std::ranges::reverse(chain.snapshots);
  for (auto& [id, file] : files) chain.strays.push_back(std::move(file));
  return chain;
}

}  // namespace lakesift
