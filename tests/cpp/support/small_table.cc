#include "support/small_table.h"

#include <arrow/builder.h>
#include <arrow/chunked_array.h>
#include <arrow/record_batch.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "base/text.h"
#include "format/schema_json.h"
#include "io/local_file_system.h"
#include "table/column_reader.h"
#include "table/manifest_set.h"
#include "types/arrow_types.h"
#include "write/table_writer.h"

namespace lakesift {
namespace {

class HookedOutput : public OutputStream {
 public:
  HookedOutput(HookedFileSystem& files, const std::string& path)
      : files_(files), path_(path), stream_(LocalFileSystem()->Create(path)) {}

  void Write(std::string_view bytes) override {
    files_.before("Write", path_);
    stream_->Write(bytes);
  }
  std::int64_t size() const override { return stream_->size(); }
  void Close() override {
    files_.before("Close", path_);
    stream_->Close();
    files_.after("Close", path_);
  }

 private:
  HookedFileSystem& files_;
  std::string path_;
  std::unique_ptr<OutputStream> stream_;
};

std::vector<Field> Fields() {
  const Field element{.name = "element", .type = {.kind = TypeKind::kFloat}};
  return {{0, "id", {.kind = TypeKind::kBigInt}},
          {1, "p", {.kind = TypeKind::kString}},
          {2, "v", {.kind = TypeKind::kVector, .length = 2, .children = {element}}}};
}

std::shared_ptr<arrow::RecordBatchReader> Data(std::int64_t begin, std::int64_t end) {
  arrow::FieldVector fields;
  for (const Field& field : Fields()) fields.push_back(ToArrowField(field));
  arrow::Int64Builder ids;
  arrow::StringBuilder parities;
  const auto floats = std::make_shared<arrow::FloatBuilder>();
  arrow::ListBuilder vectors(arrow::default_memory_pool(), floats, fields[2]->type());
  for (std::int64_t id = begin; id < end; ++id) {
    EXPECT_TRUE(
        (ids.Append(id) & parities.Append(id % 2 == 0 ? "even" : "odd") & vectors.Append()).ok());
    EXPECT_TRUE(floats->AppendValues(std::vector<float>{static_cast<float>(id), 0}).ok());
  }
  return *arrow::RecordBatchReader::Make({arrow::RecordBatch::Make(
      arrow::schema(fields), end - begin, {*ids.Finish(), *parities.Finish(), *vectors.Finish()})});
}

std::vector<std::pair<RowId, std::int64_t>> LiveIds(const TableSnapshot& snapshot) {
  Context context;
  const RowSet live =
      snapshot.stored_rows() - snapshot.DeletedRows(snapshot.stored_rows(), context);
  const std::vector<RowId> rows = live.Ids(live.Bounds());
  const auto column = TakeRows(snapshot, snapshot.schema().fields[0], rows, context);
  std::vector<std::pair<RowId, std::int64_t>> ids;
  for (const auto& chunk : column->chunks()) {
    for (std::int64_t i = 0; i < chunk->length(); ++i) {
      ids.emplace_back(rows[ids.size()], static_cast<const arrow::Int64Array&>(*chunk).Value(i));
    }
  }
  return ids;
}

std::string WriteManifestFile(const TableFolder& folder, const std::string& bytes) {
  std::string name = "manifest-" + NewUuid();
  folder.file_system().Replace(folder.ManifestPath(name), bytes);
  return name;
}

}  // namespace

std::unique_ptr<InputStream> HookedFileSystem::Open(const std::string& path) const {
  before("Open", path);
  return LocalFileSystem()->Open(path);
}

std::optional<FileVersion> HookedFileSystem::Stat(const std::string& path) const {
  before("Stat", path);
  return LocalFileSystem()->Stat(path);
}

std::optional<std::string> HookedFileSystem::ReadIfExists(const std::string& path) const {
  before("ReadIfExists", path);
  return LocalFileSystem()->ReadIfExists(path);
}

std::vector<std::string> HookedFileSystem::List(const std::string& folder) const {
  before("List", folder);
  return LocalFileSystem()->List(folder);
}

std::vector<TreeEntry> HookedFileSystem::ListTree(const std::string& root) const {
  before("ListTree", root);
  return LocalFileSystem()->ListTree(root);
}

std::unique_ptr<OutputStream> HookedFileSystem::Create(const std::string& path) {
  before("Create", path);
  return std::make_unique<HookedOutput>(*this, path);
}

bool HookedFileSystem::CreateIfAbsent(const std::string& path, std::string_view content) {
  before("CreateIfAbsent", path);
  const bool created = LocalFileSystem()->CreateIfAbsent(path, content);
  after("CreateIfAbsent", path);
  return created;
}

void HookedFileSystem::Replace(const std::string& path, std::string_view content) {
  before("Replace", path);
  LocalFileSystem()->Replace(path, content);
  after("Replace", path);
}

void HookedFileSystem::Remove(const std::string& path) {
  before("Remove", path);
  LocalFileSystem()->Remove(path);
}

void HookedFileSystem::RemoveInside(const std::string& root, const std::string& path) {
  before("Remove", root + "/" + path);
  LocalFileSystem()->RemoveInside(root, path);
}

void HookedFileSystem::RemoveEmptyFolder(const std::string& root, const std::string& path) {
  before("RemoveEmptyFolder", root + "/" + path);
  LocalFileSystem()->RemoveEmptyFolder(root, path);
}

SmallTable SmallTable::Create(const Location& location, std::int64_t rows,
                              const CreateOptions& options, const Control& control) {
  Context context(control);
  CreateTable(location, Fields(), {}, *Data(0, rows), options, context);
  return SmallTable(Locate(location.path));
}

std::shared_ptr<const TableSnapshot> SmallTable::Latest() const {
  Context context;
  return store_->Latest(context);
}

std::optional<std::int64_t> SmallTable::Append(std::int64_t begin, std::int64_t end) const {
  Context context;
  return lakesift::Append(*store_, *Latest(), *Data(begin, end), context);
}

std::optional<std::int64_t> SmallTable::Delete(const std::set<std::int64_t>& ids) const {
  Context context;
  return DeleteRows(*store_, [&](const TableSnapshot& s) { return RowsWithIds(s, ids); }, context);
}

void SmallTable::SetOptions(const OptionMap& options) const {
  Context context;
  lakesift::SetOptions(*store_, options, context);
}

std::int64_t SmallTable::Commit(const TableSnapshot& base, const Changes& changes) const {
  Context context;
  NewFiles files(store_->location());
  return lakesift::Commit(*store_, base, changes, files, context);
}

std::int64_t SmallTable::AddIndex(const TableSnapshot& base, RowRange rows,
                                  const std::string& name) const {
  return Commit(base, {.added_indexes = {{"btree", name, 1, kIdField, rows, rows.size(), "meta"}}});
}

void SmallTable::CommitEntries(const std::vector<ManifestEntry>& entries,
                               const std::function<void(SnapshotMeta&)>& edit) const {
  const TableFolder& folder = store_->folder();
  const auto latest = Latest();
  SnapshotMeta next = latest->meta().value_or(SnapshotMeta());
  Context context;
  std::vector<ManifestListEntry> base;
  if (latest->meta()) base = ListManifests(folder, next, context);
  const std::string manifest = EncodeManifest(entries);
  const auto added = std::ranges::count(entries, EntryKind::kAdd, &ManifestEntry::kind);
  const ManifestListEntry delta{WriteManifestFile(folder, manifest), std::ssize(manifest), added,
                                std::ssize(entries) - added};
  ++next.id;
  next.schema_id = latest->schema().id;
  next.base_manifest_list = WriteManifestFile(folder, EncodeManifestList(base));
  next.delta_manifest_list = WriteManifestFile(folder, EncodeManifestList({&delta, 1}));
  next.base_manifest_list_size = next.delta_manifest_list_size = std::nullopt;
  next.total_record_count = std::nullopt;
  edit(next);
  folder.file_system().Replace(folder.SnapshotPath(next.id), SnapshotToJson(next));
}

void SmallTable::EditIndexEntries(const std::function<void(std::vector<IndexEntry>&)>& edit) const {
  std::vector<IndexEntry> entries = Latest()->index_entries();
  edit(entries);
  CommitEntries({}, [&](SnapshotMeta& next) {
    next.index_manifest = WriteManifestFile(store_->folder(), EncodeIndexManifest(entries));
  });
}

void SmallTable::Alter(const std::string& from, const std::string& to) const {
  const TableFolder& folder = store_->folder();
  const std::int64_t id = folder.LatestSchemaId();
  std::string json = NextSchemaJson(folder.ReadSchema(id)->json, "schema", OptionMap(), 0);
  folder.file_system().Replace(folder.SchemaPath(id + 1),
                               json.replace(json.find(from), from.size(), to));
}

std::vector<std::int64_t> SmallTable::Ids() const {
  std::vector<std::int64_t> ids;
  for (const auto& [row, id] : LiveIds(*Latest())) ids.push_back(id);
  std::ranges::sort(ids);
  return ids;
}

RowSet RowsWithIds(const TableSnapshot& snapshot, const std::set<std::int64_t>& ids) {
  RowSet rows;
  for (const auto& [row, id] : LiveIds(snapshot)) {
    if (ids.contains(id)) rows.Add(RowRange{row, row + 1});
  }
  return rows;
}

ManifestEntry FakeEntry(const std::string& name, RowRange rows, std::int64_t sequence_number,
                        std::optional<std::vector<std::string>> columns) {
  return {.file = {.file_name = name,
                   .row_count = rows.size(),
                   .min_sequence_number = sequence_number,
                   .max_sequence_number = sequence_number,
                   .first_row_id = rows.begin.value,
                   .write_cols = std::move(columns)}};
}

std::set<std::string> FilesUnder(const std::string& folder) {
  std::set<std::string> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (!entry.is_directory()) paths.insert(entry.path());
  }
  return paths;
}

std::int64_t CountDeleted(const TableSnapshot& snapshot, Context& context) {
  std::int64_t count = 0;
  for (const IndexEntry& entry : snapshot.index_entries()) {
    if (!entry.deletion_vectors) continue;
    for (const DeletionVectorMeta& vector : *entry.deletion_vectors) {
      for (const FileGroup& group : snapshot.groups()) {
        if (group.anchor->name != vector.data_file_name) continue;
        count += vector.cardinality ? *vector.cardinality
                                    : snapshot.DeletedRows(RowSet(group.rows), context).size();
      }
    }
  }
  return count;
}

}  // namespace lakesift
