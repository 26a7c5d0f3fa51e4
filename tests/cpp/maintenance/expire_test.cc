#include "maintenance/expire.h"

#include <gtest/gtest.h>

#include <atomic>
#include <filesystem>
#include <mutex>

#include "format/commit_record.h"
#include "maintenance/tags.h"
#include "support/small_table.h"
#include "support/test_support.h"
#include "table/read_newest.h"

namespace lakesift {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

// Snapshots 2, 3 and 4 each have a deletion vector file that no other has.
class ExpireTest : public testing::Test {
 protected:
  ExpireTest() {
    for (const std::int64_t id : {0, 1, 2}) table_.Delete({id});
  }

  static Report ExpireAll(const SmallTable& table, std::int64_t keep = 1) {
    Context context;
    return Expire(table.store(), {.older_than = 0ms, .keep = keep}, context);
  }

  // Runs `act` once, before the first such operation on a path that has `part`.
  void Before(const std::string& operation, const std::string& part,
              const std::function<void()>& act) {
    files_->before = [=, this](std::string_view name, const std::string& path) {
      if (name == operation && path.find(part) != std::string::npos && !has_acted_.exchange(true))
        act();
    };
  }

  std::int64_t CountIndexFiles() const { return std::ssize(FilesUnder(path_ + "/index")); }

  TempDir dir_;
  std::string path_ = dir_.path() + "/t";
  SmallTable table_ =
      SmallTable::Create(Locate(path_), 5, {.options = {{"deletion-vectors.enabled", "true"}}});
  std::shared_ptr<HookedFileSystem> files_ = std::make_shared<HookedFileSystem>();
  SmallTable hooked_{{files_, path_}};
  std::atomic<bool> has_acted_ = false;
  Context context_;
};

TEST_F(ExpireTest, ATagThatIsMadeJustBeforeItsSnapshotGoesIsHonoured) {
  Before("Remove", "snapshot-2", [&] { CreateTag(table_.store(), "t", 2, context_); });
  ExpireAll(hooked_);
  const auto tagged = table_.store().Find({.tag = "t"}, context_);
  EXPECT_EQ(tagged->DeletedRows(tagged->stored_rows(), context_).size(), 1);
  EXPECT_EQ(CountIndexFiles(), 2);
}

TEST_F(ExpireTest, ATagThatComesTooLateIsTakenBack) {
  Before("CreateIfAbsent", "tag-t", [&] { ExpireAll(table_); });
  EXPECT_THAT([&] { CreateTag(hooked_.store(), "t", 2, context_); },
              Fails(ErrorKind::kNotFound, "no snapshot 2"));
  EXPECT_THAT(table_.store().folder().TagNames(), testing::IsEmpty());
}

TEST_F(ExpireTest, ATagOfTheNewestSnapshotMovesOnIfThatExpires) {
  Before("CreateIfAbsent", "tag-t", [&] {
    table_.Delete({3});
    ExpireAll(table_);
  });
  EXPECT_EQ(CreateTag(hooked_.store(), "t", std::nullopt, context_), 5);
}

TEST_F(ExpireTest, AJournalOutlastsAnExpiryThatStillSeesItsTag) {
  CreateTag(table_.store(), "t", 2, context_);
  Before("Remove", "tag-t", [&] { ExpireAll(table_); });
  DropTag(hooked_.store().folder(), "t");
  EXPECT_EQ(CountIndexFiles(), 2);
  ExpireAll(table_);
  EXPECT_EQ(CountIndexFiles(), 1);
}

TEST_F(ExpireTest, AnotherExpiryMayTakeAwayASnapshotThatIsBeingRead) {
  const std::string list = table_.store().folder().FindSnapshot(3)->meta.base_manifest_list;
  Before("ReadIfExists", list, [&] { ExpireAll(table_); });
  EXPECT_THAT(ExpireAll(hooked_, 3).ToString(), HasSubstr("Expired 0 snapshots and kept 1"));
  EXPECT_THAT(table_.Ids(), ElementsAre(3, 4));
}

TEST_F(ExpireTest, ARollbackMeanwhileKeepsItsSnapshots) {
  Before("ListTree", "", [&] {
    dir_.Write("t/snapshot/LATEST", "3");
    fs::remove(path_ + "/snapshot/snapshot-4");
  });
  EXPECT_THAT([&] { ExpireAll(hooked_); }, Fails(ErrorKind::kConflict, "rolled back"));
  EXPECT_THAT(table_.Ids(), ElementsAre(2, 3, 4));
}

TEST_F(ExpireTest, RemoteSnapshotsGoInOrderAndAfterTheGrace) {
  files_->remote = true;
  std::mutex mutex;
  std::vector<std::string> removed;
  const auto start = std::chrono::steady_clock::now();
  files_->before = [&](std::string_view operation, const std::string& path) {
    if (operation != "Remove") return;
    EXPECT_GE(std::chrono::steady_clock::now() - start, kRemoteExpiryGrace);
    const std::scoped_lock lock(mutex);
    removed.push_back(fs::path(path).filename());
  };
  ExpireAll(hooked_);
  removed.resize(3);
  EXPECT_THAT(removed, ElementsAre("snapshot-1", "snapshot-2", "snapshot-3"));
}

TEST_F(ExpireTest, ASecondRunFinishesWhatAFailedOneLeft) {
  const auto files_after = [&](int failing_removal) {
    const TempDir copy;
    fs::copy(path_, copy.path(), fs::copy_options::recursive);
    std::atomic<int> removals = 0;
    files_->before = [&](std::string_view operation, const std::string&) {
      if (operation == "Remove" && removals++ >= failing_removal) throw IoError("injected");
    };
    const SmallTable table({files_, copy.path()});
    if (failing_removal < INT32_MAX) {
      EXPECT_THAT([&] { ExpireAll(table); }, Fails(ErrorKind::kIo, "injected"));
    }
    files_->before = [](auto&&...) {};
    ExpireAll(table);
    EXPECT_EQ(table.store().folder().ReadHint("EARLIEST"), 4);
    std::set<std::string> names;
    for (const fs::path file : FilesUnder(copy.path())) names.insert(file.filename());
    return names;
  };
  const std::set<std::string> expected = files_after(INT32_MAX);
  // The journal is removed too.
  for (std::size_t i = 0; i <= FilesUnder(path_).size() - expected.size(); ++i) {
    EXPECT_EQ(files_after(static_cast<int>(i)), expected) << i;
  }
}

TEST_F(ExpireTest, AFolderThatBecomesALinkMeanwhileIsNotFollowed) {
  Before("Remove", "snapshot-1", [&] {
    fs::rename(path_ + "/index", dir_.path() + "/outside");
    fs::create_directory_symlink(dir_.path() + "/outside", path_ + "/index");
  });
  EXPECT_THAT([&] { ExpireAll(hooked_); }, Fails(ErrorKind::kIo, "symbolic link"));
  EXPECT_EQ(FilesUnder(dir_.path() + "/outside").size(), 3);
}

TEST_F(ExpireTest, ExtraFilesGoWithTheirDataFileButExternalOnesStay) {
  std::vector<ManifestEntry> entries = {FakeEntry("a.parquet", Rows(5, 6), 5),
                                        FakeEntry("b.parquet", Rows(6, 7), 5),
                                        FakeEntry("c.parquet", Rows(7, 8), 5)};
  entries[0].file.extra_files = {"a.parquet.index", "../../above", "shared.index"};
  entries[1].file.external_path = "file:" + dir_.path() + "/b.parquet";
  entries[2].file.extra_files = {"shared.index"};
  const std::vector<std::string> gone = {"t/bucket-0/a.parquet", "t/bucket-0/a.parquet.index"};
  const std::vector<std::string> kept = {"above", "b.parquet", "t/bucket-0/b.parquet",
                                         "t/bucket-0/c.parquet", "t/bucket-0/shared.index"};
  for (const std::string& name : gone) dir_.Write(name, "");
  for (const std::string& name : kept) dir_.Write(name, "");
  table_.CommitEntries(entries);
  entries.pop_back();
  for (ManifestEntry& entry : entries) entry.kind = EntryKind::kDelete;
  table_.CommitEntries(entries);
  EXPECT_THAT(ExpireAll(table_).ToString(), HasSubstr("/b.parquet: it is at an external path"));
  for (const std::string& name : gone) EXPECT_FALSE(fs::exists(dir_.path() + "/" + name)) << name;
  for (const std::string& name : kept) EXPECT_TRUE(fs::exists(dir_.path() + "/" + name)) << name;
}

TEST_F(ExpireTest, AFileThatALaterSnapshotBringsBackStays) {
  dir_.Write("t/bucket-0/a.parquet", "");
  ManifestEntry entry = FakeEntry("a.parquet", Rows(5, 6), 5);
  for (const EntryKind kind : {EntryKind::kAdd, EntryKind::kDelete, EntryKind::kAdd}) {
    entry.kind = kind;
    table_.CommitEntries({entry});
  }
  ExpireAll(table_, 2);
  EXPECT_TRUE(fs::exists(path_ + "/bucket-0/a.parquet"));
}

TEST_F(ExpireTest, AReadStartsAgainIfItsSnapshotExpires) {
  for (const bool is_remote : {false, true}) {
    files_->remote = is_remote;
    const std::int64_t first = hooked_.Latest()->id().value();
    const auto read = [&](const std::shared_ptr<const TableSnapshot>& snapshot) {
      if (snapshot->id() == first) {
        table_.Delete({is_remote ? 4 : 3});
        ExpireAll(table_);
      }
      snapshot->folder().Unshared().IndexFileOf(snapshot->index_entries()[0]).ReadAll(context_);
      return snapshot->id();
    };
    EXPECT_EQ(ReadNewest(hooked_.store(), {}, /*is_repeatable=*/true, context_, read), first + 1);
  }
}

TEST_F(ExpireTest, LoadingStartsAgainIfItsSnapshotExpires) {
  table_.CommitEntries({});  // No cache has its manifests.
  const std::string list = table_.store().folder().FindSnapshot(5)->meta.base_manifest_list;
  const auto head = hooked_.store().CheckHead();
  table_.store().folder().file_system().Remove(path_ + "/manifest/" + list);
  EXPECT_THAT([&] { hooked_.store().Load(*head, {}, context_); }, Fails(ErrorKind::kCorrupt, list));
  fs::remove(path_ + "/snapshot/snapshot-5");
  table_.Delete({3});
  table_.Delete({4});
  EXPECT_EQ(hooked_.store().Load(*head, {}, context_)->id(), 6);
}

TEST_F(ExpireTest, CountsTheSnapshotsThatADefaultRunWouldRemove) {
  EXPECT_EQ(CountExpirable(*table_.Latest()), 0);
  table_.SetOptions({{"snapshot.time-retained", "0 s"}});
  EXPECT_EQ(CountExpirable(*table_.Latest()), 3);
  fs::create_directory(path_ + "/consumer");
  dir_.Write("t/consumer/consumer-c", R"({"nextSnapshot": 3})");
  EXPECT_EQ(CountExpirable(*table_.Latest()), 2);
  dir_.Write("t/consumer/consumer-c", "{");
  EXPECT_EQ(CountExpirable(*table_.Latest()), 0);
}

}  // namespace
}  // namespace lakesift
