//! Whole training runs on a toy task.

mod common;

use std::ops::ControlFlow;

use whichcca_gru::{
    Dataset, Error, Example, FitOptions, Fitted, Keep, Model, Progress, Result, Rng, Schedule,
    evaluate, fit,
};

/// Two pulses in noise, on different inputs. The class is which came first.
struct Order(usize);

impl Dataset for Order {
    fn len(&self) -> usize {
        self.0
    }

    fn fill(&self, index: usize, _: usize, rng: &mut Rng, example: &mut Example) {
        let (class, steps) = (index % 2, rng.usize(4..20));
        let first = rng.usize(..steps - 1);
        example
            .inputs
            .extend((0..2 * steps).map(|_| 0.3 * rng.f32()));
        example.inputs[2 * first + class] = 3.;
        example.inputs[2 * rng.usize(first + 1..steps) + 1 - class] = 3.;
        example.class = Some(class);
    }
}

fn model() -> Model {
    common::model(2, 12, 2, 2)
}

fn options() -> FitOptions {
    FitOptions {
        epochs: 6,
        batch_size: 20,
        learning_rate: 0.02,
        schedule: Schedule::Cosine {
            warmup: 0.1,
            floor: 0.05,
        },
        weight_decay: 0.01,
        clip_norm: Some(1.),
        dropout: 0.1,
        step_loss: 0.3,
        bucket_by_length: true,
        ..FitOptions::default()
    }
}

fn train(examples: usize, options: &FitOptions) -> Result<Fitted> {
    fit(model(), &Order(examples), &Order(30), options, |_| {
        ControlFlow::Continue(())
    })
}

fn outcome(fitted: Fitted) -> impl PartialEq {
    (
        fitted.model.to_bytes().unwrap(),
        fitted.history,
        fitted.kept_epoch,
    )
}

#[test]
fn the_network_learns_which_pulse_came_first() {
    let unseen = FitOptions {
        seed: 99,
        ..options()
    };
    assert!(evaluate(&model(), &Order(300), &unseen).unwrap().accuracy < 0.8);
    let fitted = train(400, &options()).unwrap();
    assert!(
        evaluate(&fitted.model, &Order(300), &unseen)
            .unwrap()
            .accuracy
            > 0.98
    );
}

#[test]
fn the_result_depends_on_the_seed_and_not_on_the_threads() {
    let run = |threads, seed| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        outcome(
            pool.install(|| train(65, &FitOptions { seed, ..options() }))
                .unwrap(),
        )
    };
    assert!(run(1, 0) == run(3, 0));
    assert!(run(1, 0) != run(1, 1));
}

#[test]
fn an_interrupted_run_resumes_to_the_same_result() {
    let plateau = Schedule::Plateau {
        factor: 0.5,
        patience: 0,
    };
    for options in [
        options(),
        FitOptions {
            schedule: plateau,
            learning_rate: 0.3,
            keep: Keep::Last,
            ..options()
        },
    ] {
        let folder = tempfile::tempdir().unwrap();
        let saved = FitOptions {
            checkpoint: Some(folder.path().join("run")),
            ..options.clone()
        };
        let stopped = fit(
            model(),
            &Order(65),
            &Order(30),
            &saved,
            |progress| match progress {
                Progress::Batch {
                    epoch: 4, done: 2, ..
                } => ControlFlow::Break(()),
                _ => ControlFlow::Continue(()),
            },
        );
        assert_eq!(stopped.unwrap().history.len(), 3);

        let resumed = fit(model(), &Order(65), &Order(30), &saved, |progress| {
            assert!(!matches!(progress, Progress::Batch { epoch: ..4, .. }));
            ControlFlow::Continue(())
        });
        assert!(outcome(resumed.unwrap()) == outcome(train(65, &options).unwrap()));
    }
}

#[test]
fn a_foreign_or_damaged_checkpoint_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run");
    let saved = FitOptions {
        checkpoint: Some(path.clone()),
        epochs: 1,
        ..options()
    };
    train(20, &saved).unwrap();
    let refusal = |examples, options| train(examples, options).unwrap_err().to_string();
    let reseeded = FitOptions {
        seed: 1,
        ..saved.clone()
    };
    assert!(refusal(21, &saved).contains("different data"));
    assert!(refusal(20, &reseeded).contains("different options"));
    std::fs::write(&path, "cut").unwrap();
    assert!(refusal(20, &saved).contains("cannot resume from"));
}

#[test]
fn keeping_the_best_returns_the_weights_of_the_lowest_validation_loss() {
    // Random labels on few examples: the validation loss rises as they are memorised.
    let mut rng = Rng::with_seed(1);
    let [train, validation] =
        [(); 2].map(|()| common::examples(model().shape(), [5; 20], &mut rng));
    let options = FitOptions {
        epochs: 30,
        ..options()
    };
    let fitted = fit(model(), &train, &validation, &options, |_| {
        ControlFlow::Continue(())
    })
    .unwrap();
    let kept = evaluate(&fitted.model, &validation, &options).unwrap();
    assert!(fitted.kept_epoch < 30);
    assert_eq!(fitted.history[fitted.kept_epoch - 1].validation, Some(kept));
    assert!(
        fitted
            .history
            .iter()
            .all(|epoch| epoch.validation.unwrap().loss >= kept.loss)
    );
}

#[test]
fn bad_examples_and_options_are_errors() {
    let good = Example::new(vec![0.; 4], 0);
    for bad in [
        Example {
            class: Some(2),
            ..good.clone()
        },
        Example {
            step_classes: vec![0],
            ..good.clone()
        },
        Example {
            weight: f32::NAN,
            ..good.clone()
        },
        Example::default(),
    ] {
        let error = evaluate(&model(), &vec![good.clone(), bad], &options()).unwrap_err();
        assert!(error.to_string().starts_with("example 1: "), "{error}");
    }
    for bad in [
        FitOptions {
            batch_size: 0,
            ..options()
        },
        FitOptions {
            dropout: 1.,
            ..options()
        },
        FitOptions {
            learning_rate: f64::NAN,
            ..options()
        },
    ] {
        assert!(matches!(train(20, &bad), Err(Error::Invalid(_))));
    }
    assert!(matches!(train(0, &options()), Err(Error::Invalid(_))));
    let wild = FitOptions {
        learning_rate: 1e30,
        ..options()
    };
    assert!(matches!(train(60, &wild), Err(Error::Diverged(_))));
}
