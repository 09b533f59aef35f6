//! Lets one site at a time use an address, and only so many sites run at once.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

/// Hands out [`Turn`]s. A site that waits holds nothing, so sites cannot deadlock.
pub(crate) struct Turns {
    at_once: usize,
    taken: Mutex<Taken>,
    freed: Notify,
}

#[derive(Default)]
struct Taken {
    addresses: HashSet<IpAddr>,
    turns: usize,
}

/// The right to connect to some addresses, until it is dropped.
pub(crate) struct Turn {
    turns: Arc<Turns>,
    addresses: Vec<IpAddr>,
}

impl Turns {
    pub fn new(at_once: usize) -> Arc<Self> {
        Arc::new(Self {
            at_once,
            taken: Mutex::default(),
            freed: Notify::new(),
        })
    }

    /// Waits for a turn at all of `addresses`. A site that gives up its `last` turn for them keeps
    /// its place if they are free.
    pub async fn take(self: &Arc<Self>, addresses: &[IpAddr], last: Option<Turn>) -> Turn {
        if let Some(mut turn) = last
            && turn.move_to(addresses)
        {
            return turn;
        }
        loop {
            let freed = self.freed.notified();
            if let Some(turn) = self.try_take(addresses) {
                return turn;
            }
            freed.await;
        }
    }

    fn try_take(self: &Arc<Self>, addresses: &[IpAddr]) -> Option<Turn> {
        let mut taken = self.taken.lock().unwrap();
        if taken.turns == self.at_once || addresses.iter().any(|it| taken.addresses.contains(it)) {
            return None;
        }
        taken.turns += 1;
        taken.addresses.extend(addresses);
        Some(Turn {
            turns: self.clone(),
            addresses: addresses.into(),
        })
    }
}

impl Turn {
    /// Gives up the turn's addresses, and takes `addresses` if they are all free.
    pub fn move_to(&mut self, addresses: &[IpAddr]) -> bool {
        let mut taken = self.turns.taken.lock().unwrap();
        for address in self.addresses.drain(..) {
            taken.addresses.remove(&address);
        }
        let are_free = !addresses.iter().any(|it| taken.addresses.contains(it));
        if are_free {
            taken.addresses.extend(addresses);
            self.addresses.extend(addresses);
        }
        self.turns.freed.notify_waiters();
        are_free
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.turns.taken.lock().unwrap().turns -= 1;
        self.move_to(&[]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_needs_a_free_address_and_a_free_place() {
        let [a, b, c] = [1, 2, 3].map(|last| IpAddr::from([192, 0, 2, last]));
        let turns = Turns::new(2);
        let mut first = turns.try_take(&[a, b]).unwrap();
        assert!(turns.try_take(&[b]).is_none());
        assert!(first.move_to(&[a]));
        let second = turns.try_take(&[b]).unwrap();
        assert!(turns.try_take(&[c]).is_none());
        drop(second);
        assert!(turns.try_take(&[b, c]).is_some());
    }
}
