//! lakesift's filtered vector search in DataFusion SQL.
//!
//! [`register`] adds it to a `SessionContext`. This crate only plans: reading, filtering and
//! searching happen in liblakesift.

mod catalog;
mod describe;
mod error;
mod literals;
mod names;
mod native;
mod predicate;
mod python;
mod scan;
mod search;
mod session;
mod settings;
mod syntax;
mod values;
mod warehouse;

pub use datafusion;

pub use crate::error::{Error, ErrorKind};
pub use crate::session::{connect, execute, register, runtime, sql};
pub use crate::warehouse::Warehouse;
