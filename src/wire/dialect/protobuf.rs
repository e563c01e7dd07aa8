//! Finds and replaces the strings at a path in an encoded protobuf message.
//!
//! Decoding a message would take some fifty bytes for each of its values, however small. This reads
//! only the fields on the path, and leaves all others as they are written.

use prost::encoding::{
    DecodeContext, WireType, decode_key, decode_varint, encode_varint, skip_field,
};
use prost_reflect::{FieldDescriptor, Kind};

use super::collector::hash;
use crate::wire::unreadable::Unreadable;

/// The number of the key in a map's entry.
const MAP_KEY: u32 = 1;

/// Gets a string that is not empty, with a number for its place, and may give one to replace it.
type Visit<'a> = dyn FnMut(u64, &str) -> Result<Option<String>, Unreadable> + 'a;

struct Field<'a> {
    number: u32,
    wire_type: WireType,
    /// The field's number and type as they are written.
    tag: &'a [u8],
    /// Without its length. That of a group includes the tag that ends it.
    value: &'a [u8],
}

/// Visits the strings at `path` in the order in which they are written. Gives the message anew if
/// one was replaced.
pub(super) fn visit_strings(
    message: &[u8],
    path: &[FieldDescriptor],
    place: u64,
    visit: &mut Visit<'_>,
) -> Result<Option<Vec<u8>>, Unreadable> {
    let Some((wanted, rest)) = path.split_first() else {
        let text = str::from_utf8(message).map_err(|_| Unreadable::NotProtobuf)?;
        if text.is_empty() {
            return Ok(None);
        }
        return Ok(visit(place, text)?.map(String::into_bytes));
    };
    let mut position = 0_usize;
    rewrite_fields(message, wanted, |value| {
        position += 1;
        if wanted.is_map()
            && let Kind::Message(entry) = wanted.kind()
        {
            let place = hash((place, map_key(value)?));
            rewrite_fields(value, &entry.map_entry_value_field(), |it| {
                visit_strings(it, rest, place, visit)
            })
        } else if wanted.is_list() {
            visit_strings(value, rest, hash((place, position)), visit)
        } else {
            visit_strings(value, rest, place, visit)
        }
    })
}

/// The key of a map's entry as it is written. One that has its default value may be left out.
fn map_key(mut entry: &[u8]) -> Result<&[u8], Unreadable> {
    let mut key: &[u8] = &[];
    while !entry.is_empty() {
        let field = take_field(&mut entry)?;
        if field.number == MAP_KEY {
            key = field.value;
        }
    }
    Ok(key)
}

/// Gives `rewrite` the value of the `wanted` field wherever it stands, and the message anew if it changed one.
fn rewrite_fields(
    message: &[u8],
    wanted: &FieldDescriptor,
    mut rewrite: impl FnMut(&[u8]) -> Result<Option<Vec<u8>>, Unreadable>,
) -> Result<Option<Vec<u8>>, Unreadable> {
    let mut rewritten = Vec::new();
    let mut copied = 0;
    let mut rest = message;
    while !rest.is_empty() {
        let start = message.len() - rest.len();
        let field = take_field(&mut rest)?;
        if field.number != wanted.number() || field.wire_type == WireType::EndGroup {
            let known = wanted.parent_message().get_field(field.number);
            let is_string = known.is_some_and(|known| known.kind() == Kind::String);
            if is_string && str::from_utf8(field.value).is_err() {
                return Err(Unreadable::NotProtobuf);
            }
            continue;
        }
        let has_length = field.wire_type == WireType::LengthDelimited;
        if !has_length && field.wire_type != WireType::StartGroup {
            return Err(Unreadable::NotProtobuf);
        }
        let Some(value) = rewrite(field.value)? else {
            continue;
        };
        rewritten.reserve(message.len().saturating_sub(rewritten.len()));
        rewritten.extend_from_slice(&message[copied..start]);
        rewritten.extend_from_slice(field.tag);
        if has_length {
            encode_varint(value.len() as u64, &mut rewritten);
        }
        rewritten.extend_from_slice(&value);
        copied = message.len() - rest.len();
    }
    if copied == 0 {
        return Ok(None);
    }
    rewritten.extend_from_slice(&message[copied..]);
    Ok(Some(rewritten))
}

fn take_field<'a>(rest: &mut &'a [u8]) -> Result<Field<'a>, Unreadable> {
    let malformed = |_| Unreadable::NotProtobuf;
    let written = *rest;
    let (number, wire_type) = decode_key(rest).map_err(malformed)?;
    let (tag, after_tag) = written.split_at(written.len() - rest.len());
    if wire_type != WireType::EndGroup {
        skip_field(wire_type, number, rest, DecodeContext::default()).map_err(malformed)?;
    }
    let mut value = &after_tag[..after_tag.len() - rest.len()];
    if wire_type == WireType::LengthDelimited {
        decode_varint(&mut value).map_err(malformed)?;
    }
    Ok(Field {
        number,
        wire_type,
        tag,
        value,
    })
}
