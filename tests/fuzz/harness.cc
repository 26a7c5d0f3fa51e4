#include "harness.h"

#include <array>

#include "io/cache.h"
#include "io/thread_pool.h"

namespace {

constexpr std::string_view kTaskMagic = "LSFT";
bool tables_have_checksums = false;

}  // namespace

// The linker puts the second in the place of zlib's function, for the engine alone.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" unsigned long __real_crc32_z(unsigned long crc, const char* bytes, std::size_t size);
extern "C" unsigned long __wrap_crc32_z(unsigned long crc, const char* bytes, std::size_t size) {
  const bool is_task = std::string_view(bytes, size).starts_with(kTaskMagic);
  return tables_have_checksums && !is_task ? __real_crc32_z(crc, bytes, size) : 0;
}
// NOLINTEND(readability-identifier-naming)

namespace lakesift::fuzz {

std::span<const Target* const> AllTargets() {
  static constexpr std::array kTargets = {
      &kPredicate,      &kAvro, &kMetadata, &kBinaryRow, &kBTree,      &kBitmap,
      &kDeletionVector, &kIvf,  &kParquet,  &kTasks,     &kImport,     &kCast,
      &kCompanion,      &kBlob, &kDiskAnn,  &kOrc,       &kTextArchive};
  return kTargets;
}

void Prepare(const Target& target) {
  tables_have_checksums = target.reads_tables;
  SetThreadCount(1);
  Cache::Global().SetCapacity(16 << 20);
}

std::string Run(const Target& target, std::string_view input) {
  try {
    target.use({AsBytes(input), "the input"});
    return "";
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInternal) throw;
    return error.what();
  }
}

}  // namespace lakesift::fuzz
