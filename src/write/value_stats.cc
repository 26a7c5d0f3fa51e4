#include "write/value_stats.h"

#include <algorithm>

#include "base/utf8.h"
#include "format/binary_row.h"
#include "table/option_values.h"

namespace lakesift {
namespace {

std::string Prefix(const std::string& text, std::int64_t length, bool is_utf8) {
  const auto end = std::ranges::find_if(
      text, [&](char byte) { return !(is_utf8 && IsUtf8Continuation(byte)) && length-- == 0; });
  return {text.begin(), end};
}

// A value above all that start with `prefix`, and no longer than it; NULL if none is found. A
// character is raised only where that changes its last byte alone, which keeps UTF-8 valid.
Value AboveAll(std::string prefix, bool is_utf8) {
  while (!prefix.empty()) {
    const auto last = static_cast<std::uint8_t>(prefix.back());
    if (is_utf8 ? last != 0x7F && last != 0xBF : last != 0xFF) {
      ++prefix.back();
      return prefix;
    }
    while (is_utf8 && prefix.size() > 1 && IsUtf8Continuation(prefix.back())) prefix.pop_back();
    prefix.pop_back();
  }
  return {};
}

std::pair<Value, Value> BoundsOf(const ValueSummary& summary, const DataType& type,
                                 std::int64_t length) {
  if (length == 0 || !summary.has_bounds()) return {};
  const auto* max = std::get_if<std::string>(&summary.max);
  if (max == nullptr) return {summary.min, summary.max};
  const bool is_utf8 = type.kind == TypeKind::kString;
  const std::string prefix = Prefix(*max, length, is_utf8);
  Value upper = prefix == *max ? Value(prefix) : AboveAll(prefix, is_utf8);
  if (IsNull(upper)) return {};
  return {Prefix(std::get<std::string>(summary.min), length, is_utf8), std::move(upper)};
}

}  // namespace

StatsModes::StatsModes(const Schema& schema, std::span<const Field> fields) {
  const std::int64_t first_columns = schema.IntOption("metadata.stats-keep-first-n-columns", -1);
  for (std::size_t i = 0; i < fields.size(); ++i) {
    std::string key = fmt::format("fields.{}.stats-mode", fields[i].name);
    if (!schema.Option(key)) {
      if (first_columns >= 0 && std::cmp_greater_equal(i, first_columns)) continue;
      key = "metadata.stats-mode";
    }
    const auto length = ParseStatsMode(schema, key);
    if (length && fields[i].type.is_scalar()) columns_.push_back({i, fields[i], *length});
  }
}

void StatsModes::Record(std::span<const ValueSummary> summaries, DataFileMeta& file) const {
  std::vector<std::string> names;
  std::vector<DataType> types;
  std::vector<Value> mins;
  std::vector<Value> maxes;
  for (const auto& [index, field, bound_length] : columns_) {
    auto [min, max] = BoundsOf(summaries[index], field.type, bound_length);
    names.push_back(field.name);
    types.push_back(field.type);
    mins.push_back(std::move(min));
    maxes.push_back(std::move(max));
    file.value_stats.null_counts.emplace_back(summaries[index].null_count);
  }
  file.value_stats.min_values = EncodeBinaryRow(mins, types);
  file.value_stats.max_values = EncodeBinaryRow(maxes, types);
  file.value_stats_cols = ShareNames(std::move(names));
}

}  // namespace lakesift
