#include "parameters.h"

#include <fmt/format.h>

#include "lakesift/error.h"

namespace lakesift::cli {
namespace {

// Whether the table accepts the filter with `value` at that position, and NULL at the others.
bool Takes(const Table& table, const Arguments& args, std::size_t position,
           const Parameter& value) {
  Where trial{.predicate = args.where.predicate, .row_ids = std::vector<std::int64_t>()};
  if (args.similar_to) {  // The line ends close any comment.
    trial.predicate =
        fmt::format("({}\n) AND ({}\n)", *args.similar_to, trial.predicate.value_or("TRUE"));
  }
  trial.params.resize(args.where.params.size() + args.query_params.size());
  trial.params[position] = value;
  try {
    table.Count(trial);
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalidArgument) throw;
    return false;
  }
}

}  // namespace

Where WhereOf(const Table& table, const Arguments& args) {
  Where where = args.where;
  for (const auto& [position, list] : args.lists) {
    if (Takes(table, args, position, ParameterList())) where.params[position] = list;
  }
  return where;
}

std::vector<ParameterColumn> QueryParameters(const Table& table, const Arguments& args) {
  std::vector<ParameterColumn> columns;
  for (const std::string& name : args.query_params) {
    const std::size_t position = args.where.params.size() + columns.size();
    columns.push_back({name, [&table, &args, position](const Parameter& value) {
                         return Takes(table, args, position, value);
                       }});
  }
  return columns;
}

}  // namespace lakesift::cli
