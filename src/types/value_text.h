// Spellings of values that SQL literals, casts and folder names share.
#pragma once

#include <string>

#include "types/schema.h"
#include "types/value.h"

namespace lakesift {

// 2024-02-29, for days since 1970.
std::string DateText(Int128 days);
// A date, a time or a timestamp as it stands between a literal's quotes: 2024-02-29 12:30:00.25.
std::string TemporalText(Int128 value, const DataType& type);
// A FLOAT or a DOUBLE as Java prints it: plain from 0.001 up to 10,000,000, else as 1.0E7, and
// always with a digit after the point.
std::string JavaRealText(double value, const DataType& type);

}  // namespace lakesift
