//! Keeps the core's calls, which may wait for a disk or the network, off the runtime's workers.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use datafusion::common::{DataFusionError, Result};
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::task;

use super::Stop;

/// Runs `call` on a thread for blocking work. Dropping the future sets `stop`.
pub async fn blocking<T: Send + 'static>(
    stop: Stop,
    call: impl FnOnce(&Stop) -> Result<T> + Send + 'static,
) -> Result<T> {
    struct StopOnDrop(Option<Stop>);
    impl Drop for StopOnDrop {
        fn drop(&mut self) {
            self.0.iter().for_each(Stop::request);
        }
    }
    let mut guard = StopOnDrop(Some(stop.clone()));
    let finished = task::spawn_blocking(move || call(&stop)).await;
    guard.0.take();
    finished.map_err(|error| DataFusionError::ExecutionJoin(Box::new(error)))?
}

/// For DataFusion's planning hooks, which cannot await. A worker first hands its other tasks to
/// another thread. Any other thread, such as one in `block_on`, just makes the call.
pub fn block_in_place<T>(call: impl Fn() -> T) -> T {
    let in_task_of_pool = task::try_id().is_some()
        && Handle::try_current()
            .is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread);
    if !in_task_of_pool {
        return call();
    }
    // In a `LocalSet`, which cannot be detected, tokio refuses by a panic before it makes the call.
    let mut was_called = false;
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        task::block_in_place(|| {
            was_called = true;
            call()
        })
    }));
    outcome.unwrap_or_else(|panic| if was_called { resume_unwind(panic) } else { call() })
}
