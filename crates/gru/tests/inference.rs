//! Running a model.

mod common;

use common::{assert_close, examples, joined, model, names, sequences};
use whichcca_gru::{Model, Rng, Scaling, Scratch};

#[test]
fn a_sequence_gets_the_same_output_on_every_path() {
    // Shared between models, to show that nothing stale in it matters.
    let mut scratch = Scratch::default();
    for (model, count, longest) in [
        (model(40, 64, 2, 16), 21, 120),
        (model(5, 200, 2, 4), 35, 8),
        (model(1, 3, 3, 1), 9, 9),
    ] {
        let lengths = (0..count).map(|number| 1 + number * 37 % longest);
        let examples = examples(model.shape(), lengths, &mut Rng::with_seed(1));
        let batch = sequences(&examples);
        let outputs = model.infer(&batch, &mut scratch).unwrap();
        assert_eq!(outputs, model.infer_parallel(&batch, &mut scratch).unwrap());
        let portable = model.infer(&batch, &mut Scratch::portable()).unwrap();
        for (index, output) in outputs.iter().enumerate() {
            assert_eq!(
                output,
                &model.infer_parallel(&[batch[index]], &mut scratch).unwrap()[0]
            );
            assert_close(&joined(output), &joined(&portable[index]), 1e-5, "portable");
        }
    }
}

#[test]
fn an_unusable_sequence_is_an_error_that_names_the_cause() {
    let model = model(2, 4, 1, 2);
    let too_long = vec![0.; 2 * Model::MAX_STEPS + 2];
    for (sequence, cause) in [
        (&[][..], "not 0 values"),
        (&[1., 2., 3.], "steps of 2 values, not 3"),
        (&[1., 2., 3., f32::NAN], "\"feature1\" is NaN at step 1"),
        (&[f32::MAX, 0.], "\"feature0\""),
        (&too_long, "1 to 100000 steps"),
    ] {
        let message = model
            .infer(&[sequence], &mut Scratch::default())
            .unwrap_err()
            .to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(model.infer(&[], &mut Scratch::default()).unwrap(), []);
}

#[test]
fn the_largest_inputs_give_finite_logits() {
    let model = model(2, 4, 2, 2)
        .with_scaling(Scaling {
            mean: vec![0.; 2],
            std: vec![1e-9; 2],
        })
        .unwrap();
    let outputs = model
        .infer(&[&[1e15, -1e15, 1e-40, 1e15]], &mut Scratch::default())
        .unwrap();
    assert!(joined(&outputs[0]).iter().all(|value| value.is_finite()));
}

#[test]
fn scaling_measures_each_feature_and_spares_a_constant_one() {
    let scaling = Scaling::fit(2, [&[1., 7., 5., 7.][..], &[1., 7., 5., 7.]]);
    assert_eq!(
        scaling,
        Scaling {
            mean: vec![3., 7.],
            std: vec![2., 1.]
        }
    );
    assert_eq!(Scaling::fit(2, [[0.; 0]]), Scaling::identity(2));
}

#[test]
fn a_known_class_keeps_its_logit_when_the_classes_change() {
    let old = model(2, 5, 2, 3);
    let new = old
        .with_classes(vec!["other".into(), "class2".into()], 1)
        .unwrap();
    let [old, new] = [old, new].map(|model| {
        model
            .infer(&[&[1., 2., 0., -1.]], &mut Scratch::default())
            .unwrap()
    });
    assert_eq!(old[0].logits[2], new[0].logits[1]);
}

#[test]
fn an_added_feature_changes_no_logit_before_training() {
    let old = model(2, 5, 2, 3);
    let new = old
        .with_more_features(&["added".into()], &Scaling::identity(1))
        .unwrap();
    let logits = |model: &Model, values: &[f32]| {
        model
            .infer(&[values], &mut Scratch::default())
            .unwrap()
            .remove(0)
            .logits
    };
    assert_eq!(
        logits(&old, &[1., 2., 0., -1.]),
        logits(&new, &[1., 2., 7., 0., -1., 9.])
    );
}

#[test]
fn an_impossible_network_is_refused() {
    for (hidden, layers) in [(0, 1), (8, 0), (usize::MAX, 1), (8, 17), (4096, 16)] {
        assert!(Model::new(names("c", 2), names("f", 2), hidden, layers, 0).is_err());
    }
    assert!(Model::new(vec!["twice".into(); 2], names("f", 2), 8, 1, 0).is_err());
}
