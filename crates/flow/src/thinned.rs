//! An evenly spread sample of a stream, in bounded memory.

/// Keeps whole runs of consecutive items. When full it drops every other run, and from then on
/// takes half as many.
#[derive(Clone, Debug)]
pub(crate) struct Thinned<T> {
    items: Vec<T>,
    /// A whole number of pairs of runs.
    capacity: usize,
    offered: usize,
    /// The length of a run; a power of two.
    run: usize,
    /// A run begins at every multiple of this; a power of two.
    period: usize,
}

impl<T> Thinned<T> {
    pub fn new(capacity: usize, run: usize) -> Self {
        debug_assert!(run.is_power_of_two());
        let run = longest_run(capacity).min(run);
        Self {
            items: Vec::new(),
            capacity: capacity.max(1).next_multiple_of(2 * run),
            offered: 0,
            run,
            period: run,
        }
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        let place = self.offered & (self.period - 1);
        self.offered += 1;
        if place >= self.run {
            return;
        }
        if self.items.len() == self.capacity {
            self.halve();
        }
        self.items.push(item);
    }

    #[cold]
    fn halve(&mut self) {
        self.keep_first(self.run, 2 * self.run);
        self.period *= 2;
    }

    /// Keeps the `first` items of every `group`.
    fn keep_first(&mut self, first: usize, group: usize) {
        let mut places = (0..group).cycle();
        self.items.retain(|_| places.next() < Some(first));
    }

    /// Lowers the capacity, with shorter runs if two no longer fit, and frees the rest.
    pub fn shrink_to(&mut self, capacity: usize) {
        if capacity >= self.capacity {
            return;
        }
        let run = longest_run(capacity).min(self.run);
        if self.period == self.run {
            self.period = run;
        } else {
            self.keep_first(run, self.run);
        }
        self.run = run;
        self.capacity = capacity.max(1).next_multiple_of(2 * run);
        while self.items.len() > self.capacity {
            self.halve();
        }
        self.items.shrink_to(self.capacity);
    }

    pub fn offered(&self) -> usize {
        self.offered
    }

    pub fn kept_mut(&mut self) -> &mut [T] {
        &mut self.items
    }

    pub fn heap_bytes(&self) -> usize {
        self.items.capacity() * size_of::<T>()
    }

    pub fn into_vec(self) -> Vec<T> {
        self.items
    }
}

/// The longest run of which `capacity` holds two.
fn longest_run(capacity: usize) -> usize {
    1 << (capacity / 2).max(1).ilog2()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_runs_are_kept_evenly_to_the_end() {
        let mut kept = Thinned::new(8, 2);
        (0..32).for_each(|item| kept.push(item));
        assert_eq!(kept.into_vec(), [0, 1, 8, 9, 16, 17, 24, 25]);
    }

    #[test]
    fn shrinking_at_any_time_leaves_even_runs_within_the_new_capacity() {
        for at in 0..200 {
            let mut kept = Thinned::new(32, 8);
            (0..at).for_each(|item| kept.push(item));
            kept.shrink_to(4);
            (at..256).for_each(|item| kept.push(item));
            assert!(kept.heap_bytes() <= 4 * size_of::<i32>());
            assert_eq!(kept.into_vec(), [0, 1, 128, 129], "shrunk at {at}");
        }
    }
}
