//! How the names in a policy are compared.

/// Sites and tags are typed by hand, and another letter case must not lift a ban.
pub(crate) fn same_name(a: &str, b: &str) -> bool {
    folded_name(a).eq(folded_name(b))
}

/// The form in which `same_name` compares.
fn folded_name(name: &str) -> impl Iterator<Item = char> {
    name.trim().chars().flat_map(char::to_lowercase)
}

/// Kinds are named in any letter case, and with `_` or a space for `-`.
pub(super) fn normal_kind(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', ' '], "-")
}

/// Whether all of `text` fits `pattern`, in which `*` stands for any text.
pub(super) fn fits_wildcard(pattern: &str, text: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, suffix) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(mut text) = text
        .strip_prefix(prefix)
        .and_then(|it| it.strip_suffix(suffix))
    else {
        return false;
    };
    for part in middle.split('*') {
        match text.split_once(part) {
            Some((_, after)) => text = after,
            None => return false,
        }
    }
    true
}
