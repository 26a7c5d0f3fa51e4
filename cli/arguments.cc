#include "arguments.h"

#include <CLI/CLI.hpp>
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
    const auto take_all = [name, take](const CLI::results_t& texts) {
      try {
        for (const std::string& text : texts) take(text);
      } catch (const std::invalid_argument& error) {
        throw CLI::ValidationError(name, error.what());
      } catch (const Error& error) {
        throw CLI::ValidationError(name, error.what());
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
  CommandBuilder add(app, args, "import", "Create a table from files, or append them to it",
                     RunImport,
                     "  lakesift import items items.parquet --metric cosine\n"
                     "  lakesift import items monday.csv tuesday.csv --encoding windows-1250\n"
                     "  lakesift import items 'export/**/*.jsonl' --type page=BIGINT");
  add.command()
      .add_option("FILE", args.files.paths,
                  "Parquet, Arrow IPC, CSV, TSV, JSON Lines, JSON, GloVe, word2vec, .npy or "
                  ".fvecs; or a folder or a glob of them")
      ->required()
      ->option_text(" ");
  add.Heading("What the files leave open");
  add.Value("--vector-column", "NAME", args.data.vector_column,
            "The column that holds the vectors");
  add.Value("--decimal", "MARK", args.data.decimal, "The decimal mark: . or ,");
  add.Value("--date-order", "ORDER", args.data.date_order, "Of 01/02/2024: dmy or mdy");
  add.Value("--encoding", "NAME", args.data.encoding,
            "Of text that is not UTF-8, such as windows-1252");
  add.Options("--type", args.data.types, "A column's type, such as page=BIGINT; may be repeated")
      ->option_text("COLUMN=TYPE");
  add.Heading("A new table");
  add.Value("--metric", "NAME", args.metric, "l2 (the default), cosine or inner_product",
            ParseMetric);
  add.Value("--partition-by", "COLUMN,...", args.partition_by, "The columns to partition by",
            ParseNames);
  add.Options("--option", args.options, "A Paimon table option; may be repeated");
  add.Resources();
}

void AddIndex(CLI::App& app, Arguments& args) {
  CommandBuilder add(app, args, "index", "Index a column's new rows, or drop its index", RunIndex,
                     "  lakesift index items embedding\n"
                     "  lakesift index items embedding --option ivf-flat.nlist=256\n"
                     "  lakesift index items category --kind bitmap --drop");
  add.command()
      .add_option("COLUMN", args.column, "A vector column, or one that filters use")
      ->required()
      ->option_text(" ");
  add.Heading("Index");
  add.Value("--kind", "KIND", args.kind,
            "Paimon's name, such as ivf-flat, btree or bitmap; by default it suits the column");
  CommandBuilder::ExcludeOneAnother(
      {add.Options("--option", args.options, "A Paimon index option; may be repeated"),
       add.Switch("--drop", args.drop, "Drop the column's indexes of that kind, or all")});
  add.Branch();
  add.Resources();
  add.Ray()->excludes("--drop");
}

void AddOtherWrites(CLI::App& app, Arguments& args) {
  CommandBuilder remove(app, args, "delete", "Delete the rows that pass a filter", RunDelete,
                        "  lakesift delete items --where \"sold < DATE '2024-01-01'\"");
  remove.Filter()->required();
  remove.Branch();
  remove.Resources();

  CommandBuilder tag(app, args, "tag", "Name the newest snapshot", RunTag,
                     "  lakesift tag items v1\n  lakesift scan items --tag v1");
  tag.command().add_option("NAME", args.tag_name, "The new tag")->required()->option_text(" ");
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

// Checks the rules between flags that CLI11 cannot express.
void CheckCombinations(const Arguments& args) {
  if (args.command == RunSetOptions && args.options.empty() && args.unset.empty()) {
    throw CLI::RequiredError("OPTION or --unset");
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
  AddIndex(app, args);
  AddOtherWrites(app, args);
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
