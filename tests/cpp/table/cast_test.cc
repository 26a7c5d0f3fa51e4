#include "table/cast.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "support/sample_columns.h"
#include "support/test_support.h"
#include "table/arrays.h"

namespace lakesift::sample {
namespace {

using enum TypeKind;

struct CastCase {
  DataType from;
  Value value;
  DataType to;
  std::string expected;  // As an SQL literal; empty for an error.
};

DataType Decimal(int precision, int scale) { return {kDecimal, true, precision, scale}; }
DataType Timestamp(int precision) { return {kTimestamp, true, precision}; }
Value Int(Int128 number) { return number; }

// The expected values are worked out from Java Paimon's casting rules.
TEST(CastTest, ScalarsFollowJava) {
  const DataType text{kString};
  const CastCase cases[] = {
      {{kInt}, Int(-7), {kBigInt}, "-7"},
      {{kInt}, Int(200), {kTinyInt}, "-56"},
      {{kBigInt}, Int(16'777'217), {kFloat}, "1.6777216e+07"},
      {{kDouble}, -2.9, {kInt}, "-2"},
      {{kDouble}, 1e30, {kInt}, "2147483647"},
      {{kDouble}, 1e30, {kSmallInt}, "-1"},
      {{kDouble}, std::nan(""), {kBigInt}, "0"},
      {{kDouble}, 1e300, {kFloat}, "Infinity"},
      {{kFloat}, 0.1, {kDouble}, "0.10000000149011612"},
      {{kFloat}, 0.1, Decimal(12, 10), "0.1000000015"},
      {{kDouble}, 1.005, Decimal(5, 2), "1.01"},
      {{kDouble}, 1e-20, Decimal(5, 2), "0.00"},
      {{kDouble}, std::nan(""), Decimal(5, 2), ""},
      {Decimal(5, 2), Int(-125), Decimal(3, 1), "-1.3"},
      {Decimal(5, 2), Int(9995), Decimal(3, 1), "NULL"},
      {Decimal(5, 2), Int(-199), {kInt}, "-1"},
      {Decimal(30, 2), Int(1999), {kDouble}, "19.99"},
      {Decimal(5, 2), Int(-5), text, "'-0.05'"},
      {{kInt}, Int(1000), Decimal(5, 2), "NULL"},
      {{kBoolean}, Int(1), Decimal(5, 2), "1.00"},
      {{kBoolean}, Int(1), text, "'true'"},
      {{kInt}, Int(-3), {kBoolean}, "TRUE"},
      {{kDouble}, 1.0, {kBoolean}, ""},
      {{kDouble}, 100.0, text, "'100.0'"},
      {{kDouble}, 1e7, text, "'1.0E7'"},
      {{kFloat}, -0.000125, text, "'-1.25E-4'"},
      {{kInt}, Int(12345), {kString, true, 0, 0, 3}, "'123'"},
      {text, "héllo", {kString, true, 0, 0, 2}, "'hé'"},
      {text, "é", {kString, true, 0, 0, 3, true}, "'é  '"},
      {text, "a", {kBinary, true, 0, 0, 2, true}, "X'6100'"},
      {{kBinary}, "\xFF", text, ""},
      {text, "nO", {kBoolean}, "FALSE"},
      {text, "+12.9", {kInt}, "12"},
      {text, "128", {kTinyInt}, ""},
      {text, " 1", {kInt}, ""},
      {text, " -1.5e2f ", {kDouble}, "-150"},
      {text, "nan", {kDouble}, ""},
      {text, "1.255E1", Decimal(4, 1), "12.6"},
      {text, "2024-2-29 anything", {kDate}, "DATE '2024-02-29'"},
      {text, "2023-02-29", {kDate}, ""},
      {text, "2024/02/29", {kDate}, ""},
      {text, "0000-01-01", {kDate}, ""},
      {text, "1:2:3", {kTime, true, 3}, "TIME '01:02:03'"},
      {text, "1:02:03 PM", {kTime, true, 3}, ""},
      {text, "1:02:03,5", {kTime, true, 3}, ""},
      {text, "1e2", {kInt}, ""},
      {text, "-0.05", Decimal(4, 1), "-0.1"},
      {text, "999.95", Decimal(4, 1), "NULL"},
      {text, "-1", {kDate}, "DATE '1969-12-31'"},
      {text, "1:02:03.4565", {kTime, true, 3}, "TIME '01:02:03.457'"},
      {text, "2024-01-02 03:04:05.6789", Timestamp(2), "TIMESTAMP '2024-01-02 03:04:05.67'"},
      {text, "2024-01-02T03:04", Timestamp(6), "TIMESTAMP '2024-01-02 03:04:00'"},
      {text, "1500", Timestamp(3), "TIMESTAMP '1970-01-01 00:00:01.5'"},
      {text, "9999-01-01", Timestamp(9), ""},
      {{kDate}, Int(-44), Timestamp(9), "TIMESTAMP '1969-11-18 00:00:00'"},
      {{kDate}, Int(4), text, "'1970-01-05'"},
      {{kDate}, Int(4), {kInt}, ""},
      {{kBigInt}, Int(60), Timestamp(3), "TIMESTAMP '1970-01-01 00:01:00'"},
      {{kTime, true, 3}, Int(61'500), text, "'00:01:01.5'"},
      {Timestamp(6), Int(1'500'000'000), text, "'1970-01-01 00:00:01.500000'"},
      {Timestamp(0), Int(0), text, "'1970-01-01 00:00:00'"},
      {Timestamp(9), Int(-1), Timestamp(6), "TIMESTAMP '1969-12-31 23:59:59.999999'"},
      {Timestamp(3), Int(-1'500'000'000), Timestamp(0), "TIMESTAMP '1969-12-31 23:59:58'"},
      {Timestamp(3), Int(-1'500'000'000), {kBigInt}, "-2"},
      {Timestamp(9), Int(-1), {kDate}, "DATE '1969-12-31'"},
      {Timestamp(9), Int(-1), {kTime, true, 3}, "TIME '23:59:59.999'"},
      {Timestamp(3), Int(2'999'000'000), {kBigInt}, "2"},
  };
  for (const CastCase& c : cases) {
    SCOPED_TRACE(fmt::format("{} {} to {}", c.from.ToString(), ToSqlLiteral(c.value, c.from),
                             c.to.ToString()));
    const auto cast = [&] {
      return CastArray(ArrayOf(std::vector{c.value, Value()}, c.from), c.from, c.to, "the subject");
    };
    if (c.expected.empty()) {
      EXPECT_THAT(cast, Fails(ErrorKind::kUnsupported, "the subject"));
    } else {
      const auto array = cast();
      Ok(array->ValidateFull());
      EXPECT_EQ(ToSqlLiteral(ValueAt(*array, 0, c.to), c.to), c.expected);
      EXPECT_TRUE(array->IsNull(1));
    }
  }
}

TEST(CastTest, NestedFieldsAreMatchedById) {
  const DataType from = MapOf(
      {kString, false}, ListOf(RowOf({{1, "a", {kInt}}, {2, "b", {kString}}, {3, "c", {kInt}}})));
  const DataType to =
      MapOf({kString, false},
            ListOf(RowOf({{2, "a", {kString}}, {1, "b", {kBigInt}}, {4, "c", {kInt}}})));
  const auto rows_of = [](const arrow::Array& maps) {
    const auto lists = static_cast<const arrow::MapArray&>(maps).items();
    return std::static_pointer_cast<arrow::StructArray>(
        static_cast<const arrow::ListArray&>(*lists).values());
  };
  const auto array = RandomBatch({{0, "x", from}}, 50)->column(0);
  const auto cast = CastArray(array, from, to, "x");
  Ok(cast->ValidateFull());
  EXPECT_TRUE(cast->type()->Equals(ToArrowType(to)));
  const auto before = rows_of(*array);
  const auto after = rows_of(*cast);
  EXPECT_EQ(Difference(*after->field(0), *before->field(1)), "");
  EXPECT_EQ(after->field(1)->ToString(), before->field(0)->ToString());
  EXPECT_EQ(after->field(2)->null_count(), before->length());
  EXPECT_THAT([&] { CastArray(array, from, {kString}, "x"); },
              Fails(ErrorKind::kUnsupported, "cannot be read as STRING"));
}

}  // namespace
}  // namespace lakesift::sample
