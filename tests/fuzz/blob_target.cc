// Input: the manifest's row count | a blob file.
#include "base/byte_writer.h"
#include "format/blob_file.h"
#include "harness.h"
#include "memory_files.h"

namespace lakesift::fuzz {
namespace {

std::string WrittenPath() {
  static const std::string kPath = PutFile("written.blob", "").path();
  return kPath;
}

BlobFileWriter StartFile() {
  const Location location = Locate(WrittenPath());
  return BlobFileWriter(location.file_system->Create(location.path));
}

// The file that the writer makes of what the reader finds.
std::string Rewritten(const FileReader& file, std::int64_t rows) {
  const BlobIndex index(file, rows);
  BlobFileWriter writer = StartFile();
  for (std::int64_t row = 0; row < rows; ++row) {
    if (index.StateAt(row) == BlobState::kNull) {
      writer.AddNull();
    } else if (index.StateAt(row) == BlobState::kUnchanged) {
      writer.AddUnchanged();
    } else {
      const auto [offset, size] = index.PayloadAt(row);
      LAKESIFT_CHECK(size >= 0 && offset + size <= file.size());
      Buffer<std::uint8_t> payload(size);
      const FileReader::Piece piece{offset, payload};
      ReadBlobPayloads(file, {&piece, 1});
      IsBlobDescriptor(AsText(payload));
      writer.AddValue(AsText(payload));
    }
  }
  writer.Close();
  return GetFile(WrittenPath());
}

void Use(ByteReader input) {
  // As manifests allow.
  constexpr std::int64_t kMostRows = std::int64_t{1} << 36;
  const std::int64_t rows = input.ReadLe<std::int64_t>("the rows") & (kMostRows - 1);
  Context context;
  const FileReader file = PutFile("data.blob", AsText(input.rest())).Open(context);
  VerifyBlobFile(file, rows);
  MustSucceed([&] {
    const std::string once = Rewritten(file, rows);
    LAKESIFT_CHECK(std::ssize(once) <= file.size());
    LAKESIFT_CHECK(Rewritten(PutFile("again.blob", once).Open(context), rows) == once);
  });
}

std::vector<std::string> Seeds() {
  const std::string descriptor = std::string("\2CSEDBOLB\1\0\0\0u", 14) + std::string(16, '\0');
  std::vector<std::string> seeds;
  for (const int rounds : {1, 3, 40}) {
    BlobFileWriter writer = StartFile();
    for (int round = 0; round < rounds; ++round) {
      writer.AddValue(std::string(5 * round, 'x'));
      writer.AddNull();
      writer.AddUnchanged();
    }
    writer.AddValue(descriptor);
    writer.Close();
    AppendLe(seeds.emplace_back(), writer.row_count());
    seeds.back() += GetFile(WrittenPath());
  }
  return seeds;
}

}  // namespace

const Target kBlob{"blob", 9000, Use, Seeds};

}  // namespace lakesift::fuzz
