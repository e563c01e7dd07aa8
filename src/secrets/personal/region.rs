//! A region's numbering plan, from libphonenumber's data.
//!
//! The `phonenumber` crate supplies the plans. Its own validation takes a process-wide lock for each pattern and does
//! not ask for the trunk prefix, without which most runs of digits are a German number. So the plans are compiled here.

use phonenumber::metadata::{DATABASE, Format};
use regex_automata::meta::Regex;
use regex_automata::util::syntax;

pub(crate) struct Region {
    /// The numbers that are in use, without any prefix.
    valid: Regex,
    /// The trunk prefix, such as `0`, and perhaps a carrier's code.
    trunk: Option<Regex>,
    /// What takes the prefix's place in the few plans that rewrite a number.
    rewrite: Option<String>,
    /// What is dialled for `+`, and the region's own country code.
    from_abroad: Option<Regex>,
    /// The first that fits a number says how it is written.
    layouts: Vec<Layout>,
}

struct Layout {
    leading_digits: Regex,
    pattern: Regex,
    needs_trunk: bool,
}

impl Region {
    pub(crate) fn check(code: &str) -> Result<(), String> {
        if code.len() == 2 && DATABASE.by_id(code).is_some() {
            return Ok(());
        }
        let advice = if code == "UK" {
            "did you mean `GB`?"
        } else {
            "write a country's two letters, such as `DE` or `US`"
        };
        Err(format!("no phone region is named {code:?}; {advice}"))
    }

    pub(crate) fn new(code: &str) -> Option<Self> {
        let plan = DATABASE.by_id(code)?;
        let all = plan.descriptors();
        let types = [
            all.fixed_line(),
            all.mobile(),
            all.toll_free(),
            all.premium_rate(),
            all.shared_cost(),
            all.personal_number(),
            all.voip(),
            all.pager(),
            all.uan(),
            all.voicemail(),
        ];
        let types: Vec<_> = types
            .into_iter()
            .flatten()
            .map(|it| it.national_number().as_str())
            .collect();
        let trunk = plan
            .national_prefix_for_parsing()
            .map(|it| it.as_str())
            .or(plan.national_prefix());
        let exit = plan.international_prefix().map(|it| it.as_str());
        // Regions that share a country code share the layouts of the main one.
        let main = *DATABASE.by_code(&plan.country_code())?.first()?;
        Some(Self {
            valid: regex(&format!("^(?:{})$", types.join("|")))?,
            trunk: trunk.and_then(|trunk| regex(&format!("^(?:{trunk})"))),
            rewrite: plan.national_prefix_transform_rule().map(str::to_owned),
            from_abroad: exit
                .and_then(|exit| regex(&format!("^(?:{exit}){}", plan.country_code()))),
            layouts: main
                .formats()
                .iter()
                .map(Layout::new)
                .collect::<Option<_>>()?,
        })
    }

    /// Whether these digits are a number of the region, as people there write it.
    pub(super) fn has(&self, digits: &[u8]) -> bool {
        if self.valid.is_match(digits) && !self.needs_trunk(digits) {
            return true;
        }
        if let Some(prefix) = self.from_abroad.as_ref().and_then(|it| it.find(digits))
            && self.valid.is_match(&digits[prefix.end()..])
        {
            return true;
        }
        self.without_trunk(digits)
            .is_some_and(|number| self.valid.is_match(&number))
    }

    fn needs_trunk(&self, digits: &[u8]) -> bool {
        let fits = |layout: &&Layout| {
            layout.leading_digits.is_match(digits) && layout.pattern.is_match(digits)
        };
        self.layouts
            .iter()
            .find(fits)
            .is_some_and(|layout| layout.needs_trunk)
    }

    fn without_trunk(&self, digits: &[u8]) -> Option<Vec<u8>> {
        let trunk = self.trunk.as_ref()?;
        let end = trunk.find(digits)?.end();
        let mut number = Vec::new();
        if let Some(rewrite) = &self.rewrite {
            let mut groups = trunk.create_captures();
            trunk.captures(digits, &mut groups);
            if groups
                .get_group(groups.group_len().saturating_sub(1))
                .is_some()
            {
                number = groups.interpolate_bytes(digits, rewrite.as_bytes());
            }
        }
        number.extend_from_slice(&digits[end..]);
        Some(number)
    }
}

impl Layout {
    fn new(format: &Format) -> Option<Self> {
        let leading_digits = format.leading_digits().last().map_or("", |it| it.as_str());
        // A rule such as `($FG)` only puts brackets around the first group.
        let has_trunk = |rule: &str| {
            rule.contains("$NP")
                || rule
                    .replace("$1", "")
                    .contains(|c: char| c.is_ascii_digit())
        };
        Some(Self {
            leading_digits: regex(&format!("^(?:{leading_digits})"))?,
            pattern: regex(&format!("^(?:{})$", format.pattern().as_str()))?,
            needs_trunk: format.national_prefix().is_some_and(has_trunk)
                && !format.is_national_prefix_optional(),
        })
    }
}

fn regex(pattern: &str) -> Option<Regex> {
    let syntax = syntax::Config::new().unicode(false).ignore_whitespace(true);
    Regex::builder().syntax(syntax).build(pattern).ok()
}
