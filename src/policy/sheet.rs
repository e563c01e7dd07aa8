//! The rows of a file that a spreadsheet has saved.
