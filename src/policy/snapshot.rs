//! A policy compiled for use. A call keeps one snapshot until it ends.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use super::error::PolicyError;
use super::model::{Model, Pii, TermList};
use super::{clashes, trust, validate};
use crate::secrets::{Detector, Personal};
use crate::terms::{Matcher, MatcherBuilder, Term, Use};

/// A policy as written, and where it came from.
pub(crate) struct Source {
    pub(crate) model: Model,
    pub(super) file: Option<PathBuf>,
    /// The TOML text, for finding the line of a fault.
    #[cfg(feature = "toml")]
    pub(super) text: Option<String>,
}

impl Source {
    pub(super) fn of(model: Model) -> Self {
        Self {
            model,
            file: None,
            #[cfg(feature = "toml")]
            text: None,
        }
    }

    pub(super) fn resolve(&self, term_file: &Path) -> PathBuf {
        self.file
            .as_deref()
            .and_then(Path::parent)
            .unwrap_or(Path::new(""))
            .join(term_file)
    }

    fn locate(&self, mut error: PolicyError) -> PolicyError {
        if error.file.is_none() {
            error.file.clone_from(&self.file);
            #[cfg(feature = "toml")]
            if let Some(text) = &self.text {
                error.line = super::toml_file::line_of(text, &error.keys);
            }
        }
        error
    }
}

/// The terms of a file, each with its line.
pub(super) struct TermFile {
    pub(super) terms: Vec<(usize, String)>,
    pub(super) warning: Option<PolicyError>,
}

/// The terms of one list as it spells them, by `Term::index`.
#[derive(Default)]
pub(crate) struct ListTerms {
    pub(crate) forbidden: Vec<String>,
    pub(crate) required: Vec<String>,
    /// The indices of `required` without repeats.
    pub(crate) required_indices: Vec<usize>,
    /// Why one of its files cannot be used.
    pub(crate) unreadable: Option<PolicyError>,
}

pub(crate) struct Snapshot {
    pub(crate) source: Arc<Source>,
    /// In step with the model's lists.
    pub(crate) lists: Vec<ListTerms>,
    pub(crate) matcher: Matcher,
    pub(crate) detector: Detector,
    pub(crate) warnings: Vec<PolicyError>,
    /// Changes whenever the policy or one of its term files does.
    #[cfg_attr(not(feature = "cache"), expect(dead_code))]
    pub(crate) digest: [u8; 32],
    /// For each configuration that exists: its place in the model, and those of its lists.
    pub(super) sides: BTreeMap<i64, (usize, Vec<usize>)>,
}

impl Snapshot {
    /// A term file that cannot be used is no error here: it makes its list unreadable.
    pub(super) fn compile(source: Arc<Source>) -> Result<Self, PolicyError> {
        Self::build(source.clone()).map_err(|error| source.locate(error))
    }

    pub(crate) fn model(&self) -> &Model {
        &self.source.model
    }

    pub(super) fn first_unreadable(&self) -> Result<(), PolicyError> {
        self.lists
            .iter()
            .find_map(|list| list.unreadable.clone())
            .map_or(Ok(()), Err)
    }

    fn build(source: Arc<Source>) -> Result<Self, PolicyError> {
        let model = &source.model;
        validate::validate(model)?;
        let mut compiler = Compiler {
            source: &source,
            matcher: MatcherBuilder::default(),
            digest: Sha256::new_with_prefix(serde_json::to_vec(model).unwrap_or_default()),
            warnings: [
                validate::configuration_warnings(model),
                validate::list_warnings(model),
                trust::judge_warnings(model),
            ]
            .concat(),
        };
        let lists = model
            .term_lists
            .iter()
            .enumerate()
            .map(|(at, list)| compiler.list(at, list));
        let mut lists = lists.collect::<Result<Vec<_>, _>>()?;
        let Compiler {
            matcher,
            digest,
            mut warnings,
            ..
        } = compiler;
        let matcher = matcher.build();
        warnings.extend(clashes::check(model, &lists, &matcher)?);
        for term in matcher.terms().filter(|term| term.usage == Use::Required) {
            lists[term.list].required_indices.push(term.index);
        }
        lists
            .iter_mut()
            .for_each(|list| list.required_indices.sort_unstable());

        let places = model.configurations.iter().enumerate();
        let mut sides: BTreeMap<_, _> = places
            .map(|(at, side)| (side.uid, (at, Vec::new())))
            .collect();
        for (at, list) in model.term_lists.iter().enumerate() {
            for uid in &list.configurations {
                sides.entry(*uid).and_modify(|(_, lists)| lists.push(at));
            }
        }
        let warnings = warnings
            .into_iter()
            .map(|warning| source.locate(warning))
            .collect();
        Ok(Self {
            lists,
            matcher,
            detector: detector(model)?,
            warnings,
            digest: digest.finalize().into(),
            sides,
            source,
        })
    }
}

fn detector(model: &Model) -> Result<Detector, PolicyError> {
    let mut detector = Detector::new();
    for kind in &model.redaction.pii {
        detector.add_personal(match kind {
            Pii::Email => Personal::Email,
            Pii::Iban => Personal::Iban,
            Pii::Card => Personal::Card,
            Pii::Phone => Personal::Phone,
        });
    }
    for (at, pattern) in model.redaction.patterns.iter().enumerate() {
        detector.add_pattern(&pattern.regex).map_err(|fault| {
            PolicyError::at(
                &[&"redaction", &"patterns", &at, &"regex"],
                format!("the pattern {:?} {fault}", pattern.name),
            )
        })?;
    }
    Ok(detector)
}

struct Compiler<'a> {
    source: &'a Source,
    matcher: MatcherBuilder,
    digest: Sha256,
    warnings: Vec<PolicyError>,
}

impl Compiler<'_> {
    fn list(&mut self, at: usize, list: &TermList) -> Result<ListTerms, PolicyError> {
        let mut terms = ListTerms::default();
        for (usage, key, inline, file, spellings) in [
            (
                Use::Forbidden,
                "forbidden",
                &list.forbidden,
                &list.forbidden_file,
                &mut terms.forbidden,
            ),
            (
                Use::Required,
                "required",
                &list.required,
                &list.required_file,
                &mut terms.required,
            ),
            (
                Use::Allowed,
                "allowed",
                &list.allowed,
                &None,
                &mut Vec::new(),
            ),
        ] {
            for (index, spelling) in inline.iter().enumerate() {
                let keys: [&dyn Display; 4] = [&"term_lists", &at, &key, &index];
                let added = self.matcher.add(
                    Term {
                        list: at,
                        usage,
                        index,
                    },
                    spelling.trim(),
                );
                added.map_err(|fault| PolicyError::at(&keys, fault))?;
                spellings.push(spelling.trim().to_owned());
            }
            let odd = inline
                .iter()
                .enumerate()
                .find_map(|(index, term)| Some((index, clashes::oddity(term.trim())?)));
            self.warnings.extend(
                odd.map(|(index, odd)| PolicyError::at(&[&"term_lists", &at, &key, &index], odd)),
            );
            if let Some(Err(mut error)) = file
                .as_ref()
                .map(|file| self.file(at, usage, file, spellings))
            {
                self.digest.update(b"unreadable");
                if file
                    .iter()
                    .any(|file| file.to_string_lossy().contains(char::is_control))
                {
                    error.message += ", and put a path with backslashes in single quotes";
                }
                error.message += &format!(" (`{key}_file` of the list {:?})", list.name);
                terms.unreadable = Some(error);
            }
            self.digest.update([0xff]);
        }
        Ok(terms)
    }

    fn file(
        &mut self,
        list: usize,
        usage: Use,
        file: &Path,
        spellings: &mut Vec<String>,
    ) -> Result<(), PolicyError> {
        let path = self.source.resolve(file);
        let TermFile { terms, warning } = read_term_file(&path)?;
        self.warnings.extend(warning);
        self.warnings.extend(
            terms
                .is_empty()
                .then(|| PolicyError::in_file(&path, None, "holds no terms")),
        );
        let odd = terms
            .iter()
            .find_map(|(line, term)| Some((*line, clashes::oddity(term)?)));
        self.warnings
            .extend(odd.map(|(line, odd)| PolicyError::in_file(&path, Some(line), odd)));
        spellings.reserve_exact(terms.len());
        for (line, spelling) in terms {
            let added = self.matcher.add(
                Term {
                    list,
                    usage,
                    index: spellings.len(),
                },
                &spelling,
            );
            added.map_err(|fault| PolicyError::in_file(&path, Some(line), fault))?;
            self.digest.update(&spelling);
            self.digest.update([0xfe]);
            spellings.push(spelling);
        }
        Ok(())
    }
}

#[cfg(feature = "term-files")]
use super::term_file::read as read_term_file;

#[cfg(not(feature = "term-files"))]
fn read_term_file(path: &Path) -> Result<TermFile, PolicyError> {
    Err(PolicyError::in_file(
        path,
        None,
        "cannot be read; turn on the `term-files` feature of tower-guardrails",
    ))
}
