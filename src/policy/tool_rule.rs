//! A tool rule as its owner wrote it, and compiled.

use regex_automata::meta::Regex;
use serde::{Deserialize, Serialize};

use super::error::PolicyError;
use super::keywords::Action;
use super::names::fits_wildcard;
use super::rule::{Binding, Configurations, Rule};

/// Signs of a regex, a shell pattern or a list. No provider allows them in a tool's name.
const FOREIGN_TO_NAMES: &[char] = &[
    '^', '$', '|', '?', '+', '\\', ',', '(', ')', '[', ']', '{', '}',
];

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ToolRule {
    pub(crate) name: String,
    pub(crate) configurations: Configurations,
    pub(crate) site: Option<String>,
    pub(crate) language: Option<String>,
    pub(crate) message: Option<String>,
    /// Without it, the rule selects every tool.
    pub(crate) tools: Option<Vec<String>>,
    #[serde(default)]
    pub(crate) except_tools: Vec<String>,
    pub(crate) argument: Option<String>,
    pub(crate) matches: Option<String>,
    pub(crate) unless: Option<String>,
    #[serde(default)]
    pub(crate) action: Action,
    #[serde(default)]
    pub(crate) feedback: bool,
}

impl Rule for ToolRule {
    const TABLE: &str = "tool_rules";
    const NOUN: &str = "tool rule";

    fn name(&self) -> &str {
        &self.name
    }

    fn binding(&self) -> Binding<'_> {
        Binding::new(&self.configurations, &self.site, &self.language)
    }
}

pub(super) fn compile_all(rules: &[ToolRule]) -> Result<Vec<CompiledToolRule>, PolicyError> {
    let mut compiled = Vec::new();
    for (at, rule) in rules.iter().enumerate() {
        compiled.push(rule.compile().map_err(|(key, fault)| {
            let message = format!("the tool rule {:?} {fault}", rule.name);
            PolicyError::at(&[&ToolRule::TABLE, &at, &key], message)
        })?);
    }
    Ok(compiled)
}

/// A key, and the end of a sentence that begins with the rule's name.
type Fault = (&'static str, String);

impl ToolRule {
    fn compile(&self) -> Result<CompiledToolRule, Fault> {
        let tools = match self.tools.as_deref() {
            None => vec!["*".to_owned()],
            Some([]) => {
                let fault = "selects no tool; name one, or remove `tools` to select all";
                return Err(("tools", fault.to_owned()));
            }
            Some(tools) => tool_patterns("tools", tools)?,
        };
        let except_tools = tool_patterns("except_tools", &self.except_tools)?;
        if except_tools.iter().any(|it| it == "*") {
            let fault = "excepts every tool; remove \"*\" from `except_tools`";
            return Err(("except_tools", fault.to_owned()));
        }
        let test = match (&self.matches, &self.unless) {
            (None, None) => None,
            (Some(pattern), None) => Some(Test::Matches(regex("matches", pattern)?)),
            (None, Some(pattern)) => Some(Test::Unless(regex("unless", pattern)?)),
            (Some(_), Some(_)) => {
                let fault = "has both `matches` and `unless`; keep one, or write two rules";
                return Err(("unless", fault.to_owned()));
            }
        };
        Ok(CompiledToolRule {
            tools: tools.iter().map(|it| it.to_lowercase()).collect(),
            except_tools,
            argument: self.argument.as_deref().map(argument_path).transpose()?,
            test,
        })
    }
}

fn tool_patterns(key: &'static str, written: &[String]) -> Result<Vec<String>, Fault> {
    let mut patterns = Vec::new();
    for pattern in written {
        let pattern = pattern.trim();
        // A dot may end a namespace, as in `github.*`, but not in these places.
        let is_regex = pattern.starts_with(".*") || pattern.contains("_.*");
        if pattern.is_empty() || is_regex || pattern.contains(FOREIGN_TO_NAMES) {
            let fault = format!(
                "has {pattern:?} in `{key}`, which names no tool; write each name by itself, with `*` for any text, as in [\"send_*\", \"pay\"]"
            );
            return Err((key, fault));
        }
        patterns.push(pattern.to_owned());
    }
    Ok(patterns)
}

fn argument_path(written: &str) -> Result<String, Fault> {
    let path = written.trim();
    let is_no_name = |name: &str| matches!(name, "" | "$") || name.contains(['[', '*', ',']);
    if path.split('.').any(is_no_name) {
        let fault = format!(
            "has the `argument` {written:?}, which names none; write one name, or names with dots between them, as in \"order.sum\". Arrays need no index"
        );
        return Err(("argument", fault));
    }
    Ok(path.to_lowercase())
}

fn regex(key: &'static str, pattern: &str) -> Result<Regex, Fault> {
    if pattern.contains('\u{8}') {
        let fault = format!(
            "has a backspace in `{key}`, as `\\b` becomes between double quotes; write the regex in single quotes"
        );
        return Err((key, fault));
    }
    Regex::new(pattern).map_err(|error| {
        let fault = match error.syntax_error() {
            Some(error) => format!(
                "has no valid regex in `{key}`: {}; put `\\` before a sign that stands for itself",
                error
                    .to_string()
                    .rsplit("error: ")
                    .next()
                    .unwrap_or_default()
            ),
            None => format!("has too large a regex in `{key}`; use shorter repetitions"),
        };
        (key, fault)
    })
}

enum Test {
    Matches(Regex),
    Unless(Regex),
}

pub(crate) struct CompiledToolRule {
    /// In lower case.
    tools: Vec<String>,
    except_tools: Vec<String>,
    /// In lower case.
    argument: Option<String>,
    test: Option<Test>,
}

impl CompiledToolRule {
    /// Some agents mend the letter case of a name. So another case escapes no rule, and earns no exception.
    pub(crate) fn selects(&self, name: &str, in_lower_case: &str) -> bool {
        let is_named = self.tools.iter().any(|it| fits_wildcard(it, in_lower_case));
        is_named && !self.except_tools.iter().any(|it| fits_wildcard(it, name))
    }

    /// Whether it fires on a selected tool whatever the arguments.
    pub(crate) fn always_fires(&self) -> bool {
        self.argument.is_none() && self.test.is_none()
    }

    /// Whether it fires on a value whose `path` is the names that lead to it, in lower case and with dots between them.
    pub(crate) fn fires_on(&self, path: &str, value: &str) -> bool {
        if let Some(argument) = &self.argument {
            let rest = path.strip_prefix(argument.as_str());
            if !rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.')) {
                return false;
            }
        }
        match &self.test {
            Some(Test::Matches(regex)) => regex.is_match(value),
            Some(Test::Unless(regex)) => !regex.is_match(value),
            None => true,
        }
    }
}
