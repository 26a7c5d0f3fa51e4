#include "flag_values.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <utility>

namespace lakesift::cli {
namespace {

std::invalid_argument Expected(std::string_view what, std::string_view text) {
  return std::invalid_argument(fmt::format("expected {}, not \"{}\"", what, text));
}

template <typename Number>
std::optional<Number> ReadWhole(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

std::string_view WithoutSpaces(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

// Whether a parameter is a number. Codes such as 007, and the words "inf" and "nan", stay text.
bool IsNumeral(std::string_view text) {
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  if (text.starts_with('-')) text.remove_prefix(1);
  if (text.empty() || !(is_digit(text[0]) || text[0] == '.')) return false;
  if (text.size() > 1 && text[0] == '0' && is_digit(text[1])) return false;
  double ignored = 0;
  return std::from_chars(text.begin(), text.end(), ignored).ptr == text.end();
}

// The two sides of the first "=". `form` names them.
std::pair<std::string, std::string> SplitAtEquals(std::string_view text, std::string_view form) {
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == std::string_view::npos) throw Expected(form, text);
  return {std::string(text.substr(0, equals)), std::string(text.substr(equals + 1))};
}

// The text of an SQL string, in which a quote is doubled. Nothing if `text` is not one.
std::optional<std::string> Unquote(std::string_view text) {
  if (text.size() < 2 || text.front() != '\'' || text.back() != '\'') return std::nullopt;
  std::string value;
  for (text = text.substr(1, text.size() - 2); !text.empty();) {
    const bool is_quote = text.front() == '\'';
    if (is_quote && !text.starts_with("''")) return std::nullopt;
    value += text.front();
    text.remove_prefix(is_quote ? 2 : 1);
  }
  return value;
}

// Keeps the digits of numbers, which a parsed document would round. False refuses the text.
class ListReader : public nlohmann::json_sax<nlohmann::json> {
 public:
  ParameterList TakeList() { return std::move(list_); }

  bool null() override { return Add(std::monostate()); }
  bool boolean(bool value) override { return Add(value); }
  bool number_integer(std::int64_t value) override { return Add(value); }
  bool number_unsigned(std::uint64_t value) override { return Add(Decimal{std::to_string(value)}); }
  bool number_float(double /*value*/, const std::string& text) override {
    return Add(Decimal{text});
  }
  bool string(std::string& value) override { return Add(std::move(value)); }
  bool start_array(std::size_t /*size*/) override { return !std::exchange(in_list_, true); }
  bool end_array() override { return true; }

  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return false; }
  bool key(std::string& /*name*/) override { return false; }
  bool end_object() override { return false; }
  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

 private:
  bool Add(ListItem item) {
    list_.items.push_back(std::move(item));
    return in_list_;
  }

  ParameterList list_;
  bool in_list_ = false;
};

}  // namespace

std::int64_t ParseInteger(std::string_view text) {
  if (const auto number = ReadWhole<std::int64_t>(text)) return *number;
  throw Expected("a 64-bit integer", text);
}

int ParseThreads(std::string_view text) {
  if (const auto number = ReadWhole<int>(text)) return *number;
  throw Expected("a number of threads", text);
}

double ParseNumber(std::string_view text) {
  if (const auto number = ReadWhole<double>(text)) return *number;
  throw Expected("a number", text);
}

Format ParseFormat(std::string_view text) {
  if (text == "table") return Format::kTable;
  if (text == "csv") return Format::kCsv;
  if (text == "jsonl") return Format::kJsonLines;
  if (text == "parquet") return Format::kParquet;
  throw Expected("table, csv, jsonl or parquet", text);
}

std::optional<Format> FormatOfFile(const std::string& path) {
  const std::filesystem::path extension = std::filesystem::path(path).extension();
  const auto is = [&](const char* name) { return strcasecmp(extension.c_str(), name) == 0; };
  if (is(".parquet") || is(".pq")) return Format::kParquet;
  if (is(".jsonl") || is(".ndjson")) return Format::kJsonLines;
  return is(".csv") ? std::optional(Format::kCsv) : std::nullopt;
}

std::vector<std::string> ParseNames(std::string_view text) {
  std::vector<std::string> names;
  if (text.empty()) return names;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    names.emplace_back(WithoutSpaces(text.substr(start, end - start)));
    start = end + 1;
  }
  return names;
}

std::vector<std::int64_t> ParseIntegers(std::string_view text) {
  const std::vector<std::string> items = ParseNames(text);
  std::vector<std::int64_t> numbers(items.size());
  std::ranges::transform(items, numbers.begin(), ParseInteger);
  return numbers;
}

RouteWeights ParseWeights(std::string_view text) {
  const std::vector<std::string> items = ParseNames(text);
  if (items.size() != 2) throw Expected("two numbers, as VECTOR,TEXT", text);
  return {.vector = ParseNumber(items[0]), .text = ParseNumber(items[1])};
}

void ParseOption(std::string_view text, OptionMap& options) {
  const std::size_t equals = text.find('=');
  // The text is not repeated, since it may be a secret.
  if (equals == 0 || equals == std::string_view::npos) {
    throw std::invalid_argument("expected KEY=VALUE");
  }
  options[std::string(text.substr(0, equals))] = text.substr(equals + 1);
}

void ParseKey(std::string_view text, std::vector<std::string>& key) {
  const std::vector<std::string> names = ParseNames(text);
  if (names.empty()) throw Expected("a column's name", text);
  key.insert(key.end(), names.begin(), names.end());
}

void ParseAssignment(std::string_view text, Assignments& assignments) {
  auto [column, spelling] = SplitAtEquals(text, "COLUMN=VALUE");
  if (column.ends_with(' ')) {  // As in SQL: "stars = 4".
    column.erase(column.find_last_not_of(' ') + 1);
    spelling.erase(0, spelling.find_first_not_of(' '));
  }
  std::optional<std::string> value;
  if (strcasecmp(spelling.c_str(), "null") != 0) value = Unquote(spelling).value_or(spelling);
  if (!assignments.emplace(column, std::move(value)).second) {
    throw std::invalid_argument(fmt::format("column \"{}\" is set twice", column));
  }
}

ColumnChange ParseColumnChange(ColumnChange::Kind kind, std::string_view text) {
  if (kind == ColumnChange::Kind::kDrop) return {.kind = kind, .column = std::string(text)};
  auto [column, target] =
      SplitAtEquals(text, kind == ColumnChange::Kind::kRename ? "OLD=NEW" : "NAME=TYPE");
  return {kind, std::move(column), std::move(target)};
}

std::chrono::milliseconds ParseDuration(std::string_view text) {
  using std::chrono::milliseconds;
  static constexpr auto kUnits = std::to_array<std::pair<std::string_view, milliseconds>>({
      {"ms", milliseconds(1)},
      {"s", std::chrono::seconds(1)},
      {"m", std::chrono::minutes(1)},
      {"min", std::chrono::minutes(1)},
      {"h", std::chrono::hours(1)},
      {"d", std::chrono::days(1)},
      {"w", std::chrono::weeks(1)},
  });
  if (text == "0") return milliseconds(0);
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto count = ReadWhole<std::int64_t>(text.substr(0, digits));
  for (const auto& [name, unit] : kUnits) {
    if (digits == 0 || name != WithoutSpaces(text.substr(digits))) continue;
    if (!count || *count > milliseconds::max() / unit) throw Expected("a shorter time", text);
    return *count * unit;
  }
  throw Expected("a whole number with a unit (ms, s, min, h, d or w), such as 7d", text);
}

std::chrono::sys_time<std::chrono::milliseconds> ParseInstant(std::string_view text) {
  using std::chrono::milliseconds;
  if (const auto millis = ReadWhole<std::int64_t>(text)) {
    return std::chrono::sys_time<milliseconds>(milliseconds(*millis));
  }
  std::string iso(text);
  std::ranges::replace(iso, ' ', 'T');
  if (iso.ends_with('Z')) iso.replace(iso.size() - 1, 1, "+00:00");
  for (const char* format : {"%FT%T%Ez", "%FT%T%z", "%FT%R%Ez", "%FT%R%z"}) {
    std::istringstream in(iso);
    std::chrono::sys_time<std::chrono::microseconds> instant;
    if (in >> std::chrono::parse(format, instant) && in.peek() == EOF) {
      return std::chrono::floor<milliseconds>(instant);
    }
  }
  throw Expected("a time with a zone, such as 2024-05-01T12:00:00Z", text);
}

Parameter ParseParameter(std::string_view text) {
  if (text.size() >= 2 && text.front() == '\'' && text.back() == '\'') {
    return std::string(text.substr(1, text.size() - 2));
  }
  std::string value(text);
  if (strcasecmp(value.c_str(), "null") == 0) return std::monostate();
  if (strcasecmp(value.c_str(), "true") == 0) return true;
  if (strcasecmp(value.c_str(), "false") == 0) return false;
  if (IsNumeral(value)) return Decimal{value};
  return value;
}

std::optional<ParameterList> ParseList(std::string_view text) {
  ListReader reader;
  if (!nlohmann::json::sax_parse(text, &reader)) return std::nullopt;
  return reader.TakeList();
}

}  // namespace lakesift::cli
