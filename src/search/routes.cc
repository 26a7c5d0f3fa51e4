#include "search/routes.h"

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "search/search.h"
#include "search/similar_row.h"
#include "vector/distance.h"

namespace lakesift {
namespace {

constexpr std::size_t kMostRoutes = 64;
// Fused scores then fit a float.
constexpr double kSmallestWeight = 1e-20;
constexpr double kLargestWeight = 1e20;

bool AreGiven(const Queries& queries) {
  return !queries.values.empty() || queries.dimension != 0 || queries.batch;
}

std::int64_t CountOf(const Queries& queries) {
  return std::ssize(queries.values) / std::max<std::int64_t>(queries.dimension, 1);
}
std::int64_t CountOf(const TextQueries& texts) { return std::ssize(texts.values); }

void CheckWeight(double weight) {
  if (weight >= kSmallestWeight && weight <= kLargestWeight) return;
  throw InvalidArgument("a route's weight must be above 0, from {} to {}, not {}", kSmallestWeight,
                        kLargestWeight, weight);
}

void CheckRoutes(const Queries& queries, const SearchOptions& options) {
  const bool has_vectors = AreGiven(queries) || options.similar_to;
  if (options.similar_to && !queries.values.empty())
    throw InvalidArgument("give a query or similar_to, not both");
  if (!options.routes.empty()) {
    if (has_vectors || options.text || options.weights)
      throw InvalidArgument("routes take the place of a query, similar_to, text and weights");
    if (options.routes.size() > kMostRoutes)
      throw InvalidArgument("a search has at most {} routes, not {}", kMostRoutes,
                            options.routes.size());
  } else if (!options.text) {
    if (options.text_column) throw InvalidArgument("text_column needs text");
    if (options.weights || options.fusion != Fusion::kRrf)
      throw InvalidArgument("fusion and weights are for a hybrid search, which needs text");
  } else if (!has_vectors && options.column) {
    throw InvalidArgument(
        "column names the vector column, but there is no query vector: for text, give text_column");
  }
  if (options.weights) {
    CheckWeight(options.weights->vector);
    CheckWeight(options.weights->text);
  }
}

// The options by which one route of a hybrid search is searched alone.
SearchOptions OptionsOf(const Route& route, bool is_text, SearchOptions options) {
  if (route.limit && *route.limit < 1)
    throw InvalidArgument("a route's limit must be at least 1, not {}", *route.limit);
  CheckWeight(route.weight);
  if (is_text && (route.nprobe || route.refine))
    throw InvalidArgument("nprobe and refine are for routes of vectors, not of text");
  if (options.unlimited)
    throw InvalidArgument("a hybrid search needs k: its scores come from the routes' best k rows");
  options.min_score.reset();  // It is for the fused score.
  if (route.column) (is_text ? options.text_column : options.column) = route.column;
  if (route.refine) options.refine = route.refine;
  if (route.nprobe) {
    options.nprobe = route.nprobe;
    options.recall.reset();
    options.exact = false;
  }
  CheckSearchOptions(options);
  return options;
}

}  // namespace

bool SearchesText(const SearchOptions& options) {
  return options.text || std::ranges::any_of(options.routes, [](const Route& route) {
           return std::holds_alternative<TextQueries>(route.queries);
         });
}

std::vector<RouteTarget> TargetsOf(const Queries& queries, const SearchOptions& options) {
  std::vector<RouteTarget> targets;
  if (AreGiven(queries) || options.similar_to) targets.push_back({false, options.column});
  if (options.text) targets.push_back({true, options.text_column});
  for (const Route& route : options.routes) {
    const bool is_text = std::holds_alternative<TextQueries>(route.queries);
    const std::optional<std::string>& usual = is_text ? options.text_column : options.column;
    targets.push_back({is_text, route.column ? route.column : usual});
  }
  return targets;
}

std::int64_t CountQueries(const Queries& queries, const SearchOptions& options) {
  if (!options.routes.empty()) {
    return std::visit([](const auto& of_route) { return CountOf(of_route); },
                      options.routes.front().queries);
  }
  if (options.similar_to) return 1;
  return options.text ? CountOf(*options.text) : CountOf(queries);
}

CallRoutes::CallRoutes(SearchRunner& runner, const Queries& queries, const SearchOptions& given)
    : runner_(runner) {
  CheckSearchOptions(given);
  CheckRoutes(queries, given);
  const Queries vectors = given.similar_to ? FindSimilarRow(given) : queries;
  const SearchOptions& options = own_options_ ? *own_options_ : given;
  is_fused_ = !given.routes.empty() || (given.text && AreGiven(vectors));
  routes_.reserve(is_fused_ ? std::max<std::size_t>(given.routes.size(), 2) : 1);
  if (!given.routes.empty()) {
    for (const Route& route : given.routes) {
      const auto* texts = std::get_if<TextQueries>(&route.queries);
      texts != nullptr ? AddFusedRoute(texts, route, options)
                       : AddFusedRoute(std::get<Queries>(route.queries), route, options);
    }
  } else if (is_fused_) {
    const RouteWeights weights = given.weights.value_or(RouteWeights());
    AddFusedRoute(vectors, {.weight = weights.vector}, options);
    AddFusedRoute(&given.text.value(), {.weight = weights.text}, options);
  } else if (given.text) {
    AddTextRoute(routes_.emplace_back(), *given.text, options);
  } else {
    AddVectorRoute(routes_.emplace_back(), vectors, options);
  }
  ShareFilters();
  for (const Planned& route : routes_) batches_.push_back({&route.plan, route.queries});
}

Queries CallRoutes::FindSimilarRow(const SearchOptions& given) {
  const TableSnapshot& snapshot = runner_.snapshot();
  const Field& field = ChooseVectorField(snapshot.schema(), given.column);
  const RowSet rows = AllowedRows(
      snapshot, TakeSimilarTo(own_options_.emplace(given)), nullptr,
      given.use_indexes ? ScalarIndexUse::kWhenCheaper : ScalarIndexUse::kNever, runner_.context());
  similar_vector_ = OnlyVector(snapshot, field, rows, runner_.context());
  if (given.exclude_self) excluded_ = rows.Ids(rows.Bounds());
  return Queries::One(similar_vector_);
}

void CallRoutes::AddVectorRoute(Planned& route, const Queries& queries,
                                const SearchOptions& options) {
  const Schema& schema = runner_.snapshot().schema();
  const Field& field = ChooseVectorField(schema, options.column);
  const SearchPlan& plan = route.plan =
      SearchPlan::Make(schema, runner_.OpenColumn(field), queries, options);
  std::span<const float> values = queries.values;
  if (plan.metric == Metric::kCosine) {
    route.normalised.assign(values.begin(), values.end());
    for (std::size_t at = 0; at < values.size(); at += plan.dimension)
      Normalize(std::span(route.normalised).subspan(at, plan.dimension));
    values = route.normalised;
  }
  route.queries = SplitQueries(values, plan.dimension);
  is_batch_ = is_batch_ || queries.batch;
}

void CallRoutes::AddTextRoute(Planned& route, const TextQueries& texts,
                              const SearchOptions& options) {
  if (!texts.batch && texts.values.size() != 1)
    throw InvalidArgument("{} texts are not one query: make them a batch", texts.values.size());
  route.plan =
      SearchPlan::MakeForText(runner_.snapshot(), texts.values, options, runner_.context());
  route.queries = SplitQueries(texts.values);
  is_batch_ = is_batch_ || texts.batch;
}

void CallRoutes::AddFusedRoute(const std::variant<Queries, const TextQueries*>& queries,
                               const Route& settings, const SearchOptions& options) {
  const auto* vectors = std::get_if<Queries>(&queries);
  Planned& route = routes_.emplace_back();
  const SearchOptions& own =
      route.options.emplace(OptionsOf(settings, vectors == nullptr, options));
  vectors != nullptr ? AddVectorRoute(route, *vectors, own)
                     : AddTextRoute(route, *std::get<const TextQueries*>(queries), own);
  route.plan.role = {routes_.size() - 1, settings.limit, settings.weight};
  const Planned& first = routes_.front();
  if (route.queries.size() == first.queries.size()) return;
  const auto count = [](const Planned& of) {
    return fmt::format("{} {}{}", of.queries.size(), of.plan.text ? "text" : "vector",
                       of.queries.size() == 1 ? "" : "s");
  };
  throw InvalidArgument("a hybrid search needs equally many queries for each route, not {} and {}",
                        count(first), count(route));
}

void CallRoutes::ShareFilters() {
  const SearchPlan& first = routes_.front().plan;
  if (first.query_filter)
    conditions_.emplace(*first.query_filter, first.options->query_params.value());
  for (Planned& route : routes_) {
    for (std::size_t q = 0; q < route.queries.size(); ++q) {
      route.queries[q].filter = {.condition = conditions_ ? conditions_->Of(q) : nullptr,
                                 .excluded = excluded_};
    }
  }
}

}  // namespace lakesift
