#include "api/rethrow.h"

#include <new>

#include "io/out_of_memory.h"
#include "io/remote_reads.h"
#include "table/expiry.h"

namespace lakesift {

void Rethrow(const TableSnapshot* snapshot) {
  try {
    throw;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCorrupt) throw;
    ForgetFilesNamedIn(error.what());
    if (snapshot == nullptr) throw;
    throw BlameExpiry(error, snapshot->folder(), snapshot->meta());
  } catch (const OutOfMemory&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw ExplainOutOfMemory();
  }
}

}  // namespace lakesift
