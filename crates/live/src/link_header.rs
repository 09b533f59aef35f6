//! Puts back what the kernel keeps beside a packet and not in it: the cooked header and the VLAN tag.

use libc::{sockaddr_ll, tpacket3_hdr};

use crate::LinkType;

/// An outer VLAN tag, which the kernel or the card has taken off the packet.
#[derive(Clone, Copy)]
pub(crate) struct VlanTag {
    ether_type: u16,
    /// The priority and the VLAN's id.
    control: u16,
}

/// The packet's tag, unless it is of VLAN 0, which only carries a priority.
#[inline]
pub(crate) fn vlan_tag(frame: &tpacket3_hdr) -> Option<VlanTag> {
    let has_tag = frame.tp_status & libc::TP_STATUS_VLAN_VALID != 0;
    (has_tag && frame.hv1.tp_vlan_tci & 0xfff != 0).then_some(VlanTag {
        ether_type: match frame.tp_status & libc::TP_STATUS_VLAN_TPID_VALID {
            0 => libc::ETH_P_8021Q as u16,
            _ => frame.hv1.tp_vlan_tpid,
        },
        control: frame.hv1.tp_vlan_tci as u16,
    })
}

/// Writes the packet to `out` as a capture of `link_type` has it. A cooked packet's `data` starts at
/// the network layer.
pub(crate) fn rebuild(
    out: &mut Vec<u8>,
    link_type: LinkType,
    address: &sockaddr_ll,
    tag: Option<VlanTag>,
    data: &[u8],
) {
    out.clear();
    match link_type {
        LinkType::Ethernet => {
            let (addresses, rest) = data.split_at(data.len().min(12));
            out.extend(addresses);
            if let Some(tag) = tag {
                out.extend(
                    [tag.ether_type, tag.control]
                        .map(u16::to_be_bytes)
                        .as_flattened(),
                );
            }
            out.extend(rest);
        }
        LinkType::LinuxSll2 => {
            let protocol = u16::from_be(address.sll_protocol);
            out.extend(tag.map_or(protocol, |tag| tag.ether_type).to_be_bytes());
            out.extend([0, 0]);
            out.extend(address.sll_ifindex.to_be_bytes());
            out.extend(address.sll_hatype.to_be_bytes());
            out.extend([address.sll_pkttype, address.sll_halen]);
            out.extend(address.sll_addr);
            if let Some(tag) = tag {
                out.extend([tag.control, protocol].map(u16::to_be_bytes).as_flattened());
            }
            out.extend(data);
        }
    }
}
