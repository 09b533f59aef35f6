//! Which windows of a flow the network reads, for many flows at once.

use std::cell::Cell;
use std::ops::Range;

use whichcca_gru::{Output, Scratch};

use super::Classifier;
use super::evidence::StepOutputs;
use crate::features::Series;
use crate::statistics::best;

/// The first look reads the first and the last window, and every this-many-th between them.
const FIRST_LOOK_STRIDE: usize = 8;
/// The other windows stay unread if each window of the first look gives one class this probability.
const SETTLED: f64 = 0.99;
/// They also stay unread if each gives that class this probability, and all together [`SETTLED`].
const LEANING: f64 = 0.8;
/// At most this many windows are read, evenly spread.
const MAX_WINDOWS: usize = 32;

thread_local!(static SCRATCH: Cell<Scratch> = Cell::default());

/// How the network is run.
#[derive(Clone, Copy, Debug, Default)]
pub struct JudgeOptions {
    /// On all the threads of rayon's current pool.
    pub parallel: bool,
}

/// One flow on its way through the network.
struct Progress<'a> {
    series: &'a Series<'a>,
    unread: Vec<Range<usize>>,
    read: Vec<(Range<usize>, Output)>,
    /// Whether the network refused a window.
    failed: bool,
}

impl Classifier {
    /// `None` if there are no steps, or the network's weights are so large that it overflows.
    pub(crate) fn read(&self, series: &Series<'_>, options: JudgeOptions) -> Option<StepOutputs> {
        self.read_all(std::slice::from_ref(series), options).pop()?
    }

    /// [`Self::read`] for several flows. It is faster, as several windows share each pass over the weights.
    pub(super) fn read_all(
        &self,
        all: &[Series<'_>],
        options: JudgeOptions,
    ) -> Vec<Option<StepOutputs>> {
        let start = |series| Progress {
            series,
            unread: windows(series, self.manifest.window),
            read: Vec::new(),
            failed: false,
        };
        let mut flows: Vec<_> = all.iter().map(start).collect();
        self.run(&mut flows, options, |index, count| {
            index % FIRST_LOOK_STRIDE == 0 || index + 1 == count
        });
        for flow in &mut flows {
            if !flow.unread.is_empty() && (flow.failed || self.are_settled(&flow.read)) {
                flow.unread.clear();
            }
        }
        self.run(&mut flows, options, |_, _| true);
        let finish = |mut flow: Progress<'_>| {
            flow.read.sort_by_key(|(window, _)| window.start);
            (!flow.failed).then(|| StepOutputs::of(&flow.read))?
        };
        flows.into_iter().map(finish).collect()
    }

    /// Reads the unread windows that `chosen` picks by their place and number.
    fn run(
        &self,
        flows: &mut [Progress<'_>],
        options: JudgeOptions,
        chosen: impl Fn(usize, usize) -> bool,
    ) {
        let (model, mut jobs) = (self.model(), Vec::new());
        for (place, flow) in flows.iter_mut().enumerate() {
            let unread = std::mem::take(&mut flow.unread);
            let count = unread.len();
            for (index, window) in unread.into_iter().enumerate() {
                if !chosen(index, count) {
                    flow.unread.push(window);
                    continue;
                }
                let inputs = self.inputs().select(flow.series.inputs(window.clone()));
                match model.check_sequence(&inputs) {
                    Ok(_) => jobs.push((place, window, inputs)),
                    Err(_) => flow.failed = true,
                }
            }
        }
        let sequences: Vec<_> = jobs.iter().map(|(.., inputs)| &inputs[..]).collect();
        let mut scratch = SCRATCH.take();
        let outputs = match options.parallel {
            true => model.infer_parallel(&sequences, &mut scratch),
            false => model.infer(&sequences, &mut scratch),
        };
        SCRATCH.set(scratch);
        let outputs = outputs.expect("each sequence was checked");
        for ((place, window, _), output) in jobs.into_iter().zip(outputs) {
            flows[place].read.push((window, output));
        }
    }

    fn are_settled(&self, outputs: &[(Range<usize>, Output)]) -> bool {
        let posterior = |logits: &[f32], steps| {
            self.posterior(&self.classes.fold(&self.of_classes(logits, steps)))
        };
        let each: Vec<_> = outputs
            .iter()
            .map(|(_, output)| posterior(&output.logits, 1))
            .collect();
        let class = best(&each[0]);
        let least = each.iter().map(|odds| odds[class]).fold(1.0, f64::min);
        let confidence = || {
            let all = StepOutputs::of(outputs)?;
            Some(posterior(&all.pool(0..all.len()), all.len())[class])
        };
        least >= SETTLED || least >= LEANING && confidence() >= Some(SETTLED)
    }
}

/// Cuts each unbroken run of steps into equal windows of at most `longest`.
fn windows(series: &Series<'_>, longest: usize) -> Vec<Range<usize>> {
    let mut windows = Vec::new();
    let mut start = 0;
    for end in (1..=series.len()).filter(|&end| end == series.len() || series.follows_gap(end)) {
        let (length, count) = (end - start, (end - start).div_ceil(longest));
        windows.extend(
            (0..count)
                .map(|part| start + part * length / count..start + (part + 1) * length / count),
        );
        start = end;
    }
    match windows.len() {
        ..=MAX_WINDOWS => windows,
        all => (0..MAX_WINDOWS)
            .map(|kept| windows[kept * (all - 1) / (MAX_WINDOWS - 1)].clone())
            .collect(),
    }
}
