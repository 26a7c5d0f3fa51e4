//! The arguments of the core's calls, and their C form.

use std::ffi::{CString, c_char, c_void};
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use datafusion::common::{Result, plan_datafusion_err};

use super::Prepared;
use super::bindings::{self as c, List};

#[derive(Clone, Debug)]
pub enum Parameter {
    Null,
    Bool(bool),
    Int(i64),
    Double(f64),
    String(String),
    Decimal(String),
    Bytes(Vec<u8>),
    Date { days: i32 },
    Time { nanos: i64 },
    Timestamp { seconds: i64, nanos: i32 },
    List(Vec<Parameter>),
}

impl Parameter {
    /// The items of a list are kept in `lists`.
    fn to_c(&self, lists: &mut Vec<Vec<c::Parameter>>) -> c::Parameter {
        let (kind, integer, nanos, real, data): (_, _, _, _, &[u8]) = match self {
            Self::Null => (c::PARAMETER_NULL, 0, 0, 0.0, &[]),
            Self::Bool(value) => (c::PARAMETER_BOOL, i64::from(*value), 0, 0.0, &[]),
            Self::Int(value) => (c::PARAMETER_INT, *value, 0, 0.0, &[]),
            Self::Double(value) => (c::PARAMETER_DOUBLE, 0, 0, *value, &[]),
            Self::String(text) => (c::PARAMETER_STRING, 0, 0, 0.0, text.as_bytes()),
            Self::Decimal(text) => (c::PARAMETER_DECIMAL, 0, 0, 0.0, text.as_bytes()),
            Self::Bytes(bytes) => (c::PARAMETER_BYTES, 0, 0, 0.0, bytes),
            Self::Date { days } => (c::PARAMETER_DATE, i64::from(*days), 0, 0.0, &[]),
            Self::Time { nanos } => (c::PARAMETER_TIME, *nanos, 0, 0.0, &[]),
            Self::Timestamp { seconds, nanos } => {
                (c::PARAMETER_TIMESTAMP, *seconds, *nanos, 0.0, &[])
            }
            Self::List(items) => {
                let items: Vec<_> = items.iter().map(|item| item.to_c(lists)).collect();
                let data = List { items: items.as_ptr().cast(), count: items.len() };
                lists.push(items);
                return c::Parameter { kind: c::PARAMETER_LIST, data, ..Self::Null.to_c(lists) };
            }
        };
        c::Parameter { kind, nanos, integer, real, data: List::of(data) }
    }
}

pub(super) fn with_c_parameters<T>(
    parameters: &[Parameter],
    call: impl FnOnce(&[c::Parameter]) -> T,
) -> T {
    let mut lists = Vec::new();
    let converted: Vec<_> = parameters.iter().map(|value| value.to_c(&mut lists)).collect();
    call(&converted)
}

/// A filter in the core's syntax, with a `?` for each value. Empty text allows every row.
#[derive(Clone, Debug, Default)]
pub struct Predicate {
    pub text: String,
    pub params: Vec<Parameter>,
}

impl Predicate {
    pub fn and(mut self, other: &Self) -> Self {
        if !self.text.is_empty() {
            self.text.push_str(" AND ");
        }
        self.text.push_str(&other.text);
        self.params.extend_from_slice(&other.params);
        self
    }
}

/// Which rows qualify.
#[derive(Debug)]
pub enum Rows {
    Passing(Predicate),
    Listed(Vec<i64>),
    Prepared(Prepared),
}

impl Rows {
    pub(super) fn with_c<T>(&self, call: impl FnOnce(c::Where) -> Result<T>) -> Result<T> {
        let all = c::Where {
            predicate: null(),
            params: List::of(&[]),
            row_ids: List { items: null(), count: 0 },
            filter: null_mut(),
        };
        match self {
            Self::Passing(predicate) if predicate.text.is_empty() => call(all),
            Self::Passing(predicate) => {
                let text = c_string(&predicate.text)?;
                with_c_parameters(&predicate.params, |params| {
                    call(c::Where { predicate: text.as_ptr(), params: List::of(params), ..all })
                })
            }
            Self::Listed(row_ids) => call(c::Where { row_ids: List::of(row_ids), ..all }),
            Self::Prepared(prepared) => call(c::Where { filter: prepared.0.pointer, ..all }),
        }
    }
}

/// A cancellation flag, which a running call polls.
#[derive(Clone, Debug, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    pub(super) fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(super) fn to_c(&self) -> c::Control {
        unsafe extern "C" fn should_stop(flag: *const c_void) -> bool {
            // SAFETY: the flag outlives the call, or the reader holds it. A load cannot panic.
            unsafe { &*flag.cast::<AtomicBool>() }.load(Ordering::Relaxed)
        }
        c::Control { should_stop, on_progress: null(), context: Arc::as_ptr(&self.0).cast() }
    }
}

pub(super) fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| plan_datafusion_err!("a name cannot hold NUL: {text:?}"))
}

pub(super) fn with_c_strings<'a, T>(
    strings: impl IntoIterator<Item = &'a String>,
    call: impl FnOnce(&[*const c_char]) -> Result<T>,
) -> Result<T> {
    let owned = strings.into_iter().map(|text| c_string(text)).collect::<Result<Vec<_>>>()?;
    call(&owned.iter().map(|text| text.as_ptr()).collect::<Vec<_>>())
}
