#include "types/arrow_types.h"

#include <arrow/array.h>
#include <arrow/type.h>

#include <cstring>
#include <new>
#include <type_traits>

#include "base/blame_file.h"
#include "base/errors.h"
#include "types/blob_columns.h"
#include "types/units.h"

namespace lakesift {
namespace {

class ErrorDetail final : public arrow::StatusDetail {
 public:
  explicit ErrorDetail(ErrorKind kind) : kind_(kind) {}

  const char* type_id() const override { return "lakesift::Error"; }
  std::string ToString() const override { return type_id(); }
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

arrow::TimeUnit::type UnitOf(const DataType& type) {
  if (type.precision <= 3) return arrow::TimeUnit::MILLI;
  return type.precision <= 6 ? arrow::TimeUnit::MICRO : arrow::TimeUnit::NANO;
}

}  // namespace

void ThrowIfFailed(const arrow::Status& status, ErrorKind kind, std::string_view subject) {
  if (status.ok()) return;
  if (const auto* detail = dynamic_cast<const ErrorDetail*>(status.detail().get())) {
    throw Error(detail->kind(), status.message());
  }
  if (status.IsOutOfMemory() || ReportsFailedAllocation(status.message())) throw std::bad_alloc();
  throw Error(kind, fmt::format("{}: {}", subject, status.message()));
}

arrow::Status ToStatus(const Error& error) {
  arrow::StatusCode code = arrow::StatusCode::IOError;
  if (error.kind() == ErrorKind::kInvalidArgument) code = arrow::StatusCode::Invalid;
  if (error.kind() == ErrorKind::kUnsupported) code = arrow::StatusCode::NotImplemented;
  if (error.kind() == ErrorKind::kCancelled) code = arrow::StatusCode::Cancelled;
  return {code, error.what(), std::make_shared<ErrorDetail>(error.kind())};
}

std::shared_ptr<arrow::DataType> ToArrowType(const DataType& type) {
  if (type.kind != TypeKind::kBlob && HoldsBlobs(type))
    throw Unsupported("lakesift cannot read {} values", type.ToString());
  const auto child = [&](std::size_t i) { return ToArrowType(type.children.at(i).type); };
  switch (type.kind) {
    case TypeKind::kBoolean:
      return arrow::boolean();
    case TypeKind::kTinyInt:
      return arrow::int8();
    case TypeKind::kSmallInt:
      return arrow::int16();
    case TypeKind::kInt:
      return arrow::int32();
    case TypeKind::kBigInt:
      return arrow::int64();
    case TypeKind::kFloat:
      return arrow::float32();
    case TypeKind::kDouble:
      return arrow::float64();
    case TypeKind::kDecimal:
      return ValueOrThrow(arrow::Decimal128Type::Make(type.precision, type.scale),
                          ErrorKind::kUnsupported, "DECIMAL");
    case TypeKind::kString:
      return arrow::utf8();
    case TypeKind::kBinary:
      return arrow::binary();
    case TypeKind::kDate:
      return arrow::date32();
    case TypeKind::kTime:
      return arrow::time32(arrow::TimeUnit::MILLI);
    case TypeKind::kTimestamp:
      return arrow::timestamp(UnitOf(type));
    case TypeKind::kZonedTimestamp:
      return arrow::timestamp(UnitOf(type), "UTC");
    case TypeKind::kArray:
    case TypeKind::kVector:
      return arrow::list(child(0));
    case TypeKind::kMap:
      return arrow::map(child(0), child(1));
    case TypeKind::kMultiset:
      return arrow::map(child(0), arrow::int32());
    case TypeKind::kRow: {
      arrow::FieldVector fields;
      for (const Field& field : type.children)
        fields.push_back(arrow::field(field.name, ToArrowType(field.type)));
      return arrow::struct_(fields);
    }
    case TypeKind::kBlob:
      return arrow::large_binary();
    case TypeKind::kOther:
      break;
  }
  throw Unsupported("lakesift cannot read {} values", type.ToString());
}

std::shared_ptr<arrow::Field> ToArrowField(const Field& field) {
  try {
    return arrow::field(field.name, ToArrowType(field.type), field.type.nullable);
  } catch (const Error& error) {
    throw Error(error.kind(), fmt::format("column \"{}\": {}", field.name, error.what()));
  }
}

Value ValueAt(const arrow::Array& array, std::int64_t index, const DataType& type) {
  LAKESIFT_CHECK(type.is_scalar());
  if (array.IsNull(index)) return {};
  if (type.kind == TypeKind::kBoolean) {
    return Int128{static_cast<const arrow::BooleanArray&>(array).Value(index) ? 1 : 0};
  }
  if (IsBytes(type)) {
    return static_cast<const arrow::BinaryArray&>(array).GetString(index);
  }
  return WithStorageType(type.kind, [&]<typename T>(T stored) -> Value {
    std::memcpy(&stored, array.data()->buffers[1]->data() + (array.offset() + index) * sizeof(T),
                sizeof(T));
    if constexpr (std::is_floating_point_v<T>) {
      return double{stored};
    } else {
      return Int128{stored} * NanosPerUnit(type);
    }
  });
}

}  // namespace lakesift
