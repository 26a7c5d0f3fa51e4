// What the handles of the C interface hold, and the guards that turn exceptions into errors.
#pragma once

#include <memory>
#include <string>

#include "base/errors.h"
#include "lakesift/c_api.h"
#include "lakesift/table.h"

// NOLINTBEGIN(readability-identifier-naming): c_api.h names them.
struct lakesift_error {
  lakesift_error_kind kind;
  std::string message;
};

struct lakesift_table {
  lakesift::Table table;
};

struct lakesift_filter {
  std::shared_ptr<const lakesift::Filter> filter;
};

struct lakesift_report {
  lakesift::Report report;
};

struct lakesift_vectors {
  lakesift::Vectors vectors;
};
// NOLINTEND(readability-identifier-naming)

namespace lakesift::c {

// The exception being handled, as an error. If it cannot allocate one, returns a static one.
lakesift_error* CurrentError() noexcept;

template <typename Body>
lakesift_error* Guard(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return CurrentError();
  }
}

template <typename T>
T* Required(T* pointer, const char* name) {
  if (pointer == nullptr) throw InvalidArgument("{} must not be NULL", name);
  return pointer;
}

// Guards `*out = compute()`, and checks `out` before any work is done.
template <typename T, typename Compute>
lakesift_error* GuardInto(T* out, const Compute& compute) noexcept {
  return Guard([&] {
    Required(out, "out");
    *out = compute();
  });
}

}  // namespace lakesift::c
