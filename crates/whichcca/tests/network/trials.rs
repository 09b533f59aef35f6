//! Repeats a test for each algorithm that every host kernel has.

use std::path::Path;
use std::{env, fs, thread};

use crate::testbed::Testbed;

/// A product that is right nine times in ten misses three times in a row once in a thousand.
const ATTEMPTS: usize = 3;

/// Runs `trial` for the three algorithms at once. A trial tells whether it went right, and what it
/// measured. The `saved.pcap` of one that did not is kept in Cargo's temporary folder.
///
/// As an evaluation, with `$WHICHCCA_TRIALS` set, nine in ten of that many trials must go right for
/// each algorithm. One trial cannot show such a rate, so as a test one of a few attempts must.
pub fn nine_in_ten(name: &str, trial: impl Fn(&mut Testbed, &str) -> (bool, String) + Sync) {
    let trials = env::var("WHICHCCA_TRIALS").ok();
    let trials: Option<usize> = trials.map(|count| count.parse().unwrap());
    let goes_right = |algorithm: &str, number: usize| {
        let mut bed = Testbed::new();
        bed.use_algorithm(algorithm);
        let (is_right, measured) = trial(&mut bed, algorithm);
        println!("{name} {algorithm}: {measured}");
        if !is_right {
            let kept = Path::new(env!("CARGO_TARGET_TMPDIR"))
                .join(format!("{name}-{algorithm}-{number}.pcap"));
            fs::copy(bed.path("saved.pcap"), &kept).unwrap();
            println!("missed; see {}", kept.display());
        }
        is_right
    };
    let passes = |algorithm: &str| {
        let goes_right = |number: &usize| goes_right(algorithm, *number);
        let Some(trials) = trials else {
            return (0..ATTEMPTS).any(|number| goes_right(&number));
        };
        let right = (0..trials).filter(goes_right).count();
        println!("{name} {algorithm}: {right} of {trials} right");
        right * 10 >= trials * 9
    };
    let passed = thread::scope(|scope| {
        let passes = &passes;
        let runs = ["reno", "cubic", "bbr"]
            .map(|algorithm| scope.spawn(move || (algorithm, passes(algorithm))));
        runs.map(|run| run.join().unwrap())
    });
    assert!(passed.iter().all(|(_, passed)| *passed), "{passed:?}");
}
