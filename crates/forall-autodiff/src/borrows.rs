//! Makes a function read the parameters that borrow from a differentiated array through that array.
//!
//! ```text
//! fn(a, rest, first)                 fn(a, rest, first)        // rest = &a[first..]
//!                                        rest = copy of a[first..]
//!     a[0] + rest[0]           =>        a[0] + rest[0]
//! ```
//!
//! The values are the same, since the memory is. But now the derivative leads to the array's shadow.

use forall_ir::{
    ArrayType, Builder, Fault, Field, Function, Identity, Op, Rewriter, Type, Value, Wrt,
};

use crate::arrays::{duplicate, each_scalar, is_float};

/// A fixed-size array is read float by float.
const MOST_FLOATS: usize = 1 << 12;

/// A parameter whose memory lies in that of another. Both are given by their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Borrow {
    pub borrower: usize,
    pub lender: usize,
    /// The parameter with the number of the lender's element in which it starts. `None` if the two have one
    /// address and one domain.
    pub first: Option<usize>,
    /// Where it starts within that element, in bytes.
    pub offset: usize,
}

pub fn read_through_lenders(
    function: &Function,
    wrt: &[Wrt],
    names: &[&str],
    borrows: &[Borrow],
) -> Result<Function, Fault> {
    let mut rewriter = Rewriter::start(function);
    for borrow in borrows {
        let refusal = |reason: &str| {
            let name = names[borrow.borrower];
            let message = format!("`{name}` borrows from the array given to `Diff::wrt`, {reason}");
            Fault::unsupported(message, &function.loc)
        };
        if wrt.iter().any(|wrt| wrt.param == borrow.borrower) {
            return Err(refusal("and has a shadow already"));
        }
        let new = read_through(&mut rewriter.builder, borrow).ok_or_else(|| {
            refusal("as elements of another type, which a derivative cannot follow")
        })?;
        rewriter.bind(&[function.body.params[borrow.borrower]], &[new]);
    }
    let results = rewriter.contents(&function.body, &mut Identity);
    Ok(rewriter.builder.finish(&results))
}

fn read_through(builder: &mut Builder, borrow: &Borrow) -> Option<Value> {
    let [borrower, lender] = [borrow.borrower, borrow.lender].map(|k| builder.params()[k]);
    let ty = builder.values.ty(borrower).clone();
    if !ty.has_floats() {
        return Some(borrower);
    } else if borrow.first.is_none() && ty == *builder.values.ty(lender) {
        return Some(lender);
    }
    let zero = builder.index(0);
    let first = borrow.first.map_or(zero, |k| builder.params()[k]);
    let flat = ArrayType { rank: 1, ..builder.values.array(lender).clone() };
    let lent = builder.value(Op::Flatten, &[lender], flat.clone().into());
    let float_at = |builder: &mut Builder, offset: usize| {
        let offset = borrow.offset + offset;
        let (field, inner) = flat.float_at(offset % flat.element_bytes)?;
        let further = builder.index(offset / flat.element_bytes);
        let mut indices = vec![builder.add(first, further)];
        indices.extend(inner.into_iter().map(|index| builder.index(index)));
        Some(builder.load(lent, field, &indices))
    };
    let Type::Array(ty) = ty else {
        return float_at(builder, 0);
    };
    let copy = duplicate(builder, borrower);
    if ty.rank == 1 && *ty == flat && borrow.offset == 0 {
        each_scalar(builder, copy, true, is_float, |builder, field, indices| {
            let element = builder.add(first, indices[0]);
            let float = builder.load(lent, field, &[&[element], &indices[1..]].concat());
            builder.store(copy, field, indices, float);
        });
    } else if ty.rank == 0 && ty.scalar_count() <= MOST_FLOATS {
        for offset in ty.fields.iter().filter(|field| is_float(field)).flat_map(Field::offsets) {
            let (field, inner) = ty.float_at(offset)?;
            let indices: Vec<Value> = inner.into_iter().map(|index| builder.index(index)).collect();
            let float = float_at(builder, offset)?;
            builder.store(copy, field, &indices, float);
        }
    } else {
        return None;
    }
    Some(copy)
}
