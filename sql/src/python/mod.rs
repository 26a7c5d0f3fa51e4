//! What `python/lakesift_sql/_library.py` calls, and nothing else should.
//!
//! A call returns 0, or the number of an error's kind and leaves its text for
//! `lakesift_sql_error`. That module passes only valid pointers and UTF-8. Every function does all
//! its work, drops included, inside `status_of` or `catch`.

pub mod boundary;
mod stream;

use std::ffi::{CStr, c_char};
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatchReader;
use arrow::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use datafusion::common::Result;
use datafusion::datasource::MemTable;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::prelude::SessionContext;
use futures::future::BoxFuture;
use futures::{FutureExt, TryStreamExt};
use tokio::runtime::Runtime;

use self::boundary::{catch, last_error, status_of};
use crate::Warehouse;

/// How often a running query returns to Python, which bounds how long Ctrl-C goes unnoticed.
const SIGNAL_CHECK_INTERVAL: Duration = Duration::from_millis(50);

pub struct Connection {
    context: SessionContext,
    runtime: Runtime,
}

pub struct Query {
    rows: BoxFuture<'static, Result<FFI_ArrowArrayStream>>,
    runtime: tokio::runtime::Handle,
}

impl Query {
    pub fn new<Batches>(
        connection: &Connection,
        start: impl FnOnce(SessionContext) -> Batches,
    ) -> Box<Self>
    where
        Batches: Future<Output = Result<SendableRecordBatchStream>> + Send + 'static,
    {
        let batches = start(connection.context.clone());
        let rows = async move {
            let batches = batches.await?;
            Ok(stream::export(batches.schema(), batches.try_collect().await?))
        };
        Box::new(Self { rows: rows.boxed(), runtime: connection.runtime.handle().clone() })
    }
}

pub unsafe fn text(pointer: *const c_char) -> String {
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}

#[unsafe(no_mangle)]
extern "C" fn lakesift_sql_error() -> *const c_char {
    last_error()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lakesift_sql_connect(
    warehouse: *const c_char,
    storage: *const [*const c_char; 2],
    storage_count: usize,
    out: *mut *mut Connection,
) -> i32 {
    unsafe {
        lakesift_sql_connect_with_catalog(warehouse, storage, storage_count, [].as_ptr(), 0, out)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lakesift_sql_connect_with_catalog(
    warehouse: *const c_char,
    storage: *const [*const c_char; 2],
    storage_count: usize,
    catalog: *const [*const c_char; 2],
    catalog_count: usize,
    out: *mut *mut Connection,
) -> i32 {
    status_of(|| unsafe {
        let pairs = |items: *const [*const c_char; 2], count| {
            let items = std::slice::from_raw_parts(items, count).iter();
            items.map(|&[key, value]| (text(key), text(value))).collect()
        };
        let (storage, catalog) = (pairs(storage, storage_count), pairs(catalog, catalog_count));
        let context =
            crate::connect(Warehouse::from_arguments(&text(warehouse), storage, catalog)?)?;
        out.write(Box::into_raw(Box::new(Connection { context, runtime: crate::runtime()? })));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn lakesift_sql_close(connection: Box<Connection>) {
    catch(|| drop(connection));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lakesift_sql_register(
    connection: &Connection,
    name: *const c_char,
    rows: *mut FFI_ArrowArrayStream,
) -> i32 {
    status_of(|| {
        let (name, rows) = unsafe { (text(name), RecordBatchStreamReader::from_raw(rows)?) };
        let table = MemTable::try_new(rows.schema(), vec![rows.collect::<Result<_, _>>()?])?;
        connection.context.deregister_table(&name)?;
        connection.context.register_table(&name, Arc::new(table)).map(drop)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn lakesift_sql_start(
    connection: &Connection,
    sql: *const c_char,
    out: *mut *mut Query,
) -> i32 {
    status_of(|| {
        let sql = unsafe { text(sql) };
        let query =
            Query::new(
                connection,
                |context| async move { crate::session::rows(&context, &sql).await },
            );
        unsafe { out.write(Box::into_raw(query)) };
        Ok(())
    })
}

/// Runs the query for a while. When it has finished, fills `out` and sets `done`.
#[unsafe(no_mangle)]
unsafe extern "C" fn lakesift_sql_advance(
    query: &mut Query,
    out: *mut FFI_ArrowArrayStream,
    done: &mut bool,
) -> i32 {
    status_of(|| {
        let rows = async { tokio::time::timeout(SIGNAL_CHECK_INTERVAL, &mut query.rows).await };
        if let Ok(rows) = query.runtime.block_on(rows) {
            unsafe { out.write(rows?) };
            *done = true;
        }
        Ok(())
    })
}

/// Cancels the query if it is still running.
#[unsafe(no_mangle)]
extern "C" fn lakesift_sql_finish(query: Box<Query>) {
    catch(|| drop(query));
}
