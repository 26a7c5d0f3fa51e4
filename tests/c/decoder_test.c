// C has no decoder. The table in argv[1] has its vectors in files of the format argv[2]. They are
// [id, 0, 0, ...], and an ivf-flat index covers them all.
#include "support.h"

static const char* Nearest(const lakesift_table* table, lakesift_search_options options) {
  static const float kVector[32] = {100.4f};
  const lakesift_queries query = {.values = kVector, .count = 1, .dimension = 32};
  struct ArrowArrayStream rows;
  OK(lakesift_table_search(table, &query, 3, &options, &rows));
  return Column(&rows, 0);
}

int main(int argc, char** argv) {
  (void)WriteCsv;
  CHECK(argc == 3);
  lakesift_table* table = NULL;
  OK(lakesift_table_open(argv[1], NULL, &table));
  CHECK(Count(table, (lakesift_where){.predicate = "id < 7"}) == 7);
  for (int warm = 0; warm < 2; ++warm) {
    CHECK(!strcmp(Nearest(table, (lakesift_search_options){0}), "100 101 99 "));
    CHECK(!strcmp(Nearest(table, (lakesift_search_options){.exact = true}), "100 101 99 "));
    CHECK(!strcmp(Nearest(table, (lakesift_search_options){.where = {.predicate = "id < 7"}}),
                  "6 5 4 "));
    OK(lakesift_table_warm(table, warm ? NULL : "v", NULL));
  }

  const char* const columns[] = {"v"};
  const lakesift_strings select = {columns, 1};
  struct ArrowArrayStream rows;
  const float origin[32] = {0};
  const lakesift_queries query = {.values = origin, .count = 1, .dimension = 32};
  char advice[64];
  snprintf(advice, sizeof advice, "pip install 'lakesift[%s]'", argv[2]);
  FAILS(
      lakesift_table_search(table, &query, 1, &(lakesift_search_options){.select = &select}, &rows),
      UNSUPPORTED, advice);
  lakesift_table_free(table);
}
