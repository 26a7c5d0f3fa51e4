#include "vector/ivf_checksum.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/byte_reader.h"
#include "base/errors.h"
#include "base/text.h"

namespace lakesift {
namespace {

constexpr const char* kCrcKey = "lakesift.crc32";
constexpr const char* kSizeKey = "lakesift.crc32-bytes";

std::optional<std::int64_t> NumberAt(const nlohmann::json& meta, const char* key) {
  const auto found = meta.find(key);
  if (found == meta.end() || !found->is_string()) return std::nullopt;
  return ParseInt64(found->get_ref<const std::string&>());
}

}  // namespace

void IvfChecksum::Add(std::string_view bytes) {
  size += std::ssize(bytes);
  crc = Crc32(AsBytes(bytes), crc);
}

std::string IvfChecksum::ToIndexMeta() const {
  return fmt::format(R"({{"{}":"{}","{}":"{}"}})", kCrcKey, crc, kSizeKey, size);
}

void VerifyIvfChecksum(const File& file, std::string_view index_meta, Context& context) {
  const auto meta = nlohmann::json::parse(index_meta, nullptr, /*allow_exceptions=*/false);
  const std::optional<std::int64_t> crc = NumberAt(meta, kCrcKey);
  const std::optional<std::int64_t> size = NumberAt(meta, kSizeKey);
  if (!crc || !size) return;
  constexpr std::int64_t kReadBytes = 8 << 20;
  const FileReader reader = file.Open(context);
  IvfChecksum found;
  while (found.size < *size) {
    const std::int64_t step = std::min(kReadBytes, *size - found.size);
    found.Add(AsText(reader.Read(found.size, step, "what its checksum covers")));
  }
  if (found.crc != *crc) throw Corrupt("{} is damaged: checksum mismatch", file.path());
}

}  // namespace lakesift
