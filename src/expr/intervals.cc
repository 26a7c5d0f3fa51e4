#include "expr/intervals.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/ascii.h"
#include "base/text.h"
#include "expr/arithmetic.h"
#include "expr/casts.h"
#include "expr/keywords.h"
#include "types/date_scanner.h"
#include "types/exact_number.h"
#include "types/units.h"

namespace lakesift {
namespace {

using enum TypeKind;

// Far beyond what a timestamp holds, and far below where a sum of two would wrap around.
constexpr Int128 kMaxNanos = PowerOfTen(30);

Expression AsInterval(Expression ticks, Int128 months) {
  if (std::max(months, -months) > MaxStoredInteger(kInt)) throw ExpressionError("overflow");
  ticks.is_interval = true;
  ticks.months = static_cast<std::int64_t>(months);
  return ticks;
}

template <typename Test>
std::string_view TakeWhile(std::string_view& text, const Test& belongs) {
  const std::string_view taken(text.begin(), std::ranges::find_if_not(text, belongs));
  text = Trim(text.substr(taken.size()));
  return taken;
}

// `amount` times `unit`, which must be whole.
Int128 WholeMultiple(const ExactNumber& amount, std::int64_t unit) {
  const ExactNumber::Floor billionths = amount.ScaledFloor(kNanosecondDigits);
  Int128 product = 0;
  if (std::max(billionths.value, -billionths.value) > kMaxNanos ||
      __builtin_mul_overflow(billionths.value, unit, &product)) {
    throw ExpressionError("overflow");
  }
  if (!billionths.exact || product % kNanosPerSecond != 0) {
    throw ExpressionError("an interval has whole months and whole nanoseconds");
  }
  return product / kNanosPerSecond;
}

// A day that the new month lacks becomes its last.
Int128 AddMonthsToDay(Int128 days, std::int64_t months) {
  namespace chrono = std::chrono;
  // The calendar repeats every 400 years, which keeps any date within std::chrono's range.
  constexpr int kDaysPerEra = 146'097;
  constexpr int kMonthsPerEra = 4'800;
  const Int128 eras = FloorDivide(days, kDaysPerEra);
  chrono::year_month_day date{
      chrono::sys_days(chrono::days(static_cast<int>(days - eras * kDaysPerEra)))};
  date += chrono::months(months % kMonthsPerEra);
  if (!date.ok()) date = date.year() / date.month() / chrono::last;
  return chrono::sys_days(date).time_since_epoch().count() +
         (eras + months / kMonthsPerEra) * kDaysPerEra;
}

// Arrow has no kernel for it.
Expression AddMonths(const Expression& moment, std::int64_t months) {
  if (months == 0) return moment;
  const std::int64_t per_day = moment.type.kind == kDate ? 1 : kNanosPerDay;
  return MapRows(moment.type, {moment}, [per_day, months](std::span<const Value> row) -> Value {
    const Int128 value = std::get<Int128>(row[0]);
    const Int128 days = FloorDivide(value, per_day);
    return value + (AddMonthsToDay(days, months) - days) * per_day;
  });
}

Expression DaysOf(const Expression& date) { return Reinterpret(date, {kInt}); }

Expression AddDays(char symbol, const Expression& date, const Expression& days) {
  return Reinterpret(Cast(Arithmetic(symbol, DaysOf(date), days), {kInt}), {kDate});
}

// The sum or difference, as a timestamp of the finer unit.
Expression AddTicks(char symbol, const Expression& a, const Expression& b) {
  const int digits = std::max(TickDigits(a.type), TickDigits(b.type));
  return Reinterpret(
      Arithmetic(symbol, Ticks(a, digits), Ticks(b, digits)),
      {.kind = a.type.kind == kZonedTimestamp ? kZonedTimestamp : kTimestamp, .precision = digits});
}

Expression AddInterval(char symbol, const Expression& moment, const Expression& interval) {
  const Expression moved = AddMonths(moment, symbol == '+' ? interval.months : -interval.months);
  if (moment.type.kind == kDate && interval.is_constant()) {
    const Value length = interval.ConstantValue();
    if (!IsNull(length) && std::get<Int128>(length) % kNanosPerDay == 0) {
      return AddDays(symbol, moved, Constant(std::get<Int128>(length) / kNanosPerDay, {kBigInt}));
    }
  }
  return AddTicks(symbol, moved, interval);
}

Expression MultiplyInterval(const Expression& interval, const Expression& factor) {
  Int128 months = 0;
  if (interval.months != 0) {
    if (!factor.is_constant()) throw ExpressionError("months can be multiplied only by a constant");
    const Value times = factor.ConstantValue();
    if (!IsNull(times)) months = std::get<Int128>(times) * interval.months;
  }
  const Expression ticks = Arithmetic('*', Ticks(interval, TickDigits(interval.type)), factor);
  return AsInterval(Reinterpret(ticks, interval.type), months);
}

// For the operand orders in which a date, a timestamp or an interval comes first.
std::optional<Expression> CombineInOrder(char symbol, const Expression& a, const Expression& b) {
  if (symbol == '*' && a.is_interval && IsInteger(b.type.kind)) return MultiplyInterval(a, b);
  if (symbol != '+' && symbol != '-') return std::nullopt;
  if (a.is_interval && b.is_interval) {
    return AsInterval(AddTicks(symbol, a, b), a.months + (symbol == '+' ? b.months : -b.months));
  }
  if (!IsMoment(a)) return std::nullopt;
  if (b.is_interval) return AddInterval(symbol, a, b);
  if (a.type.kind == kDate && IsInteger(b.type.kind)) return AddDays(symbol, a, b);
  if (symbol != '-' || !IsMoment(b)) return std::nullopt;
  if (a.type.kind == kDate && b.type.kind == kDate) return Arithmetic('-', DaysOf(a), DaysOf(b));
  return AsInterval(AddTicks('-', a, b), 0);
}

}  // namespace

Expression ParseInterval(std::string_view text) {
  Int128 months = 0;
  Int128 nanos = 0;
  text = Trim(text);
  do {
    const auto amount = ExactNumber::Parse(
        TakeWhile(text, [](char c) { return IsDigit(c) || c == '.' || c == '-' || c == '+'; }));
    const auto unit = FindIntervalUnit(TakeWhile(text, IsLetter));
    if (!amount || !unit) {
      throw ExpressionError(
          "an interval is such as '7 days' or '1 hour 30 minutes', in units from years to "
          "nanoseconds");
    }
    months += WholeMultiple(*amount, unit->months);
    nanos += WholeMultiple(*amount, unit->nanos);
  } while (!text.empty());
  return AsInterval(TimestampConstant(nanos), months);
}

Expression TimestampConstant(Int128 nanos, TypeKind kind) {
  DataType type{.kind = kind, .precision = 3};
  while (nanos % NanosPerUnit(type) != 0) type.precision += 3;
  return Constant(nanos, type);
}

Expression Ticks(const Expression& value, int digits) {
  return Reinterpret(Convert(value, TimestampType(digits)), {kBigInt});
}

std::optional<Expression> TimeArithmetic(char symbol, const Expression& a, const Expression& b) {
  std::optional<Expression> result = CombineInOrder(symbol, a, b);
  if (!result && (symbol == '+' || symbol == '*')) return CombineInOrder(symbol, b, a);
  return result;
}

}  // namespace lakesift
