#include "ingest/text_stream.h"

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/interfaces.h>
#include <arrow/util/compression.h>

#include <algorithm>

#include "base/errors.h"
#include "ingest/bad_value.h"
#include "ingest/user_file.h"

namespace lakesift::ingest {
namespace {

// Read and decoded at once. A file's format is detected from its first piece.
constexpr std::int64_t kPieceBytes = 1 << 18;
constexpr std::int64_t kMagicBytes = 10;  // The longest signature, which is bzip2's.
// Keeps an unclosed quote or bracket from pulling the rest of the file into memory.
constexpr std::int64_t kMaxRowBytes = 64 << 20;

arrow::Compression::type CompressionOf(std::string_view head) {
  if (head.starts_with("\x1F\x8B")) return arrow::Compression::GZIP;
  if (head.starts_with("\x28\xB5\x2F\xFD")) return arrow::Compression::ZSTD;
  // After bzip2's letters comes the mark of a block, or that of the end if there is none.
  if (head.starts_with("BZh") && (head.ends_with("1AY&SY") || head.ends_with("\x17rE8P\x90"))) {
    return arrow::Compression::BZ2;
  }
  return arrow::Compression::UNCOMPRESSED;
}

}  // namespace

TextStream::TextStream(const TextFile& file)
    : name_(file.path), file_(OpenUserFile(name_)), bytes_(file_), encoding_(file.encoding) {
  const auto compression = CompressionOf(Check(file_->Read(kMagicBytes), name_)->ToString());
  Check(file_->Seek(0), name_);
  if (compression != arrow::Compression::UNCOMPRESSED) {
    codec_ = Check(arrow::util::Codec::Create(compression), name_);
    bytes_ = Check(arrow::io::CompressedInputStream::Make(codec_.get(), file_), name_);
  }
}

TextStream::TextStream(std::string name, std::string_view text)
    : name_(std::move(name)), text_(text) {}

TextStream::~TextStream() = default;

bool TextStream::Refill() {
  text_.clear();
  at_ = 0;
  while (text_.empty() && bytes_ != nullptr) {
    const auto piece = Check(bytes_->Read(kPieceBytes), name_);
    if (piece->size() == 0) bytes_ = nullptr;
    undecoded_ += std::string_view(*piece);
    try {
      if (!decoder_) decoder_.emplace(undecoded_, encoding_);
      decoder_->Decode(undecoded_, bytes_ == nullptr, text_);
    } catch (const BadValue& bad) {
      throw FailAt(
          line_ + std::max(std::ranges::count(text_, '\n'), std::ranges::count(text_, '\r')),
          bad.what());
    }
  }
  return !text_.empty();
}

void TextStream::SkipLine() {
  while (Peek() != kEnd && !IsLineEnd(Peek())) ++at_;
  if (Get() == '\r') Skip('\n');
}

void TextStream::AppendUntil(const CharSet& stops, std::string& out) {
  while (Peek() != kEnd) {
    const std::string_view rest = std::string_view(text_).substr(at_);
    const auto stop = std::ranges::find_if(rest, [&](char c) { return stops.Has(c); });
    out.append(rest.begin(), stop);
    at_ += stop - rest.begin();
    CheckRowSize(out.size());
    if (stop != rest.end()) return;
  }
}

void TextStream::CheckRowSize(std::size_t bytes) const {
  if (bytes > kMaxRowBytes) {
    throw Fail("a row is larger than the limit of 64 MiB; is a quote or a bracket left open?");
  }
}

std::string_view TextStream::Upcoming() {
  Peek();
  return std::string_view(text_).substr(at_);
}

std::int64_t TextStream::bytes_read() const { return Check(file_->Tell(), name_); }

std::int64_t TextStream::size() const { return Check(file_->GetSize(), name_); }

Error TextStream::FailAt(std::int64_t line, std::string_view reason) const {
  return InvalidArgument("{}, line {}: {}", name_, line, reason);
}

}  // namespace lakesift::ingest
