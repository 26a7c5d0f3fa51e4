// Opens db.items, which has the ids 0 to 29, in a catalog. The arguments are its URI and a token.
#include "lakesift/c_api.h"

#include "support.h"

int main(int argc, char** argv) {
  CHECK(argc == 3);
  const lakesift_option items[] = {
      {"uri", argv[1]}, {"warehouse", "lake"}, {"token.provider", "bear"}, {"token", argv[2]}};
  const lakesift_option_map catalog = {items, 4};
  lakesift_table* table = NULL;
  FAILS(lakesift_table_open_in_catalog("db.none", &catalog, NULL, 0, &table), NOT_FOUND, "db.none");
  FAILS(lakesift_table_open_in_catalog(NULL, &catalog, NULL, 0, &table), INVALID_ARGUMENT, "name");

  int64_t number = 0;
  OK(lakesift_table_open_in_catalog("db.items", &catalog, NULL, 0, &table));
  OK(lakesift_table_delete(table, &(lakesift_where){.predicate = "id >= 5"}, NULL, &number));
  OK(lakesift_table_count(table, NULL, NULL, &number));
  CHECK(number == 5);
  lakesift_table_free(table);

  const lakesift_open_options first = {.snapshot = 1};
  OK(lakesift_table_open_in_catalog("db.items", &catalog, &first, 0, &table));
  OK(lakesift_table_count(table, NULL, NULL, &number));
  CHECK(number == 10);
  lakesift_table_free(table);
  return 0;
}
