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

std::string KeyOfOthers(const PredicateTemplate& filter, std::span<const Parameter> row) {
  KeyWriter writer;
  for (const std::size_t mark : filter.marks_of_others()) writer.Write(row.subspan(mark, 1));
  return std::move(writer.key);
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
  std::unordered_map<std::string, const Predicate*> known_others;
  by_query_.reserve(rows.size());
  for (const std::vector<Parameter>& row : rows) {
    try {
      const RowCondition*& condition = known[KeyOfParameters(row)];
      if (condition == nullptr) {
        const Predicate*& others = known_others[KeyOfOthers(filter, row)];
        if (others == nullptr) others = &others_.emplace_back(filter.BindOthers(row));
        condition = &distinct_.emplace_back(row, filter.BindComparisons(row), others);
      }
      by_query_.push_back(condition);
    } catch (const Error& error) {
      throw Error(error.kind(), fmt::format("query {}: {}", by_query_.size(), error.what()));
    }
  }
}

}  // namespace lakesift
