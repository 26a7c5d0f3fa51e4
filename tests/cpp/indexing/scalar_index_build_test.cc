#include "indexing/scalar_index_build.h"

#include <arrow/array.h>
#include <arrow/chunked_array.h>
#include <gmock/gmock.h>

#include "scalar_index/scalar_shard.h"
#include "support/test_support.h"
#include "table/column_reader.h"
#include "table/table_store.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace {

using enum ScalarIndexKind;

class ScalarIndexBuildTest : public testing::Test {
 protected:
  void Open(const std::string& table) {
    snapshot_ = TableStore::Open(TestTable(table), {})->Latest(context_);
  }

  const Field& Column(const std::string& name) const { return snapshot_->schema().Resolve(name); }

  ScalarShard Build(const Field& field, ScalarIndexKind kind, RowRange rows,
                    const OptionMap& options = {}) {
    std::vector<ScalarIndexFile> files;
    for (const NewIndexFile& built :
         BuildScalarIndex(*snapshot_, field, ScalarBuildOptions::Parse(kind, field, options), rows,
                          new_files_, context_)) {
      const File file(Locate(folder_.path() + "/index/" + built.name), built.size, 0);
      files.push_back(
          ScalarIndexFile::Describe(file, kind, field.type, rows, built.row_count, built.meta));
    }
    return ScalarShard(std::move(files));
  }

  ScalarShard PypaimonsIndex(const Field& field) const {
    std::vector<ScalarIndexFile> files;
    for (const IndexFile& entry : snapshot_->IndexesOf(field)) {
      files.push_back(ScalarIndexFile::Describe(entry.file, kBTree, field.type, entry.rows,
                                                entry.row_count, entry.meta));
    }
    return ScalarShard(std::move(files));
  }

  RowSet Find(const ScalarShard& shard, const Field& field, ValueSet values) {
    return shard.Lookup({field, std::move(values)}, context_).value();
  }

  Context context_;
  TempDir folder_;
  NewFiles new_files_{Locate(folder_.path())};
  std::shared_ptr<const TableSnapshot> snapshot_;
};

TEST_F(ScalarIndexBuildTest, EveryTypeIsIndexedAsPypaimonDoes) {
  Open("all_types");
  const RowRange rows = snapshot_->stored_rows().Bounds();
  int columns = 0;
  for (const Field& field : snapshot_->schema().fields) {
    if (!field.type.is_scalar() || snapshot_->IndexesOf(field).empty()) continue;
    SCOPED_TRACE(field.name);
    ++columns;
    const ScalarShard theirs = PypaimonsIndex(field);
    for (const ScalarIndexKind kind : {kBTree, kBitmap}) {
      const ScalarShard ours =
          Build(field, kind, rows, {{"sorted-index.records-per-range", "100"}});
      EXPECT_EQ(ours.files().size(), (rows.size() + 99) / 100);
      ours.Verify(context_);
      EXPECT_TRUE(Find(ours, field, {{}, true}) == Find(theirs, field, {{}, true}));
      Context context;
      const auto values = TakeRows(*snapshot_, field, snapshot_->stored_rows().Ids(rows), context);
      for (const auto& array : values->chunks()) {
        for (std::int64_t i = 0; i < array->length(); i += 5) {
          const ValueSet below{{{.high = ValueAt(*array, i, field.type)}}};
          ASSERT_TRUE(Find(ours, field, below) == Find(theirs, field, below));
        }
      }
    }
  }
  EXPECT_EQ(columns, 14);
}

TEST_F(ScalarIndexBuildTest, IndexesOnlyTheLiveRowsOfItsRange) {
  Open("deletion_vectors");
  const RowRange rows{{37}, {1111}};
  RowSet live(rows);
  live -= snapshot_->DeletedRows(live, context_);
  ASSERT_LT(live.size(), rows.size());
  const Field& price = Column("price");
  const ScalarShard ours = Build(price, kBTree, rows);
  EXPECT_TRUE(Find(ours, price, {{ValueRange{}}, true}) == live);
  const ValueSet cheap{{{.high = 20.0}}};
  EXPECT_TRUE(Find(ours, price, cheap) == (Find(PypaimonsIndex(price), price, cheap) & live));
}

TEST_F(ScalarIndexBuildTest, TheDefaultKindSuitsTheColumn) {
  Open("plain");
  EXPECT_EQ(DefaultScalarIndexKind(*snapshot_, Column("category"), context_), kBitmap);
  EXPECT_EQ(DefaultScalarIndexKind(*snapshot_, Column("title"), context_), kBTree);
  EXPECT_EQ(DefaultScalarIndexKind(*snapshot_, Column("stock"), context_), kBTree);
  Open("all_types");
  EXPECT_EQ(DefaultScalarIndexKind(*snapshot_, Column("flag"), context_), kBitmap);
}

TEST_F(ScalarIndexBuildTest, BadOptionsAndColumnsAreNamed) {
  Open("all_types");
  for (const auto& [key, value] : OptionMap{{"btree-index.block-size", "0"},
                                            {"btree-index.compression", "gzip"},
                                            {"btree-index.compression-level", "99"},
                                            {"sorted-index.records-per-file", "many"}}) {
    EXPECT_THAT(ScalarIndexOptionKeys(kBTree), testing::Contains(key));
    EXPECT_THAT([&] { ScalarBuildOptions::Parse(kBTree, Column("s"), {{key, value}}); },
                Fails(ErrorKind::kInvalidArgument, key));
  }
  EXPECT_THAT([&] { ScalarBuildOptions::Parse(kBitmap, Column("bin"), {}); },
              Fails(ErrorKind::kInvalidArgument, "\"bin\""));
}

}  // namespace
}  // namespace lakesift
