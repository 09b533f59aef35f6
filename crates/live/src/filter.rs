//! Classic BPF programs that pick packets in the kernel and cut them to the snap length.
//!
//! They address the packet from its network header, so one program suits any link type.

use libc::{
    BPF_ABS, BPF_B, BPF_H, BPF_IND, BPF_JEQ, BPF_JMP, BPF_LD, BPF_LDX, BPF_MSH, BPF_RET,
    SKF_AD_OFF, SKF_AD_PROTOCOL, SKF_NET_OFF,
};
use socket2::SockFilter;

/// Which packets a [`Ring`](crate::Ring) takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    /// Every packet.
    All,
    /// TCP directly over IPv4 or IPv6.
    Tcp,
    /// TCP directly over IPv4 or IPv6, from or to this port.
    TcpPort(u16),
}

impl Filter {
    /// A program's result is the number of bytes to keep, which is how a snap length is set.
    pub fn program(self, snap_length: u32) -> Vec<SockFilter> {
        let op = |code: u32, k: u32| SockFilter::new(code as u16, 0, 0, k);
        let net = |offset: i32| (SKF_NET_OFF + offset) as u32;
        // The jumps count instructions to skip.
        let equals =
            |k: i32, yes, no| SockFilter::new((BPF_JMP | BPF_JEQ) as u16, yes, no, k as u32);
        let (keep, reject) = (op(BPF_RET, snap_length), op(BPF_RET, 0));
        let after_ip = match self {
            Self::All => return vec![keep],
            Self::Tcp => vec![keep],
            Self::TcpPort(port) => vec![
                op(BPF_LD | BPF_H | BPF_IND, net(0)),
                equals(port.into(), 2, 0),
                op(BPF_LD | BPF_H | BPF_IND, net(2)),
                equals(port.into(), 0, 1),
                keep,
                op(BPF_RET, 0),
            ],
        };
        // Rejects all but TCP. IPv4 and IPv6 each leave their header's length in the register X.
        let mut program = vec![
            op(
                BPF_LD | BPF_H | BPF_ABS,
                (SKF_AD_OFF + SKF_AD_PROTOCOL) as u32,
            ),
            equals(libc::ETH_P_IP, 0, 3),
            op(BPF_LDX | BPF_B | BPF_MSH, net(0)),
            op(BPF_LD | BPF_B | BPF_ABS, net(9)),
            equals(libc::IPPROTO_TCP, 5, 4),
            equals(libc::ETH_P_IPV6, 0, 3),
            op(BPF_LDX, 40),
            op(BPF_LD | BPF_B | BPF_ABS, net(6)),
            equals(libc::IPPROTO_TCP, 1, 0),
            reject,
        ];
        program.extend(after_ip);
        program
    }
}
