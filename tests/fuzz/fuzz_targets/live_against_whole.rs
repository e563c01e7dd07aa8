//! A live stream has the outcome and the text of the same answer whole, however it is cut.
#![no_main]

use tower_guardrails_fuzz::{HELD, LIVE, streamed};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // No UTF-8 holds this byte, so it marks the cuts.
    let deltas: Vec<String> = input
        .split(|&byte| byte == 0xff)
        .map(|delta| String::from_utf8_lossy(delta).into())
        .collect();
    let whole = streamed(&HELD, &[deltas.concat()]);
    let by_character: Vec<String> = deltas.concat().chars().map(String::from).collect();
    for live in [streamed(&LIVE, &deltas), streamed(&LIVE, &by_character)] {
        assert_eq!(live.1, whole.1);
        assert!(
            whole.1.is_some() || live.0 == whole.0,
            "{live:?} against {whole:?}"
        );
    }
});
