#include "base/errors.h"

#include <stdexcept>

namespace lakesift {

void FailCheck(const char* condition, const char* file, int line) {
  throw std::logic_error(fmt::format("bug in lakesift: {}:{}: {} is false", file, line, condition));
}

}  // namespace lakesift
