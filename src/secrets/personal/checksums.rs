//! Check digits. Each function takes the ASCII capitals and digits of a number.

use sha2::{Digest, Sha256};

/// The value of a run of at most nine digits.
pub(super) fn value(digits: &[u8]) -> u32 {
    digits
        .iter()
        .fold(0, |value, digit| value * 10 + u32::from(digit - b'0'))
}

/// Whether there is a digit for each weight, and their weighted sum is a multiple of `modulus` other than 0.
pub(super) fn passes_weights(digits: &[u8], weights: &[u32], modulus: u32) -> bool {
    let sum: u32 = digits
        .iter()
        .zip(weights)
        .map(|(digit, weight)| u32::from(digit - b'0') * weight)
        .sum();
    digits.len() == weights.len() && sum > 0 && sum.is_multiple_of(modulus)
}

pub(super) fn passes_luhn(digits: &[u8]) -> bool {
    let mut sum = 0;
    for (place, digit) in digits.iter().rev().enumerate() {
        let value = u32::from(digit - b'0') << (place % 2);
        sum += value / 10 + value % 10;
    }
    sum.is_multiple_of(10)
}

/// ISO 7064, MOD 97-10, with the first four characters moved to the end.
pub(super) fn passes_mod_97(iban: &[u8]) -> bool {
    let values = iban[4..]
        .iter()
        .chain(&iban[..4])
        .filter_map(|&byte| char::from(byte).to_digit(36));
    values.fold(0, |rest, value| {
        (rest * if value < 10 { 10 } else { 100 } + value) % 97
    }) == 1
}

/// ISO 7064, MOD 11,10.
pub(super) fn passes_mod_11_10(digits: &[u8]) -> bool {
    let mut sum = 5;
    for digit in digits {
        let product = if sum == 0 { 10 } else { sum } * 2 % 11;
        sum = (product + (digit - b'0')) % 10;
    }
    sum == 1
}

pub(super) fn passes_verhoeff(digits: &[u8]) -> bool {
    const PERMUTATION: [u8; 10] = [1, 5, 7, 6, 2, 8, 3, 0, 9, 4];
    let mut check = 0;
    for (place, digit) in digits.iter().rev().enumerate() {
        let mut value = digit - b'0';
        for _ in 0..place % 8 {
            value = PERMUTATION[usize::from(value)];
        }
        // The product in the dihedral group: 0 to 4 are rotations, and 5 to 9 reflections.
        let rotation = if check < 5 {
            check + value
        } else {
            check + 10 - value
        } % 5;
        check = if (check < 5) == (value < 5) {
            rotation
        } else {
            rotation + 5
        };
    }
    check == 0
}

/// Whether it is 21 bytes and the first four of their double SHA-256, in Base58. Letter case counts.
pub(super) fn passes_base58_check(text: &[u8]) -> bool {
    const ALPHABET: &[u8] = b"123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
    let mut bytes = [0_u8; 25];
    for letter in text {
        let Some(mut carry) = ALPHABET.iter().position(|known| known == letter) else {
            return false;
        };
        for byte in bytes.iter_mut().rev() {
            carry += usize::from(*byte) * 58;
            *byte = carry as u8;
            carry >>= 8;
        }
        if carry != 0 {
            return false;
        }
    }
    Sha256::digest(Sha256::digest(&bytes[..21]))[..4] == bytes[21..]
}

/// Bech32 or Bech32m (BIP 173 and 350), of what follows `BC1`.
pub(super) fn passes_bech32(data: &[u8]) -> bool {
    const ALPHABET: &[u8] = b"QPZRY9X8GF2TVDW0S3JN54KHCE6MUA7L";
    const GENERATOR: [usize; 5] = [
        0x3b6a_57b2,
        0x2650_8e6d,
        0x1ea1_19fa,
        0x3d42_33dd,
        0x2a14_62b3,
    ];
    /// The high bits of `bc`, a zero, and its low bits.
    const NETWORK: [usize; 5] = [3, 3, 0, 2, 3];
    let values: Option<Vec<_>> = data
        .iter()
        .map(|letter| ALPHABET.iter().position(|known| known == letter))
        .collect();
    let Some(values) = values else { return false };
    let mut check = 1;
    for value in NETWORK.into_iter().chain(values) {
        let top = check >> 25;
        check = (check & 0x1ff_ffff) << 5 ^ value;
        for (bit, generator) in GENERATOR.iter().enumerate() {
            if top >> bit & 1 == 1 {
                check ^= generator;
            }
        }
    }
    check == 1 || check == 0x2bc8_30a3
}
