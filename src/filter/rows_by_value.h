// Finds the rows of many values of one column together.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "filter/allow_list.h"

namespace lakesift {

// Some values of a scalar column, or with `negated` all the others. NULL counts as a value.
struct ValueChoice {
  std::vector<Value> values;
  bool negated = false;
};

// The test that the rows of `choice` pass.
Predicate PredicateFor(const Field& field, const ValueChoice& choice);

// For each of `values`, which are distinct, the rows of `within` that hold it. It takes one lookup
// or one pass, however many they are.
std::vector<RowSet> RowsByValue(const TableSnapshot& snapshot, const Field& field,
                                std::span<const Value> values, const RowSet& within,
                                ScalarIndexUse index_use, Context& context, FilterReport* report);

// Appends bytes that are equal just for equal values.
void AppendKey(const Value& value, std::string& key);

// Hashes and compares values as Compare orders them.
struct ValueHash {
  std::size_t operator()(const Value& value) const;
};
struct ValueEqual {
  bool operator()(const Value& a, const Value& b) const { return Compare(a, b) == 0; }
};

}  // namespace lakesift
