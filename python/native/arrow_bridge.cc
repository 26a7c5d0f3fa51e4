#include "arrow_bridge.h"

#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <cstdint>
#include <mutex>
#include <utility>

namespace lakesift::python {
namespace nb = nanobind;
namespace {

constexpr const char* kSchemaCapsule = "arrow_schema";
constexpr const char* kArrayCapsule = "arrow_array";

template <typename T>
nb::capsule NewCapsule(const char* name) {
  return nb::capsule(new T{}, name, [](void* pointer) noexcept {
    const std::unique_ptr<T> owned(static_cast<T*>(pointer));
    if (owned->release != nullptr) owned->release(owned.get());
  });
}

template <typename T>
T* Contents(nb::handle capsule, const char* name) {
  void* pointer = PyCapsule_GetPointer(capsule.ptr(), name);
  if (pointer == nullptr) nb::raise_python_error();
  return static_cast<T*>(pointer);
}

struct SchemaExport {
  std::shared_ptr<arrow::Schema> schema;

  nb::capsule Export() const {
    nb::capsule capsule = NewCapsule<ArrowSchema>(kSchemaCapsule);
    ThrowIfFailed(arrow::ExportSchema(*schema, Contents<ArrowSchema>(capsule, kSchemaCapsule)));
    return capsule;
  }
};

struct BatchExport {
  std::shared_ptr<arrow::RecordBatch> batch;

  nb::tuple Export(nb::handle /*requested_schema*/) const {
    nb::capsule array = NewCapsule<ArrowArray>(kArrayCapsule);
    ThrowIfFailed(arrow::ExportRecordBatch(*batch, Contents<ArrowArray>(array, kArrayCapsule)));
    return nb::make_tuple(SchemaExport{batch->schema()}.Export(), array);
  }
};

class BatchReader {
 public:
  BatchReader(std::shared_ptr<arrow::RecordBatchReader> reader, std::unique_ptr<Call> call)
      : call_(std::move(call)), reader_(std::move(reader)) {}

  SchemaExport schema() const { return {reader_->schema()}; }

  nb::object Next() {
    std::unique_lock lock(mutex_, std::defer_lock);
    {
      // Its holder may be waiting for the GIL.
      const WithoutGil released;
      lock.lock();
    }
    auto batch = call_->Run([this] { return ReadBatch(*reader_); });
    return batch ? nb::cast(BatchExport{std::move(batch)}) : nb::none();
  }

 private:
  std::unique_ptr<Call> call_;
  std::shared_ptr<arrow::RecordBatchReader> reader_;
  std::mutex mutex_;
};

class PythonReader : public arrow::RecordBatchReader {
 public:
  PythonReader(nb::handle reader, Call& call)
      : reader_(reader), call_(call), has_varying_types_(nb::hasattr(reader, "has_varying_types")) {
    const nb::object capsule = reader.attr("schema").attr("__arrow_c_schema__")();
    auto schema = arrow::ImportSchema(Contents<ArrowSchema>(capsule, kSchemaCapsule));
    ThrowIfFailed(schema.status());
    schema_ = *std::move(schema);
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }

  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override {
    const WithGil held;
    *batch = nullptr;
    try {
      const nb::object capsules = reader_.attr("read_next_batch")().attr("__arrow_c_array__")();
      ARROW_ASSIGN_OR_RAISE(
          *batch, arrow::ImportRecordBatch(Contents<ArrowArray>(capsules[1], kArrayCapsule),
                                           Contents<ArrowSchema>(capsules[0], kSchemaCapsule)));
    } catch (const nb::python_error& error) {
      if (error.matches(PyExc_StopIteration)) return arrow::Status::OK();
      call_.SetCause(std::current_exception());
      return arrow::Status::Cancelled("the data's reader raised an exception");
    }
    if (has_varying_types_ || (*batch)->schema()->Equals(*schema_)) return arrow::Status::OK();
    return arrow::Status::Invalid("a batch has other columns than its reader declares");
  }

 private:
  nb::handle reader_;
  Call& call_;
  bool has_varying_types_;
  std::shared_ptr<arrow::Schema> schema_;
};

}  // namespace

void ThrowIfFailed(const arrow::Status& status) {
  if (!status.ok()) throw Error(ErrorKind::kInvalidArgument, "Arrow data: " + status.message());
}

void BindArrow(nb::module_& module) {
  nb::class_<SchemaExport>(module, "Schema").def("__arrow_c_schema__", &SchemaExport::Export);
  nb::class_<BatchExport>(module, "Batch")
      .def("__arrow_c_array__", &BatchExport::Export,
           nb::arg("requested_schema").none() = nb::none());
  nb::class_<BatchReader>(module, "BatchReader")
      .def_prop_ro("schema", &BatchReader::schema)
      .def("next", &BatchReader::Next);
}

nb::object ToPython(std::shared_ptr<arrow::Schema> schema) {
  return nb::cast(SchemaExport{std::move(schema)});
}

nb::tuple ExportAtAddress(const arrow::Array& array) {
  const nb::capsule owner = NewCapsule<ArrowArray>(kArrayCapsule);
  auto* exported = Contents<ArrowArray>(owner, kArrayCapsule);
  ThrowIfFailed(arrow::ExportArray(array, exported));
  return nb::make_tuple(reinterpret_cast<std::uintptr_t>(exported), owner);
}

nb::object ToPython(std::shared_ptr<arrow::RecordBatchReader> reader, std::unique_ptr<Call> call) {
  return nb::cast(new BatchReader(std::move(reader), std::move(call)),
                  nb::rv_policy::take_ownership);
}

std::shared_ptr<arrow::DataType> TypeFromCapsule(nb::handle capsule) {
  auto type = arrow::ImportType(Contents<ArrowSchema>(capsule, kSchemaCapsule));
  ThrowIfFailed(type.status());
  return *std::move(type);
}

std::shared_ptr<arrow::RecordBatchReader> FromPython(nb::handle reader, Call& call) {
  return std::make_shared<PythonReader>(reader, call);
}

}  // namespace lakesift::python
