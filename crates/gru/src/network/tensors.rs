//! Weights under PyTorch's names and in its layout.

use super::Network;

/// One entry of a PyTorch state dictionary.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    /// Such as `gru.weight_ih_l0_reverse` or `head.bias`.
    pub name: String,
    /// Outputs by inputs for a weight, outputs for a bias.
    pub shape: Vec<usize>,
    /// Row by row.
    pub values: Vec<f32>,
}

/// Where a tensor lies in a network's buffer: element `[i, j]` is at `rows[i] + cols[j]`.
pub struct Slot {
    pub name: String,
    pub shape: Vec<usize>,
    rows: Vec<usize>,
    cols: Vec<usize>,
}

impl Slot {
    pub fn read(&self, buffer: &[f32]) -> Tensor {
        let mut values = Vec::with_capacity(self.rows.len() * self.cols.len());
        for row in &self.rows {
            values.extend(self.cols.iter().map(|col| buffer[row + col]));
        }
        Tensor {
            name: self.name.clone(),
            shape: self.shape.clone(),
            values,
        }
    }

    /// Stores `value(n)` as the tensor's element number `n`, in order.
    pub fn write(&self, buffer: &mut [f32], mut value: impl FnMut(usize) -> f32) {
        for (i, row) in self.rows.iter().enumerate() {
            for (j, col) in self.cols.iter().enumerate() {
                buffer[row + col] = value(i * self.cols.len() + j);
            }
        }
    }
}

impl Network {
    /// Weights drawn as PyTorch draws them: uniform within one over the root of the fan-in.
    pub fn random(shape: super::Shape, seed: u64) -> Self {
        let mut network = Self::zeros(shape);
        let mut rng = fastrand::Rng::with_seed(seed);
        for slot in network.slots() {
            let fan_in = shape.hidden * if slot.name.starts_with("gru.") { 1 } else { 2 };
            let bound = (fan_in as f32).sqrt().recip();
            slot.write(&mut network.weights, |_| (2. * rng.f32() - 1.) * bound);
        }
        network
    }

    /// The contents of a buffer that is laid out like the weights.
    pub fn tensors(&self, buffer: &[f32]) -> Vec<Tensor> {
        self.slots().iter().map(|slot| slot.read(buffer)).collect()
    }

    pub fn slots(&self) -> Vec<Slot> {
        let shape = self.shape;
        // The positions of the real units in `groups` runs of padded units.
        let units = |groups| -> Vec<usize> {
            let starts = (0..groups).map(|group| group * shape.width());
            starts
                .flat_map(|start| start..start + shape.hidden)
                .collect()
        };
        let mut slots = Vec::new();
        let mut add =
            |module: &str, suffix: &str, map: usize, outputs: &[usize], inputs: &[usize]| {
                let map = self.linears[map];
                slots.push(Slot {
                    name: format!("{module}.weight{suffix}"),
                    shape: vec![outputs.len(), inputs.len()],
                    rows: outputs
                        .iter()
                        .map(|&output| map.offset + map.layout.offset(0, output))
                        .collect(),
                    cols: inputs
                        .iter()
                        .map(|&input| input * map.layout.stride)
                        .collect(),
                });
                slots.push(Slot {
                    name: format!("{module}.bias{suffix}"),
                    shape: vec![outputs.len()],
                    rows: vec![map.offset + map.layout.size()],
                    cols: outputs.to_vec(),
                });
            };
        let (state, both, gates) = (units(1), units(2), units(3));
        let features: Vec<usize> = (0..shape.inputs).collect();
        for layer in 0..shape.layers {
            let inputs = if layer == 0 { &features } else { &both };
            for (reverse, suffix) in [(false, ""), (true, "_reverse")] {
                let map = Self::input_linear(layer, reverse);
                add("gru", &format!("_ih_l{layer}{suffix}"), map, &gates, inputs);
                add(
                    "gru",
                    &format!("_hh_l{layer}{suffix}"),
                    map + 1,
                    &gates,
                    &state,
                );
            }
        }
        let classes: Vec<usize> = (0..shape.classes).collect();
        add(
            "attention",
            "",
            self.output_linear(),
            &[shape.classes],
            &both,
        );
        add("head", "", self.output_linear(), &classes, &both);
        slots
    }
}
