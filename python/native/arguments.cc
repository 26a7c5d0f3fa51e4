#include "arguments.h"

#include "arrow_bridge.h"
#include "errors.h"
#include "lakesift/error.h"
#include "parameters.h"

namespace lakesift::python {
namespace nb = nanobind;
namespace {

Error Invalid(std::string_view name, const std::string& problem) {
  return {ErrorKind::kInvalidArgument, std::string(name) + " " + problem};
}

// An array's memory, by the buffer protocol.
class ArrayView {
 public:
  explicit ArrayView(nb::handle array) {
    if (PyObject_GetBuffer(array.ptr(), &view_, PyBUF_STRIDES) != 0) nb::raise_python_error();
  }
  ArrayView(const ArrayView&) = delete;
  ArrayView& operator=(const ArrayView&) = delete;
  ~ArrayView() { PyBuffer_Release(&view_); }

  int dimensions() const { return view_.ndim; }
  std::int64_t row_length() const { return view_.shape[view_.ndim - 1]; }

  // The elements must be T's.
  template <typename T>
  std::vector<T> Copy() {
    std::vector<T> values(static_cast<std::size_t>(view_.len) / sizeof(T));
    if (!values.empty() && PyBuffer_ToContiguous(values.data(), &view_, view_.len, 'C') != 0) {
      nb::raise_python_error();
    }
    return values;
  }

 private:
  Py_buffer view_{};
};

// Bytes, or a list of them for a batch.
TextQueries ToTextQueries(nb::handle text, std::string_view /*name*/) {
  if (nb::isinstance<nb::bytes>(text))
    return TextQueries::One(FromBytes(nb::cast<nb::bytes>(text)));
  std::vector<std::string> batch;
  for (const nb::handle item : text) batch.push_back(FromBytes(nb::cast<nb::bytes>(item)));
  return TextQueries::Batch(std::move(batch));
}

RouteWeights ToWeights(nb::handle pair, std::string_view name) {
  const std::string each = "each of " + std::string(name);
  return {.vector = ToDouble(pair[0], each), .text = ToDouble(pair[1], each)};
}

}  // namespace

bool ToBool(nb::handle value, std::string_view name) {
  if (value.ptr() == Py_True) return true;
  if (value.ptr() == Py_False) return false;
  if (!nb::isinstance(value, nb::module_::import_("numpy").attr("bool_"))) {
    ThrowWrongType(name, "True or False", value);
  }
  return static_cast<bool>(nb::bool_(value));
}

std::int64_t ToInteger(nb::handle value, std::string_view name) {
  int overflow = 0;
  const std::int64_t number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (PyBool_Check(value.ptr()) || (number == -1 && PyErr_Occurred() != nullptr)) {
    PyErr_Clear();
    ThrowWrongType(name, "an integer", value);
  }
  if (overflow != 0) throw Invalid(name, "does not fit 64 bits");
  return number;
}

double ToDouble(nb::handle value, std::string_view name) {
  const double number = PyFloat_AsDouble(value.ptr());
  if (PyBool_Check(value.ptr()) || (number == -1 && PyErr_Occurred() != nullptr)) {
    PyErr_Clear();
    ThrowWrongType(name, "a float", value);
  }
  return number;
}

std::string ToString(nb::handle value, std::string_view name) {
  if (!nb::isinstance<nb::str>(value)) ThrowWrongType(name, "a str", value);
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
  if (text == nullptr) {
    PyErr_Clear();
    throw Invalid(name, "is not valid Unicode");
  }
  return {text, static_cast<std::size_t>(size)};
}

std::vector<std::string> ToNames(nb::handle value, std::string_view name) {
  if (nb::isinstance<nb::str>(value)) return {ToString(value, name)};
  if (!nb::isinstance<nb::iterable>(value)) ThrowWrongType(name, "a list of column names", value);
  std::vector<std::string> names;
  for (const nb::handle item : value) {
    if (!nb::isinstance<nb::str>(item)) {
      ThrowWrongType("each name in " + std::string(name), "a str", item);
    }
    names.push_back(ToString(item, name));
  }
  return names;
}

Metric ToMetric(nb::handle value, std::string_view name) {
  return ParseMetric(ToString(value, name));
}

OptionMap ToOptionMap(const nb::dict& options) {
  OptionMap map;
  for (const auto [key, value] : options) {
    map.emplace(ToString(key, "an option's name"), ToString(value, "an option's value"));
  }
  return map;
}

Where ToWhere(const nb::tuple& where) {
  const nb::handle condition = where[0];
  const nb::handle params = where[1];
  const nb::handle row_ids = where[2];
  Where result;
  if (nb::isinstance<nb::str>(condition)) {
    result.predicate = ToString(condition, "where");
  } else if (!condition.is_none()) {
    if (!nb::isinstance<FilterHandle>(condition)) {
      ThrowWrongType("where", "an SQL string or a Filter", condition);
    }
    result.filter = nb::cast<const FilterHandle&>(condition).filter;
  }
  if (!params.is_none()) result.params = ToParameters(params);
  if (!row_ids.is_none()) result.row_ids = ArrayView(row_ids).Copy<std::int64_t>();
  return result;
}

SearchOptions ToSearchOptions(const nb::tuple& where, const nb::tuple& options) {
  const bool unlimited = options[0].is_none();
  if (unlimited && options[8].is_none()) {
    ThrowWrongType("without min_score, k", "an integer", options[0]);
  }
  return {.k = unlimited ? SearchOptions().k : ToInteger(options[0], "k"),
          .where = ToWhere(where),
          .select = Optional(ToNames, options[1], "select"),
          .column = Optional(ToString, options[2], "column"),
          .metric = Optional(ToMetric, options[3], "metric"),
          .recall = Optional(ToDouble, options[4], "recall"),
          .nprobe = Optional(ToInteger, options[5], "nprobe"),
          .exact = ToBool(options[6], "exact"),
          .refine = Optional(ToInteger, options[7], "refine"),
          .min_score = Optional(ToDouble, options[8], "min_score"),
          .indexed_only = ToBool(options[9], "indexed_only"),
          .use_indexes = ToBool(options[10], "use_indexes"),
          .query_params = Optional(ToParameterRows, options[11], "query_params"),
          .group_by = Optional(ToString, options[12], "group_by"),
          .group_size = ToInteger(options[13], "group_size"),
          .unlimited = unlimited,
          .offset = ToInteger(options[14], "offset"),
          .similar_to = Optional(ToString, options[15], "similar_to"),
          .text = Optional(ToTextQueries, options[16], "text"),
          .text_column = Optional(ToString, options[17], "text_column"),
          .fusion = ParseFusion(ToString(options[18], "fusion")),
          .weights = Optional(ToWeights, options[19], "weights")};
}

Data ToData(const nb::tuple& data, Call& call) {
  Data result{.vector_column = Optional(ToString, data[1], "vector_column").value_or(""),
              .decimal = Optional(ToString, data[2], "decimal").value_or(""),
              .date_order = Optional(ToString, data[3], "date_order").value_or(""),
              .encoding = Optional(ToString, data[4], "encoding").value_or(""),
              .types = ToOptionMap(nb::cast<nb::dict>(data[5])),
              .merge_schema = ToBool(data[6], "merge_schema")};
  const nb::handle source = data[0];
  if (nb::isinstance<nb::list>(source)) {
    Files files;
    for (const nb::handle path : source)
      files.paths.push_back(FromBytes(nb::cast<nb::bytes>(path)));
    result.source = std::move(files);
  } else {
    result.source = FromPython(source, call);
  }
  return result;
}

QueryCopy::QueryCopy(nb::handle array) {
  if (array.is_none()) return;
  ArrayView view(array);
  if (view.dimensions() != 1 && view.dimensions() != 2) {
    throw Invalid("query", "must have one dimension, or two for a batch, not " +
                               std::to_string(view.dimensions()));
  }
  values_ = view.Copy<float>();
  dimension_ = view.row_length();
  batch_ = view.dimensions() == 2;
}

}  // namespace lakesift::python
