//! Says in the policy's words what serde says in Rust's.

use super::error::suggestion;

/// Keys that people write after a table's header, where TOML takes them for that table's.
const TOP_LEVEL_KEYS: [&str; 2] = ["default_configuration", "pass_through"];

/// `None` if the message is about something else than keys and values. `key` is the one at fault, if that is known.
pub(super) fn reword(message: &str, key: Option<&str>) -> Option<String> {
    if let Some(rest) = message.strip_prefix("unknown field ") {
        return Some(unknown("key", rest));
    }
    if let Some(rest) = message.strip_prefix("unknown variant ") {
        return Some(unknown("value", rest));
    }
    if let Some(key) = message.strip_prefix("missing field ") {
        return Some(format!("missing key {key}; add it to this table"));
    }
    if let Some(key) = message.strip_prefix("duplicate field ") {
        return Some(format!("the key {key} stands twice; keep one"));
    }
    let (fault, expected) = message
        .strip_prefix("invalid ")?
        .rsplit_once(", expected ")?;
    if !["type: ", "value: ", "length "]
        .iter()
        .any(|it| fault.starts_with(it))
    {
        return None;
    }
    let subject = match key {
        Some(key) => format!("`{key}`"),
        None => "this key".to_owned(),
    };
    let (wanted, found) = (wanted(expected), found(fault));
    let fix = match (wanted, found) {
        (_, TEXT) if expected == "i64" && key == Some("configurations") => {
            "; write uids without quotes, or \"all\" without brackets"
        }
        (_, TEXT) if expected == "i64" => "; a configuration is named by its `uid`, without quotes",
        (_, TABLE) if expected == "i64" => "; put a name with dots in quotes",
        (_, TEXT) if wanted.contains("number") => "; write digits without quotes or a unit",
        (BOOLEAN, TEXT) => "; write it without quotes",
        (LIST, TABLE) => "; put it in brackets, such as [{ name = \"a\" }]",
        (LIST, _) => "; write it in brackets, such as [1] or [\"a\"]",
        (TEXT, NUMBER | FRACTION | BOOLEAN) => "; put it in quotes",
        (TABLE, _) => "; write its keys and values in braces, such as { key = \"value\" }",
        (_, LIST) => "; write one, without brackets",
        _ => "",
    };
    Some(format!("{subject} takes {wanted}, not {found}{fix}"))
}

const TEXT: &str = "a text";
const NUMBER: &str = "a number";
const FRACTION: &str = "a number with a point";
const BOOLEAN: &str = "true or false";
const LIST: &str = "a list";
const TABLE: &str = "a table";

fn wanted(expected: &str) -> &str {
    match expected {
        "i64" => "a whole number",
        "u32" => "a whole number from 0 to 4294967295",
        "u64" | "usize" => "a whole number of 0 or more",
        "a string" | "path string" => TEXT,
        "a boolean" => BOOLEAN,
        "a sequence" => LIST,
        _ if expected == "a map" || expected.starts_with("struct ") => TABLE,
        _ => expected,
    }
}

/// The value itself is left out, since a misplaced one may be a credential.
fn found(fault: &str) -> &'static str {
    let mut words = fault.split(' ');
    match (words.next(), words.next()) {
        (Some("value:"), _) => "this value",
        _ if fault.ends_with("128") => "one so large",
        (Some("length"), _) | (_, Some("sequence")) => LIST,
        (_, Some("string")) => TEXT,
        (_, Some("integer")) => NUMBER,
        (_, Some("floating")) => FRACTION,
        (_, Some("boolean")) => BOOLEAN,
        (_, Some("map")) => TABLE,
        _ => "an empty value",
    }
}

/// `rest` reads "`a`, expected one of `b`, `c`".
fn unknown(what: &str, rest: &str) -> String {
    let (written, known) = rest.rsplit_once(", expected ").unwrap_or((rest, ""));
    let word = written.trim_matches('`');
    if what == "key" && TOP_LEVEL_KEYS.contains(&word) {
        return format!("{written} belongs to no table; move it to the top of the file");
    }
    if what == "key" && word == "judge" {
        return "`judge` belongs to a configuration; write it under [[configurations]]".to_owned();
    }
    if what == "key" && ["forbidden", "forbidden_file"].contains(&word) {
        return format!("{written} belongs to a list; write it under [[term_lists]]");
    }
    match suggestion(word, known.split('`').skip(1).step_by(2)) {
        Some(fix) => format!("unknown {what} {written}{fix}"),
        None => format!("unknown {what} {rest}"),
    }
}

/// `reword` for any format. `None` leaves the format's own error as it is.
pub(super) fn reword_with_position(message: &str) -> Option<String> {
    match message.rsplit_once(" at line ") {
        Some((fault, position)) => Some(format!("{} at line {position}", reword(fault, None)?)),
        None => reword(message, None),
    }
}
