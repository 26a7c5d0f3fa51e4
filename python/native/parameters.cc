#include "parameters.h"

#include <string>

#include "arguments.h"
#include "lakesift/error.h"

namespace lakesift::python {
namespace nb = nanobind;
namespace {

// `Value` is Parameter or ListItem.
template <typename Value>
Value ToScalar(nb::handle value, std::string_view name) {
  if (nb::isinstance<nb::str>(value)) return ToString(value, name);
  if (value.is_none()) return std::monostate();
  if (nb::isinstance<nb::bool_>(value)) return nb::cast<bool>(value);
  if (nb::isinstance<nb::int_>(value)) {
    if (std::int64_t number = 0; nb::try_cast(value, number)) return number;
    // str(int) has a length limit.
    return Decimal{nb::str(nb::module_::import_("decimal").attr("Decimal")(value)).c_str()};
  }
  if (nb::isinstance<nb::float_>(value)) return nb::cast<double>(value);
  if (nb::isinstance<nb::bytes>(value)) return Bytes{FromBytes(nb::borrow<nb::bytes>(value))};
  if (nb::isinstance<Decimal>(value)) return nb::cast<Decimal>(value);
  if (nb::isinstance<Date>(value)) return nb::cast<Date>(value);
  if (nb::isinstance<Time>(value)) return nb::cast<Time>(value);
  return nb::cast<Timestamp>(value);
}

Parameter ToParameter(nb::handle value, std::string_view name) {
  if (!nb::isinstance<nb::list>(value)) return ToScalar<Parameter>(value, name);
  ParameterList list;
  list.items.reserve(nb::len(value));
  for (const nb::handle item : value) list.items.push_back(ToScalar<ListItem>(item, name));
  return list;
}

std::vector<Parameter> ToRow(nb::handle values, std::string_view name) {
  std::vector<Parameter> row;
  row.reserve(nb::len(values));
  for (const nb::handle value : values) row.push_back(ToParameter(value, name));
  return row;
}

}  // namespace

std::vector<Parameter> ToParameters(nb::handle values) {
  return ToRow(values, "a value of params");
}

std::vector<std::vector<Parameter>> ToParameterRows(nb::handle rows, std::string_view name) {
  std::vector<std::vector<Parameter>> result;
  result.reserve(nb::len(rows));
  try {
    for (const nb::handle values : rows) result.push_back(ToRow(values, "a value"));
  } catch (const Error& error) {
    throw Error(error.kind(), std::string(name) + ", query " + std::to_string(result.size()) +
                                  ": " + error.what());
  }
  return result;
}

}  // namespace lakesift::python
