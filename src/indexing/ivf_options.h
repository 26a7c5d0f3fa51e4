// Paimon's options for an IVF build. Each is spelt `<kind>.<name>` or, taking precedence,
// `fields.<column>.<name>`; those of the call come before those of the table.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakesift/metric.h"
#include "lakesift/options.h"
#include "types/schema.h"

namespace lakesift {

enum class IvfKind : std::uint8_t { kFlat, kSq, kRq };

// Paimon's names: "ivf-flat", "ivf-sq" and "ivf-rq".
std::string_view IvfKindName(IvfKind kind);
std::optional<IvfKind> ParseIvfKind(std::string_view name);

// The keys that a call may give, besides those of every kind of index.
std::vector<std::string> IvfOptionKeys(IvfKind kind, const Field& field);

struct IvfOptions {
  IvfKind kind = IvfKind::kFlat;
  std::optional<Metric> metric;  // Only if the call gives one, not the table.
  std::optional<std::int64_t> dimension;
  std::optional<std::int64_t> list_count;
  std::optional<std::int64_t> expected_vectors;
  std::int64_t sample_per_centroid = 0;
  double sample_ratio = 1;
  int rq_bits = 0;

  // Throws kInvalidArgument, naming the option, for a bad value.
  static IvfOptions Parse(IvfKind kind, const Field& field, const OptionMap& call,
                          const OptionMap& table);
};

// What must be set in a table's options for Paimon to find this metric and dimension there.
OptionMap MissingTableOptions(IvfKind kind, const Field& field, Metric metric,
                              std::optional<std::int64_t> dimension, const Schema& schema);

// Throws kInvalidArgument, naming the option, unless its value is an integer from 1 to `max`.
std::int64_t PositiveOption(const OptionMap::value_type& option, std::int64_t max);

}  // namespace lakesift
