//! Repeats a test for each algorithm that every host kernel has.

use std::path::Path;
use std::{env, fs, thread};

use crate::testbed::Testbed;

/// Runs `trial` for the three algorithms at once, `$WHICHCCA_TRIALS` times (once by default), and
/// needs nine in ten to go right for each. A trial tells whether it did, and what it measured.
/// The `saved.pcap` of one that went wrong is kept in Cargo's temporary folder.
pub fn nine_in_ten(name: &str, trial: impl Fn(&Testbed, &str) -> (bool, String) + Sync) {
    let trials: usize = env::var("WHICHCCA_TRIALS").map_or(1, |count| count.parse().unwrap());
    let goes_right = |algorithm: &str, number: usize| {
        let bed = Testbed::new();
        bed.use_algorithm(algorithm);
        let (is_right, measured) = trial(&bed, algorithm);
        println!("{name} {algorithm}: {measured}");
        if !is_right {
            let kept = Path::new(env!("CARGO_TARGET_TMPDIR"))
                .join(format!("{name}-{algorithm}-{number}.pcap"));
            fs::copy(bed.path("saved.pcap"), &kept).unwrap();
            println!("wrong; see {}", kept.display());
        }
        is_right
    };
    let scores = thread::scope(|scope| {
        let goes_right = &goes_right;
        let runs = ["reno", "cubic", "bbr"].map(|algorithm| {
            scope.spawn(move || {
                (
                    algorithm,
                    (0..trials)
                        .filter(|&number| goes_right(algorithm, number))
                        .count(),
                )
            })
        });
        runs.map(|run| run.join().unwrap())
    });
    println!("{name}, right of {trials}: {scores:?}");
    assert!(scores.iter().all(|(_, right)| right * 10 >= trials * 9));
}
