//! A live stream has the outcome and the text of the same answer whole, however it is cut.
#![no_main]

use tower_guardrails_fuzz::{HELD, LIVE, characters, pieces, streamed};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // One view passes over simple markup only if some text follows.
    let deltas = pieces(input, " and some more words ");
    let whole = streamed(&HELD, "", &[deltas.concat()]);
    for cut in [characters(&deltas.concat()), deltas] {
        let live = streamed(&LIVE, "", &cut);
        assert_eq!(live.1, whole.1);
        assert!(
            whole.1.is_some() || live.0 == whole.0,
            "{live:?} against {whole:?}"
        );
    }
});
