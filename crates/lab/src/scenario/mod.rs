//! Scenario files: which transfers to run, under which conditions.

mod amounts;
mod conditions;
mod draw;
mod kernel_name;
mod stack_name;

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use fastrand::Rng;
use serde::{Deserialize, Serialize};
use toml::Table;

pub use amounts::REQUEST_BYTES;
pub use conditions::{Bottleneck, Conditions, Queue};
pub use kernel_name::KernelName;
pub use stack_name::{QUIC_STACKS, StackName};

const VERSION: u32 = 1;
const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_TRANSFERS: usize = 1_000_000;
/// How often conditions are drawn in search of a `switch_to` that differs from the first algorithm.
const MAX_DRAWS: usize = 100;

/// What a rival runs. An algorithm that is listed twice is twice as likely.
pub(crate) const RIVAL_ALGORITHMS: [&str; 6] = ["cubic", "cubic", "cubic", "bbr", "bbr", "reno"];

/// The names of BBR's versions 2 and 3, which share the variant `bbr3`.
const LATER_BBRS: [&str; 3] = ["bbr2", "bbr2-gcongestion", "bbr3"];

/// A parsed scenario file.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    #[serde(rename = "version")]
    _version: u32,
    #[serde(default)]
    defaults: Table,
    #[serde(rename = "suite")]
    suites: Vec<Suite>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Suite {
    name: String,
    count: u32,
    /// An earlier suite whose stack, algorithms, conditions and mixes come first.
    like: Option<String>,
    stack: Option<StackName>,
    algorithms: Option<Vec<String>>,
    /// The label in place of each algorithm's own. `like` does not pass it on.
    label: Option<String>,
    #[serde(default)]
    conditions: Table,
    #[serde(default)]
    mix: Vec<draw::Mix>,
}

/// One transfer, with everything drawn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Transfer {
    /// `suite-seed-index`.
    pub name: String,
    /// The name of the transfer's suite.
    pub suite: String,
    /// The implementation that sends.
    #[serde(default, skip_serializing_if = "StackName::is_linux")]
    pub stack: StackName,
    /// The algorithm that the sender starts with.
    pub algorithm: String,
    /// The dataset's label: the algorithm, unless the suite says otherwise.
    pub label: String,
    /// Seeds what is drawn during the run: rivals, pauses, the wandering rate, a stack's choices.
    pub seed: u64,
    /// The path and the two ends.
    pub conditions: Conditions,
    /// Kernel module parameters, by names like `tcp_bic.beta`.
    pub parameters: BTreeMap<String, i64>,
}

impl Transfer {
    /// The version of BBR, if the transfer is labelled so.
    pub fn variant(&self) -> Option<&'static str> {
        let variant = if LATER_BBRS.contains(&self.algorithm.as_str()) {
            "bbr3"
        } else {
            "bbr1"
        };
        (self.label == "bbr").then_some(variant)
    }
}

/// The verdict that a sender of this algorithm should get.
fn usual_label(algorithm: &str) -> &str {
    match algorithm {
        name if LATER_BBRS.contains(&name) => "bbr",
        "prague" => "dctcp",
        name => name,
    }
}

fn is_word(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

impl Scenario {
    /// Reads a scenario file.
    pub fn load(path: &Path) -> Result<Self> {
        let load = || {
            let mut text = String::new();
            std::fs::File::open(path)?
                .take(MAX_FILE_BYTES + 1)
                .read_to_string(&mut text)?;
            ensure!(
                text.len() as u64 <= MAX_FILE_BYTES,
                "it is larger than 1 MiB"
            );
            Self::parse(&text)
        };
        load().with_context(|| format!("cannot read the scenario {}", path.display()))
    }

    /// Parses a scenario's text.
    pub fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let Versioned { version } = toml::from_str(text)?;
        ensure!(
            version == VERSION,
            "it has version {version}, and this program reads {VERSION}"
        );
        let scenario: Self = toml::from_str(text)?;
        for (place, suite) in scenario.suites.iter().enumerate() {
            let name = &suite.name;
            let earlier = |name: &str| scenario.suites[..place].iter().any(|s| s.name == name);
            for word in [name].into_iter().chain(&suite.label) {
                ensure!(
                    is_word(word),
                    "`{word}` must be a letter, then letters, digits, - or _"
                );
            }
            ensure!(!earlier(name), "two suites are named {name}");
            if let Some(like) = &suite.like {
                ensure!(
                    earlier(like),
                    "suite {name} is like {like}, which is no earlier suite"
                );
            }
        }
        Ok(scenario)
    }

    /// The first `count` transfers (by default the suites' counts together) of the suites named in
    /// `only` (by default all). Suites take turns, so that any prefix holds each in proportion.
    pub fn transfers(
        &self,
        seed: u64,
        count: Option<usize>,
        only: &[String],
    ) -> Result<Vec<Transfer>> {
        for name in only {
            let names: Vec<_> = self
                .suites
                .iter()
                .map(|suite| suite.name.as_str())
                .collect();
            ensure!(
                names.contains(&name.as_str()),
                "no suite {name} among {}",
                names.join(", ")
            );
        }
        let wanted =
            |suite: &&Suite| suite.count > 0 && (only.is_empty() || only.contains(&suite.name));
        let mut turns: Vec<_> = self
            .suites
            .iter()
            .filter(wanted)
            .map(|suite| (suite, 0))
            .collect();
        let count = count.unwrap_or(turns.iter().map(|(suite, _)| suite.count as usize).sum());
        ensure!(
            count <= MAX_TRANSFERS,
            "{count} transfers are more than the limit of {MAX_TRANSFERS}"
        );
        let progress =
            |(suite, taken): &(&Suite, usize)| (*taken as f64 + 0.5) / f64::from(suite.count);
        (0..count)
            .map(|_| {
                let turn = turns
                    .iter_mut()
                    .min_by(|a, b| progress(a).total_cmp(&progress(b)));
                let (suite, taken) = turn.context("no suite has a count above 0")?;
                *taken += 1;
                self.transfer(suite, seed, *taken - 1)
                    .with_context(|| format!("suite {}", suite.name))
            })
            .collect()
    }

    fn transfer(&self, suite: &Suite, seed: u64, index: usize) -> Result<Transfer> {
        let name = format!("{}-{seed}-{index}", suite.name);
        // FNV-1a, which unlike the standard library's hash is the same in every release.
        let fnv = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        let mut rng = Rng::with_seed(name.bytes().fold(0xcbf2_9ce4_8422_2325, fnv));

        let ancestors: Vec<_> = std::iter::successors(Some(suite), |suite| {
            self.suites
                .iter()
                .find(|other| Some(&other.name) == suite.like.as_ref())
        })
        .collect();
        let algorithms = ancestors.iter().find_map(|suite| suite.algorithms.as_ref());
        let algorithms = algorithms
            .filter(|list| !list.is_empty())
            .context("it lists no algorithms")?;
        let algorithm = &algorithms[index % algorithms.len()];
        let stack = ancestors.iter().find_map(|suite| suite.stack.clone());
        let stack = stack.unwrap_or_default();
        stack.check_algorithm(algorithm)?;

        for _ in 0..MAX_DRAWS {
            let mut drawn = Table::new();
            draw::apply(&self.defaults, &mut drawn, &mut rng)?;
            for suite in ancestors.iter().rev() {
                draw::apply(&suite.conditions, &mut drawn, &mut rng)?;
                suite
                    .mix
                    .iter()
                    .try_for_each(|mix| mix.apply(&mut drawn, &mut rng))?;
            }
            let (parameters, conditions): (Vec<_>, Vec<_>) = drawn
                .into_iter()
                .partition(|(name, _)| name.starts_with("tcp_"));
            let mut conditions: Conditions = Table::from_iter(conditions).try_into()?;
            conditions.resolve()?;
            stack.check_conditions(&conditions)?;
            if conditions.switch_to == *algorithm {
                continue;
            }
            if !conditions.switch_to.is_empty() {
                stack.check_algorithm(&conditions.switch_to)?;
            }
            ensure!(
                stack.is_linux() || parameters.is_empty(),
                "module parameters need the stack linux"
            );
            return Ok(Transfer {
                name,
                suite: suite.name.clone(),
                stack,
                algorithm: algorithm.clone(),
                label: suite
                    .label
                    .as_deref()
                    .unwrap_or(usual_label(algorithm))
                    .into(),
                seed: rng.u64(..),
                conditions,
                parameters: parameters
                    .into_iter()
                    .map(parameter)
                    .collect::<Result<_>>()?,
            });
        }
        bail!("switch_to offers nothing other than {algorithm}")
    }
}

fn parameter((name, value): (String, toml::Value)) -> Result<(String, i64)> {
    let named = name
        .split_once('.')
        .is_some_and(|(module, key)| is_word(module) && is_word(key));
    ensure!(
        named,
        "`{name}` is not a module parameter like \"tcp_bic.beta\""
    );
    let value: f64 = value
        .try_into()
        .with_context(|| format!("parameter {name}"))?;
    Ok((name, value.round() as i64))
}
