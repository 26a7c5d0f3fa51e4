//! Turns errors and panics into statuses. A panic that left a C function would end the process.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use datafusion::common::{Result, internal_datafusion_err};

use crate::{Error, ErrorKind};

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// `None` if `call` panics, also in dropping what it owns.
pub fn catch<T>(call: impl FnOnce() -> T) -> Option<T> {
    let outcome = catch_unwind(AssertUnwindSafe(call));
    // Dropping the payload may panic too. That second payload is leaked, which ends the chain.
    outcome
        .map_err(|payload| {
            catch_unwind(AssertUnwindSafe(|| drop(payload))).map_err(std::mem::forget)
        })
        .ok()
}

/// 0 if `call` succeeds. Otherwise the number of the error's kind, with its text in [`last_error`].
pub fn status_of(call: impl FnOnce() -> Result<()>) -> i32 {
    // Printing or dropping an error runs foreign code, so that is caught as well.
    catch(|| call().map_or_else(|error| record(Error::cause_of(&error)), |()| 0))
        .or_else(|| {
            catch(|| record(Error::cause_of(&internal_datafusion_err!("the statement panicked"))))
        })
        .unwrap_or(ErrorKind::Internal as i32)
}

fn record(Error { kind, message }: Error) -> i32 {
    LAST_ERROR.set(CString::new(message.replace('\0', "\\0")).unwrap_or_default());
    kind as i32
}

/// Valid until this thread's next failure.
pub fn last_error() -> *const c_char {
    // A thread that is exiting may already have dropped its message.
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}
