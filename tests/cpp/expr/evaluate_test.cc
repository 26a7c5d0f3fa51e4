#include <arrow/buffer.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <random>
#include <set>

#include "expr/fixture.h"

namespace lakesift {
namespace {

using namespace std::string_literals;
using List = std::vector<Value>;

constexpr Int128 N(Int128 number) { return number; }

void ExpectRows(const Columns& columns, const std::vector<std::pair<std::string, Rows>>& cases) {
  ForEachSimdTarget([&] {
    for (const auto& [sql, rows] : cases) {
      const Predicate predicate = Parse(sql);
      EXPECT_EQ(Passing(predicate, columns), rows) << sql.substr(0, 200);
    }
  });
}

void ExpectRows(const std::string& column, const List& values,
                const std::vector<std::pair<std::string, Rows>>& cases) {
  ExpectRows({{column, MakeColumn(column, values)}}, cases);
}

TEST(EvaluateTest, KnownPitfalls) {
  ExpectRows("x", {{}, N(3), N(8)}, {{"NOT (x = 3)", {2}}, {"x <> 4 OR x < 4", {1, 2}}});
  ExpectRows("f", {2.5, std::nan("")}, {{"f <> 2.5", {1}}});
  ExpectRows("s", {""s, {}, "a"s}, {{"s = ''", {0}}, {"s IS NULL", {1}}, {"s < 'a'", {0}}});
  ExpectRows("s", {"red"s, "dark blue"s}, {{"s LIKE '%blue%'", {1}}});
  ExpectRows("s", {{}, ""s},
             {{"s LIKE '%a%'", {}}, {"(s ILIKE '%a') IS NOT TRUE", {0, 1}}, {"s <> 'a'", {1}}});
  ExpectRows("s", {}, {{"s LIKE '%a%'", {}}, {"s = 'a'", {}}});
  ExpectRows("userId", {"x"s, "y"s}, {{"\"userId\" = 'y'", {1}}});
  ExpectRows("tiny", {N(-56), N(100)},
             {{"tiny = 200", {}}, {"tiny < 200", {0, 1}}, {"tiny > 99.5", {1}}});
}

// The expected rows are DuckDB's.
TEST(EvaluateTest, ArrayContains) {
  ExpectRows({{"sizes", MakeListColumn("sizes", {List{N(1)}, List{}, List{N(1), {}}, List{Value()},
                                                 std::nullopt, List{N(2), N(2)}})
                            ->Slice(1)}},
             {{"array_contains(sizes, 1)", {1}},
              {"NOT array_contains(sizes, 1)", {0, 2, 4}},
              {"array_contains(sizes, 2) IS NOT TRUE", {0, 1, 2, 3}},
              {"array_contains(sizes, 0)", {}},
              {"array_contains(sizes, 257) OR array_contains(sizes, 1.5)", {}},
              {"NOT array_contains(sizes, 257)", {0, 1, 2, 4}},
              {"array_contains(sizes, NULL)", {}},
              {"NOT array_contains(sizes, NULL)", {0}},
              {"array_contains(sizes, NULL) IS NOT FALSE", {1, 2, 3, 4}},
              {"array_contains(sizes, NULL) IS NOT TRUE", {0, 1, 2, 3, 4}},
              {"sizes IS NULL", {3}},
              {"sizes IS NOT NULL", {0, 1, 2, 4}}});
  ExpectRows({{"weights", MakeListColumn("weights", {List{-0.0}, List{1.0, std::nan("")}})},
              {"tags", MakeListColumn("tags", {List{"ab"s, {}}, List{""s, "a"s}})}},
             {{"array_contains(weights, 0)", {0}},
              {"array_contains(weights, 'NaN')", {1}},
              {"array_contains(tags, 'a')", {1}},
              {"array_contains(tags, '')", {1}}});
}

TEST(EvaluateTest, ManyRangesDenseAndSparse) {
  struct Spread {
    std::string column;
    int count;  // The keys are count / -2 up to count / 2, times `factor`.
    Int128 factor;
  };
  const std::vector<Spread> spreads = {{"tiny", 250, 1},
                                       {"small", 900, 70},
                                       {"x", 900, 1},
                                       {"x", 900, 4'000'000},
                                       {"id", 900, N(1) << 54},
                                       {"wide", 900, 1},
                                       {"wide", 900, N(1) << 117},
                                       {"f", 900, 3},
                                       {"d", 900, 1001},
                                       {"s", 900, 1},
                                       {"s", 900, 100'000}};
  std::mt19937 random(3);
  for (const Spread& spread : spreads) {
    const bool is_text = spread.column == "s";
    const auto number = [&](int i) { return (i - spread.count / 2) * spread.factor; };
    const auto text = [&](int i) {
      return fmt::format("{:010} and the same end", i * spread.factor);
    };
    const auto sql = [&](int i) {
      return is_text ? "'" + text(i) + "'" : fmt::format("{}", number(i));
    };
    const auto value = [&](int i) -> Value {
      if (is_text) return text(i);
      if (spread.column == "f" || spread.column == "d") return static_cast<double>(number(i));
      return number(i);
    };
    for (const int longest_run : {1, 4}) {
      std::string filter = "FALSE";
      std::set<int> chosen;
      for (int i = 0; i < 40; ++i) {
        const auto low = static_cast<int>(5 + random() % (spread.count - 15));
        const auto high = static_cast<int>(low + random() % longest_run);
        filter += fmt::format(" OR {} BETWEEN {} AND {}", spread.column, sql(low), sql(high));
        for (int key = low; key <= high; ++key) chosen.insert(key);
      }
      List values;
      Rows inside;
      Rows outside;
      for (int row = 0; row < 2500; ++row) {
        values.push_back(value(row % spread.count));
        (chosen.contains(row % spread.count) ? inside : outside).push_back(row);
      }
      ExpectRows(spread.column, values, {{filter, inside}, {"NOT (" + filter + ")", outside}});
    }
  }
}

TEST(EvaluateTest, SpellingDoesNotChangeTheResult) {
  List ids;
  Rows expected;
  for (int id = 0; id < 5000; ++id) {
    ids.emplace_back(N(id));
    if (id >= 500) expected.push_back(id);
  }
  std::string chain = "id = 500";
  std::string list = "id IN (500";
  for (int id = 501; id < 5500; ++id) chain += fmt::format(" OR id = {}", id);
  for (int id = 501; id < 100'500; ++id) list += fmt::format(", {}", id);
  ExpectRows("id", ids, {{"id >= 500", expected}, {chain, expected}, {list + ")", expected}});
}

// A copy of a buffer that ends where an unreadable page begins.
class FencedBuffer : public arrow::Buffer {
 public:
  explicit FencedBuffer(const arrow::Buffer& source) : arrow::Buffer(nullptr, source.size()) {
    auto* fence = static_cast<std::uint8_t*>(pages_) + page_size_;
    EXPECT_LE(static_cast<std::size_t>(size_), page_size_);
    EXPECT_EQ(mprotect(fence, page_size_, PROT_NONE), 0);
    std::copy_n(source.data(), size_, fence - size_);
    data_ = fence - size_;
  }
  ~FencedBuffer() override { munmap(pages_, 2 * page_size_); }

 private:
  std::size_t page_size_ = static_cast<std::size_t>(getpagesize());
  void* pages_ =
      mmap(nullptr, 2 * page_size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
};

TEST(EvaluateTest, ReadsNothingPastABuffer) {
  const std::vector<std::tuple<std::string, Value, std::string>> cases = {
      {"flag", N(1), "flag"},
      {"tiny", N(1), "tiny = 1"},
      {"id", N(1), "id > 0"},
      {"wide", N(1), "wide > 0"},
      {"f", 1.0, "f > 0"},
      {"s", "abc"s, "s = 'abc'"},
      {"s", "abc"s, "s > 'ab'"},
      {"s", "abc"s, "s LIKE '%bc%'"},
      {"s", "abc"s, "s ILIKE '%C%'"},
      {"s", "abcdefghij"s, "s LIKE '%cdefghij'"}};
  for (const auto& [column, value, sql] : cases) {
    for (const int rows : {2, 23, 33, 63, 64, 65, 66, 128, 129, 191}) {
      List values(rows, value);
      values.front() = Value();
      const std::shared_ptr<arrow::ArrayData> data = MakeColumn(column, values)->data()->Copy();
      for (auto& buffer : data->buffers) buffer = std::make_shared<FencedBuffer>(*buffer);
      Rows expected;
      for (int row = 1; row < rows; ++row) expected.push_back(row);
      ExpectRows({{column, arrow::MakeArray(data)}}, {{sql, expected}});
    }
  }
}

TEST(PruneByStatsTest, SettlesWhatStatisticsProve) {
  constexpr Verdict kAll = Verdict::kAllPass;
  constexpr Verdict kNone = Verdict::kNonePass;
  constexpr Verdict kOpen = Verdict::kCannotTell;
  const double nan = std::nan("");
  const std::vector<std::tuple<std::string, ColumnStats, Verdict>> cases = {
      {"x > 9", {N(1), N(9), {}, 5}, kNone},
      {"x IN (0, 10)", {N(1), N(9), 1, 5}, kNone},
      {"x < 10", {N(1), N(9), 0, 5}, kAll},
      {"x < 10", {N(1), N(9), 1, 5}, kOpen},
      {"x < 10", {N(1), N(9), {}, 5}, kOpen},
      {"x < 10", {{}, N(9), 0, 5}, kAll},
      {"x < 10", {N(1), {}, 0, 5}, kOpen},
      {"x = 5", {N(9), N(1), 0, 5}, kOpen},
      {"x = 5", {{}, {}, 5, 5}, kNone},
      {"x IS NULL", {{}, {}, 5, 5}, kAll},
      {"tags IS NULL", {{}, {}, 0, 5}, kNone},
      {"NOT array_contains(tags, 'a')", {{}, {}, 5, 5}, kNone},
      {"NOT array_contains(tags, 'a')", {{}, {}, 0, 5}, kOpen},
      {"f <> 2.5", {2.5, 2.5, 0, 2}, kOpen},
      {"f < 3", {1.0, 2.5, 0, 2}, kOpen},
      {"f < 1", {1.0, 2.5, 0, 2}, kNone},
      {"f >= 0", {-0.0, 2.5, 0, 2}, kAll},
      {"f < 1", {nan, nan, 0, 2}, kOpen},
      {"f < 1", {2.0, nan, 0, 2}, kOpen},
      {"f = 2.5", {2.5, 2.5, 0, 2, true}, kAll},
      // The bounds of "abcdef" alone, cut to three characters.
      {"s = 'abc'", {"abc"s, "abd"s, 0, 1}, kOpen},
      {"s = 'abcdef'", {"abc"s, "abd"s, 0, 1}, kOpen},
      {"s LIKE '%f'", {"abc"s, "abd"s, 0, 1}, kOpen},
      {"s LIKE 'ab%'", {"abc"s, "abd"s, 0, 1}, kAll},
      {"s LIKE 'b%f'", {"abc"s, "abd"s, 0, 1}, kNone},
      {"s NOT LIKE 'b%f'", {"abc"s, "abd"s, 0, 1}, kAll},
      {"s ILIKE 'a%f'", {"ABC"s, "ABD"s, 0, 1}, kOpen},
      {"s ILIKE '%B%'", {.min = "abc"s, .constant = true}, kAll},
      {"s NOT LIKE '%b%'", {.constant = true}, kNone},
  };
  for (const auto& [sql, stats, verdict] : cases) {
    EXPECT_EQ(PruneByStats(*Parse(sql).test, stats), verdict) << sql;
  }
}

}  // namespace
}  // namespace lakesift
