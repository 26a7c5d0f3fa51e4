// Input: two columns | a string in a column whose type was changed to the first's, then the
// second's.
#include <arrow/array.h>

#include "harness.h"
#include "samples.h"
#include "table/arrays.h"
#include "table/cast.h"
#include "types/arrow_types.h"

namespace lakesift::fuzz {
namespace {

constexpr std::size_t kStringColumn = 12;
constexpr std::size_t kScalarColumns = 21;

void Use(ByteReader input) {
  const auto& fields = SampleSchema().fields;
  const DataType& first = fields[Choose(input, kScalarColumns)].type;
  const DataType& second = fields[Choose(input, kScalarColumns)].type;
  // From a binary, so that text which is not UTF-8 is refused, as it is in a data file.
  DataType type{TypeKind::kBinary};
  const std::vector<Value> values = {std::string(AsText(input.rest()))};
  auto array = ArrayOf(values, type);
  for (const DataType& next : {fields[kStringColumn].type, first, second}) {
    array = CastArray(array, type, next, "the column");
    type = next;
    LAKESIFT_CHECK(array->type()->Equals(ToArrowType(type)) && array->ValidateFull().ok());
  }
}

std::vector<std::string> Seeds() {
  const std::vector<std::pair<std::size_t, const char*>> texts = {
      {0, "yes"},
      {1, "-7.5"},
      {4, "+9223372036854775807"},
      {6, " 1.5e3f"},
      {7, "-Infinity"},
      {8, "-19.995"},
      {11, "1.25E+30"},
      {14, "2024-2-29 noon"},
      {15, "10:11:12.3456"},
      {16, "1700000000000"},
      {18, "2024-02-29 10:11:12.123456789"},
      {19, "2024-02-29T10:11"}};
  std::vector<std::string> seeds;
  seeds.reserve(texts.size());
  for (const auto& [column, text] : texts) {
    seeds.push_back(Choice(column) + Choice(kStringColumn) + text);
  }
  return seeds;
}

}  // namespace

const Target kCast{"cast", 128, Use, Seeds};

}  // namespace lakesift::fuzz
