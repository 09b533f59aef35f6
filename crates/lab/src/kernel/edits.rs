//! Changes to the guest's source. Each does nothing until a transfer's conditions ask for it.

/// File, text and replacement.
type Edit<'a> = [&'a str; 3];

pub(super) fn all<'a>() -> impl Iterator<Item = Edit<'a>> {
    let switches = ACK_COUNTERS.map(|file| [file, "#include <net/tcp.h>\n", COUNT_ACKS_SWITCH]);
    STRETCH_ACKS
        .into_iter()
        .chain(switches)
        .chain(COUNT_ACKS)
        .chain([SLOTS_ON_TICKS])
}

/// Linux acknowledges every second segment, and other stacks far fewer. With these edits, a socket
/// with an `SO_MARK` delays each ACK. The mark's low 24 bits are the bytes that it lets pass without
/// one, and the high 8 bits are the longest delay in milliseconds. Only a receiver is ever marked.
const STRETCH_ACKS: [Edit; 5] = [
    [
        "net/ipv4/tcp_input.c",
        "(tp->rcv_nxt - tp->copied_seq < sk->sk_rcvlowat ||",
        "(sk->sk_mark || tp->rcv_nxt - tp->copied_seq < sk->sk_rcvlowat ||",
    ],
    [
        "net/ipv4/tcp_input.c",
        "inet_csk(sk)->icsk_ack.quick |= 1;",
        "inet_csk(sk)->icsk_ack.quick |= !sk->sk_mark;",
    ],
    [
        "net/ipv4/tcp_input.c",
        "(tp->rcv_nxt - tp->rcv_wup) > inet_csk(sk)->icsk_ack.rcv_mss",
        "(tp->rcv_nxt - tp->rcv_wup) > (sk->sk_mark ? sk->sk_mark & 0xffffff : inet_csk(sk)->icsk_ack.rcv_mss)",
    ],
    [
        "net/ipv4/tcp.c",
        "if (inet_csk_ack_scheduled(sk)) {",
        "if (!sk->sk_mark && inet_csk_ack_scheduled(sk)) {",
    ],
    [
        "net/ipv4/tcp_output.c",
        "int ato = icsk->icsk_ack.ato;",
        "int ato = sk->sk_mark ? msecs_to_jiffies(sk->sk_mark >> 24) : icsk->icsk_ack.ato;",
    ],
];

const ACK_COUNTERS: [&str; 4] = [BIC, SCALABLE, VENO, YEAH];
const BIC: &str = "net/ipv4/tcp_bic.c";
const SCALABLE: &str = "net/ipv4/tcp_scalable.c";
const VENO: &str = "net/ipv4/tcp_veno.c";
const YEAH: &str = "net/ipv4/tcp_yeah.c";
const COUNT_ACKS_SWITCH: &str =
    "#include <net/tcp.h>\nstatic int count_acks;\nmodule_param(count_acks, int, 0644);\n";

/// Before Linux 5.7 these four algorithms grew by ACKs and not by the segments acknowledged, so
/// several times more slowly behind stretch ACKs. Their parameter `count_acks` brings that back.
const COUNT_ACKS: [Edit; 5] = [
    [BIC, "ca->cnt, acked);", "ca->cnt, count_acks ? 1 : acked);"],
    [
        SCALABLE,
        "TCP_SCALABLE_AI_CNT),\n\t\t\t  acked);",
        "count_acks ? 50U : TCP_SCALABLE_AI_CNT), count_acks ? 1 : acked);",
    ],
    [
        VENO,
        "tcp_snd_cwnd(tp), acked);",
        "tcp_snd_cwnd(tp), count_acks ? 1 : acked);",
    ],
    [
        VENO,
        "snd_cwnd_cnt += acked;",
        "snd_cwnd_cnt += count_acks ? 1 : acked;",
    ],
    [
        YEAH,
        "tcp_snd_cwnd(tp), acked);",
        "tcp_snd_cwnd(tp), count_acks ? 1 : acked);",
    ],
];

/// netem times a slot from the arrival of a packet. With this edit, a slot that has a limit in bytes
/// opens at whole multiples of its length.
const SLOTS_ON_TICKS: Edit = [
    "net/sched/sch_netem.c",
    "q->slot.slot_next = now + next_delay;",
    "q->slot.slot_next = now + next_delay - (q->slot_config.max_bytes == INT_MAX ? 0 : now % next_delay);",
];
