// The filter language's reading of numbers, times and JSON, for engines that evaluate conditions.
#include <arrow/array.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/c/bridge.h>
#include <arrow/scalar.h>
#include <arrow/type.h>
#include <arrow/util/decimal.h>

#include <algorithm>
#include <utility>

#include "api/c_arguments.h"
#include "expr/json_path.h"
#include "expr/literal.h"
#include "types/arrow_types.h"
#include "types/units.h"

namespace lakesift::c {
namespace {

std::shared_ptr<arrow::Field> BorrowField(const ArrowSchema& column) {
  if (column.release == nullptr) throw InvalidArgument("the column's schema was released");
  // Importing releases a schema, and this one stays the caller's.
  ArrowSchema borrowed = column;
  borrowed.release = [](ArrowSchema* self) { self->release = nullptr; };
  return ValueOrThrow(arrow::ImportField(&borrowed), ErrorKind::kInvalidArgument, "the column");
}

// An Arrow type that stores its values as integers.
struct IntegerBacked {
  DataType compares_as;
  Int128 lowest = 0;
  Int128 highest = 0;
  std::int64_t unit = 1;  // How much a Value of `compares_as` grows when the integer grows by 1.
};

IntegerBacked Describe(const arrow::DataType& type) {
  const auto filling_its_bits = [&](TypeKind kind, std::int64_t unit = 1) {
    const Int128 half = Int128{1} << (type.bit_width() - 1);
    return IntegerBacked{{.kind = kind}, -half, half - 1, unit};
  };
  if (arrow::is_signed_integer(type.id())) return filling_its_bits(TypeKind::kBigInt);
  if (type.id() == arrow::Type::DATE32) return filling_its_bits(TypeKind::kDate);
  if (const auto* time = dynamic_cast<const arrow::Time32Type*>(&type);
      time != nullptr && time->unit() == arrow::TimeUnit::MILLI) {
    return filling_its_bits(TypeKind::kTime);
  }
  if (const auto* timestamp = dynamic_cast<const arrow::TimestampType*>(&type)) {
    // Arrow numbers its units from 0, for seconds, and each is a thousandth of the one before.
    const auto per_second = static_cast<std::int64_t>(PowerOfTen(3 * timestamp->unit()));
    return filling_its_bits(TypeKind::kTimestamp, kNanosPerSecond / per_second);
  }
  if (const auto* decimal = dynamic_cast<const arrow::Decimal128Type*>(&type);
      decimal != nullptr && decimal->scale() >= 0) {
    const Int128 highest = PowerOfTen(decimal->precision()) - 1;
    return {
        {.kind = TypeKind::kDecimal, .precision = decimal->precision(), .scale = decimal->scale()},
        -highest,
        highest};
  }
  throw Unsupported("a parameter cannot be converted to {}", type.ToString());
}

Placement Place(Parameter value, const Field& column) {
  // A filter refuses a time outside the day, but other engines have them, such as a leap second.
  Int128 whole_days = 0;
  if (auto* time = std::get_if<Time>(&value)) {
    whole_days = FloorDivide(time->nanos_of_day, kNanosPerDay);
    time->nanos_of_day = static_cast<std::int64_t>(time->nanos_of_day - whole_days * kNanosPerDay);
  }
  const Literal literal("?", 0, value);
  if (literal.is_null()) throw InvalidArgument("a NULL parameter has no value to convert");
  Placement placement = literal.Place({column, column.type});
  std::get<Int128>(placement.floor) += whole_days * (kNanosPerDay / kNanosPerMilli);
  return placement;
}

std::shared_ptr<arrow::Array> ArrayOfOne(std::shared_ptr<arrow::DataType> type, Int128 stored) {
  // On a little-endian machine, the first bytes are the same number in a narrower type.
  std::string bytes(reinterpret_cast<const char*>(&stored), sizeof stored);
  return arrow::MakeArray(arrow::ArrayData::Make(
      std::move(type), 1, {nullptr, arrow::Buffer::FromString(std::move(bytes))}, 0));
}

// Null if no Decimal256 holds the number.
std::shared_ptr<arrow::Scalar> ToDecimal(const ExactNumber& number, bool negative) {
  const std::string& digits = number.significant_digits();
  const std::int64_t whole_digits = std::max<std::int64_t>(number.magnitude(), 0);
  const std::int64_t scale = std::max<std::int64_t>(std::ssize(digits) - number.magnitude(), 0);
  if (whole_digits + scale > arrow::Decimal256Type::kMaxPrecision) return nullptr;
  const auto zeros = static_cast<int>(number.magnitude() + scale - std::ssize(digits));
  const arrow::Decimal256 unscaled = arrow::Decimal256(digits).IncreaseScaleBy(zeros);
  return std::make_shared<arrow::Decimal256Scalar>(
      negative ? arrow::Decimal256(-unscaled) : unscaled,
      arrow::decimal256(static_cast<int>(whole_digits + scale), static_cast<int>(scale)));
}

std::shared_ptr<arrow::Scalar> ReadNumber(std::string_view text) {
  const std::optional<ExactNumber> number = ExactNumber::Parse(text);
  if (!number) throw InvalidArgument("the text is not a number");
  const double rounded = number->ToDouble();
  const std::optional<ExactNumber> printed = ExactNumber::Parse(fmt::format("{}", rounded));
  if (printed && std::is_neq(*printed <=> *number)) {
    if (auto decimal = ToDecimal(*number, rounded < 0)) return decimal;
  }
  return std::make_shared<arrow::DoubleScalar>(rounded);
}

JsonStep ToJsonStep(const Parameter& step) {
  if (const auto* key = std::get_if<std::string>(&step)) return *key;
  const auto* position = std::get_if<std::int64_t>(&step);
  if (position == nullptr || *position < 0) {
    throw InvalidArgument("expected a JSON key, or a position in an array from 0");
  }
  return *position;
}

std::shared_ptr<arrow::Array> ExtractEach(const arrow::StringArray& texts, const JsonStep& step,
                                          bool as_text) {
  ThrowIfFailed(texts.ValidateFull(), ErrorKind::kInvalidArgument, "the texts");
  arrow::StringBuilder values;
  for (const std::optional<std::string_view> text : texts) {
    const auto value = text ? ExtractJson(*text, {&step, 1}, as_text) : std::nullopt;
    ThrowIfFailed(value ? values.Append(*value) : values.AppendNull(), ErrorKind::kInternal,
                  "the JSON values");
  }
  return ValueOrThrow(values.Finish(), ErrorKind::kInternal, "the JSON values");
}

void Export(const arrow::Array& array, ArrowArray* out, ArrowSchema* out_type = nullptr) {
  ThrowIfFailed(arrow::ExportArray(array, out, out_type), ErrorKind::kInternal, "the value");
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): c_api.h names them.
extern "C" {

lakesift_error* lakesift_parameter_convert(const lakesift_parameter* parameter,
                                           const ArrowSchema* column, int32_t* out_order,
                                           ArrowArray* out) {
  return Guard([&] {
    Required(out_order, "out_order");
    Required(out, "out");
    const Parameter value = ToParameter(*Required(parameter, "parameter"));
    const std::shared_ptr<arrow::Field> arrow_field = BorrowField(*Required(column, "column"));
    const IntegerBacked type = Describe(*arrow_field->type());
    const Field field{.name = arrow_field->name(), .type = type.compares_as};

    const Placement placement = Place(value, field);
    const Int128 floor = std::get<Int128>(placement.floor);
    const Int128 stored = std::clamp(FloorDivide(floor, type.unit), type.lowest, type.highest);
    Export(*ArrayOfOne(arrow_field->type(), stored), out);
    if (floor < stored * type.unit) {
      *out_order = -1;
    } else {
      *out_order = floor == stored * type.unit && placement.exact ? 0 : 1;
    }
  });
}

lakesift_error* lakesift_number_from_text(const char* text, size_t size, ArrowSchema* out_type,
                                          ArrowArray* out) {
  return Guard([&] {
    const auto array = ValueOrThrow(arrow::MakeArrayFromScalar(*ReadNumber(ToText(text, size)), 1),
                                    ErrorKind::kInternal, "the number");
    Export(*array, Required(out, "out"), Required(out_type, "out_type"));
  });
}

lakesift_error* lakesift_json_extract(ArrowArray* texts, const lakesift_parameter* step,
                                      bool as_text, ArrowArray* out) {
  return Guard([&] {
    const auto array = ValueOrThrow(arrow::ImportArray(Required(texts, "texts"), arrow::utf8()),
                                    ErrorKind::kInvalidArgument, "the texts");
    const JsonStep key = ToJsonStep(ToParameter(*Required(step, "step")));
    Export(*ExtractEach(arrow::StringArray(array->data()), key, as_text), Required(out, "out"));
  });
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace lakesift::c
