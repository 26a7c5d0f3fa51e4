// Input: the kind of manifest | 0 and a whole file, or 1 and a block of records.
#include "format/manifest.h"
#include "format/source_files.h"
#include "harness.h"
#include "plain_avro.h"

namespace lakesift::fuzz {
namespace {

// A commit carries entries over, with their unknown fields, so what it writes must read back.
void Use(ByteReader input) {
  const auto kind = static_cast<ManifestKind>(Choose(input, kManifestKinds));
  const bool is_whole = Choose(input, 2) == 0;
  const std::string written =
      Rewrite(kind, is_whole ? std::string(AsText(input.rest())) : FileOfBlock(kind, input));
  MustSucceed(
      [&] { LAKESIFT_CHECK(FirstBlockOf(Rewrite(kind, written)) == FirstBlockOf(written)); });
  if (kind != ManifestKind::kIndex) return;
  for (const IndexEntry& entry : DecodeIndexManifest(AsBytes(written), "an index manifest")) {
    if (!entry.global_index || !entry.global_index->source_meta) continue;
    const std::string& sources = *entry.global_index->source_meta;
    for (const IndexedFile& file : DecodeSourceFiles(sources))
      LAKESIFT_CHECK(sources.find(file.name) != std::string::npos);
  }
}

std::string SampleFile(ManifestKind kind, const UnknownFields& unknown) {
  const RowStats stats{.null_counts = {1, std::nullopt}};
  if (kind == ManifestKind::kList) {
    return EncodeManifestList(
        {{{.file_name = "m", .partition_stats = stats, .max_row_id = 9, .unknown = unknown}}});
  }
  if (kind == ManifestKind::kManifest) {
    const DataFileMeta file{.file_name = "d",
                            .row_count = 9,
                            .value_stats = stats,
                            .extra_files = {"e"},
                            .external_path = "/d",
                            .first_row_id = 3,
                            .write_cols = {{"a", "b"}},
                            .unknown = unknown};
    return EncodeManifest({{{.file = file}, {.kind = EntryKind::kDelete, .file = file}}});
  }
  const GlobalIndexMeta index{.rows = {RowId{3}, RowId{9}},
                              .index_meta = "{}",
                              .source_meta = EncodeIndexSource(2),
                              .unknown = unknown};
  GlobalIndexMeta keyed = index;
  keyed.source_meta = std::string{"\0\0\0\1\0\0\0\5\0\0\0\1\0\1d\0\0\0\0\0\0\0\6", 23};
  return EncodeIndexManifest({{{.index_type = "bitmap", .file_name = "k", .global_index = keyed},
                               {.index_type = std::string(kDeletionVectorsType),
                                .file_name = "v",
                                .deletion_vectors = {{{"d", 1, 20, 2}}}},
                               {.index_type = "btree", .file_name = "b", .global_index = index}}});
}

std::vector<std::string> Seeds() {
  using namespace std::string_literals;  // NOLINT(google-build-using-namespace)
  const UnknownFields unknown = {
      {"flag", R"("boolean")", "\1"},
      {"map", R"({"type":"map","values":"float"})", "\2\2k1234\0"s},
      {"pair",
       R"({"type":"record","name":"p","fields":[)"
       R"({"name":"a","type":{"type":"fixed","name":"f","size":2}},{"name":"b","type":"f"},)"
       R"({"name":"c","type":{"type":"enum","name":"e","symbols":["X"]}}]})",
       "aabb\0"s}};
  std::vector<std::string> seeds;
  for (std::size_t number = 0; number < kManifestKinds; ++number) {
    const auto kind = static_cast<ManifestKind>(number);
    const std::string block = FirstBlockOf(SampleFile(kind, {}));
    seeds.push_back(Choice(number) + Choice(1) + block);
    seeds.push_back(Choice(number) + Choice(0) + SampleFile(kind, unknown));
    for (const char* codec : {"null", "snappy", "deflate"}) {
      seeds.push_back(Choice(number) + Choice(0) +
                      FileOfBlock(kind, {AsBytes(block), "a seed"}, codec));
    }
  }
  return seeds;
}

}  // namespace

const Target kAvro{"avro", 4096, Use, Seeds};

}  // namespace lakesift::fuzz
