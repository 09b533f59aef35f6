//! Model files, whole and damaged.

mod common;

use serde_json::{Value, json};
use whichcca_gru::{Model, Rng, Scratch};

fn model() -> Model {
    let mut model = common::model(3, 5, 2, 4);
    model.extra = json!({"temperature": 1.1, "notes": ["a \"b\"", null]});
    model
}

/// The file with its table of tensors and its header changed.
fn edited(edit: impl FnOnce(&mut Value, &mut Value)) -> Vec<u8> {
    let bytes = model().to_bytes().unwrap();
    let (size, rest) = bytes.split_first_chunk().unwrap();
    let (table, data) = rest.split_at(u64::from_le_bytes(*size) as usize);
    let mut table: Value = serde_json::from_slice(table).unwrap();
    let mut header =
        serde_json::from_str(table["__metadata__"]["whichcca"].as_str().unwrap()).unwrap();
    edit(&mut table, &mut header);
    table["__metadata__"]["whichcca"] = header.to_string().into();
    let table = table.to_string();
    [&(table.len() as u64).to_le_bytes(), table.as_bytes(), data].concat()
}

#[track_caller]
fn assert_refused(bytes: &[u8], cause: &str) {
    let message = Model::from_bytes(bytes).unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn a_saved_model_comes_back_byte_for_byte() {
    let folder = tempfile::tempdir().unwrap();
    let (model, path) = (model(), folder.path().join("model.safetensors"));
    model.save(&path).unwrap();
    let loaded = Model::load(&path).unwrap();
    assert_eq!(loaded.tensors(), model.tensors());
    assert_eq!(
        (loaded.scaling(), &loaded.extra),
        (model.scaling(), &model.extra)
    );
    assert_eq!(loaded.to_bytes().unwrap(), std::fs::read(&path).unwrap());
    assert_eq!(loaded.to_onnx().unwrap(), model.to_onnx().unwrap());
    let values: usize = model
        .tensors()
        .iter()
        .map(|tensor| tensor.values.len())
        .sum();
    assert_eq!(model.shape().parameters(), values as u64);
}

#[test]
fn a_file_error_names_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("missing/model.safetensors");
    for error in [
        Model::load(&path).unwrap_err(),
        model().save(&path).unwrap_err(),
    ] {
        assert!(error.to_string().contains("model.safetensors"), "{error}");
    }
}

#[test]
fn a_wrong_header_is_refused_with_its_cause() {
    for (field, value, cause) in [
        ("", json!({"format_version": 2}), "format version 2"),
        ("/shape/hidden", json!(4), "not F32 [12, 3]"),
        ("/shape/hidden", json!(2000), "too short"),
        ("/shape/hidden", json!(u64::MAX), "1 to 4096 hidden units"),
        (
            "/shape/layers",
            json!(1),
            "20 tensors where its shape needs 12",
        ),
        ("/classes", json!(["one"]), "1 class names"),
        ("/classes/0", json!("\u{1b}[2J"), "not printable"),
        ("/scaling/std/0", json!(0), "cannot be scaled"),
        ("/scaling/mean", json!([]), "0 means"),
    ] {
        assert_refused(
            &edited(|_, header| *header.pointer_mut(field).unwrap() = value),
            cause,
        );
    }
    assert_refused(
        &edited(|table, _| table["head.bias"]["dtype"] = "I32".into()),
        "head.bias is I32",
    );
    assert_refused(b"a text file, not a model", "safetensors header");
}

#[test]
fn a_weight_that_is_not_finite_is_refused() {
    let mut bytes = model().to_bytes().unwrap();
    for value in [f32::NAN, f32::INFINITY, f32::MAX] {
        *bytes.last_chunk_mut().unwrap() = value.to_le_bytes();
        assert_refused(&bytes, "not a number within");
    }
}

#[test]
fn a_damaged_file_is_refused_or_gives_finite_logits() {
    let (whole, mut rng) = (model().to_bytes().unwrap(), Rng::with_seed(1));
    for _ in 0..1500 {
        assert!(Model::from_bytes(&whole[..rng.usize(..whole.len())]).is_err());
        let mut bytes = whole.clone();
        bytes[rng.usize(..whole.len())] = if rng.bool() {
            rng.u8(..)
        } else {
            rng.u8(b'0'..=b'9')
        };
        if let Ok(model) = Model::from_bytes(&bytes) {
            let outputs = model.infer(&[&[1.; 6]], &mut Scratch::default()).unwrap();
            assert!(outputs[0].logits.iter().all(|logit| logit.is_finite()));
        }
    }
}
