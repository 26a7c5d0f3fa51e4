#include "distributed/filter_recipe.h"

#include <algorithm>
#include <iterator>

#include "io/cache.h"

namespace lakesift {

Where NarrowTo(RowRange range, const Where& where) {
  Where narrowed{.predicate = where.predicate, .params = where.params, .now = where.now};
  if (where.row_ids) {
    // A negative id stays, for the evaluation to refuse.
    std::ranges::copy_if(*where.row_ids, std::back_inserter(narrowed.row_ids.emplace()),
                         [&](std::int64_t id) { return id < 0 || range.Contains({id}); });
  }
  return narrowed;
}

std::string EncodeRecipe(const TableSnapshot& snapshot, RowRange range,
                         const FilterRecipe& recipe) {
  FilterRecipe narrowed;
  if (recipe.rows) narrowed.rows = *recipe.rows & StoredRowsIn(snapshot, range);
  for (const Where& where : recipe.conditions) {
    narrowed.conditions.push_back(NarrowTo(range, where));
  }
  return ToWire(narrowed);
}

std::shared_ptr<const PreparedFilter> EvaluateRecipe(const TableSnapshot& snapshot, RowRange range,
                                                     std::string_view encoded,
                                                     std::span<const IndexAnswer> answers,
                                                     Context& context) {
  const CacheOwner id = snapshot.cache_owner()
                            .With(static_cast<std::uint64_t>(range.begin.value))
                            .With(static_cast<std::uint64_t>(range.end.value))
                            .With(encoded);
  return Cache::Global().GetOrLoad<PreparedFilter>({id}, context, [&] {
    const auto recipe = FromWire<FilterRecipe>(encoded);
    PreparedFilter result{.rows = StoredRowsIn(snapshot, range), .id = id};
    if (recipe.rows) {
      result.rows &= *recipe.rows;
    } else {
      result.rows = snapshot.LiveRows(std::move(result.rows), context);
    }
    for (const Where& where : recipe.conditions) {
      const bool last = &where == &recipe.conditions.back();
      result.rows = AllowedRows(snapshot, where, &result, ScalarIndexUse::kWhenCheaper, context,
                                last ? &result.report : nullptr, last ? answers : answers.first(0));
    }
    return result;
  });
}

}  // namespace lakesift
