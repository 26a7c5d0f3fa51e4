#include "vector/ivf_summary.h"

#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "base/errors.h"

namespace lakesift {
namespace {

// Its value has these numbers, separated by spaces: the metric's code, the dimension, the number of
// lists, the preamble's size and the centroids' hash.
constexpr const char* kSummaryKey = "lakesift.summary";

std::optional<VindexDescription> ParseSummary(std::string_view kind, std::string_view index_meta) {
  static const std::map<std::string_view, VindexMagic> kWrittenKinds = {
      {"ivf-flat", VindexMagic::kFlat}, {"ivf-sq", VindexMagic::kSq}, {"ivf-rq", VindexMagic::kRq}};
  const auto meta = nlohmann::json::parse(index_meta, nullptr, /*allow_exceptions=*/false);
  const auto text = meta.find(kSummaryKey);
  const auto magic = kWrittenKinds.find(kind);
  if (text == meta.end() || !text->is_string() || magic == kWrittenKinds.end()) return std::nullopt;
  std::istringstream in(text->get<std::string>());
  in.imbue(std::locale::classic());
  std::uint32_t metric_code = 0;
  std::int32_t dimension = 0;
  std::int32_t lists = 0;
  IvfHeadSummary head;
  in >> metric_code >> dimension >> lists >> head.preamble_bytes >> head.centroids_hash;
  if (!in || dimension < 1 || dimension > kMaxStoredDimension) return std::nullopt;
  head.lists = lists;
  head.centroid_bytes = head.lists * dimension * std::int64_t{sizeof(float)};
  for (const Metric metric : {Metric::kL2, Metric::kInnerProduct, Metric::kCosine}) {
    if (MetricCode(metric) == metric_code)
      return {{{magic->second, true, metric, static_cast<std::size_t>(dimension)}, head}};
  }
  return std::nullopt;
}

}  // namespace

IvfHeadSummary IvfHeadSummary::Of(std::int64_t preamble_bytes, VectorRows centroids) {
  const ByteSpan bytes(reinterpret_cast<const std::uint8_t*>(centroids.values),
                       centroids.count * centroids.dimension * sizeof(float));
  return {preamble_bytes, std::ssize(bytes), static_cast<std::int64_t>(centroids.count),
          Hash(bytes)};
}

std::uint64_t IvfHeadSummary::Hash(ByteSpan centroids) {
  return CacheOwner().With(AsText(centroids)).low;
}

bool IvfHeadSummary::Fits(std::int64_t file_size) const {
  return preamble_bytes >= kIvfHeaderBytes && preamble_bytes <= file_size && centroid_bytes > 0 &&
         centroid_bytes <= file_size - preamble_bytes && lists > 0 &&
         lists <= (file_size - centroids().end()) / kIvfTableEntryBytes;
}

std::string WithSummary(std::string_view index_meta, Metric metric, std::size_t dimension,
                        const IvfHeadSummary& head) {
  auto meta = nlohmann::json::parse(index_meta);
  meta[kSummaryKey] = fmt::format("{} {} {} {} {}", MetricCode(metric), dimension, head.lists,
                                  head.preamble_bytes, head.centroids_hash);
  return meta.dump();
}

VindexDescription DescribeVindexFile(const File& file, std::string_view kind,
                                     std::string_view index_meta, Context& context) {
  return *Cache::Global().GetOrLoad<VindexDescription>({file.id()}, [&] {
    VindexDescription description = ParseSummary(kind, index_meta).value_or(VindexDescription());
    if (!description.head || !file.is_remote())
      description.header = ReadVindexHeader(file, context);
    return description;
  });
}

}  // namespace lakesift
