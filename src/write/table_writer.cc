#include "write/table_writer.h"

#include <filesystem>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "format/partition.h"
#include "format/schema_json.h"
#include "table/table_rules.h"
#include "write/commit.h"
#include "write/data_writer.h"
#include "write/publish.h"

namespace lakesift {
namespace {

Error AlreadyExists(const Location& location) {
  return InvalidArgument("there is already a table at {}", location.path);
}

std::string DescribeAbsentOption(const Schema& schema, const std::string& key) {
  const auto keys = std::views::keys(schema.options);
  return fmt::format("option {} was not set{}", key,
                     SuggestClosest(key, std::vector(keys.begin(), keys.end())));
}

// File systems make folders as they write, and remove only files.
void RemoveEmptyFolders(const std::filesystem::path& folder) {
  std::error_code error;
  if (!std::filesystem::is_directory(std::filesystem::symlink_status(folder, error))) return;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    RemoveEmptyFolders(entry->path());
  }
  std::filesystem::remove(folder, error);
}

// The table appears only once its rows are written. A kill just then leaves it empty, but whole.
void WriteNewTable(const TableStore& store, const Schema& schema, arrow::RecordBatchReader& data,
                   Context& context) {
  const TableFolder& folder = store.folder();
  const std::string json = SchemaToJson(schema, NowMillis());
  NewFiles files(folder.location());
  const Changes changes{.data_files = WriteDataFiles(schema, data, files, context)};
  context.CheckCancelledNow();
  if (!Publish(folder.file_system(), folder.SchemaPath(0), json, EqualContent::kMayBeRivals)) {
    throw AlreadyExists(folder.location());
  }
  if (changes.data_files.empty()) return;
  try {
    Commit(store, *store.Latest(context), changes, files, context);
  } catch (const UnknownOutcome&) {
    throw;
  } catch (...) {
    AbandonTable(folder, json);
    throw;
  }
}

}  // namespace

std::shared_ptr<TableStore> CreateTable(const Location& location, std::vector<Field> fields,
                                        const std::map<std::string, std::int64_t>& dimensions,
                                        arrow::RecordBatchReader& data,
                                        const CreateOptions& options, Context& context) {
  const Schema schema = NewTableSchema(std::move(fields), dimensions, options);
  auto store = std::make_shared<TableStore>(TableFolder(location, std::nullopt, options.storage));
  if (store->folder().HoldsTable()) throw AlreadyExists(location);
  std::error_code ignored;
  const bool is_local = !location.file_system->is_remote();
  const bool makes_folder = is_local && !std::filesystem::exists(location.path, ignored);
  if (is_local && std::filesystem::is_regular_file(location.path, ignored)) {
    throw InvalidArgument("{} is a file; name the table's folder first, and then the data",
                          location.path);
  }
  try {
    WriteNewTable(*store, schema, data, context);
  } catch (...) {
    // If a racing writer has made the table, it needs its folders, even those still empty.
    if (makes_folder && !std::filesystem::exists(store->folder().SchemaPath(0), ignored)) {
      RemoveEmptyFolders(location.path);
    }
    throw;
  }
  return store;
}

std::optional<std::int64_t> Append(const TableStore& store, const TableSnapshot& base,
                                   arrow::RecordBatchReader& data, Context& context) {
  CheckWritable(base.schema());
  CheckPortablePartitions(base.schema());
  NewFiles files(store.location(), NewFiles::Uploads::kTogether);
  const Changes changes{.data_files = WriteDataFiles(base.schema(), data, files, context)};
  if (changes.data_files.empty()) return store.Latest(context)->id();
  return Commit(store, base, changes, files, context);
}

std::optional<std::int64_t> DeleteRows(const TableStore& store,
                                       const std::function<RowSet(const TableSnapshot&)>& choose,
                                       Context& context) {
  return RetryOnConflict(store, context, [&](const auto& base) -> std::optional<std::int64_t> {
    CheckWritable(base->schema());
    const Changes changes{.deleted_rows =
                              base->LiveRows(choose(*base) & base->stored_rows(), context)};
    if (changes.deleted_rows.empty()) return base->id();
    NewFiles files(store.location());
    return Commit(store, *base, changes, files, context);
  });
}

std::optional<std::int64_t> SetOptions(const TableStore& store, const OptionMap& options,
                                       Context& context, const std::vector<std::string>& unset) {
  for (const std::string& key : unset) {
    if (options.contains(key)) throw InvalidArgument("option {} is both set and unset", key);
  }
  for (Backoff backoff;; backoff.Wait(context)) {
    const std::shared_ptr<const TableSnapshot> latest = store.LatestForOptions(context);
    const Schema& schema = latest->schema();
    CheckNoPrimaryKey(schema);
    OptionChanges changes{options, unset};
    std::erase_if(changes.set,
                  [&](const auto& option) { return schema.Option(option.first) == option.second; });
    std::erase_if(changes.unset, [&](const std::string& key) { return !schema.Option(key); });
    for (const std::string& key : unset) {
      if (!schema.Option(key)) context.Inform(DescribeAbsentOption(schema, key));
    }
    if ((changes.set.empty() && changes.unset.empty()) ||
        TryChangeOptions(*latest, changes, context)) {
      store.NoteWrite();
      return latest->id();
    }
  }
}

}  // namespace lakesift
