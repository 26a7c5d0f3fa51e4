#include "ingest/input.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "ingest/numbered_columns.h"
#include "ingest/user_file.h"

namespace lakesift::ingest {
namespace {

using std::string_view_literals::operator""sv;

constexpr std::int64_t kMagicBytes = 16;  // The longest signature, which is SQLite's.

void RefuseOtherFormats(const std::string& path, std::string_view head) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 8> kFormats = {{
      {"PK\3\4", "a zip archive, such as .xlsx or .npz"},
      {"\xD0\xCF\x11\xE0", "an Excel workbook"},
      {"\x89HDF", "an HDF5 file"},
      {"\x80\4\x95", "a Python pickle"},
      {"\x80\5\x95", "a Python pickle"},
      {"SQLite format 3\0"sv, "an SQLite database"},
      {"Obj\1", "an Avro file"},
      {"\xFD\x37zXZ", "compressed with xz"},
  }};
  for (const auto& [magic, format] : kFormats) {
    if (head.starts_with(magic)) {
      throw InvalidArgument("{} is {}; save it as Parquet, Arrow, CSV, JSON Lines or .npy", path,
                            format);
    }
  }
}

Input OpenByFormat(const std::string& path, const ImportOptions& options, Context& context) {
  const std::string head = ReadHead(path, kMagicBytes);
  const std::string lower_path = AsciiLower(path);
  if (head.empty()) throw InvalidArgument("{} is empty", path);
  if (lower_path.ends_with(".fvecs")) return OpenFvecs(path);
  if (head.starts_with("PAR1\x15")) return OpenParquet(path);
  if (head.starts_with("ARROW1\0\0"sv)) return OpenArrowFile(path);
  if (head.starts_with("\xFF\xFF\xFF\xFF")) return OpenArrowStream(path);
  if (head.starts_with("\x93NUMPY")) return OpenNpy(path);
  RefuseOtherFormats(path, head);
  if (lower_path.ends_with(".parquet")) return OpenParquet(path);
  if (lower_path.ends_with(".npy")) return OpenNpy(path);
  return OpenText(path, options, context);
}

}  // namespace

std::int64_t RowsPerBatch(std::int64_t bytes_per_row) {
  return std::clamp<std::int64_t>(kBatchBytes / std::max<std::int64_t>(bytes_per_row, 1), 1,
                                  kBatchRows);
}

Input OpenInput(const std::string& path, const ImportOptions& options, Context& context) {
  return JoinNumberedColumns(OpenByFormat(path, options, context), options, context);
}

}  // namespace lakesift::ingest
