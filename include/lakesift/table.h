// Filtered vector search on Apache Paimon tables. Every call may throw Error.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakesift/check.h"
#include "lakesift/control.h"
#include "lakesift/executor.h"
#include "lakesift/filter.h"
#include "lakesift/input.h"
#include "lakesift/options.h"
#include "lakesift/report.h"

namespace arrow {
class DataType;
class RecordBatch;
class RecordBatchReader;
class Schema;
class Table;
}  // namespace arrow

namespace lakesift {

// As CreateOptions. If the table exists, each field that is given must match it.
struct CreateOrAppendOptions {
  std::optional<Metric> metric;
  std::vector<std::string> partition_by;
  OptionMap options;
  OptionMap storage;
  Control control;
  std::vector<std::string> key;  // If given, the rows are upserted by these columns.
};

// A Paimon data-evolution table. Immutable, cheap to copy and safe to share between threads.
//
// Each call sees one snapshot: the newest, unless the table is pinned or the call is given a
// Filter. A pinned table is read-only.
class Table {
 public:
  // `path` is the table's folder or a URI of it; or with `options.catalog`, its name there.
  static Table Open(std::string_view path, const OpenOptions& options = {});
  // Makes a table whose columns and first rows come from `data`. Refuses an existing table.
  static Table Create(std::string_view path, const Data& data, const CreateOptions& options = {});
  // Creates the table, or appends to it if it exists, and returns the id of the new snapshot.
  static std::optional<std::int64_t> CreateOrAppend(std::string_view path, const Data& data,
                                                    const CreateOrAppendOptions& options = {});

  // This table as it is now, whatever is committed later.
  Table Pin() const;
  bool is_pinned() const;
  const std::string& path() const;
  // Nothing for a table without a commit.
  std::optional<std::int64_t> snapshot_id() const;
  // A column that lakesift cannot read, such as a VARIANT, has Arrow's null type.
  std::shared_ptr<arrow::Schema> schema() const;

  // For each query, the `options.k` nearest of the rows that pass `options.where`: best first, and
  // equal distances by row id. Indexes change speed and recall, never which rows qualify. The
  // columns are `_query` for a batch, the selected ones, and `_score`. For a search by
  // `options.text` alone, or by `options.routes`, `queries` is {}.
  std::shared_ptr<arrow::Table> Search(const Queries& queries,
                                       const SearchOptions& options = {}) const;
  // How Search would answer. With `analyze` the search is run, and rows, bytes and time are added.
  Report Explain(const Queries& queries, const SearchOptions& options = {},
                 bool analyze = false) const;
  // Evaluates `where` once, for use as Where::filter in any number of calls. With an executor, its
  // rows stay on the workers.
  std::shared_ptr<const Filter> Prepare(const Where& where, const Control& control = {}) const;
  // Streams the rows that pass, in row-id order. Read it with ReadBatch to keep errors' kinds.
  // The reader may outlive the table, and calls `options.control` on the thread that reads.
  std::shared_ptr<arrow::RecordBatchReader> Scan(const ScanOptions& options = {}) const;
  std::int64_t Count(const Where& where = {}, const Control& control = {}) const;
  // The vector of the only row that passes `where`, to search for rows like it.
  std::vector<float> VectorOf(const Where& where,
                              const std::optional<std::string>& column = std::nullopt,
                              const Control& control = {}) const;
  // Loads what searches read, as far as the caches have room: a column's indexes and values, or by
  // default those of all columns.
  void Warm(const std::optional<std::string>& column = std::nullopt,
            const Control& control = {}) const;
  // The snapshot, columns, files, options and what each index covers.
  Report Info(const Control& control = {}) const;
  // Reads every file of the snapshot again and lists the damaged ones, then measures recall and
  // latency against exact search on the table's own vectors or the caller's.
  CheckReport Check(const CheckOptions& options = {}) const;
  // A row for each retained snapshot, the oldest first: `id`, `time`, `kind`, `operation`,
  // `rows_added`, `rows_deleted`, `rows_updated` and `tags`. What cannot be told is NULL.
  std::shared_ptr<arrow::Table> History(const Control& control = {}) const;

  // Each write changes the rows in one atomic commit, and returns the id of the table's snapshot
  // after it. One that conflicts only because another came first is tried again.

  // Columns are matched by name, and values converted to the table's types without loss.
  std::optional<std::int64_t> Append(const Data& data, const Control& control = {}) const;
  // Deletes the rows that pass `where`, which must not be empty. A Filter must be of the newest
  // snapshot, else the call throws kConflict.
  std::optional<std::int64_t> Delete(const Where& where, const Control& control = {}) const;
  // Deletes every row whose `key` columns equal those of a row of `data`, and adds all of `data`. A
  // key may repeat, but may not be NULL.
  std::optional<std::int64_t> Upsert(const Data& data, const std::vector<std::string>& key,
                                     const Control& control = {}) const;
  // Sets the columns of `values`, which has one row, in the rows that pass `where`. That is as for
  // Delete. Other columns and their indexes are untouched.
  std::optional<std::int64_t> Update(const Data& values, const Where& where,
                                     const Control& control = {}) const;
  // The same, with each value spelt as in a CSV cell, or absent for NULL.
  std::optional<std::int64_t> UpdateFromText(
      const std::map<std::string, std::optional<std::string>>& values, const Where& where,
      const Control& control = {}) const;
  // Sets the other columns of `data` in the rows that have its keys. A key that repeats in `data`
  // or is NULL is an error, and one that no row has is ignored.
  std::optional<std::int64_t> UpdateByKey(const Data& data, const std::vector<std::string>& key,
                                          const Control& control = {}) const;

  // These four change the schema. A type is Paimon's spelling of one,
  // such as "ARRAY<FLOAT>", or the Arrow type that Create would take.
  std::optional<std::int64_t> AddColumn(std::string_view name, std::string_view type,
                                        const Control& control = {}) const;
  std::optional<std::int64_t> AddColumn(std::string_view name,
                                        const std::shared_ptr<arrow::DataType>& type,
                                        const Control& control = {}) const;
  // Drops the column's indexes too.
  std::optional<std::int64_t> DropColumn(std::string_view name, const Control& control = {}) const;
  // Where Update has set the column, it is written again, since pypaimon would not find it.
  std::optional<std::int64_t> RenameColumn(std::string_view name, std::string_view new_name,
                                           const Control& control = {}) const;
  // To a type that holds every value of the old one. The column's indexes are built again.
  std::optional<std::int64_t> WidenColumn(std::string_view name, std::string_view type,
                                          const Control& control = {}) const;
  std::optional<std::int64_t> WidenColumn(std::string_view name,
                                          const std::shared_ptr<arrow::DataType>& type,
                                          const Control& control = {}) const;

  // Merges small files and index shards, drops deleted rows where that pays, and leaves every index
  // fresh. Rows may get new row ids. With nothing to gain it commits nothing.
  std::optional<std::int64_t> Compact(const CompactOptions& options = {}) const;
  // Removes old snapshots, and the files that only they used. Tags, branches and consumers protect
  // theirs. The report gives the bytes freed, and the tags that still hold deleted rows.
  Report Expire(const ExpireOptions& options = {}) const;
  // Commits the rows of an earlier snapshot, under today's columns and indexes. History is kept.
  std::optional<std::int64_t> Restore(const RestoreOptions& options) const;

  // Tags the newest snapshot.
  std::optional<std::int64_t> CreateTag(std::string_view name) const;
  // Tags a retained snapshot, and returns its id.
  std::optional<std::int64_t> TagSnapshot(std::string_view name, std::int64_t snapshot) const;
  // The next Expire removes the files that only this tag kept.
  std::optional<std::int64_t> DropTag(std::string_view name) const;
  // Adds or changes Paimon table options.
  std::optional<std::int64_t> SetOptions(const OptionMap& options) const;
  // The same, and removes the options `unset`, in one step.
  std::optional<std::int64_t> ChangeOptions(const OptionMap& set,
                                            const std::vector<std::string>& unset,
                                            const Control& control = {}) const;
  // Indexes the rows of `column` that no fresh index of that kind covers yet. A vector index
  // replaces the column's vector indexes of other kinds.
  std::optional<std::int64_t> CreateIndex(std::string_view column,
                                          const IndexOptions& options = {}) const;
  // The same for every index that the table has, in one commit.
  std::optional<std::int64_t> RefreshIndexes(const Control& control = {}) const;
  // Drops the column's indexes of one kind, or of every kind.
  std::optional<std::int64_t> DropIndex(
      std::string_view column, const std::optional<std::string>& kind = std::nullopt) const;

  // Short for Search, Explain, Prepare and CreateIndex with Control::executor.
  std::shared_ptr<arrow::Table> SearchOn(Executor& executor, const Queries& queries,
                                         const SearchOptions& options = {}) const;
  Report ExplainOn(Executor& executor, const Queries& queries, const SearchOptions& options = {},
                   bool analyze = false) const;
  std::shared_ptr<const Filter> PrepareOn(Executor& executor, const Where& where,
                                          const Control& control = {}) const;
  std::optional<std::int64_t> CreateIndexOn(Executor& executor, std::string_view column,
                                            const IndexOptions& options = {}) const;
  // Runs a RemoteTask's request, on a worker. `inputs` are the values of its handoffs, in order.
  static TaskOutput ServeTask(std::string_view request, std::span<const std::string_view> inputs,
                              const Control& control = {});

  // For sending the table to another process of the same release. The bytes hold the storage
  // and catalog options, keys included. A pinned table stays pinned to the same snapshot.
  std::string Serialize() const;
  static Table Deserialize(std::string_view bytes);

 private:
  struct State;

  explicit Table(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

// The next batch of a scan, or null at its end. Unlike ReadNext, it throws Error.
std::shared_ptr<arrow::RecordBatch> ReadBatch(arrow::RecordBatchReader& reader);

}  // namespace lakesift
