//! Placeholders stand for values that the provider must not see. `patterns` writes them into a
//! prompt, and `Restore` puts the values back into the answer. The table lives for one call.

pub(super) mod json_depth;
pub(super) mod restore;
pub(super) mod table;
