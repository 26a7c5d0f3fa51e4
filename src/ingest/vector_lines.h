// Text files of bare vectors: one to a line, one to a pair of brackets, or a printed matrix.
#pragma once

#include <memory>
#include <string_view>

#include "ingest/record.h"
#include "ingest/text_stream.h"

namespace lakesift::ingest {

bool StartsWithVector(std::string_view text);

std::unique_ptr<RecordReader> MakeVectorReader(TextStream& text);

}  // namespace lakesift::ingest
