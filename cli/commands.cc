#include "commands.h"

#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <fmt/format.h>
#include <unistd.h>

#include <optional>
#include <utility>

#include "given_queries.h"
#include "lakesift/error.h"
#include "lakesift/library.h"
#include "lakesift/table.h"
#include "output_file.h"
#include "parameters.h"
#include "progress.h"
#include "ray_bridge.h"
#include "row_printer.h"
#include "terminal.h"

namespace lakesift::cli {
namespace {

Table Open(const Arguments& args) { return Table::Open(args.table, args.open); }

Table OpenToImport(const Arguments& args) {
  if (args.open.catalog.empty()) return Open(args);
  constexpr const char* kCannotCreate = "lakesift does not create tables in a catalog";
  if (args.metric || !args.partition_by.empty() || !args.options.empty()) {
    throw Error(
        ErrorKind::kUnsupported,
        std::string(kCannotCreate) + ", so leave out --metric, --partition-by and --option");
  }
  try {
    return Open(args);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
    throw Error(error.kind(), std::string(error.what()) + "; " + kCannotCreate);
  }
}

void PrintReport(const Report& report, Format format) {
  const std::string& text = format == Format::kJsonLines ? report.ToJson() : report.ToString();
  Print(PrintableLines(text));
  if (!text.ends_with('\n')) Print("\n");
}

void PrintSnapshot(std::optional<std::int64_t> id) {
  Print(id ? fmt::format("snapshot {}\n", *id) : "no snapshot yet\n");
}

// Runs print(control), whose output goes to --output if that is given. Ctrl-C then leaves no file.
template <typename Printer>
void WithOutput(const Arguments& args, const Printer& print) {
  if (!args.output.file) return print(Control());
  CatchInterrupts();
  OutputFile file(*args.output.file);
  print(Control{.should_stop = WasInterrupted});
  if (WasInterrupted()) throw Error(ErrorKind::kCancelled, "cancelled");
  file.Finish();
}

// Runs call(control) with a progress bar and notices, and lets Ctrl-C stop it cleanly.
template <typename Call>
auto Watched(const Call& call) {
  ProgressDisplay display;
  CatchInterrupts();
  return call(Control{.should_stop = WasInterrupted,
                      .on_progress = [&](const Progress& progress) { display.Show(progress); },
                      .on_notice = [&](const Notice& notice) { display.Show(notice); }});
}

// "2 rows added, 1 deleted", on standard error: standard output has only the snapshot.
void PrintChanges(const RowChanges& rows) {
  std::string text;
  const auto add = [&](std::int64_t count, std::string_view verb) {
    if (count == 0) return;
    text += text.empty() ? fmt::format("{} {} {}", count, count == 1 ? "row" : "rows", verb)
                         : fmt::format(", {} {}", count, verb);
  };
  add(rows.added, "added");
  add(rows.deleted, "deleted");
  add(rows.updated, "updated");
  if (!text.empty()) PrintError(text);
}

// Scripts rely on a plain import and a delete being silent.
bool ShowsChanges(const Arguments& args) {
  if (args.verbose) return true;
  if (args.command == RunImport) return !args.key.empty();
  return args.command != RunDelete || isatty(STDERR_FILENO) != 0;
}

// Runs write(control), prints the rows that it changed, and returns the resulting snapshot.
template <typename Write>
std::optional<std::int64_t> Commit(const Arguments& args, const Write& write) {
  RowChanges total;
  const std::optional<std::int64_t> snapshot = Watched([&](Control control) {
    control.on_commit = [&total](const RowChanges& rows) {
      total.added += rows.added;
      total.deleted += rows.deleted;
      total.updated += rows.updated;
    };
    return write(control);
  });
  if (ShowsChanges(args)) PrintChanges(total);
  return snapshot;
}

// Runs write(table, control) and prints the resulting snapshot. If nothing was committed, it also
// prints `why_unchanged`.
template <typename Write>
void RunWrite(const Arguments& args, const char* why_unchanged, const Write& write) {
  const Table table = Open(args);
  const std::optional<std::int64_t> before = table.snapshot_id();
  const std::optional<std::int64_t> after =
      Commit(args, [&](const Control& control) { return write(table, control); });
  if (after == before) PrintError(why_unchanged);
  PrintSnapshot(after);
}

Data DataOf(const Arguments& args) {
  Data data = args.data;
  data.source = args.files;
  return data;
}

std::optional<std::int64_t> Alter(const Table& table, const ColumnChange& change,
                                  const Control& control) {
  switch (change.kind) {
    case ColumnChange::Kind::kAdd:
      return table.AddColumn(change.column, change.target, control);
    case ColumnChange::Kind::kDrop:
      return table.DropColumn(change.column, control);
    case ColumnChange::Kind::kRename:
      return table.RenameColumn(change.column, change.target, control);
    case ColumnChange::Kind::kWiden:
      break;
  }
  return table.WidenColumn(change.column, change.target, control);
}

void PrintSearch(const Arguments& args, const Control& control) {
  const Table table = Open(args);
  GivenQueries given = ReadQueries(table, args, control);
  const Queries queries{given.vectors.values, given.vectors.dimension,
                        args.queries_file.has_value()};
  SearchOptions options = args.search;
  options.where = WhereOf(table, args);
  options.select = args.select;
  options.column = args.column;
  options.metric = args.metric;
  options.use_indexes = !args.no_indexes;
  options.control = control;
  if (!args.query_params.empty()) options.query_params = std::move(given.params);
  options.similar_to = args.similar_to;
  options.exclude_self = args.exclude_self;
  options.text = std::move(given.text);
  std::optional<RayBridge> ray;
  if (args.ray) options.control.executor = &ray.emplace(args.ray_concurrency, control);
  if (args.explain || args.analyze) {
    PrintReport(table.Explain(queries, options, args.analyze), args.output.format);
  } else {
    arrow::TableBatchReader rows(table.Search(queries, options));
    PrintRows(rows, args.output);
  }
}

}  // namespace

void RunSearch(const Arguments& args) {
  WithOutput(args, [&](const Control& control) { PrintSearch(args, control); });
}

void RunScan(const Arguments& args) {
  WithOutput(args, [&](const Control& control) {
    const Table table = Open(args);
    const auto rows = table.Scan({.where = WhereOf(table, args),
                                  .select = args.select,
                                  .limit = args.limit,
                                  .control = control});
    PrintRows(*rows, args.output);
  });
}

void RunCount(const Arguments& args) {
  const Table table = Open(args);
  Print(fmt::format("{}\n", table.Count(WhereOf(table, args))));
}

void RunInfo(const Arguments& args) { PrintReport(Open(args).Info(), args.output.format); }

void RunHistory(const Arguments& args) {
  WithOutput(args, [&](const Control& control) {
    arrow::TableBatchReader rows(Open(args).History(control));
    PrintRows(rows, args.output);
  });
}

void RunWarm(const Arguments& args) {
  if (Configure().cache_dir.value_or("").empty()) {
    throw Error(ErrorKind::kInvalidArgument,
                "warm fills a disk cache, which needs --cache-dir or LAKESIFT_CACHE_DIR");
  }
  Watched([&](const Control& control) { Open(args).Warm(args.column, control); });
}

void RunCheck(const Arguments& args) {
  const CheckReport report = Watched([&](const Control& control) {
    CheckOptions options = args.check;
    options.column = args.column;
    options.control = control;
    const Table table = Open(args);
    options.where = WhereOf(table, args);
    Vectors vectors = ReadQueries(table, args, control).vectors;
    if (args.similar_to) {
      const Where row = TakeSimilarRow(table, *args.similar_to, options.where);
      vectors = OneVector(table.VectorOf(row, args.column));
    }
    if (vectors.dimension > 0) {
      options.vectors = {vectors.values, vectors.dimension, args.queries_file.has_value()};
    }
    return table.Check(options);
  });
  PrintReport(report, args.output.format);
  if (!report.sound()) throw Error(ErrorKind::kCorrupt, args.table + " is damaged");
}

void RunImport(const Arguments& args) {
  const Data data = DataOf(args);
  PrintSnapshot(Commit(args, [&](const Control& control) {
    // Only a table that exists has branches, or a name in a catalog.
    if (args.open.branch || !args.open.catalog.empty()) {
      const Table table = OpenToImport(args);
      return args.key.empty() ? table.Append(data, control) : table.Upsert(data, args.key, control);
    }
    return Table::CreateOrAppend(args.table, data,
                                 {.metric = args.metric,
                                  .partition_by = args.partition_by,
                                  .options = args.options,
                                  .storage = args.open.storage,
                                  .control = control,
                                  .key = args.key});
  }));
}

void RunDelete(const Arguments& args) {
  RunWrite(args, "no row passes the filter, so none was deleted",
           [&](const Table& table, const Control& control) {
             return table.Delete(WhereOf(table, args), control);
           });
}

void RunUpdate(const Arguments& args) {
  const bool by_key = !args.key.empty();
  RunWrite(args,
           by_key ? "no row has any of the keys, so none was updated"
                  : "no row passes the filter, so none was updated",
           [&](const Table& table, const Control& control) {
             return by_key ? table.UpdateByKey(DataOf(args), args.key, control)
                           : table.UpdateFromText(args.assignments, WhereOf(table, args), control);
           });
}

void RunAlter(const Arguments& args) {
  PrintSnapshot(Watched(
      [&](const Control& control) { return Alter(Open(args), args.change.value(), control); }));
}

void RunCompact(const Arguments& args) {
  RunWrite(args, "there is nothing to compact", [&](const Table& table, const Control& control) {
    CompactOptions options = args.compact;
    options.control = control;
    return table.Compact(options);
  });
}

void RunExpire(const Arguments& args) {
  const Report report = Watched([&](const Control& control) {
    ExpireOptions options = args.expire;
    options.control = control;
    return Open(args).Expire(options);
  });
  PrintReport(report, args.output.format);
}

void RunRestore(const Arguments& args) {
  RunWrite(args, "the table already has those rows",
           [&](const Table& table, const Control& control) {
             RestoreOptions options = args.restore;
             options.control = control;
             return table.Restore(options);
           });
}

void RunIndex(const Arguments& args) {
  RunWrite(args, "no row is left to index", [&](const Table& table, const Control& control) {
    if (!args.column) return table.RefreshIndexes(control);
    if (args.drop) return table.DropIndex(*args.column, args.kind);
    IndexOptions options{.kind = args.kind, .options = args.options, .control = control};
    std::optional<RayBridge> ray;
    if (args.ray) options.control.executor = &ray.emplace(args.ray_concurrency, control);
    return table.CreateIndex(*args.column, options);
  });
}

void RunTag(const Arguments& args) {
  const Table table = Open(args);
  if (args.drop) {
    PrintSnapshot(table.DropTag(args.tag_name));
  } else if (args.tag_snapshot) {
    PrintSnapshot(table.TagSnapshot(args.tag_name, *args.tag_snapshot));
  } else {
    PrintSnapshot(table.CreateTag(args.tag_name));
  }
}

void RunSetOptions(const Arguments& args) {
  PrintSnapshot(Watched([&](const Control& control) {
    return Open(args).ChangeOptions(args.options, args.unset, control);
  }));
}

}  // namespace lakesift::cli
