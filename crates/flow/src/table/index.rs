//! Finds a connection's slot by its ends and its domain, which is its VLAN, VNI or tunnel.
//!
//! The same ends can be different connections in different domains, and one connection can be seen
//! in several.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::key::FlowKey;

/// A packet in a new domain is compared with the connections of this many others.
const MAX_CANDIDATES: usize = 16;

enum Slots {
    One {
        domain: u32,
        slot: u32,
    },
    #[expect(clippy::box_collection, reason = "it keeps the usual case small")]
    Many(Box<BTreeMap<u32, u32>>),
}

#[derive(Default)]
pub(super) struct Index(HashMap<FlowKey, Slots>);

impl Index {
    /// The slot of the connection in `domain`. Failing that, the error holds the slot of a
    /// connection with the same ends in another domain that `agrees`, if there is one.
    #[inline]
    pub fn find(
        &self,
        key: &FlowKey,
        domain: u32,
        agrees: impl Fn(usize) -> bool,
    ) -> Result<usize, Option<usize>> {
        match self.0.get(key).ok_or(None)? {
            &Slots::One { domain: own, slot } if own == domain => Ok(slot as usize),
            &Slots::One { slot, .. } => Err(Some(slot as usize).filter(|&slot| agrees(slot))),
            Slots::Many(slots) => slots.get(&domain).map(|&it| it as usize).ok_or_else(|| {
                let others = slots.values().take(MAX_CANDIDATES);
                others.map(|&it| it as usize).find(|&slot| agrees(slot))
            }),
        }
    }

    pub fn insert(&mut self, key: FlowKey, domain: u32, slot: usize) {
        let slot = slot as u32;
        let add = |slots: &mut Slots| match slots {
            &mut Slots::One {
                domain: first,
                slot: first_slot,
            } => {
                *slots = Slots::Many(Box::new([(first, first_slot), (domain, slot)].into()));
            }
            Slots::Many(slots) => {
                slots.insert(domain, slot);
            }
        };
        self.0
            .entry(key)
            .and_modify(add)
            .or_insert(Slots::One { domain, slot });
    }

    pub fn remove(&mut self, key: FlowKey, domains: impl Iterator<Item = u32>) {
        let Entry::Occupied(mut entry) = self.0.entry(key) else {
            return;
        };
        if let Slots::Many(slots) = entry.get_mut() {
            for domain in domains {
                slots.remove(&domain);
            }
            if !slots.is_empty() {
                return;
            }
        }
        entry.remove();
    }
}
