//! Gathers each list's terms, inline and from its files, and adds them to the matcher.

use std::path::Path;

use sha2::{Digest, Sha256};

use super::error::PolicyError;
use super::model::TermList;
use super::oddities;
use super::source::Source;
#[cfg(feature = "term-files")]
use super::term_file::read as read_term_file;
use super::written_terms::{TermFile, WrittenTerm};
use crate::terms::{Matcher, MatcherBuilder, Term, Use};

/// The terms of one list as it spells them, by `Term::index`.
pub(crate) struct ListTerms {
    pub(crate) forbidden: Vec<String>,
    pub(crate) required: Vec<String>,
    /// The indices of `required` without repeats.
    pub(crate) required_indices: Vec<usize>,
    /// Why one of its files cannot be used.
    pub(crate) unreadable: Option<PolicyError>,
}

/// The terms of all lists, in step with the model's, and the matcher that finds them.
pub(super) fn compile(
    source: &Source,
    digest: &mut Sha256,
    warnings: &mut Vec<PolicyError>,
) -> Result<(Vec<ListTerms>, Matcher), PolicyError> {
    let mut compiler = Compiler {
        source,
        matcher: MatcherBuilder::default(),
        digest,
        warnings,
    };
    let mut lists = Vec::new();
    for (number, list) in source.model.term_lists.iter().enumerate() {
        lists.push(compiler.list(number, list)?);
    }
    let matcher = compiler.matcher.build();
    for term in matcher.terms().filter(|term| term.usage == Use::Required) {
        lists[term.list].required_indices.push(term.index);
    }
    for list in &mut lists {
        list.required_indices.sort_unstable();
    }
    Ok((lists, matcher))
}

/// The terms of one use in one list.
struct Group {
    list: usize,
    usage: Use,
    spellings: Vec<String>,
}

impl Group {
    fn key(&self) -> &'static str {
        match self.usage {
            Use::Forbidden => "forbidden",
            Use::Required => "required",
            Use::Allowed => "allowed",
        }
    }

    fn add(&mut self, spelling: String, matcher: &mut MatcherBuilder) -> Result<(), String> {
        let term = Term {
            list: self.list,
            usage: self.usage,
            index: self.spellings.len(),
        };
        matcher.add(term, &spelling)?;
        self.spellings.push(spelling);
        Ok(())
    }
}

struct Compiler<'a> {
    source: &'a Source,
    matcher: MatcherBuilder,
    digest: &'a mut Sha256,
    warnings: &'a mut Vec<PolicyError>,
}

impl Compiler<'_> {
    fn list(&mut self, number: usize, list: &TermList) -> Result<ListTerms, PolicyError> {
        if list.look_alikes {
            if !cfg!(feature = "look-alikes") {
                let message = "look-alikes cannot be matched; turn on the `look-alikes` feature of tower-guardrails";
                return Err(PolicyError::at(
                    &[&"term_lists", &number, &"look_alikes"],
                    message,
                ));
            }
            self.matcher.match_look_alikes(number);
        }
        let mut forbidden = self.inline(number, Use::Forbidden, &list.forbidden)?;
        let mut required = self.inline(number, Use::Required, &list.required)?;
        self.inline(number, Use::Allowed, &list.allowed)?;

        let mut unreadable = None;
        for (group, file) in [
            (&mut forbidden, &list.forbidden_file),
            (&mut required, &list.required_file),
        ] {
            if let Some(file) = file
                && let Err(mut error) = self.add_file(group, file)
            {
                self.digest.update(b"unreadable");
                if file.to_string_lossy().contains(char::is_control) {
                    error.message += ", and put a path with backslashes in single quotes";
                }
                error.message += &format!(" (`{}_file` of the list {:?})", group.key(), list.name);
                unreadable = Some(error);
            }
            self.digest.update([0xff]);
        }
        Ok(ListTerms {
            forbidden: forbidden.spellings,
            required: required.spellings,
            required_indices: Vec::new(),
            unreadable,
        })
    }

    fn inline(&mut self, list: usize, usage: Use, terms: &[String]) -> Result<Group, PolicyError> {
        let mut group = Group {
            list,
            usage,
            spellings: Vec::new(),
        };
        let key = group.key();
        let fault =
            |index: usize, message| PolicyError::at(&[&"term_lists", &list, &key, &index], message);
        let mut written = Vec::new();
        for (index, term) in terms.iter().enumerate() {
            written.push(WrittenTerm {
                place: index,
                text: term.trim().to_owned(),
                is_quoted: false,
            });
        }
        for (index, message) in oddities::find(&written, usage) {
            self.warnings.push(fault(index, message));
        }
        for term in written {
            group
                .add(term.text, &mut self.matcher)
                .map_err(|message| fault(term.place, message))?;
        }
        Ok(group)
    }

    fn add_file(&mut self, group: &mut Group, file: &Path) -> Result<(), PolicyError> {
        let path = self.source.resolve(file);
        let TermFile { terms, warning } = read_term_file(&path)?;
        if let Some(warning) = warning {
            self.warnings.push(warning);
        }
        if terms.is_empty() {
            let warning = PolicyError::in_file(&path, None, "holds no terms");
            self.warnings.push(warning);
        }
        let fault = |line, message| PolicyError::in_file(&path, Some(line), message);
        for (line, message) in oddities::find(&terms, group.usage) {
            self.warnings.push(fault(line, message));
        }
        group.spellings.reserve_exact(terms.len());
        for term in terms {
            self.digest.update(&term.text);
            self.digest.update([0xfe]);
            group
                .add(term.text, &mut self.matcher)
                .map_err(|message| fault(term.place, message))?;
        }
        Ok(())
    }
}

#[cfg(not(feature = "term-files"))]
fn read_term_file(path: &Path) -> Result<TermFile, PolicyError> {
    Err(PolicyError::in_file(
        path,
        None,
        "cannot be read; turn on the `term-files` feature of tower-guardrails",
    ))
}
