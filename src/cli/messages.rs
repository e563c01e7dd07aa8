//! Errors and warnings for the person at the terminal.

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};

use console::{StyledObject, style};

use crate::policy::printable;

pub(super) fn complain(error: &dyn Display) {
    print(style("error:").red(), error);
}

pub(super) fn warn(warning: &dyn Display) {
    WARNINGS.fetch_add(1, Ordering::Relaxed);
    print(style("warning:").yellow(), warning);
}

fn print(label: StyledObject<&str>, message: &dyn Display) {
    let label = label.for_stderr().bold();
    let _ = writeln!(
        std::io::stderr(),
        "{label} {}",
        printable(&message.to_string())
    );
}

static WARNINGS: AtomicUsize = AtomicUsize::new(0);

/// How often `warn` was called.
pub(super) fn warnings_given() -> usize {
    WARNINGS.load(Ordering::Relaxed)
}
