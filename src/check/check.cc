#include "check/check.h"

#include "base/errors.h"
#include "base/text.h"
#include "check/files.h"
#include "check/recall.h"
#include "search/explain.h"
#include "search/plan.h"

namespace lakesift {
namespace {

std::string DescribeQueries(const CheckOptions& options, const Measurement& measured) {
  const std::string count = WithCommas(measured.queries);
  if (options.vectors)
    return fmt::format("{} given {}", count, measured.queries == 1 ? "query" : "queries");
  const std::int64_t others = measured.queries - measured.queries_from_allowed_rows;
  if (others == 0) return fmt::format("{} of their vectors", count);
  return fmt::format("{} of their vectors and {} of other rows",
                     WithCommas(measured.queries_from_allowed_rows), WithCommas(others));
}

// Builds a report's text and JSON side by side.
class ReportBuilder {
 public:
  ReportBuilder(const TableFolder& folder, std::optional<std::int64_t> snapshot,
                const Findings& findings, std::int64_t bytes_read)
      : sound_(findings.problems.empty()) {
    json_ = {{"path", folder.location().path},
             {"snapshot_id", snapshot ? Json(*snapshot) : Json()},
             {"sound", sound_},
             {"problems", findings.problems},
             {"unverified", findings.unverified},
             {"files",
              {{"manifests", findings.manifests},
               {"data", findings.data_files},
               {"index", findings.index_files}}},
             {"bytes_read", bytes_read},
             {"searches", Json::array()}};
    Line("Table", folder.location().path);
    Line("Snapshot", snapshot ? fmt::to_string(*snapshot) : "none");
    Line("Files", fmt::format("{} manifest, {} data and {} index files; {} read",
                              WithCommas(findings.manifests), WithCommas(findings.data_files),
                              WithCommas(findings.index_files), HumanBytes(bytes_read)));
    for (const std::string& note : findings.unverified) Line("Unverified", note);
    for (const std::string& problem : findings.problems) Line("Problem", problem);
    Line("Result", sound_ ? "sound" : "damaged");
  }

  void AddSearch(const Field& field, const CheckOptions& options, const Measurement& measured) {
    const double target = options.recall.value_or(kDefaultRecall);
    json_["searches"].push_back({{"column", field.name},
                                 {"k", options.k},
                                 {"queries", measured.queries},
                                 {"queries_from_allowed_rows", measured.queries_from_allowed_rows},
                                 {"query_source", options.vectors ? "given" : "table"},
                                 {"rows_allowed", measured.rows_allowed},
                                 {"target_recall", target},
                                 {"recall", measured.recall},
                                 {"recall_error", measured.recall_error},
                                 {"worst_tenth_recall", measured.worst_tenth_recall},
                                 {"lowest_recall", measured.lowest_recall},
                                 {"median_ms", measured.median_ms},
                                 {"p95_ms", measured.p95_ms},
                                 {"exact_median_ms", measured.exact_median_ms}});
    text_ += '\n';
    Line("Search", fmt::format("the {} nearest of {} rows in column {}, for {}", options.k,
                               WithCommas(measured.rows_allowed), field.name,
                               DescribeQueries(options, measured)));
    Line("Recall", fmt::format("{:.3f} +/- {:.3f} for a target of {}; the worst tenth has {:.3f}, "
                               "and the lowest {:.2f}",
                               measured.recall, measured.recall_error, target,
                               measured.worst_tenth_recall, measured.lowest_recall));
    Line("Latency", fmt::format("median {:.3f} ms, 95th percentile {:.3f} ms; exact {:.3f} ms",
                                measured.median_ms, measured.p95_ms, measured.exact_median_ms));
  }

  void AddUnmeasured(const Field& field, std::string_view reason) {
    json_["searches"].push_back({{"column", field.name}, {"not_measured", reason}});
    text_ += '\n';
    Line("Search", fmt::format("column {} was not measured: {}", field.name, reason));
  }

  CheckReport Finish() const {
    return {{text_, json_.dump(-1, ' ', false, Json::error_handler_t::replace)}, sound_};
  }

 private:
  void Line(std::string_view label, std::string_view value) { text_ += ReportLine(label, value); }

  bool sound_;
  std::string text_;
  Json json_;
};

// Also refuses bad options, before the long part.
std::vector<const Field*> ColumnsToMeasure(const TableSnapshot& snapshot,
                                           const CheckOptions& options, Context& context) {
  if (options.queries < 0) {
    throw InvalidArgument("queries must be at least 0, not {}", options.queries);
  }
  CheckSearchOptions({.k = options.k, .recall = options.recall});
  PredicateOf(options.where, snapshot.schema());
  if (options.column || options.vectors) {
    const Field& field = ChooseVectorField(snapshot.schema(), options.column);
    if (options.vectors) CheckQueryVectors(snapshot, field, *options.vectors, context);
    return {&field};
  }
  std::vector<const Field*> fields;
  for (const Field& field : VectorFields(snapshot.schema())) fields.push_back(&field);
  return fields;
}

}  // namespace

CheckReport CheckTable(const TableSnapshot& snapshot, const CheckOptions& options,
                       const PreparedFilter* prepared, Context& context) {
  const std::vector<const Field*> fields = ColumnsToMeasure(snapshot, options, context);
  Findings findings;
  VerifyFiles(snapshot, findings, context);
  ReportBuilder report(snapshot.folder(), snapshot.id(), findings,
                       context.counters.bytes_read.value());
  if (options.queries == 0 || !findings.problems.empty()) return report.Finish();
  for (const Field* field : fields) {
    try {
      report.AddSearch(*field, options,
                       MeasureSearch(snapshot, *field, options, prepared, context));
    } catch (const Error& error) {
      // Not every array of floats is meant to be searched.
      if (error.kind() != ErrorKind::kInvalidArgument && error.kind() != ErrorKind::kUnsupported) {
        throw;
      }
      report.AddUnmeasured(*field, error.what());
    }
  }
  return report.Finish();
}

CheckReport CheckUnloadableTable(const TableFolder& folder, const Error& cause, Context& context) {
  Findings findings{.problems = {cause.what()}};
  std::optional<std::int64_t> id;
  findings.Try([&] {
    id = folder.LatestSnapshotId();
    if (const auto file = id ? folder.FindSnapshot(*id) : std::nullopt) {
      VerifyManifests(folder.Unshared(), file->meta, findings, context);
    }
  });
  return ReportBuilder(folder, id, findings, context.counters.bytes_read.value()).Finish();
}

}  // namespace lakesift
