#include "write/spill_file.h"

#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/memory_pool.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/errors.h"
#include "format/array_buffer.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace {

// Repeats pread or pwrite until all bytes have moved.
template <typename Call, typename Byte>
void Transfer(const Call& call, int descriptor, Byte* bytes, SpillFile::Extent extent,
              const std::string& subject) {
  for (std::int64_t done = 0; done < extent.size;) {
    const ssize_t moved = call(descriptor, bytes + done, extent.size - done, extent.offset + done);
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) {
      throw IoError("cannot use {}: {}", subject,
                    std::generic_category().message(moved < 0 ? errno : EIO));
    }
    done += moved;
  }
}

template <typename Options>
Options WithoutArrowPools() {
  Options options = Options::Defaults();
  options.use_threads = false;
  options.memory_pool = arrow::system_memory_pool();
  return options;
}

class MappedBuffer final : public arrow::Buffer {
 public:
  MappedBuffer(void* start, std::int64_t size)
      : Buffer(static_cast<const std::uint8_t*>(start), size), start_(start) {}
  ~MappedBuffer() override { munmap(start_, size_); }

 private:
  void* start_;
};

}  // namespace

SpillFile::SpillFile(std::shared_ptr<arrow::Schema> schema) : schema_(std::move(schema)) {
  const char* variable = std::getenv("TMPDIR");
  const std::string folder = variable != nullptr && *variable != '\0' ? variable : P_tmpdir;
  subject_ = fmt::format("a temporary file in {} (TMPDIR chooses the folder)", folder);
  std::string path = folder + "/lakesift-XXXXXX";
  descriptor_ = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor_ < 0) {
    throw IoError("cannot create {}: {}", subject_, std::generic_category().message(errno));
  }
  unlink(path.c_str());
}

SpillFile::~SpillFile() { close(descriptor_); }

SpillFile::Extent SpillFile::Write(const arrow::RecordBatch& batch) {
  const auto options = WithoutArrowPools<arrow::ipc::IpcWriteOptions>();
  const auto bytes =
      ValueOrThrow(arrow::ipc::SerializeRecordBatch(batch, options), ErrorKind::kIo, subject_);
  const Extent extent{size_.fetch_add(bytes->size()), bytes->size()};
  Transfer(pwrite, descriptor_, bytes->data(), extent, subject_);
  return extent;
}

std::shared_ptr<arrow::RecordBatch> SpillFile::Read(Extent extent) const {
  ArrayBuffer<std::uint8_t> bytes;
  Transfer(pread, descriptor_, bytes.Extend(extent.size), extent, subject_);
  return Decode(std::move(bytes).Finish());
}

std::vector<std::shared_ptr<arrow::RecordBatch>> SpillFile::Map(
    std::span<const Extent> extents) const {
  const std::int64_t size = size_;
  void* start = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor_, 0);
  if (start == MAP_FAILED)
    throw IoError("cannot map {}: {}", subject_, std::generic_category().message(errno));
  const auto all = std::make_shared<MappedBuffer>(start, size);
  std::vector<std::shared_ptr<arrow::RecordBatch>> batches;
  for (const Extent extent : extents)
    batches.push_back(Decode(arrow::SliceBuffer(all, extent.offset, extent.size)));
  return batches;
}

std::shared_ptr<arrow::RecordBatch> SpillFile::Decode(std::shared_ptr<arrow::Buffer> bytes) const {
  arrow::io::BufferReader input(std::move(bytes));
  const arrow::ipc::DictionaryMemo no_dictionaries;
  return ValueOrThrow(
      arrow::ipc::ReadRecordBatch(schema_, &no_dictionaries,
                                  WithoutArrowPools<arrow::ipc::IpcReadOptions>(), &input),
      ErrorKind::kIo, subject_);
}

}  // namespace lakesift
