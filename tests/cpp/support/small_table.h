// Small tables for tests of metadata and commits.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "format/manifest.h"
#include "lakesift/options.h"
#include "table/table_store.h"
#include "write/commit.h"

namespace lakesift {

// Local files, with a call to `before` and to `after` around each operation. Either may throw.
class HookedFileSystem : public FileSystem {
 public:
  using Hook = std::function<void(std::string_view operation, const std::string& path)>;

  std::unique_ptr<InputStream> Open(const std::string& path) const override;
  std::optional<FileVersion> Stat(const std::string& path) const override;
  std::optional<std::string> ReadIfExists(const std::string& path) const override;
  std::vector<std::string> List(const std::string& folder) const override;
  std::vector<TreeEntry> ListTree(const std::string& root) const override;
  std::unique_ptr<OutputStream> Create(const std::string& path) override;
  bool CreateIfAbsent(const std::string& path, std::string_view content) override;
  void Replace(const std::string& path, std::string_view content) override;
  void Remove(const std::string& path) override;
  void RemoveInside(const std::string& root, const std::string& path) override;
  void RemoveEmptyFolder(const std::string& root, const std::string& path) override;
  bool is_remote() const override { return remote; }

  Hook before = [](auto&&...) {};
  Hook after = [](auto&&...) {};  // Only for operations that write.
  bool remote = false;
};

// From the index manifest where it records counts, else from the deletion vectors.
std::int64_t CountDeleted(const TableSnapshot& snapshot, Context& context);

// A table of `id` BIGINT, `p` STRING, which is "even" or "odd", and `v` ARRAY<FLOAT>, [id, 0].
class SmallTable {
 public:
  static constexpr int kIdField = 0;

  // Creates it with the ids from 0 to just below `rows`.
  static SmallTable Create(const Location& location, std::int64_t rows,
                           const CreateOptions& options = {}, const Control& control = {});
  explicit SmallTable(const Location& location) : store_(TableStore::Open(location, {})) {}

  const TableStore& store() const { return *store_; }
  std::shared_ptr<const TableSnapshot> Latest() const;

  std::optional<std::int64_t> Append(std::int64_t begin, std::int64_t end) const;
  std::optional<std::int64_t> Delete(const std::set<std::int64_t>& ids) const;
  void SetOptions(const OptionMap& options) const;
  std::int64_t Commit(const TableSnapshot& base, const Changes& changes) const;
  // Commits a BTree on `id` that no test reads.
  std::int64_t AddIndex(const TableSnapshot& base, RowRange rows, const std::string& name) const;
  // Commits these entries as they are, as another engine might, and lets `edit` change the
  // snapshot.
  void CommitEntries(
      const std::vector<ManifestEntry>& entries,
      const std::function<void(SnapshotMeta&)>& edit = [](SnapshotMeta&) {}) const;
  // Commits a change to the index manifest in the same way.
  void EditIndexEntries(const std::function<void(std::vector<IndexEntry>&)>& edit) const;
  // Adds a schema whose JSON has `to` for `from`.
  void Alter(const std::string& from, const std::string& to) const;

  // Of the live rows, read from the data files and sorted.
  std::vector<std::int64_t> Ids() const;

 private:
  std::shared_ptr<TableStore> store_;
};

inline RowRange Rows(std::int64_t begin, std::int64_t end) { return {RowId{begin}, RowId{end}}; }

// The live rows whose `id` is one of `ids`.
RowSet RowsWithIds(const TableSnapshot& snapshot, const std::set<std::int64_t>& ids);

// An entry for a file that is never read.
ManifestEntry FakeEntry(const std::string& name, RowRange rows, std::int64_t sequence_number,
                        std::optional<std::vector<std::string>> columns = std::nullopt);

// The paths of all the files under a folder.
std::set<std::string> FilesUnder(const std::string& folder);

}  // namespace lakesift
