#include "text/text_archive.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/byte_reader.h"
#include "base/byte_writer.h"

namespace lakesift {
namespace {

constexpr std::string_view kMagic = "PFTIDX01";
constexpr std::uint32_t kFormatVersion = 1;
constexpr std::int64_t kPreambleBytes = 16;  // The magic, the version and the header's length.
constexpr std::string_view kIndexMember = "meta.json";
// It lists the files that a Tantivy writer may remove, and a reader needs none.
constexpr std::string_view kManagedMember = ".managed.json";

// Returns the length of the JSON header that follows.
std::uint32_t ReadPreamble(std::string_view start, std::string_view path) {
  if (!start.starts_with(kMagic) || std::ssize(start) < kPreambleBytes)
    throw Corrupt("{} is damaged: it does not start as a full-text index does", path);
  ByteReader in(AsBytes(start.substr(kMagic.size())), path);
  if (const auto version = in.ReadBe<std::uint32_t>("its version"); version != kFormatVersion)
    throw Unsupported("{}: lakesift does not know full-text format version {}", path, version);
  return in.ReadBe<std::uint32_t>("its header's length");
}

std::string OptionValue(const Json& value) {
  if (value.is_array())
    return fmt::to_string(fmt::join(value.get<std::vector<std::string>>(), ";"));
  return value.is_string() ? value.get<std::string>() : value.dump();
}

// The header spells the option "ngram.min-gram" as "ngram_min_gram".
std::string OptionKey(std::string key) {
  std::ranges::replace(key, '_', '-');
  if (key.starts_with("ngram-") || key.starts_with("jieba-")) key[key.find('-')] = '.';
  return key;
}

TextHeader ParseMetadata(const Json& metadata, std::string_view path) {
  TextHeader header{.documents = RequiredCount(metadata, "document_count", INT32_MAX, path),
                    .tantivy_version = metadata.at("tantivy_version").get<std::string>()};
  const Json& config = metadata.at("config");
  for (const Json* object : {&config, &config.at("tokenizer")}) {
    for (const auto& [key, value] : object->items()) {
      if (!value.is_object()) header.options.values.emplace(OptionKey(key), OptionValue(value));
    }
  }
  return header;
}

// Tantivy ends each file of a segment with JSON that has its CRC-32, that JSON's length, and 1337.
void VerifyChecksum(const TextArchive::Member& member, std::string_view path) {
  const auto damaged = [&](std::string_view how) {
    return Corrupt("{} is damaged: its part {} {}", path, member.name, how);
  };
  constexpr std::size_t kTailBytes = 8;
  constexpr std::uint32_t kFooterMagic = 1337;
  std::string_view body = member.content;
  if (body.size() < kTailBytes) throw damaged("has no footer");
  ByteReader tail(AsBytes(body.substr(body.size() - kTailBytes)), path);
  body.remove_suffix(kTailBytes);
  const auto footer_bytes = tail.ReadLe<std::uint32_t>("a footer's length");
  if (tail.ReadLe<std::uint32_t>("a footer's magic") != kFooterMagic || footer_bytes > body.size())
    throw damaged("has no footer");
  const std::int64_t expected =
      ReadJson(body.substr(body.size() - footer_bytes), path,
               [&](const Json& footer) { return RequiredCount(footer, "crc", UINT32_MAX, path); });
  body.remove_suffix(footer_bytes);
  if (Crc32(AsBytes(body)) != expected) throw damaged("fails its checksum");
}

// meta.json has no checksum, but must agree with the header.
Json ParseIndex(std::string_view text, std::int64_t documents, std::string_view path) {
  return ReadJson(text, path, [&](Json index) {
    std::int64_t in_segments = 0;
    for (const Json& segment : index.at("segments").get_ref<const Json::array_t&>())
      in_segments += RequiredCount(segment, "max_doc", INT32_MAX, path);
    if (in_segments != documents) {
      throw Corrupt("{} is damaged: its header counts {} rows, and its segments {}", path,
                    documents, in_segments);
    }
    return index;
  });
}

void ReadMembers(const Json& listed, std::string_view body, TextArchive& archive) {
  const std::string& path = archive.path;
  std::int64_t unclaimed = std::ssize(body);  // So that no header has it verified over and over.
  for (const Json& entry : listed) {
    const std::int64_t offset = RequiredCount(entry, "offset", std::ssize(body), path);
    const std::int64_t length = RequiredCount(entry, "length", std::ssize(body) - offset, path);
    unclaimed -= length;
    if (unclaimed < 0) throw Corrupt("{} is damaged: its parts overlap", path);
    TextArchive::Member member{entry.at("name").get<std::string>(), body.substr(offset, length)};
    if (member.name == kIndexMember) {
      archive.index = ParseIndex(member.content, archive.header.documents, path);
    } else if (member.name != kManagedMember) {
      VerifyChecksum(member, path);
      archive.segment_files.push_back(std::move(member));
    }
  }
  if (archive.index.is_null()) throw Corrupt("{} is damaged: it has no {}", path, kIndexMember);
}

}  // namespace

TextHeader TextHeader::Read(const File& file, Context& context) {
  constexpr std::int64_t kUsualHeaderBytes = 8192;
  const FileReader reader = file.Open(context).ReadAhead(0, kUsualHeaderBytes);
  const std::uint32_t length =
      ReadPreamble(AsText(reader.Read(0, kPreambleBytes, "its preamble")), file.path());
  return ReadJson(
      AsText(reader.Read(kPreambleBytes, length, "its header")), file.path(),
      [&](const Json& header) { return ParseMetadata(header.at("metadata"), file.path()); });
}

TextArchive TextArchive::Parse(Buffer<std::uint8_t> file, std::string path) {
  TextArchive archive{.path = std::move(path), .file = std::move(file)};
  std::string_view rest = AsText(archive.file);
  const std::uint32_t length = ReadPreamble(rest, archive.path);
  rest.remove_prefix(kPreambleBytes);
  if (length > rest.size()) throw Corrupt("{} is damaged: it ends in its header", archive.path);
  ReadJson(rest.substr(0, length), archive.path, [&](const Json& header) {
    archive.metadata = header.at("metadata");
    archive.header = ParseMetadata(archive.metadata, archive.path);
    ReadMembers(header.at("files"), rest.substr(length), archive);
  });
  return archive;
}

std::shared_ptr<const TextArchive> TextArchive::Load(const File& file, Context& context) {
  return Cache::Global().GetOrLoad<TextArchive>(
      {file.id()}, context, [&] { return Parse(file.ReadAll(context), file.path()); });
}

std::string TextArchive::Head(const Json& metadata, const std::vector<Member>& members) {
  Json files = Json::array();
  std::size_t offset = 0;
  for (const auto& [name, content] : members) {
    files.push_back({{"name", name}, {"offset", offset}, {"length", content.size()}});
    offset += content.size();
  }
  const std::string header = Json{{"metadata", metadata}, {"files", std::move(files)}}.dump();
  std::string head(kMagic);
  AppendBe(head, kFormatVersion);
  AppendBe(head, static_cast<std::uint32_t>(header.size()));
  return head + header;
}

}  // namespace lakesift
