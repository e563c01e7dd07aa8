//! One compiled kind of text that a detector can find.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use regex_automata::{Input, meta};
use regex_syntax::hir::Hir;

use super::automaton::{Automaton, LONG_PIECE};
use super::candidate::Window;
use super::compile::{finder, mark_matched_bytes, parse_built_in, parse_operators};
use super::hidden_text;
use super::matches::Match;
use super::personal::{self, PERSONAL, Region};
use super::secret::{Progress, SecretSearch};
use super::set::Set;

pub(crate) const SECRET: &str = "secret";
const HIDDEN_TEXT: &str = "hidden-text";
const PHONE: &str = "phone";

/// A handle that is cheap to clone.
#[derive(Clone)]
pub(crate) struct Kind(Arc<Compiled>);

struct Compiled {
    name: String,
    search: Search,
}

enum Search {
    Secret(Box<SecretSearch>),
    Pattern(Box<PatternSearch>),
}

struct PatternSearch {
    automaton: Automaton,
    finder: meta::Regex,
    /// The bytes that can be part of a match.
    matched_bytes: [bool; 256],
}

impl Kind {
    pub(crate) fn secret() -> Self {
        static KIND: LazyLock<Kind> = LazyLock::new(|| {
            let search = SecretSearch::new().expect("the built-in patterns compile");
            Kind::new(SECRET, Search::Secret(Box::new(search)))
        });
        KIND.clone()
    }

    /// The built-in kind of this name, in any letter case and with `_` or a space for `-`.
    ///
    /// Each is compiled once per process, when it is first asked for. `phone` passes over the regions that
    /// `check_phone_region` refuses.
    pub(crate) fn built_in(name: &str, phone_regions: &[String]) -> Option<Self> {
        /// By name and phone regions.
        static COMPILED: Mutex<BTreeMap<(&str, Vec<String>), Kind>> = Mutex::new(BTreeMap::new());

        let written = name.trim().to_lowercase().replace(['_', ' '], "-");
        let name = Self::built_in_names().find(|name| *name == written)?;
        if name == SECRET {
            return Some(Self::secret());
        }
        let mut regions = Vec::new();
        if name == PHONE {
            regions.extend(phone_regions.iter().map(|code| code.trim().to_uppercase()));
            regions.sort_unstable();
            regions.dedup();
        }
        let mut compiled = COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
        let kind = compiled
            .entry((name, regions))
            .or_insert_with_key(|(name, regions)| {
                Self::compile(name, regions).expect("the built-in patterns compile")
            });
        Some(kind.clone())
    }

    /// An operator's pattern. The error finishes the sentence "The pattern …".
    pub(crate) fn pattern(name: &str, regex: &str) -> Result<Self, String> {
        Self::of_pattern(name, Set::Operator, parse_operators(regex)?).ok_or_else(|| {
            "is too large; use shorter repetitions, or ASCII classes such as [A-Za-z0-9] in place of \\w".to_owned()
        })
    }

    pub(crate) fn built_in_names() -> impl Iterator<Item = &'static str> + Clone {
        [SECRET, HIDDEN_TEXT]
            .into_iter()
            .chain(Self::personal_names())
    }

    /// What `[redaction] pii` may name.
    pub(crate) fn personal_names() -> impl Iterator<Item = &'static str> + Clone {
        [PHONE]
            .into_iter()
            .chain(PERSONAL.iter().map(|kind| kind.name))
    }

    /// Whether `phone` knows the national numbers of a region such as `DE`. The error is a whole message.
    pub(crate) fn check_phone_region(code: &str) -> Result<(), String> {
        Region::check(&code.trim().to_uppercase())
    }

    /// Whether both are handles to one compiled kind.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.name
    }

    fn new(name: &str, search: Search) -> Self {
        Self(Arc::new(Compiled {
            name: name.to_owned(),
            search,
        }))
    }

    fn compile(name: &str, regions: &[String]) -> Option<Self> {
        let (set, pattern) = match name {
            HIDDEN_TEXT => (Set::HiddenText, hidden_text::PATTERN.to_owned()),
            PHONE => {
                let regions: Vec<_> = regions
                    .iter()
                    .filter_map(|code| Region::new(code))
                    .collect();
                let pattern = personal::phone_pattern(&regions);
                (Set::Phone(regions), pattern)
            }
            _ => {
                let kind = PERSONAL.iter().find(|kind| kind.name == name)?;
                (Set::Personal(kind), kind.pattern())
            }
        };
        Self::of_pattern(name, set, parse_built_in(&[pattern])?.pop()?)
    }

    fn of_pattern(name: &str, set: Set, pattern: Hir) -> Option<Self> {
        let automaton = Automaton::new(set, std::slice::from_ref(&pattern))?;
        let mut matched_bytes = [false; 256];
        mark_matched_bytes(&pattern, &mut matched_bytes);
        let search = PatternSearch {
            automaton,
            finder: finder(&pattern)?,
            matched_bytes,
        };
        Some(Self::new(name, Search::Pattern(Box::new(search))))
    }

    /// No secret is a JSON number.
    pub(super) fn may_be_number(&self) -> bool {
        matches!(self.0.search, Search::Pattern(_))
    }

    /// Whether the name of a JSON member makes its whole string a match.
    pub(super) fn is_assigned(&self, name: &str, text: &str) -> bool {
        matches!(&self.0.search, Search::Secret(search) if search.is_assigned(name, text))
    }

    /// Feeds the window from index `at` on. With `end`, the text ends there.
    #[inline]
    pub(super) fn feed(
        &self,
        progress: &mut Progress,
        window: &Window<'_>,
        at: usize,
        end: bool,
        found: &mut Vec<Match>,
    ) {
        match &self.0.search {
            Search::Secret(search) => search.feed(progress, window, at, end, found),
            Search::Pattern(search) => search.feed(progress, window, at, end, found),
        }
    }

    pub(super) fn let_words_go(&self, progress: &mut Progress, window: &Window<'_>) -> bool {
        match &self.0.search {
            Search::Secret(search) => search.let_words_go(progress, window),
            Search::Pattern(search) => search.automaton.let_words_go(&mut progress.runs[0], window),
        }
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kind").field(&self.name()).finish()
    }
}

impl PatternSearch {
    fn feed(
        &self,
        progress: &mut Progress,
        window: &Window<'_>,
        at: usize,
        end: bool,
        found: &mut Vec<Match>,
    ) {
        let runs = &mut progress.runs[0];
        let bytes = window.text.as_bytes();
        // The finder cannot see a match that the next piece will complete.
        let open_from = if end {
            bytes.len()
        } else {
            self.open_from(bytes, at)
        };
        let mut at = self.automaton.feed(runs, window, at, at, found);
        while at < open_from
            && let Some(next) = self.finder.search(&Input::new(bytes).range(at..open_from))
        {
            at = self.automaton.feed(
                runs,
                window,
                next.start(),
                next.end().max(next.start() + 1),
                found,
            );
        }
        self.automaton
            .feed(runs, window, at.max(open_from), bytes.len(), found);
        self.automaton.pause(runs, window, end, found);
    }

    /// No match that begins in the piece before this index can go on after the piece.
    fn open_from(&self, bytes: &[u8], at: usize) -> usize {
        if bytes.len() - at < LONG_PIECE {
            return at;
        }
        let is_in_no_match = |&byte: &u8| !self.matched_bytes[usize::from(byte)];
        at + bytes[at..].iter().rposition(is_in_no_match).unwrap_or(0)
    }
}
