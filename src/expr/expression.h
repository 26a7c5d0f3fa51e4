// A typed value that is computed from a row's columns, a batch at a time, by Arrow's kernels.
#pragma once

#include <arrow/compute/type_fwd.h>
#include <arrow/datum.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "types/schema.h"
#include "types/source_types.h"
#include "types/value.h"

namespace lakesift {

// A wrong type, an overflow or the like. Whoever catches it names the expression.
class ExpressionError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

using ArrayPtr = std::shared_ptr<arrow::Array>;
using ArrowTypePtr = std::shared_ptr<arrow::DataType>;

// Some rows, of which there is at least one.
struct RowBatch {
  std::int64_t size = 0;
  std::function<ArrayPtr(const Field&)> column;  // In the field's ToArrowType.
};

// One bit for each row of a batch. The bits past the last row are zero.
using RowMask = std::vector<std::uint64_t>;

RowMask AllRows(std::int64_t count);

// What computes an expression. Copies of the expression share it.
struct Computation {
  // The rows outside the mask come out NULL, and cannot fail.
  std::function<ArrayPtr(const RowBatch&, const RowMask&)> run;
  std::vector<Field> columns;  // Those that it reads, each once.
  std::size_t steps = 1;       // A part that is used twice counts twice.
  // Both are null unless it is a constant. The array has one row.
  ArrayPtr constant;
  std::shared_ptr<arrow::Scalar> scalar;

  // Adds the columns and steps of a part. Throws if the steps exceed their limit.
  void Include(const Computation& part);
};

// Every function that builds one folds constants, and throws ExpressionError.
struct Expression {
  DataType type;
  std::shared_ptr<const Computation> computation;
  SourceType source_type = SourceType::kNone;
  // A DECIMAL that stems from a literal such as 0.5. It becomes a DOUBLE rather than lose digits.
  bool from_fraction = false;
  // An interval is held as a timestamp, that long after 1970, and a constant number of months.
  bool is_interval = false;
  std::int64_t months = 0;

  bool is_constant() const { return computation->constant != nullptr; }
  Value ConstantValue() const;
  // For errors.
  std::string TypeName() const { return is_interval ? "INTERVAL" : type.ToString(); }
};

// ToArrowType, but a timestamp has no zone, since Arrow would look for a database of zones.
ArrowTypePtr ComputedType(const DataType& type);

Expression ColumnValue(const Field& field, SourceType source_type);
// `value` fits `type`, which is scalar unless the value is NULL.
Expression Constant(const Value& value, const DataType& type);
// `type` is an ARRAY of a scalar type, which the elements fit.
Expression ListConstant(std::span<const Value> elements, const DataType& type);

// It gets at least one array, and constants as scalars. It gives NULL for a NULL argument.
using Kernel = std::function<arrow::Datum(const std::vector<arrow::Datum>&)>;

Expression Call(DataType type, std::vector<Expression> arguments, Kernel kernel);
Expression CallArrow(DataType type, std::string function, std::vector<Expression> arguments,
                     std::shared_ptr<const arrow::compute::FunctionOptions> options = nullptr);
// For what Arrow has no kernel for. `map` sees the rows in which no argument is NULL.
Expression MapRows(DataType type, std::vector<Expression> arguments,
                   std::function<Value(std::span<const Value>)> map);
// The same bytes as another type of their width: by default the ComputedType of `type`.
Expression Reinterpret(Expression value, DataType type, ArrowTypePtr as = nullptr);
// The first argument that is not NULL. They have one type. A later one is computed only for the
// rows that need it.
Expression FirstNotNull(std::vector<Expression> arguments);

// For kernels.
arrow::MemoryPool* KernelPool();
arrow::Datum RunArrow(const std::string& function, const std::vector<arrow::Datum>& arguments,
                      const arrow::compute::FunctionOptions* options = nullptr);
void CheckArrow(const arrow::Status& status);

template <typename T>
T CheckArrow(arrow::Result<T> result) {
  CheckArrow(result.status());
  return std::move(result).ValueUnsafe();
}

// Reads a kernel's argument, of a scalar type, row by row.
class ValueReader {
 public:
  ValueReader(const arrow::Datum& values, const DataType& type);

  Value operator[](std::int64_t row) const;

 private:
  ArrayPtr array_;
  const DataType* type_;
  bool is_constant_;
};

}  // namespace lakesift
