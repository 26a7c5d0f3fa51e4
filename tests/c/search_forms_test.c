// List parameters, the fields of lakesift_search_extras, and JSON. The argument is an empty folder.
#include "support.h"

static lakesift_parameter Int(int64_t value) {
  return (lakesift_parameter){.type = LAKESIFT_PARAMETER_INT, .integer = value};
}

static lakesift_parameter List(const lakesift_parameter* items, size_t count) {
  return (lakesift_parameter){
      .type = LAKESIFT_PARAMETER_LIST, .data = (const char*)items, .size = count};
}

static void TestLists(const lakesift_table* table) {
  const lakesift_parameter items[] = {Int(3), {.type = LAKESIFT_PARAMETER_NULL}, Int(5)};
  lakesift_parameter list = List(items, 3);
  const lakesift_where where = {"id IN (?)", &list, 1};
  CHECK(Count(table, where) == 2);
  list = List(NULL, 0);
  CHECK(Count(table, where) == 0);
  int64_t count = 0;
  list = List(NULL, 1);
  FAILS(lakesift_table_count(table, &where, NULL, &count), INVALID_ARGUMENT, "NULL");
  list = List(items, SIZE_MAX);
  FAILS(lakesift_table_count(table, &where, NULL, &count), INVALID_ARGUMENT, "cannot number");
  list = List(&list, 1);
  FAILS(lakesift_table_count(table, &where, NULL, &count), INVALID_ARGUMENT, "cannot hold a list");
}

static void TestQueryParams(const lakesift_table* table) {
  const lakesift_queries queries = {.values = (float[]){0, 0, 100, 0}, .count = 2, .dimension = 2};
  const lakesift_parameter least = Int(4);
  const lakesift_parameter ids[] = {Int(3), Int(4), Int(7), Int(90), Int(99)};
  lakesift_parameter values[] = {List(ids, 4), Int(7), List(ids, 5), Int(90)};
  const lakesift_search_options options = {
      .where = {"id >= ? AND id IN (?) AND id <> ?", &least, 1}};
  lakesift_query_params params = {values, 2, 2};
  const lakesift_search_extras extras = {.query_params = &params};
  struct ArrowArrayStream rows;
  OK(lakesift_table_search_with_extras(table, &queries, 2, &options, &extras, &rows));
  CHECK(!strcmp(Column(&rows, 1), "4 90 99 7 "));
  lakesift_report* report = NULL;
  OK(lakesift_table_explain_with_extras(table, &queries, 2, &options, &extras, true, &report));
  CHECK(strstr(lakesift_report_text(report), "id >= 4") != NULL);
  lakesift_report_free(report);

  const lakesift_query_params bad[] = {
      {values, 1, 2}, {values, 2, 1}, {NULL, 2, 2}, {values, SIZE_MAX, 2}, {values, 2, SIZE_MAX}};
  for (size_t i = 0; i < sizeof bad / sizeof *bad; ++i) {
    params = bad[i];
    FAILS(lakesift_table_search_with_extras(table, &queries, 2, &options, &extras, &rows),
          INVALID_ARGUMENT, "quer");
  }
  params = (lakesift_query_params){values, 2, 2};
  values[3].type = 99;
  FAILS(lakesift_table_search_with_extras(table, &queries, 2, &options, &extras, &rows),
        INVALID_ARGUMENT, "query 1");
}

static void TestGroupsRangesAndPages(const lakesift_table* table) {
  const lakesift_queries origin = {.values = (float[]){0, 0}, .count = 1, .dimension = 2};
  const lakesift_search_options near = {.min_score = &(double){0.09}};
  const struct {
    const lakesift_queries* queries;
    const lakesift_search_options* options;
    lakesift_search_extras extras;
    const char* ids;
  } cases[] = {
      {&origin, NULL, {0}, "0 1 "},
      {&origin, NULL, {.group_by = "day", .group_size = 2}, "0 20 1 21 "},
      {&origin, NULL, {.offset = 3}, "3 4 "},
      {&origin, &near, {.unlimited = true}, "0 1 2 3 "},
      {NULL, NULL, {.similar_to = "id = 7"}, "6 8 "},
      {NULL, NULL, {.similar_to = "id = 7", .include_self = true}, "7 6 "},
  };
  struct ArrowArrayStream rows;
  for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i) {
    OK(lakesift_table_search_with_extras(table, cases[i].queries, 2, cases[i].options,
                                         &cases[i].extras, &rows));
    Check(!strcmp(Column(&rows, 0), cases[i].ids), cases[i].ids, __LINE__);
  }
  const struct {
    lakesift_search_extras extras;
    const char* words;
  } bad[] = {
      {{.group_by = "nope"}, "nope"},
      {{.group_by = "day", .group_size = -1}, "group_size"},
      {{.offset = -1}, "offset"},
      {{.unlimited = true}, "min_score"},
      {{.similar_to = "id = 7"}, "similar_to"},
  };
  for (size_t i = 0; i < sizeof bad / sizeof *bad; ++i) {
    FAILS(lakesift_table_search_with_extras(table, &origin, 2, NULL, &bad[i].extras, &rows),
          INVALID_ARGUMENT, bad[i].words);
  }
}

static void MarkReleased(struct ArrowArray* array) { array->release = NULL; }

static struct ArrowArray Texts(const void** buffers) {
  return (struct ArrowArray){
      .length = 2, .n_buffers = 3, .buffers = buffers, .release = MarkReleased};
}

static void TestJson(void) {
  const void* buffers[] = {NULL, (int32_t[]){0, 9, 12}, "{\"a\":\"y\"}[1]"};
  const lakesift_parameter key = {.type = LAKESIFT_PARAMETER_STRING, .data = "a", .size = 1};
  struct ArrowArray texts = Texts(buffers);
  struct ArrowArray values;
  OK(lakesift_json_extract(&texts, &key, true, &values));
  CHECK(texts.release == NULL && values.length == 2 && values.null_count == 1);
  CHECK(((const int32_t*)values.buffers[1])[1] == 1 && *(const char*)values.buffers[2] == 'y');
  values.release(&values);
  const lakesift_parameter negative = Int(-1);
  FAILS(lakesift_json_extract(&texts, &key, true, &values), INVALID_ARGUMENT, "released");
  texts = Texts(buffers);
  FAILS(lakesift_json_extract(&texts, &negative, true, &values), INVALID_ARGUMENT, "from 0");
  CHECK(texts.release == NULL);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  char csv[kPathSize];
  char path[kPathSize];
  snprintf(csv, sizeof csv, "%s/rows.csv", argv[1]);
  snprintf(path, sizeof path, "%s/table", argv[1]);
  WriteCsv(csv);
  lakesift_table* table = NULL;
  OK(lakesift_table_create(path, &(lakesift_data){.files = {(const char*[]){csv}, 1}}, NULL,
                           &table));
  TestLists(table);
  TestQueryParams(table);
  TestGroupsRangesAndPages(table);
  TestJson();
  lakesift_table_free(table);
  return 0;
}
