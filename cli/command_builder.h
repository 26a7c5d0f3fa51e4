#pragma once

#include <CLI/CLI.hpp>
#include <cstring>
#include <functional>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "arguments.h"
#include "flag_values.h"
#include "lakesift/error.h"

namespace lakesift::cli {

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
    const auto take_all = [&command = command_, flag, take](const CLI::results_t& /*reduced*/) {
      try {
        // The reduced values have one of CLI11's own after a lone {}.
        for (const std::string& text : command.get_option(flag)->results()) take(text);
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
          "The value of the next ?: a number, true, false, null, a JSON array where a list fits, "
          "or else text. Single quotes inside the argument force text",
          [&args = args_](const std::string& text) {
            if (auto list = ParseList(text))
              args.lists[args.where.params.size()] = *std::move(list);
            args.where.params.push_back(ParseParameter(text));
          })
        ->take_all();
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
    Value("--format", "FORMAT", args_.output.format, "table (the default), csv, jsonl or parquet",
          ParseFormat);
    Value("--output,-o", "FILE", args_.output.file,
          "Write to this file, in the format that its extension names unless --format is given");
    Switch("--full", args_.output.full, "Do not cut long values in a table");
    Switch("--raw", args_.output.raw,
           "In CSV, do not put ' before text that a spreadsheet would run as a formula");
  }

  void ReportOutput() {
    Heading("Output");
    Value("--format", "FORMAT", args_.output.format, "table (the default), or jsonl for one object",
          [](const std::string& text) {
            if (text == "csv" || text == "parquet") {
              throw std::invalid_argument("a report has no rows; use jsonl");
            }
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
    Options("--catalog", args_.open.catalog,
            "An option of a Paimon REST catalog, in which TABLE is then a name; may be repeated");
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

// These add the commands in the order that the help lists them.
void AddReadCommands(CLI::App& app, Arguments& args);
void AddWriteCommands(CLI::App& app, Arguments& args);

}  // namespace lakesift::cli
