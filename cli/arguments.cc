#include "arguments.h"

#include <CLI/CLI.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "command_builder.h"
#include "commands.h"
#include "flag_values.h"
#include "lakesift/library.h"
#include "terminal.h"

namespace lakesift::cli {
namespace {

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

void CheckSearch(const Arguments& args, const CLI::App& search) {
  const bool has_vector = args.vector || args.queries_file || args.similar_to;
  const bool has_text = !args.texts.empty() || args.text_file || args.query_text;
  if (!has_vector && !has_text) {
    throw CLI::RequiredError("--text, --text-file, or one of --vector, --queries and --similar-to");
  }
  if (search.count("--encoding") > 0 && !args.queries_file && !args.text_file) {
    throw CLI::RequiresError("--encoding", "--queries or --text-file");
  }
  if (args.search.text_column && !has_text) throw CLI::RequiresError("--text-column", "--text");
  for (const char* flag : {"--fusion", "--weights"}) {
    if (search.count(flag) > 0 && !(has_vector && has_text)) {
      throw CLI::RequiresError(flag, "both a vector and --text");
    }
  }
}

// Settles the format, by the file's extension if no flag gave one.
void CheckOutput(Arguments& args, bool has_format) {
  OutputOptions& output = args.output;
  const bool is_plan = args.explain || args.analyze;
  if (output.file && !has_format) {
    const std::optional<Format> format = FormatOfFile(*output.file);
    if (!format) {
      throw CLI::ValidationError(
          "--output", "the name must end in .parquet, .csv or .jsonl, unless --format is given");
    }
    output.format = *format;
  }
  if (is_plan && (output.format == Format::kCsv || output.format == Format::kParquet)) {
    throw CLI::ValidationError("--format", "a plan has no rows; use jsonl");
  }
  if (output.format == Format::kParquet && !output.file && OutputIsTerminal()) {
    throw CLI::ValidationError("--format",
                               "Parquet is not for a terminal; give --output FILE, or redirect it");
  }
}

// Checks the rules between flags that CLI11 cannot express.
void CheckCombinations(const Arguments& args, const CLI::App& command) {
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
  if (!args.where.params.empty() && !args.where.predicate && !args.similar_to) {
    throw CLI::RequiresError("--param", "--where");
  }
  if (args.command == RunSearch) CheckSearch(args, command);
}

// CLI11 reads a value in brackets as a list or an escape, and takes the word after an empty
// `--text=` for its value. A space at the end stops both, and each option takes it off again.
void ParseVerbatim(CLI::App& app, int argc, const char* const* argv) {
  for (CLI::App* command : app.get_subcommands({})) {
    for (CLI::Option* option : command->get_options()) {
      option->transform([](std::string value) {
        if (value.ends_with(' ')) value.pop_back();
        return value;
      });
    }
  }
  std::vector<std::string> last_first;
  for (int i = argc - 1; i > 0; --i) {
    std::string& word = last_first.emplace_back(argv[i]);
    if (word.ends_with(']') || word.ends_with(' ') || word == "--text=" || word == "--param=") {
      word += ' ';
    }
  }
  app.parse(last_first);
}

int UsageError(const CLI::App& app, const CLI::ParseError& error) {
  std::string message = error.what();
  std::string help = "lakesift";
  if (const auto chosen = app.get_subcommands(); !chosen.empty()) {
    help += " " + chosen.front()->get_name();
  } else if (const auto rest = app.remaining(); !rest.empty()) {
    message = "unknown command \"" + rest.front() + "\"";
  }
  // A stray KEY=VALUE was probably meant for --catalog or --storage, and may be a secret.
  for (std::string stray : app.remaining(/*recurse=*/true)) {
    stray.erase(stray.find_last_not_of(' ') + 1);  // The message may lack them.
    const std::size_t equals = stray.find('=');
    const std::size_t at = message.find(stray);
    if (equals != std::string::npos && at != std::string::npos) {
      message.replace(at, stray.size(), stray.substr(0, equals) + "=...");
    }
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
  AddReadCommands(app, args);
  AddWriteCommands(app, args);
  try {
    ParseVerbatim(app, argc, argv);
    const CLI::App& command = *app.get_subcommands().front();
    CheckCombinations(args, command);
    const CLI::Option* format = command.get_option_no_throw("--format");
    CheckOutput(args, format != nullptr && !format->empty());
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
