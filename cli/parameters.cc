#include "parameters.h"

#include <fmt/format.h>

#include <memory>
#include <utility>

#include "lakesift/error.h"

namespace lakesift::cli {
namespace {

// Whether the table accepts the filter. No row is read.
bool Accepts(const Table& table, Where trial) {
  trial.row_ids.emplace();
  try {
    table.Count(trial);
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalidArgument) throw;
    return false;
  }
}

// The same for --similar-to and --where together, with these parameters.
bool Accepts(const Table& table, const Arguments& args, std::vector<Parameter> params) {
  Where trial{.predicate = args.where.predicate, .params = std::move(params)};
  if (args.similar_to) {  // The line ends close any comment.
    trial.predicate =
        fmt::format("({}\n) AND ({}\n)", *args.similar_to, trial.predicate.value_or("TRUE"));
  }
  return Accepts(table, std::move(trial));
}

}  // namespace

Where TakeSimilarRow(const Table& table, const std::string& similar_to, Where& where) {
  Where row{.predicate = similar_to};
  while (!where.params.empty() && !Accepts(table, row)) {
    row.params.push_back(std::move(where.params.front()));
    where.params.erase(where.params.begin());
  }
  return row;
}

Where WhereOf(const Table& table, const Arguments& args) {
  Where where = args.where;
  for (const auto& [position, list] : args.lists) {
    std::vector<Parameter> nulls(where.params.size() + args.query_params.size());
    nulls[position] = ParameterList();
    if (Accepts(table, args, std::move(nulls))) where.params[position] = list;
  }
  return where;
}

std::vector<ParameterColumn> QueryParameters(const Table& table, const Arguments& args) {
  if (args.query_params.empty()) return {};
  // What each `?` has taken so far, else NULL. In `id + ? > ?` the first gives the second its type.
  const auto taken = std::make_shared<std::vector<Parameter>>(WhereOf(table, args).params);
  std::vector<ParameterColumn> columns;
  for (const std::string& name : args.query_params) {
    const auto takes = [&table, &args, taken, position = taken->size()](const Parameter& value) {
      std::vector<Parameter> params = *taken;
      params[position] = value;
      if (!Accepts(table, args, std::move(params))) return false;
      (*taken)[position] = value;
      return true;
    };
    columns.push_back({name, takes});
    taken->emplace_back();
  }
  return columns;
}

}  // namespace lakesift::cli
