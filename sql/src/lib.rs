//! lakesift's filtered vector search in DataFusion SQL.
//!
//! [`register`] adds it to a `SessionContext`. This crate only plans: reading, filtering and
//! searching happen in liblakesift.

mod catalog;
mod comparisons;
mod describe;
mod error;
mod floats;
mod json;
mod limits;
mod literals;
mod names;
mod native;
mod nesting;
mod parameters;
mod predicate;
mod python;
mod python_params;
mod scan;
mod scope;
mod search;
mod session;
mod settings;
mod syntax;
mod values;
mod warehouse;

pub use datafusion;

pub use crate::error::{Error, ErrorKind};
pub use crate::session::{connect, execute, parse_script, register, runtime, sql, sql_with_params};
pub use crate::warehouse::Warehouse;
