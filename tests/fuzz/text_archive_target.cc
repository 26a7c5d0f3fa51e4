// Input: a full-text index file.
#include <algorithm>

#include "base/byte_writer.h"
#include "harness.h"
#include "memory_files.h"
#include "text/text_archive.h"

namespace lakesift::fuzz {
namespace {

std::string Joined(const Json& metadata, const std::vector<TextArchive::Member>& members) {
  std::string file = TextArchive::Head(metadata, members);
  for (const TextArchive::Member& member : members) file += member.content;
  return file;
}

TextArchive Parsed(const File& file, Context& context) {
  return TextArchive::Parse(file.ReadAll(context), file.path());
}

void Use(ByteReader input) {
  Context context;
  const File file = PutFile("full-text.index", AsText(input.rest()));
  const TextHeader header = TextHeader::Read(file, context);
  const TextArchive archive = Parsed(file, context);
  LAKESIFT_CHECK(archive.header.options == header.options);
  LAKESIFT_CHECK(archive.header.documents == header.documents);
  // A search lists the members anew, as here.
  MustSucceed([&] {
    const std::string index = archive.index.dump();
    std::vector<TextArchive::Member> members = archive.segment_files;
    members.push_back({"meta.json", index});
    const TextArchive again =
        Parsed(PutFile("again.index", Joined(archive.metadata, members)), context);
    LAKESIFT_CHECK(std::ranges::equal(again.segment_files, archive.segment_files, {},
                                      &TextArchive::Member::content,
                                      &TextArchive::Member::content));
  });
}

// With Tantivy's footer.
std::string SegmentFile(std::string body) {
  const std::string footer = Json{{"crc", Crc32(AsBytes(body))}}.dump();
  body += footer;
  AppendLe(body, static_cast<std::uint32_t>(footer.size()));
  AppendLe(body, std::uint32_t{1337});
  return body;
}

std::vector<std::string> Seeds() {
  Json metadata = Json::parse(R"({
    "config": {"row_id_field": "row_id", "text_fields": ["text"],
               "tokenizer": {"tokenizer": "ngram", "ngram_min_gram": 2, "stem": true,
                             "stop_words": ["a", "b"]}},
    "document_count": 0, "tantivy_version": "tantivy v0.26.1, index_format v7"})");
  const std::string empty = Joined(metadata, {{"meta.json", R"({"segments": []})"}});
  metadata["document_count"] = 5;
  return {empty,
          Joined(metadata, {{".managed.json", R"(["a.idx", "b.term"])"},
                            {"a.idx", SegmentFile("postings")},
                            {"b.term", SegmentFile("")},
                            {"meta.json", R"({"segments": [{"max_doc": 2}, {"max_doc": 3}]})"}})};
}

}  // namespace

const Target kTextArchive{"text_archive", 4000, Use, Seeds};

}  // namespace lakesift::fuzz
