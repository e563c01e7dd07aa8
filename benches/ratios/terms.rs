//! The term matcher, with its whole contract, against a lower-case pass and aho-corasick with a whole-word check.

use std::path::Path;
use std::process::Command;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use tower_guardrails::{Policy, ProviderCallContext, Stage};

use crate::corpus;
use crate::measure::{Target, memory, race, report};

/// Set for a child process that only loads this policy, so that its memory is not mixed with the corpora's.
const MEMORY_OF: &str = "GUARDRAILS_BENCH_MEMORY_OF";

fn baseline(terms: &[String]) -> AhoCorasick {
    let lower = terms.iter().map(|term| term.to_lowercase());
    AhoCorasick::builder()
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .build(lower)
        .unwrap()
}

fn whole_words(automaton: &AhoCorasick, text: &str) -> usize {
    let lower = text.to_lowercase();
    let whole = automaton.find_overlapping_iter(&lower).filter(|found| {
        !lower[..found.start()].ends_with(char::is_alphanumeric)
            && !lower[found.end()..].starts_with(char::is_alphanumeric)
    });
    whole.count()
}

pub(crate) fn run() {
    let context = ProviderCallContext::new();
    type Words = fn(usize, &str) -> Vec<String>;
    let corpora: [(_, _, Words, _); 4] = [
        (
            "English",
            corpus::english(),
            corpus::english_words,
            [1.0, 2.0, 3.0],
        ),
        (
            "German",
            corpus::german(),
            corpus::german_words,
            [1.0, 2.0, 3.0],
        ),
        (
            "Markdown",
            corpus::markdown(),
            corpus::english_words,
            [2.0; 3],
        ),
        (
            "Japanese",
            corpus::japanese(),
            corpus::japanese_terms,
            [2.0; 3],
        ),
    ];
    for (language, text, words, targets) in corpora {
        let words = words(100_000, &text);
        for (count, target) in [100, 10_000, 100_000].into_iter().zip(targets) {
            let (policy, automaton) = (
                corpus::policy(&words[..count], "hold"),
                baseline(&words[..count]),
            );
            let (ours, theirs) = race(
                21,
                || policy.check_terms(&context, Stage::Answer, &text),
                || whole_words(&automaton, &text),
            );
            let name = format!(
                "{language}, {count} terms: {:.0} MB/s against {:.0}, ratio",
                1.0 / ours,
                1.0 / theirs
            );
            report(&name, theirs / ours, Target::AtLeast(target));
        }
    }
    compile();
}

fn compile() {
    let (folder, terms) = (
        tempfile::tempdir().unwrap(),
        corpus::english_words(100_000, ""),
    );
    let file = folder.path().join("policy.toml");
    std::fs::write(folder.path().join("terms.txt"), terms.join("\n")).unwrap();
    let policy = "configurations = [{uid = 1}]\nterm_lists = [{name = 'a', configurations = [1], forbidden_file = 'terms.txt'}]";
    std::fs::write(&file, policy).unwrap();
    let (ours, theirs) = race(7, || Policy::load(&file).unwrap(), || baseline(&terms));
    let name = format!(
        "Loading 100,000 terms: {:.0} ms against {:.0}, ratio",
        ours * 1e3,
        theirs * 1e3
    );
    report(&name, ours / theirs, Target::AtMost(1.0));
    Command::new(std::env::current_exe().unwrap())
        .env(MEMORY_OF, &file)
        .status()
        .unwrap();
}

pub(crate) fn report_memory_if_asked() -> bool {
    let Some(file) = std::env::var_os(MEMORY_OF) else {
        return false;
    };
    let _secret_patterns = Policy::default();
    let before = memory(std::process::id(), "VmRSS");
    let _policy = Policy::load(Path::new(&file)).unwrap();
    if let (Some(before), Some(after)) = (before, memory(std::process::id(), "VmRSS")) {
        report(
            "Resident memory that they add, MB",
            (after - before) / 1e6,
            Target::AtMost(20.0),
        );
    }
    true
}
