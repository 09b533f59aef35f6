//! Agreement with PyTorch and onnxruntime.

mod common;

use std::collections::HashMap;
use std::sync::LazyLock;

use common::assert_close;
use whichcca_gru::{Example, FitOptions, Model, Rng, Scratch, Trainer};

struct Case {
    model: Model,
    examples: Vec<Example>,
    options: FitOptions,
    reference: Reference,
}

#[derive(serde::Deserialize)]
struct Reference {
    pytorch: Vec<Vec<f32>>,
    onnxruntime: Vec<Vec<f32>>,
    onnx_header: serde_json::Value,
    loss: f64,
    gradients: HashMap<String, Vec<f32>>,
    trained: HashMap<String, Vec<f32>>,
}

/// The softmax ignores this bias: its gradient is rounding noise, which Adam scales up.
const INERT: &str = "attention.bias";

static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let plain = FitOptions {
        learning_rate: 7.5e-5,
        ..FitOptions::default()
    };
    let full = FitOptions {
        step_loss: 0.5,
        label_smoothing: 0.1,
        weight_decay: 0.1,
        clip_norm: Some(0.05),
        ..FitOptions::default()
    };
    let mut rng = Rng::with_seed(3);
    let cases = [
        // The paper's layers and batch, just wide enough to take the paths of a large network.
        (common::model(5, 200, 3, 4), vec![60; 8], plain),
        (
            common::model(40, 64, 2, 16),
            (0..19).map(|n| 1 + n * 37 % 90).collect(),
            full.clone(),
        ),
        (common::model(3, 7, 1, 2), vec![4, 1, 300], full),
    ]
    .map(|(model, lengths, options)| {
        let shape = model.shape();
        let mut examples = common::examples(shape, lengths.clone(), &mut rng);
        if options.step_loss > 0. {
            examples[0].weight = 3.;
            examples[1].class = None;
            for index in [1, 2] {
                examples[index].step_classes = (0..lengths[index])
                    .map(|_| rng.usize(..shape.classes))
                    .collect();
            }
        }
        (
            common::write_case(&model, &examples, &options),
            model,
            examples,
            options,
        )
    });
    let folders = cases.each_ref().map(|case| case.0.path().as_os_str());
    let references: [Reference; 3] = common::run_peer("reference.py", &folders);
    let cases = cases.into_iter().zip(references);
    cases
        .map(|((_, model, examples, options), reference)| Case {
            model,
            examples,
            options,
            reference,
        })
        .collect()
});

#[test]
#[ignore = "system test: needs Python with torch, onnxruntime and safetensors"]
fn logits_agree_with_pytorch_and_onnxruntime() {
    for Case {
        model,
        examples,
        reference,
        ..
    } in &*CASES
    {
        let outputs = model
            .infer(&common::sequences(examples), &mut Scratch::default())
            .unwrap();
        for (index, output) in outputs.iter().map(common::joined).enumerate() {
            assert_close(&output, &reference.pytorch[index], 1e-5, "PyTorch");
            assert_close(&output, &reference.onnxruntime[index], 1e-5, "onnxruntime");
        }
        assert_eq!(
            reference.onnx_header["classes"],
            serde_json::json!(model.classes())
        );
    }
}

#[test]
#[ignore = "system test: needs Python with torch, onnxruntime and safetensors"]
fn gradients_agree_with_pytorch() {
    for Case {
        model,
        examples,
        options,
        reference,
    } in &*CASES
    {
        let mut trainer = Trainer::new(model.clone(), options).unwrap();
        let (score, gradients) = trainer.gradient(examples).unwrap();
        assert!((score.loss - reference.loss).abs() < 1e-5);
        assert_eq!(gradients.len(), reference.gradients.len());
        for ours in gradients {
            let theirs = &reference.gradients[&ours.name];
            let largest = theirs
                .iter()
                .fold(0., |largest, value| value.abs().max(largest));
            let tolerance = if ours.name == INERT {
                1e-6
            } else {
                1e-4 * largest.min(1.)
            };
            assert_close(&ours.values, theirs, tolerance, &ours.name);
        }
    }
}

#[test]
#[ignore = "system test: needs Python with torch, onnxruntime and safetensors"]
fn ten_adam_steps_move_the_weights_as_in_pytorch() {
    let distance = |a: &[f32], b: &[f32]| {
        a.iter()
            .zip(b)
            .map(|(a, b)| (a - b).powi(2))
            .sum::<f32>()
            .sqrt()
    };
    for Case {
        model,
        examples,
        options,
        reference,
    } in &*CASES
    {
        let mut trainer = Trainer::new(model.clone(), options).unwrap();
        for _ in 0..10 {
            trainer.step(examples, options.learning_rate).unwrap();
        }
        for (before, ours) in model.tensors().iter().zip(trainer.model().tensors()) {
            let theirs = &reference.trained[&ours.name];
            let error = distance(&ours.values, theirs) / distance(&before.values, theirs);
            assert!(
                error < 0.01 || ours.name == INERT,
                "{} is off by {error}",
                ours.name
            );
        }
    }
}
