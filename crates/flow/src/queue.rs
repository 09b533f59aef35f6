//! A first-in, first-out queue in one slice.

use std::ops::{Deref, DerefMut};

/// A queue in steady use grows to this many places, so that it makes many pushes between moves.
const SHORT: usize = 32;

/// Unlike a `VecDeque` it never wraps, which makes each push and pop several instructions shorter.
/// It moves its items to the front instead, and grows if they fill two thirds of it.
#[derive(Clone, Debug)]
pub(crate) struct Queue<T> {
    items: Vec<T>,
    /// The items before this one have left.
    head: usize,
    /// At least this many items stay in [`Self::with_remembered`] after they have left.
    pub remembered: usize,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            head: 0,
            remembered: 0,
        }
    }
}

impl<T: Copy> Queue<T> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.items.len() - self.head
    }

    #[inline(always)]
    pub fn front(&self) -> Option<&T> {
        self.items.get(self.head)
    }

    /// Drops the front item, which must exist.
    #[inline(always)]
    pub fn pop(&mut self) {
        debug_assert!(self.head < self.items.len());
        self.head += 1;
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) {
        // As a loop, it shows the compiler that the push cannot allocate.
        while self.items.len() == self.items.capacity() {
            self.make_room();
        }
        self.items.push(item);
    }

    #[cold]
    #[inline(never)]
    fn make_room(&mut self) {
        let forgotten = self.head.saturating_sub(self.remembered);
        self.items.drain(..forgotten);
        self.head -= forgotten;
        let (len, capacity) = (self.items.len(), self.items.capacity());
        if capacity < SHORT || 3 * len > 2 * capacity {
            self.items.reserve_exact((2 * capacity).max(4) - len);
        }
    }

    /// The items, after some that have left.
    pub fn with_remembered(&self) -> &[T] {
        &self.items
    }

    pub fn heap_bytes(&self) -> usize {
        self.items.capacity() * size_of::<T>()
    }
}

impl<T> Deref for Queue<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items[self.head..]
    }
}

impl<T> DerefMut for Queue<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items[self.head..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_keep_their_order_in_memory_that_follows_their_number() {
        let mut queue = Queue::default();
        for item in 0..10_000_u32 {
            queue.push(item);
            if queue.len() > 100 {
                assert_eq!(queue.front(), Some(&(item - 100)));
                queue.pop();
            }
        }
        assert!(queue.iter().copied().eq(9_900..10_000));
        assert!(queue.heap_bytes() <= 256 * size_of::<u32>());
    }
}
