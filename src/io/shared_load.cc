#include "io/shared_load.h"

#include <optional>

#include "io/remote_wait.h"
#include "lakesift/error.h"

namespace lakesift {

SharedLoad::Value SharedLoad::Await(const Result& result, Context& context) {
  constexpr std::chrono::milliseconds kPollInterval{5};
  if (!HasEnded(result)) {
    std::optional<RemoteWait> wait;
    if (RemoteWait::HasBeenUsed()) wait.emplace();
    while (result.wait_for(kPollInterval) != std::future_status::ready) context.CheckCancelled();
  }
  try {
    return result.get();
  } catch (const std::future_error&) {
    return nullptr;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) return nullptr;
    throw Error(error.kind(), error.what());
  }
}

}  // namespace lakesift
