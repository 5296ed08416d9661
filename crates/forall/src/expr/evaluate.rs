//! The loops. Each comes twice, so that without broadcasting no index is computed.

use super::Operand;
use super::extent::{Extent, shape_error};
use super::functions::Binary;
use super::nodes::{Node, Shaped};
use crate::array::halo::Halo;
use crate::{Array, Diff, Domain, Float, Result, Value, forall, kernel};

#[kernel]
fn store_flat<E: Node, const N: usize>(target: &mut Array<E::Item, N>, node: E) {
    let elements = target.as_mut_slice();
    for position in forall(0..elements.len()) {
        elements[position] = node.flat(position);
    }
}

#[kernel]
fn store_stretched<E: Node, const N: usize>(target: &mut Array<E::Item, N>, node: E) {
    for index in forall(target.domain()) {
        target[index] = node.at(index);
    }
}

#[kernel]
fn reduce_flat<T, F: Binary<T, Output = T>, E: Node<Item = T>>(node: E, len: usize, start: T) -> T {
    let mut total = start;
    for position in forall(0..len) {
        total = F::apply(total, node.flat(position));
    }
    total
}

#[kernel]
fn reduce_stretched<T, F: Binary<T, Output = T>, E: Node<Item = T>, const N: usize>(
    node: E,
    domain: Domain<N>,
    start: T,
) -> T {
    let mut total = start;
    for index in forall(domain) {
        total = F::apply(total, node.at(index));
    }
    total
}

fn store<E: Node, const N: usize>(
    target: &mut Array<E::Item, N>,
    node: E,
    is_flat: bool,
) -> Result<()> {
    if is_flat { store_flat::run(target, node) } else { store_stretched::run(target, node) }
}

pub fn eval<T, E: Node<Item = T>, const N: usize>(node: E) -> Result<Array<T, N>>
where
    T: Value + Copy,
{
    let extent = node.extent()?;
    let device = extent.device.expect("an expression has an array");
    let mut result = Array::zeros(device, extent.domain::<N>())?;
    store(&mut result, node, extent.is_flat)?;
    Ok(result)
}

pub fn reduce<T, F, E, const N: usize>(_: F, node: E, start: T) -> Result<T>
where
    T: Value,
    F: Binary<T, Output = T>,
    E: Node<Item = T>,
{
    let extent = node.extent()?;
    if extent.is_flat {
        reduce_flat::run::<T, F, E>(node, extent.flat_len(), start)
    } else {
        reduce_stretched::run::<T, F, E, N>(node, extent.domain(), start)
    }
}

pub fn diff_reduce<'a, T, F, E, const N: usize>(_: F, node: E, start: T) -> Result<Diff<'a, T>>
where
    T: Float,
    F: Binary<T, Output = T>,
    E: Node<Item = T> + 'a,
{
    let extent = node.extent()?;
    Ok(match extent.is_flat {
        true => reduce_flat::diff::<T, F, E>(node, extent.flat_len(), start),
        false => reduce_stretched::diff::<T, F, E, N>(node, extent.domain(), start),
    })
}

#[kernel]
fn evaluated<T: Float, E: Node<Item = T>, const N: usize, const IS_FLAT: bool>(
    node: E,
    domain: Domain<N>,
) -> Array<T, N> {
    let mut result = Array::full(domain, T::zero());
    if IS_FLAT {
        store_flat(&mut result, node);
    } else {
        store_stretched(&mut result, node);
    }
    result
}

pub fn diff_eval<'a, T: Float, E: Node<Item = T> + 'a, const N: usize>(
    node: E,
) -> Result<Diff<'a, Array<T, N>>> {
    let extent = node.extent()?;
    Ok(match extent.is_flat {
        true => evaluated::diff::<T, E, N, true>(node, extent.domain()),
        false => evaluated::diff::<T, E, N, false>(node, extent.domain()),
    })
}

pub fn require_elements<E: Node>(node: E, reduction: &str) -> Result<E> {
    let extent = node.extent()?;
    if extent.shape().contains(&0) {
        let shape = extent.shape();
        return Err(shape_error(format!(
            "an empty array has no `{reduction}`: its shape is {shape:?}"
        )));
    }
    Ok(node)
}

impl<T: Value + Copy, const N: usize> Array<T, N> {
    /// Overwrites the elements with an [expression](crate::expr), an array or a scalar, broadcast to
    /// this array's domain.
    ///
    /// The source cannot borrow this array, so no element is read after it is overwritten:
    ///
    /// ```compile_fail,E0502
    /// let mut a = forall::Array::full([3], 1.0_f32);
    /// a.assign(&a + 1.0);
    /// ```
    ///
    /// # Errors
    /// As [`eval`](super::Expression::eval), and if the source does not broadcast to this domain.
    /// After a panic, some elements may have been written.
    pub fn assign(&mut self, source: impl Operand<T>) -> Result<()> {
        let node = source.into_node();
        let is_flat = node.extent()?.stretch_to(Extent::of(self))?.is_flat;
        // Nothing that was in the halo stays.
        self.halo = Halo::closed(self.halo.widths);
        store(self, node, is_flat)
    }
}

#[cfg(test)]
mod tests {
    use super::{store_flat, store_stretched};
    use crate::{Array, Result, Target};

    #[test]
    fn loads_are_contiguous_vectors() -> Result<()> {
        let (mut target, a) = (Array::full([2, 2], 0.0_f32), Array::full([2, 2], 0.0_f32));
        let node = (4.0 * &a + &a).node;
        let flat = store_flat::call(&mut target, node).code(Target::Llvm)?;
        let stretched = store_stretched::call(&mut target, node).code(Target::Llvm)?;
        for code in [flat, stretched] {
            assert!(code.contains("load <") && !code.contains("gather"), "{code}");
        }
        Ok(())
    }
}
