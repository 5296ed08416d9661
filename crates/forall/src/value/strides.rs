//! Borrowed arrays that are not row-major. The CPU uses them in place where it can, by `passes::address_by_strides`.
//! Otherwise the kernel gets a row-major copy. Which it is shows only when the call runs.

use forall_ir::Fault;
use forall_ir::passes::Strided;
use forall_runtime::{Buffer, Frame};

use super::Arguments;

/// An argument whose words have its shape, but no elements yet.
pub struct StridedArray {
    /// Of its words among the arguments.
    pub at: usize,
    /// Of the element whose indices are all zero.
    pub first: *const u8,
    pub element_bytes: usize,
    /// The length of each axis, and its stride in elements. It is not empty.
    pub axes: Vec<(usize, isize)>,
    /// A view of it that lives as long as the call, and what makes a row-major copy of that.
    pub view: *const (),
    pub copy: unsafe fn(*const ()) -> Result<Buffer, Fault>,
}

impl StridedArray {
    /// The position of `first` in the span from the lowest address to the highest, and the length of that.
    fn span(&self) -> (usize, usize) {
        let reach = |&(len, stride): &(usize, isize)| (len - 1) * stride.unsigned_abs();
        let origin = self.axes.iter().filter(|axis| axis.1 < 0).map(reach).sum();
        (origin, 1 + self.axes.iter().map(reach).sum::<usize>())
    }

    /// In place of the number of a parameter, it has the position of its first word.
    fn description(&self) -> Strided {
        let count: usize = self.axes.iter().map(|axis| axis.0).product();
        Strided {
            param: self.at,
            unit_axis: self.axes.iter().rposition(|axis| axis.1 == 1),
            has_gaps: self.span().1 != count,
        }
    }

    fn push_span(&self, frame: &mut Frame) {
        let (origin, len) = self.span();
        frame.push_array(self.first.wrapping_sub(origin * self.element_bytes), &[0], &[len]);
        frame.arguments.push(origin as u64);
        frame.arguments.extend(self.axes.iter().map(|axis| axis.1 as u64));
    }
}

impl Arguments {
    pub(crate) fn strided_descriptions(&self) -> Vec<Strided> {
        self.strided.iter().map(StridedArray::description).collect()
    }

    /// For the program that is compiled for those descriptions.
    pub(crate) fn pass_strides(&mut self) {
        for array in std::mem::take(&mut self.strided) {
            array.push_span(&mut self.frame);
            self.ndarrays.retain(|lent| lent.at != array.at);
        }
    }

    /// For any other program.
    ///
    /// # Safety
    /// The arguments are still borrowed.
    pub(crate) unsafe fn pass_row_major_copies(&mut self) -> Result<(), Fault> {
        for array in std::mem::take(&mut self.strided) {
            // SAFETY: the caller's promise, and the function is the one for the view's type.
            let copy = unsafe { (array.copy)(array.view) }?;
            self.frame.arguments[array.at + 1] = copy.data().expose_provenance() as u64;
            self.frame.own(self.frame.arguments[array.at], copy);
        }
        Ok(())
    }
}
