#include <array>
#include <new>

#include "api/c_handles.h"

namespace lakesift::c {
namespace {

// Its message is short enough to need no allocation.
lakesift_error out_of_memory{LAKESIFT_ERROR_OUT_OF_MEMORY, "out of memory"};

// In the order of ErrorKind.
constexpr std::array kErrorKinds = {LAKESIFT_ERROR_INVALID_ARGUMENT, LAKESIFT_ERROR_NOT_FOUND,
                                    LAKESIFT_ERROR_CORRUPT,          LAKESIFT_ERROR_UNSUPPORTED,
                                    LAKESIFT_ERROR_CONFLICT,         LAKESIFT_ERROR_IO,
                                    LAKESIFT_ERROR_CANCELLED,        LAKESIFT_ERROR_INTERNAL};
static_assert(kErrorKinds.size() == static_cast<std::size_t>(ErrorKind::kInternal) + 1);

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
    return NewError(kErrorKinds[static_cast<std::size_t>(error.kind())], error.what());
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
