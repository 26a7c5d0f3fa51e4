// The arguments of Table's calls. Every field is optional unless its comment says otherwise.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lakesift/control.h"
#include "lakesift/metric.h"
#include "lakesift/parameter.h"

namespace lakesift {

class Filter;

// Paimon's own keys and values, such as {"ivf-flat.nlist", "256"}.
using OptionMap = std::map<std::string, std::string>;

// Process-wide settings. An absent field keeps its value.
struct Configuration {
  std::optional<int> threads;               // At first LAKESIFT_THREADS, else the usable cores.
  std::optional<std::int64_t> cache_bytes;  // At first LAKESIFT_CACHE_BYTES, else 1/3 of memory.
};

// `snapshot`, `tag` and `as_of` exclude one another, and each pins the table.
struct OpenOptions {
  std::optional<std::int64_t> snapshot;
  std::optional<std::string> tag;
  std::optional<std::chrono::sys_time<std::chrono::milliseconds>> as_of;
  std::optional<std::string> branch;
  OptionMap storage;
};

// Which rows qualify: the live rows that pass every part given.
struct Where {
  std::optional<std::string> predicate;  // SQL, evaluated on every call.
  std::vector<Parameter> params;         // One for each `?` of the predicate.
  std::optional<std::vector<std::int64_t>> row_ids;
  std::shared_ptr<const Filter> filter;  // From Table::Prepare; the call uses its snapshot.
};

// Query vectors of one length, end to end. The values are not retained.
struct Queries {
  std::span<const float> values;
  std::int64_t dimension = 0;
  bool batch = false;  // The result of a batch starts with `_query`, even for one vector.

  static Queries One(std::span<const float> vector) {
    return {vector, static_cast<std::int64_t>(vector.size()), false};
  }
  static Queries Batch(std::span<const float> values, std::int64_t dimension) {
    return {values, dimension, true};
  }
};

struct SearchOptions {
  std::int64_t k = 10;
  Where where;
  // By default every column but vectors and blobs. May name `_ROW_ID` and `_distance`.
  std::optional<std::vector<std::string>> select;
  std::optional<std::string> column;  // Needed when the table has several vector columns.
  std::optional<Metric> metric;       // One that differs from the index's needs `exact`.

  // These three exclude one another.
  std::optional<double> recall;        // The mean recall to reach; 0.95 when none is given.
  std::optional<std::int64_t> nprobe;  // Lists to probe per shard; more only to reach k rows.
  bool exact = false;

  // Compressed indexes: rescore the best k * refine candidates; 0 returns the index's estimates.
  std::optional<std::int64_t> refine;
  std::optional<double> min_score;
  bool indexed_only = false;  // Skip the rows that no vector index covers.
  bool use_indexes = true;    // False searches no global index, vector or scalar.
  Control control;
};

struct ScanOptions {
  Where where;
  // By default every column but blobs. May name `_ROW_ID`.
  std::optional<std::vector<std::string>> select;
  std::optional<std::int64_t> limit;
  Control control;
};

struct CreateOptions {
  Metric metric = Metric::kL2;
  std::vector<std::string> partition_by;
  OptionMap options;
  OptionMap storage;
  Control control;
};

struct IndexOptions {
  std::optional<std::string> kind;  // Paimon's name; by default one that suits the column.
  OptionMap options;
  Control control;
};

}  // namespace lakesift
