//! What an inner layer released, so that an outer one can tell whether it has changed since.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes};
use http::StatusCode;

use crate::wire::Framing;

pub(crate) struct Receipt {
    pub(crate) status: StatusCode,
    pub(crate) released: Released,
}

pub(crate) enum Released {
    Whole(Bytes),
    Stream(Framing, Arc<Mutex<InTransit>>),
}

/// What an inner layer has released and the outer one has not yet seen.
#[derive(Default)]
pub(crate) struct InTransit {
    pub(crate) data: VecDeque<Bytes>,
    /// The inner layer has sent all that it will.
    pub(crate) has_ended: bool,
}

impl InTransit {
    /// Whether `data` is what was released next, however it has been cut since.
    pub(crate) fn take(&mut self, mut data: &[u8]) -> bool {
        while !data.is_empty() {
            let Some(released) = self.data.front_mut() else {
                return false;
            };
            let length = released.len().min(data.len());
            if released.as_ptr() != data.as_ptr() && released[..length] != data[..length] {
                return false;
            }
            released.advance(length);
            data = &data[length..];
            self.data.pop_front_if(|released| released.is_empty());
        }
        true
    }

    pub(crate) fn is_over(&self) -> bool {
        self.has_ended && self.data.iter().all(Bytes::is_empty)
    }
}
