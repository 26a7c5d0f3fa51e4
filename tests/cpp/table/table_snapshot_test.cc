#include "table/table_snapshot.h"

#include <gtest/gtest.h>

#include <filesystem>

#include "support/small_table.h"
#include "support/test_support.h"

namespace lakesift {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using Names = std::vector<std::string>;

std::shared_ptr<const TableSnapshot> LatestOf(const std::string& path) {
  return SmallTable(Locate(path)).Latest();
}

// "<first row>-<end> <file>" for each source.
Names Sources(const TableSnapshot& snapshot, const char* column) {
  Names sources;
  for (const ColumnSource& source : snapshot.SourcesOf(snapshot.schema().Resolve(column))) {
    sources.push_back(fmt::format("{}-{} {}", source.rows.begin.value, source.rows.end.value,
                                  source.file != nullptr ? source.file->name : "none"));
  }
  return sources;
}

RowSet FreshRows(const TableSnapshot& snapshot, const char* column) {
  RowSet rows;
  for (const IndexFile& index : snapshot.IndexesOf(snapshot.schema().Resolve(column))) {
    rows |= index.fresh_rows;
  }
  return rows;
}

class TableSnapshotTest : public testing::Test {
 protected:
  void Expire(std::int64_t below) const {
    for (std::int64_t id = 1; id < below; ++id)
      fs::remove(table_.store().folder().SnapshotPath(id));
  }

  void ForgetIndexSources() const {
    table_.EditIndexEntries([](std::vector<IndexEntry>& entries) {
      for (IndexEntry& entry : entries) {
        if (entry.global_index) entry.global_index->source_meta.reset();
      }
    });
  }

  TempDir dir_;
  SmallTable table_ = SmallTable::Create(Locate(dir_.path() + "/t"), 0);
  Context context_;
};

TEST(TestTablesTest, FilesExistAndOnlyStaleIndexHasStaleIndexes) {
  for (const auto& entry : fs::directory_iterator(TestTable(""))) {
    if (!entry.is_directory()) continue;
    SCOPED_TRACE(entry.path());
    const auto snapshot = LatestOf(entry.path());
    for (const FileGroup& group : snapshot->groups()) {
      for (const auto& file : group.files) EXPECT_TRUE(fs::exists(file->file.path()));
    }
    Context context;
    EXPECT_EQ(CountDeleted(*snapshot, context),
              snapshot->DeletedRows(snapshot->stored_rows(), context).size());
    if (entry.path().filename() == "stale_index") continue;
    for (const Field& field : snapshot->schema().fields) {
      for (const IndexFile& index : snapshot->IndexesOf(field)) {
        EXPECT_EQ(index.set_aside_reason, "");
        EXPECT_EQ(index.fresh_rows, RowSet(index.rows));
      }
    }
  }
}

TEST(TestTablesTest, AStaleIndexStaysFreshOverUntouchedGroups) {
  const auto snapshot = LatestOf(TestTable("stale_index"));
  EXPECT_EQ(FreshRows(*snapshot, "price"), RowSet(Rows(600, 1000)));
  EXPECT_EQ(FreshRows(*snapshot, "category"), RowSet(Rows(600, 1000)));
  EXPECT_EQ(FreshRows(*snapshot, "embedding"), RowSet(Rows(0, 600)));
  EXPECT_EQ(FreshRows(*snapshot, "title"), RowSet(Rows(0, 1000)));
}

TEST(TestTablesTest, HistoryProvesARebuiltIndexFreshOnlyWhileItIsRetained) {
  const TempDir dir;
  const std::string path = dir.CopyTable("column_update");
  for (int id = 1; id <= 10; ++id) fs::remove(fmt::format("{}/snapshot/snapshot-{}", path, id));
  const auto snapshot = LatestOf(path);
  EXPECT_EQ(FreshRows(*snapshot, "price"), RowSet(Rows(0, 1200)));     // Snapshot 11 lacks it.
  EXPECT_EQ(FreshRows(*snapshot, "embedding"), RowSet(Rows(0, 700)));  // Snapshot 11 added it.
}

TEST(JavaTablesTest, StatisticsAndObsoleteIndexes) {
  const auto tables = UpstreamSample("java-tables");
  if (!tables) GTEST_SKIP();
  const auto stats = [](const TableSnapshot& snapshot, const char* column) {
    const Field& field = snapshot.schema().Resolve(column);
    const ColumnStats& known = snapshot.SourcesOf(field)[0].stats;
    return ToSqlLiteral(known.min, field.type) + " to " + ToSqlLiteral(known.max, field.type);
  };
  const auto dense = LatestOf(*tables + "/data_evolution_with_dense_stats");
  EXPECT_EQ(stats(*dense, "f0"), "'Alice' to 'Lily'");
  EXPECT_EQ(stats(*dense, "f2"), "102 to 104");
  EXPECT_EQ(stats(*dense, "f3"), "NULL to NULL");
  const auto cast = LatestOf(*tables + "/append_table_alter_table_with_cast_with_data_evolution");
  EXPECT_EQ(stats(*cast, "f3"), "NULL to NULL");  // It was a STRING.
  EXPECT_EQ(stats(*cast, "key1"), "1 to 1");
  const auto indexed = LatestOf(*tables + "/append_with_global_index");
  EXPECT_THAT(indexed->IndexesOf(indexed->schema().fields[0])[0].set_aside_reason,
              HasSubstr("obsolete"));
  EXPECT_TRUE(FreshRows(*indexed, "f0").empty());
}

TEST_F(TableSnapshotTest, TheNewestFileSuppliesEachColumnOfEachRow) {
  table_.CommitEntries({FakeEntry("a", Rows(0, 10), 1, Names{"id"}),
                        FakeEntry("b", Rows(10, 20), 1, Names{"id", "p"}),
                        FakeEntry("1.vector.x", Rows(0, 4), 1, Names{"v"}),
                        FakeEntry("2.vector.x", Rows(4, 18), 1, Names{"v"})});
  table_.CommitEntries({FakeEntry("c", Rows(10, 20), 2, Names{"id"}),
                        FakeEntry("3.vector.x", Rows(6, 8), 2, Names{"v"})});
  table_.Alter(R"("p")", R"("renamed")");
  const auto snapshot = table_.Latest();
  EXPECT_THAT(Sources(*snapshot, "id"), ElementsAre("0-10 a", "10-20 c"));
  EXPECT_THAT(Sources(*snapshot, "renamed"), ElementsAre("0-10 none", "10-20 b"));
  EXPECT_THAT(Sources(*snapshot, "v"),
              ElementsAre("0-4 1.vector.x", "4-6 2.vector.x", "6-8 3.vector.x", "8-10 2.vector.x",
                          "10-18 2.vector.x", "18-20 none"));
  EXPECT_EQ(snapshot->groups()[1].anchor->name, "b");
  EXPECT_EQ(snapshot->SourcesOf(snapshot->schema().fields[1])[0].stats.null_count, 10);
}

TEST_F(TableSnapshotTest, UnlistedColumnsMayLeaveOutDedicatedOnes) {
  const SmallTable table =
      SmallTable::Create(Locate(dir_.path() + "/u"), 0,
                         {.options = {{"vector.file.format", "parquet"},
                                      {"data-evolution.write-cols-optimization.enabled", "true"}}});
  table.CommitEntries(
      {FakeEntry("a", Rows(0, 5), 2), FakeEntry("b.vector.x", Rows(0, 5), 1, Names{"v"})});
  EXPECT_THAT(Sources(*table.Latest(), "v"), ElementsAre("0-5 b.vector.x"));
}

TEST_F(TableSnapshotTest, APartlyUpdatedRowColumnAloneIsRefused) {
  table_.Alter(R"("STRING")", R"({"type":"ROW","fields":[{"id":9,"name":"a","type":"INT"}]})");
  std::vector entries = {FakeEntry("a", Rows(0, 5), 1),
                         FakeEntry("b", Rows(0, 5), 2, Names{"p.a"})};
  for (ManifestEntry& entry : entries) entry.file.schema_id = 1;
  table_.CommitEntries(entries);
  EXPECT_THAT(Sources(*table_.Latest(), "id"), ElementsAre("0-5 a"));
  EXPECT_THAT([&] { Sources(*table_.Latest(), "p"); }, Fails(ErrorKind::kUnsupported, "\"p\""));
}

TEST_F(TableSnapshotTest, InconsistentFilesAreCorrupt) {
  ManifestEntry deletion = FakeEntry("bad", Rows(0, 10), 1);
  deletion.kind = EntryKind::kDelete;
  ManifestEntry without_ids = FakeEntry("bad", Rows(10, 20), 1);
  without_ids.file.first_row_id.reset();
  table_.CommitEntries({FakeEntry("good", Rows(0, 10), 1)});
  for (const ManifestEntry& entry :
       {FakeEntry("bad", Rows(5, 15), 2), FakeEntry("bad", Rows(0, 5), 2),
        FakeEntry("good", Rows(0, 10), 2), FakeEntry("bad.vector.x", Rows(5, 11), 2),
        FakeEntry("bad", Rows(0, 10), 2, Names{"nope"}), deletion, without_ids}) {
    table_.CommitEntries({entry});
    EXPECT_THAT([&] { table_.Latest(); }, Fails(ErrorKind::kCorrupt, entry.file.file_name));
    fs::remove(table_.store().folder().SnapshotPath(2));
  }
}

TEST_F(TableSnapshotTest, WithoutRowTrackingRowIdsArePositions) {
  table_.Alter(R"("data-evolution.enabled")", R"("x")");
  std::vector entries = {FakeEntry("b", Rows(0, 3), 0), FakeEntry("a", Rows(0, 4), 0)};
  for (ManifestEntry& entry : entries) entry.file.first_row_id.reset();
  table_.CommitEntries(entries);
  EXPECT_THAT([&] { table_.Latest(); }, Fails(ErrorKind::kUnsupported, "row-tracking.enabled"));
  table_.Alter(R"("row-tracking.enabled")", R"("y")");
  EXPECT_THAT(Sources(*table_.Latest(), "id"), ElementsAre("0-3 b", "3-7 a"));
}

TEST_F(TableSnapshotTest, FindsFilesInEitherWritersFolderOrOutside) {
  const SmallTable table =
      SmallTable::Create(Locate(dir_.path() + "/u"), 0, {.partition_by = {"p"}});
  std::vector entries = {FakeEntry("java", Rows(0, 1), 1), FakeEntry("python", Rows(1, 2), 1),
                         FakeEntry("outside", Rows(2, 3), 1)};
  const Value value = std::string("a:b");
  for (auto& entry : entries)
    entry.partition = EncodeBinaryRow({&value, 1}, {&table.Latest()->schema().fields[1].type, 1});
  entries[2].file.external_path = "file:" + dir_.path() + "/elsewhere";
  table.store().folder().file_system().Replace(dir_.path() + "/u/p=a:b/bucket-0/python", "");
  table.CommitEntries(entries);
  Names paths;
  for (const FileGroup& group : table.Latest()->groups()) {
    paths.push_back(group.anchor->file.path().substr(dir_.path().size()));
  }
  EXPECT_THAT(paths,
              ElementsAre("/u/p=a%3Ab/bucket-0/java", "/u/p=a:b/bucket-0/python", "/elsewhere"));
}

TEST_F(TableSnapshotTest, StatisticsSurviveOnlyTheWideningOfIntegers) {
  table_.Alter(R"("BIGINT")", R"("INT")");
  ManifestEntry entry = FakeEntry("a", Rows(0, 5), 1);
  const DataType type{.kind = TypeKind::kInt};
  const Value bounds[] = {Int128{-3}, Int128{8}};
  entry.file.schema_id = 1;
  entry.file.value_stats_cols = ShareNames({"id"});
  entry.file.value_stats = {
      EncodeBinaryRow({bounds, 1}, {&type, 1}), EncodeBinaryRow({bounds + 1, 1}, {&type, 1}), {2}};
  table_.CommitEntries({entry});
  const auto stats = [&] {
    const auto snapshot = table_.Latest();
    return snapshot->SourcesOf(snapshot->schema().fields[0])[0].stats;
  };
  table_.Alter(R"("INT")", R"("BIGINT")");
  EXPECT_TRUE(stats().min == bounds[0] && stats().max == bounds[1] && stats().null_count == 2);
  table_.Alter(R"("BIGINT")", R"("TINYINT")");
  EXPECT_TRUE(IsNull(stats().min) && IsNull(stats().max) && !stats().null_count);
}

TEST_F(TableSnapshotTest, ReadsOnlyTheDeletionVectorsAskedFor) {
  table_.Append(0, 5);
  table_.Append(5, 10);
  table_.Delete({1});
  table_.Delete({6});
  const auto snapshot = table_.Latest();
  EXPECT_EQ(CountDeleted(*snapshot, context_), 2);
  EXPECT_EQ(context_.counters.read_requests.value(), 0);
  EXPECT_EQ(snapshot->DeletedRows(RowSet(Rows(9, 10)), context_), RowSet(Rows(6, 7)));
  EXPECT_EQ(context_.counters.read_requests.value(), 1);
}

TEST_F(TableSnapshotTest, AMisfiledDeletionVectorIsCorrupt) {
  table_.Append(0, 5);
  table_.Delete({1});
  table_.CommitEntries({FakeEntry("update", Rows(0, 5), 3, Names{"p"})});
  const auto rename_to = [](const char* name) {
    return [name](std::vector<IndexEntry>& entries) {
      entries[0].deletion_vectors = {DeletionVectorMeta{name, 1, 1}};
    };
  };
  const std::function<void(std::vector<IndexEntry>&)> edits[] = {
      rename_to("update"),
      rename_to("nothing"),
      [](auto& entries) { entries.clear(); },
      [](auto& entries) { entries[0].deletion_vectors.reset(); },
      [](auto& entries) { entries[0].index_type = "DELETION_VECTORX"; },
      [](auto& entries) { entries.emplace_back(IndexEntry(entries[0])).file_name = "twin"; }};
  for (const auto& edit : edits) {
    table_.EditIndexEntries(edit);
    EXPECT_THAT([&] { table_.Latest(); }, Fails(ErrorKind::kCorrupt, "/manifest/"));
    fs::remove(table_.store().folder().SnapshotPath(4));
  }
}

TEST_F(TableSnapshotTest, TheDeletionVectorOfARemovedFileMayLingerOrGo) {
  table_.Append(0, 5);
  table_.Append(5, 7);
  table_.Delete({1});
  ManifestEntry removal = *table_.Latest()->groups()[0].anchor->entry;
  removal.kind = EntryKind::kDelete;
  table_.CommitEntries({removal}, [](SnapshotMeta& next) { next.commit_kind = "COMPACT"; });
  EXPECT_THAT(table_.Ids(), ElementsAre(5, 6));
  table_.EditIndexEntries([](auto& entries) { entries.clear(); });
  EXPECT_THAT(table_.Ids(), ElementsAre(5, 6));
}

TEST_F(TableSnapshotTest, SourceMetadataProvesFreshnessWithoutHistory) {
  table_.CommitEntries({FakeEntry("a", Rows(0, 5), 1), FakeEntry("b", Rows(5, 9), 1)});
  table_.CommitEntries({FakeEntry("a2", Rows(0, 5), 2, Names{"id"})});
  table_.AddIndex(*table_.Latest(), Rows(0, 9), "index");
  ManifestEntry compacted = FakeEntry("a3", Rows(0, 5), 4, Names{"p", "id"});
  compacted.file.write_cols_sequences = {4, 2};
  table_.CommitEntries({compacted, FakeEntry("b2", Rows(5, 9), 4, Names{"id"})});
  Expire(4);
  EXPECT_EQ(FreshRows(*table_.Latest(), "id"), RowSet(Rows(0, 5)));
  ForgetIndexSources();
  EXPECT_EQ(FreshRows(*table_.Latest(), "id"), RowSet());
}

TEST_F(TableSnapshotTest, AnIndexIsSetAsideUntilItIsRebuiltForANewType) {
  table_.Append(0, 5);
  table_.AddIndex(*table_.Latest(), Rows(0, 5), "old");
  table_.Alter(R"("BIGINT")", R"("DOUBLE")");
  EXPECT_THAT(table_.Latest()->IndexesOf(table_.Latest()->schema().fields[0])[0].set_aside_reason,
              HasSubstr("became DOUBLE"));
  table_.CommitEntries({});
  EXPECT_EQ(FreshRows(*table_.Latest(), "id"), RowSet());

  table_.Alter(R"("DOUBLE")", R"("BIGINT")");
  table_.Commit(*table_.Latest(), {.added_indexes = {{"btree", "new", 1, 0, Rows(0, 5), 5, "meta"}},
                                   .removed_indexes = {"old"}});
  EXPECT_EQ(FreshRows(*table_.Latest(), "id"), RowSet(Rows(0, 5)));
  ForgetIndexSources();
  EXPECT_EQ(FreshRows(*table_.Latest(), "id"), RowSet(Rows(0, 5)));
}

TEST_F(TableSnapshotTest, NoIndexAnswersForTheRowsOfAnotherPartition) {
  const SmallTable table =
      SmallTable::Create(Locate(dir_.path() + "/u"), 0, {.partition_by = {"p"}});
  table.Append(0, 1);
  table.Append(1, 2);
  const std::string even = table.Latest()->groups()[0].anchor->entry->partition;
  for (const char* kind : {"btree", "ivf-flat"}) {
    for (const RowRange rows : {Rows(0, 1), Rows(0, 2), Rows(1, 2)}) {
      table.EditIndexEntries([&](std::vector<IndexEntry>& entries) {
        entries = {{.partition = even,
                    .index_type = kind,
                    .file_name = "index",
                    .global_index = GlobalIndexMeta{.rows = rows, .index_meta = "{}"}}};
      });
      EXPECT_EQ(FreshRows(*table.Latest(), "id"), rows == Rows(0, 1) ? RowSet(rows) : RowSet());
    }
  }
}

TEST_F(TableSnapshotTest, AnAbsurdNumberOfRowsIsCorrupt) {
  const RowRange absurd = Rows(5, std::int64_t{1} << 60);
  table_.Append(0, 5);
  table_.CommitEntries({FakeEntry("bad", absurd, 2)});
  EXPECT_THAT([&] { table_.Latest(); }, Fails(ErrorKind::kCorrupt, "gives bad as many as"));
  fs::remove(table_.store().folder().SnapshotPath(2));
  table_.EditIndexEntries([&](std::vector<IndexEntry>& entries) {
    entries = {{.index_type = "btree",
                .file_name = "index",
                .global_index = GlobalIndexMeta{.rows = absurd}}};
  });
  EXPECT_THAT([&] { table_.Latest(); }, Fails(ErrorKind::kCorrupt, "a range of as many as"));
}

TEST_F(TableSnapshotTest, IndexesOfOtherLayoutsAreSetAside) {
  table_.Append(0, 5);
  table_.EditIndexEntries([](std::vector<IndexEntry>& entries) {
    const auto add = [&](const char* kind, const GlobalIndexMeta& index) {
      entries.push_back({.index_type = kind, .file_name = kind, .global_index = index});
    };
    add("btree", {.rows = Rows(0, 5), .extra_field_ids = {{1}}, .index_meta = "meta"});
    add("ivf-flat", {.rows = Rows(0, 5), .index_meta = "PAIMCENT{}"});
    add("bitmap", {.rows = Rows(0, 5)});
    add("lumina", {.rows = Rows(0, 5), .index_meta = "{}"});
  });
  const auto snapshot = table_.Latest();
  Names reasons;
  for (const IndexFile& index : snapshot->IndexesOf(snapshot->schema().fields[0])) {
    reasons.push_back(index.set_aside_reason);
  }
  EXPECT_THAT(reasons, ElementsAre(HasSubstr("several"), HasSubstr("centroid"),
                                   HasSubstr("obsolete"), HasSubstr("lumina")));
  EXPECT_EQ(FreshRows(*snapshot, "id"), RowSet());
}

}  // namespace
}  // namespace lakesift
