// What the richer forms bind to. tests/python/test_filter_language.py checks their rows.
#include <string>
#include <vector>

#include "expr/fixture.h"
#include "expr/json_path.h"
#include "expr/predicate_template.h"
#include "support/test_support.h"

namespace lakesift {
namespace {

constexpr Timestamp kNow{1'709'208'000, 0};  // 2024-02-29 12:00.

using Params = std::vector<Parameter>;

Predicate Bind(const std::string& sql, const Params& params = {}) {
  return ParsePredicate(sql, params, FilterSchema(), kNow);
}

std::string Repeated(const std::string& text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

void ExpectPlainTest(const std::string& sql, const std::string& expected,
                     const Params& params = {}) {
  const Predicate predicate = Bind(sql, params);
  EXPECT_EQ(predicate.kind, Predicate::Kind::kTest) << sql;
  EXPECT_EQ(ToSql(predicate), expected) << sql;
}

void ExpectError(const std::string& sql, const std::string& text, const Params& params = {}) {
  EXPECT_THAT([&] { Bind(sql, params); }, Fails(ErrorKind::kInvalidArgument, text))
      << sql.substr(0, 200);
}

TEST(ExpressionTest, ConstantsFoldIntoPlainTests) {
  ExpectPlainTest("x < 2 * ?", "x < 14", {std::int64_t{7}});
  ExpectPlainTest("x = -7 / 2", "x = -3");
  ExpectPlainTest("x<-1", "x < -1");
  ExpectPlainTest("id = (-9223372036854775807 - 1) % -1", "id = 0");
  ExpectPlainTest("price = 0.1 + 0.2", "price = 0.30");
  ExpectPlainTest("price <= CAST(2 AS DECIMAL(3, 0)) / 3", "price <= 0.66");
  ExpectPlainTest("f <= 0.1 * 3", "f <= 0.3");
  ExpectPlainTest("f <= CAST(0.3 AS DOUBLE)", "f <= 0.29999998");
  ExpectPlainTest("s = upper(coalesce(NULL, ?))", "s = 'É'", {std::string("é")});
  ExpectPlainTest("x = CAST(' 12 ' AS INT) + CAST(-2.7 AS INT)", "x = 10");
  ExpectPlainTest("ts3 > now() - INTERVAL '7 days'", "ts3 > TIMESTAMP '2024-02-22 12:00:00'");
  ExpectPlainTest("date = current_date - INTERVAL ? YEAR", "date = DATE '2023-02-28'",
                  {std::int64_t{1}});
  ExpectPlainTest("date = current_date + 2 * INTERVAL '1 month 1 day'", "date = DATE '2024-05-01'");
  ExpectPlainTest("x IS DISTINCT FROM 3", "x <> 3 OR x IS NULL");
  ExpectPlainTest("NULL IS NOT DISTINCT FROM x", "x IS NULL");
  ExpectPlainTest("array_contains([1, NULL, 5], x)", "x IN (1, 5)");
}

TEST(ExpressionTest, IntervalUnitsMayBeShort) {
  ExpectPlainTest("ts3 = now() - INTERVAL '1y 1 mon 1w 1D 1h 2 hrs 1m 2 mins 1s 1 ms 1000us'",
                  "ts3 = TIMESTAMP '2023-01-21 08:56:58.998'");
  ExpectError("ts3 = now() - INTERVAL '1'", "an interval is such as");
}

TEST(ExpressionTest, NowHasNoNanosecondsWhichWouldNarrowItsRange) {
  const Predicate predicate =
      ParsePredicate("now() - TIMESTAMP '0001-01-01 00:00' > INTERVAL '7 days'", {}, FilterSchema(),
                     Timestamp{kNow.seconds, 123'456'789});
  EXPECT_EQ(ToSql(predicate), "TRUE");
}

TEST(ExpressionTest, OtherDialectsAreToldWhatToWrite) {
  ExpectError("'a' = ANY(tags)", "array_contains(tags, x)");
  ExpectError("tags[1] = 'a'", "use array_contains");
  ExpectError("tags && ['a']", "array_has_any");
  ExpectError("tags @> ['a']", "array_has_all");
  ExpectError("s !~ 'a'", "regexp_like");
  ExpectError("s LIKE '%' || 'a'", "Strings cannot be joined");
  ExpectError("ts3 > now() - INTERVAL (x) DAY", "n * INTERVAL");
  ExpectError("s ->> '$.a' = 'b'", "position 7 (s ->> '$.a' = 'b'): a JSON key is not a path");
  EXPECT_EQ(ToSql(Bind("s -> '$ref' ->> ? = 'b'", {std::string("$.a")})),
            "s -> '$ref' ->> ? = 'b'");
}

TEST(ExpressionTest, Lists) {
  const ParameterList numbers{{std::int64_t{5}, 1.0}};
  ExpectPlainTest("x IN (?, 9)", "x IN (1, 5, 9)", {numbers});
  ExpectPlainTest("x NOT IN ?", "x NOT IN (1, 5)", {numbers});
  ExpectPlainTest("array_has_any(sizes, ?)", "array_has_any(sizes, [1, 5])", {numbers});
  ExpectPlainTest("array_contains(tags, 'b') OR list_has_any(ARRAY['b', 'a', NULL], tags)",
                  "array_has_any(tags, ['a', 'b'])");
  ExpectPlainTest("NOT (array_has(tags, 'b') OR array_has(tags, 'a'))",
                  "NOT array_has_any(tags, ['a', 'b'])");
  ExpectPlainTest("array_has_all(tags, [])", "tags IS NOT NULL");
  EXPECT_EQ(ToSql(Bind("array_has_all(tags, ['a', 'b'])")),
            "array_contains(tags, 'a') AND array_contains(tags, 'b')");
  EXPECT_EQ(ToSql(Bind("x IN (?) OR array_has_all(tags, ['a', NULL])", {ParameterList()})),
            "FALSE");
  EXPECT_EQ(ToSql(Bind("x NOT IN (?) AND array_has_all([3, 1, 2], [2, 3])", {ParameterList()})),
            "TRUE");
}

TEST(ExpressionTest, ExpressionsReadBackAsWritten) {
  for (const std::string sql :
       {"x + 1 > 2", "lower(s) IN ('a', 'b')", "price > x", "NOT (price >= x)", "s NOT LIKE userId",
        "(x = id) IS NOT TRUE", "regexp_like(s, 'a+')", "NOT regexp_like(s, 'a+')",
        "abs(x) BETWEEN 10 AND 90", "s ->> 'a' LIKE '%b'", "x <> 0 AND 1 / x > 0"}) {
    EXPECT_EQ(ToSql(Bind(sql)), sql);
  }
}

TEST(ExpressionTest, NoNewWordIsReserved) {
  Schema schema;
  for (const char* name : {"length", "interval", "cast", "now", "current_date", "distinct", "from",
                           "as", "array", "day", "lower", "a.b"}) {
    schema.fields.push_back({static_cast<int>(schema.fields.size()), name, {TypeKind::kInt}});
    const std::string column = schema.fields.back().name == "a.b" ? "\"a.b\"" : name;
    for (const std::string rest : {" = 1", " IN (1, 3)", " IS NULL", " BETWEEN 1 AND 50"}) {
      EXPECT_EQ(ToSql(ParsePredicate(column + rest, {}, schema)), column + rest);
    }
    EXPECT_EQ(ToSql(ParsePredicate("1 < " + column, {}, schema)), column + " > 1");
  }
  EXPECT_THAT([&] { ParsePredicate("a.b = 1", {}, schema); },
              Fails(ErrorKind::kInvalidArgument, "a name with a dot takes double quotes"));
}

TEST(ExpressionTest, ErrorsNameTheCauseAndThePosition) {
  ExpectError("x = 1 / 0", "position 7 (x = 1 / 0): cannot evaluate \"1 / 0\": division by zero");
  ExpectError("x = 9223372036854775807 + 1", "overflow");
  ExpectError("x = CAST(300 AS TINYINT)", "overflow");
  ExpectError("s + 1 = 2",
              "position 3 (s + 1 = 2): cannot evaluate \"s + 1\": there is no arithmetic");
  ExpectError("x = s", "cannot compare INT with STRING");
  ExpectError("lower(x) = 'a'", "it needs a string, but has INT");
  ExpectError("lower(s) = 1", "cannot compare \"lower(s)\" of type STRING with a number");
  ExpectError("lower(s, s) = 'a'", "position 8");
  ExpectError("x + 1", "only a BOOLEAN");
  ExpectError("coalesce(x, s) = 1", "cannot choose between INT and STRING");
  ExpectError("CAST(x AS DATE) IS NULL", "no cast of INT to DATE");
  ExpectError("CAST(x AS MONEY) IS NULL", "the types are");
  ExpectError("flag AND regexp_like(s, '(')", "position 10");
  ExpectError("regexp_like(s, '(a)\\1')", "invalid regular expression");
  ExpectError("regexp_like(s, 'a', 'g')", "the flags");
  ExpectError("regexp_like(s, userId)", "expected a literal or a parameter");
  ExpectError("ts3 > now() - INTERVAL '7 fortnights'", "an interval is such as");
  ExpectError("ts3 > now() - INTERVAL '0.5 months'", "whole months");
  ExpectError("now() - ts3 < INTERVAL '1 month'", "no fixed length");
  ExpectError("s.a = 1", "for JSON text use ->>");
  ExpectError("x ->> 'a' = 'b'", "need JSON text");
  ExpectError("s ->> -1 = 'b'", "a position in an array from 0");
  ExpectError("x = ?", "found a list", {ParameterList()});
  ExpectError("array_has_any(tags, 'a')", "takes arrays or lists");
  ExpectError("cardinality(s) = 1", "needs an ARRAY");
  ExpectError("coalesce(sizes, [1.5]) IS NULL", "cannot hold this value");
  ExpectError("coalesce(NULL::INT, [1]) IS NULL", "found a list");
  ExpectError("array_has_any(tags, sizes)", "cannot look for");
  ExpectError("array_has_any(tags, [s])", "expected a literal or a parameter");
}

TEST(ExpressionTest, DepthAndSizeAreLimited) {
  EXPECT_EQ(Bind("x" + Repeated(" + 1", 256) + " > 0").kind, Predicate::Kind::kExpression);
  for (const std::string& sql :
       {"x" + Repeated(" + 1", 257) + " > 0", Repeated("abs(", 100'000), Repeated("- ", 100'000),
        "s" + Repeated(" -> 'a'", 100'000), "x" + Repeated("::INT", 100'000),
        "x" + Repeated(".a", 100'000), Repeated("[", 100'000), Repeated("x IN (", 100'000),
        Repeated("x[", 100'000), Repeated("CAST(", 100'000)}) {
    ExpectError(sql, "limit of 256");
  }
  ExpectError(Repeated("(", 30) + "flag" + Repeated(" = flag)", 30), "limit of 100,000 steps");
  ExpectError(Repeated("(", 200) + "flag" + Repeated(" = flag)", 200), "limit of 32");
  ExpectError(Repeated("ts3 < now() AND ", 100'001) + "flag", "limit of 100,000 operations");
  ExpectError("x IN (?)", "limit of 1,000,000", {ParameterList{std::vector<ListItem>(1'000'001)}});
}

TEST(PredicateTemplateTest, SplitsTheConjunctsByTheirParameters) {
  const Params first = {std::int64_t{3}};
  const std::string_view sql = "x > ? AND (s = ? AND userId = '?') /* ? */ AND (id <> ? OR flag)";
  EXPECT_EQ(CountParameters(sql), 3U);
  const PredicateTemplate filter(sql, first, FilterSchema(), kNow);
  EXPECT_EQ(filter.row_width(), 2U);
  EXPECT_EQ(ToSql(filter.shared()), "x > 3 AND userId = '?'");
  EXPECT_EQ(filter.row_sql(), "s = ? AND (id <> ? OR flag)");
  const Params row = {std::string("a"), std::int64_t{7}};
  EXPECT_EQ(ToSql(filter.BindComparisons(row)), "s = 'a'");
  EXPECT_EQ(ToSql(filter.BindOthers(row)), "id <> 7 OR flag = TRUE");
  EXPECT_THAT(filter.marks_of_others(), testing::ElementsAre(1));
  EXPECT_THAT([&] { PredicateTemplate("nope + ? > 1", {}, FilterSchema(), kNow); },
              Fails(ErrorKind::kInvalidArgument, "unknown column"));
  EXPECT_THAT([&] { PredicateTemplate("flag", first, FilterSchema(), kNow); },
              Fails(ErrorKind::kInvalidArgument, "1 parameter"));
}

TEST(JsonPathTest, FindsExactlyThePath) {
  const auto at = [](std::string_view json, const std::vector<JsonStep>& path, bool as_text) {
    return ExtractJson(json, path, as_text).value_or("NULL");
  };
  const std::string json =
      R"({"x": {"a": 0}, "a": [[1], {"b": "q\"\u00e9", "c": [1.50, null, {}, ":"]}], "a": 2, "z": null})";
  EXPECT_EQ(at(json, {"a", 1, "b"}, true), "q\"é");
  EXPECT_EQ(at(json, {"a", 1, "b"}, false), R"("q\"é")");
  EXPECT_EQ(at(json, {"a"}, true), R"([[1],{"b":"q\"é","c":[1.50,null,{},":"]}])");
  EXPECT_EQ(at(json, {"z"}, true), "NULL");
  EXPECT_EQ(at(json, {"z"}, false), "null");
  for (const std::vector<JsonStep>& missing :
       {std::vector<JsonStep>{"b"}, {0}, {"a", 2}, {"a", "b"}, {"x", "z"}, {"x", "a", "a"}}) {
    EXPECT_EQ(at(json, missing, false), "NULL");
  }
  EXPECT_EQ(at(R"({"a": 1} x)", {"a"}, true), "NULL");
  const std::string deep = Repeated("[", 200'000) + Repeated("]", 200'000);
  EXPECT_EQ(at("[" + deep + "]", {0}, true), deep);
}

}  // namespace
}  // namespace lakesift
