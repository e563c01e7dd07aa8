//! Writes whole lines to a log that may fail at any byte.

use std::io::{self, ErrorKind, Write};

pub(super) struct LineWriter {
    output: Box<dyn Write + Send>,
    /// The log ends in the middle of a line.
    is_torn: bool,
}

impl LineWriter {
    pub(super) fn new(output: impl Write + Send + 'static, is_torn: bool) -> Self {
        Self {
            output: Box::new(output),
            is_torn,
        }
    }

    pub(super) fn is_torn(&self) -> bool {
        self.is_torn
    }

    /// `line` ends in a line feed. It goes out in one write, so that replicas can append to the same file.
    pub(super) fn write_line(&mut self, line: &[u8]) -> io::Result<()> {
        if self.is_torn {
            self.write_all(b"\n")?;
        }
        self.write_all(line)
    }

    fn write_all(&mut self, mut rest: &[u8]) -> io::Result<()> {
        while !rest.is_empty() {
            match self.output.write(rest) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(written) => {
                    rest = &rest[written..];
                    self.is_torn = !rest.is_empty();
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
