//! Tells names that are made of words from generated text.

/// For each letter, those that commonly follow it in English and in code. By chance, two pairs in five are among them.
#[rustfmt::skip]
const FOLLOWERS: [&str; 26] = [
    "bcdfgiklmnprstuvwxy", "aeijlorsuy", "acehiklmorstuy", "adeilnorsuy", "abcdefgiklmnopqrstuvwxy",
    "aefilorstuy", "aeghilnorsu", "aeiortuy", "abcdefgklmnoprstvxz", "eou", "eins", "abdefilopstuy",
    "abeimopsu", "acdefgiklnopstuvy", "abcdefgiklmnoprstuvw", "aehiloprstuy", "u", "acdefgiklmnoprstuvwy",
    "acehiklmnopstuwy", "acdefhilmoprstuwy", "abcdefgilmnprst", "aeio", "aehinors", "aceipt", "einopst", "e",
];

/// What a text is made of, by its separators and the humps of camel case.
#[derive(Default)]
struct Pieces {
    words: usize,
    letters_in_words: usize,
    rare_pairs: usize,
    other_letters: usize,
    numbers: usize,
    digits: usize,
}

impl Pieces {
    fn of(text: &str) -> Self {
        // Capitals alone are words only between separators.
        let is_shouted =
            !text.contains(|c: char| c.is_ascii_lowercase()) && text.contains(['_', '-', '.', '/']);
        let goes_on = |a: &u8, b: &u8| {
            (a.is_ascii_alphabetic()
                && (b.is_ascii_lowercase() || (is_shouted && b.is_ascii_uppercase())))
                || (a.is_ascii_digit() && b.is_ascii_digit())
        };
        let mut pieces = Self::default();
        for piece in text.as_bytes().chunk_by(goes_on) {
            if piece[0].is_ascii_digit() {
                pieces.numbers += 1;
                pieces.digits += piece.len();
            } else if is_word(piece) {
                pieces.words += 1;
                pieces.rare_pairs += rare_pairs(piece);
                pieces.letters_in_words += piece.len();
            } else if piece[0].is_ascii_alphabetic() {
                pieces.other_letters += piece.len();
            }
        }
        pieces
    }

    /// Chance spells many short words and odd ones, and seldom long ones that can be said.
    fn has_real_words(&self) -> bool {
        self.words > 0
            && self.letters_in_words >= self.words * 3
            && self.rare_pairs * 10 <= self.letters_in_words
    }
}

fn is_word(letters: &[u8]) -> bool {
    letters.len() >= 2
        && letters
            .iter()
            .any(|byte| b"aeiouy".contains(&byte.to_ascii_lowercase()))
}

fn rare_pairs(letters: &[u8]) -> usize {
    let is_rare = |pair: &&[u8]| {
        let followers = FOLLOWERS[usize::from(pair[0].to_ascii_lowercase() - b'a')];
        !followers.as_bytes().contains(&pair[1].to_ascii_lowercase())
    };
    letters.windows(2).filter(is_rare).count()
}

/// Whether it is mostly words, like `maxRetryBackoffInSeconds`, `your-bot-token` or `YOUR_KEY_HERE`.
pub(super) fn spells_words(text: &str) -> bool {
    let pieces = Pieces::of(text);
    pieces.has_real_words()
        && pieces.numbers <= 2
        && pieces.letters_in_words >= 3 * (pieces.other_letters + pieces.digits)
}

/// Whether it reads as a name of several parts, like `Ed25519Seed`, `token2id_map` or `backend.ec.P256PrivateKey`.
pub(super) fn is_identifier(text: &str) -> bool {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && part
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let has_parts =
        text.contains(['_', '.']) || text.bytes().skip(1).any(|byte| byte.is_ascii_uppercase());
    let pieces = Pieces::of(text);
    // As in `Sup3rS3cret`
    let has_digit_for_letter = !text.contains(['_', '.'])
        && text.as_bytes().windows(3).any(|it| {
            it[0].is_ascii_alphabetic() && it[1].is_ascii_digit() && it[2].is_ascii_lowercase()
        });
    text.split('.').all(is_part)
        && has_parts
        && !has_digit_for_letter
        && pieces.has_real_words()
        && pieces.numbers <= 2
        && pieces.other_letters <= 4
        && pieces.letters_in_words >= 4 * pieces.other_letters
}
