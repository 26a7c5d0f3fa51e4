#include "filter/query_filter.h"

#include <string>
#include <unordered_map>
#include <utility>
#include <variant>

#include "base/byte_writer.h"
#include "base/errors.h"

namespace lakesift {
namespace {

struct KeyWriter {
  template <typename Item>
  void Write(std::span<const Item> items) {
    AppendLe(key, items.size());
    for (const Item& item : items) {
      key += static_cast<char>(item.index());
      std::visit(*this, item);
    }
  }

  void operator()(std::monostate /*null*/) {}
  void operator()(bool value) { AppendLe(key, value); }
  void operator()(std::int64_t value) { AppendLe(key, value); }
  void operator()(double value) { AppendLe(key, value); }
  void operator()(const std::string& text) {
    AppendLe(key, text.size());
    key += text;
  }
  void operator()(const Decimal& value) { (*this)(value.text); }
  void operator()(const Bytes& value) { (*this)(value.data); }
  void operator()(Date value) { AppendLe(key, value.days_since_epoch); }
  void operator()(Time value) { AppendLe(key, value.nanos_of_day); }
  void operator()(Timestamp value) {
    AppendLe(key, value.seconds);
    AppendLe(key, value.nanos);
  }
  void operator()(const ParameterList& list) { Write<ListItem>(list.items); }

  std::string key;
};

Predicate BindQuery(const PredicateTemplate& filter, std::span<const Parameter> row,
                    std::size_t query) {
  try {
    return filter.Bind(row);
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("query {}: {}", query, error.what()));
  }
}

}  // namespace

std::string KeyOfParameters(std::span<const Parameter> params) {
  KeyWriter writer;
  writer.Write(params);
  return std::move(writer.key);
}

RowConditions::RowConditions(const PredicateTemplate& filter,
                             std::span<const std::vector<Parameter>> rows) {
  std::unordered_map<std::string, const RowCondition*> known(rows.size());
  by_query_.reserve(rows.size());
  for (const std::vector<Parameter>& row : rows) {
    const RowCondition*& condition = known[KeyOfParameters(row)];
    if (condition == nullptr)
      condition = &distinct_.emplace_back(row, BindQuery(filter, row, by_query_.size()));
    by_query_.push_back(condition);
  }
}

}  // namespace lakesift
