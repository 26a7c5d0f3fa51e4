#include "distributed/wire.h"

#include "base/errors.h"

// Layout: magic (u32) | version (u32) | the value | CRC-32 of all that (u32).

namespace lakesift {
namespace {

constexpr std::uint32_t kMagic = 0x5446534C;

ByteReader OpenMessage(std::string_view message, std::uint32_t expected) {
  ByteReader in(AsBytes(message), "a lakesift task or pickle");
  if (in.ReadLe<std::uint32_t>("the magic") != kMagic) throw in.Corrupt("unknown magic");
  if (const auto version = in.ReadLe<std::uint32_t>("the version"); version != expected) {
    throw Unsupported(
        "a task or pickle has format {}, but this lakesift reads format {}; every process needs "
        "the same release",
        version, expected);
  }
  const ByteReader value = in.ReadSlice(in.remaining() - sizeof(std::uint32_t), "the value");
  const std::uint32_t crc = Crc32(AsBytes(message).first(in.position()));
  if (in.ReadLe<std::uint32_t>("the checksum") != crc) throw in.Corrupt("checksum mismatch");
  return value;
}

}  // namespace

WireWriter::WireWriter(std::uint32_t version) {
  Put(kMagic);
  Put(version);
}

std::string WireWriter::Finish() && {
  Put(Crc32(AsBytes(out_)));
  return std::move(out_);
}

void WireWriter::Put(std::string_view text) {
  AppendVarint(out_, text.size());
  Append(text);
}

// With room for what follows, since a string that grows to fit exactly is copied at the next byte.
void WireWriter::Append(std::string_view bytes) {
  constexpr std::size_t kRoom = 4096;
  if (bytes.size() > out_.capacity()) out_.reserve(out_.size() + bytes.size() + kRoom);
  out_ += bytes;
}

void WireWriter::Put(const RowSet& rows) { rows.AppendRoaring64(out_, RowId{0}); }

void WireWriter::Put(const std::map<std::string, std::string>& entries) {
  AppendVarint(out_, entries.size());
  for (const auto& [key, value] : entries) {
    Put(key);
    Put(value);
  }
}

WireReader::WireReader(std::string_view message, std::uint32_t version)
    : in_(OpenMessage(message, version)) {}

void WireReader::Finish() const {
  if (!in_.done()) throw in_.Corrupt("{} bytes are left over", in_.remaining());
}

void WireReader::Get(RowSet& rows) {
  rows = RowSet::ReadRoaring64(in_, {RowId{0}, RowId{kRowIdLimit}});
}

void WireReader::Get(std::map<std::string, std::string>& entries) {
  for (std::size_t left = GetCount(); left > 0; --left) {
    std::string key;
    Get(key);
    Get(entries[key]);
  }
}

std::size_t WireReader::GetChoice(std::size_t choices) {
  const auto choice = in_.ReadLe<std::uint8_t>("a choice");
  if (choice >= choices) throw in_.Corrupt("a choice is not one of the {} known", choices);
  return choice;
}

std::size_t WireReader::GetCount() {
  const std::uint64_t count = in_.ReadVarint("a count");
  if (count > in_.remaining()) throw in_.Corrupt("a count exceeds the bytes that are left");
  return count;
}

}  // namespace lakesift
