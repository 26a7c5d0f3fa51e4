#include "base/huge_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <new>

#include "base/buffer.h"

namespace lakesift {
namespace {

constexpr std::size_t kHugePage = std::size_t{2} << 20;
// A larger region wastes less at its end, but one live block keeps all its address space mapped.
constexpr std::size_t kRegionBytes = 16 * kHugePage;
// Blocks are rounded up to whole pages, which would waste much of a smaller one.
constexpr std::size_t kMinBlockPages = 8;
// A larger block gets huge pages from AllocateAligned anyway.
constexpr std::size_t kMaxBlockBytes = kRegionBytes / 4;

// Address space that one thread hands out front to back. It is unmapped with its last block.
class Region {
 public:
  Region()
      : start_(static_cast<char*>(mmap(nullptr, kRegionBytes, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    if (start_ == MAP_FAILED) throw std::bad_alloc();
    madvise(start_, kRegionBytes, MADV_HUGEPAGE);
    used_ = -reinterpret_cast<std::uintptr_t>(start_) % kHugePage;
  }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() { munmap(start_, kRegionBytes); }

  bool HasRoom(std::size_t bytes) const { return bytes <= kRegionBytes - used_; }

  char* Take(std::size_t bytes) {
    used_ += bytes;
    return start_ + used_ - bytes;
  }

  void Release(void* block, std::size_t bytes) {
    // Else the kernel would in time fill the hole again, to restore the huge page.
    if (!has_holes_.exchange(true)) madvise(start_, kRegionBytes, MADV_NOHUGEPAGE);
    madvise(block, bytes, MADV_DONTNEED);
  }

 private:
  char* start_;
  std::size_t used_ = 0;
  std::atomic<bool> has_holes_{false};
};

}  // namespace

std::shared_ptr<float[]> AllocateOnHugePages(std::size_t count) {
  static const auto kPage = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t wanted = count * sizeof(float);
  if (wanted < kMinBlockPages * kPage || wanted > kMaxBlockBytes) {
    return {static_cast<float*>(AllocateAligned(wanted)), FreeAligned};
  }
  const std::size_t bytes = (wanted + kBufferPadding + kPage - 1) / kPage * kPage;
  thread_local std::weak_ptr<Region> current;
  std::shared_ptr<Region> region = current.lock();
  if (region == nullptr || !region->HasRoom(bytes)) current = region = std::make_shared<Region>();
  auto* block = reinterpret_cast<float*>(region->Take(bytes));
  return {block, [region, bytes](float* freed) { region->Release(freed, bytes); }};
}

}  // namespace lakesift
