// Uses the C interface as a C program does. The argument is an empty folder.
#include "lakesift/c_api.h"

#include "support.h"

static bool Stop(void* calls) { return ++*(int*)calls > 0; }

static void TestSearch(const lakesift_table* table) {
  const float values[] = {0, 0, 100.25F, 0, 0};
  lakesift_queries queries = {.values = values, .count = 1, .dimension = 2};
  const lakesift_parameter least = {.type = LAKESIFT_PARAMETER_INT, .integer = 50};
  const lakesift_strings select = {(const char*[]){"id"}, 1};
  lakesift_search_options options = {.where = {"id >= ?", &least, 1}, .select = &select};
  struct ArrowArrayStream rows;
  OK(lakesift_table_search(table, &queries, 3, &options, &rows));
  struct ArrowSchema schema;
  CHECK(rows.get_schema(&rows, &schema) == 0);
  CHECK(schema.n_children == 2 && !strcmp(schema.children[1]->name, "_score"));
  schema.release(&schema);
  CHECK(!strcmp(Column(&rows, 0), "50 51 52 "));

  lakesift_filter* filter = NULL;
  OK(lakesift_table_prepare(table, &options.where, NULL, &filter));
  CHECK(lakesift_filter_count(filter) == kRows - 50 && lakesift_filter_snapshot_id(filter) == 1);
  options.where = (lakesift_where){.filter = filter};
  queries.count = 2;
  OK(lakesift_table_search(table, &queries, 2, &options, &rows));
  CHECK(!strcmp(Column(&rows, 1), "50 51 100 101 "));
  options.min_score = &(double){0.9};
  OK(lakesift_table_search(table, &queries, 2, &options, &rows));
  CHECK(!strcmp(Column(&rows, 1), "100 "));

  lakesift_report* report = NULL;
  OK(lakesift_table_explain(table, &queries, 2, &options, true, &report));
  CHECK(strstr(lakesift_report_text(report), "id >= 50") != NULL);
  CHECK(strstr(lakesift_report_json(report), "\"filter_evaluations\":0") != NULL);
  lakesift_report_free(report);
  lakesift_filter_free(filter);

  FAILS(lakesift_table_search(table, &queries, 0, NULL, &rows), INVALID_ARGUMENT, "k");
  FAILS(lakesift_table_search(table, NULL, 1, NULL, &rows), INVALID_ARGUMENT, "queries");
  FAILS(lakesift_table_search(NULL, &queries, 1, NULL, &rows), INVALID_ARGUMENT, "table");
  FAILS(lakesift_table_search(table, &queries, 1, NULL, NULL), INVALID_ARGUMENT, "out");
  queries.count = SIZE_MAX;
  FAILS(lakesift_table_search(table, &queries, 1, NULL, &rows), INVALID_ARGUMENT, "queries");
  queries = (lakesift_queries){.values = values, .count = 1, .dimension = 5};
  FAILS(lakesift_table_search(table, &queries, 1, NULL, &rows), INVALID_ARGUMENT, "5");
}

static void TestFilters(const lakesift_table* table) {
  const struct {
    const char* predicate;
    lakesift_parameter value;
    int64_t rows;
  } cases[] = {
      {"id <> ?", {.type = LAKESIFT_PARAMETER_NULL}, 0},
      {"even = ? AND id < 3", {.type = LAKESIFT_PARAMETER_BOOL, .integer = 1}, 2},
      {"id < ?", {.type = LAKESIFT_PARAMETER_DOUBLE, .real = 2.5}, 3},
      {"id < ?", {.type = LAKESIFT_PARAMETER_DECIMAL, .data = "4.01", .size = 4}, 5},
      {"name = ?", {.type = LAKESIFT_PARAMETER_STRING, .data = "it's 7777", .size = 6}, 1},
      {"day = ?", {.type = LAKESIFT_PARAMETER_DATE, .integer = 3}, kRows / 20},
      {"day < ?", {.type = LAKESIFT_PARAMETER_TIMESTAMP, .integer = 86400, .nanos = 1}, kRows / 10},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i) {
    const lakesift_where where = {cases[i].predicate, &cases[i].value, 1};
    Check(Count(table, where) == cases[i].rows, cases[i].predicate, __LINE__);
  }
  const int64_t row_ids[] = {7, 9};
  CHECK(Count(table, (lakesift_where){.row_ids = row_ids, .row_id_count = 2}) == 2);
  CHECK(Count(table, (lakesift_where){.row_ids = row_ids}) == 0);
  int64_t count = 0;
  const lakesift_where unknown = {"id = ?", &(lakesift_parameter){.type = 99}, 1};
  FAILS(lakesift_table_count(table, &unknown, NULL, &count), INVALID_ARGUMENT, "99");
  FAILS(lakesift_table_count(table, &(lakesift_where){"nope = 1"}, NULL, &count), INVALID_ARGUMENT,
        "nope");
}

static void TestVectors(const lakesift_table* table, const char* csv) {
  lakesift_vectors* vectors = NULL;
  OK(lakesift_table_vector_of(table, &(lakesift_where){"id = 7"}, NULL, NULL, &vectors));
  CHECK(lakesift_vectors_as_queries(vectors).values[0] == 7);
  lakesift_vectors_free(vectors);
  OK(lakesift_vectors_from_text("[1, 2, 3]", 9, &vectors));
  CHECK(lakesift_vectors_as_queries(vectors).dimension == 3);
  lakesift_vectors_free(vectors);
  OK(lakesift_vectors_from_file(csv, "v", NULL, &vectors));
  CHECK(lakesift_vectors_as_queries(vectors).count == kRows);
  lakesift_vectors_free(vectors);
}

static void TestWrites(const lakesift_table* table, const char* path) {
  lakesift_table* first = NULL;
  OK(lakesift_table_pin(table, &first));
  CHECK(lakesift_table_is_pinned(first) && !lakesift_table_is_pinned(table));
  int64_t snapshot = 0;
  OK(lakesift_table_create_tag(table, "first", &snapshot));
  CHECK(snapshot == 1);

  struct ArrowArrayStream rows;
  const lakesift_scan_options scan = {.where = {"id > 10"}, .limit = &(int64_t){2}};
  OK(lakesift_table_scan(table, &scan, &rows));
  FAILS(lakesift_table_append(first, &(lakesift_data){&rows}, NULL, NULL), INVALID_ARGUMENT,
        "read-only");
  CHECK(rows.release == NULL);
  OK(lakesift_table_scan(table, &scan, &rows));
  OK(lakesift_table_append(table, &(lakesift_data){&rows}, NULL, &snapshot));
  CHECK(snapshot == 2 && Count(table, (lakesift_where){"id = 11"}) == 2);
  OK(lakesift_table_scan(table, &scan, &rows));
  OK(lakesift_table_create_or_append(path, &(lakesift_data){&rows}, NULL, NULL));
  OK(lakesift_table_history(table, NULL, &rows));
  CHECK(!strcmp(Column(&rows, 0), "1 2 3 "));
  FAILS(lakesift_table_history(NULL, NULL, &rows), INVALID_ARGUMENT, "table");

  int calls = 0;
  const lakesift_control stop = {.should_stop = Stop, .context = &calls};
  const lakesift_where low = {"id < 100"};
  FAILS(lakesift_table_delete(table, &low, &stop, NULL), CANCELLED, "");
  CHECK(calls > 0 && Count(table, low) == 104);
  OK(lakesift_table_delete(table, &low, NULL, NULL));
  CHECK(Count(table, low) == 0 && Count(first, low) == 100);

  const lakesift_option shard = {"global-index.row-count-per-shard", "50"};
  OK(lakesift_table_set_options(table, &(lakesift_option_map){&shard, 1}, NULL));
  OK(lakesift_table_create_index(table, "v", &(lakesift_index_options){"ivf-flat"}, NULL));
  lakesift_report* report = NULL;
  OK(lakesift_table_info(table, NULL, &report));
  CHECK(strstr(lakesift_report_text(report), "ivf-flat") != NULL);
  CHECK(strstr(lakesift_report_json(report), shard.key) != NULL);
  lakesift_report_free(report);
  const lakesift_option unset = {shard.key, NULL};
  OK(lakesift_table_set_options(table, &(lakesift_option_map){&unset, 1}, NULL));
  OK(lakesift_table_info(table, NULL, &report));
  CHECK(strstr(lakesift_report_json(report), shard.key) == NULL);
  lakesift_report_free(report);
  bool sound = false;
  OK(lakesift_table_check(table, &(lakesift_check_options){.queries = &(int64_t){0}}, &sound,
                          &report));
  CHECK(sound);
  lakesift_report_free(report);
  const lakesift_queries own = {.values = (float[]){1, 0, 2, 0}, .count = 2, .dimension = 2};
  OK(lakesift_table_check_vectors(table, &own, NULL, &sound, &report));
  CHECK(strstr(lakesift_report_json(report), "\"queries\":2,") != NULL);
  lakesift_report_free(report);
  OK(lakesift_table_drop_index(table, "v", NULL, &snapshot));
  int64_t newest = 0;
  OK(lakesift_table_snapshot_id(table, &newest));
  CHECK(newest == snapshot && newest > 4);

  lakesift_table* tagged = NULL;
  OK(lakesift_table_open(path, &(lakesift_open_options){.tag = "first"}, &tagged));
  OK(lakesift_table_scan(tagged, &scan, &rows));
  lakesift_table_free(tagged);
  lakesift_table_free(first);
  CHECK(!strcmp(Column(&rows, 0), "11 12 "));
  FAILS(lakesift_table_open(path, &(lakesift_open_options){.snapshot = 99}, &tagged), NOT_FOUND,
        "99");
}

static void NeverRelease(struct ArrowSchema* schema) { CHECK(schema == NULL); }

static lakesift_parameter Decimal(const char* text) {
  return (lakesift_parameter){
      .type = LAKESIFT_PARAMETER_DECIMAL, .data = text, .size = strlen(text)};
}

// Releases the array, and returns its one integer, or the low 8 bytes of a wider one.
static int64_t TakeInteger(struct ArrowArray* array, int bytes) {
  CHECK(array->length == 1 && array->offset == 0 && array->null_count == 0);
  const void* data = array->buffers[1];
  int64_t value = *(const int8_t*)data;
  if (bytes == 4) value = *(const int32_t*)data;
  if (bytes >= 8) value = *(const int64_t*)data;
  array->release(array);
  return value;
}

static void TestConversions(void) {
  const lakesift_parameter before_1970 = {LAKESIFT_PARAMETER_TIMESTAMP, 999999000, -1};
  const lakesift_parameter year_9999 = {.type = LAKESIFT_PARAMETER_DATE, .integer = 2932896};
  const struct {
    const char* format;
    int bytes;
    lakesift_parameter value;
    int64_t converted;
    int32_t order;
  } cases[] = {
      {"i", 4, Decimal("9"), 9, 0},
      {"i", 4, Decimal("9.5"), 9, 1},
      {"l", 8, Decimal("-0.5"), -1, 1},
      {"c", 1, Decimal("200"), 127, 1},
      {"c", 1, Decimal("-128.5"), -128, -1},
      {"d:4,2", 16, Decimal("19.995"), 1999, 1},
      {"d:4,2", 16, Decimal("-1e400"), -9999, -1},
      {"tdD", 4, before_1970, -1, 1},
      {"tss:", 8, before_1970, -1, 1},
      {"tsm:UTC", 8, before_1970, -1, 1},
      {"tsu:", 8, before_1970, -1, 0},
      {"tsn:", 8, before_1970, -1000, 0},
      {"tsn:", 8, year_9999, INT64_MAX, 1},
      {"ttm", 4, {.type = LAKESIFT_PARAMETER_TIME, .integer = 1000500000}, 1000, 1},
      {"ttm", 4, {.type = LAKESIFT_PARAMETER_TIME, .integer = 86400000000000}, 86400000, 0},
  };
  struct ArrowSchema column = {.name = "x", .release = NeverRelease};
  struct ArrowArray array;
  int32_t order = 0;
  for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i) {
    column.format = cases[i].format;
    OK(lakesift_parameter_convert(&cases[i].value, &column, &order, &array));
    Check(TakeInteger(&array, cases[i].bytes) == cases[i].converted && order == cases[i].order,
          cases[i].format, __LINE__);
  }
  column.format = "i";
  FAILS(lakesift_parameter_convert(&year_9999, &column, &order, &array), INVALID_ARGUMENT, "date");
  FAILS(lakesift_parameter_convert(&(lakesift_parameter){0}, &column, &order, &array),
        INVALID_ARGUMENT, "NULL");
  column.format = "u";
  FAILS(lakesift_parameter_convert(&year_9999, &column, &order, &array), UNSUPPORTED, "string");
}

static void TestNumbers(void) {
  const struct {
    const char* text;
    const char* format;
    double real;
    int64_t unscaled;
  } cases[] = {
      {"0.10", "g", 0.1, 0},
      {"1e30", "g", 1e30, 0},
      {"1.00000000000000001e-70", "g", 1e-70, 0},
      {"9007199254740993", "d:16,0,256", 0, 9007199254740993},
      {"9007199254740993001e-22", "d:22,22,256", 0, 9007199254740993001},
      {"-1.0000000000000000100e18", "d:19,0,256", 0, -1000000000000000010},
  };
  struct ArrowSchema type;
  struct ArrowArray array;
  for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i) {
    OK(lakesift_number_from_text(cases[i].text, strlen(cases[i].text), &type, &array));
    int64_t bits = cases[i].unscaled;
    if (cases[i].real != 0) memcpy(&bits, &cases[i].real, sizeof bits);
    Check(!strcmp(type.format, cases[i].format) && TakeInteger(&array, 8) == bits, cases[i].text,
          __LINE__);
    type.release(&type);
  }
  FAILS(lakesift_number_from_text("1e", 2, &type, &array), INVALID_ARGUMENT, "not a number");
}

static void TestServing(const char* path, const char* folder) {
  lakesift_table* table = NULL;
  FAILS(lakesift_table_open_with_staleness(path, NULL, -1, &table), INVALID_ARGUMENT, "at least 0");
  OK(lakesift_table_open_with_staleness(path, NULL, 60000, &table));
  OK(lakesift_table_warm(table, NULL, NULL));
  FAILS(lakesift_table_warm(table, "absent", NULL), INVALID_ARGUMENT, "absent");
  lakesift_table_free(table);

  FAILS(lakesift_configure_cache_dir(folder, &(int64_t){-1}), INVALID_ARGUMENT, "cache_dir_bytes");
  OK(lakesift_configure_cache_dir(folder, NULL));
  lakesift_report* report = NULL;
  OK(lakesift_stats(&report));
  CHECK(strstr(lakesift_report_json(report), "\"requests\":0,"));
  CHECK(!strstr(lakesift_report_json(report), "\"queries\":0,"));
  CHECK(!strstr(lakesift_report_json(report), "\"disk_cache_bytes\":0,"));
  lakesift_report_free(report);
}

int main(int argc, char** argv) {
  CHECK(argc == 2 && strchr(lakesift_version(), '.'));
  int32_t threads = 0;
  OK(lakesift_configure(&(int32_t){3}, NULL));
  OK(lakesift_get_configuration(&threads, NULL));
  CHECK(threads == 3);

  char csv[kPathSize];
  char path[kPathSize];
  snprintf(csv, sizeof csv, "%s/rows.csv", argv[1]);
  snprintf(path, sizeof path, "%s/table", argv[1]);
  WriteCsv(csv);
  lakesift_table* table = NULL;
  FAILS(lakesift_table_open(path, NULL, &table), NOT_FOUND, path);
  FAILS(lakesift_table_create(path, &(lakesift_data){0}, NULL, &table), INVALID_ARGUMENT, "data");
  CHECK(table == NULL);
  OK(lakesift_table_create(path, &(lakesift_data){.files = {(const char*[]){csv}, 1}}, NULL,
                           &table));
  CHECK(!strcmp(lakesift_table_path(table), path));
  struct ArrowSchema schema;
  OK(lakesift_table_schema(table, &schema));
  CHECK(schema.n_children == 5 && !strcmp(schema.children[0]->format, "l"));
  schema.release(&schema);

  TestSearch(table);
  TestFilters(table);
  TestVectors(table, csv);
  TestConversions();
  TestNumbers();
  TestServing(path, argv[1]);
  TestWrites(table, path);
  lakesift_table_free(table);
  return 0;
}
