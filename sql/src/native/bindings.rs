//! The part of `include/lakesift/c_api.h` that SQL needs.
//!
//! `tests/bindings.rs` has a C compiler check each struct and constant against that header.

use std::ffi::{c_char, c_int, c_void};

use arrow::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow::ffi_stream::FFI_ArrowArrayStream;

pub type Handle = *mut c_void;
pub type Status = *mut c_void;

/// A pointer and a count, which the header has as two fields or as a struct.
#[repr(C)]
pub struct List<T> {
    pub items: *const T,
    pub count: usize,
}

impl<T> List<T> {
    pub fn of(items: &[T]) -> Self {
        Self { items: items.as_ptr(), count: items.len() }
    }
}

#[repr(C)]
pub struct Control {
    pub should_stop: unsafe extern "C" fn(*const c_void) -> bool,
    pub on_progress: *const c_void,
    pub context: *const c_void,
}

pub const PARAMETER_NULL: i32 = 0;
pub const PARAMETER_BOOL: i32 = 1;
pub const PARAMETER_INT: i32 = 2;
pub const PARAMETER_DOUBLE: i32 = 3;
pub const PARAMETER_STRING: i32 = 4;
pub const PARAMETER_DECIMAL: i32 = 5;
pub const PARAMETER_BYTES: i32 = 6;
pub const PARAMETER_DATE: i32 = 7;
pub const PARAMETER_TIME: i32 = 8;
pub const PARAMETER_TIMESTAMP: i32 = 9;
pub const PARAMETER_LIST: i32 = 10;

#[repr(C)]
pub struct Parameter {
    pub kind: i32,
    pub nanos: i32,
    pub integer: i64,
    pub real: f64,
    pub data: List<u8>,
}

#[repr(C)]
pub struct Where {
    pub predicate: *const c_char,
    pub params: List<Parameter>,
    pub row_ids: List<i64>,
    pub filter: Handle,
}

#[repr(C)]
pub struct Queries {
    pub values: *const f32,
    pub count: usize,
    pub dimension: usize,
    pub batch: bool,
}

#[repr(C)]
pub struct TextQueries {
    pub texts: List<List<u8>>,
    pub batch: bool,
}

#[repr(C)]
pub struct OptionPair {
    pub key: *const c_char,
    pub value: *const c_char,
}

#[repr(C)]
pub struct OpenOptions {
    pub snapshot: i64,
    pub tag: *const c_char,
    pub as_of_millis: *const i64,
    pub branch: *const c_char,
    pub storage: List<OptionPair>,
}

#[repr(C)]
pub struct SearchOptions {
    pub filter: Where,
    pub select: *const List<*const c_char>,
    pub column: *const c_char,
    pub metric: *const c_char,
    pub recall: f64,
    pub nprobe: i64,
    pub exact: bool,
    pub indexed_only: bool,
    pub ignore_indexes: bool,
    pub refine: *const i64,
    pub min_score: *const f64,
    pub control: Control,
}

#[repr(C)]
pub struct QueryParams {
    pub values: *const Parameter,
    pub count: usize,
    pub width: usize,
}

#[repr(C)]
pub struct SearchExtras {
    pub query_params: *const QueryParams,
    pub group_by: *const c_char,
    pub group_size: i64,
    pub offset: i64,
    pub similar_to: *const c_char,
    pub include_self: bool,
    pub unlimited: bool,
}

#[repr(C)]
pub struct Route {
    pub vectors: *const Queries,
    pub text: *const TextQueries,
    pub column: *const c_char,
    pub limit: i64,
    pub weight: *const f64,
    pub nprobe: i64,
    pub refine: *const i64,
}

#[repr(C)]
pub struct TextOptions {
    pub text: *const TextQueries,
    pub text_column: *const c_char,
    pub fusion: *const c_char,
    pub vector_weight: *const f64,
    pub text_weight: *const f64,
    pub routes: List<Route>,
}

#[repr(C)]
pub struct ScanOptions {
    pub filter: Where,
    pub select: *const List<*const c_char>,
    pub limit: *const i64,
    pub control: Control,
}

unsafe extern "C" {
    pub fn lakesift_error_get_kind(error: Status) -> c_int;
    pub fn lakesift_error_get_message(error: Status) -> *const c_char;
    pub fn lakesift_error_free(error: Status);

    pub fn lakesift_table_open_in_catalog(
        name: *const c_char,
        catalog: &List<OptionPair>,
        options: &OpenOptions,
        max_staleness_millis: i64,
        out: &mut Handle,
    ) -> Status;
    pub fn lakesift_table_pin(table: Handle, out: &mut Handle) -> Status;
    pub fn lakesift_table_free(table: Handle);
    pub fn lakesift_table_snapshot_id(table: Handle, out: &mut i64) -> Status;
    pub fn lakesift_table_schema(table: Handle, out: &mut FFI_ArrowSchema) -> Status;
    pub fn lakesift_table_search_with_text(
        table: Handle,
        queries: *const Queries,
        k: i64,
        options: &SearchOptions,
        extras: &SearchExtras,
        text: &TextOptions,
        out: &mut FFI_ArrowArrayStream,
    ) -> Status;
    pub fn lakesift_table_explain_with_text(
        table: Handle,
        queries: *const Queries,
        k: i64,
        options: &SearchOptions,
        extras: &SearchExtras,
        text: &TextOptions,
        analyze: bool,
        out: &mut Handle,
    ) -> Status;
    pub fn lakesift_table_prepare(
        table: Handle,
        filter: &Where,
        control: &Control,
        out: &mut Handle,
    ) -> Status;
    pub fn lakesift_table_scan(
        table: Handle,
        options: &ScanOptions,
        out: &mut FFI_ArrowArrayStream,
    ) -> Status;
    pub fn lakesift_table_count(
        table: Handle,
        filter: &Where,
        control: &Control,
        out: &mut i64,
    ) -> Status;
    pub fn lakesift_stream_next(
        stream: &mut FFI_ArrowArrayStream,
        out: &mut FFI_ArrowArray,
    ) -> Status;

    pub fn lakesift_filter_free(filter: Handle);
    pub fn lakesift_report_json(report: Handle) -> *const c_char;
    pub fn lakesift_report_free(report: Handle);

    pub fn lakesift_vectors_from_text(text: *const u8, size: usize, out: &mut Handle) -> Status;
    pub fn lakesift_vectors_as_queries(vectors: Handle) -> Queries;
    pub fn lakesift_vectors_free(vectors: Handle);

    pub fn lakesift_parameter_convert(
        parameter: &Parameter,
        column: &FFI_ArrowSchema,
        out_order: &mut i32,
        out: &mut FFI_ArrowArray,
    ) -> Status;
    pub fn lakesift_json_extract(
        texts: &mut FFI_ArrowArray,
        step: &Parameter,
        as_text: bool,
        out: &mut FFI_ArrowArray,
    ) -> Status;
    pub fn lakesift_number_from_text(
        text: *const u8,
        size: usize,
        out_type: &mut FFI_ArrowSchema,
        out: &mut FFI_ArrowArray,
    ) -> Status;
}
