// Runs a read on a table's newest snapshot without first waiting to learn which that is.
#pragma once

#include <exception>
#include <memory>
#include <optional>

#include "io/thread_pool.h"
#include "lakesift/error.h"
#include "table/table_store.h"

namespace lakesift {

// Returns read(snapshot). On remote storage a read that `is_repeatable` starts on the last known
// snapshot while that is being checked, and starts over if there is a newer one. Within the store's
// `max_staleness` nothing is checked, unless the read fails. Any read starts over if its snapshot
// expires under it.
template <typename Read>
auto ReadNewest(const TableStore& store, const ReadIntent& intent, bool is_repeatable,
                Context& context, const Read& read) {
  const auto read_at = [&](const TableHead& head) {
    return read(store.Load(head, intent, context));
  };
  TableStore::KnownHead known = store.Known();
  known.is_recent = known.is_recent && !intent.outlives_call;
  const bool runs_ahead = is_repeatable && store.folder().file_system().is_remote();
  if (known.head == nullptr || !(known.is_recent || runs_ahead))
    return store.RetryIfExpired(*store.CheckHead(), read_at);

  std::optional<decltype(read_at(*known.head))> result;
  std::exception_ptr failure;
  const auto attempt = [&] {
    try {
      result = read_at(*known.head);
    } catch (const Error&) {
      failure = std::current_exception();
    }
  };
  std::shared_ptr<const TableHead> newest = known.head;
  if (known.is_recent) {
    attempt();
    if (failure) newest = store.CheckHead();
  } else {
    RunTogether({attempt, [&] {
                   newest = store.CheckHead();
                   context.SetAbandoned(newest != known.head);
                 }});
    context.SetAbandoned(false);
  }
  if (failure) context.CheckCancelled();
  if (newest != known.head) return store.RetryIfExpired(*newest, read_at);
  if (failure) {
    // The snapshot may have expired after it was found to be the newest.
    return store.RetryIfExpired(*newest, [&](const TableHead& head) {
      if (&head == known.head.get()) std::rethrow_exception(failure);
      return read_at(head);
    });
  }
  return std::move(result).value();
}

}  // namespace lakesift
