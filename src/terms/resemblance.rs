//! The Latin letters that a letter resembles, by Unicode's confusables (UTS 39).

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::chars::info;

/// Latin's basic and extended blocks end here.
const LAST_LATIN: char = '\u{24f}';

/// What the letter may stand for, folded. It is worked out a page at a time and on first use.
pub(super) fn readings(c: char) -> &'static [String] {
    static PAGES: [OnceLock<Vec<Vec<String>>>; 0x200] = [const { OnceLock::new() }; 0x200];
    let code = u32::from(c);
    // The planes after the first two have only Han letters.
    let Some(page) = PAGES.get(code as usize >> 8) else {
        return &[];
    };
    let page = page.get_or_init(|| {
        let chars = (0..256).map(|low| char::from_u32(code & !0xff | low).unwrap_or('\0'));
        chars.map(find_readings).collect()
    });
    &page[code as usize & 0xff]
}

/// Whether `ban` can be read in `exception`, when that has its marks ignored and may have capitals.
pub(super) fn can_be_read_in(exception: &str, ban: &str) -> bool {
    let letters: Vec<char> = exception.nfd().filter(|&c| !is_combining_mark(c)).collect();
    let ban: Vec<char> = ban.nfd().collect();
    let stands_for = |(&letter, &wanted): (&char, &char)| {
        let mut all = letter.to_uppercase().chain([letter]).flat_map(readings);
        letter == wanted || all.any(|reading| reading.chars().eq([wanted]))
    };
    letters
        .windows(ban.len())
        .any(|window| window.iter().zip(&ban).all(stands_for))
}

fn find_readings(c: char) -> Vec<String> {
    static LATIN: LazyLock<HashMap<String, Vec<char>>> = LazyLock::new(latin_by_skeleton);
    let base = c.nfd().next().unwrap_or(c);
    if base.is_ascii() || !base.is_alphabetic() || is_combining_mark(base) {
        return Vec::new();
    }
    let skeleton = skeleton(base);
    let bare = skeleton.replace(is_combining_mark, "");
    let mut readings = Vec::new();
    if !bare.is_empty() && bare.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        readings.push(bare.to_ascii_lowercase());
    }
    // Several Latin letters may share a skeleton, as `I` and `l` do.
    for shape in [&skeleton, &bare] {
        for &letter in LATIN.get(shape).into_iter().flatten() {
            let reading = letter.to_string();
            if Some(letter) != info(base).folded && !readings.contains(&reading) {
                readings.push(reading);
            }
        }
    }
    readings
}

/// The folds of the Latin letters that have no marks.
fn latin_by_skeleton() -> HashMap<String, Vec<char>> {
    let mut letters: HashMap<String, Vec<char>> = HashMap::new();
    for letter in 'A'..=LAST_LATIN {
        if letter.is_alphabetic()
            && letter.nfkd().eq([letter])
            && let Some(folded) = info(letter).folded
        {
            letters.entry(skeleton(letter)).or_default().push(folded);
        }
    }
    letters
}

/// Characters that can be confused have the same skeleton.
#[cfg(feature = "look-alikes")]
fn skeleton(c: char) -> String {
    unicode_security::skeleton(c.encode_utf8(&mut [0; 4])).collect()
}

/// Without the feature, no policy that asks for look-alikes loads.
#[cfg(not(feature = "look-alikes"))]
fn skeleton(c: char) -> String {
    c.to_string()
}
