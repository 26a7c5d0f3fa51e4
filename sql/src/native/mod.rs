//! Safe wrappers of the core's C interface. A call on a table may wait for I/O, so it belongs
//! inside [`blocking`] or [`block_in_place`].
//!
//! The unsafe blocks rest on the contract of `c_api.h`: arguments are not retained, handles can be
//! shared between threads, and a call that succeeds has filled its `out`.

mod arguments;
mod bindings;
mod search;
mod threads;

use std::cmp::Ordering;
use std::ffi::CStr;
use std::ptr::{from_ref, null, null_mut};
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, RecordBatch, RecordBatchOptions, StringArray, StructArray, make_array,
};
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi, from_ffi_and_data_type};
use arrow::ffi_stream::FFI_ArrowArrayStream;
use datafusion::common::{Result, ScalarValue, internal_err};

pub use self::arguments::{Parameter, Predicate, Rows, Stop};
use self::arguments::{c_string, with_c_parameters, with_c_strings};
use self::bindings::{self as c, Handle, List, Status};
use self::search::CSearch;
pub use self::search::{Effort, Queries, QueryFilters, Route, RouteKind, Search};
pub use self::threads::{block_in_place, blocking};
use crate::error::{Error, ErrorKind};

fn check(status: Status) -> Result<()> {
    if status.is_null() {
        return Ok(());
    }
    unsafe {
        let kind = ErrorKind::from_number(c::lakesift_error_get_kind(status));
        let message = CStr::from_ptr(c::lakesift_error_get_message(status));
        let error = Error { kind, message: message.to_string_lossy().into_owned() };
        c::lakesift_error_free(status);
        Err(error.into())
    }
}

/// A handle, and the function that frees it.
#[derive(Debug)]
struct Owned {
    pointer: Handle,
    free: unsafe extern "C" fn(Handle),
}

unsafe impl Send for Owned {}
unsafe impl Sync for Owned {}

impl Owned {
    fn new(
        free: unsafe extern "C" fn(Handle),
        make: impl FnOnce(&mut Handle) -> Status,
    ) -> Result<Self> {
        let mut pointer = null_mut();
        check(make(&mut pointer))?;
        Ok(Self { pointer, free })
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        unsafe { (self.free)(self.pointer) }
    }
}

#[derive(Debug)]
pub struct Prepared(Owned);

/// Which snapshot to open.
#[derive(Clone, Copy, Debug)]
pub enum At<'a> {
    Newest,
    Snapshot(i64),
    Tag(&'a str),
    Millis(i64),
}

/// Where a table is. Each of its branches has its own snapshots.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// Or its name in a catalog.
    pub path: String,
    pub branch: String,
}

#[derive(Debug)]
pub struct Table(Owned);

/// How to reach tables. It has no `Debug`, since the options hold secrets.
pub struct Access {
    pub storage: Vec<(String, String)>,
    /// Empty for tables that are opened by their paths.
    pub catalog: Vec<(String, String)>,
}

impl Table {
    pub fn open(place: &Place, at: At, access: &Access) -> Result<Self> {
        let (path, branch) = (c_string(&place.path)?, c_string(&place.branch)?);
        let tag = if let At::Tag(tag) = at { Some(c_string(tag)?) } else { None };
        let texts = access.storage.iter().chain(&access.catalog);
        with_c_strings(texts.flat_map(|(key, value)| [key, value]), |texts| {
            let pairs = texts.as_chunks().0.iter();
            let pairs: Vec<_> = pairs.map(|&[key, value]| c::OptionPair { key, value }).collect();
            let (storage, catalog) = pairs.split_at(access.storage.len());
            let options = c::OpenOptions {
                snapshot: if let At::Snapshot(id) = at { id } else { 0 },
                tag: tag.as_ref().map_or(null(), |tag| tag.as_ptr()),
                as_of_millis: if let At::Millis(millis) = &at { millis } else { null() },
                branch: branch.as_ptr(),
                storage: List::of(storage),
            };
            Owned::new(c::lakesift_table_free, |out| unsafe {
                c::lakesift_table_open_in_catalog(
                    path.as_ptr(),
                    &List::of(catalog),
                    &options,
                    0,
                    out,
                )
            })
        })
        .map(Self)
    }

    pub fn pin(&self) -> Result<Self> {
        Owned::new(c::lakesift_table_free, |out| unsafe {
            c::lakesift_table_pin(self.0.pointer, out)
        })
        .map(Self)
    }

    pub fn snapshot_id(&self) -> Result<Option<i64>> {
        let mut id = 0;
        check(unsafe { c::lakesift_table_snapshot_id(self.0.pointer, &mut id) })?;
        Ok((id != 0).then_some(id))
    }

    pub fn schema(&self) -> Result<Schema> {
        let mut schema = FFI_ArrowSchema::empty();
        check(unsafe { c::lakesift_table_schema(self.0.pointer, &mut schema) })?;
        Ok(Schema::try_from(&schema)?)
    }

    pub fn prepare(&self, rows: &Rows, stop: &Stop) -> Result<Prepared> {
        rows.with_c(|filter| {
            Owned::new(c::lakesift_filter_free, |out| unsafe {
                c::lakesift_table_prepare(self.0.pointer, &filter, &stop.to_c(), out)
            })
        })
        .map(Prepared)
    }

    pub fn count(&self, rows: &Rows, stop: &Stop) -> Result<usize> {
        let mut count = 0;
        rows.with_c(|filter| {
            check(unsafe {
                c::lakesift_table_count(self.0.pointer, &filter, &stop.to_c(), &mut count)
            })
        })?;
        Ok(count as usize)
    }

    pub fn scan(
        &self,
        rows: &Rows,
        select: &[String],
        limit: Option<usize>,
        stop: &Stop,
    ) -> Result<Reader> {
        let limit = limit.and_then(|limit| i64::try_from(limit).ok());
        rows.with_c(|filter| {
            with_c_strings(select, |select| {
                let options = c::ScanOptions {
                    filter,
                    select: &List::of(select),
                    limit: limit.as_ref().map_or(null(), from_ref),
                    control: stop.to_c(),
                };
                Reader::new(stop, |out| unsafe {
                    c::lakesift_table_scan(self.0.pointer, &options, out)
                })
            })
        })
    }

    pub fn search(&self, search: &Search, stop: &Stop) -> Result<RecordBatch> {
        let mut reader = search.with_c(stop, |CSearch { queries, options, extras, text }| {
            Reader::new(stop, |out| unsafe {
                let (table, k) = (self.0.pointer, search.k);
                c::lakesift_table_search_with_text(table, *queries, k, options, extras, text, out)
            })
        })?;
        let batches =
            std::iter::from_fn(|| reader.read().transpose()).collect::<Result<Vec<_>>>()?;
        Ok(concat_batches(&reader.schema, &batches)?)
    }

    /// Runs the search for its counters, and returns the `analysis` object of the core's report.
    pub fn analyze(&self, search: &Search, stop: &Stop) -> Result<serde_json::Value> {
        let report = search.with_c(stop, |CSearch { queries, options, extras, text }| {
            Owned::new(c::lakesift_report_free, |out| unsafe {
                let (table, k) = (self.0.pointer, search.k);
                c::lakesift_table_explain_with_text(
                    table, *queries, k, options, extras, text, true, out,
                )
            })
        })?;
        let json = unsafe { CStr::from_ptr(c::lakesift_report_json(report.pointer)) };
        match serde_json::from_slice::<serde_json::Value>(json.to_bytes()) {
            Ok(mut report) => Ok(report["analysis"].take()),
            Err(error) => internal_err!("the report of a search is not JSON: {error}"),
        }
    }
}

pub struct Reader {
    stream: FFI_ArrowArrayStream,
    schema: SchemaRef,
    /// The stream polls it, so it is dropped after the stream.
    pub stop: Stop,
}

impl Reader {
    fn new(stop: &Stop, make: impl FnOnce(&mut FFI_ArrowArrayStream) -> Status) -> Result<Self> {
        let mut stream = FFI_ArrowArrayStream::empty();
        check(make(&mut stream))?;
        let mut schema = FFI_ArrowSchema::empty();
        if stream.get_schema().is_none_or(|get| unsafe { get(&mut stream, &mut schema) } != 0) {
            return internal_err!("the core's stream has no schema");
        }
        Ok(Self { stream, schema: Arc::new(Schema::try_from(&schema)?), stop: stop.clone() })
    }

    pub fn read(&mut self) -> Result<Option<RecordBatch>> {
        let mut array = FFI_ArrowArray::empty();
        check(unsafe { c::lakesift_stream_next(&mut self.stream, &mut array) })?;
        if array.is_released() {
            return Ok(None);
        }
        let row_type = DataType::Struct(self.schema.fields().clone());
        let data = unsafe { from_ffi_and_data_type(array, row_type) }?;
        let options = RecordBatchOptions::new().with_row_count(Some(data.len()));
        let (_, columns, _) = StructArray::from(data).into_parts();
        Ok(Some(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?))
    }
}

/// One vector as JSON, numpy or Postgres print it.
pub fn vector_from_text(text: &str) -> Result<Vec<f32>> {
    let vectors = Owned::new(c::lakesift_vectors_free, |out| unsafe {
        c::lakesift_vectors_from_text(text.as_ptr(), text.len(), out)
    })?;
    let queries = unsafe { c::lakesift_vectors_as_queries(vectors.pointer) };
    if queries.count == 0 {
        return Ok(Vec::new());
    }
    Ok(unsafe { std::slice::from_raw_parts(queries.values, queries.dimension) }.to_vec())
}

/// A DOUBLE if that keeps the number's digits, and else a DECIMAL if one can.
pub fn number_from_text(text: &str) -> Result<ScalarValue> {
    let (mut of, mut array) = (FFI_ArrowSchema::empty(), FFI_ArrowArray::empty());
    check(unsafe { c::lakesift_number_from_text(text.as_ptr(), text.len(), &mut of, &mut array) })?;
    ScalarValue::try_from_array(&make_array(unsafe { from_ffi(array, &of) }?), 0)
}

/// `->` or `->>` for each of some texts.
pub fn extract_json(texts: &StringArray, step: Parameter, as_text: bool) -> Result<ArrayRef> {
    let (mut texts, mut out) = (FFI_ArrowArray::new(&texts.to_data()), FFI_ArrowArray::empty());
    with_c_parameters(&[step], |step| {
        check(unsafe { c::lakesift_json_extract(&mut texts, &step[0], as_text, &mut out) })
    })?;
    Ok(make_array(unsafe { from_ffi_and_data_type(out, DataType::Utf8) }?))
}

impl Parameter {
    /// The value rounded down into a type, and how this compares with it.
    pub fn convert(&self, to: &DataType) -> Result<(ScalarValue, Ordering)> {
        let (column, mut order, mut array) = (to.try_into()?, 0, FFI_ArrowArray::empty());
        with_c_parameters(std::slice::from_ref(self), |parameters| {
            check(unsafe {
                c::lakesift_parameter_convert(&parameters[0], &column, &mut order, &mut array)
            })
        })?;
        let array = make_array(unsafe { from_ffi_and_data_type(array, to.clone()) }?);
        Ok((ScalarValue::try_from_array(&array, 0)?, order.cmp(&0)))
    }
}
