//! A model's answer for one sequence, and the softmax that pools it.

/// What a model says about one sequence.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    /// One for each class: the mean of the steps' logits, weighted by `softmax(scores)`.
    pub logits: Vec<f32>,
    /// Each step's attention score, before the softmax.
    pub scores: Vec<f32>,
    /// The head applied to each step's state: steps by classes.
    pub step_logits: Vec<f32>,
}

impl Output {
    /// The class with the largest pooled logit.
    pub fn class(&self) -> usize {
        let best = self
            .logits
            .iter()
            .enumerate()
            .max_by(|a, b| a.1.total_cmp(b.1));
        best.map_or(0, |(class, _)| class)
    }

    /// One step's logits.
    pub fn step(&self, step: usize) -> &[f32] {
        &self.step_logits[step * self.logits.len()..][..self.logits.len()]
    }

    /// Pools steps, each given as its logits followed by its score. The head is affine and the
    /// weights sum to one, so pooling logits equals applying the head to the pooled state.
    pub(crate) fn pool<'a>(
        classes: usize,
        steps: usize,
        rows: impl Iterator<Item = &'a [f32]>,
    ) -> Self {
        let mut scores = Vec::with_capacity(steps);
        let mut step_logits = Vec::with_capacity(steps * classes);
        for row in rows {
            step_logits.extend_from_slice(&row[..classes]);
            scores.push(row[classes]);
        }
        let mut logits = vec![0.; classes];
        for (weight, step) in softmax(&scores)
            .into_iter()
            .zip(step_logits.chunks(classes))
        {
            logits
                .iter_mut()
                .zip(step)
                .for_each(|(sum, logit)| *sum += weight * logit);
        }
        Self {
            logits,
            scores,
            step_logits,
        }
    }
}

/// Turns logits into probabilities, or attention scores into weights.
pub fn softmax(values: &[f32]) -> Vec<f32> {
    let mut shares = values.to_vec();
    softmax_in_place(&mut shares);
    shares
}

/// Returns the logarithm of the sum of exponentials.
pub(crate) fn softmax_in_place(values: &mut [f32]) -> f32 {
    let max = values.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    let mut sum = 0.;
    for value in values.iter_mut() {
        // The floor, 4e-18 of the largest share, keeps denormal numbers away.
        *value = (*value - max).clamp(-40., 0.).exp();
        sum += f64::from(*value);
    }
    let sum = sum as f32;
    values.iter_mut().for_each(|value| *value /= sum);
    max + sum.ln()
}
