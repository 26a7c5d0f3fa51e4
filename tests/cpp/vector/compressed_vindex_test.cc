// Compares the codecs and encoders with paimon-vindex, through tests/peers/vindex_oracle.py.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "compressed_support.h"
#include "vector/kmeans.h"

namespace lakesift::codec_test {
namespace {

using Distances = std::map<std::size_t, double>;
using Options = std::map<std::string, std::string>;

constexpr const char* kPythonVariable = "LAKESIFT_PEERS_PYTHON";
constexpr std::size_t kLists = 4;

struct Job {
  std::string name;
  std::string file;  // If empty, paimon-vindex builds it from the vectors and options.
  std::vector<Vector> queries;
  std::vector<Vector> vectors;
  Options options;
  std::size_t k = 1000;
  std::size_t nprobe = kLists;
  std::vector<Distances> answers;  // For each query.
};

// Fills in the jobs' answers and files.
void AskVindex(std::vector<Job>& jobs) {
  const TempDir folder;
  nlohmann::json requests;
  for (const Job& job : jobs) {
    const std::string stem = std::to_string(requests.size());
    nlohmann::json request = {{"index", folder.Write(stem + ".index", job.file).path()},
                              {"queries", job.queries},
                              {"k", job.k},
                              {"nprobe", job.nprobe}};
    if (job.file.empty()) {
      const std::vector<float> values = Flatten(job.vectors);
      const std::string_view bytes(reinterpret_cast<const char*>(values.data()),
                                   values.size() * sizeof(float));
      request["vectors"] = folder.Write(stem + ".vectors", bytes).path();
      request["options"] = job.options;
    }
    requests.push_back(request);
  }
  const std::string answers_path = folder.path() + "/answers.json";
  const std::string command = fmt::format(
      "\"${}\" '{}/../peers/vindex_oracle.py' '{}' '{}'", kPythonVariable, LAKESIFT_TEST_DATA,
      folder.Write("jobs.json", requests.dump()).path(), answers_path);
  ASSERT_EQ(std::system(command.c_str()), 0) << command;  // NOLINT(bugprone-command-processor)
  const auto answers = nlohmann::json::parse(ReadWholeFile(answers_path));
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    jobs[i].file = ReadWholeFile(requests[i]["index"]);
    for (const auto& answer : answers.at(i)) {
      Distances& distances = jobs[i].answers.emplace_back();
      for (std::size_t hit = 0; hit < answer["ids"].size(); ++hit) {
        distances[answer["ids"][hit]] = answer["distances"][hit];
      }
    }
  }
}

Job BuildJob(Metric metric, Options options, std::vector<Vector> vectors,
             std::vector<Vector> queries) {
  options.insert({{"metric", std::string(MetricName(metric))}, {"nlist", std::to_string(kLists)}});
  return {.name = fmt::format("{}", options),
          .queries = std::move(queries),
          .vectors = std::move(vectors),
          .options = std::move(options)};
}

std::vector<float> Train(const std::vector<Vector>& vectors, std::size_t lists) {
  Context context;
  return TrainCentroids({Flatten(vectors).data(), vectors[0].size(), vectors.size()}, lists,
                        context);
}

void ExpectVindexDistances(std::vector<Job> jobs) {
  ASSERT_NO_FATAL_FAILURE(AskVindex(jobs));
  for (Job& job : jobs) {
    SCOPED_TRACE(job.name);
    // For IVF-PQ with cosine, paimon-vindex reports the squared distance: twice 1 - cos.
    if (job.file.starts_with("QPVI") && OpenedIndex(job.file).file().metric() == Metric::kCosine) {
      for (Distances& answer : job.answers) {
        for (auto& [id, distance] : answer) distance /= 2;
      }
    }
    ForEachSimdTarget([&] {
      const OpenedIndex index(job.file);
      for (std::size_t q = 0; q < job.queries.size(); ++q) {
        ExpectSameDistances(index.Distances(job.queries[q]), job.answers.at(q));
      }
    });
  }
}

class CompressedVindexTest : public testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv(kPythonVariable) == nullptr) GTEST_SKIP() << kPythonVariable << " is not set";
  }
};

TEST_F(CompressedVindexTest, AgreesOnFilesThatItBuilds) {
  std::vector<Options> kinds = {{{"index.type", "ivf_flat"}},
                                {{"index.type", "ivf_sq"}},
                                {{"index.type", "ivf_pq"}, {"pq.m", "18"}, {"use-opq", "false"}},
                                {{"index.type", "ivf_pq"}, {"pq.m", "3"}, {"use-opq", "true"}}};
  for (int bits = 1; bits <= 8; ++bits) {
    kinds.push_back({{"index.type", "ivf_rq"}, {"rq.bits", std::to_string(bits)}});
  }
  std::vector<Job> jobs;
  for (const Metric metric : kMetrics) {
    for (const Options& kind : kinds) {
      const std::size_t dimension = kind.contains("pq.m") ? 36 : 72;
      jobs.push_back(BuildJob(metric, kind, Clustered(metric, 400, dimension, /*seed=*/1),
                              Clustered(metric, 2, dimension, /*seed=*/2)));
    }
  }
  ExpectVindexDistances(std::move(jobs));
}

// It reads these but does not build them. Past 200 rows of a list it rounds 4-bit tables to bytes.
TEST_F(CompressedVindexTest, AgreesOnFourBitPq) {
  std::vector<Job> jobs;
  for (const Metric metric : kMetrics) {
    for (const bool rotated : {false, true}) {
      const ModelIndex model =
          PqModel({metric, 24, {70, 0, 200, 1}}, {12, 4, metric == Metric::kL2, rotated});
      jobs.push_back({model.name, model.file, Clustered(metric, 2, 24, /*seed=*/2)});
    }
  }
  ExpectVindexDistances(std::move(jobs));
}

TEST_F(CompressedVindexTest, AgreesOnItsSampleFiles) {
  std::vector<Job> jobs;
  for (const char* kind : {"flat", "sq", "pq", "pq_4bit", "rq"}) {
    const auto path = UpstreamSample(fmt::format("vindex/ivf_{}_v1.hex", kind));
    if (!path) GTEST_SKIP() << "LAKESIFT_UPSTREAM_SAMPLES is not set";
    std::istringstream hex(ReadWholeFile(*path));
    std::string file;
    for (int byte = 0; hex >> std::hex >> byte;) file.push_back(static_cast<char>(byte));
    const OpenedIndex index(file);
    jobs.push_back(
        {kind, file, Clustered(index.file().metric(), 3, index.file().dimension(), /*seed=*/2)});
  }
  ExpectVindexDistances(std::move(jobs));
}

TEST_F(CompressedVindexTest, AgreesOnFilesThatWeBuild) {
  std::vector<Job> jobs;
  for (const Metric metric : kMetrics) {
    const auto vectors = Clustered(metric, 200, 70, /*seed=*/1);
    std::vector<float> centroids = Train(vectors, kLists - 1);
    centroids.resize(kLists * 70, 3);  // Its list stays empty.
    for (int bits = 0; bits <= 8; ++bits) {
      jobs.push_back({fmt::format("{}, {} RQ bits", MetricName(metric), bits),
                      BuildIndex(metric, bits, vectors, centroids),
                      Clustered(metric, 2, 70, /*seed=*/2)});
    }
  }
  ExpectVindexDistances(std::move(jobs));
}

std::vector<std::set<std::size_t>> ExactNeighbours(Metric metric,
                                                   const std::vector<Vector>& vectors,
                                                   const std::vector<Vector>& queries, int k) {
  std::vector<std::set<std::size_t>> neighbours;
  for (const Vector& query : queries) {
    std::vector<std::pair<double, std::size_t>> ranked;
    for (const Vector& v : vectors)
      ranked.emplace_back(ExactDistance(metric, query, v), ranked.size());
    std::partial_sort(ranked.begin(), ranked.begin() + k, ranked.end());
    auto& ids = neighbours.emplace_back();
    for (int i = 0; i < k; ++i) ids.insert(ranked[i].second);
  }
  return neighbours;
}

double Recall(const Job& job, const std::vector<std::set<std::size_t>>& neighbours) {
  double found = 0;
  for (std::size_t q = 0; q < neighbours.size(); ++q) {
    for (const std::size_t id : neighbours[q]) found += job.answers.at(q).contains(id) ? 1 : 0;
  }
  return found / static_cast<double>(neighbours.size() * job.k);
}

// With a small k its IVF-RQ search prunes by the top bit's factors, which nothing else reads.
TEST_F(CompressedVindexTest, FindsAsMuchInOurFilesAsInItsOwn) {
  constexpr int kHits = 10;
  for (const Metric metric : kMetrics) {
    const auto vectors = Clustered(metric, 1500, 48, /*seed=*/1);
    const auto queries = Clustered(metric, 400, 48, /*seed=*/2);
    const std::vector<float> centroids = Train(vectors, 6);
    std::vector<Job> jobs;
    for (const int bits : {0, 1, 2, 4, 8}) {
      Options options = {{"index.type", bits == 0 ? "ivf_sq" : "ivf_rq"}, {"nlist", "6"}};
      if (bits != 0) options["rq.bits"] = std::to_string(bits);
      jobs.push_back(BuildJob(metric, options, vectors, queries));
      jobs.push_back({"ours", BuildIndex(metric, bits, vectors, centroids), queries});
    }
    for (Job& job : jobs) job.k = kHits;
    ASSERT_NO_FATAL_FAILURE(AskVindex(jobs));
    const auto neighbours = ExactNeighbours(metric, vectors, queries, kHits);
    for (std::size_t i = 0; i < jobs.size(); i += 2) {
      EXPECT_GE(Recall(jobs[i + 1], neighbours), Recall(jobs[i], neighbours) - 0.02)
          << jobs[i].name;
    }
  }
}

}  // namespace
}  // namespace lakesift::codec_test
