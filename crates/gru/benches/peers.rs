//! Times training steps and inference beside PyTorch and onnxruntime, on the same cores.
//!
//! `cargo bench -p whichcca-gru [-- WORD]` prints a tab-separated line for each row whose name
//! contains the word: the work, our milliseconds, the faster peer's, the ratio, and that peer.
//! With `--alone` it leaves the peers out, for profiling.

#[path = "../tests/common/mod.rs"]
mod common;

use std::collections::HashMap;
use std::hint::black_box;
use std::time::Instant;

use whichcca_gru::{Example, FitOptions, Model, Rng, Scratch, Trainer};

/// The same method as in `timing.py`.
fn median_ms(mut work: impl FnMut()) -> f64 {
    work();
    let mut times = Vec::new();
    while times.len() < 3 || times.iter().sum::<f64>() < 0.4 {
        let start = Instant::now();
        work();
        times.push(start.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    1000. * times[times.len() / 2]
}

fn time(work: &str, model: &Model, examples: &[Example], options: &FitOptions) -> f64 {
    if work == "train" {
        let mut trainer = Trainer::new(model.clone(), options).unwrap();
        return median_ms(|| {
            trainer.step(examples, options.learning_rate).unwrap();
        });
    }
    let (sequences, mut scratch) = (common::sequences(examples), Scratch::default());
    median_ms(|| {
        drop(black_box(
            model.infer_parallel(&sequences, &mut scratch).unwrap(),
        ))
    })
}

fn main() {
    let word = std::env::args()
        .skip(1)
        .find(|word| !word.starts_with('-'))
        .unwrap_or_default();
    let mut rng = Rng::new();
    let paper = (
        "paper",
        common::model(5, 512, 3, 4),
        FitOptions {
            learning_rate: 7.5e-5,
            dropout: 0.4,
            ..FitOptions::default()
        },
    );
    let built_in = (
        "built-in",
        common::model(40, 64, 2, 16),
        FitOptions {
            dropout: 0.1,
            step_loss: 0.5,
            clip_norm: Some(1.),
            ..FitOptions::default()
        },
    );
    let mixed = (0..32)
        .map(|_| (8. * 64f32.powf(rng.f32())) as usize)
        .collect();
    let rows = [
        ("train", &paper, "8 x 60 steps", vec![60; 8]),
        ("train", &built_in, "64 x 128 steps", vec![128; 64]),
        ("train", &built_in, "32 x 8-512 steps", mixed),
        ("infer", &paper, "1 x 60 steps", vec![60]),
        ("infer", &paper, "64 x 60 steps", vec![60; 64]),
        ("infer", &built_in, "1 x 128 steps", vec![128]),
        ("infer", &built_in, "64 x 128 steps", vec![128; 64]),
    ];

    let alone = std::env::args().any(|word| word == "--alone");
    let mut results = Vec::new();
    for (work, (network, model, options), batch, lengths) in rows {
        let name = format!("{work}, {network} network, {batch}");
        if name.contains(&word) {
            let examples = common::examples(model.shape(), lengths, &mut rng);
            let ours = time(work, model, &examples, options);
            match alone {
                true => println!("{name}\t{ours:.3}"),
                false => results.push((
                    name,
                    ours,
                    work,
                    common::write_case(model, &examples, options),
                )),
            }
        }
    }
    if alone {
        return;
    }

    let cores = rayon::current_num_threads().to_string();
    let mut arguments = vec![cores.as_ref()];
    for (_, _, work, folder) in &results {
        arguments.extend([work.as_ref(), folder.path().as_os_str()]);
    }
    let peers: Vec<HashMap<String, f64>> = common::run_peer("timing.py", &arguments);
    println!("work\tours ms\tpeer ms\tratio\tpeer");
    for ((name, ours, ..), peers) in results.iter().zip(peers) {
        let (peer, theirs) = peers
            .into_iter()
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .unwrap();
        println!(
            "{name}\t{ours:.3}\t{theirs:.3}\t{:.2}\t{peer}",
            theirs / ours
        );
    }
}
