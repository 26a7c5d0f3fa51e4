// The C interface as a compiled program depends on it, on x86-64. Lines are added here, and never
// changed.
#include "lakesift/c_api.h"

#define HOLDS(condition) __extension__ _Static_assert(condition, #condition)
#define SIZE(name, bytes) HOLDS(sizeof(name) == bytes)
#define FIELD(name, field, offset, type)   \
  HOLDS(offsetof(name, field) == offset && \
        __builtin_types_compatible_p(__typeof__(((name*)0)->field), type))
#define FUNCTION(result, name, ...) result (*pinned_##name)(__VA_ARGS__) = name

HOLDS(LAKESIFT_ERROR_INVALID_ARGUMENT == 1);
HOLDS(LAKESIFT_ERROR_NOT_FOUND == 2);
HOLDS(LAKESIFT_ERROR_CORRUPT == 3);
HOLDS(LAKESIFT_ERROR_UNSUPPORTED == 4);
HOLDS(LAKESIFT_ERROR_CONFLICT == 5);
HOLDS(LAKESIFT_ERROR_IO == 6);
HOLDS(LAKESIFT_ERROR_CANCELLED == 7);
HOLDS(LAKESIFT_ERROR_OUT_OF_MEMORY == 8);
HOLDS(LAKESIFT_ERROR_INTERNAL == 9);
HOLDS(LAKESIFT_PARAMETER_NULL == 0);
HOLDS(LAKESIFT_PARAMETER_BOOL == 1);
HOLDS(LAKESIFT_PARAMETER_INT == 2);
HOLDS(LAKESIFT_PARAMETER_DOUBLE == 3);
HOLDS(LAKESIFT_PARAMETER_STRING == 4);
HOLDS(LAKESIFT_PARAMETER_DECIMAL == 5);
HOLDS(LAKESIFT_PARAMETER_BYTES == 6);
HOLDS(LAKESIFT_PARAMETER_DATE == 7);
HOLDS(LAKESIFT_PARAMETER_TIME == 8);
HOLDS(LAKESIFT_PARAMETER_TIMESTAMP == 9);
HOLDS(LAKESIFT_PARAMETER_LIST == 10);
SIZE(lakesift_error_kind, 4);
SIZE(lakesift_parameter_type, 4);

SIZE(lakesift_strings, 16);
FIELD(lakesift_strings, items, 0, const char* const*);
FIELD(lakesift_strings, count, 8, size_t);

SIZE(lakesift_option, 16);
FIELD(lakesift_option, key, 0, const char*);
FIELD(lakesift_option, value, 8, const char*);

SIZE(lakesift_option_map, 16);
FIELD(lakesift_option_map, items, 0, const lakesift_option*);
FIELD(lakesift_option_map, count, 8, size_t);

SIZE(lakesift_control, 24);
FIELD(lakesift_control, should_stop, 0, bool (*)(void*));
FIELD(lakesift_control, on_progress, 8, void (*)(void*, const char*, int64_t, int64_t));
FIELD(lakesift_control, context, 16, void*);

SIZE(lakesift_parameter, 40);
FIELD(lakesift_parameter, type, 0, int32_t);
FIELD(lakesift_parameter, nanos, 4, int32_t);
FIELD(lakesift_parameter, integer, 8, int64_t);
FIELD(lakesift_parameter, real, 16, double);
FIELD(lakesift_parameter, data, 24, const char*);
FIELD(lakesift_parameter, size, 32, size_t);

SIZE(lakesift_where, 48);
FIELD(lakesift_where, predicate, 0, const char*);
FIELD(lakesift_where, params, 8, const lakesift_parameter*);
FIELD(lakesift_where, param_count, 16, size_t);
FIELD(lakesift_where, row_ids, 24, const int64_t*);
FIELD(lakesift_where, row_id_count, 32, size_t);
FIELD(lakesift_where, filter, 40, const lakesift_filter*);

SIZE(lakesift_queries, 32);
FIELD(lakesift_queries, values, 0, const float*);
FIELD(lakesift_queries, count, 8, size_t);
FIELD(lakesift_queries, dimension, 16, size_t);
FIELD(lakesift_queries, batch, 24, bool);

SIZE(lakesift_open_options, 48);
FIELD(lakesift_open_options, snapshot, 0, int64_t);
FIELD(lakesift_open_options, tag, 8, const char*);
FIELD(lakesift_open_options, as_of_millis, 16, const int64_t*);
FIELD(lakesift_open_options, branch, 24, const char*);
FIELD(lakesift_open_options, storage, 32, lakesift_option_map);

SIZE(lakesift_search_options, 136);
FIELD(lakesift_search_options, where, 0, lakesift_where);
FIELD(lakesift_search_options, select, 48, const lakesift_strings*);
FIELD(lakesift_search_options, column, 56, const char*);
FIELD(lakesift_search_options, metric, 64, const char*);
FIELD(lakesift_search_options, recall, 72, double);
FIELD(lakesift_search_options, nprobe, 80, int64_t);
FIELD(lakesift_search_options, exact, 88, bool);
FIELD(lakesift_search_options, indexed_only, 89, bool);
FIELD(lakesift_search_options, ignore_indexes, 90, bool);
FIELD(lakesift_search_options, refine, 96, const int64_t*);
FIELD(lakesift_search_options, min_score, 104, const double*);
FIELD(lakesift_search_options, control, 112, lakesift_control);

SIZE(lakesift_query_params, 24);
FIELD(lakesift_query_params, values, 0, const lakesift_parameter*);
FIELD(lakesift_query_params, count, 8, size_t);
FIELD(lakesift_query_params, width, 16, size_t);

SIZE(lakesift_search_extras, 48);
FIELD(lakesift_search_extras, query_params, 0, const lakesift_query_params*);
FIELD(lakesift_search_extras, group_by, 8, const char*);
FIELD(lakesift_search_extras, group_size, 16, int64_t);
FIELD(lakesift_search_extras, offset, 24, int64_t);
FIELD(lakesift_search_extras, similar_to, 32, const char*);
FIELD(lakesift_search_extras, include_self, 40, bool);
FIELD(lakesift_search_extras, unlimited, 41, bool);

SIZE(lakesift_text, 16);
FIELD(lakesift_text, data, 0, const char*);
FIELD(lakesift_text, size, 8, size_t);

SIZE(lakesift_text_queries, 24);
FIELD(lakesift_text_queries, items, 0, const lakesift_text*);
FIELD(lakesift_text_queries, count, 8, size_t);
FIELD(lakesift_text_queries, batch, 16, bool);

SIZE(lakesift_route, 56);
FIELD(lakesift_route, vectors, 0, const lakesift_queries*);
FIELD(lakesift_route, text, 8, const lakesift_text_queries*);
FIELD(lakesift_route, column, 16, const char*);
FIELD(lakesift_route, limit, 24, int64_t);
FIELD(lakesift_route, weight, 32, const double*);
FIELD(lakesift_route, nprobe, 40, int64_t);
FIELD(lakesift_route, refine, 48, const int64_t*);

SIZE(lakesift_text_options, 56);
FIELD(lakesift_text_options, text, 0, const lakesift_text_queries*);
FIELD(lakesift_text_options, text_column, 8, const char*);
FIELD(lakesift_text_options, fusion, 16, const char*);
FIELD(lakesift_text_options, vector_weight, 24, const double*);
FIELD(lakesift_text_options, text_weight, 32, const double*);
FIELD(lakesift_text_options, routes, 40, const lakesift_route*);
FIELD(lakesift_text_options, route_count, 48, size_t);

SIZE(lakesift_scan_options, 88);
FIELD(lakesift_scan_options, where, 0, lakesift_where);
FIELD(lakesift_scan_options, select, 48, const lakesift_strings*);
FIELD(lakesift_scan_options, limit, 56, const int64_t*);
FIELD(lakesift_scan_options, control, 64, lakesift_control);

SIZE(lakesift_check_options, 104);
FIELD(lakesift_check_options, where, 0, lakesift_where);
FIELD(lakesift_check_options, k, 48, int64_t);
FIELD(lakesift_check_options, recall, 56, double);
FIELD(lakesift_check_options, column, 64, const char*);
FIELD(lakesift_check_options, queries, 72, const int64_t*);
FIELD(lakesift_check_options, control, 80, lakesift_control);

SIZE(lakesift_data, 48);
FIELD(lakesift_data, stream, 0, struct ArrowArrayStream*);
FIELD(lakesift_data, files, 8, lakesift_strings);
FIELD(lakesift_data, vector_column, 24, const char*);
FIELD(lakesift_data, decimal, 32, const char*);
FIELD(lakesift_data, date_order, 40, const char*);

SIZE(lakesift_create_options, 80);
FIELD(lakesift_create_options, metric, 0, const char*);
FIELD(lakesift_create_options, partition_by, 8, lakesift_strings);
FIELD(lakesift_create_options, options, 24, lakesift_option_map);
FIELD(lakesift_create_options, storage, 40, lakesift_option_map);
FIELD(lakesift_create_options, control, 56, lakesift_control);

SIZE(lakesift_index_options, 48);
FIELD(lakesift_index_options, kind, 0, const char*);
FIELD(lakesift_index_options, options, 8, lakesift_option_map);
FIELD(lakesift_index_options, control, 24, lakesift_control);

FUNCTION(lakesift_error_kind, lakesift_error_get_kind, const lakesift_error*);
FUNCTION(const char*, lakesift_error_get_message, const lakesift_error*);
FUNCTION(void, lakesift_error_free, lakesift_error*);
FUNCTION(const char*, lakesift_version, void);
FUNCTION(lakesift_error*, lakesift_configure, const int32_t*, const int64_t*);
FUNCTION(lakesift_error*, lakesift_get_configuration, int32_t*, int64_t*);
FUNCTION(lakesift_error*, lakesift_table_open, const char*, const lakesift_open_options*,
         lakesift_table**);
FUNCTION(lakesift_error*, lakesift_table_create, const char*, const lakesift_data*,
         const lakesift_create_options*, lakesift_table**);
FUNCTION(lakesift_error*, lakesift_table_pin, const lakesift_table*, lakesift_table**);
FUNCTION(void, lakesift_table_free, lakesift_table*);
FUNCTION(const char*, lakesift_table_path, const lakesift_table*);
FUNCTION(bool, lakesift_table_is_pinned, const lakesift_table*);
FUNCTION(lakesift_error*, lakesift_table_snapshot_id, const lakesift_table*, int64_t*);
FUNCTION(lakesift_error*, lakesift_table_schema, const lakesift_table*, struct ArrowSchema*);
FUNCTION(lakesift_error*, lakesift_table_search, const lakesift_table*, const lakesift_queries*,
         int64_t, const lakesift_search_options*, struct ArrowArrayStream*);
FUNCTION(lakesift_error*, lakesift_table_explain, const lakesift_table*, const lakesift_queries*,
         int64_t, const lakesift_search_options*, bool, lakesift_report**);
FUNCTION(lakesift_error*, lakesift_table_prepare, const lakesift_table*, const lakesift_where*,
         const lakesift_control*, lakesift_filter**);
FUNCTION(lakesift_error*, lakesift_table_scan, const lakesift_table*, const lakesift_scan_options*,
         struct ArrowArrayStream*);
FUNCTION(lakesift_error*, lakesift_table_count, const lakesift_table*, const lakesift_where*,
         const lakesift_control*, int64_t*);
FUNCTION(lakesift_error*, lakesift_table_vector_of, const lakesift_table*, const lakesift_where*,
         const char*, const lakesift_control*, lakesift_vectors**);
FUNCTION(lakesift_error*, lakesift_table_info, const lakesift_table*, const lakesift_control*,
         lakesift_report**);
FUNCTION(lakesift_error*, lakesift_table_history, const lakesift_table*, const lakesift_control*,
         struct ArrowArrayStream*);
FUNCTION(lakesift_error*, lakesift_table_check, const lakesift_table*,
         const lakesift_check_options*, bool*, lakesift_report**);
FUNCTION(lakesift_error*, lakesift_table_check_vectors, const lakesift_table*,
         const lakesift_queries*, const lakesift_check_options*, bool*, lakesift_report**);
FUNCTION(lakesift_error*, lakesift_stream_next, struct ArrowArrayStream*, struct ArrowArray*);
FUNCTION(lakesift_error*, lakesift_table_create_or_append, const char*, const lakesift_data*,
         const lakesift_create_options*, int64_t*);
FUNCTION(lakesift_error*, lakesift_table_append, const lakesift_table*, const lakesift_data*,
         const lakesift_control*, int64_t*);
FUNCTION(lakesift_error*, lakesift_table_delete, const lakesift_table*, const lakesift_where*,
         const lakesift_control*, int64_t*);
FUNCTION(lakesift_error*, lakesift_table_create_tag, const lakesift_table*, const char*, int64_t*);
FUNCTION(lakesift_error*, lakesift_table_set_options, const lakesift_table*,
         const lakesift_option_map*, int64_t*);
FUNCTION(lakesift_error*, lakesift_table_create_index, const lakesift_table*, const char*,
         const lakesift_index_options*, int64_t*);
FUNCTION(lakesift_error*, lakesift_table_drop_index, const lakesift_table*, const char*,
         const char*, int64_t*);
FUNCTION(int64_t, lakesift_filter_count, const lakesift_filter*);
FUNCTION(int64_t, lakesift_filter_snapshot_id, const lakesift_filter*);
FUNCTION(void, lakesift_filter_free, lakesift_filter*);
FUNCTION(const char*, lakesift_report_text, const lakesift_report*);
FUNCTION(const char*, lakesift_report_json, const lakesift_report*);
FUNCTION(void, lakesift_report_free, lakesift_report*);
FUNCTION(lakesift_error*, lakesift_vectors_from_text, const char*, size_t, lakesift_vectors**);
FUNCTION(lakesift_error*, lakesift_vectors_from_file, const char*, const char*,
         const lakesift_control*, lakesift_vectors**);
FUNCTION(lakesift_queries, lakesift_vectors_as_queries, const lakesift_vectors*);
FUNCTION(void, lakesift_vectors_free, lakesift_vectors*);
FUNCTION(lakesift_error*, lakesift_parameter_convert, const lakesift_parameter*,
         const struct ArrowSchema*, int32_t*, struct ArrowArray*);
FUNCTION(lakesift_error*, lakesift_number_from_text, const char*, size_t, struct ArrowSchema*,
         struct ArrowArray*);
FUNCTION(lakesift_error*, lakesift_configure_cache_dir, const char*, const int64_t*);
FUNCTION(lakesift_error*, lakesift_stats, lakesift_report**);
FUNCTION(void, lakesift_set_log_handler, void (*)(const char*));
FUNCTION(lakesift_error*, lakesift_table_open_with_staleness, const char*,
         const lakesift_open_options*, int64_t, lakesift_table**);
FUNCTION(lakesift_error*, lakesift_table_open_in_catalog, const char*, const lakesift_option_map*,
         const lakesift_open_options*, int64_t, lakesift_table**);
FUNCTION(lakesift_error*, lakesift_table_warm, const lakesift_table*, const char*,
         const lakesift_control*);
FUNCTION(lakesift_error*, lakesift_table_search_with_extras, const lakesift_table*,
         const lakesift_queries*, int64_t, const lakesift_search_options*,
         const lakesift_search_extras*, struct ArrowArrayStream*);
FUNCTION(lakesift_error*, lakesift_table_explain_with_extras, const lakesift_table*,
         const lakesift_queries*, int64_t, const lakesift_search_options*,
         const lakesift_search_extras*, bool, lakesift_report**);
FUNCTION(lakesift_error*, lakesift_json_extract, struct ArrowArray*, const lakesift_parameter*,
         bool, struct ArrowArray*);
FUNCTION(lakesift_error*, lakesift_set_text_library, const char*);
FUNCTION(lakesift_error*, lakesift_table_search_with_text, const lakesift_table*,
         const lakesift_queries*, int64_t, const lakesift_search_options*,
         const lakesift_search_extras*, const lakesift_text_options*, struct ArrowArrayStream*);
FUNCTION(lakesift_error*, lakesift_table_explain_with_text, const lakesift_table*,
         const lakesift_queries*, int64_t, const lakesift_search_options*,
         const lakesift_search_extras*, const lakesift_text_options*, bool, lakesift_report**);

int main(void) { return 0; }
