#include <new>

#include "api/c_handles.h"

namespace lakesift::c {
namespace {

// Its message is short enough to need no allocation.
lakesift_error out_of_memory{LAKESIFT_ERROR_OUT_OF_MEMORY, "out of memory"};

lakesift_error_kind ToC(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kInvalidArgument:
      return LAKESIFT_ERROR_INVALID_ARGUMENT;
    case ErrorKind::kNotFound:
      return LAKESIFT_ERROR_NOT_FOUND;
    case ErrorKind::kCorrupt:
      return LAKESIFT_ERROR_CORRUPT;
    case ErrorKind::kUnsupported:
      return LAKESIFT_ERROR_UNSUPPORTED;
    case ErrorKind::kConflict:
      return LAKESIFT_ERROR_CONFLICT;
    case ErrorKind::kIo:
      return LAKESIFT_ERROR_IO;
    case ErrorKind::kCancelled:
      return LAKESIFT_ERROR_CANCELLED;
    case ErrorKind::kInternal:
      break;
  }
  return LAKESIFT_ERROR_INTERNAL;
}

lakesift_error* NewError(lakesift_error_kind kind, const char* message) noexcept {
  try {
    return new lakesift_error{kind, message};
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  }
}

}  // namespace

lakesift_error* CurrentError() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return NewError(ToC(error.kind()), error.what());
  } catch (const OutOfMemory& error) {
    return NewError(LAKESIFT_ERROR_OUT_OF_MEMORY, error.what());
  } catch (const std::bad_alloc&) {
    return &out_of_memory;
  } catch (const std::exception& error) {
    return NewError(LAKESIFT_ERROR_INTERNAL, error.what());
  } catch (...) {
    return NewError(LAKESIFT_ERROR_INTERNAL, "an exception of an unknown type");
  }
}

}  // namespace lakesift::c

lakesift_error_kind lakesift_error_get_kind(const lakesift_error* error) { return error->kind; }

const char* lakesift_error_get_message(const lakesift_error* error) {
  return error->message.c_str();
}

void lakesift_error_free(lakesift_error* error) {
  if (error != &lakesift::c::out_of_memory) delete error;
}
