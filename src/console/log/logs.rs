//! The logs that the console was given, followed through their rotations.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::entry::Sources;
use super::file::{Identity, LogFile, MAX_EVENTS};
use super::search::{self, Filter, Found};

/// How many files stay open after they were renamed.
const MAX_ROTATED: usize = 64;

pub(crate) struct AuditLogs {
    paths: Vec<PathBuf>,
    /// In the order in which they were opened.
    files: Vec<LogFile>,
    sources: Sources,
    /// What could not be read the last time.
    faults: Vec<String>,
}

impl AuditLogs {
    pub(crate) fn new(paths: Vec<PathBuf>) -> Self {
        Self {
            paths,
            files: Vec::new(),
            sources: Sources::new(),
            faults: Vec::new(),
        }
    }

    /// Reads what is new. A renamed file keeps its events, and is read on, until it is deleted.
    pub(crate) fn refresh(&mut self) {
        self.faults.clear();
        self.files.retain(|file| !file.is_deleted());
        let mut named = Vec::new();
        for path in &self.paths {
            match open_if_new(path, &mut self.files) {
                Ok(identity) => named.push(identity),
                Err(error) => self
                    .faults
                    .push(format!("{} cannot be read: {error}", path.display())),
            }
        }
        while self.files.len() > named.len() + MAX_ROTATED
            && let Some(oldest) = self
                .files
                .iter()
                .position(|it| !named.contains(&it.identity))
        {
            self.files.remove(oldest);
        }
        for at in 0..self.files.len() {
            if let Err(error) = self.files[at].read_on(&mut self.sources) {
                self.faults
                    .push(format!("A log cannot be read to its end: {error}"));
            }
            self.drop_excess();
        }
    }

    pub(crate) fn search(&self, filter: &Filter) -> Found {
        search::run(&self.files, &self.sources.all, filter)
    }

    pub(crate) fn faults(&self) -> &[String] {
        &self.faults
    }

    fn drop_excess(&mut self) {
        let total: usize = self.files.iter().map(|file| file.entries.len()).sum();
        for _ in MAX_EVENTS..total {
            let filled = self
                .files
                .iter_mut()
                .filter(|file| !file.entries.is_empty());
            if let Some(oldest) = filled.min_by_key(|file| file.entries[0].secs) {
                oldest.drop_oldest();
            }
        }
        for file in &mut self.files {
            if file.entries.len() < file.entries.capacity() / 3 {
                file.entries.shrink_to_fit();
            }
        }
    }
}

fn open_if_new(path: &Path, files: &mut Vec<LogFile>) -> io::Result<Identity> {
    // Opening a pipe would wait for its writer.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is no plain file"));
    }
    let file = File::open(path)?;
    let identity = Identity::of(&file.metadata()?);
    if !files.iter().any(|known| known.identity == identity) {
        files.push(LogFile::new(file, identity));
    }
    Ok(identity)
}
