#include "types/widening.h"

namespace lakesift {
namespace {

using enum TypeKind;

// The most digits that an integer or DECIMAL has before the point.
int IntegerDigits(const DataType& type) {
  switch (type.kind) {
    case kTinyInt:
      return 3;
    case kSmallInt:
      return 5;
    case kInt:
      return 10;
    case kBigInt:
      return 19;
    default:
      return type.precision - type.scale;
  }
}

}  // namespace

bool IsWidening(const DataType& from, const DataType& to) {
  if (from.SameValues(to)) return false;
  const bool from_integer = IsInteger(from.kind);
  if (IsInteger(to.kind)) return from_integer && from.kind < to.kind;
  switch (to.kind) {
    case kFloat:
      return from_integer && from.kind <= kSmallInt;
    case kDouble:
      return from.kind == kFloat || (from_integer && from.kind <= kInt);
    case kDecimal:
      return (from_integer || from.kind == kDecimal) && from.scale <= to.scale &&
             IntegerDigits(from) <= IntegerDigits(to);
    case kString:
    case kBinary:
      // A longer CHAR or BINARY would pad the values.
      return from.kind == to.kind && !to.fixed_length &&
             (to.length == 0 || (from.length != 0 && from.length <= to.length));
    case kTimestamp:
    case kZonedTimestamp:
      return from.kind == to.kind && from.precision < to.precision &&
             (to.precision <= kMaxWidenedPrecision || from.precision > kMaxWidenedPrecision);
    default:
      return false;
  }
}

}  // namespace lakesift
