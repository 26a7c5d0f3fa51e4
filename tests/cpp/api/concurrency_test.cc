// Threads search, prepare and write on one Table, with a cache that holds little of it.
#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/table.h>
#include <fmt/format.h>

#include <array>
#include <atomic>
#include <future>
#include <map>
#include <set>

#include "lakesift/lakesift.h"
#include "support/test_support.h"

namespace lakesift {
namespace {

using Ids = std::vector<std::int64_t>;
using Vector = std::array<float, 8>;

constexpr std::int64_t kFirstRows = 600;
constexpr std::int64_t kRowsPerAppend = 150;
constexpr std::int64_t kRowsPerDelete = 40;
constexpr int kWritesOfEachKind = 4;
constexpr std::int64_t kColours = 3;
constexpr std::int64_t kK = 5;

// Small integers, so that every distance is exact.
Vector VectorOf(std::int64_t id) {
  Vector vector{};
  for (std::int64_t i = 0; i < std::ssize(vector); ++i) {
    vector[i] = static_cast<float>((id * (2 * i + 3) + id / 7 * i) % 23);
  }
  return vector;
}

Data RowsFrom(std::int64_t first, std::int64_t count) {
  arrow::Int64Builder ids;
  arrow::StringBuilder colours;
  const auto values = std::make_shared<arrow::FloatBuilder>();
  arrow::ListBuilder vectors(arrow::default_memory_pool(), values);
  for (std::int64_t id = first; id < first + count; ++id) {
    const Vector vector = VectorOf(id);
    EXPECT_TRUE(ids.Append(id).ok() && colours.Append(std::to_string(id % kColours)).ok() &&
                vectors.Append().ok() && values->AppendValues(vector.data(), vector.size()).ok());
  }
  const auto batch = arrow::RecordBatch::Make(
      arrow::schema({{"id", ids.type()}, {"colour", colours.type()}, {"v", vectors.type()}}), count,
      {*ids.Finish(), *colours.Finish(), *vectors.Finish()});
  return {*arrow::RecordBatchReader::Make({batch})};
}

Where OfColour(std::int64_t colour) { return {"colour = ? AND id >= 0", {std::to_string(colour)}}; }

struct Answer {
  std::int64_t snapshot = 0;
  std::int64_t colour = 0;
  std::int64_t query = 0;  // The id whose vector it is.
  bool exact = false;
  std::int64_t count = 0;
  Ids ids;
};

// One of several ways to ask, by `turn`. `shared` is of colour 0.
Answer Ask(const Table& table, const std::shared_ptr<const Filter>& shared, std::int64_t turn) {
  Answer answer{.colour = turn / 3 % kColours, .query = turn * 37, .exact = turn % 2 == 0};
  SearchOptions options{.k = kK, .select = {{"id"}}, .exact = answer.exact};
  const Table asked = turn % 3 == 0 ? table.Pin() : table;
  if (turn % 3 == 0) {
    options.where = OfColour(answer.colour);
    answer.snapshot = *asked.snapshot_id();
  } else {
    if (turn % 3 == 1) answer.colour = 0;
    options.where.filter = turn % 3 == 1 ? shared : table.Prepare(OfColour(answer.colour));
    answer.snapshot = *options.where.filter->snapshot_id();
  }
  answer.count = asked.Count(options.where);
  const auto found = asked.Search(Queries::One(VectorOf(answer.query)), options);
  for (const auto& chunk : found->column(0)->chunks()) {
    for (const auto id : static_cast<const arrow::Int64Array&>(*chunk)) answer.ids.push_back(*id);
  }
  return answer;
}

// The first id of each write, by the snapshot that it made.
struct History {
  std::map<std::int64_t, std::int64_t> appends;
  std::map<std::int64_t, std::int64_t> deletes;

  // The rows that the answer had to choose from, nearest first. Row ids ascend with ids.
  Ids Candidates(const Answer& answer) const {
    std::int64_t begin = 0;
    std::int64_t end = kFirstRows;
    for (const auto& [snapshot, first] : appends) {
      if (snapshot <= answer.snapshot) end = first + kRowsPerAppend;
    }
    for (const auto& [snapshot, first] : deletes) {
      if (snapshot <= answer.snapshot) begin = first + kRowsPerDelete;
    }
    const Vector query = VectorOf(answer.query);
    std::set<std::pair<float, std::int64_t>> ranked;
    for (std::int64_t id = begin; id < end; ++id) {
      if (id % kColours != answer.colour) continue;
      float distance = 0;
      for (std::size_t i = 0; const float value : VectorOf(id)) {
        const float difference = value - query[i++];
        distance += difference * difference;
      }
      ranked.emplace(distance, id);
    }
    Ids ids;
    for (const auto& [distance, id] : ranked) ids.push_back(id);
    return ids;
  }
};

class ConcurrencyTest : public testing::Test {
 protected:
  ~ConcurrencyTest() override { Configure(before_); }

  const Configuration before_ = Configure();
};

TEST_F(ConcurrencyTest, EveryAnswerIsRightForItsSnapshotWhileOtherThreadsWrite) {
  constexpr std::int64_t kSmallCache = 48 << 10;
  Configure({.threads = 3, .cache_bytes = kSmallCache});
  const TempDir folder;
  const Table table = Table::Create(folder.path() + "/t", RowsFrom(0, kFirstRows));
  table.CreateIndex("v");
  const auto shared = table.Prepare(OfColour(0));

  constexpr int kReaders = 4;
  std::atomic<bool> writing = true;
  std::array<std::future<std::vector<Answer>>, kReaders> readers;
  for (int reader = 0; reader < kReaders; ++reader) {
    readers[reader] = std::async(std::launch::async, [&, reader] {
      std::vector<Answer> answers;
      // Each way of asking comes once more after the last write.
      for (int turn = reader, left = 6; left > 0; ++turn, left -= writing ? 0 : 1) {
        answers.push_back(Ask(table, shared, turn));
      }
      return answers;
    });
  }

  History history;
  const auto repeat = [](auto write) {
    return std::async(std::launch::async, [write] {
      for (int i = 0; i < kWritesOfEachKind; ++i) write(i);
    });
  };
  std::array writers = {
      repeat([&](int i) {
        const std::int64_t first = kFirstRows + i * kRowsPerAppend;
        history.appends[*table.Append(RowsFrom(first, kRowsPerAppend))] = first;
      }),
      repeat([&](int i) {
        const std::int64_t first = i * kRowsPerDelete;
        history.deletes[*table.Delete({"id < ?", {first + kRowsPerDelete}})] = first;
      }),
      repeat([&](int i) {
        table.CreateIndex(i % 2 == 0 ? "colour" : "id");
        table.CreateIndex("v", {.kind = i % 2 == 0 ? "ivf-sq" : "ivf-flat"});
        Configure({.threads = 2 + i % 3, .cache_bytes = kSmallCache << (i % 2 * 4)});
      })};
  for (auto& writer : writers) EXPECT_NO_THROW(writer.get());
  writing = false;

  std::set<std::int64_t> snapshots;
  for (auto& reader : readers) {
    for (const Answer& answer : reader.get()) {
      SCOPED_TRACE(fmt::format("snapshot {}, query {}", answer.snapshot, answer.query));
      snapshots.insert(answer.snapshot);
      const Ids candidates = history.Candidates(answer);
      EXPECT_EQ(answer.count, std::ssize(candidates));
      EXPECT_EQ(std::ssize(answer.ids), kK);
      if (answer.exact) {
        EXPECT_EQ(answer.ids, Ids(candidates.begin(), candidates.begin() + kK));
      }
      for (const std::int64_t id : answer.ids) EXPECT_THAT(candidates, testing::Contains(id));
    }
  }
  EXPECT_THAT(snapshots, testing::IsSupersetOf({*shared->snapshot_id(), *table.snapshot_id()}));
  EXPECT_EQ(table.Count(), kFirstRows + kWritesOfEachKind * (kRowsPerAppend - kRowsPerDelete));
}

}  // namespace
}  // namespace lakesift
