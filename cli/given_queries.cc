#include "given_queries.h"

#include <fmt/format.h>

#include <string>
#include <utility>
#include <variant>

#include "lakesift/error.h"
#include "lakesift/text_input.h"
#include "parameters.h"

namespace lakesift::cli {
namespace {

bool IsText(const Parameter& value) { return std::holds_alternative<std::string>(value); }

// Takes the last value off each row. NULL, as an empty cell is read, is the empty query.
TextQueries TakeTexts(std::vector<std::vector<Parameter>>& rows, const Arguments& args) {
  std::vector<std::string> texts;
  for (std::vector<Parameter>& row : rows) {
    Parameter& value = row.back();
    if (!IsText(value) && !std::holds_alternative<std::monostate>(value)) {
      throw Error(ErrorKind::kInvalidArgument,
                  fmt::format("{}: --query-text needs a column of text, which \"{}\" is not",
                              *args.queries_file, *args.query_text));
    }
    texts.push_back(IsText(value) ? std::get<std::string>(std::move(value)) : "");
    row.pop_back();
  }
  return TextQueries::Batch(std::move(texts));
}

GivenQueries ReadQueriesFile(const Table& table, const Arguments& args, const Control& control) {
  QueryFile file{.path = *args.queries_file,
                 .column = args.column.value_or(""),
                 .encoding = args.data.encoding,
                 .parameters = QueryParameters(table, args)};
  if (args.query_text) file.parameters.push_back({*args.query_text, IsText});
  FileQueries read = QueriesFromFile(file, control);
  GivenQueries given{.vectors = std::move(read.vectors), .params = std::move(read.params)};
  if (args.query_text) given.text = TakeTexts(given.params, args);
  return given;
}

}  // namespace

GivenQueries ReadQueries(const Table& table, const Arguments& args, const Control& control) {
  GivenQueries given;
  if (args.vector) given.vectors = OneVector(VectorFromText(*args.vector));
  if (args.queries_file) given = ReadQueriesFile(table, args, control);
  if (args.text_file) {
    given.text = TextQueries::Batch(TextsFromFile(*args.text_file, args.data.encoding, control));
  } else if (!args.texts.empty()) {
    given.text = {.values = args.texts, .batch = args.texts.size() > 1 || args.queries_file};
  }
  return given;
}

Vectors OneVector(std::vector<float> values) {
  const std::int64_t dimension = std::ssize(values);
  return {std::move(values), dimension};
}

}  // namespace lakesift::cli
