// Prints the sandals that look most like the first image of tests/data/tables/fashion.
#include <arrow/table.h>
#include <lakesift/lakesift.h>

#include <iostream>
#include <vector>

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
    std::cout << found->ToString();
  } catch (const lakesift::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
