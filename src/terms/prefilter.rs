//! A Bloom filter over the beginnings of all terms, which spares nearly every word the exact search.

use super::chars::WORD;

/// The prefilter reads this many bytes at a position, so buffers are padded by as many.
pub(super) const REACH: usize = 16;
/// A term that does not begin with a whole word is keyed by as many of its first bytes as it has, among these. Each
/// length in use costs a probe, and the last is three Han or kana characters.
const PREFIXES: [usize; 6] = [1, 2, 3, 4, 6, 9];
pub(super) const LONGEST_PREFIX: usize = PREFIXES[PREFIXES.len() - 1];
/// The fraction of the golden ratio, which spreads bits well.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

pub(super) struct TermPrefilter {
    blocks: Vec<u64>,
    /// Bit `n` says that some term is keyed by its first `n` bytes: those that begin in a word, and the others.
    stem_lengths: u16,
    symbol_lengths: u16,
}

/// How a term enters the prefilter.
#[derive(Clone, Copy)]
pub(super) enum Key {
    /// By its first word, of this length.
    Word(usize),
    /// By its first bytes, since its only word may go on.
    Stem,
    /// By its first bytes, since it begins outside a word.
    Symbol,
}

impl Key {
    pub(super) fn of(kinds: &[u8], open_ended: bool) -> Self {
        match kinds.iter().take_while(|&&kind| kind == WORD).count() {
            0 => Self::Symbol,
            length if open_ended && length == kinds.len() => Self::Stem,
            length => Self::Word(length.min(REACH)),
        }
    }
}

/// How many bits of `words` are set in a row from `at` on, up to `REACH`.
#[inline]
pub(super) fn word_length(words: u64, at: usize) -> usize {
    (!(words >> at) | 1 << REACH).trailing_zeros() as usize
}

impl TermPrefilter {
    /// With 32 bits or more for each term, under one absent word in a hundred gets through.
    pub(super) fn with_capacity(terms: usize) -> Self {
        Self {
            blocks: vec![0; (terms / 2).next_power_of_two().max(1024)],
            stem_lengths: 0,
            symbol_lengths: 0,
        }
    }

    pub(super) fn insert(&mut self, term: &[u8], key: Key) {
        let mut padded = [0; REACH];
        let kept = term.len().min(REACH);
        padded[..kept].copy_from_slice(&term[..kept]);
        let prefix = PREFIXES
            .into_iter()
            .rfind(|&length| length <= term.len())
            .unwrap_or(1);
        let (block, bits) = match key {
            Key::Word(length) => self.slot(u128::from_le_bytes(padded), length, false),
            Key::Stem | Key::Symbol => self.slot(u128::from_le_bytes(padded), prefix, true),
        };
        self.blocks[block] |= bits;
        match key {
            Key::Word(_) => {}
            Key::Stem => self.stem_lengths |= 1 << prefix,
            Key::Symbol => self.symbol_lengths |= 1 << prefix,
        }
    }

    /// Whether any term begins outside a word.
    pub(super) fn has_symbols(&self) -> bool {
        self.symbol_lengths != 0
    }

    /// Whether a term may begin here, at a word of `word` bytes or none. Only the first `known` bytes are final.
    // It runs for every word, and with two callers the compiler would leave it a call.
    #[inline(always)]
    pub(super) fn admits(&self, text: &[u8; REACH], word: usize, known: usize) -> bool {
        let text = u128::from_le_bytes(*text);

        if word >= known || (word > 0 && self.has(text, word, false)) {
            return true;
        }
        let mut lengths = if word > 0 {
            self.stem_lengths
        } else {
            self.symbol_lengths
        };
        while lengths != 0 {
            let length = lengths.trailing_zeros() as usize;
            if length > known || self.has(text, length, true) {
                return true;
            }
            lengths &= lengths - 1;
        }
        false
    }

    /// Of the positions in `block` that have a bit in `starts`, those at which a term may begin with a word. `words`
    /// has a bit for each byte of one. This loop is much shorter than one over `admits`.
    #[inline(never)]
    pub(super) fn admitted_words(&self, block: &[u8; 64], starts: u64, words: u64) -> u64 {
        let mut admitted = 0;
        if self.stem_lengths != 0 {
            admitted = self.admitted_prefixes(block, starts, self.stem_lengths);
        }
        let mut rest = starts;
        while rest != 0
            && let Some(text) = block[rest.trailing_zeros() as usize..].first_chunk()
        {
            let length = word_length(words, rest.trailing_zeros() as usize);
            if self.has(u128::from_le_bytes(*text), length, false) {
                admitted |= rest & rest.wrapping_neg();
            }
            rest &= rest - 1;
        }
        admitted
    }

    /// The same for terms that begin outside a word. In Japanese, every character is such a start.
    pub(super) fn admitted_symbols(&self, block: &[u8; 64], starts: u64) -> u64 {
        self.admitted_prefixes(block, starts, self.symbol_lengths)
    }

    #[inline(never)]
    fn admitted_prefixes(&self, block: &[u8; 64], starts: u64, lengths: u16) -> u64 {
        let mut admitted = 0;
        for length in PREFIXES {
            if lengths & 1 << length == 0 {
                continue;
            }
            let mut rest = starts;
            while rest != 0
                && let Some(text) = block[rest.trailing_zeros() as usize..].first_chunk()
            {
                if self.has(u128::from_le_bytes(*text), length, true) {
                    admitted |= 1 << rest.trailing_zeros();
                }
                rest &= rest - 1;
            }
        }
        admitted
    }

    #[inline]
    fn has(&self, text: u128, length: usize, prefix: bool) -> bool {
        let (block, bits) = self.slot(text, length, prefix);
        self.blocks[block] & bits == bits
    }

    /// The block of the first `length` bytes of `text`, and their three bits in it.
    #[inline]
    fn slot(&self, text: u128, length: usize, prefix: bool) -> (usize, u64) {
        const KEEP: [u128; REACH + 1] = {
            let mut masks = [0; REACH + 1];
            let mut length = 1;
            while length <= REACH {
                masks[length] = u128::MAX >> (8 * (REACH - length));
                length += 1;
            }
            masks
        };
        // A lookup is quicker than three shifts by a variable amount.
        static BITS: [u64; 512] = {
            let mut patterns = [0; 512];
            let mut number = 0;
            while number < patterns.len() {
                let mixed = (number as u64 + 1).wrapping_mul(GOLDEN);
                patterns[number] =
                    1 << (number % 64) | 1 << (mixed >> 58) | 1 << (mixed >> 50 & 63);
                number += 1;
            }
            patterns
        };
        let key = text & KEEP[length];
        let salt = if prefix {
            0x243f_6a88_85a3_08d3
        } else {
            0x1319_8a2e_0370_7344
        };
        let product = u128::from(key as u64 ^ salt) * u128::from((key >> 64) as u64 ^ GOLDEN);
        let hash = product as u64 ^ (product >> 64) as u64;
        let bits = BITS[hash as usize % BITS.len()];
        ((hash >> 32) as usize & (self.blocks.len() - 1), bits)
    }
}
