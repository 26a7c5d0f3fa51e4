#include "search/plan.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/text.h"
#include "search/scores.h"
#include "vector/distance.h"

namespace lakesift {
namespace {

void CheckQueries(const Queries& queries, const VectorColumn& column) {
  if (queries.batch && queries.values.empty() && queries.dimension == 0) return;
  if (queries.dimension > kMaxDimension) {
    throw InvalidArgument("the query has {} dimensions, and the limit is {}", queries.dimension,
                          WithCommas(kMaxDimension));
  }
  if (column.dimension && std::cmp_not_equal(*column.dimension, queries.dimension)) {
    throw InvalidArgument("the query has {} dimensions, but column \"{}\" has {}{}",
                          queries.dimension, column.field.name, *column.dimension,
                          column.dimension_source);
  }
  if (queries.dimension < 1) throw InvalidArgument("the query is empty");
  const auto values = std::ssize(queries.values);
  if (queries.batch ? values % queries.dimension != 0 : values != queries.dimension) {
    throw InvalidArgument("{} query values do not make {} of {} dimensions", values,
                          queries.batch ? "whole vectors" : "one vector", queries.dimension);
  }
  if (AllFinite(queries.values)) return;
  const auto bad =
      std::ranges::find_if_not(queries.values, [](float value) { return std::isfinite(value); });
  const auto at = bad - queries.values.begin();
  throw InvalidArgument(
      "component {} of {} is {}; each must be a finite float32", at % queries.dimension,
      queries.batch ? fmt::format("query {}", at / queries.dimension) : "the query",
      std::isnan(*bad) ? "NaN" : "infinite");
}

Metric ChooseMetric(const VectorColumn& column, const SearchOptions& options) {
  if (options.metric && options.exact) return *options.metric;
  if (!column.metric_conflict.empty()) throw Error(ErrorKind::kCorrupt, column.metric_conflict);
  if (options.metric && *options.metric != column.metric) {
    throw InvalidArgument("the metric of column \"{}\" is {}{}; searching it by {} needs exact",
                          column.field.name, MetricName(column.metric),
                          column.metric_is_indexed ? ", as its index was built" : "",
                          MetricName(*options.metric));
  }
  return column.metric;
}

}  // namespace

void CheckSearchOptions(const SearchOptions& options) {
  if (options.k < 1) throw InvalidArgument("k must be at least 1, not {}", options.k);
  if (std::ranges::count(
          std::array{options.recall.has_value(), options.nprobe.has_value(), options.exact}, true) >
      1) {
    throw InvalidArgument("recall, nprobe and exact exclude one another: give at most one");
  }
  if (options.recall && !(*options.recall > 0 && *options.recall <= 1)) {
    throw InvalidArgument("recall must be above 0 and at most 1, not {}", *options.recall);
  }
  if (options.nprobe && *options.nprobe < 1)
    throw InvalidArgument("nprobe must be at least 1, not {}", *options.nprobe);
  if (options.refine && *options.refine < 0)
    throw InvalidArgument("refine must be at least 0, not {}", *options.refine);
  if (options.min_score && std::isnan(*options.min_score))
    throw InvalidArgument("min_score is NaN");
}

SearchPlan SearchPlan::Make(const Schema& schema, std::shared_ptr<const VectorColumn> column,
                            const Queries& queries, const SearchOptions& options) {
  SearchPlan plan;
  plan.selected = ResolveSelect(schema, options.select);
  plan.column = std::move(column);
  plan.options = &options;
  if (!options.use_indexes) plan.scalar_index_use = ScalarIndexUse::kNever;
  CheckQueries(queries, *plan.column);
  plan.metric = ChooseMetric(*plan.column, options);
  plan.dimension = static_cast<std::size_t>(queries.dimension);
  plan.k = static_cast<std::size_t>(options.k);
  plan.recall = options.recall.value_or(kDefaultRecall);
  plan.exact = options.exact || plan.recall == 1;
  plan.shard_use = !options.use_indexes ? ShardUse::kNone
                   : plan.exact         ? ShardUse::kFlat
                                        : ShardUse::kAll;
  plan.nprobe = options.nprobe;
  // A recall that the caller names outranks the table's factor.
  plan.refine = options.refine || options.recall ? options.refine : plan.column->configured_refine;
  plan.returns_estimates = plan.refine == 0;
  if (options.min_score) {
    // Rounded as scores are, so that a score taken from one result admits its own row.
    plan.min_score = static_cast<float>(*options.min_score);
    plan.distance_limit = DistanceLimit(plan.metric, *plan.min_score);
  }
  return plan;
}

}  // namespace lakesift
