#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <random>

#include "expr/fixture.h"
#include "support/test_support.h"

namespace lakesift {
namespace {

struct Case {
  std::string sql;
  std::string expected;
  std::vector<Parameter> params;
};

void ExpectSql(const std::vector<Case>& cases) {
  for (const Case& c : cases) {
    SCOPED_TRACE(c.sql.substr(0, 200));
    EXPECT_NO_THROW(EXPECT_EQ(ToSql(Parse(c.sql, c.params)), c.expected));
  }
}

void ExpectErrors(const std::vector<Case>& cases) {
  for (const Case& c : cases) {
    EXPECT_THAT([&] { Parse(c.sql, c.params); }, Fails(ErrorKind::kInvalidArgument, c.expected))
        << c.sql.substr(0, 200);
  }
}

std::string Repeat(const std::string& text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

TEST(ParseTest, CommonFormsReadBackAsWritten) {
  for (const std::string sql : {"x = 3",
                                "x <> 3",
                                "x < 3",
                                "x <= 3",
                                "x > 3",
                                "x >= 3",
                                "x IN (1, 2, 7)",
                                "x NOT IN (1, 5)",
                                "x BETWEEN 500 AND 599",
                                "x NOT BETWEEN -100 AND 100",
                                "x >= 1 AND x < 50",
                                "x < 1 OR x >= 50",
                                "x IS NULL",
                                "x IS NOT NULL",
                                "x = 1 OR x IS NULL",
                                "price < 20.00",
                                "f > 0.1",
                                "d = 'NaN'",
                                "s = 'it''s'",
                                "s LIKE 'red%'",
                                "s NOT LIKE 'red%'",
                                "s LIKE '%a_b%c'",
                                "s NOT ILIKE '%été'",
                                "s LIKE '%50!%!!' ESCAPE '!'",
                                "flag = TRUE",
                                "date > DATE '2024-02-29'",
                                "array_contains(tags, 'a')",
                                "NOT array_contains(sizes, 3)",
                                "tags IS NULL",
                                "_ROW_ID < 10",
                                "x = 1 AND (s = 'a' OR id = 2)",
                                "\"and\" = 1",
                                R"("a ""b""" = 1)",
                                "größe = 1",
                                "TRUE",
                                "FALSE"}) {
    ExpectSql({{sql, sql}});
  }
}

TEST(ParseTest, Spellings) {
  ExpectSql({
      {"X != +3 aNd S like 'a'", "x <> 3 AND s = 'a'"},
      {"3 < x", "x > 3"},
      {"((x)) == (- 3)", "x = -3"},
      {"x=1--one\nor/* two */x=.5e1", "x IN (1, 5)"},
      {"`userId` = 'y' OR userid = 'a\\'", "userId IN ('a\\', 'y')"},
      {"date = date '2024-2-9' AND contains(contains, 'a')",
       "date = DATE '2024-02-09' AND contains LIKE '%a%'"},
      {"time IS NULL", "time IS NULL"},
      {"flag", "flag = TRUE"},
      {"NOT flag", "flag = FALSE"},
      {"flag IS NOT TRUE", "flag = FALSE OR flag IS NULL"},
      {"x = 1 OR id = 2 AND NOT s = 'a'", "x = 1 OR (id = 2 AND s <> 'a')"},
      {"5 BETWEEN x AND id", "x <= 5 AND id >= 5"},
      {"starts_with(s, '5%')", "s LIKE '5!%%' ESCAPE '!'"},
      {"ends_with(s, 'a')", "s LIKE '%a'"},
      {"s LIKE 'a%%' ESCAPE '%'", "s = 'a%'"},
      {"s LIKE 'é_' ESCAPE 'é'", "s = '_'"},
      {"s ILIKE '12%'", "s LIKE '12%'"},
  });
}

TEST(ParseTest, NormalisesAndFolds) {
  ExpectSql({
      {"x < 3 OR x >= 3", "x IS NOT NULL"},
      {"x <= 3 OR x >= 4 OR x IS NULL", "TRUE"},
      {"x > 3 AND x < 4", "FALSE"},
      {"x > 0 AND s = 'a' AND (x <= 9 AND x >= 2)", "x BETWEEN 2 AND 9 AND s = 'a'"},
      {"NOT (x = 1 OR s LIKE '%a')", "x <> 1 AND s NOT LIKE '%a'"},
      {"x NOT IN (1, NULL)", "FALSE"},
      {"x IN (1, NULL)", "x = 1"},
      {"x NOT BETWEEN NULL AND 5", "x > 5"},
      {"tiny < 200", "tiny IS NOT NULL"},
      {"tiny <> 1.5", "tiny IS NOT NULL"},
      {"x < 1e999999999 AND x > -1e99999999999999999999999", "x IS NOT NULL"},
      {"x > 1e-999999999", "x > 0"},
      {"x = 0e999999999", "x = 0"},
      {"x = 0." + std::string(1'000'000, '0') + "7e1000001", "x = 7"},
      {"s LIKE '%%' AND contains(s, '')", "s IS NOT NULL"},
      {"s < ''", "FALSE"},
      {"s LIKE NULL OR NOT s LIKE 'a' ESCAPE NULL", "FALSE"},
      {"1 = 1.0 AND 1e30 > 99 AND -2 < -1.5 AND 'a' < 'é' AND FALSE < TRUE", "TRUE"},
      {"DATE '2024-01-01' = '2024-01-01T01:00+01' AND TIME '1:00' < '01:00:00.0000000001'", "TRUE"},
      {"'abc' LIKE 'a_c' AND 2 IN (1, 2, NULL) AND NULL IS NULL", "TRUE"},
      {"NULL OR NOT NULL OR NULL = NULL OR 3 NOT IN (1, NULL)", "FALSE"},
      {"NULL IS NOT FALSE", "TRUE"},
  });
}

TEST(ParseTest, Parameters) {
  const double infinity = std::numeric_limits<double>::infinity();
  ExpectSql({
      {"x IN (?, ?, ?) AND s <> '?'", "x = 4 AND s <> '?'", {std::int64_t{4}, {}, 4.5}},
      {"s LIKE ? ESCAPE ?", "s LIKE '%!_' ESCAPE '!'", {std::string("%#_"), std::string("#")}},
      {"s = ?", "s = ''' OR 1=1'", {std::string("' OR 1=1")}},
      {"? IS NULL OR x = ?", "TRUE", {{}, {}}},
      {"? AND flag = ?", "flag = FALSE", {true, false}},
      {"price = ?", "price = 19.99", {19.99}},
      {"price = ?", "price = -19.99", {Decimal{"-1999E-2"}}},
      {"id = ?", "id = 4611686018427387904", {std::ldexp(1.0, 62)}},
      {"id < ? AND id > ?", "id IS NOT NULL", {std::nan(""), -infinity}},
      {"id = ?", "FALSE", {infinity}},
      {"f = ?", "f = 0.1", {0.1}},
      {"d >= ?", "d = 'NaN'", {-std::nan("")}},
      {"date = ?", "date = DATE '1969-12-31'", {Date{-1}}},
      {"bin = ? AND bin <> X'61fF'", "FALSE", {Bytes{"a\xff"}}},
      {"time = ? AND time <> '00:00:01.5'", "FALSE", {Time{1'500'000'000}}},
      {"ts9 = ? AND ts9 <> '1969-12-31 23:59:59.000000005'", "FALSE", {Timestamp{-1, 5}}},
  });
  ExpectErrors({
      {"x = ? OR x = ?", "has 2 \"?\", but 1 parameter", {true}},
      {"x = 1", "has 0 \"?\", but 1 parameter", {true}},
      {"s = ?", "not valid UTF-8", {std::string("\xff")}},
      {"x = ?", "not a number", {Decimal{"1,5"}}},
      {"x = ?", "not a number", {Decimal{""}}},
      {"time = ?", "outside the day", {Time{-1}}},
      {"s LIKE ?", "expected a string, but found a number", {1.0}},
  });
}

TEST(ParseTest, ErrorsNameTheCauseAndThePosition) {
  ExpectErrors({
      {" -- nothing", "it is empty"},
      {"s = 'é' AND x >", "position 16 (s = 'é' AND x >): expected a column or a value"},
      {"s = 'a\xff'", "position 7 (s = 'a): the text is not valid UTF-8"},
      {"s = 'abc", "position 5 (s = 'abc): unclosed string"},
      {"\"s = 1", "unclosed quoted name"},
      {"x = 1 /* a", "unclosed comment"},
      {"(x = 1", "expected \")\", but the filter ends"},
      {"x = 1)", "but found )"},
      {"x = 1 AND AND x = 2", "position 11"},
      {"x = 1 && x = 2", "write AND, OR or NOT"},
      {std::string("x = 1\0", 6), "U+0000"},
      {"x = 0x1F", "malformed number"},
      {"x = 1.2.3", "malformed number"},
      {"x IN ()", "position 7"},
      {"x NOT NULL", "IN, BETWEEN, LIKE or ILIKE"},
      {"x BETWEEN 1 OR 2", "the AND of BETWEEN"},
      {"reverse(s) = 'a'", "unsupported function"},
      {"prize > 1", "did you mean \"price\""},
      {"\"nope\" = 'y'", "unknown column \"nope\""},
      {"\"userid\" = 'y'", "unknown column \"userid\""},
      {"s = \"red\"", "a string takes single quotes"},
      {"TRUE OR x = 'a'", "cannot compare column \"x\" of type INT with a string"},
      {"s = 1", "with a number"},
      {"d = '1.5'", "with a string"},
      {"flag = 1", "with a number"},
      {"tags = 'a'", "ARRAY<STRING>"},
      {"date = TIME '12:00'", "with a time"},
      {"1 = 'a'", "cannot compare a number with a string"},
      {"x", "only a BOOLEAN column"},
      {"1", "expected a condition"},
      {"x LIKE '1%'", "needs a string column"},
      {"contains(tags, 'a')", "try array_contains"},
      {"array_contains(s, 'a')", "needs an ARRAY"},
      {"array_contains(tags, 1)", "with a number"},
      {"s LIKE 'a!' ESCAPE '!'", "ends with its escape"},
      {"s LIKE 'a' ESCAPE '!!'", "one character"},
      {"bin = X'abc'", "pairs of hexadecimal"},
      {"bin = X'-1'", "pairs of hexadecimal"},
      {"date = DATE '2023-02-29'", "not a valid date"},
      {"date = '01/02/2024'", "not a valid date"},
      {"time = '24:00'", "not a valid time"},
      // Spellings that an import or a Java cast accepts.
      {"date = '2024/01/02'", "not a valid date"},
      {"time = '1:05 PM'", "not a valid time"},
      {"time = '13:5'", "not a valid time"},
      {"time = '13:05:09,25'", "not a valid time"},
      {"time = '13:05:09.'", "not a valid time"},
      {"ts3 = '2024-01-01 12:00 GMT'", "not a valid date or timestamp"},
      {"ts3 = '2024-01-01 12:00 CET'", "not a valid date or timestamp"},
      {Repeat("x = 1 OR ", 100) + "; " + Repeat("x", 100),
       "position 901 (... 1 OR x = 1 OR x = 1 OR ; xxxxxxxxxxxxxxxxxxxxxx...)"},
  });
}

TEST(ParseTest, Limits) {
  ExpectSql({
      {Repeat("NOT (", 256) + "x = 1" + Repeat(")", 256), "x = 1"},
      {"x = 1" + std::string((16 << 20) - 5, ' '), "x = 1"},
      {"x IN (" + Repeat("1,", 999'999) + "1)", "x = 1"},
  });
  ExpectErrors({
      {Repeat("(", 257) + "x = 1" + Repeat(")", 257), "limit of 256"},
      {"x = " + Repeat("(", 100'000), "limit of 256"},
      {Repeat("NOT ", 100'000) + "flag", "limit of 256"},
      {"x = 1" + std::string((16 << 20) - 4, ' '), "limit of 16 MiB"},
      {"x IN (" + Repeat("1,", 1'000'000) + "1)", "limit of 1,000,000"},
  });
}

TEST(ParseTest, LongChainsBecomeOneTestAndAreShownShort) {
  std::string any = "id = 0";
  std::string none = "id <> 0";
  for (int i = 1; i < 100'000; ++i) {
    const int value = i * 7919 % 100'000 * 2;
    any += fmt::format(" OR id = {}", value);
    none += fmt::format(" AND id <> {}", value);
  }
  const std::string list = "IN (0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, ... 99,988 more)";
  ExpectSql({{any, "id " + list}, {none, "id NOT " + list}});
}

TEST(ParseTest, RandomTokensParseOrFailCleanly) {
  const std::vector<std::string> tokens = {"x",      "s",        "flag",
                                           "date",   "tags",     "(",
                                           ")",      ",",        "=",
                                           "<",      "NOT",      "AND",
                                           "OR",     "IN",       "IS",
                                           "NULL",   "TRUE",     "LIKE",
                                           "ESCAPE", "BETWEEN",  "'a%'",
                                           "''",     "'",        "\"",
                                           "1",      "-",        "1e",
                                           ".",      "X'",       "é",
                                           "\xc3",   "contains", "array_contains",
                                           "/*"};
  std::mt19937 random(1);
  int parsed = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string sql;
    for (auto n = random() % 7; n > 0; --n) {
      sql += tokens[random() % tokens.size()] + (random() % 4 == 0 ? "" : " ");
    }
    try {
      const std::string shown = ToSql(Parse(sql));
      EXPECT_EQ(ToSql(Parse(shown)), shown) << sql;
      ++parsed;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kInvalidArgument) << sql;
    }
  }
  EXPECT_GT(parsed, 100);
}

}  // namespace
}  // namespace lakesift
