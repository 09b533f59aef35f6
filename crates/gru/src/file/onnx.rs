//! Export to ONNX, with its own `GRU` operator.

use std::collections::HashMap;
use std::path::Path;

use rten_onnx::onnx::{
    AttributeProto, AttributeType, DataType, Dimension, GraphProto, ModelProto, NodeProto,
    OperatorSetIdProto, StringStringEntryProto, TensorProto, TensorShapeProto, TypeProto,
    TypeProtoTensor, ValueInfoProto,
};

use super::{container, model_file};
use crate::{Model, Result, Shape, Tensor};

/// Operator set 13 and file version 7 are those of ONNX 1.8, which runtimes have read since 2020.
const OPSET: i64 = 13;
const IR_VERSION: i64 = 7;

/// The message `graph { name: "gru" }`. ONNX requires the name, `GraphProto` has no field for it,
/// and protobuf merges messages that follow each other.
const GRAPH_NAME: &[u8] = b"\x3a\x05\x12\x03gru";

/// A graph under construction. Each method returns the name of the value that it adds.
#[derive(Default)]
struct Graph(GraphProto);

impl Graph {
    fn constant(&mut self, data_type: DataType, shape: &[usize], tensor: TensorProto) -> String {
        let name = format!("constant_{}", self.0.initializer.len());
        let dims = shape.iter().map(|&size| size as i64).collect();
        self.0.initializer.push(TensorProto {
            name: Some(name.clone()),
            data_type: Some(data_type),
            dims,
            ..tensor
        });
        name
    }

    fn floats(&mut self, shape: &[usize], values: &[f32]) -> String {
        let tensor = TensorProto {
            float_data: values.to_vec(),
            ..Default::default()
        };
        self.constant(DataType::FLOAT, shape, tensor)
    }

    fn integers(&mut self, shape: &[usize], values: &[i64]) -> String {
        let tensor = TensorProto {
            int64_data: values.to_vec(),
            ..Default::default()
        };
        self.constant(DataType::INT64, shape, tensor)
    }

    fn node(&mut self, operator: &str, inputs: &[&str], attribute: Vec<AttributeProto>) -> String {
        let name = format!("{operator}_{}", self.0.node.len());
        self.0.node.push(NodeProto {
            name: Some(name.clone()),
            op_type: Some(operator.into()),
            input: inputs.iter().map(|&input| input.into()).collect(),
            output: vec![name.clone()],
            attribute,
            domain: None,
        });
        name
    }

    fn op(&mut self, operator: &str, inputs: &[&str]) -> String {
        self.node(operator, inputs, Vec::new())
    }

    /// An operator whose second input is a list of axes or sizes.
    fn along(&mut self, operator: &str, input: &str, list: &[i64]) -> String {
        let list = self.integers(&[list.len()], list);
        self.op(operator, &[input, &list])
    }

    fn transpose(&mut self, input: &str, order: &[i64]) -> String {
        let order = AttributeProto {
            ints: order.to_vec(),
            ..attribute("perm", AttributeType::INTS)
        };
        self.node("Transpose", &[input], vec![order])
    }

    fn linear(&mut self, input: &str, tensors: &Tensors, module: &str) -> String {
        let [weight, bias] = ["weight", "bias"].map(|part| {
            let tensor = &tensors[&format!("{module}.{part}")];
            self.floats(&tensor.shape, &tensor.values)
        });
        let weight = self.transpose(&weight, &[1, 0]);
        let product = self.op("MatMul", &[input, &weight]);
        self.op("Add", &[&product, &bias])
    }

    /// One layer, from and to steps by batch by values.
    fn gru(&mut self, input: &str, tensors: &Tensors, layer: usize, hidden: usize) -> String {
        let [w, r, b] =
            [&["weight_ih"][..], &["weight_hh"], &["bias_ih", "bias_hh"]].map(|parts| {
                let mut values = Vec::new();
                for direction in ["", "_reverse"] {
                    for part in parts {
                        // PyTorch orders the gates reset, update, new; ONNX update, reset, new.
                        let gates = &tensors[&format!("gru.{part}_l{layer}{direction}")].values;
                        let size = gates.len() / 3;
                        values.extend(
                            [1, 0, 2]
                                .iter()
                                .flat_map(|gate| &gates[gate * size..][..size]),
                        );
                    }
                }
                match parts.len() {
                    1 => self.floats(&[2, 3 * hidden, values.len() / (6 * hidden)], &values),
                    _ => self.floats(&[2, 6 * hidden], &values),
                }
            });
        let attributes = vec![
            AttributeProto {
                s: Some("bidirectional".into()),
                ..attribute("direction", AttributeType::STRING)
            },
            integer("hidden_size", hidden as i64),
            integer("linear_before_reset", 1),
        ];
        let states = self.node("GRU", &[input, &w, &r, &b, "lengths"], attributes);
        let states = self.transpose(&states, &[0, 2, 1, 3]);
        self.along("Reshape", &states, &[0, 0, -1])
    }

    /// Whether each step lies within its sequence: batch by steps.
    fn valid_steps(&mut self) -> String {
        let [zero, one] = [0, 1].map(|value| self.integers(&[], &[value]));
        let shape = self.op("Shape", &["inputs"]);
        let steps = self.op("Gather", &[&shape, &one]);
        let positions = self.op("Range", &[&zero, &steps, &one]);
        let lengths = self.node(
            "Cast",
            &["lengths"],
            vec![integer("to", DataType::INT64.0.into())],
        );
        let lengths = self.along("Unsqueeze", &lengths, &[1]);
        self.op("Less", &[&positions, &lengths])
    }

    fn output(&mut self, name: &str, value: &str, dimensions: &[&str]) {
        self.op("Identity", &[value]);
        self.0
            .node
            .last_mut()
            .expect("a node was just added")
            .output = vec![name.into()];
        self.0
            .output
            .push(value_info(name, DataType::FLOAT, dimensions));
    }
}

type Tensors = HashMap<String, Tensor>;

fn attribute(name: &str, kind: AttributeType) -> AttributeProto {
    AttributeProto {
        name: Some(name.into()),
        r#type: Some(kind),
        ..Default::default()
    }
}

fn integer(name: &str, value: i64) -> AttributeProto {
    AttributeProto {
        i: Some(value),
        ..attribute(name, AttributeType::INT)
    }
}

/// Describes an input or output. A dimension that is not a number is dynamic.
fn value_info(name: &str, data_type: DataType, dimensions: &[&str]) -> ValueInfoProto {
    let dimension = |&size: &&str| {
        let dim_value = size.parse().ok();
        Dimension {
            dim_value,
            dim_param: dim_value.is_none().then(|| size.into()),
        }
    };
    let shape = TensorShapeProto {
        dim: dimensions.iter().map(dimension).collect(),
    };
    let tensor_type = Some(TypeProtoTensor {
        elem_type: Some(data_type),
        shape: Some(shape),
    });
    ValueInfoProto {
        name: Some(name.into()),
        r#type: Some(TypeProto {
            tensor_type,
            sequence: None,
        }),
    }
}

fn graph(model: &Model) -> GraphProto {
    let Shape {
        inputs,
        hidden,
        layers,
        classes,
    } = model.shape();
    let tensors = model
        .tensors()
        .into_iter()
        .map(|tensor| (tensor.name.clone(), tensor))
        .collect();
    let mut graph = Graph::default();
    graph.0.input = vec![
        value_info(
            "inputs",
            DataType::FLOAT,
            &["batch", "steps", &inputs.to_string()],
        ),
        value_info("lengths", DataType::INT32, &["batch"]),
    ];

    let mean = graph.floats(&[inputs], &model.scaling().mean);
    let std = graph.floats(&[inputs], &model.scaling().std);
    let centred = graph.op("Sub", &["inputs", &mean]);
    let scaled = graph.op("Div", &[&centred, &std]);
    let mut states = graph.transpose(&scaled, &[1, 0, 2]);
    for layer in 0..layers {
        states = graph.gru(&states, &tensors, layer, hidden);
    }
    let [step_logits, scores] = ["head", "attention"].map(|module| {
        let values = graph.linear(&states, &tensors, module);
        graph.transpose(&values, &[1, 0, 2])
    });

    let scores = graph.along("Squeeze", &scores, &[2]);
    let valid = graph.valid_steps();
    let ignored = graph.floats(&[], &[f32::NEG_INFINITY]);
    let scores = graph.op("Where", &[&valid, &scores, &ignored]);
    let weights = graph.op("Softmax", &[&scores]);
    let weights = graph.along("Unsqueeze", &weights, &[1]);
    let logits = graph.op("MatMul", &[&weights, &step_logits]);
    let logits = graph.along("Squeeze", &logits, &[1]);

    let classes = classes.to_string();
    graph.output("logits", &logits, &["batch", &classes]);
    graph.output("scores", &scores, &["batch", "steps"]);
    graph.output("step_logits", &step_logits, &["batch", "steps", &classes]);
    graph.0
}

impl Model {
    /// The model in ONNX, scaling included.
    ///
    /// Its inputs are `inputs` (float, batch by steps by features) and `lengths` (int32, batch). Its
    /// outputs are `logits`, `scores` and `step_logits`, as in [`crate::Output`].
    pub fn to_onnx(&self) -> Result<Vec<u8>> {
        let header = container::header_text(&self.header())?;
        let model = ModelProto {
            ir_version: Some(IR_VERSION),
            graph: Some(graph(self)),
            opset_import: vec![OperatorSetIdProto {
                domain: Some(String::new()),
                version: Some(OPSET),
            }],
            metadata_props: vec![StringStringEntryProto {
                key: Some(model_file::KEY.into()),
                value: Some(header),
            }],
            producer_name: Some("whichcca".into()),
            producer_version: Some(env!("CARGO_PKG_VERSION").into()),
        };
        let bytes = model
            .write_buf()
            .map_err(|cause| crate::Error::Invalid(cause.to_string()))?;
        Ok([GRAPH_NAME, &bytes].concat())
    }

    /// Writes [`Self::to_onnx`] to a file atomically.
    pub fn save_onnx(&self, path: impl AsRef<Path>) -> Result<()> {
        container::write(path.as_ref(), self.to_onnx())
    }
}
