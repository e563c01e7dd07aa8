//! One page of a long list.

use super::fields::Fields;
use super::words::number;

/// What `pages` in `parts.html` needs.
pub(super) struct Pager {
    /// How many items stand on earlier pages.
    pub(super) skip: usize,
    pub(super) summary: String,
    pub(super) previous: Option<String>,
    pub(super) next: Option<String>,
}

impl Pager {
    /// The page that the query asks for, counted from 0.
    pub(super) fn wanted(query: &Fields) -> usize {
        query
            .get("page")
            .parse::<usize>()
            .unwrap_or(1)
            .saturating_sub(1)
    }

    /// A page beyond the end is the last one.
    pub(super) fn new(path: &str, query: &Fields, total: usize, size: usize) -> Self {
        let last = total.saturating_sub(1) / size;
        let page = Self::wanted(query).min(last);
        let link = |page: usize| query.link(path, "page", &(page + 1).to_string());
        let skip = page * size;
        let end = total.min(skip + size);
        Self {
            skip,
            summary: format!(
                "{} to {} of {}",
                number(skip + 1),
                number(end),
                number(total)
            ),
            previous: page.checked_sub(1).map(link),
            next: (page < last).then(|| link(page + 1)),
        }
    }
}
