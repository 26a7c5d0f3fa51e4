#include "expr/expression.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/compute/exec.h>
#include <arrow/scalar.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/util/config.h>
#if ARROW_VERSION_MAJOR >= 21
#include <arrow/compute/initialize.h>
#endif

#include <algorithm>
#include <utility>

#include "base/ascii.h"
#include "base/errors.h"
#include "base/row_set.h"
#include "expr/bit_words.h"
#include "types/arrow_types.h"
#include "types/nested_columns.h"
#include "types/units.h"

namespace lakesift {
namespace {

// Bounds the work for one row, which nested conditions would otherwise double at each level.
constexpr std::size_t kMaxSteps = 100'000;

ArrayPtr WithType(const ArrayPtr& array, ArrowTypePtr type) {
  const std::shared_ptr<arrow::ArrayData> data = array->data()->Copy();
  data->type = std::move(type);
  return arrow::MakeArray(data);
}

ArrayPtr WithoutZone(const ArrayPtr& array) {
  if (array->type_id() != arrow::Type::TIMESTAMP) return array;
  return WithType(
      array, arrow::timestamp(static_cast<const arrow::TimestampType&>(*array->type()).unit()));
}

// Arrow's kernels skip NULL rows, so this keeps the rows outside the mask from failing.
ArrayPtr NullOutside(const RowMask& mask, const ArrayPtr& array) {
  if (CountBits(mask) == array->length()) return array;
  const std::shared_ptr<arrow::ArrayData> data = array->data()->Copy();
  const auto* wanted = reinterpret_cast<const std::uint8_t*>(mask.data());
  const bool has_nulls = data->MayHaveNulls();
  data->buffers[0] = CheckArrow(arrow::internal::BitmapAnd(
      KernelPool(), wanted, 0, has_nulls ? array->null_bitmap_data() : wanted,
      has_nulls ? data->offset : 0, data->length, data->offset));
  data->null_count = arrow::kUnknownNullCount;
  return arrow::MakeArray(data);
}

template <typename Builder, typename T>
void AppendAs(arrow::ArrayBuilder& builder, T value) {
  CheckArrow(static_cast<Builder&>(builder).Append(static_cast<Builder::value_type>(value)));
}

void AppendInteger(arrow::ArrayBuilder& builder, Int128 integer, TypeKind kind) {
  if (kind == TypeKind::kDecimal) {
    return CheckArrow(static_cast<arrow::Decimal128Builder&>(builder).Append(arrow::Decimal128(
        static_cast<std::int64_t>(integer >> 64), static_cast<std::uint64_t>(integer))));
  }
  if (integer > MaxStoredInteger(kind) || integer < ~MaxStoredInteger(kind)) {
    throw ExpressionError("overflow");
  }
  if (kind == TypeKind::kBoolean) return AppendAs<arrow::BooleanBuilder>(builder, integer);
  if (kind == TypeKind::kDate) return AppendAs<arrow::Date32Builder>(builder, integer);
  if (IsTimestamp(kind)) return AppendAs<arrow::TimestampBuilder>(builder, integer);
  // Far slower, but the other types are mostly those of constants.
  const auto scalar = arrow::MakeScalar(builder.type(), static_cast<std::int64_t>(integer));
  CheckArrow(builder.AppendScalar(*CheckArrow(scalar)));
}

// `builder` has the ComputedType of `type`.
void Append(arrow::ArrayBuilder& builder, const Value& value, const DataType& type) {
  if (IsNull(value)) return CheckArrow(builder.AppendNull());
  if (const auto* text = std::get_if<std::string>(&value)) {
    return CheckArrow(static_cast<arrow::BinaryBuilder&>(builder).Append(*text));
  }
  if (const auto* real = std::get_if<double>(&value)) {
    if (type.kind == TypeKind::kFloat) return AppendAs<arrow::FloatBuilder>(builder, *real);
    return AppendAs<arrow::DoubleBuilder>(builder, *real);
  }
  AppendInteger(builder, std::get<Int128>(value) / NanosPerUnit(type), type.kind);
}

Expression ConstantOf(const ArrayPtr& one_row, DataType type) {
  Computation computation{.constant = one_row, .scalar = CheckArrow(one_row->GetScalar(0))};
  computation.run = [scalar = computation.scalar](const RowBatch& batch, const RowMask& mask) {
    return NullOutside(mask,
                       CheckArrow(arrow::MakeArrayFromScalar(*scalar, batch.size, KernelPool())));
  };
  return {std::move(type), std::make_shared<const Computation>(std::move(computation))};
}

arrow::Datum RunArgument(const Expression& argument, const RowBatch& batch, const RowMask& mask) {
  if (argument.is_constant()) return argument.computation->scalar;
  return argument.computation->run(batch, mask);
}

}  // namespace

RowMask AllRows(std::int64_t count) {
  RowMask mask(WordsFor(count), ~std::uint64_t{0});
  ClearBitsPast(static_cast<std::size_t>(count), mask);
  return mask;
}

void Computation::Include(const Computation& part) {
  steps += part.steps;
  if (steps > kMaxSteps) throw ExpressionError("it exceeds the limit of 100,000 steps");
  for (const Field& field : part.columns) {
    const auto is_same = [&](const Field& other) { return IsSameColumn(field, other); };
    if (std::ranges::none_of(columns, is_same)) columns.push_back(field);
  }
}

Value Expression::ConstantValue() const { return ValueAt(*computation->constant, 0, type); }

ArrowTypePtr ComputedType(const DataType& type) {
  if (type.kind != TypeKind::kZonedTimestamp) return ToArrowType(type);
  return ToArrowType({.kind = TypeKind::kTimestamp, .precision = type.precision});
}

Expression ColumnValue(const Field& field, SourceType source_type) {
  Computation computation{.columns = {field}};
  computation.run = [field](const RowBatch& batch, const RowMask& mask) {
    return NullOutside(mask, WithoutZone(batch.column(field)));
  };
  return {field.type, std::make_shared<const Computation>(std::move(computation)), source_type};
}

Expression Constant(const Value& value, const DataType& type) {
  const auto builder = CheckArrow(arrow::MakeBuilder(ComputedType(type), KernelPool()));
  Append(*builder, value, type);
  return ConstantOf(CheckArrow(builder->Finish()), type);
}

Expression ListConstant(std::span<const Value> elements, const DataType& type) {
  const auto builder = CheckArrow(arrow::MakeBuilder(ComputedType(type), KernelPool()));
  auto& list = static_cast<arrow::ListBuilder&>(*builder);
  CheckArrow(list.Append());
  for (const Value& element : elements) {
    Append(*list.value_builder(), element, type.children.front().type);
  }
  return ConstantOf(CheckArrow(builder->Finish()), type);
}

Expression Call(DataType type, std::vector<Expression> arguments, Kernel kernel) {
  if (std::ranges::all_of(arguments, &Expression::is_constant)) {
    std::vector<arrow::Datum> values;
    for (const Expression& argument : arguments)
      values.emplace_back(argument.computation->constant);
    return ConstantOf(WithoutZone(kernel(values).make_array()), std::move(type));
  }
  Computation computation;
  for (const Expression& argument : arguments) computation.Include(*argument.computation);
  computation.run = [arguments = std::move(arguments), kernel = std::move(kernel)](
                        const RowBatch& batch, const RowMask& mask) {
    std::vector<arrow::Datum> values;
    for (const Expression& argument : arguments)
      values.push_back(RunArgument(argument, batch, mask));
    return WithoutZone(kernel(values).make_array());
  };
  return {std::move(type), std::make_shared<const Computation>(std::move(computation))};
}

Expression CallArrow(DataType type, std::string function, std::vector<Expression> arguments,
                     std::shared_ptr<const arrow::compute::FunctionOptions> options) {
  return Call(std::move(type), std::move(arguments),
              [function = std::move(function), options = std::move(options)](const auto& values) {
                return RunArrow(function, values, options.get());
              });
}

Expression MapRows(DataType type, std::vector<Expression> arguments,
                   std::function<Value(std::span<const Value>)> map) {
  std::vector<DataType> types;
  for (const Expression& argument : arguments) types.push_back(argument.type);
  Kernel kernel = [type, types, map = std::move(map)](const std::vector<arrow::Datum>& values) {
    std::vector<ValueReader> readers;
    for (std::size_t i = 0; i < values.size(); ++i) readers.emplace_back(values[i], types[i]);
    const std::int64_t rows = std::ranges::find_if(values, &arrow::Datum::is_array)->length();
    const auto builder = CheckArrow(arrow::MakeBuilder(ComputedType(type), KernelPool()));
    std::vector<Value> row_values(values.size());
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::size_t i = 0; i < readers.size(); ++i) row_values[i] = readers[i][row];
      Append(*builder, std::ranges::any_of(row_values, IsNull) ? Value() : map(row_values), type);
    }
    return CheckArrow(builder->Finish());
  };
  return Call(std::move(type), std::move(arguments), std::move(kernel));
}

Expression Reinterpret(Expression value, DataType type, ArrowTypePtr as) {
  if (as == nullptr) as = ComputedType(type);
  return Call(std::move(type), {std::move(value)},
              [as](const auto& values) { return WithType(values[0].make_array(), as); });
}

Expression FirstNotNull(std::vector<Expression> arguments) {
  Expression some = arguments.front();
  std::erase_if(arguments, [](const Expression& argument) {
    return argument.is_constant() && !argument.computation->scalar->is_valid;
  });
  if (arguments.empty()) return some;
  if (arguments.size() == 1 || arguments.front().is_constant()) return arguments.front();
  Computation computation;
  for (const Expression& argument : arguments) computation.Include(*argument.computation);
  computation.run = [arguments = std::move(arguments)](const RowBatch& batch, const RowMask& mask) {
    ArrayPtr result = arguments.front().computation->run(batch, mask);
    RowMask missing = mask;
    for (const Expression& next : std::span(arguments).subspan(1)) {
      KeepPassing(missing, [&](std::size_t row) { return result->IsNull(row); });
      if (CountBits(missing) == 0) break;
      result = RunArrow("coalesce", {result, RunArgument(next, batch, missing)}).make_array();
    }
    return NullOutside(mask, result);
  };
  return {some.type, std::make_shared<const Computation>(std::move(computation))};
}

arrow::MemoryPool* KernelPool() { return arrow::system_memory_pool(); }

arrow::Datum RunArrow(const std::string& function, const std::vector<arrow::Datum>& arguments,
                      const arrow::compute::FunctionOptions* options) {
#if ARROW_VERSION_MAJOR >= 21
  // Arrow registers its kernels only once, even if pyarrow shares the library and has asked too.
  static const arrow::Status kRegistered = arrow::compute::Initialize();
  ThrowIfFailed(kRegistered, ErrorKind::kInternal, "Arrow's kernels");
#endif
  arrow::compute::ExecContext context(KernelPool());
  context.set_use_threads(false);
  return CheckArrow(arrow::compute::CallFunction(function, arguments, options, &context));
}

void CheckArrow(const arrow::Status& status) {
  if (!status.IsInvalid() && !status.IsCapacityError()) {
    return ThrowIfFailed(status, ErrorKind::kInternal, "a filter's expression");
  }
  std::string cause = status.message();
  if (!cause.empty()) cause.front() = ToLower(cause.front());
  if (cause == "divide by zero") cause = "division by zero";
  if (cause.ends_with(": overflow")) cause = "overflow";
  // Arrow's casts each have their own words for a value that is too large.
  for (const std::string_view sign : {"not in range", "out of bounds", "does not fit",
                                      "was truncated", "would cause data loss"}) {
    if (!cause.starts_with("failed to parse") && cause.find(sign) != std::string::npos) {
      throw ExpressionError("overflow: " + cause);
    }
  }
  throw ExpressionError(cause);
}

ValueReader::ValueReader(const arrow::Datum& values, const DataType& type)
    : array_(values.is_scalar()
                 ? CheckArrow(arrow::MakeArrayFromScalar(*values.scalar(), 1, KernelPool()))
                 : values.make_array()),
      type_(&type),
      is_constant_(values.is_scalar()) {}

Value ValueReader::operator[](std::int64_t row) const {
  return ValueAt(*array_, is_constant_ ? 0 : row, *type_);
}

}  // namespace lakesift
