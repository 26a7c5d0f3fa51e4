// Compares two values of which neither is a literal, by the rules that hold for literals.
#pragma once

#include "expr/expression.h"
#include "expr/parser.h"

namespace lakesift {

// A BOOLEAN. `comparison` is one of =, <, <=, > and >=.
Expression CompareValues(const Expression& a, Comparison comparison, const Expression& b);

}  // namespace lakesift
