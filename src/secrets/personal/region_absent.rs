//! Without the feature `phone-regions` there is no region.

pub(crate) enum Region {}

impl Region {
    pub(crate) fn check(_code: &str) -> Result<(), String> {
        Err(
            "national phone numbers need the feature `phone-regions` of tower-guardrails"
                .to_owned(),
        )
    }

    pub(crate) fn new(_code: &str) -> Option<Self> {
        None
    }

    pub(super) fn has(&self, _digits: &[u8]) -> bool {
        match *self {}
    }
}
