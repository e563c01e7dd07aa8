//! One open log, under whatever name it has by now, and the index of what it holds.

use std::collections::VecDeque;
use std::fs::{File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::time::{Duration, UNIX_EPOCH};

use super::entry::{Entry, Sources};
use super::event::Event;

/// The newest are kept.
pub(super) const MAX_EVENTS: usize = 2_000_000;
/// Of a longer backlog, only the end is read.
const MAX_BACKLOG: u64 = 1 << 30;
/// A longer line is no event.
const MAX_LINE: u64 = 1 << 20;
const READ_BUFFER: usize = 256 << 10;
/// Enough for an event's time and its correlation id.
const BEGINNING: u64 = 128;

pub(super) struct LogFile {
    file: File,
    pub(super) identity: Identity,
    pub(super) entries: VecDeque<Entry>,
    /// Lines that are no events.
    pub(super) skipped: usize,
    /// Older events were left out.
    pub(super) is_cut: bool,
    /// Its first bytes, which tell when it was emptied and written again.
    beginning: Vec<u8>,
    position: u64,
    /// `position` stands inside a line that is not wanted.
    is_mid_line: bool,
}

impl LogFile {
    pub(super) fn new(file: File, identity: Identity) -> Self {
        Self {
            file,
            identity,
            entries: VecDeque::new(),
            skipped: 0,
            is_cut: false,
            beginning: Vec::new(),
            position: 0,
            is_mid_line: false,
        }
    }

    /// Adds what was written since the last time.
    pub(super) fn read_on(&mut self, sources: &mut Sources) -> io::Result<()> {
        let length = self.file.metadata()?.len();
        let mut beginning = Vec::new();
        self.file.rewind()?;
        (&self.file).take(BEGINNING).read_to_end(&mut beginning)?;
        if length < self.position || !beginning.starts_with(&self.beginning) {
            *self = Self::new(self.file.try_clone()?, self.identity);
        }
        self.beginning = beginning;
        if length - self.position > MAX_BACKLOG {
            self.position = length - MAX_BACKLOG;
            self.is_mid_line = true;
            self.is_cut = true;
        }
        if self.position < length {
            self.read_lines(length, sources)?;
        }
        Ok(())
    }

    fn read_lines(&mut self, end: u64, sources: &mut Sources) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(self.position))?;
        let unread = self.file.try_clone()?.take(end - self.position);
        let mut reader = BufReader::with_capacity(READ_BUFFER, unread);
        let mut line = Vec::new();
        loop {
            line.clear();
            let length = (&mut reader).take(MAX_LINE).read_until(b'\n', &mut line)? as u64;
            if length == 0 {
                return Ok(());
            }
            let is_whole = line.ends_with(b"\n");
            if self.is_mid_line || line.trim_ascii().is_empty() {
                self.is_mid_line &= !is_whole;
            } else if let Some(entry) = Entry::parse(&line, self.position, sources) {
                self.add(entry);
            } else if is_whole || length == MAX_LINE {
                self.skipped += 1;
                self.is_mid_line = !is_whole;
            } else {
                // The rest of it may yet be written.
                return Ok(());
            }
            self.position += length;
        }
    }

    fn add(&mut self, entry: Entry) {
        if self.entries.len() == MAX_EVENTS {
            self.drop_oldest();
        }
        self.entries.push_back(entry);
    }

    pub(super) fn drop_oldest(&mut self) {
        self.entries.pop_front();
        self.is_cut = true;
    }

    /// `None` if the file has changed beneath the index.
    pub(super) fn event(&self, entry: &Entry) -> Option<Event> {
        let mut file = &self.file;
        file.seek(SeekFrom::Start(entry.offset)).ok()?;
        let mut json = serde_json::Deserializer::from_reader(BufReader::new(file.take(MAX_LINE)));
        Some(Event {
            time: UNIX_EPOCH + Duration::from_secs(entry.secs.into()),
            outcome: entry.outcome,
            details: serde::Deserialize::deserialize(&mut json).ok()?,
        })
    }

    /// Holding it open would keep its space from being freed.
    pub(super) fn is_deleted(&self) -> bool {
        #[cfg(unix)]
        if let Ok(file) = self.file.metadata() {
            return std::os::unix::fs::MetadataExt::nlink(&file) == 0;
        }
        false
    }
}

/// Stays the same when a file is renamed.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Identity(u64, u64);

impl Identity {
    #[cfg(unix)]
    pub(super) fn of(file: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self(file.dev(), file.ino())
    }

    #[cfg(not(unix))]
    pub(super) fn of(file: &Metadata) -> Self {
        let created = file.created().unwrap_or(UNIX_EPOCH);
        let since = created.duration_since(UNIX_EPOCH).unwrap_or_default();
        Self(since.as_secs(), since.subsec_nanos().into())
    }
}
