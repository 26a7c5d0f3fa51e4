//! The call by which Python starts a statement that has parameters. `python` gives the rules.

use std::ffi::c_char;

use arrow::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use datafusion::common::ScalarValue;

use crate::python::boundary::status_of;
use crate::python::{Connection, Query, text};
use crate::session::rows_with_params;

/// `params` has one row, with a column for each.
#[unsafe(no_mangle)]
unsafe extern "C" fn lakesift_sql_start_with_params(
    connection: &Connection,
    sql: *const c_char,
    params: *mut FFI_ArrowArrayStream,
    out: *mut *mut Query,
) -> i32 {
    status_of(|| {
        let (sql, row) = unsafe { (text(sql), RecordBatchStreamReader::from_raw(params)?) };
        let mut params = Vec::new();
        for batch in row {
            for column in batch?.columns() {
                params.push(ScalarValue::try_from_array(column, 0)?);
            }
        }
        let query = Query::new(connection, |context| async move {
            rows_with_params(&context, &sql, params).await
        });
        unsafe { out.write(Box::into_raw(query)) };
        Ok(())
    })
}
