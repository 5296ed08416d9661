//! Decodes the words that a kernel leaves for the host: panics, prints and the partial results of
//! reductions. `plan::Sites` describes the format of an entry.

use forall_ir::{Constant, Fault, Scalar};
use forall_runtime::Remote;

use crate::Gpu;
use crate::plan::{Site, Sites};

pub fn read_words(gpu: &dyn Gpu, remote: &Remote, count: usize) -> Result<Vec<u32>, Fault> {
    let mut words = vec![0_u32; count.next_multiple_of(2)];
    // SAFETY: the vector has these bytes.
    unsafe { gpu.download(remote, 0..4 * words.len(), words.as_mut_ptr().cast()) }?;
    words.truncate(count);
    Ok(words)
}

/// Reads a scalar off the front of `words`.
pub fn take(words: &mut &[u32], scalar: Scalar) -> Constant {
    let own = words.split_off(..scalar.bytes().div_ceil(4)).expect("words for each value");
    Constant::from_bits(
        scalar,
        own.iter().rev().fold(0, |bits, &word| bits << 32 | u128::from(word)),
    )
}

pub struct Entry<'k> {
    /// The number of the iteration within its box.
    pub item: u32,
    pub inner_indices: Vec<usize>,
    pub site: &'k Site,
    arguments: Vec<Constant>,
}

impl Entry<'_> {
    pub fn fault(&self, outer_indices: &[usize]) -> Fault {
        let iteration = [outer_indices, &self.inner_indices].concat();
        self.site.message.fault(&self.arguments, &self.site.loc, iteration)
    }

    pub fn text(&self) -> String {
        self.site.message.render(&self.arguments)
    }
}

/// Decodes the first `count` entries, or as many as `words` has room for.
pub fn entries<'k>(sites: &'k Sites, words: &[u32], count: u32) -> impl Iterator<Item = Entry<'k>> {
    words.chunks_exact(sites.entry_words).take(count as usize).map(|entry| {
        let site = &sites.each[entry[1] as usize];
        let mut words = &entry[2..];
        let inner_indices = (0..site.inner_indices)
            .map(|_| take(&mut words, Scalar::U64).bits() as usize)
            .collect();
        let arguments = site.arguments.iter().map(|&scalar| take(&mut words, scalar)).collect();
        Entry { item: entry[0], inner_indices, site, arguments }
    })
}
