#include "companion/segment_join.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <numeric>
#include <string>
#include <utility>

#include "companion/code_kernels.h"
#include "io/thread_pool.h"
#include "vector/selection.h"

namespace lakesift {
namespace {

constexpr std::size_t kGroupRows = ListLayout::kGroupRows;
// A list joins one of its centroid's whose rows are at least this share as far out, in squared
// distance. One that is farther out stays a shell of its own, as it would in a build.
constexpr float kLeastShellRatio = 1.0F / 2;

struct InputList {
  const JoinPart* part = nullptr;
  const ListEntry* entry = nullptr;
  const std::uint8_t* bytes = nullptr;
  // For each row that stays: its position in the list, and its id in the joined segment.
  std::vector<std::pair<std::uint32_t, LocalId>> rows;
};

struct Shell {
  float square = 0;  // That of its first list.
  std::vector<const InputList*> inputs;
};

struct Centroid {
  float scale = 0;
  std::span<const std::int8_t> bytes;
  std::vector<Shell> shells;
};

// The statistics of the lists' rows together.
ListStats Pool(std::span<const InputList* const> lists) {
  const auto mean = [&](const auto& value) {
    double sum = 0;
    double rows = 0;
    for (const InputList* list : lists) {
      sum += static_cast<double>(list->rows.size()) * value(list->entry->stats);
      rows += static_cast<double>(list->rows.size());
    }
    return static_cast<float>(sum / std::max(rows, 1.0));
  };
  using Stats = const ListStats&;
  ListStats pooled{.own_mean = mean([](Stats s) { return s.own_mean; }),
                   .along_mean = mean([](Stats s) { return s.along_mean; }),
                   .across_square = mean([](Stats s) { return s.across_square; })};
  const auto own = [&](Stats s) { return double{s.own_mean} - pooled.own_mean; };
  const auto along = [&](Stats s) { return double{s.along_mean} - pooled.along_mean; };
  pooled.own_variance = mean([&](Stats s) { return s.own_variance + own(s) * own(s); });
  pooled.along_variance = mean([&](Stats s) { return s.along_variance + along(s) * along(s); });
  pooled.covariance = mean([&](Stats s) { return s.covariance + own(s) * along(s); });
  return pooled;
}

std::size_t CountRows(std::span<const InputList* const> lists) {
  std::size_t rows = 0;
  for (const InputList* list : lists) rows += list->rows.size();
  return rows;
}

void FindStayingRows(InputList& list, RowRange joined_span) {
  const Segment& segment = *list.part->segment;
  const ListLayout layout = segment.head().layout();
  const std::uint8_t* const records = list.bytes + layout.RecordsAt(list.entry->rows);
  for (std::uint32_t i = 0; i < list.entry->rows; ++i) {
    LocalId id{};
    std::memcpy(&id, records + i * layout.record_bytes() + offsetof(RowRecord, id), sizeof(id));
    const RowId row = segment.head().span().At(id);
    const std::size_t source = segment.SourceOf(row);
    if (const std::optional<RowRange>& now = list.part->ranges[source]) {
      const RowId moved = now->begin + (row - segment.head().sources[source].range.begin);
      list.rows.emplace_back(i, joined_span.LocalIdOf(moved));
    }
  }
}

void WriteList(std::span<const InputList* const> inputs, ListLayout layout, std::uint8_t* out,
               LocalId* ids) {
  const std::size_t count = CountRows(inputs);
  std::uint8_t* const records = out + layout.RecordsAt(count);
  std::fill(records + count * layout.record_bytes(), out + layout.BytesOf(count), 0);
  const auto group_of = [&](auto* list, std::size_t row) {
    return list + row / kGroupRows * layout.group_bytes();
  };
  std::size_t slot = 0;
  for (const InputList* input : inputs) {
    const std::uint8_t* const old_records = input->bytes + layout.RecordsAt(input->entry->rows);
    for (const auto& [row, id] : input->rows) {
      CopyBetweenGroups(group_of(input->bytes, row), row % kGroupRows, layout.width,
                        group_of(out, slot), slot % kGroupRows);
      std::uint8_t* const record = records + slot * layout.record_bytes();
      std::copy_n(old_records + row * layout.record_bytes(), layout.record_bytes(), record);
      std::memcpy(record + offsetof(RowRecord, id), &id, sizeof(id));
      ids[slot++] = id;
    }
  }
  const std::vector<std::uint8_t> no_signs(layout.width / 8);
  for (; slot % kGroupRows != 0; ++slot) {
    PlaceInGroup(no_signs.data(), layout.width, kExcluded, 0, slot % kGroupRows,
                 group_of(out, slot));
    ids[slot] = static_cast<LocalId>(SegmentSlots::kAbsent);
  }
}

class Joiner {
 public:
  Joiner(std::span<const JoinPart> parts, Context& context)
      : head_(parts[0].segment->head()), bodies_(parts.size()) {
    head_.sources = JoinedSources(parts);
    for (std::size_t i = 0; i < parts.size(); ++i) Read(parts[i], bodies_[i], context);
    ParallelFor(inputs_.size(), [&](std::size_t i) {
      context.CheckCancelled();
      FindStayingRows(inputs_[i], head_.span());
    });
    for (const InputList& list : inputs_) Place(list, list.part == parts.data());
  }

  Segment Assemble() && {
    head_.centroids.clear();
    head_.centroid_scales.clear();
    head_.lists.clear();
    head_.rows = 0;
    for (Centroid& centroid : centroids_) AddLists(centroid);
    origin_.shells.push_back(uncoded_);
    AddLists(origin_);

    const ListLayout layout = head_.layout();
    std::vector<std::size_t> offsets = {0};
    std::vector<std::size_t> slots = {0};
    for (const ListEntry& list : head_.lists) {
      offsets.push_back(offsets.back() + layout.BytesOf(list.rows));
      slots.push_back(slots.back() + ListLayout::GroupsOf(list.rows) * kGroupRows);
    }
    Buffer<std::uint8_t> body(offsets.back());
    Buffer<LocalId> ids(slots.back());
    ParallelFor(outputs_.size(), [&](std::size_t i) {
      WriteList(outputs_[i]->inputs, layout, body.data() + offsets[i], ids.data() + slots[i]);
    });
    return {std::move(head_), std::move(ids), std::move(body)};
  }

 private:
  void Read(const JoinPart& part, SegmentBody& body, Context& context) {
    const std::vector<ListEntry>& lists = part.segment->head().lists;
    body = {Buffer<std::uint8_t>(part.segment->body_bytes()),
            std::make_unique<std::atomic<SegmentBody::State>[]>(lists.size())};
    std::vector<std::uint32_t> all(lists.size());
    std::iota(all.begin(), all.end(), 0);
    Segment::Pins unused;
    const auto bytes = part.segment->ReadLists(all, &body, unused, context);
    for (const std::uint32_t list : all) inputs_.push_back({&part, &lists[list], bytes[list]});
  }

  Centroid& CentroidOf(const InputList& list) {
    const SegmentHead& head = list.part->segment->head();
    const std::size_t number = list.entry->centroid;
    const std::size_t width = head.layout().width;
    const Centroid centroid{head.centroid_scales[number],
                            std::span(head.centroids).subspan(number * width, width)};
    if (number + 1 == head.centroid_scales.size()) {
      if (origin_.bytes.empty()) origin_ = centroid;
      return origin_;
    }
    const auto [found, is_new] = places_.try_emplace(
        {centroid.scale, {centroid.bytes.begin(), centroid.bytes.end()}}, centroids_.size());
    if (is_new) centroids_.push_back(centroid);
    return centroids_[found->second];
  }

  void Place(const InputList& list, bool keeps_shell) {
    std::vector<Shell>& shells = CentroidOf(list).shells;
    if (list.entry == &list.part->segment->head().lists.back())
      return uncoded_.inputs.push_back(&list);
    if (list.rows.empty()) return;
    const float square = list.entry->stats.mean_square();
    const auto inner =
        std::ranges::lower_bound(shells, kLeastShellRatio * square, {}, &Shell::square);
    if (!keeps_shell && inner != shells.end()) return inner->inputs.push_back(&list);
    shells.insert(std::ranges::upper_bound(shells, square, {}, &Shell::square), {square, {&list}});
  }

  void AddLists(const Centroid& centroid) {
    if (centroid.shells.empty()) return;
    for (const Shell& shell : centroid.shells) {
      head_.lists.push_back({.centroid = static_cast<std::uint32_t>(head_.centroid_scales.size()),
                             .rows = static_cast<std::uint32_t>(CountRows(shell.inputs)),
                             .stats = Pool(shell.inputs)});
      head_.rows += head_.lists.back().rows;
      outputs_.push_back(&shell);
    }
    head_.centroid_scales.push_back(centroid.scale);
    head_.centroids.insert(head_.centroids.end(), centroid.bytes.begin(), centroid.bytes.end());
  }

  SegmentHead head_;
  std::vector<SegmentBody> bodies_;
  std::vector<InputList> inputs_;
  std::vector<Centroid> centroids_;                                           // Without the origin.
  std::map<std::pair<float, std::vector<std::int8_t>>, std::size_t> places_;  // In `centroids_`.
  Centroid origin_;
  Shell uncoded_;
  std::vector<const Shell*> outputs_;  // By list.
};

}  // namespace

bool HaveSameSpace(const SegmentHead& a, const SegmentHead& b) {
  return a.metric == b.metric && a.mean == b.mean && a.scale == b.scale &&
         a.typical_norm == b.typical_norm;
}

std::vector<SegmentSource> JoinedSources(std::span<const JoinPart> parts) {
  std::vector<SegmentSource> sources;
  for (const auto& [segment, ranges] : parts) {
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      if (const std::optional<RowRange>& range = ranges[i])
        sources.emplace_back(segment->head().sources[i]).range = *range;
    }
  }
  std::ranges::sort(sources, {}, &SegmentSource::range);
  return sources;
}

Segment JoinSegments(std::span<const JoinPart> parts, Context& context) {
  return Joiner(parts, context).Assemble();
}

}  // namespace lakesift
