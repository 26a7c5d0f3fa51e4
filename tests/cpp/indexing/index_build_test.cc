#include "indexing/index_build.h"

#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "indexing/centroid_choice.h"
#include "io/thread_pool.h"
#include "support/test_support.h"
#include "types/arrow_types.h"
#include "vector/ivf_file.h"
#include "write/table_writer.h"

namespace lakesift {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;
using Vector = std::vector<float>;
using Vectors = std::vector<std::optional<Vector>>;
using Span = std::pair<std::int64_t, std::int64_t>;

constexpr const char* kShardRows = "global-index.row-count-per-shard";
constexpr auto kInvalid = ErrorKind::kInvalidArgument;

Vectors Cloud(std::size_t count, unsigned seed, float centre = 0, float deviation = 1) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(centre, deviation);
  Vectors vectors(count, Vector(8));
  for (auto& vector : vectors) std::ranges::generate(*vector, [&] { return normal(random); });
  return vectors;
}

std::vector<Field> Fields() {
  const Field element{.name = "element", .type = {.kind = TypeKind::kFloat}};
  return {{0, "part", {.kind = TypeKind::kInt}},
          {1, "v", {.kind = TypeKind::kArray, .children = {element}}}};
}

std::shared_ptr<arrow::RecordBatchReader> Data(const Vectors& vectors, int part) {
  arrow::Int32Builder parts;
  const auto components = std::make_shared<arrow::FloatBuilder>();
  arrow::ListBuilder lists(arrow::default_memory_pool(), components, ToArrowType(Fields()[1].type));
  for (const auto& vector : vectors) {
    EXPECT_TRUE(parts.Append(part).ok() && lists.Append(vector.has_value()).ok());
    EXPECT_TRUE(!vector || components->AppendValues(*vector).ok());
  }
  const auto schema = arrow::schema({ToArrowField(Fields()[0]), ToArrowField(Fields()[1])});
  return *arrow::RecordBatchReader::Make(
      {arrow::RecordBatch::Make(schema, std::ssize(vectors), {*parts.Finish(), *lists.Finish()})});
}

class IndexBuildTest : public testing::Test {
 protected:
  void Create(const Vectors& vectors, const CreateOptions& options = {}) {
    store_ = CreateTable(Locate(fmt::format("{}/{}", folder_.path(), tables_++)), Fields(), {},
                         *Data(vectors, 0), options, context_);
  }
  void Copy(const std::string& table) { store_ = TableStore::Open(folder_.CopyTable(table), {}); }
  void Add(const Vectors& vectors, int part = 0) {
    Append(*store_, Latest(), *Data(vectors, part), context_);
  }

  std::optional<std::int64_t> Build(const OptionMap& options = {},
                                    const std::optional<std::string>& kind = std::nullopt,
                                    const std::string& column = "v") {
    return CreateIndex(*store_, column, {.kind = kind, .options = options}, context_);
  }

  const TableSnapshot& Latest() { return *(snapshot_ = store_->Latest(context_)); }
  std::vector<IndexFile> Indexes(const std::string& column = "v") {
    const TableSnapshot& snapshot = Latest();
    const auto indexes = snapshot.IndexesOf(snapshot.schema().Resolve(column));
    return {indexes.begin(), indexes.end()};
  }
  std::vector<Span> Ranges(const std::string& column = "v") {
    std::vector<Span> ranges;
    for (const IndexFile& index : Indexes(column)) {
      ranges.emplace_back(index.rows.begin.value, index.rows.end.value);
    }
    return ranges;
  }
  std::vector<std::string> FilesOnDisk() const {
    return store_->location().file_system->List(store_->location().path + "/index");
  }

  std::shared_ptr<const IvfFile> Shard(std::size_t number) {
    const IndexFile index = Indexes().at(number);
    return IvfFile::Open(index.file, index.rows.size(), context_);
  }
  Vector Centroids(std::size_t shard) {
    const auto file = Shard(shard);
    return {file->centroids().values, file->centroids().row(file->list_count())};
  }
  // What the IVF-FLAT files hold for each row id.
  Vectors Indexed() {
    Vectors vectors(Latest().stored_rows().Bounds().end.value);
    for (const IndexFile& index : Indexes()) {
      const auto file = IvfFile::Open(index.file, index.rows.size(), context_);
      for (std::uint32_t list = 0; list < file->list_count(); ++list) {
        for (std::size_t i = 0; i < file->list_size(list); ++i) {
          const Buffer<float> vector = file->ReadVectors(list, i, 1, context_);
          vectors.at(index.rows.At(file->Ids(list, context_)->ids[i]).value)
              .emplace(vector.begin(), vector.end());
        }
      }
    }
    return vectors;
  }

  TempDir folder_;
  int tables_ = 0;
  Context context_;
  std::shared_ptr<TableStore> store_;
  std::shared_ptr<const TableSnapshot> snapshot_;
};

TEST(DefaultListCountTest, FollowsPaimonAndKeepsListsWorthAFile) {
  EXPECT_EQ(DefaultListCount(1, 1), 1);
  EXPECT_EQ(DefaultListCount(500, 1), 4);
  EXPECT_EQ(DefaultListCount(2000, 1), 16);
  EXPECT_EQ(DefaultListCount(9216, 1), 64);
  EXPECT_EQ(DefaultListCount(9217, 1), 128);
  EXPECT_EQ(DefaultListCount(100'000, 1), 256);
  EXPECT_EQ(DefaultListCount(1'000'000, 10), 1024);
  EXPECT_EQ(DefaultListCount(1'000'000, 1000), 8);
  EXPECT_EQ(DefaultListCount(10'000'000, 9), 2048);
}

TEST_F(IndexBuildTest, IndexesEveryLiveVectorUnderSharedCentroids) {
  Vectors vectors = Cloud(1000, 1);
  for (std::size_t i = 0; i < 1000; ++i) {
    if (i % 7 == 0 || (i >= 300 && i < 600)) vectors[i].reset();
  }
  Create(vectors);
  const auto choose = [](const TableSnapshot&) { return RowSet({RowId{10}, RowId{30}}); };
  DeleteRows(*store_, choose, context_);
  std::fill(vectors.begin() + 10, vectors.begin() + 30, std::nullopt);

  const auto id = Build({{kShardRows, "300"}, {"ivf-flat.nlist", "5"}});
  EXPECT_EQ(id, Latest().id());
  EXPECT_THAT(Ranges(), ElementsAre(Pair(0, 300), Pair(600, 900), Pair(900, 1000)));
  EXPECT_EQ(Indexed(), vectors);
  EXPECT_EQ(Indexes()[0].row_count, 280);
  EXPECT_EQ(Shard(0)->list_count(), 5);
  EXPECT_EQ(Centroids(0), Centroids(2));
  EXPECT_EQ(Build(), id);
}

TEST_F(IndexBuildTest, BreaksShardsAtPartitionsButNotAtFiles) {
  Create(Cloud(100, 1), {.partition_by = {"part"}});
  Add(Cloud(50, 2), 0);
  Add(Cloud(30, 3), 1);
  Add(Cloud(1, 4), 0);
  Build();
  Build({}, std::nullopt, "part");
  EXPECT_THAT(Ranges(), ElementsAre(Pair(0, 150), Pair(150, 180), Pair(180, 181)));
  EXPECT_EQ(Ranges("part"), Ranges());
}

TEST_F(IndexBuildTest, ASecondBuildAddsNewRowsAndKeepsCentroidsThatFit) {
  Create(Cloud(4000, 1));
  Build();
  const std::string first_file = Indexes()[0].name;
  Add(Cloud(500, 2));
  Build();
  EXPECT_EQ(Centroids(1), Centroids(0));
  Add(Cloud(500, 3, 5));
  Build();
  EXPECT_NE(Centroids(2), Centroids(0)) << "the new vectors lie elsewhere";
  Add(Cloud(500, 4, 5));
  Build();
  EXPECT_EQ(Centroids(3), Centroids(2));
  Add(Cloud(3000, 5, 1, 0.01F));
  Build();
  EXPECT_NE(Centroids(4), Centroids(0)) << "the new vectors would all share a list";
  EXPECT_THAT(Ranges(), ElementsAre(Pair(0, 4000), Pair(4000, 4500), Pair(4500, 5000),
                                    Pair(5000, 5500), Pair(5500, 8500)));
  EXPECT_EQ(Indexes()[0].name, first_file);
}

TEST_F(IndexBuildTest, TrainsAgainWhenTheTableOutgrowsItsLists) {
  Create(Cloud(200, 1));
  Build();
  Add(Cloud(5000, 2));
  Build();
  EXPECT_EQ(Shard(0)->list_count(), 2);
  EXPECT_EQ(Shard(1)->list_count(), 64);
}

TEST_F(IndexBuildTest, GivesTheSameFileWithAnyNumberOfThreads) {
  Create(Cloud(3000, 1));
  const int threads = ThreadCount();
  std::vector<std::string> files;
  for (const int count : {1, 3}) {
    SetThreadCount(count);
    Build({{"ivf-flat.ivf.train.max-points-per-centroid", "20"}});
    files.push_back(ReadWholeFile(Indexes()[0].file.path()));
    DropIndex(*store_, "v", std::nullopt, context_);
  }
  SetThreadCount(threads);
  EXPECT_TRUE(files[0] == files[1]);
}

TEST_F(IndexBuildTest, ReplacesStaleFilesAndKeepsTheOthers) {
  Copy("stale_index");
  int stale = 0;
  const std::vector<Field> fields = Latest().schema().fields;
  for (const Field& field : fields) {
    const std::vector<IndexFile> before = Indexes(field.name);
    if (before.empty()) continue;
    SCOPED_TRACE(field.name);
    Build({}, std::nullopt, field.name);
    RowSet fresh;
    std::vector<std::string> names;
    for (const IndexFile& index : Indexes(field.name)) {
      EXPECT_EQ(index.set_aside_reason, "");
      EXPECT_EQ(index.kind, before[0].kind);
      fresh |= index.fresh_rows;
      names.push_back(index.name);
    }
    EXPECT_TRUE(fresh == Latest().stored_rows());
    for (const IndexFile& index : before) {
      EXPECT_EQ(std::ranges::count(names, index.name), index.set_aside_reason.empty() ? 1 : 0);
      stale += index.set_aside_reason.empty() ? 0 : 1;
    }
  }
  EXPECT_GT(stale, 0);
}

TEST_F(IndexBuildTest, TakesTheMetricFromTheCallThenTheIndexThenTheTable) {
  Create({Vector{3, 4}, Vector{0, 0}}, {.metric = Metric::kInnerProduct});
  Build();
  EXPECT_EQ(Shard(0)->metric(), Metric::kInnerProduct);
  const OptionMap cosine = {{"ivf-flat.metric", "cosine"}};
  EXPECT_THAT([&] { Build(cosine); }, Fails(kInvalid, "the metric inner_product; drop it"));

  DropIndex(*store_, "v", "ivf-flat", context_);
  Build(cosine);
  EXPECT_EQ(Latest().schema().Option("fields.v.distance.metric"), "cosine");
  EXPECT_THAT(*Indexed()[0], ElementsAre(testing::FloatEq(0.6F), testing::FloatEq(0.8F)));
  EXPECT_THAT(*Indexed()[1], ElementsAre(0, 0));

  SetOptions(*store_, {{"fields.v.distance.metric", "l2"}}, context_);
  Add({Vector{1, 1}});
  Build();
  EXPECT_EQ(Shard(1)->metric(), Metric::kCosine);
  EXPECT_EQ(Latest().schema().Option("fields.v.distance.metric"), "cosine");
}

TEST_F(IndexBuildTest, BuildsCompressedKindsAndAddsToThem) {
  Create(Cloud(300, 1));
  for (const char* kind : {"ivf-sq", "ivf-rq"}) {
    Build({}, kind);
    Add(Cloud(10, 2));
    Build();
    ASSERT_EQ(Indexes().size(), 2);
    EXPECT_EQ(Indexes()[1].kind, kind);
    EXPECT_NE(Shard(1)->codec(), nullptr);
    EXPECT_EQ(Shard(1)->vector_count(), 10);
    DropIndex(*store_, "v", kind, context_);
  }
  Build({{"ivf-rq.rq.bits", "2"}}, "ivf-rq");
  constexpr std::size_t kBitsOffset = 28;
  EXPECT_EQ(ReadWholeFile(Indexes()[0].file.path())[kBitsOffset], 2);
}

TEST_F(IndexBuildTest, LosesToABuildOfAnotherKindThatCommitsFirst) {
  Create(Cloud(300, 1));
  bool raced = false;
  const Control control{.on_progress = [&](const Progress&) {
    if (!std::exchange(raced, true)) Build({}, "ivf-sq");
  }};
  Context context(control);
  EXPECT_THAT([&] { CreateIndex(*store_, "v", {.kind = "ivf-flat"}, context); },
              Fails(ErrorKind::kConflict, "two kinds"));
  ASSERT_EQ(Indexes().size(), 1);
  EXPECT_EQ(Indexes()[0].kind, "ivf-sq");
}

TEST_F(IndexBuildTest, CommitsNothingWithoutAVector) {
  Create({});
  EXPECT_EQ(Build(), Latest().id());
  Add({std::nullopt, std::nullopt});
  const auto id = Latest().id();
  EXPECT_EQ(Build(), id);
  EXPECT_EQ(Build({{"ivf-flat.dimension", "3"}}), id);
  EXPECT_THAT(FilesOnDisk(), IsEmpty());
}

TEST_F(IndexBuildTest, NamesTheRowOfABadVector) {
  const std::pair<Vector, const char*> cases[] = {
      {{1, 2, 3}, "row 2 (its _ROW_ID) has 3 components, not 2"},
      {{}, "row 2 (its _ROW_ID) has 0 components, not 2"},
      {{1, NAN}, "row 2 (its _ROW_ID) has a NaN or infinite"},
      {{-INFINITY, 1}, "row 2 (its _ROW_ID) has a NaN or infinite"},
  };
  for (const auto& [vector, message] : cases) {
    Create({std::nullopt, Vector{1, 2}, vector});
    EXPECT_THAT([&] { Build(); }, Fails(kInvalid, message));
    EXPECT_THAT(FilesOnDisk(), IsEmpty());
    DeleteRows(
        *store_, [](const TableSnapshot&) { return RowSet({RowId{2}, RowId{3}}); }, context_);
    Build();
    EXPECT_EQ(Shard(0)->vector_count(), 1);
  }
  Create({Vector{}});
  EXPECT_THAT([&] { Build(); }, Fails(kInvalid, "row 0 (its _ROW_ID) has 0 components"));
}

TEST_F(IndexBuildTest, RefusesBadRequestsByName) {
  Create(Cloud(10, 1));
  const struct {
    OptionMap options;
    const char* kind;
    const char* column;
    const char* message;
  } cases[] = {
      {{{"ivf-flat.nlsit", "4"}}, "ivf-flat", "v", "did you mean \"ivf-flat.nlist\""},
      {{{"nlist", "4"}}, "ivf-flat", "v", "did you mean \"ivf-flat.nlist\""},
      {{{"ivf-flat.nlist", "4"}}, "ivf-sq", "v", "did you mean \"ivf-sq.nlist\""},
      {{{"btree-index.blocksize", "1"}}, "btree", "part", "\"btree-index.block-size\""},
      {{{"ivf-flat.nlist", "0"}}, "ivf-flat", "v", "option ivf-flat.nlist must be"},
      {{{"ivf-rq.rq.bits", "9"}}, "ivf-rq", "v", "from 1 to 8"},
      {{{"ivf-flat.metric", "l1"}}, "ivf-flat", "v", "option ivf-flat.metric"},
      {{{"ivf-flat.train.sample-ratio", "nan"}}, "ivf-flat", "v", "above 0 and at most 1"},
      {{{kShardRows, "-1"}}, "bitmap", "part", kShardRows},
      {{}, "ivf_flat", "v", "did you mean \"ivf-flat\""},
      {{}, "ivf-flat", "part", "needs a vector column"},
      {{}, "btree", "v", "ARRAY<FLOAT>"},
      {{}, "btree", "_ROW_ID", "_ROW_ID"},
      {{}, "btree", "prat", "did you mean \"part\""},
  };
  for (const auto& c : cases) {
    EXPECT_THAT([&] { Build(c.options, c.kind, c.column); }, Fails(kInvalid, c.message));
  }
  for (const char* kind : {"ivf-pq", "diskann"}) {
    EXPECT_THAT([&] { Build({}, kind); }, Fails(ErrorKind::kUnsupported, kind));
  }
  EXPECT_THAT(FilesOnDisk(), IsEmpty());
}

TEST_F(IndexBuildTest, CancellingLeavesNoTrace) {
  Create(Cloud(400, 1));
  const auto id = Latest().id();
  const std::int64_t schema_id = Latest().schema().id;
  for (const char* column : {"v", "part"}) {
    bool wrote_files = false;
    const Control control{.should_stop = [&] { return wrote_files; },
                          .on_progress =
                              [&](const Progress& progress) {
                                wrote_files = progress.stage == "indexing" && progress.done >= 200;
                              }};
    IndexOptions options{.options = {{kShardRows, "100"}}};
    if (column == std::string("v")) options.options["ivf-flat.metric"] = "cosine";
    Context context(control);
    EXPECT_THAT([&] { CreateIndex(*store_, column, options, context); },
                Fails(ErrorKind::kCancelled, ""));
    EXPECT_EQ(Latest().id(), id);
    EXPECT_EQ(Latest().schema().id, schema_id);
    EXPECT_THAT(FilesOnDisk(), IsEmpty());
  }
}

TEST_F(IndexBuildTest, ScalarIndexesGrowAndDropByKind) {
  Create(Cloud(20, 1));
  EXPECT_THAT([&] { DropIndex(*store_, "part", std::nullopt, context_); },
              Fails(kInvalid, "has no index"));
  Build({}, "bitmap", "part");
  EXPECT_THAT([&] { DropIndex(*store_, "part", "btree", context_); },
              Fails(kInvalid, "only bitmap"));
  Add(Cloud(5, 2));
  Build({}, std::nullopt, "part");
  Build({}, "btree", "part");
  EXPECT_THAT(Ranges("part"),
              testing::UnorderedElementsAre(Pair(0, 20), Pair(20, 25), Pair(0, 25)));
  const std::int64_t id = DropIndex(*store_, "part", "bitmap", context_);
  EXPECT_EQ(id, Latest().id());
  EXPECT_THAT(Ranges("part"), ElementsAre(Pair(0, 25)));
}

TEST_F(IndexBuildTest, OfTwoRacingBuildsTheLaterConflictsAndCleansUp) {
  Create(Cloud(100, 1));
  const auto planned_from = store_->Latest(context_);
  IndexPlan plan = PlanIndexBuild(*planned_from, "v", {}, context_);
  PrepareRecipe(*planned_from, plan, context_);
  {
    NewFiles files(store_->location());
    const auto built = BuildShard(*planned_from, plan.recipe, plan.shards.at(0), files, context_);
    Build();
    EXPECT_THAT([&] { FinishIndexBuild(*store_, *planned_from, plan, {built}, files, context_); },
                Fails(ErrorKind::kConflict, ""));
  }
  EXPECT_THAT(FilesOnDisk(), ElementsAre(Indexes().at(0).name));
}

}  // namespace
}  // namespace lakesift
