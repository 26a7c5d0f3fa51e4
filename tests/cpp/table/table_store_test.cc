#include "table/table_store.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "format/avro_schema.h"
#include "io/cache.h"
#include "maintenance/tags.h"
#include "support/small_table.h"
#include "support/test_support.h"
#include "table/describe.h"
#include "table/manifest_set.h"
#include "write/table_writer.h"

namespace lakesift {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;

class TableStoreTest : public testing::Test {
 protected:
  std::shared_ptr<const TableSnapshot> Find(const std::string& path,
                                            const OpenOptions& options = {}) {
    return TableStore::Open(path, options)->Find(options, context_);
  }

  static void Overwrite(const std::string& path, const std::string& content) {
    Locate(path).file_system->Replace(path, content);
    Cache::Global().Clear();
  }

  TempDir dir_;
  std::string path_ = dir_.path() + "/t";
  Context context_;
};

TEST_F(TableStoreTest, HintsAreOnlyHints) {
  const std::string path = dir_.CopyTable("time_travel");
  for (const char* hint : {"3", "99", "", "x", "-1", "9223372036854775807"}) {
    Overwrite(path + "/snapshot/LATEST", hint);
    Overwrite(path + "/snapshot/EARLIEST", hint);
    EXPECT_EQ(Find(path)->id(), 12);
    EXPECT_THAT([&] { Find(path, {.snapshot = 1}); }, Fails(ErrorKind::kNotFound, "2 to 12"));
  }
}

TEST_F(TableStoreTest, TravelsByIdTimeAndTag) {
  const std::string path = TestTable("time_travel");
  const auto at = [](std::int64_t millis) {
    return OpenOptions{.as_of = std::chrono::sys_time(std::chrono::milliseconds(millis))};
  };
  for (std::int64_t id = 2; id <= 12; ++id) {
    const std::int64_t millis = nlohmann::json::parse(
        ReadWholeFile(fmt::format("{}/snapshot/snapshot-{}", path, id)))["timeMillis"];
    EXPECT_EQ(Find(path, at(millis))->id(), id);
    if (id > 2) {
      EXPECT_EQ(Find(path, at(millis - 1))->id(), id - 1);
    }
  }
  EXPECT_EQ(Find(path, {.snapshot = 7})->stored_rows(), RowSet(Rows(0, 1200)));
  EXPECT_THAT([&] { Find(path, at(0)); }, Fails(ErrorKind::kNotFound, "1970-01-01"));
  EXPECT_THAT([&] { Find(path, {.tag = "nope"}); }, Fails(ErrorKind::kNotFound, "nope"));
  EXPECT_THAT([&] { Find(path, {.snapshot = 2, .tag = "a"}); },
              Fails(ErrorKind::kInvalidArgument, "only one"));
}

TEST_F(TableStoreTest, ATagOutlivesItsSnapshotAndKeepsItsSchema) {
  const SmallTable table = SmallTable::Create(Locate(path_), 3);
  EXPECT_EQ(CreateTag(table.store(), "first", std::nullopt, context_), 1);
  EXPECT_THAT([&] { CreateTag(table.store(), "first", std::nullopt, context_); },
              Fails(ErrorKind::kInvalidArgument, "already"));
  table.Alter(R"("p")", R"("q")");
  table.Append(3, 5);
  fs::remove(path_ + "/snapshot/snapshot-1");
  const auto tagged = Find(path_, {.tag = "first"});
  EXPECT_EQ(tagged->stored_rows().size(), 3);
  EXPECT_EQ(tagged->schema().fields[1].name, "p");
}

TEST_F(TableStoreTest, ABranchHasItsOwnHistory) {
  const SmallTable table = SmallTable::Create(Locate(path_), 3);
  fs::create_directories(path_ + "/branch/branch-b");
  for (const char* part : {"/schema", "/snapshot"})
    fs::copy(path_ + part, path_ + "/branch/branch-b" + part);
  table.Append(3, 5);
  const auto branch = TableStore::Open(path_, {.branch = "b"});
  EXPECT_EQ(branch->Latest(context_)->stored_rows().size(), 3);
  DeleteRows(*branch, [](const TableSnapshot&) { return RowSet(Rows(0, 1)); }, context_);
  EXPECT_EQ(CountDeleted(*branch->Latest(context_), context_), 1);
  EXPECT_THAT(table.Ids(), ElementsAre(0, 1, 2, 3, 4));
  EXPECT_EQ(Find(path_, {.branch = "main"}), table.Latest());
  EXPECT_THAT([&] { Find(path_, {.branch = "c"}); },
              Fails(ErrorKind::kNotFound, "no branch \"c\""));
}

TEST_F(TableStoreTest, RefusesWhatItCannotOpen) {
  EXPECT_THAT([&] { Find(path_); }, Fails(ErrorKind::kNotFound, path_));
  const SmallTable table = SmallTable::Create(Locate(path_), 1);
  for (const char* name : {"", " ", "x/../../y"}) {
    EXPECT_THAT([&] { Find(path_, {.tag = name}); }, Fails(ErrorKind::kInvalidArgument, "tag"));
    EXPECT_THAT([&] { Find(path_, {.branch = name}); },
                Fails(ErrorKind::kInvalidArgument, "branch"));
  }
  table.Alter(R"("row-tracking.enabled")", R"("query-auth.enabled")");
  EXPECT_THAT([&] { TableStore::Open(path_, {}); }, Fails(ErrorKind::kUnsupported, "query-auth"));
}

TEST_F(TableStoreTest, AnUnchangedTableCostsThreeStats) {
  SmallTable::Create(Locate(path_), 3);
  const auto files = std::make_shared<HookedFileSystem>();
  const SmallTable table({files, path_});
  const auto first = table.Latest();
  EXPECT_EQ(SmallTable({files, path_}).Latest(), first);
  std::vector<std::string> operations;
  files->before = [&](std::string_view operation, const auto&) {
    operations.emplace_back(operation);
  };
  EXPECT_EQ(table.Latest(), first);
  EXPECT_THAT(operations, ElementsAre("Stat", "Stat", "Stat"));
}

TEST_F(TableStoreTest, LatestNoticesEveryChange) {
  const SmallTable reader = SmallTable::Create(Locate(path_), 0);
  const SmallTable writer(Locate(path_));
  EXPECT_EQ(reader.Latest()->id(), std::nullopt);
  writer.Append(0, 1);
  writer.Append(1, 2);
  fs::remove(path_ + "/snapshot/snapshot-1");
  EXPECT_THAT(reader.Ids(), ElementsAre(0, 1));

  writer.Append(2, 3);
  EXPECT_THAT(reader.Ids(), ElementsAre(0, 1, 2));
  fs::remove(path_ + "/snapshot/snapshot-3");
  writer.Append(7, 8);
  EXPECT_THAT(reader.Ids(), ElementsAre(0, 1, 7));
  fs::remove(path_ + "/snapshot/snapshot-3");
  EXPECT_THAT(reader.Ids(), ElementsAre(0, 1));

  writer.SetOptions({{"a", "b"}});
  EXPECT_EQ(reader.Latest()->schema().Option("a"), "b");
  fs::remove(path_ + "/schema/schema-1");
  EXPECT_EQ(reader.Latest()->schema().Option("a"), std::nullopt);

  fs::remove_all(path_);
  SmallTable::Create(Locate(path_), 1).Append(5, 6);
  EXPECT_THAT(reader.Ids(), ElementsAre(0, 5));
  fs::remove_all(path_);
  EXPECT_THAT([&] { reader.Latest(); }, Fails(ErrorKind::kNotFound, path_));
}

TEST_F(TableStoreTest, ADamagedMetadataFileIsNamed) {
  const std::string path = dir_.CopyTable("deletion_vectors");
  const auto read_all = [&] {
    const auto snapshot = Find(path);
    snapshot->DeletedRows(snapshot->stored_rows(), context_);
  };
  const auto snapshot = Find(path);
  const SnapshotMeta meta = snapshot->meta().value_or(SnapshotMeta());
  std::vector<std::string> names = {"snapshot/snapshot-11", "schema/schema-0", "schema/schema-2",
                                    "manifest/" + meta.base_manifest_list,
                                    "manifest/" + meta.index_manifest.value_or("")};
  for (const auto& listed : ListManifests(snapshot->folder(), meta, context_)) {
    if (listed.num_added_files > 0) names.push_back("manifest/" + listed.file_name);
  }
  for (const IndexEntry& entry : snapshot->index_entries()) {
    if (entry.deletion_vectors) names.push_back("index/" + entry.file_name);
  }
  for (const std::string& name : names) {
    SCOPED_TRACE(name);
    const std::string file = fmt::format("{}/{}", path, name);
    const std::string whole = ReadWholeFile(file);
    const auto names_it = Fails(ErrorKind::kCorrupt, name);
    std::vector<std::size_t> sizes = {0, 1, whole.size() / 2, whole.size() - 2};
    if (whole.starts_with(kAvroMagic)) {
      sizes.push_back(whole.find(whole.substr(whole.size() - kAvroSyncSize)) + kAvroSyncSize);
    }
    for (const std::size_t size : sizes) {
      Overwrite(file, whole.substr(0, size));
      EXPECT_THAT(read_all, names_it) << size;
    }
    if (!name.starts_with("snapshot")) {
      fs::remove(file);
      EXPECT_THAT(read_all, names_it);
    }
    Overwrite(file, whole);
  }
  read_all();
}

TEST_F(TableStoreTest, TheFolderOfSuccessFilesIsNoTag) {
  const SmallTable table = SmallTable::Create(Locate(path_), 10);
  CreateTag(table.store(), "v1", std::nullopt, context_);
  fs::create_directory(path_ + "/tag/tag-success-file");
  const auto info = nlohmann::json::parse(DescribeTable(*table.Latest(), context_).ToJson());
  ASSERT_EQ(info["tags"].size(), 1U);
  EXPECT_EQ(info["tags"][0]["name"], "v1");
}

TEST_F(TableStoreTest, DescribesATable) {
  const SmallTable table = SmallTable::Create(Locate(path_), 10, {.partition_by = {"p"}});
  table.AddIndex(*table.Latest(), table.Latest()->groups()[0].rows, "index-a");
  table.Delete({0, 1});
  CreateTag(table.store(), "v1", std::nullopt, context_);
  table.SetOptions({{"s3.secret-key", "hidden"}, {"fs.azure.account.key.lake", "hidden"}});
  const Report report = DescribeTable(*table.Latest(), context_);
  const auto info = nlohmann::json::parse(report.ToJson());
  EXPECT_EQ(info["snapshot_id"], 3);
  EXPECT_EQ(info["rows"], 8);
  EXPECT_EQ(info["deleted_rows"], 2);
  EXPECT_EQ(info["files"], 2);
  EXPECT_EQ(info["partitions"][1]["partition"], "p = 'odd'");
  EXPECT_EQ(info["indexes"][0]["coverage"], 0.5);
  EXPECT_EQ(info["tags"][0]["name"], "v1");
  EXPECT_THAT(report.ToString(), HasSubstr("8 live, 2 deleted"));
  EXPECT_THAT(report.ToString(), HasSubstr("covers 4 rows (50%)"));
  EXPECT_THAT(report.ToString() + report.ToJson(), Not(HasSubstr("hidden")));
  EXPECT_THAT(DescribeTable(*Find(TestTable("stale_index")), context_).ToString(),
              HasSubstr("stale: "));
  const SmallTable empty = SmallTable::Create(Locate(path_ + "2"), 0);
  EXPECT_THAT(DescribeTable(*empty.Latest(), context_).ToString(), HasSubstr("none yet"));
}

}  // namespace
}  // namespace lakesift
