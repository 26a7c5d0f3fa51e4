#include "search/plan.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/text.h"
#include "filter/where.h"
#include "format/manifest.h"
#include "search/scores.h"
#include "types/nested_columns.h"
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

void CheckQueryParams(const SearchOptions& options, std::int64_t count, std::size_t width) {
  const std::vector<std::vector<Parameter>>& rows = options.query_params.value();
  if (std::ssize(rows) != count) {
    throw InvalidArgument("query_params has {} row{}, but there {}", rows.size(),
                          rows.size() == 1 ? "" : "s",
                          count == 1 ? "is 1 query" : fmt::format("are {} queries", count));
  }
  const auto misfit = std::ranges::find_if(
      rows, [&](const std::vector<Parameter>& row) { return row.size() != width; });
  if (misfit == rows.end()) return;
  throw InvalidArgument(
      "query_params has {} value{} for query {}, but the filter has {} `?` that params do not fill",
      misfit->size(), misfit->size() == 1 ? "" : "s", misfit - rows.begin(), width);
}

void BindFilter(const Schema& schema, std::int64_t query_count, SearchPlan& plan) {
  const SearchOptions& options = *plan.options;
  const Where& where = options.where;
  if (options.query_params && where.predicate) {
    auto filter = std::make_shared<const PredicateTemplate>(*where.predicate, where.params, schema,
                                                            NowOf(where));
    const Predicate& shared = filter->shared();
    if (!ConjunctsOf(shared).empty()) plan.predicate = {filter, &shared};
    if (filter->row_width() > 0) plan.query_filter = std::move(filter);
  } else if (Predicate predicate = PredicateOf(where, schema); where.predicate) {
    plan.predicate = std::make_shared<const Predicate>(std::move(predicate));
  }
  if (options.query_params)
    CheckQueryParams(options, query_count, plan.query_filter ? plan.query_filter->row_width() : 0);
  plan.has_shared_filter = plan.predicate != nullptr || where.row_ids;
}

std::shared_ptr<const Field> GroupField(const Schema& schema, const std::string& name) {
  auto field = std::make_shared<const Field>(ResolveColumn(schema, name));
  if (!field->type.is_scalar()) {
    throw InvalidArgument("group_by needs a column of single values, but \"{}\" is {}", field->name,
                          field->type.ToString());
  }
  return field;
}

// What routes of either kind have, but for their filter.
SearchPlan StartPlan(const Schema& schema, const SearchOptions& options) {
  SearchPlan plan;
  plan.selected = ResolveSelect(schema, options.select);
  plan.options = &options;
  if (!options.use_indexes) plan.scalar_index_use = ScalarIndexUse::kNever;
  plan.k = options.unlimited ? kAllRows : static_cast<std::size_t>(options.k);
  plan.offset = static_cast<std::size_t>(options.offset);
  if (options.group_by) plan.group_field = GroupField(schema, *options.group_by);
  plan.group_size = static_cast<std::size_t>(options.group_size);
  plan.recall = options.recall.value_or(kDefaultRecall);
  // Rounded as scores are, so that a score taken from one result admits its own row.
  if (options.min_score) plan.min_score = static_cast<float>(*options.min_score);
  return plan;
}

}  // namespace

void CheckSearchOptions(const SearchOptions& options) {
  if (options.k < 1 && !options.unlimited)
    throw InvalidArgument("k must be at least 1, not {}", options.k);
  if (options.unlimited && !options.min_score)
    throw InvalidArgument("a search without k needs min_score");
  if (options.offset < 0)
    throw InvalidArgument("offset must be at least 0, not {}", options.offset);
  if (options.group_size < 1)
    throw InvalidArgument("group_size must be at least 1, not {}", options.group_size);
  if (options.group_size > 1 && !options.group_by)
    throw InvalidArgument("group_size needs group_by");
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
  SearchPlan plan = StartPlan(schema, options);
  plan.column = std::move(column);
  CheckQueries(queries, *plan.column);
  plan.metric = ChooseMetric(*plan.column, options);
  plan.dimension = static_cast<std::size_t>(queries.dimension);
  plan.exact = options.exact || plan.recall == 1;
  plan.shard_use = !options.use_indexes ? ShardUse::kNone
                   : plan.exact         ? ShardUse::kFlat
                                        : ShardUse::kAll;
  plan.nprobe = options.nprobe;
  // A recall that the caller names outranks the table's factor.
  plan.refine = options.refine || options.recall ? options.refine : plan.column->configured_refine;
  plan.returns_estimates = plan.refine == 0;
  if (options.unlimited && !plan.returns_estimates) plan.refine.reset();  // It multiplies k.
  // `nprobe` widens until it has k rows, whatever their scores.
  if (plan.min_score && (!plan.nprobe || options.unlimited))
    plan.radius = DistanceLimit(plan.metric, *plan.min_score);
  BindFilter(schema, std::ssize(queries.values) / std::max<std::int64_t>(queries.dimension, 1),
             plan);
  return plan;
}

SearchPlan SearchPlan::MakeForText(const TableSnapshot& snapshot,
                                   std::span<const std::string> texts, const SearchOptions& options,
                                   Context& context) {
  // The library takes some kilobytes for each word, and cannot be stopped in a search.
  constexpr std::int64_t kMostTextBytes = 1 << 20;
  for (const std::string& text : texts) {
    if (std::ssize(text) <= kMostTextBytes) continue;
    throw InvalidArgument("the text to search for has {} bytes, and the limit is {}",
                          WithCommas(std::ssize(text)), WithCommas(kMostTextBytes));
  }
  const Schema& schema = snapshot.schema();
  SearchPlan plan = StartPlan(schema, options);
  const Field& field = ChooseTextField(schema, snapshot.index_entries(), options.text_column);
  plan.text = TextColumn::Of(snapshot, field, options, context);
  plan.first_text_reader = std::make_shared<std::atomic<std::shared_ptr<const TextReader>>>();
  plan.exact = true;
  if (plan.min_score) plan.radius = -*plan.min_score;
  BindFilter(schema, std::ssize(texts), plan);
  return plan;
}

SearchPlan SearchPlan::With(Depth depth) const {
  SearchPlan plan = *this;
  plan.k = depth.k;
  plan.recall = depth.recall;
  return plan;
}

}  // namespace lakesift
