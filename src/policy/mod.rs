//! The policy: what its owner wrote, its compiled form, and the handle that layers share.

mod call_policy;
mod clashes;
mod detector;
mod detector_setup;
mod error;
mod filter;
mod handle;
mod key_holder;
mod keywords;
mod language;
mod limits;
mod link_rule;
mod list_terms;
#[cfg(feature = "models")]
mod local_model;
mod model;
mod names;
#[cfg(not(feature = "models"))]
mod no_local_model;
mod oddities;
mod path_warnings;
mod pattern;
mod placeholder_key;
mod rule;
mod rule_warnings;
mod serde_messages;
#[cfg(feature = "term-files")]
pub(crate) mod sheet;
mod snapshot;
mod source;
#[cfg(feature = "term-files")]
mod term_file;
#[cfg(feature = "term-files")]
mod term_table;
#[cfg(feature = "term-files")]
mod text_file;
#[cfg(feature = "toml")]
mod toml_file;
mod tool_rule;
mod trust;
mod validate;
mod warnings;
mod written_terms;

#[cfg(not(feature = "models"))]
use no_local_model as local_model;

pub(crate) use call_policy::{BoundToolRule, CallPolicy, FilterRule, List};
pub(crate) use detector::{CompiledDetector, DetectorSettings, Found};
pub use error::PolicyError;
#[cfg(feature = "cli")]
pub(crate) use error::printable;
pub use handle::Policy;
pub(crate) use keywords::{Action, DetectorApi, FilterAction, Mode, OnBlock, Turns};
pub(crate) use limits::Limits;

pub(crate) use local_model::LocalModel;
pub(crate) use snapshot::Snapshot;
#[cfg(feature = "cli")]
pub(crate) use text_file::{decode, read_text};
pub(crate) use tool_rule::ToolRule;
pub(crate) use trust::JudgeTarget;
#[cfg(feature = "links")]
pub(crate) use {keywords::LinkAction, link_rule::AppliedLinkRule};

#[cfg(feature = "cli")]
pub(crate) use {
    key_holder::{Caller, Reviewer, key_digest},
    keywords::{AppliesTo, StreamMode, Zone},
    language::base_code,
    model::{Configuration, Model, TermList},
    names::same_name,
    rule::Configurations,
    source::local_models,
    text_file::read_lines,
};
