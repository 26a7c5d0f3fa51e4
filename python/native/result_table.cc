#include "result_table.h"

#include <arrow/array/array_nested.h>
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/c/helpers.h>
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

namespace lakesift::python {
namespace nb = nanobind;
namespace {

using WrapTable = PyObject* (*)(const std::shared_ptr<arrow::Table>&);

// pyarrow's C++ interface is the fastest way, but sound only if both sides use the very same
// libarrow, as in a conda environment. Null otherwise.
WrapTable FindWrapTable(const nb::module_& lib) {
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

// Goes by Arrow's C data interface, to any pyarrow. A schema takes longer to cross than the data,
// so the latest few are kept on pyarrow's side. The GIL guards them.
class TableImporter {
 public:
  explicit TableImporter(const nb::module_& lib)
      : import_schema_(lib.attr("schema")),
        // The one import that takes a pyarrow.Schema. pyarrow documents it, despite its name.
        import_batch_(lib.attr("RecordBatch").attr("_import_from_c")) {}

  nb::object Import(const arrow::Table& table) {
    const Row row = RowOf(table.schema());
    nb::list batches;
    for (arrow::ArrayDataVector& columns : BatchesOf(table)) {
      batches.append(ImportBatch(row, std::move(columns)));
    }
    return nb::make_tuple(row.schema, batches);
  }

 private:
  static constexpr std::size_t kSchemasKept = 16;

  struct Row {
    std::shared_ptr<arrow::DataType> type;  // A batch crosses as an array of this struct.
    nb::object schema;
  };

  Row RowOf(const std::shared_ptr<arrow::Schema>& schema) {
    for (const Row& row : rows_) {
      if (AreSame(row.type->fields(), schema->fields())) return row;
    }
    Row row{arrow::struct_(schema->fields()), import_schema_(ToPython(schema))};
    rows_.push_front(row);
    if (rows_.size() > kSchemasKept) rows_.pop_back();
    return row;
  }

  // A result has a column at the least, its scores.
  nb::object ImportBatch(const Row& row, arrow::ArrayDataVector columns) const {
    const std::int64_t length = columns.front()->length;
    const arrow::StructArray batch(
        arrow::ArrayData::Make(row.type, length, {nullptr}, std::move(columns), /*null_count=*/0));
    ArrowArray array{};
    // pyarrow moves the array out, unless it fails first.
    const std::unique_ptr<ArrowArray, void (*)(ArrowArray*)> guard(&array, ArrowArrayRelease);
    ThrowIfFailed(arrow::ExportArray(batch, &array));
    return import_batch_(reinterpret_cast<std::uintptr_t>(&array), row.schema);
  }

  nb::object import_schema_;
  nb::object import_batch_;
  std::deque<Row> rows_;
};

WrapTable wrap_table = nullptr;
TableImporter* importer = nullptr;  // Never destroyed, since Python may be gone by then.

}  // namespace

void LoadPyarrow() {
  const nb::module_ lib = nb::module_::import_("pyarrow.lib");
  wrap_table = FindWrapTable(lib);
  importer = new TableImporter(lib);
}

nb::object ToPyarrow(const std::shared_ptr<arrow::Table>& table) {
  if (wrap_table == nullptr) return importer->Import(*table);
  PyObject* wrapped = wrap_table(table);
  if (wrapped == nullptr) nb::raise_python_error();
  return nb::steal(wrapped);
}

}  // namespace lakesift::python
