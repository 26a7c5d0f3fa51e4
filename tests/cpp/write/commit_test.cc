#include "write/commit.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <random>
#include <thread>

#include "io/cache.h"
#include "maintenance/tags.h"
#include "support/small_table.h"
#include "support/test_support.h"
#include "table/manifest_set.h"
#include "write/table_writer.h"

namespace lakesift {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::ElementsAreArray;
using Names = std::vector<std::string>;

class CommitTest : public testing::Test {
 protected:
  SmallTable Create(std::int64_t rows, const CreateOptions& options = {}) const {
    return SmallTable::Create(Locate(path_), rows, options);
  }

  // Fails each file operation of `write` in turn, before it acts or after, on a new copy of the
  // folder. A write that reports failure must have changed no file, and any other must be `done`.
  void FailEachOperation(const std::function<void(const Location&)>& write,
                         const std::function<bool(const SmallTable&)>& done) const {
    for (int target = 0;; ++target) {
      const TempDir copy;
      const std::string path = copy.path() + "/t";
      if (fs::exists(path_)) fs::copy(path_, path, fs::copy_options::recursive);
      const std::set<std::string> before = FilesUnder(copy.path());
      std::atomic<int> operations = 0;
      const auto files = std::make_shared<HookedFileSystem>();
      files->before = files->after = [&](std::string_view operation, const std::string& file) {
        if (operations++ == target) throw IoError("injected in {} of {}", operation, file);
      };
      try {
        write({files, path});
        EXPECT_TRUE(done(SmallTable(Locate(path)))) << target;
      } catch (const Error& error) {
        SCOPED_TRACE(error.what());
        EXPECT_THAT(error.what(), testing::HasSubstr("injected"));
        EXPECT_EQ(FilesUnder(copy.path()), before);
        EXPECT_EQ(fs::exists(path), fs::exists(path_));
      }
      if (operations <= target) {
        EXPECT_GT(target, 5);
        return;
      }
    }
  }

  TempDir dir_;
  std::string path_ = dir_.path() + "/t";
  std::shared_ptr<HookedFileSystem> files_ = std::make_shared<HookedFileSystem>();
  Context context_;
};

auto HasIds(const std::vector<std::int64_t>& ids) {
  return [ids](const SmallTable& table) { return table.Ids() == ids; };
}

TEST_F(CommitTest, AFailureAnywhereInACreateLeavesNothing) {
  FailEachOperation([](const Location& at) { SmallTable::Create(at, 2, {.partition_by = {"p"}}); },
                    HasIds({0, 1}));
}

TEST_F(CommitTest, AFailureAnywhereInAWriteLeavesTheTableWhole) {
  const SmallTable table = Create(
      2, {.options = {{"manifest.merge-min-count", "2"}, {"deletion-vectors.enabled", "true"}}});
  table.Append(2, 4);
  table.Delete({0, 2});
  table.Append(4, 5);
  FailEachOperation([](const Location& at) { SmallTable(at).Append(5, 6); }, HasIds({1, 3, 4, 5}));
  FailEachOperation([](const Location& at) { SmallTable(at).Delete({1}); }, HasIds({3, 4}));
  FailEachOperation([](const Location& at) { SmallTable(at).SetOptions({{"a", "b"}}); },
                    [](const SmallTable& t) { return t.Latest()->schema().Option("a") == "b"; });
  FailEachOperation(
      [](const Location& at) {
        const SmallTable t(at);
        Context context;
        CreateTag(t.store(), "v", std::nullopt, context);
      },
      [](const SmallTable& t) { return t.store().folder().FindTag("v").has_value(); });
  FailEachOperation(
      [](const Location& at) {
        const SmallTable t(at);
        t.AddIndex(*t.Latest(), Rows(4, 5), "a");
      },
      [](const SmallTable& t) {
        const auto latest = t.Latest();
        return latest->IndexesOf(*latest->schema().FindByName("id")).size() == 1;
      });
}

TEST_F(CommitTest, AnUnknownOutcomeKeepsTheFiles) {
  const SmallTable table = Create(1);
  bool down = false;
  files_->after = [&](std::string_view operation, const auto&) {
    if (operation == "CreateIfAbsent") down = true;
    if (down) throw IoError("timed out");
  };
  files_->before = [&](std::string_view operation, const auto&) {
    if (down && operation != "Remove") throw IoError("timed out");
  };
  EXPECT_THAT([&] { SmallTable({files_, path_}).Append(1, 2); },
              Fails(ErrorKind::kIo, "unknown whether"));
  Cache::Global().Clear();
  EXPECT_THAT(table.Ids(), ElementsAre(0, 1));
}

TEST_F(CommitTest, ARemoteRequestThatFailedMayStillLand) {
  Create(1);
  const std::size_t before = FilesUnder(path_).size();
  files_->remote = true;
  files_->before = [&](std::string_view operation, const auto&) {
    if (operation == "CreateIfAbsent") throw IoError("timed out");
  };
  EXPECT_THAT([&] { SmallTable({files_, path_}).Append(1, 2); },
              Fails(ErrorKind::kIo, "unknown whether"));
  EXPECT_EQ(FilesUnder(path_).size(), before + 4);  // The data, its manifest and two lists.
}

TEST_F(CommitTest, ACancelledCreateLeavesNothing) {
  for (const char* moment : {".parquet", "schema-0", "manifest-list"}) {
    std::atomic<bool> stop = false;
    files_->after = [&](auto, const std::string& file) {
      if (file.find(moment) == std::string::npos) return;
      stop = true;
      std::this_thread::sleep_for(std::chrono::milliseconds(20));  // Past the next poll.
    };
    EXPECT_THAT(
        [&] {
          SmallTable::Create({files_, path_}, 3, {}, {.should_stop = [&] { return stop.load(); }});
        },
        Fails(ErrorKind::kCancelled, ""));
    EXPECT_FALSE(fs::exists(path_)) << moment;
  }
}

TEST_F(CommitTest, TheLoserOfARaceCommitsAfterTheWinner) {
  const SmallTable rival = Create(4, {.options = {{"deletion-vectors.enabled", "true"}}});
  std::function<void()> race;
  files_->before = [&](std::string_view operation, const auto&) {
    if (operation == "CreateIfAbsent" && race) std::exchange(race, nullptr)();
  };
  const SmallTable table({files_, path_});
  race = [&] { rival.Append(4, 6); };
  EXPECT_EQ(table.Append(6, 7), 3);
  EXPECT_EQ(RowsWithIds(*table.Latest(), {6}), RowSet(Rows(6, 7)));
  EXPECT_EQ(table.Latest()->groups()[2].anchor->sequence_number, 3);
  EXPECT_EQ(FilesUnder(path_ + "/manifest").size(), 3 * 3);

  race = [&] { rival.Delete({0}); };
  EXPECT_EQ(table.Delete({1}), 5);
  EXPECT_THAT(table.Ids(), ElementsAre(2, 3, 4, 5, 6));

  race = [&] { rival.SetOptions({{"a", "1"}}); };
  table.SetOptions({{"b", "2"}});
  EXPECT_THAT(table.Latest()->schema().options,
              testing::IsSupersetOf(OptionMap{{"a", "1"}, {"b", "2"}}));
}

TEST_F(CommitTest, OnlyOneOfTwoCreatorsWins) {
  files_->before = [&](std::string_view operation, const auto&) {
    if (operation == "CreateIfAbsent") Create(1);
  };
  EXPECT_THAT([&] { SmallTable::Create({files_, path_}, 3); },
              Fails(ErrorKind::kInvalidArgument, "already"));
  EXPECT_THAT(SmallTable(Locate(path_)).Ids(), ElementsAre(0));
  EXPECT_EQ(FilesUnder(path_ + "/bucket-0").size(), 1);
  EXPECT_THAT([&] { Create(1); }, Fails(ErrorKind::kInvalidArgument, "already"));
}

TEST_F(CommitTest, ConcurrentWritersLoseNothing) {
  constexpr std::int64_t kWriters = 8;
  constexpr std::int64_t kRounds = 4;
  const SmallTable table = Create(0, {.options = {{"manifest.merge-min-count", "5"}}});
  std::vector<std::int64_t> expected;
  {
    std::vector<std::jthread> threads;
    for (std::int64_t writer = 0; writer < kWriters; ++writer) {
      threads.emplace_back([&, writer] {
        const SmallTable own(Locate(path_));
        for (std::int64_t i = writer * kRounds; i < (writer + 1) * kRounds; ++i) {
          own.Append(2 * i, 2 * i + 2);
          own.Delete({2 * i + 1});
        }
      });
    }
  }
  for (std::int64_t i = 0; i < kWriters * kRounds; ++i) expected.push_back(2 * i);
  EXPECT_EQ(table.Ids(), expected);
  EXPECT_EQ(table.Latest()->id(), 2 * kWriters * kRounds);
}

TEST_F(CommitTest, AForkedChildFindsTheSnapshotThatItsParentsThreadWasFinding) {
  const SmallTable table = Create(1);
  table.Latest();
  const std::jthread reader([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) table.Latest();
  });
  for (int i = 0; i < 200; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(table.Latest()->id() == 1 ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_EQ(status, 0);
  }
}

TEST_F(CommitTest, RandomWritesAgreeWithAModel) {
  const OptionMap variants[] = {{{"manifest.merge-min-count", "3"}},
                                {{"deletion-vectors.bitmap64", "true"},
                                 {"deletion-vector.index-file.target-size", "1 b"},
                                 {"index-file-in-data-file-dir", "true"},
                                 {"vector.file.format", "parquet"}}};
  std::mt19937 random(5);
  for (const OptionMap& options : variants) {
    fs::remove_all(path_);
    const SmallTable table = Create(0, {.partition_by = {"p"}, .options = options});
    std::set<std::int64_t> model;
    std::int64_t next = 0;
    for (int step = 0; step < 30; ++step) {
      if (next == 0 || random() % 2 == 0) {
        const std::int64_t end = next + 1 + static_cast<std::int64_t>(random() % 6);
        table.Append(next, end);
        while (next < end) model.insert(next++);
      } else {
        std::set<std::int64_t> ids;
        for (int i = 0; i < 3; ++i)
          model.erase(*ids.insert(static_cast<std::int64_t>(random()) % next).first);
        table.Delete(ids);
      }
      ASSERT_THAT(table.Ids(), ElementsAreArray(model));
      ASSERT_EQ(CountDeleted(*table.Latest(), context_), next - std::ssize(model));
    }
  }
}

TEST_F(CommitTest, MergesManifestsAndCarriesWhatItDoesNotKnow) {
  const SmallTable table = Create(0);
  const UnknownFields unknown = {{"_LATER", R"("string")", "\x04hi"}};
  ManifestEntry foreign = FakeEntry("foreign", Rows(50, 60), 1);
  foreign.file.unknown = unknown;
  table.CommitEntries({foreign}, [](SnapshotMeta& next) { next.watermark = 77; });
  table.EditIndexEntries([&](std::vector<IndexEntry>& entries) {
    entries.push_back({.index_type = "full-text", .file_name = "other", .unknown = unknown});
  });
  table.AddIndex(*table.Latest(), Rows(50, 60), "ours");
  for (int i = 0; i < 70; ++i) {
    table.Commit(*table.Latest(), {.data_files = {FakeEntry(std::to_string(i), Rows(0, 2), 0)}});
  }
  const auto latest = table.Latest();
  const SnapshotMeta meta = latest->meta().value_or(SnapshotMeta());
  const auto manifests = ListManifests(latest->folder(), meta, context_);
  EXPECT_LE(manifests.size(), 30);
  EXPECT_EQ(manifests[0].min_row_id, 50);
  EXPECT_EQ(manifests.back().max_row_id, 199);
  EXPECT_EQ(latest->stored_rows(), RowSet(Rows(50, 200)));
  EXPECT_EQ(meta.total_record_count, 150);
  EXPECT_EQ(meta.watermark, 77);
  EXPECT_EQ(latest->groups()[0].anchor->entry->file.unknown.at(0).value, "\x04hi");
  EXPECT_EQ(latest->index_entries().at(0).unknown.at(0).value, "\x04hi");
}

TEST_F(CommitTest, AnIndexConflictsOnlyWithChangesToItsValues) {
  const SmallTable table = Create(4);
  table.Append(4, 8);
  const auto base = table.Latest();
  table.Append(8, 9);
  table.Delete({1});
  table.CommitEntries(
      {FakeEntry("p", Rows(0, 4), 5, Names{"p"}), FakeEntry("id", Rows(4, 8), 5, Names{"id"})});
  EXPECT_THAT([&] { table.AddIndex(*base, Rows(0, 8), "a"); },
              Fails(ErrorKind::kConflict, "rewrote"));
  EXPECT_EQ(table.AddIndex(*base, Rows(0, 4), "a"), 6);
  EXPECT_THAT([&] { table.AddIndex(*base, Rows(3, 4), "b"); },
              Fails(ErrorKind::kConflict, "same rows"));
  table.Commit(*base, {.removed_indexes = {"a"}});
  EXPECT_THAT([&] { table.Commit(*base, {.removed_indexes = {"a"}}); },
              Fails(ErrorKind::kConflict, "removed"));

  ManifestEntry removal = *base->groups()[0].anchor->entry;
  ManifestEntry compacted = removal;
  removal.kind = EntryKind::kDelete;
  compacted.file.file_name = "compacted";
  compacted.file.file_source = 1;
  table.CommitEntries({removal, compacted});
  EXPECT_EQ(table.AddIndex(*base, Rows(0, 2), "c"), 9);

  table.Alter(R"("BIGINT")", R"("DOUBLE")");
  EXPECT_THAT([&] { table.AddIndex(*base, Rows(2, 4), "d"); }, Fails(ErrorKind::kConflict, "type"));
}

TEST_F(CommitTest, ChangesDoNotOutliveARollbackOrTheTable) {
  const SmallTable table = Create(2);
  table.Append(2, 4);
  const auto base = table.Latest();
  fs::remove(path_ + "/snapshot/snapshot-2");
  table.Append(7, 9);
  EXPECT_THAT([&] { table.AddIndex(*base, Rows(0, 2), "a"); },
              Fails(ErrorKind::kConflict, "rolled back"));
  EXPECT_THAT([&] { table.Commit(*base, {.added_companions = {{"a", 1, 2, Rows(0, 2)}}}); },
              Fails(ErrorKind::kConflict, "rolled back"));
  fs::rename(path_, path_ + "-old");
  Create(2);
  EXPECT_THAT([&] { table.Commit(*base, {.data_files = {FakeEntry("a", Rows(0, 1), 0)}}); },
              Fails(ErrorKind::kConflict, "dropped"));
}

TEST_F(CommitTest, ADeleteChoosesAgainIfItsRowsAreRewritten) {
  const SmallTable table = Create(4);
  std::int64_t calls = 0;
  const auto choose = [&](const TableSnapshot&) {
    if (calls++ == 0) table.CommitEntries({FakeEntry("update", Rows(0, 4), 2, Names{"p"})});
    return RowSet(Rows(calls, calls + 1));
  };
  EXPECT_EQ(DeleteRows(table.store(), choose, context_), 3);
  EXPECT_THAT(table.Ids(), ElementsAre(0, 1, 3));
}

TEST_F(CommitTest, TheFirstDeleteTurnsDeletionVectorsOnWhereAllowed) {
  const SmallTable table = Create(3, {.options = {{"deletion-vectors.modifiable", "false"}}});
  EXPECT_EQ(table.Delete({99}), 1);
  EXPECT_EQ(table.Append(3, 3), 1);
  const auto names_the_option = Fails(ErrorKind::kInvalidArgument, "deletion-vectors.modifiable");
  EXPECT_THAT([&] { table.Delete({1}); }, names_the_option);
  EXPECT_THAT([&] { table.SetOptions({{"deletion-vectors.enabled", "true"}}); }, names_the_option);
  table.SetOptions({{"deletion-vectors.modifiable", "true"}});
  EXPECT_EQ(table.Delete({1}), 2);
  EXPECT_EQ(table.Latest()->schema().Option("deletion-vectors.enabled"), "true");
  EXPECT_THAT([&] { table.SetOptions({{"deletion-vectors.enabled", "false"}}); },
              Fails(ErrorKind::kInvalidArgument, "deleted rows"));
}

TEST_F(CommitTest, AFirstDeleteThatFailsOrIsCancelledLeavesDeletionVectorsOff) {
  Create(3);
  const std::set<std::string> before = FilesUnder(path_);
  const SmallTable table({files_, path_});
  for (const char* moment : {"/index/", "index-manifest", "manifest-list"}) {
    const auto is_due = [&](std::string_view operation, const std::string& file) {
      return operation == "Create" && file.find(moment) != std::string::npos;
    };
    files_->before = [&](std::string_view operation, const std::string& file) {
      if (is_due(operation, file)) throw IoError("injected");
    };
    EXPECT_THAT([&] { table.Delete({1}); }, Fails(ErrorKind::kIo, "injected"));
    EXPECT_EQ(FilesUnder(path_), before) << moment;

    std::atomic<bool> stop = false;
    files_->before = [&](std::string_view operation, const std::string& file) {
      if (is_due(operation, file)) stop = true;
    };
    const Control control{.should_stop = [&] { return stop.load(); }};
    Context context(control);
    const auto choose = [](const TableSnapshot&) { return RowSet(Rows(1, 2)); };
    EXPECT_THAT([&] { DeleteRows(table.store(), choose, context); },
                Fails(ErrorKind::kCancelled, ""));
    EXPECT_EQ(FilesUnder(path_), before) << moment;
  }
}

TEST_F(CommitTest, AFirstDeleteThatLosesTheNextSchemaTakesTheOneAfter) {
  const SmallTable rival = Create(3);
  bool raced = false;
  files_->before = [&](std::string_view operation, const auto&) {
    if (operation == "CreateIfAbsent" && !std::exchange(raced, true))
      rival.SetOptions({{"a", "1"}});
  };
  EXPECT_EQ(SmallTable({files_, path_}).Delete({1}), 2);
  EXPECT_EQ(rival.Latest()->meta().value_or(SnapshotMeta()).schema_id, 2);
  EXPECT_THAT(rival.Latest()->schema().options,
              testing::IsSupersetOf(OptionMap{{"a", "1"}, {"deletion-vectors.enabled", "true"}}));
  EXPECT_THAT(rival.Ids(), ElementsAre(0, 2));
}

TEST_F(CommitTest, AFailedCreateKeepsTheSchemaOfAWriterThatCommitsAsItIsRemoved) {
  files_->before = [&](std::string_view operation, const std::string& file) {
    if (operation == "Create" && file.find("manifest-list") != std::string::npos) {
      throw IoError("injected");
    }
    if (operation == "Remove" && file.ends_with("schema-0")) SmallTable(Locate(path_)).Append(7, 8);
  };
  EXPECT_THAT([&] { SmallTable::Create({files_, path_}, 3); }, Fails(ErrorKind::kIo, "injected"));
  EXPECT_THAT(SmallTable(Locate(path_)).Ids(), ElementsAre(7));
}

TEST_F(CommitTest, AFirstCommitPutsBackASchemaThatWasJustAbandoned) {
  const TableFolder folder = Create(0).store().folder();
  const std::string json = folder.ReadSchema(0)->json;
  files_->before = [&](std::string_view operation, const std::string& file) {
    if (operation == "CreateIfAbsent" && file.ends_with("snapshot-1")) AbandonTable(folder, json);
  };
  EXPECT_EQ(SmallTable({files_, path_}).Append(7, 8), 1);
  EXPECT_THAT(SmallTable(Locate(path_)).Ids(), ElementsAre(7));
}

TEST_F(CommitTest, RefusesRulesThatItCannotKeepBeforeWriting) {
  const SmallTable table = Create(1);
  table.SetOptions({{"commit.callbacks", "some.Class"}});
  files_->before = [](std::string_view operation, const auto&) { EXPECT_NE(operation, "Create"); };
  const SmallTable watched({files_, path_});
  EXPECT_THAT([&] { watched.Append(1, 2); }, Fails(ErrorKind::kUnsupported, "commit.callbacks"));
  EXPECT_THAT([&] { watched.Delete({0}); }, Fails(ErrorKind::kUnsupported, "commit.callbacks"));
}

TEST_F(CommitTest, RefusesBadOptions) {
  EXPECT_THAT([&] { Create(1, {.options = {{"bucket", "4"}}}); },
              Fails(ErrorKind::kUnsupported, "bucket"));
  EXPECT_THAT([&] { Create(1, {.partition_by = {"v"}}); },
              Fails(ErrorKind::kInvalidArgument, "\"v\""));
  EXPECT_THAT([&] { Create(1, {.partition_by = {"p", "P"}}); },
              Fails(ErrorKind::kInvalidArgument, "twice"));
  EXPECT_THAT([&] { Create(1, {.metric = Metric::kCosine, .options = {{"ivf-pq.metric", "l2"}}}); },
              Fails(ErrorKind::kInvalidArgument, "disagrees"));
  EXPECT_FALSE(fs::exists(path_));
  const SmallTable table = Create(1);
  const OptionMap bad = {{"row-tracking.enabled", "false"},
                         {"partition.legacy-name", "false"},
                         {"deletion-vectors.enabled", "maybe"},
                         {"fields.nope.metric", "l2"},
                         {"changelog-producer", "input"}};
  for (const auto& option : bad) {
    EXPECT_THAT([&] { table.SetOptions({option}); },
                Fails(ErrorKind::kInvalidArgument, option.first));
  }
  table.SetOptions({{"row-tracking.enabled", "true"}});
  EXPECT_EQ(table.Latest()->schema().id, 0);
}

TEST_F(CommitTest, ANewTableTellsOtherEnginesItsMetricAndDimension) {
  const auto latest = Create(1, {.options = {{"ivf-sq.metric", "cosine"}}}).Latest();
  EXPECT_EQ(latest->schema().fields[2].type.ToString(), "ARRAY<FLOAT>");
  EXPECT_THAT(latest->schema().options,
              testing::IsSupersetOf(OptionMap{{"ivf-flat.distance.metric", "cosine"},
                                              {"ivf-flat.dimension", "2"},
                                              {"deletion-vectors.modifiable", "true"}}));
  EXPECT_EQ(latest->schema().Option("deletion-vectors.enabled"), std::nullopt);
}

}  // namespace
}  // namespace lakesift
