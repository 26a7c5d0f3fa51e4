//! The errors of the core, and how any error is shown to a user.

use std::fmt;

use datafusion::error::DataFusionError;

/// What a caller can do about an error. The numbers are those of `lakesift_error_kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    InvalidArgument = 1,
    NotFound,
    Corrupt,
    Unsupported,
    Conflict,
    Io,
    Cancelled,
    OutOfMemory,
    Internal,
}

impl ErrorKind {
    pub(crate) fn from_number(number: i32) -> Self {
        use ErrorKind::*;
        [InvalidArgument, NotFound, Corrupt, Unsupported, Conflict, Io, Cancelled, OutOfMemory]
            .into_iter()
            .find(|&kind| kind as i32 == number)
            .unwrap_or(Internal)
    }
}

/// An error of the core. It passes through DataFusion as [`DataFusionError::External`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
}

impl Error {
    /// The cause of any error, without the layers that DataFusion has put around it.
    pub fn cause_of(error: &DataFusionError) -> Self {
        let root = error.find_root();
        let kind = match root {
            DataFusionError::External(inner) => match inner.downcast_ref::<Self>() {
                Some(ours) => return ours.clone(),
                None => ErrorKind::Io,
            },
            DataFusionError::NotImplemented(_) => ErrorKind::Unsupported,
            DataFusionError::IoError(_) | DataFusionError::ObjectStore(_) => ErrorKind::Io,
            DataFusionError::ParquetError(_) => ErrorKind::Corrupt,
            DataFusionError::ResourcesExhausted(_) => ErrorKind::OutOfMemory,
            DataFusionError::Internal(_) | DataFusionError::ExecutionJoin(_) => ErrorKind::Internal,
            _ => ErrorKind::InvalidArgument,
        };
        Self { kind, message: root.strip_backtrace() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

pub(crate) fn is_not_found(error: &DataFusionError) -> bool {
    Error::cause_of(error).kind == ErrorKind::NotFound
}
