// The arguments of Table's calls. Every field is optional unless its comment says otherwise.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "lakesift/control.h"
#include "lakesift/fusion.h"
#include "lakesift/metric.h"
#include "lakesift/parameter.h"

namespace lakesift {

class Filter;

// Paimon's own keys and values, such as {"ivf-flat.nlist", "256"}.
using OptionMap = std::map<std::string, std::string>;

// Process-wide settings. An absent field leaves its setting as it is.
struct Configuration {
  // The most threads that work on one call. By default LAKESIFT_THREADS, else the usable cores.
  std::optional<int> threads;
  // The budget for decoded index and column data. By default LAKESIFT_CACHE_BYTES, else a third of
  // the memory.
  std::optional<std::int64_t> cache_bytes;
  // A directory in which this user's processes keep what they read from remote files. By default
  // LAKESIFT_CACHE_DIR. Empty means none.
  std::optional<std::string> cache_dir;
  // The most that they keep there. By default LAKESIFT_CACHE_DIR_BYTES, else 10 GB.
  std::optional<std::int64_t> cache_dir_bytes;
};

// Give at most one of `snapshot`, `tag` and `as_of`. Each pins the table to that snapshot.
struct OpenOptions {
  std::optional<std::int64_t> snapshot;
  std::optional<std::string> tag;
  std::optional<std::chrono::sys_time<std::chrono::milliseconds>> as_of;
  std::optional<std::string> branch;
  OptionMap storage;  // S3's endpoint, credentials and the like: see docs/s3.md.
  // For so long after looking up the newest snapshot, searches and counts use it without looking
  // again. Writes, scans, Pin and Prepare always look, and the table always sees its own commits.
  std::chrono::milliseconds max_staleness{0};
  // Paimon's options for a REST catalog, such as `uri` and `token`: see docs/catalogs.md. With any,
  // the table is given by its name, "database.table", and commits go through the catalog.
  OptionMap catalog;
};

// A filter. A row passes if it is not deleted and meets every field that is given.
struct Where {
  std::optional<std::string> predicate;              // SQL, evaluated on every call.
  std::vector<Parameter> params;                     // One for each `?` of the predicate.
  std::optional<std::vector<std::int64_t>> row_ids;  // Allows only these values of `_ROW_ID`.
  std::shared_ptr<const Filter> filter;  // From Table::Prepare; the call uses its snapshot.
  std::optional<Timestamp> now;          // What `now()` gives; by default the time of the call.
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

// Queries for a search by keywords. Each is plain text, and never query syntax.
struct TextQueries {
  std::vector<std::string> values;
  bool batch = false;  // As Queries::batch.

  static TextQueries One(std::string text) { return {{std::move(text)}, false}; }
  static TextQueries Batch(std::vector<std::string> texts) { return {std::move(texts), true}; }
};

// One of the searches whose rows a hybrid search fuses. All must have equally many queries.
struct Route {
  std::variant<Queries, TextQueries> queries;  // Required.
  std::optional<std::string> column;           // As SearchOptions::column, or text_column.
  std::optional<std::int64_t> limit;           // The rows that it finds for a query; by default k.
  double weight = 1;
  // For vectors. They take the place of those of SearchOptions, and `nprobe` of its other efforts.
  std::optional<std::int64_t> nprobe;
  std::optional<std::int64_t> refine;
};

struct RouteWeights {
  double vector = 1;
  double text = 1;
};

struct SearchOptions {
  std::int64_t k = 10;  // The rows to find for each query.
  Where where;
  // By default every column but vectors and blobs. May name `_ROW_ID`, `_distance`, a field of a
  // ROW as "a.b", and a route's own `_vector_score` or `_text_score`. A second route of one kind
  // has `_vector_score_2` or `_text_score_2`, and so on.
  std::optional<std::vector<std::string>> select;
  std::optional<std::string> column;  // Needed when the table has several vector columns.
  std::optional<Metric> metric;       // One that differs from the index's needs `exact`.

  // Give at most one of the next three.
  // The mean recall to reach, 0.95 by default. A higher one probes more lists.
  std::optional<double> recall;
  // Probes this many lists of each shard, and more only if those hold fewer than k allowed rows.
  std::optional<std::int64_t> nprobe;
  // Scores every allowed row, so the time grows with their number.
  bool exact = false;

  // For a compressed index: reranks the best k * refine candidates by the table's own vectors. 0
  // returns the index's estimates. By default the table's factor, else what the recall needs.
  std::optional<std::int64_t> refine;
  std::optional<double> min_score;  // Drops the rows whose `_score` is lower.
  bool indexed_only = false;  // Skips the rows that the route's index lacks, such as new ones.
  bool use_indexes = true;    // False reads only data files, for the search and for the filter.
  Control control;

  // A filter for each query: one row of values for each. `where.params` fills the first `?` of the
  // predicate, and the query's row the rest.
  std::optional<std::vector<std::vector<Parameter>>> query_params;
  // Finds the k best groups of rows with equal values in this column, each ranked by its best row.
  // NULL is one group.
  std::optional<std::string> group_by;
  std::int64_t group_size = 1;  // The most rows of each group.
  bool unlimited = false;       // Ignores k, and finds every row that reaches `min_score`.
  // Skips so many rows, or groups. Pages of one query and one k, on one snapshot, repeat no row.
  std::int64_t offset = 0;
  // In place of query vectors: SQL that one row passes, whose vector is searched for. Its `?` take
  // the first of `where.params`.
  std::optional<std::string> similar_to;
  bool exclude_self = true;  // Leaves the row of `similar_to` out of the result.

  // Alone, a BM25 search. With query vectors or `similar_to`, a hybrid search: each route finds k
  // rows, and the two rankings are fused. See docs/text-search.md.
  std::optional<TextQueries> text;
  // By default the only column that has a full-text index, or else the only one of text.
  std::optional<std::string> text_column;
  Fusion fusion = Fusion::kRrf;
  std::optional<RouteWeights> weights;
  // In place of query vectors, `text` and `weights`: a hybrid search of any routes, even of one.
  std::vector<Route> routes;
};

struct ScanOptions {
  Where where;
  // By default every column but blobs. May name `_ROW_ID`, and a field of a ROW as "a.b".
  std::optional<std::vector<std::string>> select;
  std::optional<std::int64_t> limit;
  Control control;
};

struct CreateOptions {
  Metric metric = Metric::kL2;
  std::vector<std::string> partition_by;
  OptionMap options;  // Paimon's table options.
  OptionMap storage;  // As OpenOptions::storage.
  Control control;
};

struct IndexOptions {
  std::optional<std::string> kind;  // Paimon's name; by default one that suits the column.
  OptionMap options;                // Paimon's index options, for this build.
  Control control;
};

struct CompactOptions {
  // Leaves no deleted row, replaced value or dropped column in any file of the new snapshot,
  // whatever that costs. Expire then removes the older files.
  bool purge = false;
  Control control;
};

struct ExpireOptions {
  // A snapshot goes once its successor is this old. By default the table's snapshot.time-retained.
  std::optional<std::chrono::milliseconds> older_than;
  std::int64_t keep = 1;  // So many of the newest snapshots stay, whatever their age.
  bool dry_run = false;   // Reports what would go, and removes nothing.
  Control control;
};

// Give exactly one of `snapshot` and `tag`.
struct RestoreOptions {
  std::optional<std::int64_t> snapshot;
  std::optional<std::string> tag;
  Control control;
};

}  // namespace lakesift
