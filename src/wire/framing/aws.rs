//! Amazon's binary event stream, whose frames have headers, a payload and two checksums.

use std::collections::BTreeMap;

use bytes::{BufMut, Bytes, BytesMut};

use super::framer::{Cutter, Frame, Framer, take};
use crate::wire::unreadable::Unreadable;

/// The frame's length, that of its headers, and the checksum of both.
const PRELUDE_LEN: usize = 12;
const CHECKSUM_LEN: usize = 4;
/// Amazon's clients take no more.
const MAX_HEADERS_LEN: usize = 128 << 10;
/// The type of a header whose value is a string.
const STRING: u8 = 7;

pub(super) struct Aws;

impl Framer for Aws {
    fn content_type(&self) -> &'static str {
        "application/vnd.amazon.eventstream"
    }

    fn cutter(&self) -> Box<dyn Cutter> {
        Box::new(Self)
    }
}

impl Cutter for Aws {
    fn cut(&mut self, buffer: &mut BytesMut, _end: bool) -> Result<Option<Frame>, Unreadable> {
        if buffer.len() < PRELUDE_LEN {
            return Ok(None);
        }
        let length = Prelude::read(buffer)?.frame_len;
        if length > buffer.len() {
            return Ok(None);
        }
        Ok(Some(Frame::unit(take(buffer, length))))
    }

    fn pending_len(&self, buffer: &[u8]) -> usize {
        Prelude::read(buffer).map_or(buffer.len(), |prelude| prelude.frame_len)
    }
}

struct Prelude {
    frame_len: usize,
    headers_len: usize,
}

impl Prelude {
    fn read(mut bytes: &[u8]) -> Result<Self, Unreadable> {
        let mut lengths = verified(split_off(&mut bytes, PRELUDE_LEN)?)?;
        let frame_len = read_length(&mut lengths, 4)?;
        let headers_len = read_length(&mut lengths, 4)?;
        if headers_len > MAX_HEADERS_LEN || frame_len < PRELUDE_LEN + headers_len + CHECKSUM_LEN {
            return Err(Unreadable::BadFrame);
        }
        Ok(Self {
            frame_len,
            headers_len,
        })
    }
}

/// What one frame holds.
pub(crate) struct Message<'a> {
    written_headers: &'a [u8],
    headers: BTreeMap<&'a [u8], &'a [u8]>,
    pub(crate) payload: &'a [u8],
}

impl<'a> Message<'a> {
    pub(crate) fn read(frame: &'a [u8]) -> Result<Self, Unreadable> {
        let prelude = Prelude::read(frame)?;
        if prelude.frame_len != frame.len() {
            return Err(Unreadable::BadFrame);
        }
        let (written_headers, payload) =
            verified(frame)?[PRELUDE_LEN..].split_at(prelude.headers_len);
        let mut headers = BTreeMap::new();
        let mut rest = written_headers;
        while !rest.is_empty() {
            let (name, value) = read_header(&mut rest)?;
            if headers.insert(name, value).is_some() {
                return Err(Unreadable::Ambiguous);
            }
        }
        Ok(Self {
            written_headers,
            headers,
            payload,
        })
    }

    /// A header's value, which is empty if there is none.
    pub(crate) fn header(&self, name: &str) -> &'a [u8] {
        self.headers.get(name.as_bytes()).copied().unwrap_or(&[])
    }

    /// A frame with the same headers and another payload.
    pub(crate) fn with_payload(&self, payload: &[u8]) -> Bytes {
        seal(self.written_headers, payload)
    }
}

/// A frame of our own. A header's value is cut to the 64 KiB that it can hold.
pub(crate) fn write(headers: &[(&str, &str)], payload: &[u8]) -> Bytes {
    let mut written = Vec::new();
    for (name, value) in headers {
        let value = &value[..value.floor_char_boundary(u16::MAX.into())];
        written.put_u8(name.len() as u8);
        written.put_slice(name.as_bytes());
        written.put_u8(STRING);
        written.put_u16(value.len() as u16);
        written.put_slice(value.as_bytes());
    }
    seal(&written, payload)
}

/// Whether a stream's first bytes are those of a frame.
pub(crate) fn begins_with_frame(start: &[u8]) -> bool {
    // A length's highest byte, with which no text begins.
    matches!(start, [0 | 1, ..])
}

fn seal(headers: &[u8], payload: &[u8]) -> Bytes {
    let length = PRELUDE_LEN + headers.len() + payload.len() + CHECKSUM_LEN;
    let mut frame = Vec::with_capacity(length);
    frame.put_u32(length as u32);
    frame.put_u32(headers.len() as u32);
    frame.put_u32(crc32fast::hash(&frame));
    frame.put_slice(headers);
    frame.put_slice(payload);
    frame.put_u32(crc32fast::hash(&frame));
    frame.into()
}

/// The bytes before their checksum, if that is right.
fn verified(bytes: &[u8]) -> Result<&[u8], Unreadable> {
    match bytes.split_last_chunk::<CHECKSUM_LEN>() {
        Some((data, checksum)) if crc32fast::hash(data).to_be_bytes() == *checksum => Ok(data),
        _ => Err(Unreadable::BadFrame),
    }
}

/// Takes a header's name and value off the front.
fn read_header<'a>(rest: &mut &'a [u8]) -> Result<(&'a [u8], &'a [u8]), Unreadable> {
    let name_len = read_length(rest, 1)?;
    let name = split_off(rest, name_len)?;
    let value_len = match split_off(rest, 1)?[0] {
        // True and false
        0 | 1 => 0,
        // Integers, and a timestamp
        2 => 1,
        3 => 2,
        4 => 4,
        5 | 8 => 8,
        // Bytes, and a string
        6 | STRING => read_length(rest, 2)?,
        // A UUID
        9 => 16,
        _ => return Err(Unreadable::BadFrame),
    };
    Ok((name, split_off(rest, value_len)?))
}

/// Takes a big-endian number of `width` bytes off the front.
fn read_length(rest: &mut &[u8], width: usize) -> Result<usize, Unreadable> {
    let mut length = 0;
    for &byte in split_off(rest, width)? {
        length = length << 8 | usize::from(byte);
    }
    Ok(length)
}

fn split_off<'a>(rest: &mut &'a [u8], length: usize) -> Result<&'a [u8], Unreadable> {
    rest.split_off(..length).ok_or(Unreadable::BadFrame)
}
