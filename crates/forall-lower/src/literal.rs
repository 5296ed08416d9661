//! Values that the host has computed: constants, and the results of Rust code.

use forall_ir::{Constant, Scalar, Shared, Table};

use crate::{EnumTy, Ty};

/// A value on the host, whose meaning depends on its [`Ty`]. Shared references are left out.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Scalar(Constant),
    Parts(Vec<Literal>),
    /// A long list of plain elements, with its type, as it lies in memory. Its padding is zero.
    Packed(Box<Ty>, Shared<Table>),
    Variant(usize, Vec<Literal>),
    /// Where an `Array` has its elements, and its starts and extents.
    Array {
        address: usize,
        domain: Vec<usize>,
    },
    /// Of what a `&mut` points to.
    Address(usize),
}

impl Literal {
    /// Writes a plain value as it lies in memory. The place of each enum's tag must be known.
    pub fn pack(&self, ty: &Ty, bytes: &mut [u8]) {
        let pack_fields = |parts: &[Self], record: &Ty, bytes: &mut [u8]| {
            for (part, (offset, ty)) in parts.iter().zip(placed_parts(record)) {
                part.pack(ty, &mut bytes[offset..]);
            }
        };
        match (self, ty) {
            (Self::Scalar(constant), _) => write(*constant, bytes),
            (Self::Parts(parts), _) => pack_fields(parts, ty, bytes),
            (Self::Packed(_, table), _) => bytes[..ty.bytes()].copy_from_slice(table.bytes()),
            (Self::Variant(number, fields), Ty::Enum(each)) => {
                pack_fields(fields, &each.variants[*number], bytes);
                let tag = each.tag.as_ref().expect("the layout is known");
                if let Some(value) = tag.values[*number].filter(|_| tag.values.len() > 1) {
                    write(Constant::from_bits(tag.scalar, value), &mut bytes[tag.offset..]);
                }
            }
            (Self::Variant(..) | Self::Array { .. } | Self::Address(_), _) => {
                unreachable!("a plain value has its own type")
            }
        }
    }

    /// Undoes `pack`.
    pub fn unpack(ty: &Ty, bytes: &[u8]) -> Self {
        let fields = |record: &Ty| {
            placed_parts(record).map(|(offset, ty)| Self::unpack(ty, &bytes[offset..])).collect()
        };
        match ty {
            &Ty::Scalar(scalar) => Self::Scalar(read(scalar, bytes)),
            Ty::Enum(each) => {
                let number = each.variant_in(&|offset, scalar| read(scalar, &bytes[offset..]));
                Self::Variant(number, fields(&each.variants[number]))
            }
            _ => Self::Parts(fields(ty)),
        }
    }
}

impl Ty {
    /// Whether the scalar with this number among `fields`, at this offset in a plain value, belongs to the variants that the
    /// value has. `read` gives the scalar at an offset.
    pub fn has_scalar(
        &self,
        field: usize,
        offset: usize,
        read: &dyn Fn(usize, Scalar) -> Constant,
    ) -> bool {
        let (mut first, parts): (usize, Vec<(usize, &Self)>) = match self {
            Self::Scalar(_) => return true,
            Self::List(element, _) => {
                let start = offset - offset % element.bytes();
                return element
                    .has_scalar(field, offset - start, &|at, scalar| read(start + at, scalar));
            }
            Self::Enum(each) => {
                let number = each.variant_in(read);
                (
                    1 + each.variants[..number]
                        .iter()
                        .map(|earlier| earlier.fields().len())
                        .sum::<usize>(),
                    vec![(0, &each.variants[number])],
                )
            }
            _ => (0, placed_parts(self).collect()),
        };
        parts.into_iter().any(|(start, part)| {
            let own = first..first + part.fields().len();
            first = own.end;
            own.contains(&field)
                && part.has_scalar(field - own.start, offset - start, &|at, scalar| {
                    read(start + at, scalar)
                })
        })
    }
}

impl EnumTy {
    /// The number of the variant of a value, whose scalar at an offset `read` gives.
    fn variant_in(&self, read: &dyn Fn(usize, Scalar) -> Constant) -> usize {
        let tag = self.tag.as_ref().expect("the layout is known");
        let found = |value: Option<u128>| tag.values.iter().position(|&own| own == value);
        match tag.values.len() {
            1 => 0,
            _ => found(Some(read(tag.offset, tag.scalar).bits()))
                .or(found(None))
                .expect("it has a variant"),
        }
    }
}

/// The fields of a record or the elements of a list, each with its offset.
fn placed_parts(ty: &Ty) -> Box<dyn Iterator<Item = (usize, &Ty)> + '_> {
    match ty {
        Ty::Record { fields, .. } => Box::new(fields.iter().map(|(offset, ty)| (*offset, ty))),
        Ty::List(element, len) => Box::new((0..*len).map(|k| (k * element.bytes(), &**element))),
        _ => unreachable!("a plain value has no other parts"),
    }
}

fn write(constant: Constant, bytes: &mut [u8]) {
    let len = constant.scalar().bytes();
    bytes[..len].copy_from_slice(&constant.bits().to_le_bytes()[..len]);
}

fn read(scalar: Scalar, bytes: &[u8]) -> Constant {
    let mut bits = [0; 16];
    bits[..scalar.bytes()].copy_from_slice(&bytes[..scalar.bytes()]);
    Constant::from_bits(scalar, u128::from_le_bytes(bits))
}
