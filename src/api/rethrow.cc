#include "api/rethrow.h"

#include <new>

#include "base/blame_file.h"
#include "io/out_of_memory.h"
#include "table/expiry.h"

namespace lakesift {

void Rethrow(const TableSnapshot* snapshot) {
  try {
    throw;
  } catch (const Error& error) {
    const bool blames_file = error.kind() == ErrorKind::kIo || error.kind() == ErrorKind::kCorrupt;
    if (blames_file && ReportsFailedAllocation(error.what())) throw ExplainOutOfMemory();
    if (snapshot == nullptr || error.kind() != ErrorKind::kCorrupt) throw;
    throw BlameExpiry(error, snapshot->folder(), snapshot->meta());
  } catch (const OutOfMemory&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw ExplainOutOfMemory();
  }
}

}  // namespace lakesift
