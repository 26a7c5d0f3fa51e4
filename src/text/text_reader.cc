#include "text/text_reader.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/ascii.h"
#include "base/byte_writer.h"
#include "base/errors.h"

namespace lakesift {
namespace {

constexpr std::int64_t kFirstRawId = std::int64_t{1} << 32;
// None of these cuts a run of ASCII letters and digits.
constexpr std::array<std::string_view, 4> kWordTokenizers = {"default", "simple", "whitespace",
                                                             "raw"};

}  // namespace

void TextRows::Remove(std::span<const TextHit> hits) {
  RowSet from_file;
  RowSet from_raw;
  for (const TextHit& hit : hits) (hit.is_raw ? from_raw : from_file).Add({&hit.row, 1});
  of_file -= from_file;
  raw -= from_raw;
}

void TextRows::KeepBelow(RowId end) {
  of_file = of_file.Within(of_file.Bounds().Intersect({{0}, end}));
  // Raw rows may lie too far apart for one range of a RowSet.
  RowSet kept;
  for (const RowRange run : raw.Ranges()) kept.Add(run.Intersect({{0}, end}));
  raw = std::move(kept);
}

std::string TextRows::Encode() const {
  // A 64-bit Roaring bitmap is a count, and so many buckets. The two sets share no bucket.
  std::string buckets;
  std::uint64_t count = 0;
  const auto append = [&](const RowSet& rows, RowId origin) {
    std::string bitmap;
    rows.AppendRoaring64(bitmap, origin);
    count += ByteReader(AsBytes(bitmap), "a filter").ReadLe<std::uint64_t>("its count");
    buckets.append(bitmap, sizeof count);
  };
  append(of_file, file_origin);
  append(raw, {-kFirstRawId});
  std::string filter;
  AppendLe(filter, count);
  return filter + buckets;
}

std::int64_t RawDocumentId(RowId row) {
  if (row.value >= kRowIdLimit - kFirstRawId)
    throw Unsupported("row id {} is too large to be searched by text without an index", row.value);
  return kFirstRawId + row.value;
}

std::string MatchQuery(std::string_view text) {
  return fmt::format(R"({{"match":{{"query":{}}}}})", Json(ToLibraryText(text)).dump());
}

// The file that the library reads. Only its header and its meta.json are bytes of its own.
struct TextReader::JoinedFile {
  explicit JoinedFile(std::vector<Archive> all) : archives(std::move(all)) {
    Json joined = archives.front()->index;
    Json& segments = joined["segments"] = Json::array();
    std::vector<TextArchive::Member> members;
    for (const Archive& archive : archives) {
      for (const Json& segment : archive->index["segments"]) segments.push_back(segment);
      members.insert(members.end(), archive->segment_files.begin(), archive->segment_files.end());
    }
    index = joined.dump();
    members.push_back({"meta.json", index});
    head = TextArchive::Head(archives.front()->metadata, members);
    Append(head);
    for (const TextArchive::Member& member : members) Append(member.content);
  }

  void Append(std::string_view piece) {
    pieces.push_back(piece);
    ends.push_back((ends.empty() ? 0 : ends.back()) + piece.size());
  }

  // The library never reads across two members.
  static int ReadAt(void* context, std::uint64_t offset, std::uint8_t* out, std::size_t size) {
    const auto& file = *static_cast<const JoinedFile*>(context);
    const auto end = std::ranges::upper_bound(file.ends, offset);
    if (end == file.ends.end() || size > *end - offset) return -1;
    const std::string_view piece = file.pieces[end - file.ends.begin()];
    std::memcpy(out, piece.data() + piece.size() - (*end - offset), size);
    return 0;
  }

  std::vector<Archive> archives;
  std::string head;
  std::string index;
  std::vector<std::string_view> pieces;
  std::vector<std::uint64_t> ends;  // Of each piece, in the file.
};

TextReader::TextReader(Archive file, RowRange range, std::vector<Archive> raw)
    : library_(&TextLibrary::Get()), range_(range), reader_(nullptr, library_->reader_free) {
  if (file != nullptr) {
    if (file->header.documents > range.size() || range.size() > kFirstRawId) {
      throw Corrupt("{} is damaged: it holds {} rows, for a range of {}", file->path,
                    file->header.documents, range.size());
    }
    raw.insert(raw.begin(), std::move(file));
  }
  std::size_t segments = 0;
  for (const Archive& archive : raw) {
    documents_ += archive->header.documents;
    segments += archive->index["segments"].size();
  }
  const OptionMap& options = raw.front()->header.options.values;
  const auto tokenizer = options.find("tokenizer");
  may_skip_blocks_ = segments == 1 && tokenizer != options.end() &&
                     std::ranges::count(kWordTokenizers, tokenizer->second) > 0;
  joined_ = std::make_shared<JoinedFile>(std::move(raw));
  reader_.reset(library_->reader_open({joined_.get(), JoinedFile::ReadAt}));
  if (reader_ == nullptr || library_->reader_prewarm(reader_.get()) != 0) Fail();
}

std::size_t TextReader::bytes() const {
  // It keeps the dictionaries, and up to so many bytes of blocks that it has read.
  constexpr std::size_t kMostBlockBytes = 16 << 20;
  constexpr std::size_t kBytesPerFile = 4096;
  std::size_t kept = 0;
  std::size_t postings = 0;
  for (const Archive& archive : joined_->archives) {
    for (const auto& [name, content] : archive->segment_files) {
      kept += kBytesPerFile + (name.ends_with(".term") ? content.size() : 0);
      postings += name.ends_with(".idx") ? content.size() : 0;
    }
  }
  return kept + std::min(postings, kMostBlockBytes);
}

bool TextReader::MaySearchUnfiltered(std::string_view text) const {
  const auto may_part_words = [](char c) { return !IsLetter(c) && !IsDigit(c); };
  return may_skip_blocks_ && std::ranges::count_if(text, may_part_words) <= 1;
}

std::vector<TextHit> TextReader::Search(const std::string& query, std::size_t limit,
                                        std::string_view filter) const {
  std::vector<std::int64_t> ids(limit);
  std::vector<float> scores(limit);
  std::size_t count = 0;
  const int status = filter.empty()
                         ? library_->reader_search(reader_.get(), query.c_str(), limit, ids.data(),
                                                   scores.data(), limit, &count)
                         : library_->reader_search_with_roaring_filter(
                               reader_.get(), query.c_str(), limit, filter.data(), filter.size(),
                               ids.data(), scores.data(), limit, &count);
  if (status != 0) Fail();
  std::vector<TextHit> found(count);
  for (std::size_t i = 0; i < count; ++i) {
    const bool is_raw = ids[i] >= kFirstRawId;
    if (ids[i] < 0 || (!is_raw && ids[i] >= range_.size()) || !std::isfinite(scores[i])) {
      throw Corrupt("{} is damaged: it gives row {} of {}, with a score of {}",
                    joined_->archives.front()->path, ids[i], range_.size(), scores[i]);
    }
    found[i] = {is_raw ? RowId{ids[i] - kFirstRawId} : range_.begin + ids[i], scores[i], is_raw};
  }
  return found;
}

void TextReader::Fail() const {
  const std::string reason = library_->LastError();
  const std::string& path = joined_->archives.front()->path;
  if (reason.find("Tantivy index version") != std::string::npos) {
    throw Unsupported(
        "{} was written by another version of Tantivy ({}): install the paimon-ftindex that wrote "
        "it, or drop the index and build it again",
        path, reason);
  }
  throw Corrupt("{} is damaged: {}", path, reason);
}

}  // namespace lakesift
