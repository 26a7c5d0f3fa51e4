//! What `python/lakesift_sql/_library.py` calls, and nothing else should.
//!
//! A call returns 0, or the number of an error's kind and leaves its text for
//! `lakesift_sql_error`. Pointers are valid and texts are UTF-8, as that module sees to.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{RecordBatchIterator, RecordBatchReader};
use arrow::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use datafusion::common::{Result, internal_err};
use datafusion::datasource::MemTable;
use datafusion::prelude::SessionContext;
use futures::future::BoxFuture;
use futures::{FutureExt, TryStreamExt};
use tokio::runtime::Runtime;

use crate::{Error, Warehouse};

/// How long Python waits before it can handle a signal.
const PATIENCE: Duration = Duration::from_millis(50);

struct Connection {
    context: SessionContext,
    runtime: Runtime,
}

struct Query {
    rows: BoxFuture<'static, Result<FFI_ArrowArrayStream>>,
    runtime: tokio::runtime::Handle,
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

fn guard(call: impl FnOnce() -> Result<()>) -> i32 {
    let outcome = catch_unwind(AssertUnwindSafe(call));
    let Err(error) = outcome.unwrap_or_else(|_| internal_err!("the statement panicked")) else {
        return 0;
    };
    let Error { kind, message } = Error::cause_of(&error);
    LAST_ERROR.set(CString::new(message.replace('\0', "\\0")).unwrap_or_default());
    kind as i32
}

unsafe fn text(pointer: *const c_char) -> String {
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}

#[unsafe(no_mangle)]
extern "C" fn lakesift_sql_error() -> *const c_char {
    LAST_ERROR.with_borrow(|message| message.as_ptr())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lakesift_sql_connect(
    warehouse: *const c_char,
    storage: *const [*const c_char; 2],
    storage_count: usize,
    out: *mut *mut Connection,
) -> i32 {
    guard(|| unsafe {
        let storage = std::slice::from_raw_parts(storage, storage_count).iter();
        let storage = storage.map(|&[key, value]| (text(key), text(value))).collect();
        let context = crate::connect(Warehouse::new(&text(warehouse), storage)?)?;
        out.write(Box::into_raw(Box::new(Connection { context, runtime: crate::runtime()? })));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn lakesift_sql_close(_connection: Box<Connection>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn lakesift_sql_register(
    connection: &Connection,
    name: *const c_char,
    rows: *mut FFI_ArrowArrayStream,
) -> i32 {
    guard(|| {
        let (name, rows) = unsafe { (text(name), RecordBatchStreamReader::from_raw(rows)?) };
        let table = MemTable::try_new(rows.schema(), vec![rows.collect::<Result<_, _>>()?])?;
        connection.context.deregister_table(&name)?;
        connection.context.register_table(&name, Arc::new(table)).map(drop)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lakesift_sql_start(connection: &Connection, sql: *const c_char) -> Box<Query> {
    let (context, sql) = (connection.context.clone(), unsafe { text(sql) });
    let rows = async move {
        let stream = crate::session::rows(&context, &sql).await?;
        let schema = stream.schema();
        let batches: Vec<_> = stream.try_collect().await?;
        let rows = RecordBatchIterator::new(batches.into_iter().map(Ok), schema);
        Ok(FFI_ArrowArrayStream::new(Box::new(rows)))
    };
    Box::new(Query { rows: rows.boxed(), runtime: connection.runtime.handle().clone() })
}

/// Runs the query for a while. When it has finished, fills `out` and sets `done`.
#[unsafe(no_mangle)]
unsafe extern "C" fn lakesift_sql_advance(
    query: &mut Query,
    out: *mut FFI_ArrowArrayStream,
    done: &mut bool,
) -> i32 {
    guard(|| {
        let rows = async { tokio::time::timeout(PATIENCE, &mut query.rows).await };
        if let Ok(rows) = query.runtime.block_on(rows) {
            unsafe { out.write(rows?) };
            *done = true;
        }
        Ok(())
    })
}

/// Cancels the query if it is still running.
#[unsafe(no_mangle)]
extern "C" fn lakesift_sql_finish(_query: Box<Query>) {}
