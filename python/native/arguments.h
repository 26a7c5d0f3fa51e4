// Reads Python values as the engine's arguments. Every error names the argument.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "call.h"
#include "lakesift/filter.h"
#include "lakesift/input.h"
#include "lakesift/options.h"

namespace lakesift::python {

// Lets an argument be None, so that our own check, with its better message, sees it.
inline const nanobind::arg kAny = nanobind::arg().none();

bool ToBool(nanobind::handle value, std::string_view name);
std::int64_t ToInteger(nanobind::handle value, std::string_view name);
double ToDouble(nanobind::handle value, std::string_view name);
std::string ToString(nanobind::handle value, std::string_view name);
// An iterable of str, or a single one.
std::vector<std::string> ToNames(nanobind::handle value, std::string_view name);
Metric ToMetric(nanobind::handle value, std::string_view name);
OptionMap ToOptionMap(const nanobind::dict& options);

inline std::string_view ViewOf(const nanobind::bytes& data) { return {data.c_str(), data.size()}; }
inline std::string FromBytes(const nanobind::bytes& data) { return std::string(ViewOf(data)); }
inline nanobind::bytes ToBytes(std::string_view data) {
  return nanobind::bytes(data.data(), data.size());
}

// Nothing for None.
template <typename T>
std::optional<T> Optional(T (*read)(nanobind::handle, std::string_view), nanobind::handle value,
                          std::string_view name) {
  if (value.is_none()) return std::nullopt;
  return read(value, name);
}

// What Python holds of a Filter.
struct FilterHandle {
  std::shared_ptr<const Filter> filter;
};

// The layouts of these tuples are in _native.pyi.
Where ToWhere(const nanobind::tuple& where);
SearchOptions ToSearchOptions(const nanobind::tuple& where, const nanobind::tuple& options);
// `data` and `call` must outlive the result.
Data ToData(const nanobind::tuple& data, Call& call);

// A copy of a float32 array, which another thread could change once the GIL is released. None
// gives no queries.
class QueryCopy {
 public:
  explicit QueryCopy(nanobind::handle array);

  Queries queries() const { return {values_, dimension_, batch_}; }

 private:
  std::vector<float> values_;
  std::int64_t dimension_ = 0;
  bool batch_ = false;
};

}  // namespace lakesift::python
