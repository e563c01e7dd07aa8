//! The strings of a JSON text, such as a tool call's arguments.

use super::parser::Type;
use super::value::{Document, Value};

/// A string of some JSON.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Member {
    /// Its key, or nothing if it is not an object's member.
    pub(crate) name: String,
    pub(crate) value: String,
}

/// The string values of a JSON text in order, or `None` if it is not JSON.
pub(crate) fn string_members(text: &str) -> Option<Vec<Member>> {
    let document = Document::parse(text, 0..text.len()).ok()?;
    let mut strings = Vec::new();
    collect("", document.root(), &mut strings);
    Some(strings)
}

fn collect(name: &str, value: Value<'_>, strings: &mut Vec<Member>) {
    match value.kind() {
        Type::Array => {
            for element in value.each() {
                collect("", element, strings);
            }
        }
        Type::Object => {
            for (name, member) in value.members() {
                collect(&name, member, strings);
            }
        }
        _ => {
            if let Some(text) = value.as_str() {
                strings.push(Member {
                    name: name.to_owned(),
                    value: text.into_owned(),
                });
            }
        }
    }
}
