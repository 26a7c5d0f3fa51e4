#include "api/c_stream.h"

#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include "types/arrow_types.h"

namespace lakesift::c {
namespace {

// An Arrow stream reports a failure as an errno value, which has to carry the error's kind.
struct ErrnoOfKind {
  lakesift_error_kind kind;
  int number;
};

constexpr std::array<ErrnoOfKind, 9> kErrnos = {{{LAKESIFT_ERROR_INVALID_ARGUMENT, EINVAL},
                                                 {LAKESIFT_ERROR_NOT_FOUND, ENOENT},
                                                 {LAKESIFT_ERROR_CORRUPT, EBADMSG},
                                                 {LAKESIFT_ERROR_UNSUPPORTED, ENOTSUP},
                                                 {LAKESIFT_ERROR_CONFLICT, EBUSY},
                                                 {LAKESIFT_ERROR_IO, EIO},
                                                 {LAKESIFT_ERROR_CANCELLED, ECANCELED},
                                                 {LAKESIFT_ERROR_OUT_OF_MEMORY, ENOMEM},
                                                 {LAKESIFT_ERROR_INTERNAL, ENOTRECOVERABLE}}};

struct Stream {
  static Stream& Of(ArrowArrayStream* stream) {
    return *static_cast<Stream*>(stream->private_data);
  }

  // A stream that has failed keeps failing, so that it cannot seem to end early.
  template <typename Body>
  int Run(const Body& body) noexcept {
    if (!error) error.reset(Guard(body));
    return error ? std::ranges::find(kErrnos, error->kind, &ErrnoOfKind::kind)->number : 0;
  }

  std::shared_ptr<arrow::RecordBatchReader> reader;
  std::unique_ptr<lakesift_error, decltype(&lakesift_error_free)> error{nullptr,
                                                                        &lakesift_error_free};
};

int GetSchema(ArrowArrayStream* self, ArrowSchema* out) {
  Stream& stream = Stream::Of(self);
  return stream.Run([&] { *out = ExportSchema(*stream.reader->schema()); });
}

int GetNext(ArrowArrayStream* self, ArrowArray* out) {
  Stream& stream = Stream::Of(self);
  return stream.Run([&] {
    if (const auto batch = ReadBatch(*stream.reader)) {
      ThrowIfFailed(arrow::ExportRecordBatch(*batch, out), ErrorKind::kUnsupported, "the rows");
    } else {
      *out = {};
    }
  });
}

const char* GetLastError(ArrowArrayStream* self) {
  const Stream& stream = Stream::Of(self);
  return stream.error ? stream.error->message.c_str() : nullptr;
}

void Release(ArrowArrayStream* self) {
  delete &Stream::Of(self);
  self->release = nullptr;
}

}  // namespace

ArrowSchema ExportSchema(const arrow::Schema& schema) {
  ArrowSchema out{};
  ThrowIfFailed(arrow::ExportSchema(schema, &out), ErrorKind::kUnsupported, "the schema");
  return out;
}

ArrowArrayStream ExportStream(std::shared_ptr<arrow::RecordBatchReader> reader) {
  return {GetSchema, GetNext, GetLastError, Release, new Stream{std::move(reader)}};
}

// NOLINTNEXTLINE(readability-identifier-naming): c_api.h names it.
extern "C" lakesift_error* lakesift_stream_next(ArrowArrayStream* stream, ArrowArray* out) {
  lakesift_error* failure = nullptr;
  lakesift_error* misuse = Guard([&] {
    if (Required(stream, "stream")->release == nullptr) {
      throw InvalidArgument("the stream was released");
    }
    const int number = stream->get_next(stream, Required(out, "out"));
    if (number == 0) return;
    const auto* code = std::ranges::find(kErrnos, number, &ErrnoOfKind::number);
    const char* message = stream->get_last_error(stream);
    failure = new lakesift_error{code != kErrnos.end() ? code->kind : LAKESIFT_ERROR_IO,
                                 message != nullptr ? message : "the stream failed"};
  });
  return misuse != nullptr ? misuse : failure;
}

}  // namespace lakesift::c
