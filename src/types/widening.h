// The changes of type that keep every value, and that all of Paimon's readers apply alike.
#pragma once

#include "types/schema.h"

namespace lakesift {

// The finest timestamps that can be widened to. Arrow's nanoseconds reach only from 1677 to 2262.
inline constexpr int kMaxWidenedPrecision = 6;

// Whether both are scalar types, and `to` is a wider one. Nullability is ignored.
bool IsWidening(const DataType& from, const DataType& to);

}  // namespace lakesift
