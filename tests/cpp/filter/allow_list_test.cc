#include "filter/allow_list.h"

#include <arrow/array.h>
#include <arrow/chunked_array.h>
#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <random>

#include "scalar_index/index_writer.h"
#include "support/test_support.h"
#include "table/column_reader.h"
#include "table/table_store.h"
#include "types/arrow_types.h"
#include "write/commit.h"

namespace lakesift {
namespace {

using enum ScalarIndexUse;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

std::shared_ptr<const TableSnapshot> OpenTable(const std::string& path) {
  Context context;
  return TableStore::Open(path, {})->Latest(context);
}

struct Outcome {
  RowSet rows;
  FilterReport report;
  std::set<std::string> columns;
  std::int64_t rows_checked = 0;
  std::int64_t index_files = 0;
  std::int64_t bytes_read = 0;
};

Outcome Filtered(const TableSnapshot& snapshot, const std::string& sql,
                 ScalarIndexUse index_use = kWhenCheaper, const RowSet* within = nullptr) {
  Context context;
  context.TrackColumns();
  Outcome outcome;
  outcome.rows = EvaluateFilter(snapshot, ParsePredicate(sql, {}, snapshot.schema()),
                                within != nullptr ? *within : snapshot.stored_rows(), index_use,
                                context, &outcome.report);
  outcome.columns = context.TakeColumns();
  outcome.rows_checked = context.counters.filter_rows_checked.value();
  outcome.index_files = context.counters.scalar_index_files.value();
  outcome.bytes_read = context.counters.bytes_read.value();
  return outcome;
}

// A table's live rows in memory, with random predicates in SQL's three-valued logic.
class Model {
 public:
  enum Truth : std::uint8_t { kFalse, kUnknown, kTrue };
  struct Expression {
    std::string sql;
    std::vector<Truth> truths;  // One for each live row.
  };

  explicit Model(const TableSnapshot& snapshot) {
    Context context;
    const RowSet& stored = snapshot.stored_rows();
    rows_ = (stored - snapshot.DeletedRows(stored, context)).Ids(stored.Bounds());
    std::vector<Field> fields = snapshot.schema().fields;
    fields.push_back(RowIdField());
    for (const Field& field : fields) {
      if (!field.type.is_scalar() || field.type.kind == TypeKind::kBinary) continue;
      Column& column = columns_.emplace_back(field);
      const auto values = TakeRows(snapshot, field, rows_, context);
      for (const auto& array : values->chunks()) {
        for (std::int64_t i = 0; i < array->length(); ++i) {
          column.values.push_back(ValueAt(*array, i, field.type));
        }
      }
    }
  }

  Expression Random(int depth) {
    if (depth == 0 || Below(4) == 0) return RandomTest();
    Expression left = Random(depth - 1);
    const Expression right = Random(depth - 1);
    const bool both = Below(2) == 0;
    const bool negated = Below(4) == 0;
    left.sql = fmt::format("{}({} {} {})", negated ? "NOT " : "", left.sql, both ? "AND" : "OR",
                           right.sql);
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      const Truth truth = both ? std::min(left.truths[i], right.truths[i])
                               : std::max(left.truths[i], right.truths[i]);
      left.truths[i] = negated ? static_cast<Truth>(kTrue - truth) : truth;
    }
    return left;
  }

  RowSet Passing(const Expression& expression) const {
    std::vector<RowId> ids;
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      if (expression.truths[i] == kTrue) ids.push_back(rows_[i]);
    }
    RowSet passing;
    passing.Add(ids);
    return passing;
  }

 private:
  struct Column {
    Field field;
    std::vector<Value> values;
  };

  std::size_t Below(std::size_t limit) { return random_() % limit; }

  static bool IsOdd(const Value& value) {
    return std::holds_alternative<double>(value) && !std::isfinite(std::get<double>(value));
  }

  // -1, 0 or 1. `literal` is not NaN.
  static int Order(const Value& value, const Value& literal) {
    if (IsOdd(value) && std::isnan(std::get<double>(value))) return 1;
    return (literal < value ? 1 : 0) - (value < literal ? 1 : 0);
  }

  Expression RandomTest() {
    const Column& column = columns_[Below(columns_.size())];
    const Value& literal = column.values[Below(rows_.size())];
    Expression test{fmt::format("\"{}\" ", column.field.name)};
    const auto fill = [&](Truth for_null, const auto& passes) {
      for (const Value& value : column.values) {
        test.truths.push_back(IsNull(value) ? for_null
                                            : static_cast<Truth>(passes(value) ? kTrue : kFalse));
      }
    };
    const auto* text = std::get_if<std::string>(&literal);
    if (IsNull(literal) || IsOdd(literal)) {
      test.sql += "IS NULL";
      fill(kTrue, [](const Value&) { return false; });
    } else if (text != nullptr && !text->empty() && text->back() >= 'a' && Below(3) == 0) {
      test.sql += fmt::format("LIKE '%{}%'", text->back());
      fill(kUnknown, [&](const Value& value) {
        return std::get<std::string>(value).find(text->back()) != std::string::npos;
      });
    } else {
      // Bit 0 passes what is below the literal, bit 1 what equals it, and bit 2 what is above.
      const std::size_t mask = 1 + Below(6);
      const std::string_view operators[] = {"", "<", "=", "<=", ">", "<>", ">="};
      test.sql += fmt::format("{} {}", operators[mask], ToSqlLiteral(literal, column.field.type));
      fill(kUnknown,
           [&](const Value& value) { return (mask >> (Order(value, literal) + 1) & 1) != 0; });
    }
    return test;
  }

  std::mt19937 random_{5};
  std::vector<RowId> rows_;
  std::vector<Column> columns_;
};

class AllowListModelTest : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(, AllowListModelTest,
                         testing::Values("all_types", "column_update", "deletion_vectors",
                                         "float_edges", "partitioned", "partly_indexed", "plain",
                                         "schema_evolution", "stale_index", "string_edges",
                                         "time_travel", "update_then_rename"),
                         [](const auto& info) { return info.param; });

TEST_P(AllowListModelTest, EveryUseOfIndexesAgreesWithTheModel) {
  const auto snapshot = OpenTable(TestTable(GetParam()));
  Model model(*snapshot);
  RowSet some(RowRange{{100}, {250}});
  for (std::int64_t id = 300; id < 5000; id += 7) some.Add(RowRange{{id}, {id + 1}});
  for (int round = 0; round < 200; ++round) {
    if (round % 50 == 0) Cache::Global().Clear();
    const Model::Expression expression = model.Random(round % 4);
    const RowSet expected = model.Passing(expression);
    for (const ScalarIndexUse use : {kWhenCheaper, kNever, kAlways}) {
      SCOPED_TRACE(fmt::format("{}, index use {}", expression.sql, static_cast<int>(use)));
      ASSERT_TRUE(Filtered(*snapshot, expression.sql, use).rows == expected);
      Context context;
      const Predicate predicate = ParsePredicate(expression.sql, {}, snapshot->schema());
      ASSERT_TRUE(EvaluateFilter(*snapshot, predicate, some, use, context) == (expected & some));
    }
  }
}

class AllowListTest : public testing::Test {
 protected:
  void SetUp() override { Cache::Global().Clear(); }

  // A copy of `plain` with one more table option.
  std::shared_ptr<const TableSnapshot> WithOption(const std::string& key,
                                                  const std::string& value) {
    const std::string path = folder_.CopyTable("plain");
    std::string schema = ReadWholeFile(path + "/schema/schema-0");
    schema.insert(schema.find("\"file.format\""), fmt::format(R"("{}": "{}", )", key, value));
    std::ofstream(path + "/schema/schema-0") << schema;
    return OpenTable(path);
  }

  // A copy of a table with an index over all its rows, which claims that rows 1 and 2 hold "made
  // up".
  std::shared_ptr<const TableSnapshot> WithIndex(const std::string& table,
                                                 const std::string& column,
                                                 const std::string& kind) {
    Context context;
    const auto store = TableStore::Open(folder_.CopyTable(table), {});
    const auto base = store->Latest(context);
    NewFiles files(store->location());
    const auto out = files.Create("index/made-up.index");
    const auto writer = ScalarIndexWriter::Make(ScalarIndexKind::kBitmap, 1024, {}, *out);
    writer->Add("made up", std::array{LocalId{1}, LocalId{2}});
    const std::string meta = writer->Finish({});
    const NewIndexFile index{.kind = kind,
                             .name = "made-up.index",
                             .size = out->size(),
                             .field_id = base->schema().Resolve(column).id,
                             .rows = base->stored_rows().Bounds(),
                             .row_count = 2,
                             .meta = meta};
    out->Close();
    Commit(*store, *base, {.added_indexes = {index}}, files, context);
    return store->Latest(context);
  }

  TempDir folder_;
  std::shared_ptr<const TableSnapshot> plain_ = OpenTable(TestTable("plain"));
};

TEST_F(AllowListTest, ReadsOnlyTheFiltersColumns) {
  const Outcome outcome = Filtered(*plain_, "stock > 3 OR brand LIKE '%a%'");
  EXPECT_THAT(outcome.columns, ElementsAre("brand", "stock"));
  EXPECT_EQ(outcome.index_files, 0);
  EXPECT_EQ(Filtered(*plain_, "stock > 3 OR brand LIKE '%a%'").bytes_read, 0);
}

TEST_F(AllowListTest, AnIndexAnswersWithoutTheColumn) {
  for (const auto& [sql, kind] : {std::pair{"price < 20", "btree"}, {"category > 'c'", "bitmap"}}) {
    const Outcome outcome = Filtered(*plain_, sql);
    EXPECT_FALSE(outcome.rows.empty());
    EXPECT_THAT(outcome.columns, IsEmpty());
    EXPECT_GT(outcome.index_files, 0);
    EXPECT_THAT(outcome.report.conjuncts.at(0).methods, ElementsAre(kind));
    EXPECT_THAT(outcome.report.conjuncts.at(0).reason, HasSubstr("should be faster"));
    EXPECT_EQ(Filtered(*plain_, sql).bytes_read, 0);
    EXPECT_EQ(Filtered(*plain_, sql, kNever).index_files, 0);
  }
}

TEST_F(AllowListTest, ABTreePrunesTheColumnReadOfAnotherConjunct) {
  Context context;
  const Field& title = plain_->schema().Resolve("title");
  const RowId row{5};
  const std::string is_title =
      "title = " +
      ToSqlLiteral(ValueAt(*TakeRows(*plain_, title, {&row, 1}, context)->chunk(0), 0, title.type),
                   title.type);
  const RowSet by_title = Filtered(*plain_, is_title).rows;
  const Outcome pruned = Filtered(*plain_, "brand LIKE '%a%' AND " + is_title);
  EXPECT_THAT(pruned.columns, ElementsAre("brand"));
  EXPECT_EQ(pruned.rows_checked, by_title.size());

  // The chunks that held no candidate are still unread.
  const Outcome whole = Filtered(*plain_, "brand LIKE '%a%'");
  EXPECT_EQ(whole.rows_checked, plain_->stored_rows().size());
  EXPECT_GT(whole.bytes_read, 0);
}

TEST_F(AllowListTest, OrChecksOnlyRowsThatHaveNotPassed) {
  EXPECT_EQ(Filtered(*plain_, "brand LIKE '%a%' OR price < 20").rows_checked,
            plain_->stored_rows().size() - Filtered(*plain_, "price < 20").rows.size());
}

TEST_F(AllowListTest, ReadsNothingOutsideWithin) {
  const RowSet nowhere(RowRange{{1'000'000}, {2'000'000}});
  const Outcome outcome = Filtered(*plain_, "price < 20 OR stock = 1", kAlways, &nowhere);
  EXPECT_TRUE(outcome.rows.empty());
  EXPECT_EQ(outcome.bytes_read, 0);
}

TEST_F(AllowListTest, APatternScansKeysOnlyWithinTheLimit) {
  const std::string sql = "title LIKE '%e%'";
  const Outcome by_keys = Filtered(*plain_, sql, kAlways);
  EXPECT_THAT(by_keys.report.conjuncts.at(0).methods, ElementsAre("btree"));
  EXPECT_THAT(by_keys.columns, IsEmpty());

  const auto limited = WithOption("btree-index.fallback-scan-max-size", "0 b");
  const Outcome by_column = Filtered(*limited, sql, kAlways);
  EXPECT_TRUE(by_column.rows == by_keys.rows);
  EXPECT_EQ(by_column.index_files, 0);
  EXPECT_THAT(by_column.columns, ElementsAre("title"));
  EXPECT_THAT(by_column.report.conjuncts.at(0).reason, HasSubstr("fallback-scan-max-size"));
  EXPECT_THAT(Filtered(*limited, "price < 20", kAlways).columns, IsEmpty());
}

TEST_F(AllowListTest, TheBitmapHasItsOwnScanLimit) {
  const auto limited = WithOption("bitmap-index.fallback-scan-max-size", "1 kb");
  EXPECT_THAT(Filtered(*limited, "category LIKE '%o%'", kAlways).columns, ElementsAre("category"));
  EXPECT_THAT(Filtered(*limited, "title LIKE '%o%'", kAlways).columns, IsEmpty());
}

TEST_F(AllowListTest, PartitionsAndRowIdsNeedNoRead) {
  const auto snapshot = OpenTable(TestTable("partitioned"));
  const Outcome outcome = Filtered(*snapshot, "region = 'apac' AND _ROW_ID >= 3");
  EXPECT_FALSE(outcome.rows.empty());
  EXPECT_EQ(outcome.bytes_read, 0);
  EXPECT_THAT(outcome.report.conjuncts.at(0).methods, ElementsAre("partition"));
  EXPECT_THAT(outcome.report.conjuncts.at(1).methods, ElementsAre("row id"));
}

TEST_F(AllowListTest, StatisticsSpareTheReadsOfEveryConjunct) {
  const auto snapshot = OpenTable(TestTable("float_edges"));
  const Outcome outcome = Filtered(*snapshot, "f_btree > 0 AND id < -5");
  EXPECT_EQ(outcome.bytes_read, 0);
  EXPECT_THAT(outcome.report.conjuncts.at(1).methods, ElementsAre("statistics"));
}

TEST_F(AllowListTest, OnlyUnindexedRowsAreChecked) {
  const Outcome outcome = Filtered(*OpenTable(TestTable("partly_indexed")), "price < 20");
  EXPECT_EQ(outcome.rows_checked, 400);
  EXPECT_THAT(outcome.report.conjuncts.at(0).methods, ElementsAre("btree", "column scan"));
}

TEST_F(AllowListTest, AStaleIndexIsReportedAsSetAside) {
  EXPECT_THAT(Filtered(*OpenTable(TestTable("stale_index")), "price < 20").report.indexes_set_aside,
              ElementsAre(testing::ContainsRegex("^btree-global-index-.*: stale")));
  EXPECT_THAT(Filtered(*plain_, "price < 20").report.indexes_set_aside, IsEmpty());
}

TEST_F(AllowListTest, ThePlanNamesEachConjunctsMethod) {
  const FilterReport plan = PredictFilter(
      *plain_, ParsePredicate("price < 20 AND (stock = 1 OR _ROW_ID = 4)", {}, plain_->schema()),
      kWhenCheaper);
  ASSERT_EQ(plan.conjuncts.size(), 2);
  EXPECT_THAT(plan.conjuncts[0].sql, HasSubstr("price"));
  EXPECT_THAT(plan.conjuncts[0].methods, ElementsAre("btree"));
  EXPECT_THAT(plan.conjuncts[1].methods, ElementsAre("row id", "column scan"));
}

TEST_F(AllowListTest, ConstantsAndExtremeRowIds) {
  const RowSet& all = plain_->stored_rows();
  EXPECT_TRUE(Filtered(*plain_, "TRUE").rows == all);
  EXPECT_TRUE(Filtered(*plain_, "FALSE").rows.empty());
  EXPECT_TRUE(
      Filtered(*plain_, "_ROW_ID BETWEEN -9223372036854775807 AND 9223372036854775806").rows ==
      all);
  EXPECT_EQ(Filtered(*plain_, "_ROW_ID IN (-1, 0, 2, 3, 9223372036854775807)").rows.size(), 3);
}

TEST_F(AllowListTest, AWideOrOfPairsIsExact) {
  std::string sql = "FALSE";
  for (int i = 0; i < 5000; ++i) sql += fmt::format(" OR (_ROW_ID = {} AND price < 20)", i);
  EXPECT_TRUE(Filtered(*plain_, sql).rows == Filtered(*plain_, "price < 20").rows);
}

TEST_F(AllowListTest, ADamagedIndexIsAnErrorThatNamesIt) {
  using Damage = void (*)(const std::string&);
  const Damage damages[] = {
      [](const std::string& path) { std::filesystem::remove(path); },
      [](const std::string& path) { std::filesystem::resize_file(path, 100); },
      [](const std::string& path) {
        std::fstream file(path);
        file.seekp(static_cast<std::streamoff>(std::filesystem::file_size(path) * 3 / 4));
        file << "garbled";
      },
  };
  for (const auto& [column, sql] :
       {std::pair{"title", "title LIKE '%e%'"}, {"category", "category LIKE '%e%'"}}) {
    for (const Damage damage : damages) {
      const TempDir folder;
      const auto snapshot = OpenTable(folder.CopyTable("plain"));
      const std::string path =
          snapshot->IndexesOf(snapshot->schema().Resolve(column)).front().file.path();
      damage(path);
      EXPECT_THAT([&] { Filtered(*snapshot, sql, kAlways); }, Fails(ErrorKind::kCorrupt, path));
      EXPECT_FALSE(Filtered(*snapshot, sql, kNever).rows.empty());
    }
  }
}

TEST_F(AllowListTest, AnIndexOfALaterVersionFallsBackToTheColumn) {
  const auto snapshot = OpenTable(folder_.CopyTable("plain"));
  for (const IndexFile& index : snapshot->IndexesOf(snapshot->schema().Resolve("price"))) {
    std::fstream(index.file.path()).seekp(-8, std::ios::end) << '\7';
  }
  const Outcome outcome = Filtered(*snapshot, "price < 20", kAlways);
  EXPECT_TRUE(outcome.rows == Filtered(*plain_, "price < 20").rows);
  EXPECT_THAT(outcome.report.indexes_set_aside, Contains(HasSubstr("version 7")));
  EXPECT_THAT(outcome.report.conjuncts.at(0).methods, Not(Contains("btree")));
}

TEST_F(AllowListTest, AMultivalueIndexAnswersArrayContainsButNotItsNegation) {
  const auto snapshot = WithIndex("plain", "tags", "multivalue");
  const Outcome outcome = Filtered(*snapshot, "array_contains(tags, 'made up')");
  EXPECT_TRUE(outcome.rows == RowSet(RowRange{{1}, {3}}));
  EXPECT_THAT(outcome.report.conjuncts.at(0).methods, ElementsAre("multivalue"));
  EXPECT_THAT(Filtered(*snapshot, "NOT array_contains(tags, 'made up')", kAlways).columns,
              ElementsAre("tags"));
}

TEST_F(AllowListTest, AnIndexAcrossPartitionsIsSetAside) {
  const Outcome outcome =
      Filtered(*WithIndex("partitioned", "brand", "bitmap"), "brand = 'made up'", kAlways);
  EXPECT_TRUE(outcome.rows.empty());
  EXPECT_THAT(outcome.report.indexes_set_aside, ElementsAre(HasSubstr("several partitions")));
}

TEST_F(AllowListTest, TheBitmapFormatOfPaimon14IsSetAside) {
  const auto path = UpstreamSample("java-tables/append_with_global_index");
  if (!path) GTEST_SKIP() << "LAKESIFT_UPSTREAM_SAMPLES is not set";
  const Outcome outcome = Filtered(*OpenTable(*path), "f0 = 'Bob'", kAlways);
  EXPECT_EQ(outcome.rows.size(), 2);
  EXPECT_THAT(outcome.report.indexes_set_aside, ElementsAre(HasSubstr("obsolete")));
}

}  // namespace
}  // namespace lakesift
