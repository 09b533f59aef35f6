//! Names with the times at which they were seen, in bounded memory.

use std::hash::Hash;
use std::ops::RangeBounds;

use hashlink::LinkedHashMap;
use whichcca_capture::Nanos;

use crate::Name;

/// The most names of one key. A CDN's address has many.
const MAX_NAMES_OF_KEY: usize = 64;
/// About the memory that a name takes beyond its text, if its key has no other name.
const ENTRY_BYTES: usize = 160;

/// The names of each key. When it is full, the key that was seen longest ago is forgotten.
#[derive(Debug)]
pub(crate) struct History<K> {
    names: LinkedHashMap<K, Vec<(Nanos, Name)>>,
    bytes: usize,
    max_bytes: usize,
}

fn cost(name: &Name) -> usize {
    ENTRY_BYTES + name.as_str().len()
}

impl<K: Hash + Eq + Copy> History<K> {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            names: LinkedHashMap::new(),
            bytes: 0,
            max_bytes,
        }
    }

    pub fn add(&mut self, key: K, time: Nanos, name: Name) {
        let mut names = self.names.remove(&key).unwrap_or_default();
        if names.len() == MAX_NAMES_OF_KEY {
            self.bytes -= cost(&names.remove(0).1);
        }
        self.bytes += cost(&name);
        names.reserve_exact(1);
        names.push((time, name));
        self.names.insert(key, names);
        while self.bytes > self.max_bytes
            && let Some((_, names)) = self.names.pop_front()
        {
            self.bytes -= names.iter().map(|(_, name)| cost(name)).sum::<usize>();
        }
    }

    /// Adds `name` unless it is the key's latest already. Either way, the key counts as just seen.
    pub fn renew(&mut self, key: K, time: Nanos, name: &Name) {
        let latest = self.names.to_back(&key).and_then(|names| names.last());
        if latest.is_none_or(|(since, latest)| latest != name || *since > time) {
            self.add(key, time, name.clone());
        }
    }

    /// The key's names that were seen within `times`, in the order in which they were added.
    pub fn within(
        &self,
        key: K,
        times: impl RangeBounds<Nanos>,
    ) -> impl DoubleEndedIterator<Item = &Name> {
        let names = self.names.get(&key).into_iter().flatten();
        names.filter_map(move |(time, name)| times.contains(time).then_some(name))
    }

    /// Forgets the key's names that were seen within `times`.
    pub fn forget(&mut self, key: K, times: impl RangeBounds<Nanos>) {
        let Some(names) = self.names.get_mut(&key) else {
            return;
        };
        let forgotten = names.extract_if(.., |(time, _)| times.contains(time));
        self.bytes -= forgotten.map(|(_, name)| cost(&name)).sum::<usize>();
        if names.is_empty() {
            self.names.remove(&key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_history_forgets_the_key_that_was_seen_longest_ago() {
        let name: Name = "example.org".parse().unwrap();
        let mut history = History::new(3 * cost(&name));
        for key in [1, 2, 3, 1, 4] {
            history.renew(key, 0, &name);
        }
        let counts = [1, 2, 3, 4].map(|key| history.within(key, ..).count());
        assert_eq!(counts, [1, 0, 1, 1]);
    }

    #[test]
    fn one_key_has_few_names_and_forgetting_frees_them() {
        let mut history = History::new(usize::MAX);
        (0..1000).for_each(|time| history.add(1, time, "a".parse().unwrap()));
        assert_eq!(history.within(1, ..).count(), MAX_NAMES_OF_KEY);
        history.forget(1, ..);
        assert_eq!((history.bytes, history.names.len()), (0, 0));
    }
}
