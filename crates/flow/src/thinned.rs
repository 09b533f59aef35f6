//! An evenly spread sample of a stream, in bounded memory.

/// Keeps whole runs of `RUN` consecutive items. When full it drops every other run, and from then
/// on takes half as many.
#[derive(Clone, Debug)]
pub(crate) struct Thinned<T, const RUN: usize> {
    items: Vec<T>,
    capacity: usize,
    offered: usize,
    /// One run in this many is kept; a power of two.
    stride: usize,
}

impl<T, const RUN: usize> Thinned<T, RUN> {
    pub fn new(capacity: usize) -> Self {
        Self {
            items: Vec::new(),
            capacity: capacity.max(1).next_multiple_of(2 * RUN),
            offered: 0,
            stride: 1,
        }
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        let run = self.offered / RUN;
        self.offered += 1;
        if run & (self.stride - 1) != 0 {
            return;
        }
        if self.items.len() == self.capacity {
            self.halve();
        }
        self.items.push(item);
    }

    #[cold]
    fn halve(&mut self) {
        let mut index = 0;
        self.items.retain(|_| {
            index += 1;
            ((index - 1) / RUN).is_multiple_of(2)
        });
        self.stride *= 2;
    }

    pub fn offered(&self) -> usize {
        self.offered
    }

    pub fn heap_bytes(&self) -> usize {
        self.items.capacity() * size_of::<T>()
    }

    pub fn into_vec(self) -> Vec<T> {
        self.items
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_runs_are_kept_evenly_to_the_end() {
        let mut kept = Thinned::<usize, 2>::new(8);
        (0..32).for_each(|item| kept.push(item));
        assert_eq!(kept.into_vec(), [0, 1, 8, 9, 16, 17, 24, 25]);
    }
}
