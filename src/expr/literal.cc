#include "expr/literal.h"

#include <arrow/util/float16.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/errors.h"
#include "base/text.h"
#include "base/utf8.h"
#include "expr/casts.h"
#include "expr/expression_leaf.h"
#include "expr/intervals.h"
#include "expr/lexer.h"
#include "types/units.h"
#include "types/uuid.h"

namespace lakesift {
namespace {

std::optional<Placement> PlaceMoment(const std::optional<Moment>& moment, std::int64_t unit) {
  if (!moment) return std::nullopt;
  const Int128 floor = FloorDivide(moment->nanos, unit);
  return Placement{floor, floor * unit == moment->nanos && moment->finer_digits.empty()};
}

// A DOUBLE is not rounded to meet a FLOAT, as a literal is.
Placement PlaceAmongFloats(double number) {
  auto floor = static_cast<float>(number);
  if (floor > number) floor = std::nextafter(floor, -std::numeric_limits<float>::infinity());
  return {double{floor}, CompareDoubles(floor, number) == 0};
}

// A plain string column may hold a UUID in either letter case, with or without hyphens.
Placement PlaceUuidSpellings(std::string_view bytes) {
  const std::string lower = UuidText(bytes);
  std::string upper = lower;
  for (char& c : upper) c = c >= 'a' ? static_cast<char>(c - 'a' + 'A') : c;
  Placement placement{.floor = lower, .aliases = {upper}};
  for (std::string digits : {lower, upper}) {
    std::erase(digits, '-');
    placement.aliases.emplace_back(std::move(digits));
  }
  return placement;
}

// Lenient, because a binary column accepts any text: a spelling of a UUID that was not recognised
// would silently match no row.
std::optional<std::string> ParsePaddedUuid(std::string_view text) {
  constexpr std::string_view kUrn = "urn:uuid:";
  text = Trim(text);
  if (EqualsIgnoreCase(text.substr(0, kUrn.size()), kUrn)) text.remove_prefix(kUrn.size());
  return ParseUuid(text);
}

// A column imported from float16 or float32 holds 0.1 as that type rounded it, while rows appended
// later may hold it at full precision. The literal must match both.
void AddNarrowedAlias(Placement& placement, SourceType source_type) {
  const auto* number = std::get_if<double>(&placement.floor);
  if (number == nullptr || !placement.exact) return;
  double narrowed = *number;
  if (source_type == SourceType::kFloat32) narrowed = static_cast<float>(*number);
  if (source_type == SourceType::kFloat16) {
    narrowed = arrow::util::Float16::FromDouble(*number).ToDouble();
  }
  if (std::isfinite(narrowed) && narrowed != *number) placement.aliases.emplace_back(narrowed);
}

}  // namespace

ExactNumber ExactNumberOf(const Value& value, const DataType& type) {
  const auto* real = std::get_if<double>(&value);
  if (real == nullptr) return *ExactNumber::Parse(ToSqlLiteral(value, type));
  if (type.kind == TypeKind::kFloat && std::isfinite(*real) && std::trunc(*real) != *real) {
    return *ExactNumber::Parse(fmt::format("{}", static_cast<float>(*real)));
  }
  return ExactNumber::FromDouble(*real);
}

Literal::Literal(std::string_view sql, const SyntaxNode& literal)
    : sql_(sql), offset_(literal.offset) {
  const std::string_view text = literal.text;
  switch (literal.kind) {
    case Kind::kBoolean:
      Set(Kind::kBoolean, EqualsIgnoreCase(text, "true"));
      break;
    case Kind::kNumber:
      SetNumber(text, NumberForm::kInteger);
      if (text.find('.') != std::string_view::npos) form_ = NumberForm::kFraction;
      if (text.find_first_of("eE") != std::string_view::npos) form_ = NumberForm::kScientific;
      if (literal.negated) std::get<ExactNumber>(value_).Negate();
      break;
    case Kind::kString:
      Set(Kind::kString, Unquote(text));
      break;
    case Kind::kBinary: {
      std::optional<std::string> bytes = DecodeHex(Unquote(text));
      if (!bytes) throw Fail("a binary literal takes pairs of hexadecimal digits");
      Set(Kind::kBinary, *std::move(bytes));
      break;
    }
    case Kind::kDate:
    case Kind::kTime:
    case Kind::kTimestamp:
      Set(literal.kind, RequireMoment(literal.kind, Unquote(text)));
      break;
    default:
      LAKESIFT_CHECK(literal.kind == Kind::kNull);
  }
}

Literal::Literal(std::string_view sql, std::uint32_t offset, const Expression& constant)
    : sql_(sql), offset_(offset) {
  const Value value = constant.ConstantValue();
  const DataType& type = constant.type;
  if (IsNull(value)) return;
  if (type.is_floating()) {
    Set(Kind::kNumber, std::get<double>(value));
    form_ = type.kind == TypeKind::kFloat ? NumberForm::kFloat : NumberForm::kDouble;
  } else if (IsExactNumber(type)) {
    Set(Kind::kNumber, ExactNumberOf(value, type));
  } else if (IsBytes(type)) {
    Set(type.kind == TypeKind::kString ? Kind::kString : Kind::kBinary,
        std::get<std::string>(value));
  } else if (type.kind == TypeKind::kBoolean) {
    Set(Kind::kBoolean, std::get<Int128>(value) != 0);
  } else if (type.kind == TypeKind::kDate) {
    Set(Kind::kDate, Moment{std::get<Int128>(value) * kNanosPerDay});
  } else if (type.kind == TypeKind::kTime) {
    Set(Kind::kTime, Moment{std::get<Int128>(value) * kNanosPerMilli});
  } else {
    Set(Kind::kTimestamp, Moment{std::get<Int128>(value)});
  }
}

void Literal::SetNumber(std::string_view text, NumberForm form) {
  std::optional<ExactNumber> number = ExactNumber::Parse(text);
  if (!number) throw Fail("the decimal parameter is not a number");
  Set(Kind::kNumber, *std::move(number));
  form_ = form;
}

void Literal::SetFromParameter(bool truth) { Set(Kind::kBoolean, truth); }

void Literal::SetFromParameter(std::int64_t integer) {
  SetNumber(std::to_string(integer), NumberForm::kInteger);
}

void Literal::SetFromParameter(double real) { Set(Kind::kNumber, real); }

void Literal::SetFromParameter(const std::string& text) {
  if (!IsValidUtf8(text)) throw Fail("the string parameter is not valid UTF-8");
  Set(Kind::kString, text);
}

void Literal::SetFromParameter(const Decimal& decimal) {
  SetNumber(decimal.text, NumberForm::kDecimal);
}

void Literal::SetFromParameter(const Bytes& bytes) { Set(Kind::kBinary, bytes.data); }

void Literal::SetFromParameter(Date date) {
  Set(Kind::kDate, Moment{Int128{date.days_since_epoch} * kNanosPerDay});
}

void Literal::SetFromParameter(Time time) {
  if (time.nanos_of_day < 0 || time.nanos_of_day >= kNanosPerDay) {
    throw Fail("the time parameter is outside the day");
  }
  Set(Kind::kTime, Moment{time.nanos_of_day});
}

void Literal::SetFromParameter(Timestamp instant) {
  Set(Kind::kTimestamp, Moment{Int128{instant.seconds} * kNanosPerSecond + instant.nanos});
}

void Literal::SetFromParameter(const ParameterList& /*list*/) const {
  throw Fail("expected one value, but found a list");
}

Error Literal::Fail(std::string_view cause) const { return FilterError(sql_, offset_, cause); }

std::string_view Literal::Description() const {
  constexpr std::array<std::string_view, 8> kNames = {"NULL",     "a boolean",   "a number",
                                                      "a string", "binary data", "a date",
                                                      "a time",   "a timestamp"};
  return kNames[static_cast<std::size_t>(kind_)];
}

bool Literal::AsBoolean() const {
  if (kind_ != Kind::kBoolean) {
    throw Fail(fmt::format("expected a condition, but found {}", Description()));
  }
  return std::get<bool>(value_);
}

const std::string& Literal::AsString() const {
  if (kind_ != Kind::kString) {
    throw Fail(fmt::format("expected a string, but found {}", Description()));
  }
  return std::get<std::string>(value_);
}

Moment Literal::RequireMoment(Kind kind, std::string_view text) const {
  MomentForm form = MomentForm::kTimestamp;
  if (kind != Kind::kTimestamp) form = kind == Kind::kDate ? MomentForm::kDate : MomentForm::kTime;
  if (std::optional<Moment> moment = ParseMoment(text, form)) return *std::move(moment);
  if (kind == Kind::kDate) throw Fail("not a valid date (YYYY-MM-DD)");
  if (kind == Kind::kTime) throw Fail("not a valid time (HH:MM:SS.fff)");
  throw Fail("not a valid date or timestamp (YYYY-MM-DD HH:MM:SS.fff+HH:MM)");
}

std::optional<ExactNumber> Literal::ToNumber() const {
  if (const auto* number = std::get_if<ExactNumber>(&value_)) return *number;
  if (const auto* number = std::get_if<double>(&value_)) {
    return ExactNumberOf(*number,
                         {form_ == NumberForm::kFloat ? TypeKind::kFloat : TypeKind::kDouble});
  }
  return std::nullopt;
}

std::optional<double> Literal::ToFloating(TypeKind kind) const {
  const bool single = kind == TypeKind::kFloat;
  if (const auto* number = std::get_if<double>(&value_)) {
    return single ? static_cast<float>(*number) : *number;
  }
  // SQL has no literal for NaN or infinity but a string.
  const bool is_string = kind_ == Kind::kString;
  const std::optional<ExactNumber> number = is_string ? ExactNumber::Parse(AsString()) : ToNumber();
  if (!number || (is_string && number->is_finite())) return std::nullopt;
  return single ? number->ToFloat() : number->ToDouble();
}

std::optional<Moment> Literal::ToMoment(bool time_of_day) const {
  if (kind_ == Kind::kString) {
    return RequireMoment(time_of_day ? Kind::kTime : Kind::kTimestamp, AsString());
  }
  const auto* moment = std::get_if<Moment>(&value_);
  if (moment == nullptr || (kind_ == Kind::kTime) != time_of_day) return std::nullopt;
  return *moment;
}

std::optional<Placement> Literal::TryPlace(const DataType& type) const {
  switch (type.kind) {
    case TypeKind::kBoolean:
      if (kind_ != Kind::kBoolean) return std::nullopt;
      return Placement{Int128{AsBoolean() ? 1 : 0}};
    case TypeKind::kTinyInt:
    case TypeKind::kSmallInt:
    case TypeKind::kInt:
    case TypeKind::kBigInt:
    case TypeKind::kDecimal: {
      const std::optional<ExactNumber> number = ToNumber();
      if (!number) return std::nullopt;
      const ExactNumber::Floor floor = number->ScaledFloor(type.scale);
      return Placement{floor.value, floor.exact};
    }
    case TypeKind::kFloat:
    case TypeKind::kDouble: {
      if (type.kind == TypeKind::kFloat && form_ == NumberForm::kDouble) {
        return PlaceAmongFloats(std::get<double>(value_));
      }
      const std::optional<double> number = ToFloating(type.kind);
      if (!number) return std::nullopt;
      return Placement{*number};
    }
    case TypeKind::kString:
    case TypeKind::kBinary:
      if (kind_ == Kind::kString || (kind_ == Kind::kBinary && type.kind == TypeKind::kBinary)) {
        return Placement{std::get<std::string>(value_)};
      }
      return std::nullopt;
    case TypeKind::kDate:
      return PlaceMoment(ToMoment(/*time_of_day=*/false), kNanosPerDay);
    case TypeKind::kTime:
      return PlaceMoment(ToMoment(/*time_of_day=*/true), kNanosPerMilli);
    case TypeKind::kTimestamp:
    case TypeKind::kZonedTimestamp:
      return PlaceMoment(ToMoment(/*time_of_day=*/false), 1);
    default:
      return std::nullopt;
  }
}

std::optional<Placement> Literal::PlaceUuid(const Comparand& comparand) const {
  const auto* value = std::get_if<std::string>(&value_);
  const DataType& type = comparand.type;
  if (value == nullptr) return std::nullopt;
  const bool holds_uuids = comparand.source_type == SourceType::kUuid;
  if (kind_ == Kind::kBinary) {
    if (type.kind != TypeKind::kString || value->size() != kUuidBytes) return std::nullopt;
    if (holds_uuids) return Placement{UuidText(*value)};
    return comparand.by_order ? std::nullopt : std::optional(PlaceUuidSpellings(*value));
  }
  if (type.kind == TypeKind::kString && holds_uuids) {
    if (const auto bytes = ParseUuid(*value)) return Placement{UuidText(*bytes)};
    if (comparand.by_order) return std::nullopt;
    throw Fail(fmt::format("{} holds UUIDs, but this is not one", DescribeField(comparand.column)));
  }
  const auto bytes = type.kind == TypeKind::kBinary ? ParsePaddedUuid(*value) : std::nullopt;
  if (!bytes) return std::nullopt;
  if (type.length > 0 && type.length < std::ssize(*value)) return Placement{*bytes};
  if (!comparand.by_order) return Placement{.floor = *bytes, .aliases = {*value}};
  throw Fail(
      fmt::format("{} is binary, and could hold this UUID as text or as 16 bytes, which sort "
                  "differently; for the bytes write {}",
                  DescribeField(comparand.column), ToSqlLiteral(*bytes, type)));
}

Placement Literal::Place(const Comparand& comparand) const {
  std::optional<Placement> placement = PlaceUuid(comparand);
  if (!placement) placement = TryPlace(comparand.type);
  if (!placement) {
    throw Fail(fmt::format("cannot compare {} of type {} with {}", DescribeField(comparand.column),
                           comparand.column.type.ToString(), Description()));
  }
  AddNarrowedAlias(*placement, comparand.source_type);
  return *std::move(placement);
}

std::partial_ordering Literal::CompareWith(const Literal& other) const {
  if (std::holds_alternative<Moment>(value_) || std::holds_alternative<Moment>(other.value_)) {
    const bool time_of_day = kind_ == Kind::kTime || other.kind_ == Kind::kTime;
    const std::optional<Moment> a = ToMoment(time_of_day);
    const std::optional<Moment> b = other.ToMoment(time_of_day);
    if (a && b) return *a <=> *b;
  } else if (kind_ == other.kind_) {
    if (kind_ == Kind::kBoolean) return AsBoolean() <=> other.AsBoolean();
    if (kind_ != Kind::kNumber) {
      return std::get<std::string>(value_) <=> std::get<std::string>(other.value_);
    }
    const std::partial_ordering order =
        ToNumber().value_or(ExactNumber()) <=> other.ToNumber().value_or(ExactNumber());
    if (order != std::partial_ordering::unordered) return order;
    throw other.Fail("cannot compare two numbers whose exponents exceed the limit of 10^17");
  }
  throw other.Fail(fmt::format("cannot compare {} with {}", Description(), other.Description()));
}

Expression Literal::NumberExpression() const {
  const ExactNumber number = *ToNumber();
  const auto digits = std::ssize(number.significant_digits());
  const std::int64_t whole_digits = digits == 0 ? 1 : std::max<std::int64_t>(number.magnitude(), 0);
  const std::int64_t scale =
      digits == 0 ? 0 : std::max<std::int64_t>(digits - number.magnitude(), 0);
  if (!number.is_finite() || form_ == NumberForm::kScientific ||
      whole_digits + scale > kMaxDecimalDigits) {
    return Constant(*ToFloating(TypeKind::kDouble), {TypeKind::kDouble});
  }
  const Int128 unscaled = number.ScaledFloor(static_cast<int>(scale)).value;
  if (form_ == NumberForm::kInteger && unscaled == static_cast<std::int64_t>(unscaled)) {
    return Constant(unscaled, {TypeKind::kBigInt});
  }
  Expression decimal = Constant(
      unscaled, DecimalType(static_cast<int>(whole_digits + scale), static_cast<int>(scale)));
  decimal.from_fraction = form_ == NumberForm::kFraction;
  return decimal;
}

Expression Literal::ToExpression(const Expression* peer) const {
  if (peer != nullptr && peer->type.is_floating()) {
    if (const auto number = ToFloating(peer->type.kind)) return Constant(*number, peer->type);
  }
  Kind kind = kind_;
  if (kind == Kind::kString && peer != nullptr) {
    const auto uuid = peer->source_type == SourceType::kUuid ? ParseUuid(AsString()) : std::nullopt;
    if (uuid) return Constant(UuidText(*uuid), {TypeKind::kString});
    if (peer->type.kind == TypeKind::kTime) kind = Kind::kTime;
    if (IsTimestamp(peer->type.kind)) kind = Kind::kTimestamp;
    if (peer->type.kind == TypeKind::kDate) {
      kind = ParseMoment(AsString(), MomentForm::kDate) ? Kind::kDate : Kind::kTimestamp;
    }
  }
  switch (kind) {
    case Kind::kBoolean:
      return Constant(Int128{AsBoolean() ? 1 : 0}, {TypeKind::kBoolean});
    case Kind::kNumber:
      return NumberExpression();
    case Kind::kDate:
      return Constant(ToMoment(/*time_of_day=*/false)->nanos / kNanosPerDay, {TypeKind::kDate});
    case Kind::kTime:
      return Constant(ToMoment(/*time_of_day=*/true)->nanos / kNanosPerMilli,
                      {.kind = TypeKind::kTime, .precision = 3});
    case Kind::kTimestamp:
      return TimestampConstant(ToMoment(/*time_of_day=*/false)->nanos);
    default:
      return Constant(std::get<std::string>(value_),
                      {kind == Kind::kString ? TypeKind::kString : TypeKind::kBinary});
  }
}

}  // namespace lakesift
