#include "arguments.h"

#include <CLI/CLI.hpp>
#include <cstring>
#include <functional>
#include <sstream>
#include <utility>

#include "commands.h"
#include "flag_values.h"
#include "lakesift/error.h"
#include "lakesift/library.h"
#include "terminal.h"

namespace lakesift::cli {
namespace {

// Adds one command's flags, under headings.
class CommandBuilder {
 public:
  CommandBuilder(CLI::App& app, Arguments& args, const char* name, const char* summary,
                 void (*run)(const Arguments&), const char* examples)
      : command_(*app.add_subcommand(name, summary)), args_(args) {
    command_.footer(std::string("Examples:\n") + examples);
    command_.callback([&args, run] { args.command = run; });
    command_.add_option("TABLE", args.table, "The table's folder or URI")
        ->required()
        ->option_text(" ");
  }

  CLI::App& command() { return command_; }
  void Heading(const char* heading) { heading_ = heading; }

  CLI::Option* Switch(const char* name, bool& target, const char* help) {
    return command_.add_flag(name, target, help)->option_text(" ")->group(heading_);
  }

  // `take` gets the flag's text as it was typed.
  CLI::Option* Value(const char* name, const char* value_name, const char* help,
                     const std::function<void(const std::string&)>& take) {
    const std::string flag(name, std::strcspn(name, ","));  // Without its other spellings.
    const auto take_all = [flag, take](const CLI::results_t& texts) {
      try {
        for (const std::string& text : texts) take(text);
      } catch (const std::invalid_argument& error) {
        throw CLI::ValidationError(flag, error.what());
      } catch (const Error& error) {
        throw CLI::ValidationError(flag, error.what());
      }
      return true;
    };
    return command_.add_option(name, take_all, help)->option_text(value_name)->group(heading_);
  }

  template <typename Target, typename Parse = std::identity>
  CLI::Option* Value(const char* name, const char* value_name, Target& target, const char* help,
                     Parse parse = {}) {
    return Value(name, value_name, help,
                 [&target, parse](const std::string& text) { target = parse(text); });
  }

  CLI::Option* Options(const char* name, OptionMap& target, const char* help) {
    return Value(name, "KEY=VALUE", help,
                 [&target](const std::string& text) { ParseOption(text, target); })
        ->take_all();
  }

  CLI::Option* Filter() {
    Heading("Filter");
    Where& where = args_.where;
    CLI::Option* predicate = Value("--where", "SQL", where.predicate,
                                   "Only the rows for which this is true: \"price < 20\"");
    Value("--param", "VALUE",
          "The value of the next ? in --where: a number, true, false, null, or else text. "
          "Single quotes inside the argument force text",
          [&where](const std::string& text) { where.params.push_back(ParseParameter(text)); })
        ->take_all()
        ->needs(predicate);
    Value("--row-ids", "ID,...", where.row_ids, "Only the rows with these values of _ROW_ID",
          ParseIntegers);
    return predicate;
  }

  CLI::Option* Key(const char* help) {
    std::vector<std::string>& key = args_.key;
    return Value("--key", "COLUMN,...", help,
                 [&key](const std::string& text) { ParseKey(text, key); })
        ->take_all();
  }

  // The files to read, and the flags that say how.
  CLI::Option* InputFiles() {
    CLI::Option* files =
        command_
            .add_option("FILE", args_.files.paths,
                        "Parquet, Arrow IPC, CSV, TSV, JSON Lines, JSON, GloVe, word2vec, .npy or "
                        ".fvecs; or a folder or a glob of them")
            ->option_text(" ");
    Heading("What the files leave open");
    Value("--vector-column", "NAME", args_.data.vector_column, "The column that holds the vectors");
    Value("--decimal", "MARK", args_.data.decimal, "The decimal mark: . or ,");
    Value("--date-order", "ORDER", args_.data.date_order, "Of 01/02/2024: dmy or mdy");
    Value("--encoding", "NAME", args_.data.encoding,
          "Of text that is not UTF-8, such as windows-1252");
    Options("--type", args_.data.types, "A column's type, such as page=BIGINT; may be repeated")
        ->option_text("COLUMN=TYPE");
    return files;
  }

  CLI::Option* Branch() {
    Heading("Version of the table");
    return Value("--branch", "NAME", args_.open.branch, "A branch other than the main one");
  }

  void Version() {
    Branch();
    OpenOptions& open = args_.open;
    ExcludeOneAnother(
        {Value("--snapshot", "ID", open.snapshot, "A snapshot other than the newest", ParseInteger),
         Value("--tag", "NAME", open.tag, "The snapshot with this tag"),
         Value("--as-of", "TIME", open.as_of, "The last snapshot by then: 2024-05-01T12:00:00Z",
               ParseInstant)});
  }

  void RowOutput(const char* select_help) {
    Heading("Output");
    Value("--select", "COLUMN,...", args_.select, select_help, ParseNames);
    RowFormat();
  }

  void RowFormat() {
    Heading("Output");
    Value("--format", "FORMAT", args_.output.format, "table (the default), csv or jsonl",
          ParseFormat);
    Switch("--full", args_.output.full, "Do not cut long values in a table");
    Switch("--raw", args_.output.raw,
           "In CSV, do not put ' before text that a spreadsheet would run as a formula");
  }

  void ReportOutput() {
    Heading("Output");
    Value("--format", "FORMAT", args_.output.format, "table (the default), or jsonl for one object",
          [](const std::string& text) {
            if (text == "csv") throw std::invalid_argument("a report has no rows; use jsonl");
            return ParseFormat(text);
          });
  }

  void Resources() {
    Heading("Resources");
    Configuration& configuration = args_.configuration;
    Value("--threads", "N", configuration.threads, "By default LAKESIFT_THREADS, else all cores",
          ParseThreads);
    Value("--cache-bytes", "N", configuration.cache_bytes,
          "By default LAKESIFT_CACHE_BYTES, else a third of memory", ParseInteger);
    Value("--cache-dir", "DIR", configuration.cache_dir,
          "Keep what is read from S3 here, for later commands; by default LAKESIFT_CACHE_DIR");
    Value("--cache-dir-bytes", "N", configuration.cache_dir_bytes,
          "The most to keep there; by default LAKESIFT_CACHE_DIR_BYTES, else 10 GB", ParseInteger);
    Switch("--verbose", args_.verbose,
           "Print retries and set-aside indexes even to a file, and totals of requests at the end");
    Options("--storage", args_.open.storage, "A Paimon file system option; may be repeated");
  }

  CLI::Option* Ray() {
    CLI::Option* ray =
        Switch("--ray", args_.ray, "Work on the running Ray cluster, or the one in RAY_ADDRESS");
    Value("--concurrency", "N", args_.ray_concurrency,
          "The most Ray tasks at once; by default the cluster's CPUs", ParseInteger)
        ->needs(ray);
    return ray;
  }

  static void ExcludeOneAnother(std::initializer_list<CLI::Option*> options) {
    for (CLI::Option* option : options) {
      for (CLI::Option* other : options) {
        if (other != option) option->excludes(other);
      }
    }
  }

 private:
  CLI::App& command_;
  Arguments& args_;
  const char* heading_ = "Options";
};

void AddSearch(CLI::App& app, Arguments& args) {
  CommandBuilder add(
      app, args, "search", "Find the nearest vectors among the rows that pass a filter", RunSearch,
      "  lakesift search items --vector '[0.1, 0.7]' -k 5 --where \"price < 20\"\n"
      "  lakesift search items --similar-to \"id = 7\" --where \"kind = ?\" --param sandal\n"
      "  lakesift search items --queries queries.npy --select id --format csv");
  SearchOptions& search = args.search;
  add.Heading("Query (one of the first three)");
  CommandBuilder::ExcludeOneAnother(
      {add.Value("--vector", "'[..]'", args.vector, "One vector"),
       add.Value("--queries", "FILE", args.queries_file,
                 "A batch of vectors, in any kind of file that import reads"),
       add.Value("--similar-to", "SQL", args.similar_to,
                 "The vector of the one row for which this is true")});
  add.Value("--encoding", "NAME", args.data.encoding, "Of a --queries file that is not UTF-8")
      ->needs("--queries");
  add.Value("-k", "N", search.k, "The rows to find for each query; 10 by default", ParseInteger);
  add.Value("--column", "NAME", args.column, "The vector column, if the table has several");
  add.Value("--metric", "NAME", args.metric,
            "l2, cosine or inner_product. One that differs from the index's needs --exact",
            ParseMetric);
  add.Value("--min-score", "SCORE", search.min_score, "Drop the rows that score lower",
            ParseNumber);
  add.Filter();

  add.Heading("Speed and recall (at most one of the first three)");
  CommandBuilder::ExcludeOneAnother(
      {add.Value("--recall", "R", search.recall, "The mean recall to reach; 0.95 by default",
                 ParseNumber),
       add.Value("--nprobe", "N", search.nprobe, "Use the index, and probe N lists per shard",
                 ParseInteger),
       add.Switch("--exact", search.exact, "Score every row that passes")});
  add.Value("--refine", "N", search.refine,
            "With a compressed index, rescore the best k * N candidates", ParseInteger);
  add.Switch("--indexed-only", search.indexed_only, "Skip the rows that no vector index covers");
  add.Switch("--no-indexes", args.no_indexes, "Search no index, vector or scalar");

  add.RowOutput("By default all but vectors and blobs. May name _ROW_ID and _distance");
  add.Switch("--explain", args.explain, "Print the plan instead of searching");
  add.Switch("--analyze", args.analyze, "Search, and print the plan with rows, bytes and time");
  add.Version();
  add.Resources();
  add.Ray();
}

void AddOtherReads(CLI::App& app, Arguments& args) {
  CommandBuilder scan(app, args, "scan", "Print the rows that pass a filter", RunScan,
                      "  lakesift scan items --limit 10\n"
                      "  lakesift scan items --where \"name LIKE 'a%'\" --format jsonl");
  scan.Filter();
  scan.RowOutput("By default all but blobs. May name _ROW_ID");
  scan.Value("--limit", "N", args.limit, "Stop after N rows", ParseInteger);
  scan.Version();
  scan.Resources();

  CommandBuilder count(app, args, "count", "Count the rows that pass a filter", RunCount,
                       "  lakesift count items --where \"price IS NULL\"");
  count.Filter();
  count.Version();
  count.Resources();

  CommandBuilder info(app, args, "info", "Describe a table's columns, files and indexes", RunInfo,
                      "  lakesift info items\n  lakesift info items --tag v1 --format jsonl");
  info.ReportOutput();
  info.Version();
  info.Resources();

  CommandBuilder history(app, args, "history", "List a table's snapshots, and what each changed",
                         RunHistory,
                         "  lakesift history items\n  lakesift history items --format csv");
  history.RowFormat();
  history.Branch();
  history.Resources();

  CommandBuilder warm(app, args, "warm", "Fill the disk cache with what searches of a table read",
                      RunWarm,
                      "  lakesift warm s3://lake/items --cache-dir ~/.cache\n"
                      "  lakesift warm s3://lake/items --cache-dir ~/.cache --column embedding");
  warm.Value("--column", "NAME", args.column, "Only this column's indexes and values");
  warm.Version();
  warm.Resources();
}

void AddCheck(CLI::App& app, Arguments& args) {
  CommandBuilder add(app, args, "check", "Verify a table's files, and measure recall and latency",
                     RunCheck,
                     "  lakesift check items\n"
                     "  lakesift check items --queries queries.npy\n"
                     "  lakesift check items --where \"price < 20\" -k 100 --recall 0.99");
  add.Heading("Queries (at most one of the first three)");
  CommandBuilder::ExcludeOneAnother(
      {add.Value("--queries", "N|FILE",
                 "How many of the rows that pass to draw: 100 by default, and 0 only verifies the "
                 "files. Or your own vectors, in any kind of file that import reads",
                 [&args](const std::string& text) {
                   if (text.find_first_not_of("+-0123456789") == std::string::npos) {
                     args.check.queries = ParseInteger(text);
                   } else {
                     args.queries_file = text;
                   }
                 }),
       add.Value("--vector", "'[..]'", args.vector, "One vector"),
       add.Value("--similar-to", "SQL", args.similar_to,
                 "The vector of the one row for which this is true")});
  add.Value("--encoding", "NAME", args.data.encoding, "Of a --queries file that is not UTF-8")
      ->needs("--queries");
  add.Heading("The searches to measure");
  add.Value("-k", "N", args.check.k, "The rows to find for each; 10 by default", ParseInteger);
  add.Value("--recall", "R", args.check.recall, "The target; 0.95 by default", ParseNumber);
  add.Value("--column", "NAME", args.column, "By default every vector column");
  add.Filter();
  add.ReportOutput();
  add.Version();
  add.Resources();
}

void AddImport(CLI::App& app, Arguments& args) {
  CommandBuilder add(app, args, "import", "Create a table from files, or append or upsert them",
                     RunImport,
                     "  lakesift import items items.parquet --metric cosine\n"
                     "  lakesift import items changed.parquet --key id\n"
                     "  lakesift import items monday.csv tuesday.csv --encoding windows-1250\n"
                     "  lakesift import items 'export/**/*.jsonl' --type page=BIGINT");
  add.InputFiles()->required();
  add.Heading("A table that exists");
  add.Key("Upsert: in the same commit, delete the rows whose key is in the files");
  add.Switch("--merge-schema", args.data.merge_schema,
             "Add the files' new columns to the table, and widen types where Paimon allows it");
  add.Heading("A new table");
  add.Value("--metric", "NAME", args.metric, "l2 (the default), cosine or inner_product",
            ParseMetric);
  add.Value("--partition-by", "COLUMN,...", args.partition_by, "The columns to partition by",
            ParseNames);
  add.Options("--option", args.options, "A Paimon table option; may be repeated");
  add.Branch()->excludes("--metric", "--partition-by", "--option");
  add.Resources();
}

void AddUpdate(CLI::App& app, Arguments& args) {
  CommandBuilder add(app, args, "update",
                     "Set columns of the rows that pass a filter, or from files", RunUpdate,
                     "  lakesift update items --set price=9.5 --set note=NULL --where \"id = 7\"\n"
                     "  lakesift update items embeddings.parquet --key id");
  add.command().usage(
      "lakesift update [OPTIONS] TABLE --set COLUMN=VALUE --where SQL\n"
      "lakesift update [OPTIONS] TABLE FILE... --key COLUMN");
  add.Heading("New values (one of these)");
  CLI::Option* set =
      add.Value("--set", "COLUMN=VALUE",
                "A value as in a CSV cell, or NULL; may be repeated. Single quotes inside the "
                "argument are SQL's, so 'NULL' is text",
                [&args](const std::string& text) { ParseAssignment(text, args.assignments); })
          ->take_all();
  CLI::Option* key = add.Key("Set the files' other columns in the rows that have their keys");
  set->needs(add.Filter());
  add.InputFiles();
  set->excludes("--key", "--vector-column", "--decimal", "--date-order", "--encoding", "--type");
  key->excludes("--where", "--row-ids");
  add.Branch();
  add.Resources();
}

void AddAlter(CLI::App& app, Arguments& args) {
  CommandBuilder add(app, args, "alter", "Add, drop, rename or widen a column", RunAlter,
                     "  lakesift alter items --add 'embedding2=ARRAY<FLOAT>'\n"
                     "  lakesift alter items --rename kind=category\n"
                     "  lakesift alter items --widen views=BIGINT");
  using Kind = ColumnChange::Kind;
  const auto change = [&](const char* name, const char* form, Kind kind, const char* help) {
    return add.Value(name, form, args.change, help,
                     [kind](const std::string& text) { return ParseColumnChange(kind, text); });
  };
  add.Heading("Change (exactly one)");
  CommandBuilder::ExcludeOneAnother(
      {change("--add,--add-column", "NAME=TYPE", Kind::kAdd,
              "A column that is NULL in the rows so far, with Paimon's spelling of its type"),
       change("--drop,--drop-column", "NAME", Kind::kDrop,
              "A column and its indexes. Its bytes stay, as after delete"),
       change("--rename,--rename-column", "OLD=NEW", Kind::kRename,
              "The column keeps its values and indexes"),
       change("--widen,--widen-column", "NAME=TYPE", Kind::kWiden,
              "To a type that holds every value of the old one")});
  add.Branch();
  add.Resources();
}

void AddMaintenance(CLI::App& app, Arguments& args) {
  CommandBuilder compact(app, args, "compact",
                         "Merge small files and index shards, and drop deleted rows", RunCompact,
                         "  lakesift compact items\n  lakesift compact items --purge");
  compact.Heading("Compaction");
  compact.Switch("--purge", args.compact.purge,
                 "Leave no deleted row or replaced value in the new snapshot's files, whatever "
                 "that costs. The old files stay until expire");
  compact.Branch();
  compact.Resources();

  CommandBuilder expire(app, args, "expire",
                        "Remove old snapshots for good, and the files that only they used",
                        RunExpire,
                        "  lakesift expire items --older-than 7d --dry-run\n"
                        "  lakesift expire items --older-than 0 --keep 10");
  expire.Heading("What goes (tags, branches and consumers protect theirs)");
  expire.Value("--older-than", "AGE", args.expire.older_than,
               "Snapshots superseded longer ago than this, in ms, s, min, h, d or w: 7d. By "
               "default the table's snapshot.time-retained",
               ParseDuration);
  expire.Value("--keep", "N", args.expire.keep, "The newest N stay anyway; 1 by default",
               ParseInteger);
  expire.Switch("--dry-run", args.expire.dry_run, "Report what would go, and remove nothing");
  expire.ReportOutput();
  expire.Branch();
  expire.Resources();

  CommandBuilder restore(app, args, "restore", "Commit the rows of an earlier snapshot again",
                         RunRestore,
                         "  lakesift restore items --snapshot 41\n"
                         "  lakesift restore items --tag v1");
  restore.Heading("The rows to go back to (one of these)");
  CommandBuilder::ExcludeOneAnother(
      {restore.Value("--snapshot", "ID", args.restore.snapshot, "As history lists it",
                     ParseInteger),
       restore.Value("--tag", "NAME", args.restore.tag, "The snapshot with this tag")});
  restore.Branch();
  restore.Resources();
}

void AddIndex(CLI::App& app, Arguments& args) {
  CommandBuilder add(app, args, "index", "Index a column's new rows, or drop its index", RunIndex,
                     "  lakesift index items embedding\n"
                     "  lakesift index items embedding --option ivf-flat.nlist=256\n"
                     "  lakesift index items category --kind bitmap --drop\n"
                     "  lakesift index items");
  add.command().usage("lakesift index [OPTIONS] TABLE COLUMN\nlakesift index [OPTIONS] TABLE");
  // Not stored directly, since CLI11 would take an empty name for none.
  add.Heading("Positionals");
  CLI::Option* column =
      add.Value("COLUMN", " ", args.column,
                "A vector column, or one that filters use. Without it, every index that the "
                "table has takes in its new rows");
  add.Heading("Index");
  add.Value("--kind", "KIND", args.kind,
            "Paimon's name, such as ivf-flat, btree or bitmap; by default it suits the column");
  CommandBuilder::ExcludeOneAnother(
      {add.Options("--option", args.options, "A Paimon index option; may be repeated"),
       add.Switch("--drop", args.drop, "Drop the column's indexes of that kind, or all")});
  add.Branch();
  add.Resources();
  add.Ray()->excludes("--drop");
  for (const char* flag : {"--kind", "--option", "--drop", "--ray"}) {
    add.command().get_option(flag)->needs(column);
  }
}

void AddOtherWrites(CLI::App& app, Arguments& args) {
  CommandBuilder remove(app, args, "delete", "Delete the rows that pass a filter", RunDelete,
                        "  lakesift delete items --where \"sold < DATE '2024-01-01'\"");
  remove.command().footer(
      "The rows' bytes stay in the table's files, and older snapshots still show them. To erase\n"
      "them, run 'lakesift compact TABLE --purge' and then 'lakesift expire TABLE --older-than "
      "0'.\n"
      "\n" +
      remove.command().get_footer());
  remove.Filter()->required();
  remove.Branch();
  remove.Resources();

  CommandBuilder tag(app, args, "tag", "Name a snapshot, or drop the name", RunTag,
                     "  lakesift tag items v1\n  lakesift scan items --tag v1\n"
                     "  lakesift tag items v1 --drop");
  tag.command().add_option("NAME", args.tag_name, "The tag")->required()->option_text(" ");
  tag.Heading("Tag");
  CommandBuilder::ExcludeOneAnother(
      {tag.Value("--snapshot", "ID", args.tag_snapshot, "A snapshot other than the newest",
                 ParseInteger),
       tag.Switch("--drop", args.drop, "Drop the tag, so that expire can remove what it kept")});
  tag.Branch();
  tag.Resources();

  CommandBuilder set(app, args, "set-options", "Add, change or remove Paimon table options",
                     RunSetOptions,
                     "  lakesift set-options items snapshot.time-retained=7d\n"
                     "  lakesift set-options items --unset snapshot.time-retained");
  set.command().usage(
      "lakesift set-options [OPTIONS] TABLE OPTION...\n"
      "lakesift set-options [OPTIONS] TABLE --unset KEY");
  set.Heading("Positionals");
  set.Options("OPTION", args.options, "Paimon's key, and its new value")
      ->expected(1, -1)
      ->allow_extra_args();
  set.Heading("Removing");
  set.Value("--unset", "KEY", "Remove this option, so that its default holds",
            [&args](const std::string& key) { args.unset.push_back(key); })
      ->take_all();
  set.Branch();
  set.Resources();
}

void CheckUpdate(const Arguments& args) {
  const bool has_files = !args.files.paths.empty();
  if (!args.assignments.empty()) {
    if (has_files)
      throw CLI::ValidationError("--set", "takes no FILE, and one COLUMN=VALUE each time");
  } else if (args.key.empty()) {
    throw CLI::RequiredError(has_files ? "--key" : "--set, or FILE with --key,");
  } else if (!has_files) {
    throw CLI::RequiredError("FILE");
  }
}

// Checks the rules between flags that CLI11 cannot express.
void CheckCombinations(const Arguments& args) {
  if (args.command == RunSetOptions && args.options.empty() && args.unset.empty()) {
    throw CLI::RequiredError("OPTION or --unset");
  }
  if (args.command == RunUpdate) CheckUpdate(args);
  if (args.command == RunAlter && !args.change) {
    throw CLI::RequiredError("one of --add, --drop, --rename and --widen");
  }
  if (args.command == RunRestore && !args.restore.snapshot && !args.restore.tag) {
    throw CLI::RequiredError("--snapshot or --tag");
  }
  if (args.command != RunSearch) return;
  if (!args.vector && !args.queries_file && !args.similar_to) {
    throw CLI::RequiredError("one of --vector, --queries and --similar-to");
  }
  if ((args.explain || args.analyze) && args.output.format == Format::kCsv) {
    throw CLI::ValidationError("--format", "a plan has no rows; use jsonl");
  }
}

int UsageError(const CLI::App& app, const CLI::ParseError& error) {
  std::string message = error.what();
  std::string help = "lakesift";
  if (const auto chosen = app.get_subcommands(); !chosen.empty()) {
    help += " " + chosen.front()->get_name();
  } else if (const auto rest = app.remaining(); !rest.empty()) {
    message = "unknown command \"" + rest.front() + "\"";
  }
  PrintError(message, "See '" + help + " --help'.");
  return kExitUsage;
}

}  // namespace

std::variant<Arguments, int> ParseCommandLine(int argc, const char* const* argv) {
  Arguments args;
  CLI::App app("Filtered vector search on Apache Paimon tables.", "lakesift");
  app.set_version_flag("--version", "lakesift " + std::string(Version()));
  app.require_subcommand(1);
  app.get_formatter()->enable_footer_formatting(false);
  app.footer(
      "See 'lakesift COMMAND --help'. Rows go to standard output, and progress and errors to\n"
      "standard error. The exit code is 0, or 1 on failure, or 2 on bad usage.");
  AddSearch(app, args);
  AddOtherReads(app, args);
  AddCheck(app, args);
  AddImport(app, args);
  AddUpdate(app, args);
  AddAlter(app, args);
  AddIndex(app, args);
  AddOtherWrites(app, args);
  AddMaintenance(app, args);
  try {
    app.parse(argc, argv);
    CheckCombinations(args);
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    Print(text.str());
    return 0;
  } catch (const CLI::ParseError& error) {
    return UsageError(app, error);
  }
  return args;
}

}  // namespace lakesift::cli
