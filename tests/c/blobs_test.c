// Prints the images of the ten rows nearest to the origin, in hexadecimal. The argument is a table.
#include "support.h"

int main(int argc, char** argv) {
  CHECK(argc == 2);
  lakesift_table* table = NULL;
  OK(lakesift_table_open(argv[1], NULL, &table));
  const lakesift_queries origin = {.values = (float[]){0, 0}, .count = 1, .dimension = 2};
  const lakesift_strings select = {(const char*[]){"image"}, 1};
  const lakesift_search_options options = {.where = {"image IS NOT NULL"}, .select = &select};
  struct ArrowArrayStream rows;
  OK(lakesift_table_search(table, &origin, 10, &options, &rows));
  struct ArrowSchema schema;
  CHECK(rows.get_schema(&rows, &schema) == 0 && !strcmp(schema.children[0]->format, "Z"));
  schema.release(&schema);
  for (struct ArrowArray batch;; batch.release(&batch)) {
    OK(lakesift_stream_next(&rows, &batch));
    if (!batch.release) break;
    const struct ArrowArray* images = batch.children[0];
    const int64_t* offsets = (const int64_t*)images->buffers[1] + images->offset;
    const unsigned char* bytes = images->buffers[2];
    for (int64_t row = 0; row < batch.length; ++row) {
      for (int64_t at = offsets[row]; at < offsets[row + 1]; ++at) printf("%02x", bytes[at]);
      printf("\n");
    }
  }
  rows.release(&rows);
  lakesift_table_free(table);
  return 0;
}
