//! The list of framings.

use http::HeaderValue;

use super::framer::Framer;
use super::kind::Framing;
use super::{aws, grpc, json_values, sse, text};

impl Framing {
    pub(in crate::wire) fn framer(self) -> &'static dyn Framer {
        match self {
            Self::Sse => &sse::Sse,
            Self::Lines => &json_values::Lines,
            Self::Array => &json_values::Array,
            Self::Text => &text::Text,
            Self::Grpc => &grpc::Grpc,
            Self::Aws => &aws::Aws,
        }
    }

    pub(crate) fn content_type(self) -> HeaderValue {
        HeaderValue::from_static(self.framer().content_type())
    }
}
