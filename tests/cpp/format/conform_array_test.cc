#include "format/conform_array.h"

#include <arrow/json/from_string.h>
#include <gtest/gtest.h>

#include "support/sample_columns.h"
#include "support/test_support.h"

namespace lakesift::sample {
namespace {

using enum TypeKind;
using Type = std::shared_ptr<arrow::DataType>;

std::shared_ptr<arrow::Array> FromJson(const Type& type, std::string_view json) {
  return Ok(arrow::json::ArrayFromJSONString(type, json));
}

TEST(ConformArrayTest, KeepsTheValuesOfASliceOfEveryType) {
  const std::vector<Field> fields = AllTypes();
  const auto batch = RandomBatch(fields, 100)->Slice(13, 70);
  for (const Field& field : fields) {
    const auto conformed = ConformArray(batch->column(field.id), field, "file");
    EXPECT_EQ(Difference(*conformed, *batch->column(field.id)), "");
    EXPECT_EQ(conformed->offset(), 0);
  }
}

TEST(ConformArrayTest, TakesOtherTypesThatHoldTheValues) {
  const Type pair = arrow::struct_({{"k", arrow::large_utf8()}, {"v", arrow::int64()}});
  const std::tuple<Type, DataType, const char*> cases[] = {
      {arrow::large_utf8(), {kString}, R"(["é", null, ""])"},
      {arrow::utf8_view(), {kString}, R"(["more than twelve bytes", null, "a"])"},
      {arrow::fixed_size_binary(2), {kBinary}, R"(["ab", null])"},
      {arrow::dictionary(arrow::int8(), arrow::utf8()), {kString}, R"(["a", null, "b", "a"])"},
      {arrow::uint64(), {kSmallInt}, "[32767, null]"},
      {arrow::float16(), {kFloat}, "[1.5, null]"},
      {arrow::decimal256(50, 2), {kDecimal, true, 5, 2}, R"(["-999.99", null])"},
      {arrow::decimal32(5, 2), {kDecimal, true, 5, 2}, R"(["-999.99"])"},
      {arrow::timestamp(arrow::TimeUnit::NANO), {kTimestamp, true, 3}, R"(["1960-01-01", null])"},
      {arrow::timestamp(arrow::TimeUnit::SECOND), {kTimestamp, true, 6}, R"(["9999-01-01"])"},
      {arrow::fixed_size_list(arrow::float32(), 2), ListOf({kFloat}), "[[1, 2], null, [3, null]]"},
      {arrow::large_list_view(arrow::int32()), ListOf({kInt}), "[[1], null, []]"},
      {arrow::large_list(pair), MapOf({kString}, {kInt}), R"([[["a", 1]], null])"},
      {arrow::null(), ListOf({kString}), "[null]"},
      {arrow::struct_({{"b", arrow::utf8()}, {"a", arrow::int8()}}),
       RowOf({{1, "a", {kInt}}, {2, "b", {kString}}, {3, "c", {kDate}}}),
       R"([{"a": 1, "b": "x"}, null])"}};
  for (const auto& [stored, type, json] : cases) {
    EXPECT_EQ(Difference(*ConformArray(FromJson(stored, json), {0, "x", type}, "file"),
                         *FromJson(ToArrowType(type), json)),
              "")
        << stored->ToString();
  }
}

TEST(ConformArrayTest, ANullListKeepsNoElements) {
  const auto lists = FromJson(arrow::fixed_size_list(arrow::float32(), 2), "[null, [1, 2]]");
  const auto conformed = ConformArray(lists, {0, "x", ListOf({kFloat})}, "file");
  EXPECT_EQ(conformed->data()->child_data[0]->length, 2);
}

TEST(ConformArrayTest, RefusesToChangeAValue) {
  const std::tuple<Type, DataType, const char*> cases[] = {
      {arrow::int32(), {kTinyInt}, "[128]"},
      {arrow::float64(), {kFloat}, "[0.1]"},
      {arrow::utf8(), {kInt}, R"(["1"])"},
      {arrow::decimal128(6, 2), {kDecimal, true, 5, 2}, R"(["1000.00"])"},
      {arrow::timestamp(arrow::TimeUnit::MICRO), {kTimestamp, true, 3}, "[1]"},
      {arrow::struct_({{"stranger", arrow::int32()}}), RowOf({{1, "a", {kInt}}}), "[[1]]"}};
  for (const auto& each : cases) {
    const auto array = FromJson(std::get<0>(each), std::get<2>(each));
    EXPECT_THAT([&] { ConformArray(array, {0, "x", std::get<1>(each)}, "file"); },
                Fails(ErrorKind::kCorrupt, "file: column \"x\""));
  }
}

TEST(ConformArrayTest, ANestedFieldIsNullWhereARowAroundItIs) {
  const Field leaf{2, "z", {kInt}};
  const Field inner{1, "y", RowOf({leaf})};
  const std::vector<Field> parents = {{0, "x", RowOf({inner})}, inner};
  const auto rows = FromJson(ToArrowType(parents[0].type), "[[[1]], null, [null], [[4]]]");
  EXPECT_EQ(Difference(*ConformNestedArray(rows->Slice(1), parents, leaf, "file"),
                       *FromJson(arrow::int32(), "[null, null, 4]")),
            "");
}

}  // namespace
}  // namespace lakesift::sample
