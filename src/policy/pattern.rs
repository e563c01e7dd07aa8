//! An operator's own pattern, and the signs that it was written for another notation.

use serde::{Deserialize, Serialize};

use crate::secrets::Kind;

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pattern {
    pub(crate) name: String,
    pub(crate) regex: String,
}

impl Pattern {
    pub(super) fn compile(&self) -> Result<Kind, String> {
        Kind::pattern(&self.name, &self.regex)
            .map_err(|fault| format!("the pattern {:?} {fault}", self.name))
    }

    pub(super) fn warning(&self) -> Option<String> {
        let regex = self.regex.as_str();
        let what = if has_control_character(regex) {
            "holds a control character, as `\\b` becomes between double quotes; write it on one line, in single quotes"
        } else if is_between_slashes(regex) {
            "searches for its slashes too; remove them, and write `(?i)` in front for `/i`"
        } else if ["\\\\d", "\\\\w", "\\\\s", "\\\\b"]
            .iter()
            .any(|it| regex.contains(it))
            && !regex.contains("\\\\\\")
        {
            "searches for a backslash; between single quotes, write `\\d` and the like with only one"
        } else if regex.starts_with('^') || (regex.ends_with('$') && !regex.ends_with("\\$")) {
            "matches only at the start or the end of a whole text; write `\\b` for the edge of a word"
        } else if regex.ends_with("-*") || regex.ends_with("_*") {
            "ends in a `*` that only repeats the character before it; write `\\S+` for any ending"
        } else {
            return None;
        };
        Some(format!("the pattern {:?} {what}", self.name))
    }
}

/// With the `x` flag, a pattern may be laid out over several lines.
fn has_control_character(regex: &str) -> bool {
    let flags = regex
        .trim_start()
        .strip_prefix("(?")
        .and_then(|rest| rest.split([')', ':']).next());
    let ignores_space = flags.is_some_and(|flags| flags.contains('x'));
    regex.contains(|c: char| c.is_control() && !(ignores_space && c.is_whitespace()))
}

fn is_between_slashes(regex: &str) -> bool {
    let Some((_, flags)) = regex
        .strip_prefix('/')
        .and_then(|rest| rest.rsplit_once('/'))
    else {
        return false;
    };
    flags.chars().all(|flag| "gimsuxy".contains(flag))
}
