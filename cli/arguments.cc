#include "arguments.h"

#include <CLI/CLI.hpp>
#include <sstream>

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
  if (!args.where.params.empty() && !args.where.predicate && !args.similar_to) {
    throw CLI::RequiresError("--param", "--where");
  }
  if (args.command == RunSearch && !args.vector && !args.queries_file && !args.similar_to) {
    throw CLI::RequiredError("one of --vector, --queries and --similar-to");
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
  // A stray KEY=VALUE was probably meant for --catalog or --storage, and may be a secret.
  for (const std::string& stray : app.remaining(/*recurse=*/true)) {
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
    app.parse(argc, argv);
    CheckCombinations(args);
    const CLI::Option* format = app.get_subcommands().front()->get_option_no_throw("--format");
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
