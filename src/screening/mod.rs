//! A call's flow without HTTP: the application hands over the texts, and asks the model itself.

mod call;
#[cfg(feature = "cli")]
mod scan;
mod steps;
mod stream;

pub use call::Screening;
#[cfg(feature = "cli")]
pub(crate) use scan::{Scan, ScanVerdict, Scanned};
pub use stream::AnswerStream;

#[cfg(feature = "cli")]
pub(crate) use crate::place::Place;
