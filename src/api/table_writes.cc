// The verbs that write.
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "api/rethrow.h"
#include "api/state.h"
#include "api/table_import.h"
#include "base/errors.h"
#include "distributed/remote_index.h"
#include "indexing/index_build.h"
#include "lakesift/table.h"
#include "maintenance/tags.h"
#include "search/vector_column.h"
#include "types/blob_columns.h"
#include "types/column_list.h"
#include "types/source_types.h"
#include "write/commit.h"
#include "write/table_writer.h"

namespace lakesift {
namespace {

void CheckAgrees(const TableSnapshot& snapshot, const CreateOrAppendOptions& given,
                 Context& context) {
  const Schema& schema = snapshot.schema();
  const std::string& path = snapshot.location().path;
  for (const Field& field : VectorFields(schema)) {
    if (!given.metric) break;
    if (const Metric metric = VectorColumn::Of(snapshot, field, context)->metric;
        metric != given.metric) {
      throw InvalidArgument("the table at {} exists, and its metric is {}, not {}", path,
                            MetricName(metric), MetricName(*given.metric));
    }
  }
  std::vector<std::string> keys;
  for (const std::string& name : given.partition_by) keys.push_back(schema.Resolve(name).name);
  if (!keys.empty() && keys != schema.partition_keys) {
    throw InvalidArgument("the table at {} exists, and is partitioned by ({}), not by ({})", path,
                          fmt::join(schema.partition_keys, ", "), fmt::join(keys, ", "));
  }
  for (const auto& [key, value] : given.options) {
    if (schema.Option(key) != value) {
      throw InvalidArgument("the table at {} exists, and its option {} is not set to that value",
                            path, key);
    }
  }
}

// As in Paimon's SQL, options can make columns of bytes BLOB.
Data WithBlobTypes(Data data, const CreateOptions& options) {
  for (const char* key : kBlobColumnOptions) {
    const auto list = options.options.find(key);
    if (list == options.options.end()) continue;
    for (const std::string& name : SplitColumnList(list->second)) data.types.emplace(name, "BLOB");
  }
  return data;
}

std::shared_ptr<TableStore> CreateWithKey(std::string_view path, const Data& data,
                                          const CreateOptions& options,
                                          const std::vector<std::string>& key) try {
  Context context(options.control);
  const Location location = Locate(path, options.storage);
  location.file_system->CheckWritable(location.path);
  Import rows = ImportForNewTable(WithBlobTypes(data, options), context, key);
  CreateOptions completed = options;
  completed.options.erase(kSourceTypesOption);  // Another table's would have the wrong field ids.
  completed.options.merge(rows.table_options);
  // A writer that opened the table without them would bring deleted rows back when it compacts.
  completed.options.try_emplace("deletion-vectors.enabled", "true");
  return CreateTable(location, std::move(rows.fields), rows.dimensions, *rows.batches, completed,
                     context);
} catch (...) {
  Rethrow();
}

}  // namespace

Table Table::Create(std::string_view path, const Data& data, const CreateOptions& options) {
  return Table(std::make_shared<const State>(CreateWithKey(path, data, options, {})));
}

std::optional<std::int64_t> Table::CreateOrAppend(std::string_view path, const Data& data,
                                                  const CreateOrAppendOptions& options) {
  const TableFolder folder(Locate(path, options.storage), std::nullopt, options.storage);
  folder.file_system().CheckWritable(folder.location().path);
  if (!folder.HoldsTable()) {
    try {
      return CreateWithKey(path, data,
                           {.metric = options.metric.value_or(CreateOptions().metric),
                            .partition_by = options.partition_by,
                            .options = options.options,
                            .storage = options.storage,
                            .control = options.control},
                           options.key)
          ->folder()
          .LatestSnapshotId();
    } catch (const Error& error) {
      // Another writer may have made the table meanwhile. Files, unlike a stream, can be read
      // again.
      if (error.kind() != ErrorKind::kInvalidArgument ||
          !std::holds_alternative<Files>(data.source) || !folder.HoldsTable()) {
        throw;
      }
    }
  }
  const Table table = Open(path, {.storage = options.storage});
  Context context(options.control);
  table.state_->ReadWhole({}, context, [&](const State::View& view) {
    CheckAgrees(*view.snapshot, options, context);
    return true;
  });
  return options.key.empty() ? table.Append(data, options.control)
                             : table.Upsert(data, options.key, options.control);
}

std::optional<std::int64_t> Table::Append(const Data& data, const Control& control) const try {
  Context context(control);
  const TableStore& store = state_->WritableStore();
  const auto [base, rows] = ImportToAdd(data, store, context);
  return lakesift::Append(store, *base, *rows.batches, context);
} catch (...) {
  Rethrow();
}

std::optional<std::int64_t> Table::CreateTag(std::string_view name) const {
  Context context;
  return lakesift::CreateTag(state_->WritableStore(), std::string(name), std::nullopt, context);
}

std::optional<std::int64_t> Table::SetOptions(const OptionMap& options) const {
  return ChangeOptions(options, {});
}

std::optional<std::int64_t> Table::ChangeOptions(const OptionMap& set,
                                                 const std::vector<std::string>& unset,
                                                 const Control& control) const {
  Context context(control);
  return lakesift::SetOptions(state_->WritableStore(), set, context, unset);
}

std::optional<std::int64_t> Table::CreateIndex(std::string_view column,
                                               const IndexOptions& options) const try {
  Context context(options.control);
  const TableStore& store = state_->WritableStore();
  if (options.control.executor == nullptr)
    return lakesift::CreateIndex(store, column, options, context);
  return RetryOnConflict(store, context, [&](const auto& snapshot) {
    Driver driver(*snapshot, options.control, context);
    return CreateIndexOnWorkers(driver, store, column, options);
  });
} catch (...) {
  Rethrow();
}

std::optional<std::int64_t> Table::DropIndex(std::string_view column,
                                             const std::optional<std::string>& kind) const try {
  Context context;
  return lakesift::DropIndex(state_->WritableStore(), column, kind, context);
} catch (...) {
  Rethrow();
}

}  // namespace lakesift
