// A command line, as the values that the library takes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "lakesift/check.h"
#include "lakesift/input.h"
#include "lakesift/options.h"

namespace lakesift::cli {

enum class Format : std::uint8_t { kTable, kCsv, kJsonLines, kParquet };

struct OutputOptions {
  Format format = Format::kTable;
  bool raw = false;   // CSV cells that a spreadsheet would run as formulas are not escaped.
  bool full = false;  // A table's long values are not cut.
  std::optional<std::string> file;  // Else standard output.
};

// The text of each column's new value, or nothing for NULL.
using Assignments = std::map<std::string, std::optional<std::string>>;

struct ColumnChange {
  enum class Kind : std::uint8_t { kAdd, kDrop, kRename, kWiden };

  Kind kind = Kind::kAdd;
  std::string column;
  std::string target;  // The type, or the new name.
};

// A command reads the fields that its flags set.
struct Arguments {
  void (*command)(const Arguments&) = nullptr;

  std::string table;
  OpenOptions open;
  Configuration configuration;
  bool verbose = false;
  OutputOptions output;
  Where where;  // See WhereOf.
  // What each parameter that is a JSON array would be as a list, by its position.
  std::map<std::size_t, ParameterList> lists;
  std::optional<std::vector<std::string>> select;
  std::optional<std::string> column;
  std::optional<Metric> metric;
  OptionMap options;
  bool ray = false;  // search and index
  std::optional<std::int64_t> ray_concurrency;

  // search and check take at most one of the first three.
  std::optional<std::string> vector;
  std::optional<std::string> queries_file;
  std::optional<std::string> similar_to;
  bool exclude_self = false;
  std::vector<std::string> query_params;  // Columns of `queries_file`.
  // search takes at most one of these three, and needs one if it has no vector.
  std::vector<std::string> texts;
  std::optional<std::string> text_file;
  std::optional<std::string> query_text;  // A column of `queries_file`.
  SearchOptions search;
  bool no_indexes = false;
  bool explain = false;
  bool analyze = false;

  std::optional<std::int64_t> limit;  // scan

  CheckOptions check;

  // import and update
  Files files;
  Data data;
  std::vector<std::string> key;
  std::vector<std::string> partition_by;
  Assignments assignments;

  std::optional<ColumnChange> change;  // alter
  CompactOptions compact;
  ExpireOptions expire;
  RestoreOptions restore;

  std::vector<std::string> unset;  // set-options

  std::optional<std::string> kind;  // index
  bool drop = false;                // index and tag

  // tag
  std::string tag_name;
  std::optional<std::int64_t> tag_snapshot;
};

inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;

// The arguments, or the exit code once help, the version or a usage error has been printed.
std::variant<Arguments, int> ParseCommandLine(int argc, const char* const* argv);

}  // namespace lakesift::cli
