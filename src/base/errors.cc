#include "base/errors.h"

namespace lakesift {

void FailCheck(const char* condition, const char* file, int line) {
  throw Error(ErrorKind::kInternal,
              fmt::format("bug in lakesift: {}:{}: {} is false", file, line, condition));
}

}  // namespace lakesift
