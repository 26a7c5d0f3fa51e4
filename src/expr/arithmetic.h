// + - * / % on numbers, dates, timestamps and intervals. Overflow and division by zero fail.
#pragma once

#include "expr/expression.h"

namespace lakesift {

// `symbol` is one of the five.
Expression Arithmetic(char symbol, const Expression& a, const Expression& b);
Expression Negate(const Expression& value);
Expression Abs(const Expression& value);

}  // namespace lakesift
