//! Finds where Markdown and HTML announce an address.
//!
//! It does not parse a document, since programs disagree on those. Whatever may announce an address
//! counts, even in code or in a comment.

use super::escapes::{Form, Symbol};

const ADDRESS_ATTRIBUTES: [&str; 8] = [
    "href",
    "src",
    "poster",
    "action",
    "formaction",
    "background",
    "data",
    "cite",
];
const LIST_ATTRIBUTES: [&str; 3] = ["srcset", "imagesrcset", "ping"];
/// Longer than any of those.
const MAX_NAME: usize = 16;

/// What comes after a symbol.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Announced {
    /// The target of `[text](`, or of the definition `[label]:`.
    Markdown { defines: bool },
    /// Perhaps `scheme:…>`.
    Autolink,
    /// The value of an attribute.
    Attribute { is_list: bool },
}

#[derive(Default)]
pub(super) struct Markup {
    /// The line has more than the marks of quotes and lists.
    line_has_text: bool,
    /// The last bracket was a `[` that began its line.
    is_in_label: bool,
    is_after_bracket: bool,
    is_after_label: bool,
    tag: Tag,
    /// The last word in a tag, in lower case.
    name: String,
    name_has_ended: bool,
}

impl Markup {
    /// Whether only a bracket, `<` or a line break can change anything.
    pub(super) fn is_idle(&self) -> bool {
        self.line_has_text && !self.is_after_bracket && self.tag == Tag::default()
    }

    pub(super) fn push(&mut self, symbol: &Symbol<'_>) -> Option<Announced> {
        let in_markdown = self.read_markdown(symbol);
        let in_html = self.read_html(symbol);
        in_markdown.or(in_html)
    }

    fn read_markdown(&mut self, symbol: &Symbol<'_>) -> Option<Announced> {
        let c = if symbol.may_be_markup() {
            symbol.char
        } else {
            'x'
        };
        let defines = c == ':' && self.is_after_label;
        let has_target = defines || (c == '(' && self.is_after_bracket);
        self.is_after_bracket = c == ']';
        self.is_after_label = c == ']' && self.is_in_label;
        if symbol.is_plain(']') {
            self.is_in_label = false;
        } else if c == '[' && !self.line_has_text {
            self.is_in_label = true;
        }
        if matches!(c, '\n' | '\r') || defines {
            self.line_has_text = false;
        } else if !c.is_ascii_digit() && !" \t>-*+.):\"\u{feff}".contains(c) {
            self.line_has_text = true;
        }
        if has_target {
            return Some(Announced::Markdown { defines });
        }
        (c == '<').then_some(Announced::Autolink)
    }

    fn read_html(&mut self, symbol: &Symbol<'_>) -> Option<Announced> {
        let was_inside = self.tag.inside;
        self.tag = match symbol.form {
            Form::Plain => self.tag.after(symbol.char),
            Form::Entity => self.tag.after('&'),
            // It is an escape in JSON, and none in HTML.
            Form::Backslash | Form::Json => {
                let as_written = symbol.written.chars().fold(self.tag, Tag::after);
                as_written.or(self.tag.after(symbol.char))
            }
        };
        if !was_inside {
            self.name.clear();
            return None;
        }
        match symbol.char {
            '=' => {
                let is_list = LIST_ATTRIBUTES.contains(&self.name.as_str());
                let has_address = is_list || ADDRESS_ATTRIBUTES.contains(&self.name.as_str());
                self.name.clear();
                return has_address.then_some(Announced::Attribute { is_list });
            }
            '/' | '"' | '\'' | ':' => self.name.clear(),
            c if c.is_ascii_whitespace() => self.name_has_ended = true,
            c => {
                if std::mem::take(&mut self.name_has_ended) {
                    self.name.clear();
                }
                if self.name.len() < MAX_NAME {
                    self.name.push(c.to_ascii_lowercase());
                }
            }
        }
        None
    }
}

/// Every place in a tag at which the text may be. What only looks like a tag thus hides no real one.
#[derive(Clone, Copy, Default, PartialEq)]
struct Tag {
    after_opener: bool,
    inside: bool,
    after_equals: bool,
    in_double_quotes: bool,
    in_single_quotes: bool,
}

impl Tag {
    fn after(self, c: char) -> Self {
        let quoted = |is_open: bool, quote: char| {
            if c == quote {
                self.after_equals
            } else {
                is_open
            }
        };
        Self {
            after_opener: c == '<',
            inside: (self.after_opener && c.is_ascii_alphabetic())
                || (self.inside && c != '>')
                || (self.in_double_quotes && c == '"')
                || (self.in_single_quotes && c == '\''),
            after_equals: (self.inside && c == '=')
                || (self.after_equals && c.is_ascii_whitespace()),
            in_double_quotes: quoted(self.in_double_quotes, '"'),
            in_single_quotes: quoted(self.in_single_quotes, '\''),
        }
    }

    fn or(self, other: Self) -> Self {
        Self {
            after_opener: self.after_opener || other.after_opener,
            inside: self.inside || other.inside,
            after_equals: self.after_equals || other.after_equals,
            in_double_quotes: self.in_double_quotes || other.in_double_quotes,
            in_single_quotes: self.in_single_quotes || other.in_single_quotes,
        }
    }
}
