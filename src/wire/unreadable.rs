//! Why a body cannot be screened.

use std::fmt;

/// Why a body cannot be screened. It displays as a clause about "it", and never quotes the body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unreadable {
    NotUtf8,
    NotJson,
    /// More follows the first JSON value.
    Trailing,
    TooDeep,
    TooLarge,
    /// Keeping track of its parts would take many times its size.
    TooDense,
    /// The policy's `memory_bytes` are used up.
    NoRoom,
    /// Parsers would differ on what it says.
    Ambiguous,
    TokenIds,
    /// It is no answer of its dialect.
    Shape,
    /// It has none of the paths of an application's own dialect.
    NoPath,
    /// It is an array of messages, under a revision that has none.
    Batch,
    Encoded,
    /// A binary frame has a wrong checksum, length or header.
    BadFrame,
    /// The stream ended early.
    Cut,
    Broken,
    Stalled,
    /// Text followed the end of its choice.
    Resumed,
    /// A foreign layer changed a stream that was screened already.
    Altered,
    #[cfg(feature = "grpc")]
    NotProtobuf,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotUtf8 => "it is not UTF-8",
            Self::NotJson | Self::Trailing => "it is not one JSON object",
            Self::TooDeep => "it nests deeper than 128 levels",
            Self::TooLarge => "it is larger than the policy's limits allow",
            Self::TooDense => "it has too many tiny parts for its size",
            Self::Ambiguous => {
                "a key is repeated, in another letter case or of the wrong type, so it reads in two ways"
            }
            Self::NoRoom => "other calls take all the memory that the policy's memory_bytes allows",
            Self::TokenIds => "it holds token ids in place of text",
            Self::Shape => "it does not have the shape of the dialect that its path stands for",
            Self::NoPath => "it has none of the JSON paths that its dialect names",
            Self::Batch => "it is a batch, which its protocol revision does not have",
            Self::Encoded => "it has a content encoding that is not decoded here",
            Self::BadFrame => "one of its frames has a wrong checksum, length or header",
            Self::Cut => "it ended before it was complete",
            Self::Broken => "its connection or its compression broke",
            Self::Stalled => "it was silent for longer than the policy's idle_secs",
            Self::Resumed => "text followed the end of its choice",
            Self::Altered => "a layer between two guardrail layers changed its stream",
            #[cfg(feature = "grpc")]
            Self::NotProtobuf => "it is not one gRPC message of the method's type",
        })
    }
}
