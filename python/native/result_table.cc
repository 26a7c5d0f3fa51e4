#include "result_table.h"

#include <arrow/array/array_nested.h>
#include <arrow/config.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <deque>
#include <utility>
#include <vector>

#include "arrow_bridge.h"
#include "errors.h"

namespace lakesift::python {
namespace nb = nanobind;
namespace {

using WrapTable = PyObject* (*)(const std::shared_ptr<arrow::Table>&);

// pyarrow's C++ interface is the fastest way, but sound only if both sides use the very same
// libarrow, as in a conda environment. Null otherwise.
WrapTable FindWrapTable() {
  const nb::module_ lib = nb::module_::import_("pyarrow.lib");
  const nb::str file(lib.attr("__file__"));
  void* library = dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return nullptr;
  const void* theirs = dlsym(library, "_ZN5arrow12GetBuildInfoEv");
  dlclose(library);
  if (theirs != reinterpret_cast<const void*>(&arrow::GetBuildInfo)) return nullptr;

  const nb::object wrap =
      nb::getattr(lib, "__pyx_capi__", nb::dict()).attr("get")("pyarrow_wrap_table");
  return wrap.is_none() ? nullptr : reinterpret_cast<WrapTable>(nb::cast<nb::capsule>(wrap).data());
}

// The table in runs of rows, each with one array for each column.
std::vector<arrow::ArrayDataVector> BatchesOf(const arrow::Table& table) {
  std::vector<arrow::ArrayDataVector> batches;
  const auto is_whole = [](const auto& column) { return column->num_chunks() == 1; };
  if (std::ranges::all_of(table.columns(), is_whole)) {
    batches.emplace_back().reserve(table.columns().size());
    for (const auto& column : table.columns()) batches[0].push_back(column->chunk(0)->data());
    return batches;
  }
  const auto sliced = arrow::TableBatchReader(table).ToRecordBatches();
  ThrowIfFailed(sliced.status());
  for (const auto& batch : *sliced) batches.push_back(batch->column_data());
  return batches;
}

// Schema::Equals would first print every field into a fingerprint. Results have no metadata.
bool AreSame(const arrow::FieldVector& left, const arrow::FieldVector& right) {
  return std::ranges::equal(left, right, [](const auto& a, const auto& b) {
    return a->name() == b->name() && a->nullable() == b->nullable() &&
           a->type()->Equals(b->type(), /*check_metadata=*/true);
  });
}

// Exports by Arrow's C data interface, which any pyarrow imports. It calls no Python code: pyarrow
// releases the GIL, and a daemon thread that exit then ends must not unwind through nanobind.
class TableExporter {
 public:
  nb::object Export(const arrow::Table& table) {
    const Row row = RowOf(table.schema());
    nb::list batches;
    for (arrow::ArrayDataVector& columns : BatchesOf(table)) {
      // A result has a column at the least, such as its scores.
      const std::int64_t length = columns.front()->length;
      batches.append(ExportAtAddress(arrow::StructArray(arrow::ArrayData::Make(
          row.type, length, {nullptr}, std::move(columns), /*null_count=*/0))));
    }
    return nb::make_tuple(row.schema, batches);
  }

 private:
  static constexpr std::size_t kSchemasKept = 16;

  struct Row {
    std::shared_ptr<arrow::DataType> type;  // A batch crosses as an array of this struct.
    nb::object schema;
  };

  // A schema takes longer to cross than the data. Equal ones become the same object, so that Python
  // need import it only once.
  Row RowOf(const std::shared_ptr<arrow::Schema>& schema) {
    for (const Row& row : rows_) {
      if (AreSame(row.type->fields(), schema->fields())) return row;
    }
    Row row{arrow::struct_(schema->fields()), ToPython(schema)};
    rows_.push_front(row);
    if (rows_.size() > kSchemasKept) rows_.pop_back();
    return row;
  }

  std::deque<Row> rows_;  // The GIL guards them.
};

WrapTable wrap_table = nullptr;

}  // namespace

void LoadPyarrow() { wrap_table = FindWrapTable(); }

nb::object ToPyarrow(const std::shared_ptr<arrow::Table>& table) {
  static auto* const kExporter = new TableExporter();  // It outlives Python.
  if (wrap_table == nullptr) return kExporter->Export(*table);
  PyObject* wrapped = wrap_table(table);
  if (wrapped == nullptr) nb::raise_python_error();
  return nb::steal(wrapped);
}

nb::tuple ToTuple(const Report& report) {
  return nb::make_tuple(ToText(report.ToString()), ToText(report.ToJson()));
}

}  // namespace lakesift::python
