//! What folding needs to know about a character, worked out a page at a time and on first use.

use std::iter::once;
use std::sync::{LazyLock, OnceLock};

use regex_syntax::hir::{Class, ClassUnicodeRange, HirKind};
use unicode_normalization::char::{
    canonical_combining_class, decompose_canonical, decompose_compatible,
};
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

/// Every byte of a letter, mark or digit of a script that is written with spaces.
pub(super) const WORD: u8 = 1;
/// The first byte of any other character but a space.
pub(super) const SYMBOL: u8 = 2;
/// Every byte of a letter, mark or digit of a script that is written without spaces.
pub(super) const UNSPACED: u8 = 4;

#[derive(Clone, Copy)]
pub(super) struct CharInfo {
    /// What the character folds to, unless that is several characters.
    pub(super) folded: Option<char>,
    /// `WORD`, `UNSPACED` or 0.
    pub(super) kind: u8,
    /// The canonical combining class that its fold begins with.
    pub(super) class: u8,
    /// It may compose with the character before it.
    pub(super) composes: bool,
    /// Nothing that follows can compose with it.
    pub(super) inert: bool,
    pub(super) ignorable: bool,
}

impl CharInfo {
    /// Whether it can change what was folded before it.
    pub(super) fn joins(self) -> bool {
        self.composes || self.class != 0
    }
}

#[inline]
pub(super) fn info(c: char) -> CharInfo {
    static PAGES: [OnceLock<Box<[CharInfo; 256]>>; 0x1100] = [const { OnceLock::new() }; 0x1100];
    let code = u32::from(c);
    let page = PAGES[code as usize >> 8].get_or_init(|| {
        Box::new(std::array::from_fn(|low| {
            describe(char::from_u32(code & !0xff | low as u32).unwrap_or('\0'))
        }))
    });
    page[code as usize & 0xff]
}

/// How many bytes at the start are common Han or kana. Each has three, is `UNSPACED`, folds to itself and joins nothing,
/// so it needs no `info`, whose pages for Han do not fit the processor's cache.
#[inline]
pub(super) fn han_and_kana_length(bytes: &[u8]) -> usize {
    let mut length = 0;
    for &[a, b, c] in bytes.as_chunks().0 {
        let utf8 = u32::from_be_bytes([0, a, b, c]);
        let is_han = (0xe4_b8_80..=0xe9_bf_bf).contains(&utf8);
        let is_hiragana = (0xe3_81_81..=0xe3_82_96).contains(&utf8);
        let is_katakana = (0xe3_82_a1..=0xe3_83_ba).contains(&utf8);
        let is_length_mark = utf8 == 0xe3_83_bc;
        // Japanese changes its script at random, so branches between these would be guessed wrong.
        if u8::from(is_han)
            + u8::from(is_hiragana)
            + u8::from(is_katakana)
            + u8::from(is_length_mark)
            == 0
        {
            break;
        }
        length += 3;
    }
    length
}

/// Whether rendering drops the character.
pub(crate) fn is_invisible(c: char) -> bool {
    !c.is_ascii() && info(c).ignorable
}

/// The character decomposed and in one case. Composing that again gives its fold.
pub(super) fn decomposed(c: char, mut emit: impl FnMut(char)) {
    static LETTER_OR_DIGIT: LazyLock<Set> = LazyLock::new(|| Set::new(r"[\p{L}\p{Nd}]"));
    let emit = |part| emit(simplified(part));
    if LETTER_OR_DIGIT.has(c) {
        decompose_compatible(c, emit)
    } else {
        decompose_canonical(c, emit)
    }
}

fn simplified(c: char) -> char {
    match c {
        '\u{2010}' | '\u{2011}' => '-',
        '\u{2018}' | '\u{2019}' | '\u{02bc}' => '\'',
        // Going through upper case would turn these two into the letters i and iota.
        'ı' | '\u{0345}' => c,
        _ if c.is_whitespace() => ' ',
        _ => {
            let upper = only(c.to_uppercase()).unwrap_or(c);
            only(upper.to_lowercase()).unwrap_or(c)
        }
    }
}

/// The character, if there is exactly one.
fn only(mut chars: impl Iterator<Item = char>) -> Option<char> {
    chars.next().filter(|_| chars.next().is_none())
}

fn describe(c: char) -> CharInfo {
    static WORDS: LazyLock<Set> = LazyLock::new(|| Set::new(r"[\p{L}\p{M}\p{Nd}]"));
    // The listed ones belong to no single script: length, voicing and closing marks of Japanese.
    static WITHOUT_SPACES: LazyLock<Set> = LazyLock::new(|| {
        Set::new(
            r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\u30FC\u3006\u3099\u309A]",
        )
    });
    static COMPOSABLE: LazyLock<Set> =
        LazyLock::new(|| Set::new(r"[[\p{L}\p{M}\p{Sm}\p{Sk}\p{So}\p{Cn}]--\p{Han}]"));
    static IGNORABLE: LazyLock<Set> =
        LazyLock::new(|| Set::new(r"\p{Default_Ignorable_Code_Point}"));

    let mut parts = Vec::new();
    decomposed(c, |part| parts.push(part));
    let first = parts.first().copied().unwrap_or(c);
    CharInfo {
        folded: only(parts.into_iter().nfc()),
        kind: match (WORDS.has(first), WITHOUT_SPACES.has(first)) {
            (false, _) => 0,
            (true, false) => WORD,
            (true, true) => UNSPACED,
        },
        class: canonical_combining_class(first),
        composes: is_nfc_quick(once(first)) == IsNormalized::Maybe,
        inert: !COMPOSABLE.has(first),
        ignorable: IGNORABLE.has(c),
    }
}

/// A Unicode property, from the tables that the regex parser brings anyway.
struct Set(Vec<ClassUnicodeRange>);

impl Set {
    fn new(class: &str) -> Self {
        match regex_syntax::parse(class).map(|hir| hir.into_kind()) {
            Ok(HirKind::Class(Class::Unicode(class))) => Self(class.ranges().to_vec()),
            _ => unreachable!("{class} is a character class"),
        }
    }

    fn has(&self, c: char) -> bool {
        self.0
            .get(self.0.partition_point(|range| range.end() < c))
            .is_some_and(|range| range.start() <= c)
    }
}
