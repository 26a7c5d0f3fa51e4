// Ray is driven from Python, so a Python process schedules the tasks for the command.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

#include "lakesift/executor.h"

namespace lakesift::cli {

// Starts the PythonCommand for lakesift._ray_bridge. Over a socket go numbers (i64) and texts (a
// number, then that many bytes):
//   from it, once:       slots
//   to it, each round:   the number of tasks, then the members of each RemoteTask in order
//   from it, each task:  its number, its reply
// In the place of either message it may send -1, an ErrorKind and a text.
class RayBridge : public Executor {
 public:
  // `control` can stop the wait for the cluster.
  explicit RayBridge(std::optional<std::int64_t> concurrency, Control control = {});
  RayBridge(const RayBridge&) = delete;
  RayBridge& operator=(const RayBridge&) = delete;
  // Cancels the tasks that still run.
  ~RayBridge() override;

  ExecutorSettings Settings() override;
  void Run(std::span<const RemoteTask> tasks, const OnReply& on_reply,
           const Control& control) override;

 private:
  void Send(std::string_view bytes) const;
  void Receive(char* out, std::size_t size, const Control& control) const;
  std::int64_t ReceiveNumber(const Control& control) const;
  std::string ReceiveText(const Control& control) const;
  // Throws if the bridge sends an error instead.
  std::int64_t ReceiveStart(const Control& control) const;

  std::string python_;
  Control control_;
  int socket_ = -1;
  pid_t child_ = -1;
  std::optional<std::int64_t> slots_;
  bool in_round_ = false;
};

}  // namespace lakesift::cli
