#include "progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <indicators/progress_bar.hpp>
#include <sstream>

#include "terminal.h"

namespace lakesift::cli {
namespace {

// Redraws are limited to this rate, so that a slow terminal does not slow the work.
constexpr auto kDrawInterval = std::chrono::milliseconds(100);
// With the percentage, these fit a terminal of 80 columns.
constexpr std::size_t kStageWidth = 36;
constexpr std::size_t kBarWidth = 30;
constexpr const char* kClearLine = "\r\033[K";

// Drawn off screen, since indicators pads its line to the width of standard output's terminal.
std::string Bar(std::int64_t done, std::int64_t total) {
  namespace option = indicators::option;
  std::ostringstream out;
  indicators::ProgressBar bar(option::BarWidth(kBarWidth), option::ShowPercentage(true),
                              option::Stream(out));
  bar.set_progress(static_cast<std::size_t>(
      100 * std::clamp(static_cast<double>(done) / static_cast<double>(total), 0.0, 1.0)));
  const std::string line = out.str();
  return line.substr(0, line.find('%') + 1);
}

}  // namespace

ProgressDisplay::ProgressDisplay() : enabled_(isatty(STDERR_FILENO) != 0) {}

ProgressDisplay::~ProgressDisplay() { Clear(); }

void ProgressDisplay::Clear() {
  if (!stage_.empty()) std::fputs(kClearLine, stderr);
  stage_.clear();
}

void ProgressDisplay::Show(const Notice& notice) {
  Clear();
  PrintError(
      fmt::format("{}{}", notice.level == Notice::Level::kWarning ? "warning: " : "", notice.text));
}

void ProgressDisplay::Show(const Progress& progress) {
  const auto now = std::chrono::steady_clock::now();
  if (!enabled_ || (progress.stage == stage_ && now < next_draw_)) return;
  stage_ = progress.stage;
  next_draw_ = now + kDrawInterval;
  const std::string line = fmt::format(
      "{}{} {}", kClearLine, CutToWidth(Printable(stage_), kStageWidth),
      progress.total > 0 ? Bar(progress.done, progress.total) : std::to_string(progress.done));
  std::fputs(line.c_str(), stderr);
}

}  // namespace lakesift::cli
