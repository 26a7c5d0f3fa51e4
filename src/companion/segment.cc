#include "companion/segment.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "io/thread_pool.h"

namespace lakesift {
namespace {

using State = SegmentBody::State;

template <typename T>
std::span<std::uint8_t> BytesOf(Buffer<T>& values) {
  return {reinterpret_cast<std::uint8_t*>(values.data()), values.bytes()};
}

}  // namespace

Segment::Segment(SegmentHead head)
    : head_(std::move(head)), space_(head_), model_(head_), first_groups_{0}, offsets_{0} {
  for (const ListEntry& list : head_.lists) {
    first_groups_.push_back(group_count() +
                            static_cast<std::uint32_t>(ListLayout::GroupsOf(list.rows)));
    first_stray_list_ += list.centroid != head_.lists.back().centroid ? 1 : 0;
    offsets_.push_back(body_bytes() + head_.layout().BytesOf(list.rows));
  }
}

Segment::Segment(StoredHead stored, const File& file) : Segment(std::move(stored.head)) {
  id_ = file.id();
  file_ = file;
  ids_offset_ = stored.end;
  if (std::cmp_not_equal(ids_bytes() + body_bytes(), file.size() - ids_offset_) ||
      ids_bytes() / sizeof(LocalId) >= SegmentSlots::kAbsent) {
    throw Damaged("its lists do not fill it");
  }
  NumberGroups();
}

Segment::Segment(SegmentHead head, Buffer<LocalId> ids, Buffer<std::uint8_t> lists)
    : Segment(std::move(head)) {
  LAKESIFT_CHECK(ids.bytes() == ids_bytes() && lists.size() == body_bytes());
  id_ = CacheOwner::Unique();
  NumberGroups();
  head_.ids_crc = Crc32(BytesOf(ids));
  ParallelFor(head_.lists.size(), [&](std::size_t list) {
    head_.lists[list].crc = Crc32({lists.data() + offsets_[list], ListBytes(list)});
  });
  slots_ = std::make_shared<const SegmentSlots>(MapSlots(std::move(ids)));
  head_.sample = slots_->sample;
  body_ = std::make_shared<const SegmentBody>(std::move(lists));
}

// Its size follows the head's counts, so it waits until those have been checked.
void Segment::NumberGroups() {
  for (std::uint32_t list = 0; list < head_.lists.size(); ++list)
    group_lists_.resize(first_groups_[list + 1], list);
}

std::shared_ptr<const Segment> Segment::Open(const File& file, Context& context,
                                             std::size_t likely_dimension) {
  return Cache::Global().GetOrLoad<Segment>({file.id()}, context, [&] {
    return Segment(ReadSegmentHead(file, context, likely_dimension), file);
  });
}

std::shared_ptr<const Segment> Segment::Shifted(std::int64_t rows) const {
  return Cache::Global().GetOrLoad<Segment>({id_.With("shifted"), rows}, [&] {
    StoredHead stored{head_, ids_offset_};
    for (SegmentSource& source : stored.head.sources) source = source.Shifted(rows);
    return Segment(std::move(stored), file_.value());
  });
}

std::size_t Segment::bytes() const {
  return head_.bytes() + space_.bytes() + model_.bytes() +
         (first_groups_.size() + group_lists_.size()) * sizeof(std::uint32_t) +
         offsets_.size() * sizeof(std::size_t) + (file_ ? 0 : slots_->bytes() + body_->bytes());
}

SegmentSlots Segment::MapSlots(Buffer<LocalId> ids) const {
  // The map by id covers the whole span, so it is not made for a span that holds few rows.
  constexpr std::int64_t kMostIdsPerRow = 16;
  const std::int64_t span = head_.span().size();
  SegmentSlots map{std::move(ids)};
  if (span / kMostIdsPerRow <= head_.rows) map.slots = Buffer<std::uint32_t>(span);
  std::ranges::fill(map.slots, SegmentSlots::kAbsent);
  constexpr std::size_t kSampled = SegmentHead::kSampledIds;
  map.sample.resize(kSampled * head_.lists.size());
  for (std::size_t list = 0; list < head_.lists.size(); ++list) {
    const std::size_t first = first_groups_[list] * ListLayout::kGroupRows;
    for (std::size_t slot = first; slot < first + head_.lists[list].rows; ++slot) {
      const auto id = static_cast<std::uint32_t>(map.ids[slot]);
      if (id >= span) throw Damaged("a row is outside its sources");
      if (!map.slots.empty()) map.slots[id] = static_cast<std::uint32_t>(slot);
    }
    const std::size_t rows = head_.lists[list].rows;
    for (std::size_t i = 0; i < kSampled; ++i) {
      map.sample[list * kSampled + i] =
          rows > 0 ? map.ids[first + (2 * i + 1) * rows / (2 * kSampled)] : LocalId();
    }
  }
  return map;
}

SegmentSlots Segment::ReadSlots(Context& context) const {
  Buffer<LocalId> ids(ids_bytes() / sizeof(LocalId));
  file_.value().Open(context).ReadInto(ids_offset_, BytesOf(ids), "the ids");
  if (Crc32(BytesOf(ids)) != head_.ids_crc) throw Damaged("its ids do not match their checksum");
  return MapSlots(std::move(ids));
}

std::shared_ptr<const SegmentSlots> Segment::Slots(Context& context) const {
  if (!file_) return slots_;
  return Cache::Global().GetOrLoad<SegmentSlots>({id_}, context,
                                                 [&] { return ReadSlots(context); });
}

std::int64_t Segment::UnfetchedIdBytes() const {
  const ByteRange ids{ids_offset_, static_cast<std::int64_t>(ids_bytes())};
  return !is_remote() || Cache::Global().Find<SegmentSlots>({id_}) != nullptr ||
                 file_.value().HasFetched(ids)
             ? 0
             : ids.size;
}

void Segment::VerifyList(std::size_t list, ByteSpan bytes) const {
  if (Crc32(bytes) != head_.lists[list].crc)
    throw Damaged(fmt::format("list {} does not match its checksum", list));
}

void Segment::Verify(const File& file, Context& context) {
  constexpr std::size_t kBytesAtOnce = 8 << 20;
  const Segment segment(ReadSegmentHead(file, context), file);
  segment.ReadSlots(context);
  const std::vector<std::size_t>& offsets = segment.offsets_;
  const FileReader reader = file.Open(context);
  for (std::size_t first = 0, end = 1; end < offsets.size(); ++end) {
    const std::size_t size = offsets[end] - offsets[first];
    if (size < kBytesAtOnce && end + 1 < offsets.size()) continue;
    const Buffer<std::uint8_t> bytes =
        reader.Read(segment.ListOffset(first), static_cast<std::int64_t>(size), "a list");
    for (ByteSpan left = bytes; first < end; left = left.subspan(segment.ListBytes(first++)))
      segment.VerifyList(first, left.first(segment.ListBytes(first)));
  }
}

std::shared_ptr<const SegmentBody> Segment::Body(bool fits_cache) const {
  if (!file_ || !fits_cache) return body_;
  return Cache::Global().GetOrLoad<SegmentBody>({id_}, [&] {
    return SegmentBody{Buffer<std::uint8_t>(body_bytes()),
                       std::make_unique<std::atomic<State>[]>(head_.lists.size())};
  });
}

const std::uint8_t* Segment::FindList(std::uint32_t list, const SegmentBody* body,
                                      Pins& pins) const {
  if (body != nullptr) {
    const bool filled = body->states == nullptr ||
                        body->states[list].load(std::memory_order_acquire) == State::kFilled;
    return filled ? body->lists.data() + offsets_[list] : nullptr;
  }
  auto cached = Cache::Global().Find<Buffer<std::uint8_t>>({id_.With("lists"), list});
  return cached != nullptr ? pins.emplace_back(std::move(cached))->data() : nullptr;
}

std::vector<const std::uint8_t*> Segment::ReadLists(std::span<const std::uint32_t> lists,
                                                    const SegmentBody* body, Pins& pins,
                                                    Context& context) const {
  // A list that another thread is filling is read again, so that no thread ever waits.
  const auto filling = static_cast<State>(getpid());
  const auto claim = [&](std::uint32_t list) {
    if (body == nullptr) return false;
    State state = body->states[list].load(std::memory_order_relaxed);
    return state != State::kFilled && state != filling &&
           body->states[list].compare_exchange_strong(state, filling);
  };
  std::vector<Buffer<std::uint8_t>> own(lists.size());
  std::vector<FileReader::Piece> pieces(lists.size());
  std::vector<bool> claimed(lists.size());
  const auto release = [&](State state) {
    for (std::size_t i = 0; i < lists.size(); ++i) {
      if (claimed[i]) body->states[lists[i]].store(state, std::memory_order_release);
    }
  };
  try {
    for (std::size_t i = 0; i < lists.size(); ++i) {
      const std::size_t offset = offsets_[lists[i]];
      claimed[i] = claim(lists[i]);
      if (!claimed[i]) own[i] = Buffer<std::uint8_t>(ListBytes(lists[i]));
      pieces[i] = {ListOffset(lists[i]),
                   {claimed[i] ? body->lists.data() + offset : own[i].data(), ListBytes(lists[i])}};
    }
    const FileReader reader = file_.value().Open(context);
    if (is_remote()) reader.ReadPieces(pieces, "a list", Gaps::kSkip);
    ParallelFor(lists.size(), [&](std::size_t i) {
      if (!is_remote()) reader.ReadInto(pieces[i].offset, pieces[i].out, "a list");
      VerifyList(lists[i], pieces[i].out);
    });
  } catch (...) {
    release(State::kEmpty);
    throw;
  }
  release(State::kFilled);

  std::vector<const std::uint8_t*> found(lists.size());
  for (std::size_t i = 0; i < lists.size(); ++i) {
    if (!claimed[i]) {
      pins.push_back(
          body != nullptr
              ? std::make_shared<const Buffer<std::uint8_t>>(std::move(own[i]))
              : Cache::Global().Insert({id_.With("lists"), lists[i]}, std::move(own[i])));
    }
    found[i] = claimed[i] ? pieces[i].out.data() : pins.back()->data();
  }
  return found;
}

std::size_t Segment::SourceOf(RowId row) const {
  const auto source = std::ranges::upper_bound(head_.sources, row, {},
                                               [](const auto& entry) { return entry.range.end; });
  if (source == head_.sources.end() || !source->range.Contains(row))
    throw Damaged("a row is outside its sources");
  return static_cast<std::size_t>(source - head_.sources.begin());
}

Error Segment::Damaged(std::string_view how) const {
  return DamagedCompanion(file_ ? file_->path() : "a segment in the cache", how);
}

void Segment::WriteTo(OutputStream& out, Context& context) const {
  constexpr std::size_t kBytesAtOnce = 4 << 20;
  out.Write(EncodeSegmentHead(head_));
  out.Write({reinterpret_cast<const char*>(slots_->ids.data()), slots_->ids.bytes()});
  const std::string_view lists = AsText(body_->lists);
  for (std::size_t at = 0; at < lists.size(); at += kBytesAtOnce) {
    context.CheckCancelled();
    out.Write(lists.substr(at, kBytesAtOnce));
  }
}

}  // namespace lakesift
