// GloVe and word2vec text: on each line a word, then its vector's numbers after spaces. word2vec
// starts with a line that has the number of words and their vectors' length.
#pragma once

#include <memory>
#include <string_view>

#include "ingest/record.h"
#include "ingest/text_stream.h"

namespace lakesift::ingest {

inline constexpr const char* kWordColumn = "word";

bool StartsWithWordVectors(std::string_view text);

// Gives kWordColumn and kBareVectorColumn.
std::unique_ptr<RecordReader> MakeWordVectorReader(TextStream& text);

}  // namespace lakesift::ingest
