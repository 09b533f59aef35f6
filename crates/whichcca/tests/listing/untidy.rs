//! Captures as taps, firewalls, capture tools and other stacks leave them.

use Expect::*;

use super::*;

const DOWNLOAD: &str = "examples/download.pcap.gz";
const USC: &str = "../shared/captures/labelled/usc-04.pcap.gz";
const NEBBY: &str = "../shared/captures/labelled/nebby-10.pcap.gz";
const MLAB: &str = "../shared/captures/labelled/mlab-01.pcap.gz";

/// Measures have their names in `flows`, and are those of the busiest sender.
#[derive(Clone, Copy, Debug)]
enum Expect {
    /// The verdict is one of these.
    Named(&'static [&'static str]),
    Connections(usize),
    TwoSided,
    Is(&'static str, u64),
    /// Within a tenth.
    About(&'static str, f64),
    AboutOrNull(&'static str, f64),
    LimitedBy(&'static str),
    ReasonSays(&'static str),
    ReasonOmits(&'static str),
    Fault(&'static str),
    /// The field of the last connection, under its full name.
    Last(&'static str, u64),
    /// The verdict and the measures of this clean capture.
    RowOf(&'static str),
}

const CUBIC: Expect = Named(&["cubic"]);
const CUBIC_OR_NONE: Expect = Named(&["cubic", "undetermined"]);
const NO_NAME: Expect = Named(&["undetermined"]);
const ONE: Expect = Connections(1);

fn expectations(name: &str) -> Vec<Expect> {
    match name {
        "accurate_ecn" => vec![CUBIC, Is("ecn_echoes", 0)],
        "own_mss_smaller" => vec![
            Named(&["reno"]),
            Is("segment_bytes", 1448),
            Is("initial_window", 10),
            Is("retransmissions", 64),
        ],
        "syn_meets_time_wait" => vec![Connections(2), Last("c2s_bytes", 100)],
        "challenge_ack_upload" => vec![RowOf(NEBBY)],
        "one_sack_beyond_sent" => vec![Named(&["reno"]), About("rtt_median_ms", 84.0)],
        "sack_unshifted_cubic" => vec![CUBIC, Fault("invalid_acks")],
        "zero_window_1byte_probes" => vec![
            LimitedBy("receiver"),
            Is("retransmissions", 0),
            Is("timeouts", 0),
            NO_NAME,
        ],
        "zero_window_no_handshake" => vec![LimitedBy("receiver")],
        "keepalive_one_sided" => vec![Is("retransmissions", 0), Is("timeouts", 0)],
        "tail_loss_probes" => vec![Is("retransmissions", 8), Is("timeouts", 0)],
        "fast_open" => vec![Is("initial_window", 10)],
        "any_on_router" => vec![
            CUBIC,
            Is("retransmissions", 7),
            About("rtt_median_ms", 45.0),
        ],
        "two_points_20ms" | "two_points_new_ip_id" => vec![RowOf(DOWNLOAD), Fault("duplicates")],
        "twice_router_on_a_stick" => vec![ONE, Is("bytes", 5_363_392), About("rtt_min_ms", 50.0)],
        "twice_overlay_and_plain" => vec![ONE, Is("bytes", 3_524_432)],
        "batched_250ms_sender" | "skew_2ms" | "mirror_cut_erspan" => vec![RowOf(USC)],
        "batched_100ms_receiver"
        | "two_files_data"
        | "two_files_acks"
        | "skew_20us"
        | "clock_step_back_1s"
        | "one_zero_timestamp"
        | "split_vlan_per_direction" => vec![RowOf(DOWNLOAD)],
        "split_direct_server_return" => vec![RowOf(MLAB)],
        "offload_without_length" => vec![CUBIC_OR_NONE, About("retransmissions", 43.0)],
        "sampled_1in2" => vec![CUBIC_OR_NONE, Fault("missing_data"), ReasonSays("49 %")],
        "no_pure_acks" => vec![CUBIC_OR_NONE, Fault("missing_acks")],
        "no_pure_acks_real" => vec![AboutOrNull("rtt_min_ms", 26.0)],
        "app_limited_bbr_2013" | "app_limited_polling" => vec![NO_NAME],
        "tiny_window_vegas" => vec![NO_NAME, LimitedBy("application")],
        "tiny_window_highspeed" => vec![Named(&["reno", "cubic", "undetermined"])],
        "standing_queue_called_idle" => vec![ReasonOmits("waited for its application")],
        "pktap_258" | "pktap_149" | "pktmon_wifi" | "tzsp" | "vxlan_other_port" | "capwap"
        | "vntag" | "arista_timestamp" | "compressed" => vec![
            ONE,
            CUBIC,
            Is("bytes", 2_602_056),
            About("rtt_min_ms", 50.0),
            Is("retransmissions", 67),
        ],
        "vni_per_direction" | "any_vlan" | "pzstd" | "ppi" | "pflog" | "erf" => {
            vec![ONE, TwoSided, Is("bytes", 72_400)]
        }
        _ => panic!("nothing is expected of {name}"),
    }
}

/// What the two commands say of a capture.
struct Found {
    flows: Vec<Value>,
    /// The busiest sender's row of `identify`.
    sender: Value,
}

impl Found {
    fn of(inputs: &str) -> Self {
        let rows = |command: &str| {
            let mut command = Desk::new().command(&format!("{command} --format json {inputs}"));
            parse(&texts(command.current_dir(repository()), 0).0)
        };
        let senders = rows("identify --all").into_iter();
        Self {
            flows: rows("flows"),
            sender: senders.max_by_key(|row| row["bytes"].as_u64()).unwrap(),
        }
    }

    fn measure(&self, name: &str) -> &Value {
        let directions = self
            .flows
            .iter()
            .flat_map(|row| [(row, "c2s"), (row, "s2c")]);
        let bytes = |(row, side): &(&Value, &str)| row[format!("{side}_bytes")].as_u64();
        let (row, side) = directions.max_by_key(bytes).unwrap();
        row.get(format!("{side}_{name}")).expect(name)
    }

    fn is_about(&self, name: &str, right: f64) -> bool {
        let found = self.measure(name).as_f64();
        found.is_some_and(|found| (found - right).abs() <= right / 10.0)
    }

    fn meets(&self, expect: Expect) -> bool {
        let text = |name: &str| self.sender[name].as_str().unwrap();
        match expect {
            Named(names) => names.contains(&text("verdict")),
            Connections(count) => self.flows.len() == count,
            TwoSided => self.flows.iter().all(|row| row["one_sided"] == false),
            Is(name, right) => self.measure(name) == right,
            About(name, right) => self.is_about(name, right),
            AboutOrNull(name, right) => self.measure(name).is_null() || self.is_about(name, right),
            LimitedBy(limit) => self.sender["limited_by"] == limit,
            ReasonSays(words) => text("reason").contains(words),
            ReasonOmits(words) => !text("reason").contains(words),
            Fault(name) => {
                (self.sender["capture_faults"].as_array().unwrap()).contains(&name.into())
            }
            Last(name, right) => self.flows.last().unwrap()[name] == right,
            RowOf(clean) => {
                let clean = Self::of(clean);
                let measures = [
                    "bytes",
                    "duration_s",
                    "rtt_min_ms",
                    "rtt_median_ms",
                    "retransmissions",
                ];
                let is_close = |name| self.is_about(name, clean.measure(name).as_f64().unwrap());
                self.flows.len() == clean.flows.len()
                    && self.sender["verdict"] == clean.sender["verdict"]
                    && measures.into_iter().all(is_close)
            }
        }
    }
}

#[test]
#[ignore = "system test: needs ../shared/captures/untidy"]
fn every_untidy_capture_gives_its_expected_row() {
    let folder = "../shared/captures/untidy";
    let table = std::fs::read_to_string(repository().join(folder).join("expected.tsv")).unwrap();
    let mut faults = Vec::new();
    for line in table.lines().skip(1) {
        let file = line.split('\t').next().unwrap();
        let name = file.split('.').next().unwrap();
        let found = Found::of(&match name.starts_with("two_files") {
            true => {
                format!("--merge {folder}/two_files_data.pcap.gz {folder}/two_files_acks.pcap.gz")
            }
            false => format!("{folder}/{file}"),
        });
        for expect in expectations(name) {
            if !found.meets(expect) {
                let (verdict, reason) = (&found.sender["verdict"], &found.sender["reason"]);
                faults.push(format!("{name}: not {expect:?}; {verdict}: {reason}"));
            }
        }
    }
    assert_eq!(table.lines().count(), 52);
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
