//! Opt-in personal data, confirmed by its checksum where it has one, and by a word before it where it has no shape.

mod checksums;
mod email;
mod kinds;
mod money;
mod national;
mod network;
mod number;
mod phone;
#[cfg_attr(not(feature = "phone-regions"), path = "region_absent.rs")]
mod region;

pub(super) use kinds::{PERSONAL, Personal};
pub(super) use phone::{confirm as confirm_phone, pattern as phone_pattern};
pub(super) use region::Region;
