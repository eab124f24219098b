//! Many growing lists in one allocation, so that they load and save as two flat arrays.

use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Span {
    start: u32,
    length: u32,
    capacity: u32,
}

#[derive(Default)]
pub struct Lists {
    pub(super) spans: Vec<Span>,
    pub(super) items: Vec<u32>,
}

impl Lists {
    pub fn get(&self, list: u32) -> &[u32] {
        let span = self.spans.get(list as usize).copied().unwrap_or_default();
        &self.items[span.start as usize..][..span.length as usize]
    }

    /// A full list moves to the end. The hole it leaves is dropped when the index is next saved.
    pub fn push(&mut self, list: u32, item: u32) {
        if self.spans.len() <= list as usize {
            self.spans.resize(list as usize + 1, Span::default());
        }
        let span = &mut self.spans[list as usize];
        if span.length == span.capacity {
            let start = self.items.len();
            span.capacity = span.length + span.length / 2 + 1;
            self.items.extend_from_within(span.start as usize..(span.start + span.length) as usize);
            self.items.resize(start + span.capacity as usize, 0);
            span.start = u32::try_from(start).expect("fewer than 4 billion list items");
        }
        self.items[(span.start + span.length) as usize] = item;
        span.length += 1;
    }

    pub fn remove_at(&mut self, list: u32, position: usize) {
        let span = &mut self.spans[list as usize];
        self.items[span.start as usize..][..span.length as usize]
            .copy_within(position + 1.., position);
        span.length -= 1;
    }

    pub fn remove(&mut self, list: u32, item: u32) {
        if let Some(position) = self.get(list).iter().position(|&found| found == item) {
            self.remove_at(list, position);
        }
    }

    pub fn clear(&mut self, list: u32) {
        if let Some(span) = self.spans.get_mut(list as usize) {
            span.length = 0;
        }
    }

    /// The spans as they are once the lists lie back to back, and the lists.
    pub(super) fn packed(&self) -> (Vec<Span>, impl Iterator<Item = &[u32]> + Clone) {
        let mut next = 0;
        let pack = |span: &Span| {
            next += span.length;
            Span { start: next - span.length, length: span.length, capacity: span.length }
        };
        (
            self.spans.iter().map(pack).collect(),
            (0..self.spans.len() as u32).map(|list| self.get(list)),
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn they_behave_as_separate_vectors(steps in prop::collection::vec((0..4u32, 0..6u32, 0..4u8), 0..200)) {
            let (mut lists, mut model) = (Lists::default(), vec![Vec::new(); 4]);
            for (list, item, choice) in steps {
                let expected = &mut model[list as usize];
                if choice > 0 {
                    lists.push(list, item);
                    expected.push(item);
                } else {
                    lists.remove(list, item);
                    expected.iter().position(|&found| found == item).map(|at| expected.remove(at));
                }
            }
            let (spans, packed) = lists.packed();
            let reloaded = Lists { spans, items: packed.flatten().copied().collect() };
            for (list, expected) in model.iter().enumerate() {
                prop_assert_eq!(reloaded.get(list as u32), expected);
            }
        }
    }
}
