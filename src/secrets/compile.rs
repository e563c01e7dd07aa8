//! Turns patterns into anchored DFAs.

use regex_automata::dfa::{Automaton as _, StartKind, dense};
use regex_automata::nfa::thompson;
use regex_automata::util::primitives::StateID;
use regex_automata::util::start;
use regex_automata::{Anchored, MatchKind, meta};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Class, Hir, HirKind, Look, Repetition};

/// The most memory that one set of patterns may take, compiled or while it is compiled.
const MAX_BYTES: usize = 8 << 20;

pub(super) type Dfa = dense::DFA<Vec<u32>>;

/// Built-in patterns match bytes.
pub(super) fn parse_built_in(patterns: &[String]) -> Option<Vec<Hir>> {
    let parse = |pattern: &String| {
        ParserBuilder::new()
            .unicode(false)
            .utf8(false)
            .build()
            .parse(pattern)
            .ok()
    };
    patterns.iter().map(parse).collect()
}

/// The error finishes the sentence "The pattern …".
pub(super) fn parse_operators(pattern: &str) -> Result<Hir, String> {
    let hir = regex_syntax::parse(pattern).map_err(|error| {
        let report = error.to_string();
        format!(
            "is not a valid regex: {}",
            report.rsplit("error: ").next().unwrap_or_default()
        )
    })?;
    if hir.properties().maximum_len() == Some(0) || hir.properties().minimum_len().is_none() {
        return Err(
            "can match nothing but the empty string; write what is to be masked".to_owned(),
        );
    }
    Ok(map_looks(&hir, |look| Hir::look(ascii_look(look))))
}

/// `None` if it would be too large.
pub(super) fn nfa(patterns: &[Hir]) -> Option<thompson::NFA> {
    let config = thompson::Config::new()
        .utf8(false)
        .nfa_size_limit(Some(MAX_BYTES))
        .which_captures(thompson::WhichCaptures::None);
    thompson::Compiler::new()
        .configure(config)
        .build_many_from_hir(patterns)
        .ok()
}

/// `None` if it would be too large.
pub(super) fn anchored_dfa(patterns: &[Hir], kind: MatchKind) -> Option<Dfa> {
    let config = dense::Config::new()
        .match_kind(kind)
        .start_kind(StartKind::Anchored)
        .accelerate(false)
        .dfa_size_limit(Some(MAX_BYTES))
        .determinize_size_limit(Some(MAX_BYTES));
    dense::Builder::new()
        .configure(config)
        .build_from_nfa(&nfa(patterns)?)
        .ok()
}

/// The state in which a run begins after this byte.
pub(super) fn start_after(dfa: &Dfa, before: Option<u8>) -> Option<StateID> {
    dfa.start_state(
        &start::Config::new()
            .anchored(Anchored::Yes)
            .look_behind(before),
    )
    .ok()
}

/// Marks the bytes that can be part of a match, and perhaps more of those beyond ASCII.
pub(super) fn mark_matched_bytes(pattern: &Hir, matched: &mut [bool; 256]) {
    match pattern.kind() {
        HirKind::Literal(literal) => {
            for &byte in &literal.0 {
                matched[usize::from(byte)] = true;
            }
        }
        HirKind::Class(Class::Bytes(class)) => {
            for range in class.ranges() {
                matched[usize::from(range.start())..=usize::from(range.end())].fill(true);
            }
        }
        HirKind::Class(Class::Unicode(class)) => {
            for range in class.ranges() {
                let first = (range.start() as usize).min(0x80);
                let last = if range.end().is_ascii() {
                    range.end() as usize
                } else {
                    0xff
                };
                matched[first..=last].fill(true);
            }
        }
        other => {
            for part in other.subs() {
                mark_matched_bytes(part, matched);
            }
        }
    }
}

/// A search that matches wherever a run of the pattern can come to anything.
pub(super) fn finder(pattern: &Hir) -> Option<meta::Regex> {
    let config = meta::Config::new().utf8_empty(false).onepass(false);
    meta::Builder::new()
        .configure(config)
        .build_from_hir(&map_looks(pattern, |_| Hir::empty()))
        .ok()
}

fn map_looks(hir: &Hir, map: fn(Look) -> Hir) -> Hir {
    let all = |parts: &[Hir]| parts.iter().map(|part| map_looks(part, map)).collect();
    match hir.kind() {
        HirKind::Look(look) => map(*look),
        HirKind::Capture(group) => map_looks(&group.sub, map),
        HirKind::Repetition(it) => Hir::repetition(Repetition::with(it, map_looks(&it.sub, map))),
        HirKind::Concat(parts) => Hir::concat(all(parts)),
        HirKind::Alternation(parts) => Hir::alternation(all(parts)),
        HirKind::Empty | HirKind::Literal(_) | HirKind::Class(_) => hir.clone(),
    }
}

/// A DFA knows ASCII word boundaries only. They also hold beside CJK text, as a secret's should.
fn ascii_look(look: Look) -> Look {
    match look {
        Look::WordUnicode => Look::WordAscii,
        Look::WordUnicodeNegate => Look::WordAsciiNegate,
        Look::WordStartUnicode => Look::WordStartAscii,
        Look::WordEndUnicode => Look::WordEndAscii,
        Look::WordStartHalfUnicode => Look::WordStartHalfAscii,
        Look::WordEndHalfUnicode => Look::WordEndHalfAscii,
        other => other,
    }
}
