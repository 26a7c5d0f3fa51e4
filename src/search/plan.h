// The options of one route of a search, checked and resolved against one snapshot.
#pragma once

#include <atomic>
#include <memory>
#include <optional>

#include "expr/predicate_template.h"
#include "filter/allow_list.h"
#include "lakesift/options.h"
#include "search/fetch.h"
#include "search/text_column.h"
#include "search/vector_column.h"
#include "vector/vector_index.h"

namespace lakesift {

class TextReader;

inline constexpr double kDefaultRecall = 0.95;
// The k of a search for every row that reaches `min_score`.
inline constexpr std::size_t kAllRows = INT64_MAX;

inline std::size_t SaturatingProduct(std::size_t a, std::size_t b) {
  return b != 0 && a > kAllRows / b ? kAllRows : a * b;
}

// How many rows one search finds for each query, and how surely.
struct Depth {
  std::size_t k = 0;
  double recall = 1;

  friend bool operator==(Depth, Depth) = default;
};

// A route's place in its call.
struct RouteRole {
  // How deep the route is searched, for a result of this depth.
  Depth Limit(Depth depth) const { return {limit.value_or(depth.k), depth.recall}; }

  std::size_t number = 0;
  std::optional<std::size_t> limit;
  double weight = 1;
};

// What can be checked without a table. Throws kInvalidArgument.
void CheckSearchOptions(const SearchOptions& options);

struct SearchPlan : IndexParams {
  // Reads nothing. Throws kInvalidArgument for options that do not fit the table or the queries.
  // The options have passed CheckSearchOptions. They and the schema must outlive the plan.
  static SearchPlan Make(const Schema& schema, std::shared_ptr<const VectorColumn> column,
                         const Queries& queries, const SearchOptions& options);
  // The same for a route of text, in the column that `options.text_column` names or implies. Of
  // IndexParams it sets only `k`, `radius`, `recall` and `exact`.
  static SearchPlan MakeForText(const TableSnapshot& snapshot, std::span<const std::string> texts,
                                const SearchOptions& options, Context& context);

  // Groups and pages are made by searches of other depths.
  SearchPlan With(Depth depth) const;

  const SearchOptions* options = nullptr;  // As the caller gave them.
  // One of these two is null.
  std::shared_ptr<const VectorColumn> column;
  std::shared_ptr<const TextColumn> text;
  // The text column's first reader, once it is open. A call's searches share it whether or not the
  // cache has room, since opening it tokenizes the raw rows.
  std::shared_ptr<std::atomic<std::shared_ptr<const TextReader>>> first_text_reader;
  RouteRole role;
  // `where.predicate`, or with a `query_filter` its shared(). Null if that is nothing.
  std::shared_ptr<const Predicate> predicate;
  // Whether they share more than a prepared filter, which each call must then evaluate.
  bool has_shared_filter = false;
  std::shared_ptr<const PredicateTemplate> query_filter;  // Null unless `query_params` fill a `?`.
  std::shared_ptr<const Field> group_field;               // Null without `group_by`.
  std::size_t group_size = 1;
  std::size_t offset = 0;
  ScalarIndexUse scalar_index_use = ScalarIndexUse::kWhenCheaper;
  std::optional<std::size_t> refine;  // Absent: as much as `recall` needs.
  std::optional<float> min_score;
  Selection selected;
};

}  // namespace lakesift
