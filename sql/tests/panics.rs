//! The functions that Python calls, compiled over a session that panics wherever a statement says.
//! A panic that escaped one of them would abort this program.

#[allow(dead_code)]
#[path = "../src/error.rs"]
mod error;
#[path = "../src/python/mod.rs"]
mod python;

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;
use std::{fmt, io};

use arrow::array::{ArrayRef, RecordBatch, UInt8Array};
use arrow::buffer::Buffer;
use arrow::ffi_stream::FFI_ArrowArrayStream;
use datafusion::common::{DataFusionError, Result};
use datafusion::prelude::{SessionConfig, SessionContext};

use crate::error::{Error, ErrorKind};

/// Panics when dropped, with a payload that does the same.
#[derive(Debug)]
struct BadDrop;

impl Drop for BadDrop {
    fn drop(&mut self) {
        std::panic::panic_any(Self);
    }
}

impl fmt::Display for BadDrop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an error")
    }
}

impl std::error::Error for BadDrop {}

struct Warehouse {
    panics_on_close: bool,
}

impl Warehouse {
    fn from_arguments(
        root: &str,
        _storage: Vec<(String, String)>,
        _catalog: Vec<(String, String)>,
    ) -> Result<Self> {
        Ok(Self { panics_on_close: root == "close" })
    }
}

fn connect(warehouse: Warehouse) -> Result<SessionContext> {
    let extension = Arc::new(warehouse.panics_on_close.then(|| BadDrop));
    Ok(SessionContext::new_with_config(SessionConfig::new().with_extension(extension)))
}

fn runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_time().build()
}

mod session {
    use datafusion::execution::SendableRecordBatchStream;
    use datafusion::physical_plan::stream::RecordBatchStreamAdapter;

    use super::*;

    pub async fn rows(_: &SessionContext, sql: &str) -> Result<SendableRecordBatchStream> {
        match sql {
            "payload" => std::panic::panic_any(BadDrop),
            "error" => Err(DataFusionError::External(Box::new(BadDrop))),
            "cancel" => {
                let _held = BadDrop;
                std::future::pending().await
            }
            _ => {
                let bytes = unsafe {
                    Buffer::from_custom_allocation(NonNull::from(&7), 1, Arc::new(BadDrop))
                };
                let column: ArrayRef = Arc::new(UInt8Array::new(bytes.into(), None));
                let batch = RecordBatch::try_from_iter([("x", column)])?;
                let schema = batch.schema();
                let batches = futures::stream::iter([Ok(batch)]);
                Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches)))
            }
        }
    }
}

type Handle = *mut c_void;

unsafe extern "C" {
    fn lakesift_sql_connect(
        root: *const c_char,
        storage: *const c_void,
        count: usize,
        out: &mut Handle,
    ) -> i32;
    fn lakesift_sql_close(connection: Handle);
    fn lakesift_sql_start(connection: Handle, sql: *const c_char, out: &mut Handle) -> i32;
    fn lakesift_sql_advance(query: Handle, out: &mut FFI_ArrowArrayStream, done: &mut bool) -> i32;
    fn lakesift_sql_finish(query: Handle);
    fn lakesift_sql_error() -> *const c_char;
}

/// Connects, advances one statement once, and frees both. Returns its status and its rows.
fn run(root: &CStr, sql: &CStr) -> (i32, FFI_ArrowArrayStream) {
    let (mut connection, mut query) = (null_mut(), null_mut());
    let (storage, mut rows): ([usize; 0], _) = ([], FFI_ArrowArrayStream::empty());
    unsafe {
        assert_eq!(
            lakesift_sql_connect(root.as_ptr(), storage.as_ptr().cast(), 0, &mut connection),
            0
        );
        assert_eq!(lakesift_sql_start(connection, sql.as_ptr(), &mut query), 0);
        let status = lakesift_sql_advance(query, &mut rows, &mut false);
        lakesift_sql_finish(query);
        lakesift_sql_close(connection);
        (status, rows)
    }
}

fn assert_reports_a_panic(sql: &CStr) {
    assert_eq!(run(c"", sql).0, ErrorKind::Internal as i32);
    let message = unsafe { CStr::from_ptr(lakesift_sql_error()) }.to_string_lossy();
    assert!(message.contains("the statement panicked"), "{message}");
}

#[test]
fn dropping_the_payload_of_a_panic() {
    assert_reports_a_panic(c"payload");
}

#[test]
fn dropping_an_error() {
    assert_reports_a_panic(c"error");
}

#[test]
fn cancelling_a_query() {
    let (status, rows) = run(c"", c"cancel");
    assert!(status == 0 && rows.release().is_none());
}

#[test]
fn closing_a_connection() {
    assert_eq!(run(c"close", c"payload").0, ErrorKind::Internal as i32);
}

#[test]
fn releasing_a_result() {
    let (status, mut rows) = run(c"", c"rows");
    assert_eq!(status, 0);
    unsafe { rows.release().unwrap()(&mut rows) };
    assert!(rows.release().is_none());
}
