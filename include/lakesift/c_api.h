// The C interface. Each lakesift_table_ function calls the Table method of the same name, and each
// options struct mirrors a C++ one. Their comments, from table.h on, give meanings and defaults.
//
// - A call that can fail returns NULL on success. Otherwise it returns an error for the caller to
//   free, and leaves its `out` arguments untouched.
// - Zero is the default of every field, so start a struct with {0}. A field for which 0 is a real
//   value is a pointer. A NULL pointer to options, to a lakesift_where or to a lakesift_control
//   also means the defaults.
// - Text is UTF-8. No argument is used after its call returns, except for the control of a scan.
// - Handles are immutable and safe to share between threads. Freeing NULL does nothing.
// - Snapshot ids start at 1, and 0 means no snapshot.
// - Rows are passed as Arrow C streams. The caller releases each stream, schema and array that it
//   is given. They stay valid after their table is freed.
#pragma once

// NOLINTBEGIN(readability-identifier-naming, modernize-use-using): this is C.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lakesift/arrow_c_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lakesift_error lakesift_error;
typedef struct lakesift_table lakesift_table;
typedef struct lakesift_filter lakesift_filter;
typedef struct lakesift_report lakesift_report;
typedef struct lakesift_vectors lakesift_vectors;

// Errors

typedef enum lakesift_error_kind {
  LAKESIFT_ERROR_INVALID_ARGUMENT = 1,
  LAKESIFT_ERROR_NOT_FOUND = 2,
  LAKESIFT_ERROR_CORRUPT = 3,
  LAKESIFT_ERROR_UNSUPPORTED = 4,
  LAKESIFT_ERROR_CONFLICT = 5,
  LAKESIFT_ERROR_IO = 6,
  LAKESIFT_ERROR_CANCELLED = 7,
  LAKESIFT_ERROR_OUT_OF_MEMORY = 8,
  LAKESIFT_ERROR_INTERNAL = 9  // A bug in lakesift.
} lakesift_error_kind;

lakesift_error_kind lakesift_error_get_kind(const lakesift_error* error);
// Valid until the error is freed.
const char* lakesift_error_get_message(const lakesift_error* error);
void lakesift_error_free(lakesift_error* error);

// Arguments

typedef struct lakesift_strings {
  const char* const* items;
  size_t count;
} lakesift_strings;

// One of Paimon's own options, such as {"ivf-flat.nlist", "256"}.
typedef struct lakesift_option {
  const char* key;
  const char* value;
} lakesift_option;

typedef struct lakesift_option_map {
  const lakesift_option* items;
  size_t count;
} lakesift_option_map;

// Cancellation and progress. Both callbacks are optional. They run only on the thread that made the
// call, or that reads the scan.
typedef struct lakesift_control {
  bool (*should_stop)(void* context);  // True ends the call with LAKESIFT_ERROR_CANCELLED.
  void (*on_progress)(void* context, const char* stage, int64_t done, int64_t total);
  void* context;
} lakesift_control;

// The comments name the fields of lakesift_parameter that hold the value.
typedef enum lakesift_parameter_type {
  LAKESIFT_PARAMETER_NULL = 0,
  LAKESIFT_PARAMETER_BOOL = 1,       // `integer`, where 0 is false.
  LAKESIFT_PARAMETER_INT = 2,        // `integer`.
  LAKESIFT_PARAMETER_DOUBLE = 3,     // `real`.
  LAKESIFT_PARAMETER_STRING = 4,     // `data` and `size`.
  LAKESIFT_PARAMETER_DECIMAL = 5,    // `data` and `size`: an exact number, such as "-19.99".
  LAKESIFT_PARAMETER_BYTES = 6,      // `data` and `size`.
  LAKESIFT_PARAMETER_DATE = 7,       // `integer`: days since 1970.
  LAKESIFT_PARAMETER_TIME = 8,       // `integer`: nanoseconds since midnight.
  LAKESIFT_PARAMETER_TIMESTAMP = 9,  // `integer`: seconds since 1970 in UTC, and `nanos`.
  // `data`: an array of `size` lakesift_parameter, cast to `const char*`. None is itself a list.
  LAKESIFT_PARAMETER_LIST = 10
} lakesift_parameter_type;

typedef struct lakesift_parameter {
  int32_t type;  // A lakesift_parameter_type.
  int32_t nanos;
  int64_t integer;
  double real;
  const char* data;
  size_t size;
} lakesift_parameter;

// A row filter. A row passes if it is not deleted and satisfies every field that is set.
typedef struct lakesift_where {
  const char* predicate;             // An SQL condition.
  const lakesift_parameter* params;  // One for each `?` of the predicate.
  size_t param_count;
  // NULL allows every row. Any other pointer with a count of 0 allows none.
  const int64_t* row_ids;
  size_t row_id_count;
  const lakesift_filter* filter;  // From lakesift_table_prepare.
} lakesift_where;

// `count` query vectors of `dimension` floats each, stored one after another.
typedef struct lakesift_queries {
  const float* values;
  size_t count;
  size_t dimension;
  bool batch;  // Adds the `_query` column even if `count` is 1. Other counts always have it.
} lakesift_queries;

// Plain text of `size` bytes. It needs no terminator, and may hold NUL.
typedef struct lakesift_text {
  const char* data;
  size_t size;
} lakesift_text;

typedef struct lakesift_text_queries {
  const lakesift_text* items;
  size_t count;
  bool batch;  // As in lakesift_queries.
} lakesift_text_queries;

// Set at most one of `snapshot`, `tag` and `as_of_millis`. Each pins the table to one snapshot;
// with none, every call sees the newest.
typedef struct lakesift_open_options {
  int64_t snapshot;
  const char* tag;
  const int64_t* as_of_millis;  // Since 1970 in UTC.
  const char* branch;
  lakesift_option_map storage;
} lakesift_open_options;

// Set at most one of `recall`, `nprobe` and `exact`.
typedef struct lakesift_search_options {
  lakesift_where where;
  const lakesift_strings* select;
  const char* column;
  const char* metric;  // "l2", "inner_product" or "cosine".
  double recall;
  int64_t nprobe;
  bool exact;
  bool indexed_only;
  bool ignore_indexes;
  const int64_t* refine;
  const double* min_score;
  lakesift_control control;
} lakesift_search_options;

// `count` rows of `width` values each, stored one after another: a row for each query.
typedef struct lakesift_query_params {
  const lakesift_parameter* values;
  size_t count;
  size_t width;
} lakesift_query_params;

// The fields of SearchOptions that lakesift_search_options lacks.
typedef struct lakesift_search_extras {
  const lakesift_query_params* query_params;
  const char* group_by;
  int64_t group_size;
  int64_t offset;
  const char* similar_to;  // In place of the queries, which are then NULL.
  bool include_self;       // Keeps the row of `similar_to` in the result.
  bool unlimited;
} lakesift_search_extras;

// One of the searches that a hybrid search fuses. Set exactly one of `vectors` and `text`.
typedef struct lakesift_route {
  const lakesift_queries* vectors;
  const lakesift_text_queries* text;
  const char* column;
  int64_t limit;
  const double* weight;
  int64_t nprobe;
  const int64_t* refine;
} lakesift_route;

// The fields of SearchOptions for keyword and hybrid search.
typedef struct lakesift_text_options {
  const lakesift_text_queries* text;
  const char* text_column;
  const char* fusion;  // "rrf", "mrr" or "weighted_score".
  const double* vector_weight;
  const double* text_weight;
  const lakesift_route* routes;  // In place of the queries, `text` and the two weights.
  size_t route_count;
} lakesift_text_options;

typedef struct lakesift_scan_options {
  lakesift_where where;
  const lakesift_strings* select;
  const int64_t* limit;
  lakesift_control control;  // Its context must stay valid until the stream is released.
} lakesift_scan_options;

typedef struct lakesift_check_options {
  lakesift_where where;
  int64_t k;
  double recall;
  const char* column;
  const int64_t* queries;  // How many searches to measure; 0 only verifies the files.
  lakesift_control control;
} lakesift_check_options;

// Rows to write: a stream or files, not both. The call releases the stream, even if it fails.
typedef struct lakesift_data {
  struct ArrowArrayStream* stream;
  lakesift_strings files;
  const char* vector_column;
  const char* decimal;     // The decimal mark in text files: "." or ",".
  const char* date_order;  // Of dates such as 01/02/2024 in text files: "dmy" or "mdy".
} lakesift_data;

typedef struct lakesift_create_options {
  const char* metric;
  lakesift_strings partition_by;
  lakesift_option_map options;
  lakesift_option_map storage;
  lakesift_control control;
} lakesift_create_options;

typedef struct lakesift_index_options {
  const char* kind;
  lakesift_option_map options;
  lakesift_control control;
} lakesift_index_options;

// Settings of the whole process

const char* lakesift_version(void);
// A NULL argument leaves that setting as it is.
lakesift_error* lakesift_configure(const int32_t* threads, const int64_t* cache_bytes);
// Either argument may be NULL.
lakesift_error* lakesift_get_configuration(int32_t* out_threads, int64_t* out_cache_bytes);
// Configuration::cache_dir, where "" means none, and cache_dir_bytes. NULL leaves one as it is.
lakesift_error* lakesift_configure_cache_dir(const char* directory, const int64_t* bytes);
// The fields of Statistics.
lakesift_error* lakesift_stats(lakesift_report** out);
// For warnings such as retries. It is called on any thread, and must not call lakesift.
void lakesift_set_log_handler(void (*handler)(const char* text));
// Says where libpaimon_ftindex_ffi.so is, which full-text indexes and searches need.
lakesift_error* lakesift_set_text_library(const char* path);

// Opening

lakesift_error* lakesift_table_open(const char* path, const lakesift_open_options* options,
                                    lakesift_table** out);
// The same, with OpenOptions::max_staleness.
lakesift_error* lakesift_table_open_with_staleness(const char* path,
                                                   const lakesift_open_options* options,
                                                   int64_t max_staleness_millis,
                                                   lakesift_table** out);
// The same, with OpenOptions::catalog. `name` is "database.table", or a path if `catalog` is empty.
lakesift_error* lakesift_table_open_in_catalog(const char* name, const lakesift_option_map* catalog,
                                               const lakesift_open_options* options,
                                               int64_t max_staleness_millis, lakesift_table** out);
lakesift_error* lakesift_table_create(const char* path, const lakesift_data* data,
                                      const lakesift_create_options* options, lakesift_table** out);
lakesift_error* lakesift_table_pin(const lakesift_table* table, lakesift_table** out);
void lakesift_table_free(lakesift_table* table);

// Reading

// Valid until the table is freed.
const char* lakesift_table_path(const lakesift_table* table);
bool lakesift_table_is_pinned(const lakesift_table* table);
lakesift_error* lakesift_table_snapshot_id(const lakesift_table* table, int64_t* out);
lakesift_error* lakesift_table_schema(const lakesift_table* table, struct ArrowSchema* out);
lakesift_error* lakesift_table_search(const lakesift_table* table, const lakesift_queries* queries,
                                      int64_t k, const lakesift_search_options* options,
                                      struct ArrowArrayStream* out);
lakesift_error* lakesift_table_explain(const lakesift_table* table, const lakesift_queries* queries,
                                       int64_t k, const lakesift_search_options* options,
                                       bool analyze, lakesift_report** out);
// The same two, with a filter for each query, groups, a range, a page or a row to search for.
lakesift_error* lakesift_table_search_with_extras(const lakesift_table* table,
                                                  const lakesift_queries* queries, int64_t k,
                                                  const lakesift_search_options* options,
                                                  const lakesift_search_extras* extras,
                                                  struct ArrowArrayStream* out);
lakesift_error* lakesift_table_explain_with_extras(const lakesift_table* table,
                                                   const lakesift_queries* queries, int64_t k,
                                                   const lakesift_search_options* options,
                                                   const lakesift_search_extras* extras,
                                                   bool analyze, lakesift_report** out);
// The same two, by keywords or by several routes. `queries` may be NULL if `text_options` has text
// or routes. With both queries and text, the search is hybrid.
lakesift_error* lakesift_table_search_with_text(const lakesift_table* table,
                                                const lakesift_queries* queries, int64_t k,
                                                const lakesift_search_options* options,
                                                const lakesift_search_extras* extras,
                                                const lakesift_text_options* text_options,
                                                struct ArrowArrayStream* out);
lakesift_error* lakesift_table_explain_with_text(const lakesift_table* table,
                                                 const lakesift_queries* queries, int64_t k,
                                                 const lakesift_search_options* options,
                                                 const lakesift_search_extras* extras,
                                                 const lakesift_text_options* text_options,
                                                 bool analyze, lakesift_report** out);
lakesift_error* lakesift_table_prepare(const lakesift_table* table, const lakesift_where* where,
                                       const lakesift_control* control, lakesift_filter** out);
lakesift_error* lakesift_table_scan(const lakesift_table* table,
                                    const lakesift_scan_options* options,
                                    struct ArrowArrayStream* out);
lakesift_error* lakesift_table_count(const lakesift_table* table, const lakesift_where* where,
                                     const lakesift_control* control, int64_t* out);
// `column` may be NULL if the table has one vector column.
lakesift_error* lakesift_table_vector_of(const lakesift_table* table, const lakesift_where* where,
                                         const char* column, const lakesift_control* control,
                                         lakesift_vectors** out);
// A NULL `column` means all of them.
lakesift_error* lakesift_table_warm(const lakesift_table* table, const char* column,
                                    const lakesift_control* control);
lakesift_error* lakesift_table_info(const lakesift_table* table, const lakesift_control* control,
                                    lakesift_report** out);
// A row for each retained snapshot, with the columns of Table::History.
lakesift_error* lakesift_table_history(const lakesift_table* table, const lakesift_control* control,
                                       struct ArrowArrayStream* out);
// Damaged files do not fail the call: `*out_sound` becomes false, and the report names them.
lakesift_error* lakesift_table_check(const lakesift_table* table,
                                     const lakesift_check_options* options, bool* out_sound,
                                     lakesift_report** out);
// The same, measured with your own queries: CheckOptions::vectors.
lakesift_error* lakesift_table_check_vectors(const lakesift_table* table,
                                             const lakesift_queries* vectors,
                                             const lakesift_check_options* options, bool* out_sound,
                                             lakesift_report** out);

// Calls the stream's get_next, and returns a failure as an error with its kind. After the last
// batch, `out->release` is NULL. Called directly, get_next fails with EINVAL, ENOENT, EBADMSG
// (corrupt), ENOTSUP, EIO, ECANCELED or ENOMEM.
lakesift_error* lakesift_stream_next(struct ArrowArrayStream* stream, struct ArrowArray* out);

// Writing. `out_snapshot` may be NULL.

lakesift_error* lakesift_table_create_or_append(const char* path, const lakesift_data* data,
                                                const lakesift_create_options* options,
                                                int64_t* out_snapshot);
lakesift_error* lakesift_table_append(const lakesift_table* table, const lakesift_data* data,
                                      const lakesift_control* control, int64_t* out_snapshot);
lakesift_error* lakesift_table_delete(const lakesift_table* table, const lakesift_where* where,
                                      const lakesift_control* control, int64_t* out_snapshot);
lakesift_error* lakesift_table_create_tag(const lakesift_table* table, const char* name,
                                          int64_t* out_snapshot);
// A NULL value removes its option.
lakesift_error* lakesift_table_set_options(const lakesift_table* table,
                                           const lakesift_option_map* options,
                                           int64_t* out_snapshot);
lakesift_error* lakesift_table_create_index(const lakesift_table* table, const char* column,
                                            const lakesift_index_options* options,
                                            int64_t* out_snapshot);
// A NULL `kind` drops the column's indexes of every kind.
lakesift_error* lakesift_table_drop_index(const lakesift_table* table, const char* column,
                                          const char* kind, int64_t* out_snapshot);

// Filters, reports and vectors. A pointer from one of these handles is valid until it is freed.

int64_t lakesift_filter_count(const lakesift_filter* filter);
int64_t lakesift_filter_snapshot_id(const lakesift_filter* filter);
void lakesift_filter_free(lakesift_filter* filter);

const char* lakesift_report_text(const lakesift_report* report);
const char* lakesift_report_json(const lakesift_report* report);
void lakesift_report_free(lakesift_report* report);

lakesift_error* lakesift_vectors_from_text(const char* text, size_t size, lakesift_vectors** out);
// `column` may be NULL.
lakesift_error* lakesift_vectors_from_file(const char* path, const char* column,
                                           const lakesift_control* control, lakesift_vectors** out);
lakesift_queries lakesift_vectors_as_queries(const lakesift_vectors* vectors);
void lakesift_vectors_free(lakesift_vectors* vectors);

// Literals. With these, an engine that evaluates some conditions itself can read numbers, times
// and JSON as a lakesift filter does. The first two give their value as an Arrow array of one
// element.

// Converts a parameter to the type of `column`, rounding down. A parameter beyond the type's range
// gives its lowest or highest value. `*out_order` is -1, 0 or 1 as the parameter is below, equal to
// or above the result. The type is a signed integer, decimal128, date32, time32[ms] or a timestamp;
// any other is LAKESIFT_ERROR_UNSUPPORTED. `column` is not released.
lakesift_error* lakesift_parameter_convert(const lakesift_parameter* parameter,
                                           const struct ArrowSchema* column, int32_t* out_order,
                                           struct ArrowArray* out);
// Reads a number such as "-1.5e3". It becomes a float64 if that prints as the same number, and
// otherwise the narrowest decimal256 that holds it. Beyond 76 digits it is rounded to a float64.
lakesift_error* lakesift_number_from_text(const char* text, size_t size,
                                          struct ArrowSchema* out_type, struct ArrowArray* out);
// Evaluates `text ->> step`, or `text -> step` unless `as_text`, for each element of `texts`. That
// and `out` are utf8 arrays. `step` is a STRING key or an INT position. The call releases `texts`,
// even if it fails.
lakesift_error* lakesift_json_extract(struct ArrowArray* texts, const lakesift_parameter* step,
                                      bool as_text, struct ArrowArray* out);

#ifdef __cplusplus
}
#endif
// NOLINTEND(readability-identifier-naming, modernize-use-using)
