//! The strings, numbers and booleans in a tool's arguments, each with its path: the names that
//! lead to it, in lower case and with dots between them. Arrays add nothing to a path.

use serde::de::IgnoredAny;

use super::parser::Type;
use super::value::{Document, Value, lower_case};
use crate::wire::unreadable::Unreadable;

/// Gives `visit` the path and the text of each, repeats included. It fails unless `json` is one value.
pub(crate) fn visit_scalars(
    json: &str,
    visit: &mut dyn FnMut(&str, &str),
) -> Result<(), Unreadable> {
    let document = Document::parse(json, 0..json.len())?;
    walk(document.root(), &mut String::new(), visit);
    Ok(())
}

/// The same for any number of values, one after another.
pub(crate) fn visit_scalars_of_each(
    mut json: &str,
    visit: &mut dyn FnMut(&str, &str),
) -> Result<(), Unreadable> {
    loop {
        let mut values = serde_json::Deserializer::from_str(json).into_iter::<IgnoredAny>();
        match values.next() {
            None => return Ok(()),
            Some(Err(_)) => return visit_scalars(json, visit),
            Some(Ok(_)) => {}
        }
        let (first, rest) = json.split_at(values.byte_offset());
        visit_scalars(first, visit)?;
        json = rest;
    }
}

/// The parser has limited the depth.
fn walk(value: Value<'_>, path: &mut String, visit: &mut dyn FnMut(&str, &str)) {
    match value.kind() {
        Type::Null => {}
        Type::String => visit(path, &value.as_str().unwrap_or_default()),
        Type::Number | Type::True | Type::False => visit(path, value.written()),
        Type::Array => {
            for element in value.each() {
                walk(element, path, visit);
            }
        }
        Type::Object => {
            let length = path.len();
            for (name, member) in value.entries() {
                add_name(path, &name);
                walk(member, path, visit);
                path.truncate(length);
            }
        }
    }
}

/// The path that a JSONPath such as `$.orders[0]['sum']` stands for.
pub(crate) fn dotted_path(json_path: &str) -> String {
    let mut path = String::new();
    let steps = json_path.strip_prefix('$').unwrap_or(json_path);
    for step in steps.split(['.', '[']) {
        let name = match step.strip_suffix(']') {
            Some(index) if index.bytes().all(|byte| byte.is_ascii_digit()) => continue,
            Some(quoted) => quoted,
            None => step,
        };
        add_name(
            &mut path,
            &lower_case(name.trim_matches(['\'', '"']).into()),
        );
    }
    path
}

fn add_name(path: &mut String, name: &str) {
    if !path.is_empty() {
        path.push('.');
    }
    path.push_str(name);
}
