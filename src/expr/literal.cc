#include "expr/literal.h"

#include <arrow/util/float16.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/errors.h"
#include "base/text.h"
#include "base/utf8.h"
#include "expr/lexer.h"
#include "types/date_scanner.h"
#include "types/units.h"
#include "types/uuid.h"

namespace lakesift {
namespace {

void AddSqlTime(TextScanner& in, Moment& moment) {
  const ScannedTime time = ExpectTime(in);
  in.Require(time.is_padded && !time.has_am_pm);
  in.Require(time.fraction_mark == (time.fraction.empty() ? '\0' : '.'));
  moment.nanos += time.nanos;
  moment.finer_digits = time.fraction.substr(std::min(kNanosecondDigits, time.fraction.size()));
  moment.finer_digits.resize(moment.finer_digits.find_last_not_of('0') + 1);
}

std::optional<Placement> PlaceMoment(const std::optional<Moment>& moment, std::int64_t unit) {
  if (!moment) return std::nullopt;
  const Int128 floor = FloorDivide(moment->nanos, unit);
  return Placement{floor, floor * unit == moment->nanos && moment->finer_digits.empty()};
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
  if (number == nullptr) return;
  double narrowed = *number;
  if (source_type == SourceType::kFloat32) narrowed = static_cast<float>(*number);
  if (source_type == SourceType::kFloat16) {
    narrowed = arrow::util::Float16::FromDouble(*number).ToDouble();
  }
  if (std::isfinite(narrowed) && narrowed != *number) placement.aliases.emplace_back(narrowed);
}

}  // namespace

Literal::Literal(std::string_view sql, const Operand& operand, std::span<const Parameter> params)
    : sql_(sql), offset_(operand.offset) {
  if (operand.kind == Kind::kParameter) {
    SetFromParameter(params[operand.parameter]);
  } else {
    SetFromText(operand);
  }
}

void Literal::SetFromText(const Operand& operand) {
  switch (operand.kind) {
    case Kind::kBoolean:
      return Set(Kind::kBoolean, EqualsIgnoreCase(operand.text, "true"));
    case Kind::kNumber: {
      std::optional<ExactNumber> number = ExactNumber::Parse(operand.text);
      LAKESIFT_CHECK(number.has_value());
      if (operand.negative) number->Negate();
      return Set(Kind::kNumber, *std::move(number));
    }
    case Kind::kString:
      return Set(Kind::kString, Unquote(operand.text));
    case Kind::kBinary: {
      std::optional<std::string> bytes = DecodeHex(Unquote(operand.text));
      if (!bytes) throw Fail("a binary literal takes pairs of hexadecimal digits");
      return Set(Kind::kBinary, *std::move(bytes));
    }
    case Kind::kDate:
    case Kind::kTime:
    case Kind::kTimestamp:
      return Set(operand.kind, ParseMoment(operand.kind, Unquote(operand.text)));
    default:
      LAKESIFT_CHECK(operand.kind == Kind::kNull);
  }
}

void Literal::SetFromParameter(const Parameter& parameter) {
  const auto set_number = [&](std::string_view text) {
    std::optional<ExactNumber> number = ExactNumber::Parse(text);
    if (!number) throw Fail("the decimal parameter is not a number");
    Set(Kind::kNumber, *std::move(number));
  };
  if (const auto* boolean = std::get_if<bool>(&parameter)) {
    Set(Kind::kBoolean, *boolean);
  } else if (const auto* integer = std::get_if<std::int64_t>(&parameter)) {
    set_number(std::to_string(*integer));
  } else if (const auto* decimal = std::get_if<Decimal>(&parameter)) {
    set_number(decimal->text);
  } else if (const auto* floating = std::get_if<double>(&parameter)) {
    Set(Kind::kNumber, *floating);
  } else if (const auto* text = std::get_if<std::string>(&parameter)) {
    if (!IsValidUtf8(*text)) throw Fail("the string parameter is not valid UTF-8");
    Set(Kind::kString, *text);
  } else if (const auto* bytes = std::get_if<Bytes>(&parameter)) {
    Set(Kind::kBinary, bytes->data);
  } else if (const auto* date = std::get_if<Date>(&parameter)) {
    Set(Kind::kDate, Moment{Int128{date->days_since_epoch} * kNanosPerDay});
  } else if (const auto* time = std::get_if<Time>(&parameter)) {
    if (time->nanos_of_day < 0 || time->nanos_of_day >= kNanosPerDay) {
      throw Fail("the time parameter is outside the day");
    }
    Set(Kind::kTime, Moment{time->nanos_of_day});
  } else if (const auto* instant = std::get_if<Timestamp>(&parameter)) {
    Set(Kind::kTimestamp, Moment{Int128{instant->seconds} * kNanosPerSecond + instant->nanos});
  }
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

Moment Literal::ParseMoment(Kind kind, std::string_view text) const {
  TextScanner in(Trim(text));
  Moment moment;
  if (kind == Kind::kTime) {
    AddSqlTime(in, moment);
  } else {
    const ScannedDate date = ExpectDate(in);
    in.Require(date.is_iso);
    moment.nanos = Int128{date.days} * kNanosPerDay;
  }
  if (kind == Kind::kTimestamp && !in.AtEnd()) {
    in.ExpectOneOf(" Tt");
    AddSqlTime(in, moment);
    const ScannedZone zone = in.AtEnd() ? ScannedZone() : ExpectZone(in);
    in.Require(!zone.is_gmt);
    moment.nanos -= zone.nanos;
  }
  if (in.Finished()) return moment;
  if (kind == Kind::kDate) throw Fail("not a valid date (YYYY-MM-DD)");
  if (kind == Kind::kTime) throw Fail("not a valid time (HH:MM:SS.fff)");
  throw Fail("not a valid date or timestamp (YYYY-MM-DD HH:MM:SS.fff+HH:MM)");
}

std::optional<ExactNumber> Literal::ToNumber() const {
  if (const auto* number = std::get_if<ExactNumber>(&value_)) return *number;
  if (const auto* number = std::get_if<double>(&value_)) return ExactNumber::FromDouble(*number);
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
    return ParseMoment(time_of_day ? Kind::kTime : Kind::kTimestamp, AsString());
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
    throw Fail(
        fmt::format("column \"{}\" holds UUIDs, but this is not one", comparand.column.name));
  }
  const auto bytes = type.kind == TypeKind::kBinary ? ParsePaddedUuid(*value) : std::nullopt;
  if (!bytes) return std::nullopt;
  if (type.length > 0 && type.length < std::ssize(*value)) return Placement{*bytes};
  if (!comparand.by_order) return Placement{.floor = *bytes, .aliases = {*value}};
  throw Fail(fmt::format(
      "column \"{}\" is binary, and could hold this UUID as text or as 16 bytes, which sort "
      "differently; for the bytes write {}",
      comparand.column.name, ToSqlLiteral(*bytes, type)));
}

Placement Literal::Place(const Comparand& comparand) const {
  std::optional<Placement> placement = PlaceUuid(comparand);
  if (!placement) placement = TryPlace(comparand.type);
  if (!placement) {
    throw Fail(fmt::format("cannot compare column \"{}\" of type {} with {}", comparand.column.name,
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

}  // namespace lakesift
