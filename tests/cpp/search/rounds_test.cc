#include "search/rounds.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <string>

namespace lakesift {
namespace {

using testing::ElementsAre;

// A query here is one number: the rank of the first list that holds a row for it. From there on,
// the list of rank i holds row i. A query needs a pool of at least its number.
class ScriptedRetriever final : public Retriever {
 public:
  explicit ScriptedRetriever(Extent extent) : extent_(extent) {}

  std::vector<Candidates> Retrieve(QueryBatch queries, const Round& round) override {
    std::vector<Candidates> found(queries.size());
    std::vector<std::size_t> asked;
    for (std::size_t q = 0; q < queries.size(); ++q) {
      asked.push_back(static_cast<std::size_t>(*queries[q].vector));
      for (std::size_t list = std::max(round.lists.begin, asked.back());
           list < std::min(round.lists.end, extent_.most_lists); ++list) {
        found[q].exact.push_back({{static_cast<std::int64_t>(list)}, static_cast<float>(list)});
      }
    }
    rounds.push_back(fmt::format("{} lists {}-{} pool {}", fmt::join(asked, ","), round.lists.begin,
                                 round.lists.end, round.pool));
    return found;
  }

  std::vector<Neighbours> Refine(QueryBatch queries, std::vector<Candidates> candidates,
                                 std::size_t pool) override {
    std::vector<Neighbours> results(queries.size());
    for (std::size_t q = 0; q < queries.size(); ++q)
      results[q] = {std::move(candidates[q].exact), static_cast<float>(pool) < *queries[q].vector};
    return results;
  }

  Extent extent() const override { return extent_; }
  bool can_resume() const override { return resumes; }

  bool resumes = true;
  std::vector<std::string> rounds;

 private:
  Extent extent_;
};

std::vector<std::vector<std::int64_t>> Find(const std::vector<float>& queries,
                                            std::optional<std::size_t> nprobe,
                                            Retriever& retriever) {
  SearchPlan plan;
  plan.k = 2;
  plan.nprobe = nprobe;
  std::vector<std::vector<std::int64_t>> rows;
  for (const Candidates& found : FindNeighbours(plan, SplitQueries(queries, 1), retriever)) {
    rows.emplace_back();
    for (const Hit& hit : found.exact) rows.back().push_back(hit.row.value);
  }
  return rows;
}

TEST(RoundsTest, ListsAreDoubledOnlyForTheQueriesThatAreShortOfK) {
  ScriptedRetriever retriever({.allowed_rows = 100, .most_lists = 64});
  EXPECT_THAT(Find({7, 0, 1}, 2, retriever),
              ElementsAre(ElementsAre(7, 8), ElementsAre(0, 1), ElementsAre(1, 2)));
  EXPECT_THAT(retriever.rounds, ElementsAre("7,0,1 lists 0-2 pool 40", "7,1 lists 2-4 pool 40",
                                            "7 lists 4-8 pool 40", "7 lists 8-16 pool 40"));
}

TEST(RoundsTest, ARetrieverThatCannotResumeStartsAgainAndGivesNoRowTwice) {
  ScriptedRetriever retriever({.allowed_rows = 100, .most_lists = 64});
  retriever.resumes = false;
  EXPECT_THAT(Find({1, 0}, 2, retriever), ElementsAre(ElementsAre(1, 2), ElementsAre(0, 1)));
  EXPECT_THAT(retriever.rounds, ElementsAre("1,0 lists 0-2 pool 40", "1 lists 0-4 pool 40"));
}

TEST(RoundsTest, DoublingEndsWithTheLists) {
  ScriptedRetriever retriever({.allowed_rows = 100, .most_lists = 3});
  EXPECT_THAT(Find({2}, 1, retriever), ElementsAre(ElementsAre(2)));
  EXPECT_EQ(retriever.rounds.size(), 3);
}

TEST(RoundsTest, AllListsAreProbedAtOnceIfNoMoreThanKRowsAreAllowed) {
  ScriptedRetriever retriever({.allowed_rows = 2, .most_lists = 32});
  EXPECT_THAT(Find({30}, 1, retriever), ElementsAre(ElementsAre(30, 31)));
  EXPECT_THAT(retriever.rounds, ElementsAre("30 lists 0-1 pool 40", "30 lists 1-32 pool 40"));
}

TEST(RoundsTest, ThePoolGrowsOnlyForTheQueriesThatNeedIt) {
  ScriptedRetriever retriever({.allowed_rows = 1000, .most_lists = 64});
  Find({500, 3, 100}, std::nullopt, retriever);
  EXPECT_THAT(retriever.rounds,
              ElementsAre("500,3,100 lists 0-0 pool 40", "500,100 lists 0-0 pool 160",
                          "500 lists 0-0 pool 640"));
}

}  // namespace
}  // namespace lakesift
