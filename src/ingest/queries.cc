#include "ingest/queries.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/text.h"
#include "ingest/column_names.h"
#include "ingest/convert.h"
#include "ingest/input_rows.h"
#include "ingest/list_text.h"
#include "ingest/query_parameters.h"
#include "ingest/table_columns.h"
#include "ingest/text_stream.h"
#include "ingest/vector_columns.h"

namespace lakesift {
namespace {

ingest::Positions FindParameterColumns(const ingest::Input& input,
                                       std::span<const ParameterColumn> parameters) try {
  const std::vector<Field> names = ingest::NamesOf(input.columns);
  ingest::Positions positions;
  for (const ParameterColumn& parameter : parameters) {
    positions.push_back(&ingest::MatchName(parameter.name, names, "column") - names.data());
  }
  return positions;
} catch (const ingest::BadValue& bad) {
  throw InvalidArgument("{}: {}", input.name, bad.what());
}

std::size_t FindQueryColumn(const ingest::Input& input, std::string_view preferred,
                            const ingest::Positions& parameters) {
  arrow::FieldVector candidates = input.columns;
  for (const std::size_t i : parameters) candidates[i] = arrow::field("", arrow::null());
  const bool present = std::ranges::any_of(input.columns, [&](const auto& column) {
    return EqualsIgnoreCase(column->name(), preferred);
  });
  const std::vector<std::size_t> found = ingest::FindVectorColumns(
      candidates, input, ingest::FindNamedColumns(input, present ? preferred : ""),
      ingest::LargeIntegers::kRound);
  if (found.empty()) throw InvalidArgument("{} has no column of vectors", input.name);
  if (found.size() > 1 && (!present || preferred.empty())) {
    throw InvalidArgument(
        R"({} has vectors in both "{}" and "{}"; give the queries the searched column's name)",
        input.name, input.columns[found[0]]->name(), input.columns[found[1]]->name());
  }
  return found[0];
}

}  // namespace

QueryVectors ReadQueries(const std::string& path, std::string_view column, Context& context,
                         std::string_view encoding, std::span<const ParameterColumn> parameters) {
  const ingest::Input input = ingest::OpenInput(path, {.encoding = std::string(encoding)}, context);
  if (input.rows == 0) throw InvalidArgument("{} has no rows", path);
  const ingest::Positions parameter_positions = FindParameterColumns(input, parameters);
  const std::size_t position = FindQueryColumn(input, column, parameter_positions);
  Field field{.name = input.columns[position]->name(), .type = ingest::VectorType()};
  ingest::Targets targets(input.columns.size());
  targets[position] = &field;

  QueryVectors queries;
  std::int64_t dimension = 0;
  ingest::InputRows rows(input, targets);
  while (const auto batch = rows.Next()) {
    context.CheckCancelled();
    try {
      const ingest::ArrayPtr vectors =
          ingest::ConvertVectors(batch->column(static_cast<int>(position)), field.type, dimension,
                                 ingest::LargeIntegers::kRound);
      for (std::int64_t i = 0; i < vectors->length(); ++i) {
        if (vectors->IsNull(i)) throw ingest::BadValue("the query has no vector").At(i);
      }
      const float* values = vectors->data()->child_data[0]->GetValues<float>(1);
      queries.values.insert(queries.values.end(), values, values + vectors->length() * dimension);
    } catch (const ingest::BadValue& bad) {
      throw rows.Locate(field.name, bad);
    }
  }
  if (dimension == 0) throw InvalidArgument("{} has no rows", path);
  queries.dimension = static_cast<std::size_t>(dimension);
  queries.params.resize(queries.values.size() / queries.dimension);
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    std::vector<Parameter> values =
        ingest::ReadParameters(input, parameter_positions[i], parameters[i], context);
    if (values.size() != queries.params.size()) {
      throw InvalidArgument("{} changed while it was being read", path);
    }
    for (std::size_t row = 0; row < values.size(); ++row) {
      queries.params[row].push_back(std::move(values[row]));
    }
  }
  return queries;
}

std::vector<std::string> ReadTextQueries(const std::string& path, std::string_view encoding,
                                         Context& context) {
  ingest::TextStream file(ingest::TextFile{path, std::string(encoding)});
  std::vector<std::string> lines;
  while (file.Peek() != ingest::TextStream::kEnd) {
    context.CheckCancelled();
    file.AppendUntil(ingest::kLineEnds, lines.emplace_back());
    file.SkipLine();
  }
  while (!lines.empty() && Trim(lines.back()).empty()) lines.pop_back();
  if (lines.empty()) throw InvalidArgument("{} has no queries", path);
  return lines;
}

std::vector<float> ParseVector(std::string_view text) {
  std::vector<float> values;
  try {
    values = ingest::ReadFloats(text);
  } catch (const ingest::BadValue& bad) {
    throw InvalidArgument("invalid vector: {}", bad.what());
  }
  if (values.empty()) throw InvalidArgument("invalid vector: it is empty; write it as [0.5, 1.5]");
  const auto bad = std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
  if (bad != values.end()) {
    throw InvalidArgument("invalid vector: value {} is {}, but must be finite",
                          bad - values.begin() + 1, std::isnan(*bad) ? "NaN" : "infinite");
  }
  return values;
}

}  // namespace lakesift
