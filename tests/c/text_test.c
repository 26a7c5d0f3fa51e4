// Keyword and hybrid search. The arguments are an empty folder and the full-text library.
#include "support.h"

static const lakesift_queries kOrigin = {(const float[]){0, 0}, 1, 2};
static const lakesift_strings kId = {(const char* const[]){"id"}, 1};
static const lakesift_search_options kIds = {.select = &kId};

static lakesift_text Text(const char* text) { return (lakesift_text){text, strlen(text)}; }

// The ids that a search of one query finds.
static const char* Find(const lakesift_table* table, const lakesift_queries* vectors, int64_t k,
                        lakesift_text_options text) {
  struct ArrowArrayStream rows;
  OK(lakesift_table_search_with_text(table, vectors, k, &kIds, NULL, &text, &rows));
  return Column(&rows, 0);
}

static void TestLibrary(const lakesift_table* table, const char* path) {
  const lakesift_text word = Text("7");
  const lakesift_text_options text = {.text = &(lakesift_text_queries){&word, 1}};
  struct ArrowArrayStream rows;
  FAILS(lakesift_set_text_library(NULL), INVALID_ARGUMENT, "path");
  OK(lakesift_set_text_library("/no/such/library.so"));
  FAILS(lakesift_table_search_with_text(table, NULL, 3, NULL, NULL, &text, &rows), UNSUPPORTED,
        "lakesift[text]");
  OK(lakesift_set_text_library(path));
  CHECK(!strcmp(Find(table, NULL, 3, text), "7 "));
}

// The name of row i holds the word i. Equal scores come in the order of the rows.
static void TestKeywords(const lakesift_table* table) {
  lakesift_text words[] = {{"9\0 4 150", 4}, {NULL, 0}, Text("8 5 6")};
  lakesift_text_queries queries = {words, 1};
  const lakesift_text_options text = {.text = &queries, .text_column = "name"};
  CHECK(!strcmp(Find(table, NULL, 5, text), "4 9 "));

  queries.count = 3;
  const lakesift_search_options even = {.where = {"even"}, .select = &kId};
  struct ArrowArrayStream rows;
  OK(lakesift_table_search_with_text(table, NULL, 2, &even, NULL, &text, &rows));
  CHECK(!strcmp(Column(&rows, 1), "4 6 8 "));
  const lakesift_search_extras second = {.offset = 1};
  OK(lakesift_table_search_with_text(table, NULL, 1, &kIds, &second, &text, &rows));
  CHECK(!strcmp(Column(&rows, 1), "9 6 "));
}

// The vector ranks 0, 1, 2, and the text 2, 50.
static void TestHybrid(const lakesift_table* table) {
  const lakesift_text words = Text("2 50");
  lakesift_text_options text = {.text = &(lakesift_text_queries){&words, 1}};
  CHECK(!strcmp(Find(table, &kOrigin, 3, text), "2 0 1 "));
  text.text_weight = &(double){3};
  CHECK(!strcmp(Find(table, &kOrigin, 3, text), "2 50 0 "));
  text = (lakesift_text_options){.text = text.text, .fusion = "mrr", .vector_weight = &(double){4}};
  CHECK(!strcmp(Find(table, &kOrigin, 3, text), "0 2 1 "));

  lakesift_report* report = NULL;
  OK(lakesift_table_explain_with_text(table, &kOrigin, 3, NULL, NULL, &text, true, &report));
  CHECK(strstr(lakesift_report_text(report), "mrr") != NULL);
  lakesift_report_free(report);
}

static void TestRoutes(const lakesift_table* table) {
  const lakesift_text word = Text("50");
  const lakesift_queries far = {(const float[]){1000, 0}, 1, 2};
  const lakesift_route routes[] = {
      {.vectors = &kOrigin, .limit = 1},
      {.vectors = &far, .column = "v", .limit = 2, .weight = &(double){3}, .nprobe = 1},
      {.text = &(lakesift_text_queries){&word, 1}, .weight = &(double){2}}};
  const lakesift_text_options text = {.routes = routes, .route_count = 3};
  CHECK(!strcmp(Find(table, NULL, 10, text), "199 198 50 0 "));
}

static void TestBadArguments(const lakesift_table* table) {
  const lakesift_text word = Text("7");
  const lakesift_text_queries one = {&word, 1};
  const struct {
    lakesift_text_options text;
    const char* cause;
  } cases[] = {
      {{0}, "queries"},
      {{.text = &(lakesift_text_queries){NULL, 1}}, "query texts"},
      {{.text = &(lakesift_text_queries){&word, SIZE_MAX}}, "cannot number"},
      {{.text = &(lakesift_text_queries){&(lakesift_text){NULL, 1}, 1}}, "NULL"},
      {{.text = &one, .text_column = "id"}, "id"},
      {{.text = &one, .fusion = "best"}, "weighted_score"},
      {{.route_count = 1}, "routes"},
      {{.routes = &(lakesift_route){0}, .route_count = 1}, "either vectors or text"},
      {{.routes = &(lakesift_route){&kOrigin, &one}, .route_count = 1}, "either vectors or text"},
      {{.routes = &(lakesift_route){.text = &one, .limit = -1}, .route_count = 1}, "limit"},
      {{.routes = &(lakesift_route){&kOrigin, .refine = &(int64_t){-1}}, .route_count = 1},
       "refine"},
  };
  for (size_t i = 0; i < sizeof cases / sizeof *cases; ++i) {
    struct ArrowArrayStream rows;
    FAILS(lakesift_table_search_with_text(table, NULL, 3, NULL, NULL, &cases[i].text, &rows),
          INVALID_ARGUMENT, cases[i].cause);
  }
}

int main(int argc, char** argv) {
  CHECK(argc == 3);
  char csv[kPathSize];
  char path[kPathSize];
  snprintf(csv, sizeof csv, "%s/rows.csv", argv[1]);
  snprintf(path, sizeof path, "%s/table", argv[1]);
  WriteCsv(csv);
  lakesift_table* table = NULL;
  OK(lakesift_table_create(path, &(lakesift_data){.files = {(const char*[]){csv}, 1}}, NULL,
                           &table));
  TestLibrary(table, argv[2]);
  TestKeywords(table);
  OK(lakesift_table_create_index(table, "name", &(lakesift_index_options){"full-text"}, NULL));
  TestKeywords(table);
  TestHybrid(table);
  TestRoutes(table);
  TestBadArguments(table);
  lakesift_table_free(table);
  return 0;
}
