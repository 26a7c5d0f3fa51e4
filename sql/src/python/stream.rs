//! A result as an Arrow C stream. Unlike those of arrow's own export, its callbacks catch panics.

use std::ffi::{c_char, c_int};
use std::vec;

use arrow::array::{Array, RecordBatch, StructArray};
use arrow::datatypes::SchemaRef;
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow::ffi_stream::FFI_ArrowArrayStream as Stream;
use datafusion::common::Result;

use super::boundary::{catch, last_error, status_of};
use crate::{Error, ErrorKind};

/// A stream reports failure by an errno value.
const EINVAL: c_int = 22;

struct Rows {
    schema: SchemaRef,
    batches: vec::IntoIter<RecordBatch>,
}

pub fn export(schema: SchemaRef, batches: Vec<RecordBatch>) -> Stream {
    let rows = Box::into_raw(Box::new(Rows { schema, batches: batches.into_iter() })).cast();
    // SAFETY: the callbacks read the private data as `Rows`, which only `release` frees.
    unsafe {
        Stream::new_unchecked(
            Some(get_schema),
            Some(get_next),
            Some(get_last_error),
            Some(release),
            rows,
        )
    }
}

unsafe fn fill<T>(stream: *mut Stream, out: *mut T, make: fn(&mut Rows) -> Result<T>) -> c_int {
    let status = status_of(|| unsafe {
        out.write(make(&mut *(*stream).private_data().cast())?);
        Ok(())
    });
    if status == 0 { 0 } else { EINVAL }
}

unsafe extern "C" fn get_schema(stream: *mut Stream, out: *mut FFI_ArrowSchema) -> c_int {
    let schema = |rows: &mut Rows| {
        FFI_ArrowSchema::try_from(rows.schema.as_ref()).map_err(|error| {
            Error { kind: ErrorKind::Unsupported, message: error.to_string() }.into()
        })
    };
    unsafe { fill(stream, out, schema) }
}

unsafe extern "C" fn get_next(stream: *mut Stream, out: *mut FFI_ArrowArray) -> c_int {
    let next = |rows: &mut Rows| {
        let array = rows.batches.next().map(|batch| StructArray::from(batch).into_data());
        Ok(array.as_ref().map_or_else(FFI_ArrowArray::empty, FFI_ArrowArray::new))
    };
    unsafe { fill(stream, out, next) }
}

extern "C" fn get_last_error(_stream: *mut Stream) -> *const c_char {
    last_error()
}

unsafe extern "C" fn release(stream: *mut Stream) {
    catch(|| unsafe {
        (*stream).set_release(None);
        drop(Box::from_raw((*stream).private_data().cast::<Rows>()));
    });
}
