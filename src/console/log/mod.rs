//! Reads audit logs. An index of 32 bytes an event stays in memory, and only the events on a page are read again.

mod entry;
mod event;
mod file;
mod logs;
mod search;

pub(super) use entry::Source;
pub(super) use event::{Event, OUTCOMES};
pub(super) use logs::AuditLogs;
pub(super) use search::{Filter, Found, PAGE_SIZE};
