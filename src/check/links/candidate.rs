//! A possible link, and what ends it.

use std::ops::Range;

use super::address::{Address, End};
use super::destination::{self, Destination};
use super::escapes::{Form, Symbol};
use super::markup::Announced;

/// No address in running text goes on past these.
const DELIMITERS: &str = "\"`<>|，、；：！？（）「」『』【】《》“”‘’«»…—–";

pub(super) struct Link {
    pub(super) range: Range<usize>,
    /// The part of `range` that has a say in the host.
    pub(super) host_range: Range<usize>,
    /// One for each way to read it, the usual one first.
    pub(super) destinations: Vec<Destination>,
}

#[derive(Clone, Copy)]
enum Kind {
    /// In running text.
    Bare,
    /// An address whose host seemed to end at `from`, as a program reads it that goes on to the next
    /// space. To that, `https://example.com)@other.test` leads to `other.test`.
    Extended {
        from: End,
    },
    Markdown {
        defines: bool,
    },
    /// A Markdown target between `<` and `>`.
    Angled,
    Autolink {
        has_scheme: bool,
    },
    Attribute {
        quote: Option<char>,
        is_list: bool,
    },
}

/// What a symbol does to a candidate.
pub(super) enum Step {
    /// The symbol comes before the address.
    Skip,
    Take,
    /// The address has ended, though some programs would read on.
    Pause,
    End,
    /// It is no link.
    Drop,
}

pub(super) struct Candidate {
    kind: Kind,
    pub(super) address: Address,
    open_brackets: usize,
    /// It has been asked once, before its end, whether it can be a link at all.
    was_tried: bool,
}

impl Candidate {
    pub(super) fn bare(address: Address) -> Self {
        Self::new(Kind::Bare, address)
    }

    pub(super) fn announced(announced: Announced) -> Self {
        let kind = match announced {
            Announced::Markdown { defines } => Kind::Markdown { defines },
            Announced::Autolink => Kind::Autolink { has_scheme: false },
            Announced::Attribute { is_list } => Kind::Attribute {
                quote: None,
                is_list,
            },
        };
        Self::new(kind, Address::default())
    }

    fn new(kind: Kind, address: Address) -> Self {
        Self {
            kind,
            address,
            open_brackets: 0,
            was_tried: false,
        }
    }

    pub(super) fn is_bare(&self) -> bool {
        matches!(self.kind, Kind::Bare)
    }

    /// Whether it is an extended reading whose host has not ended.
    pub(super) fn is_extending(&self) -> bool {
        matches!(self.kind, Kind::Extended { .. }) && !self.address.has_path()
    }

    /// The reading that goes on past a pause, if that can change the host.
    pub(super) fn extended(&self, from: End) -> Option<Self> {
        let has_open_host = self.address.start().is_some() && !self.address.has_path();
        has_open_host.then(|| Self::new(Kind::Extended { from }, self.address.clone()))
    }

    /// The next address of a list.
    pub(super) fn successor(&self) -> Option<Self> {
        let is_list = matches!(self.kind, Kind::Attribute { is_list: true, .. });
        is_list.then(|| Self::new(self.kind, Address::default()))
    }

    pub(super) fn step(&mut self, symbol: &Symbol<'_>) -> Step {
        match self.kind {
            Kind::Bare | Kind::Extended { .. }
                if symbol.is_plain_space() || symbol.is_plain('<') =>
            {
                Step::End
            }
            Kind::Bare => self.step_bare(symbol),
            Kind::Extended { .. } if self.address.has_path() && !self.was_tried => {
                self.was_tried = true;
                if self.link().is_some() {
                    Step::Take
                } else {
                    Step::Drop
                }
            }
            Kind::Extended { .. } => Step::Take,
            Kind::Markdown { defines } => self.step_markdown(symbol, defines),
            Kind::Angled if symbol.is_plain('>') || symbol.is_plain('\n') => Step::End,
            Kind::Angled => self.step_enclosed(symbol),
            Kind::Autolink { has_scheme } => self.step_autolink(symbol, has_scheme),
            Kind::Attribute { quote, is_list } => self.step_attribute(symbol, quote, is_list),
        }
    }

    fn step_bare(&mut self, symbol: &Symbol<'_>) -> Step {
        let is_in_host = !self.address.has_path();
        let opens_ipv6 = symbol.char == '[' && matches!(self.address.last, Some('/' | '@'));
        match symbol.char {
            '(' | '[' | '\'' if is_in_host && !opens_ipv6 => return Step::Pause,
            '。' if !is_in_host => return Step::Pause,
            '(' | '[' | '{' => self.open_brackets += 1,
            ')' | ']' | '}' if self.open_brackets == 0 => return Step::Pause,
            ')' | ']' | '}' => self.open_brackets -= 1,
            c if c.is_whitespace() || DELIMITERS.contains(c) => return Step::Pause,
            _ => {}
        }
        Step::Take
    }

    fn step_markdown(&mut self, symbol: &Symbol<'_>, defines: bool) -> Step {
        if self.address.start().is_none() {
            // The target may stand on the next line of a block quote.
            if symbol.char <= ' ' || symbol.is_plain('>') {
                return Step::Skip;
            }
            if symbol.char == '<' && symbol.may_be_markup() {
                self.kind = Kind::Angled;
                return Step::Skip;
            }
        }
        if symbol.is_plain_space() {
            return Step::End;
        }
        if defines {
            // In JSON, its line ends with an escape or with the string.
            let ends_line =
                symbol.is_plain('"') || (symbol.form == Form::Json && symbol.char.is_whitespace());
            if ends_line && self.address.last != Some(':') {
                return Step::Pause;
            }
        } else if symbol.is_plain(')') && self.open_brackets == 0 {
            return Step::End;
        } else if symbol.is_plain('(') {
            self.open_brackets += 1;
        } else if symbol.is_plain(')') {
            self.open_brackets -= 1;
        }
        Step::Take
    }

    fn step_autolink(&mut self, symbol: &Symbol<'_>, has_scheme: bool) -> Step {
        match symbol.char {
            '>' if has_scheme && symbol.may_be_markup() => Step::End,
            _ if symbol.is_plain_space() || symbol.is_plain('<') => Step::Drop,
            ':' if self.address.start().is_some() => {
                self.kind = Kind::Autolink { has_scheme: true };
                Step::Take
            }
            c if has_scheme || c.is_ascii_alphanumeric() || "+-.".contains(c) => Step::Take,
            _ => Step::Drop,
        }
    }

    fn step_attribute(&mut self, symbol: &Symbol<'_>, quote: Option<char>, is_list: bool) -> Step {
        let c = symbol.char;
        let has_begun = self.address.start().is_some();
        let is_quote = matches!(c, '"' | '\'') && symbol.form != Form::Entity;
        if quote.is_none() && is_quote && !has_begun {
            self.kind = Kind::Attribute {
                quote: Some(c),
                is_list,
            };
            return Step::Skip;
        }
        let ends = match quote {
            Some(quote) => is_quote && c == quote && symbol.form != Form::Json,
            None => symbol.is_plain('>') || (has_begun && symbol.is_plain_space()),
        };
        if ends {
            Step::End
        } else if is_list && (c == ',' || c.is_ascii_whitespace()) {
            if has_begun { Step::Pause } else { Step::Skip }
        } else {
            self.step_enclosed(symbol)
        }
    }

    /// For an address that may hold spaces.
    fn step_enclosed(&mut self, symbol: &Symbol<'_>) -> Step {
        if symbol.char <= ' ' && self.address.start().is_none() {
            return Step::Skip;
        }
        // No scheme has a space, so a quote that is never closed need not hold back what follows.
        if symbol.char == ' ' && !std::mem::replace(&mut self.was_tried, true) {
            let text = self.address.text(self.address.end);
            if destination::of(&format!("{text} x"), true).is_empty() && self.link().is_none() {
                return Step::Drop;
            }
        }
        Step::Take
    }

    /// The link, if the text ends here.
    pub(super) fn link_at_the_end(&self) -> Option<Link> {
        match self.kind {
            Kind::Autolink { .. } => None,
            _ => self.link(),
        }
    }

    pub(super) fn link(&self) -> Option<Link> {
        let address = &self.address;
        address.start()?;
        let end = match self.kind {
            Kind::Bare | Kind::Extended { .. } => address.end_before_punctuation,
            _ => address.end,
        };
        let text = address.text(end);
        let destinations = match self.kind {
            Kind::Bare if text.eq_ignore_ascii_case("http://www") => return None,
            Kind::Extended { from } => {
                // Without a further dot or `@`, it is only a word that follows the address.
                let added = text.get(address.text(from).len()..).unwrap_or_default();
                if !added.contains(['.', '。', '．', '｡', '@', '%', '&', '\\']) {
                    return None;
                }
                let known = destination::possible_hosts(&address.text(from));
                let mut hosts = destination::possible_hosts(&text);
                hosts.retain(|host| !known.contains(host));
                hosts
            }
            kind => destination::of(&text, matches!(kind, Kind::Attribute { .. })),
        };
        (!destinations.is_empty()).then(|| Link {
            range: address.range(end),
            host_range: address.host_range(end),
            destinations,
        })
    }

    /// What it counts as if it cannot be followed to its end.
    pub(super) fn unreadable(&self) -> Option<Link> {
        self.address.start()?;
        Some(Link {
            range: self.address.range(self.address.end),
            host_range: 0..0,
            destinations: vec![Destination::Unreadable],
        })
    }
}
