// Random filters against a model of SQL's three-valued logic. The model does no arithmetic: each
// column has a ladder of literals, put in order by hand, and it compares positions on the ladder.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "expr/fixture.h"

namespace lakesift {
namespace {

struct Rung {
  std::vector<std::string> spellings;
  std::vector<Value> stored;  // Empty if the column cannot hold it.
};

struct Ladder {
  std::string column;
  std::vector<Rung> rungs;
};

Rung Whole(const std::string& sql, Int128 value) { return {{sql}, {value}}; }
Rung Real(const std::string& sql, double value) { return {{sql}, {value}}; }
Rung Between(const std::string& sql) { return {{sql}, {}}; }
Rung Text(const std::string& text) { return {{"'" + text + "'"}, {text}}; }

template <typename T>
Ladder IntegerLadder(const std::string& column) {
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): a TINYINT is a number.
  const Int128 min = std::numeric_limits<T>::min();
  const Int128 max = std::numeric_limits<T>::max();
  const auto exactly = [](Int128 value) { return Whole(fmt::format("{}", value), value); };
  return {column,
          {Between("-1e40"),
           Between(fmt::format("{}", min - 1)),
           exactly(min),
           exactly(min + 1),
           exactly(-1),
           Between("-0.5"),
           {{"0", "-0.0"}, {Int128{0}}},
           Between("1e-50"),
           exactly(1),
           exactly(2),
           Between("99.5"),
           {{"100", "1e2", "100.000"}, {Int128{100}}},
           exactly(max - 1),
           exactly(max),
           Between(fmt::format("{}.5", max)),
           Between(fmt::format("{}", max + 1))}};
}

std::vector<Ladder> MakeLadders() {
  const double inf = std::numeric_limits<double>::infinity();
  const Rung nan = {{"'NaN'"}, {std::nan(""), -std::nan("1")}};
  const Int128 two_64 = Int128{1} << 64;
  const Int128 ten_19 = 10'000'000'000'000'000'000U;
  const std::string nines(38, '9');
  const Int128 day = 86'400'000'000'000;
  return {
      {"flag", {Whole("FALSE", 0), Whole("TRUE", 1)}},
      IntegerLadder<std::int8_t>("tiny"),
      IntegerLadder<std::int16_t>("small"),
      IntegerLadder<std::int32_t>("x"),
      IntegerLadder<std::int64_t>("id"),
      {"price",
       {Between("-1000"), Whole("-999.99", -99999), Whole("-0.01", -1), Between("-0.005"),
        Whole("0", 0), Whole("19.99", 1999), Between("19.995"), Whole("20", 2000),
        Whole("999.99", 99999), Between("999.991")}},
      {"wide",
       {Between("-1e38"), Whole("-" + nines, 1 - ten_19 * ten_19),
        Whole("-18446744073709551616", -two_64), Whole("-1", -1), Whole("0", 0),
        Whole("18446744073709551615", two_64 - 1), Whole("18446744073709551616", two_64),
        Whole("18446744073709551617", two_64 + 1), Whole(nines, ten_19 * ten_19 - 1),
        Between(nines + ".5"), Between("1e39")}},
      // By way of a double, the literal just above halfway would round down to 1.
      {"f",
       {{{"'-Infinity'", "-1e39"}, {-inf}},
        Real("-1.5", -1.5),
        {{"0", "-0.0", "1e-46"}, {0.0, -0.0}},
        Real("1e-45", 0x1p-149),
        Real("0.1", 0.1F),
        {{"1", "1.000000059604644775390625"}, {1.0}},
        Real("1.000000059604644775390625" + std::string(900, '0') + "1", 1 + 0x1p-23),
        {{"16777216", "16777217"}, {0x1p24}},
        Real("3.4028235e38", std::numeric_limits<float>::max()),
        {{"'inf'", "1e999999999"}, {inf}},
        nan}},
      {"d",
       {Real("-1e309", -inf),
        Real("-5e-324", -0x1p-1074),
        {{"0", "-1e-999"}, {0.0, -0.0}},
        Real("0.1", 0.1),
        Real("0.10000000149011612", 0.1F),
        {{"9007199254740992", "9007199254740993"}, {0x1p53}},
        Real("'Infinity'", inf),
        nan}},
      {"s",
       {Text(""), Text(std::string(1, '\0')), Text("Z"), Text("a"), Text(std::string("a\0", 2)),
        Text("ab"), Text("category"), Text("category 1 of many"), Text("category 2 of many"),
        Text("categorz"), Text("é"), Text("～"), Text("😀")}},
      {"bin",
       {{{"X''", "''"}, {std::string()}},
        {{"x'00'"}, {std::string(1, '\0')}},
        {{"X'61'", "'a'"}, {std::string("a")}},
        {{"X'80'"}, {std::string("\x80")}},
        {{"X'ffffffffffffffff'"}, {std::string(8, '\xff')}},
        {{"X'FFFFFFFFFFFFFFFFFF'"}, {std::string(9, '\xff')}}}},
      {"date",
       {Whole("DATE '0001-01-01'", -719162), Whole("'1969-12-31'", -1),
        Between("TIMESTAMP '1969-12-31 23:59:59'"), Whole("TIMESTAMP '1970-01-01 00:00:00'", 0),
        Between("'1970-01-01 00:00:00.0000000001'"), Whole("DATE '2024-02-29'", 19782),
        Whole("DATE '9999-12-31'", 2932896)}},
      {"time",
       {Whole("TIME '00:00'", 0), Between("'00:00:00.0005'"), Whole("'0:00:00.001'", 1),
        Whole("TIME '12:30:00'", 45'000'000), Whole("'23:59:59.999'", 86'399'999)}},
      {"ts3",
       {Whole("DATE '0001-01-01'", -719162 * day), Whole("'1969-12-31 23:59:59.999'", -1'000'000),
        Between("'1969-12-31 23:59:59.9995'"), Whole("'1970-01-01'", 0),
        Between("'1970-01-01T00:00:00.000001'"), Whole("'1970-01-01 00:00:00.001'", 1'000'000)}},
      {"ts6",
       {Whole("'1969-12-31 23:59:59.999999'", -1000),
        {{"'1970-01-01T00:00:00Z'", "'1970-01-01 05:30+05:30'", "TIMESTAMP '1969-12-31 16:00-08'",
          "TIMESTAMPTZ '1970-01-01 01:00:00 +0100'", "'1970-01-01 00:00 UTC'"},
         {Int128{0}}},
        Between("'1970-01-01 00:00:00.0000005'"),
        Whole("DATE '2024-02-29'", 19782 * day)}},
      {"ts9",
       {Between("'1000-01-01'"), Whole("'1969-12-31 23:59:59.999999999'", -1),
        Between("'1969-12-31 23:59:59.9999999995'"), Whole("'1970-01-01 00:00:00.000000000000'", 0),
        Whole("'1970-01-01 00:00:00.000000001'", 1), Between("DATE '9999-12-31'")}},
  };
}

// In this order AND is the minimum, OR the maximum, and NOT the mirror image.
enum Truth : std::uint8_t { kFalse, kUnknown, kTrue };
constexpr int kNull = -1;

struct Expression {
  std::string sql;
  std::vector<Truth> rows;
};

class Model {
 public:
  explicit Model(unsigned seed) : random_(seed), rows_(1 + Below(200)) {
    const int offset = Below(70);
    for (const Ladder& ladder : ladders_) {
      const bool nullable = Below(4) != 0;
      std::vector<Value> values(offset);
      std::vector<int>& positions = positions_.emplace_back();
      while (std::ssize(positions) < rows_) {
        const int position = Below(ladder.rungs.size() + 1) - 1;
        if (position == kNull ? !nullable : ladder.rungs[position].stored.empty()) continue;
        positions.push_back(position);
        values.push_back(position == kNull ? Value() : Pick(ladder.rungs[position].stored));
      }
      columns_[ladder.column] = MakeColumn(ladder.column, values)->Slice(offset);
      values_[ladder.column] = {values.begin() + offset, values.end()};
    }
  }

  const Columns& columns() const { return columns_; }
  const std::vector<Value>& values(const std::string& column) const { return values_.at(column); }
  int RandomColumn() { return Below(ladders_.size()); }

  // Most leaves test `column`, so that they get merged.
  Expression Generate(int depth, int column) {
    if (depth == 0) return Leaf(Below(4) == 0 ? RandomColumn() : column);
    Expression a = Generate(Below(depth), column);
    const int form = Below(8);
    if (form == 0) return Not(fmt::format("NOT ({})", a.sql), a);
    if (form == 1) {
      const Truth wanted = Below(2) == 0 ? kTrue : kFalse;
      const bool negated = Below(2) == 0;
      for (Truth& row : a.rows) row = (row == wanted) != negated ? kTrue : kFalse;
      return {fmt::format("({}) IS {}{}", a.sql, negated ? "NOT " : "",
                          wanted == kTrue ? "TRUE" : "FALSE"),
              a.rows};
    }
    const Expression b = Generate(depth - 1, column);
    const bool all = form % 2 == 0;
    return Combine(fmt::format("({}) {} ({})", a.sql, all ? "AND" : "OR", b.sql), a, b, all);
  }

 private:
  int Below(std::size_t limit) { return static_cast<int>(random_() % limit); }

  template <typename T>
  const T& Pick(const std::vector<T>& items) {
    return items[Below(items.size())];
  }

  static Expression Not(std::string sql, Expression a) {
    for (Truth& row : a.rows) row = static_cast<Truth>(kTrue - row);
    return {std::move(sql), a.rows};
  }

  static Expression Combine(std::string sql, Expression a, const Expression& b, bool all) {
    for (std::size_t i = 0; i < a.rows.size(); ++i) {
      a.rows[i] = all ? std::min(a.rows[i], b.rows[i]) : std::max(a.rows[i], b.rows[i]);
    }
    return {std::move(sql), a.rows};
  }

  // Compares with a random literal, which is the result's SQL. `op` holds the signs that pass.
  Expression CompareWithLiteral(int column, std::string_view op, bool literal_first = false) {
    const std::vector<Rung>& rungs = ladders_[column].rungs;
    const int literal = Below(20) == 0 ? kNull : Below(rungs.size());
    Expression result{literal == kNull ? "NULL" : Pick(rungs[literal].spellings)};
    for (const int position : positions_[column]) {
      const char sign =
          position == literal ? '=' : ((position < literal) != literal_first ? '<' : '>');
      const Truth known = op.find(sign) == std::string_view::npos ? kFalse : kTrue;
      result.rows.push_back(position == kNull || literal == kNull ? kUnknown : known);
    }
    return result;
  }

  Expression Leaf(int column) {
    const std::string& name = ladders_[column].column;
    const int form = Below(8);
    if (form < 4) {
      const std::string op = Pick<std::string>({"=", "<>", "<", "<=", ">", ">="});
      Expression result = CompareWithLiteral(column, op, form == 0);
      result.sql = form == 0 ? result.sql + op + name : name + op + result.sql;
      return result;
    }
    const bool negated = Below(2) == 0;
    const std::string not_word = negated ? "NOT " : "";
    Expression result;
    if (form == 4) {
      result.sql = fmt::format("{} IS {}NULL", name, not_word);
      for (const int at : positions_[column]) result.rows.push_back(at == kNull ? kTrue : kFalse);
    } else if (form == 5) {
      const Expression low = CompareWithLiteral(column, ">=");
      const Expression high = CompareWithLiteral(column, "<=");
      result = Combine(fmt::format("{} {}BETWEEN {} AND {}", name, not_word, low.sql, high.sql),
                       low, high, true);
    } else {
      result = CompareWithLiteral(column, "=");
      for (int n = Below(7); n > 0; --n) {
        const Expression next = CompareWithLiteral(column, "=");
        result = Combine(result.sql + ", " + next.sql, result, next, false);
      }
      result.sql = fmt::format("{} {}IN ({})", name, not_word, result.sql);
    }
    return negated ? Not(result.sql, result) : result;
  }

  std::mt19937 random_;
  int rows_;
  std::vector<Ladder> ladders_ = MakeLadders();
  std::vector<std::vector<int>> positions_;
  std::map<std::string, std::vector<Value>> values_;
  Columns columns_;
};

Rows TrueRows(const Expression& expression) {
  Rows rows;
  for (int row = 0; row < std::ssize(expression.rows); ++row) {
    if (expression.rows[row] == kTrue) rows.push_back(row);
  }
  return rows;
}

TEST(ModelTest, EvaluationAgreesOnEveryTarget) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    Model model(seed);
    for (int round = 0; round < 100; ++round) {
      const Expression expression = model.Generate(round % 5, model.RandomColumn());
      SCOPED_TRACE(expression.sql);
      const Predicate predicate = Parse(expression.sql);
      const Rows expected = TrueRows(expression);
      ForEachSimdTarget([&] { EXPECT_EQ(Passing(predicate, model.columns()), expected); });
      if (const std::string shown = ToSql(predicate); shown.find("...") == std::string::npos) {
        EXPECT_EQ(Passing(Parse(shown), model.columns()), expected) << shown;
      }
      ASSERT_FALSE(HasFailure());
    }
  }
}

// Statistics as a writer that skips NaN makes them, with parts left unknown.
ColumnStats StatsOf(std::span<const Value> values, unsigned unknown) {
  ColumnStats stats{.null_count = std::ranges::count_if(values, IsNull),
                    .row_count = std::ssize(values)};
  for (const Value& value : values) {
    const auto* number = std::get_if<double>(&value);
    if (IsNull(value) || (number != nullptr && std::isnan(*number))) continue;
    if (IsNull(stats.min) || value < stats.min) stats.min = value;
    if (IsNull(stats.max) || value > stats.max) stats.max = value;
  }
  if ((unknown & 1U) != 0) stats.min = Value();
  if ((unknown & 2U) != 0) stats.max = Value();
  if ((unknown & 4U) != 0) stats.null_count.reset();
  return stats;
}

TEST(ModelTest, VerdictsAreNeverWrongAndConstantsAreSettled) {
  int settled = 0;
  for (unsigned seed = 100; seed < 110; ++seed) {
    Model model(seed);
    for (int round = 0; round < 100; ++round) {
      const Expression expression = model.Generate(round % 3, model.RandomColumn());
      const Predicate predicate = Parse(expression.sql);
      if (predicate.test == nullptr) continue;
      SCOPED_TRACE(expression.sql);
      const std::vector<Value>& values = model.values(predicate.test->field.name);
      for (unsigned row = 0; row + 3 <= values.size(); ++row) {
        const auto verdict_of = [&](unsigned i) {
          return expression.rows[i] == kTrue ? Verdict::kAllPass : Verdict::kNonePass;
        };
        ASSERT_EQ(
            PruneByStats(*predicate.test, {.min = values[row], .row_count = 9, .constant = true}),
            verdict_of(row));
        const unsigned count = 1 + row % 3;
        const Verdict verdict =
            PruneByStats(*predicate.test, StatsOf(std::span(values).subspan(row, count), row % 8));
        if (verdict == Verdict::kCannotTell) continue;
        ++settled;
        for (unsigned i = row; i < row + count; ++i) ASSERT_EQ(verdict, verdict_of(i));
      }
    }
  }
  EXPECT_GT(settled, 5000);
}

}  // namespace
}  // namespace lakesift
