// Prints the sandals that look most like the first image of tests/data/tables/fashion.
#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <lakesift/lakesift.h>

#include <cstdint>
#include <iomanip>
#include <iostream>
#include <vector>

namespace {

void Print(const arrow::RecordBatch& rows) {
  const arrow::Int64Array ids(rows.GetColumnByName("id")->data());
  const arrow::StringArray categories(rows.GetColumnByName("category")->data());
  const arrow::FloatArray scores(rows.GetColumnByName("_score")->data());
  for (std::int64_t row = 0; row < rows.num_rows(); ++row) {
    std::cout << ids.Value(row) << ' ' << std::quoted(categories.GetView(row)) << ' '
              << scores.Value(row) << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: similar_sandals TABLE\n";
    return 2;
  }
  try {
    const lakesift::Table table = lakesift::Table::Open(argv[1]);
    const std::vector<float> query = table.VectorOf({.predicate = "id = 0"});
    const auto found =
        table.Search(lakesift::Queries::One(query),
                     {.k = 3, .where = {.predicate = "category = ?", .params = {"sandal"}}});
    Print(*found->CombineChunksToBatch().ValueOrDie());
  } catch (const lakesift::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
