// What the programs that test the C interface share.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lakesift/c_api.h"

#define CHECK(condition) Check(condition, #condition, __LINE__)
#define OK(call) Expect(call, 0, "", __LINE__)
#define FAILS(call, kind, words) Expect(call, LAKESIFT_ERROR_##kind, words, __LINE__)

enum { kRows = 200, kPathSize = 4096 };

static inline void Check(bool holds, const char* what, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\n", line, what);
  exit(1);
}

static inline void Expect(lakesift_error* error, int kind, const char* words, int line) {
  const char* message = error ? lakesift_error_get_message(error) : "no error";
  Check((error ? (int)lakesift_error_get_kind(error) : 0) == kind && strstr(message, words),
        message, line);
  lakesift_error_free(error);
}

// Releases the stream, and returns the values of one BIGINT column, such as "3 4 5 ".
static inline const char* Column(struct ArrowArrayStream* stream, int column) {
  static char text[256];
  text[0] = '\0';
  for (struct ArrowArray batch;; batch.release(&batch)) {
    OK(lakesift_stream_next(stream, &batch));
    if (!batch.release) break;
    const struct ArrowArray* array = batch.children[column];
    const int64_t* values = (const int64_t*)array->buffers[1] + array->offset;
    for (int64_t i = 0; i < batch.length; ++i) {
      snprintf(text + strlen(text), sizeof text - strlen(text), "%d ", (int)values[i]);
    }
  }
  stream->release(stream);
  return text;
}

static inline int64_t Count(const lakesift_table* table, lakesift_where where) {
  int64_t count = -1;
  OK(lakesift_table_count(table, &where, NULL, &count));
  return count;
}

// Row i has the vector [i, 0].
static inline void WriteCsv(const char* path) {
  FILE* file = fopen(path, "w");
  CHECK(file != NULL);
  fputs("id,v,name,day,even\n", file);
  for (int i = 0; i < kRows; ++i) {
    fprintf(file, "%d,\"[%d.0, 0.0]\",it's %d,1970-01-%02d,%s\n", i, i, i, i % 20 + 1,
            i % 2 ? "false" : "true");
  }
  fclose(file);
}
