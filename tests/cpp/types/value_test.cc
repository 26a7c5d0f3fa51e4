#include "types/value.h"

#include <cmath>

#include "support/test_support.h"

namespace lakesift {
namespace {

TEST(ValueTest, OrdersFloatsAsPostgresAndStringsByBytes) {
  EXPECT_TRUE(Compare(-0.0, 0.0) == 0);
  EXPECT_TRUE(Compare(double{NAN}, -double{NAN}) == 0);
  EXPECT_TRUE(Compare(double{INFINITY}, double{NAN}) < 0);
  EXPECT_TRUE(Compare(std::string("z"), std::string("\xC3\xA9")) < 0);
  EXPECT_TRUE(Compare(Value(), Int128{-5}) < 0);
}

TEST(ValueTest, PrintsSqlLiterals) {
  EXPECT_EQ(ToSqlLiteral(Int128{-5}, {.kind = TypeKind::kDecimal, .precision = 5, .scale = 2}),
            "-0.05");
  EXPECT_EQ(ToSqlLiteral(Int128{19782}, {.kind = TypeKind::kDate}), "DATE '2024-02-29'");
  EXPECT_EQ(ToSqlLiteral(Int128{-719162}, {.kind = TypeKind::kDate}), "DATE '0001-01-01'");
  EXPECT_EQ(ToSqlLiteral(Int128{45'000'000}, {.kind = TypeKind::kTime}), "TIME '12:30:00'");
  EXPECT_EQ(ToSqlLiteral(Int128{-1000}, {.kind = TypeKind::kTimestamp}),
            "TIMESTAMP '1969-12-31 23:59:59.999999'");
  EXPECT_EQ(ToSqlLiteral(std::string("it's"), {.kind = TypeKind::kString}), "'it''s'");
  EXPECT_EQ(ToSqlLiteral(double{0.1F}, {.kind = TypeKind::kFloat}), "0.1");
}

TEST(SchemaTest, ResolvesNamesExactlyThenIgnoringCase) {
  const Schema schema{.fields = {{0, "price"}, {1, "Name"}, {2, "NAME"}}};
  EXPECT_EQ(schema.Resolve("PRICE").id, 0);
  EXPECT_EQ(schema.Resolve("NAME").id, 2);
  EXPECT_EQ(schema.Resolve("_row_id").id, kRowIdFieldId);
  EXPECT_THAT([&] { schema.Resolve("name"); }, Fails(ErrorKind::kInvalidArgument, "ambiguous"));
  EXPECT_THAT([&] { schema.Resolve("PRICE", /*quoted=*/true); },
              Fails(ErrorKind::kInvalidArgument, "did you mean \"price\""));
}

}  // namespace
}  // namespace lakesift
