//! Values in memory.

use std::rc::Rc;

use forall_ir::{Builder, CompareOp, Constant, Op, Scalar, Shared, Table, Value};

use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Memory, Place, Val};
use crate::{EnumTy, Ty};

impl Lowerer<'_, '_> {
    /// Refuses a type whose layout is not known, before it is used in an array of the host's.
    pub fn require_layout(&self, ty: &Ty) -> Lowered<()> {
        self.require_storable(ty, false)?;
        match ty {
            Ty::Enum(each) if each.tag.is_none() => self.refuse(format!(
                "a kernel cannot tell where Rust keeps the variant of this `{}`, so it cannot be an element or be borrowed mutably: \
                 use an enum with `#[repr(u8)]`",
                each.adt.name
            )),
            _ => ty.children().into_iter().try_for_each(|child| self.require_layout(child)),
        }
    }

    /// The IR array that it lies in now.
    pub fn array_of(&mut self, memory: &Memory) -> Value {
        let array = memory.mover.map_or(memory.array, |variable| self.builder.get(variable));
        self.named_like(array, memory.array)
    }

    fn load_scalar(&mut self, memory: &Memory) -> Value {
        let array = self.array_of(memory);
        self.builder.load(array, memory.first_field, &memory.indices)
    }

    /// Puts a plain value in memory, as far outside the open loops as it can be.
    pub fn spill(&mut self, value: Val) -> Lowered<Memory> {
        let ty = value.plain_type(&self.builder.values).expect("a plain value");
        let Some(leaves) = value.leaves() else {
            let memory = self.local("", ty, self.builder.depth())?;
            self.store(&memory, value)?;
            return Ok(memory);
        };
        let key = (ty, leaves);
        if let Some(memory) =
            self.spills.get(&key).filter(|memory| self.builder.is_visible(memory.array))
        {
            return Ok(memory.clone());
        }
        let (ty, leaves) = &key;
        let depth = leaves.iter().map(|&leaf| self.builder.depth_of(leaf)).max().unwrap_or(0);
        let memory = if leaves.iter().all(|&leaf| self.builder.values.constant(leaf).is_some()) {
            let table = Table::new(ty.bytes(), |bytes| self.encode(&value, ty, bytes));
            self.table(Shared::new(table), ty.clone())
        } else {
            let memory = self.local("", ty.clone(), depth)?;
            let inner = self.builder.suspend(depth);
            let stored = self.store(&memory, value);
            self.builder.resume(inner);
            stored.map(|()| memory)?
        };
        self.spills.insert(key, memory.clone());
        Ok(memory)
    }

    pub fn table(&mut self, table: Shared<Table>, ty: Ty) -> Memory {
        let build =
            |builder: &mut Builder| builder.value(Op::Table(table), &[], ty.array(0).into());
        Memory::element(self.builder.at_depth(0, build), Rc::new(ty), Vec::new())
    }

    /// `ty` has the layout of a local.
    fn encode(&self, constant: &Val, ty: &Ty, bytes: &mut [u8]) {
        match (constant, ty) {
            (Val::Scalar(value), _) => {
                let constant = self.builder.values.constant(*value).expect("a constant");
                let size = constant.scalar().bytes();
                bytes[..size].copy_from_slice(&constant.bits().to_le_bytes()[..size]);
            }
            (Val::Group(_, parts), Ty::Record { fields, .. }) => {
                parts
                    .iter()
                    .zip(fields)
                    .for_each(|(part, (offset, ty))| self.encode(part, ty, &mut bytes[*offset..]));
            }
            (Val::Group(_, parts), Ty::Enum(each)) => {
                parts
                    .iter()
                    .zip(std::iter::once(ty).chain(&each.variants))
                    .for_each(|(part, ty)| self.encode(part, ty, bytes));
            }
            (Val::Group(_, parts), Ty::List(element, _)) => {
                let stride = element.bytes();
                parts
                    .iter()
                    .enumerate()
                    .for_each(|(k, part)| self.encode(part, element, &mut bytes[k * stride..]));
            }
            _ => unreachable!("a value has its own type"),
        }
    }

    /// All the payloads of an enum are read, whichever of them is valid.
    pub fn load(&mut self, memory: &Memory) -> Lowered {
        let place = Place::Memory(memory.clone());
        match (&*memory.ty, self.aggregate(&place)) {
            _ if place.is_container() => self.load_container(memory),
            (Ty::Ref { .. }, _) => self.load(&memory.shallow()).map(Val::borrowed),
            (Ty::List(..), _) if memory.ty.is_large() => {
                let value = Val::Stored(memory.clone());
                let copy = self.local(
                    "",
                    value.plain_type(&self.builder.values).expect("it is in memory"),
                    self.builder.depth(),
                )?;
                self.store(&copy, value)?;
                Ok(Val::Stored(copy))
            }
            (_, Some((kind, len))) => Ok(Val::Group(
                kind,
                (0..len).map(|number| self.read_part(&place, number)).collect::<Lowered<_>>()?,
            )),
            (_, None) => {
                let value = self.load_scalar(memory);
                self.note_origin(value, &place);
                Ok(Val::Scalar(value))
            }
        }
    }

    pub fn variant_number(&mut self, number: usize) -> Value {
        self.builder.constant(Constant::of(Scalar::U32, number as i128))
    }

    /// The number of the variant.
    pub fn load_tag(&mut self, memory: &Memory, each: &EnumTy) -> Value {
        let values = &each.tag.as_ref().expect("the layout has been required").values;
        let fallback = values.iter().position(Option::is_none).unwrap_or(0);
        if values.len() == 1 {
            return self.variant_number(0);
        }
        let stored = self.load_scalar(memory);
        if values.iter().zip(0..).all(|(&value, number)| value == Some(number)) {
            return self.builder.cast(stored, Scalar::U32);
        }
        let mut variant = self.variant_number(fallback);
        for (number, value) in
            values.iter().enumerate().filter_map(|(number, value)| Some((number, (*value)?)))
        {
            let is_this = self.builder.compare_with(CompareOp::Eq, stored, value as i128);
            let this = self.variant_number(number);
            variant = self.builder.select(is_this, this, variant);
        }
        variant
    }

    fn store_scalar(&mut self, memory: &Memory, value: Value) {
        let array = self.array_of(memory);
        self.writing(array, |builder| {
            builder.store(array, memory.first_field, &memory.indices, value)
        });
    }

    /// Variants may overlap, so only the value's own is written.
    fn store_enum(&mut self, memory: &Memory, each: &EnumTy, parts: Vec<Val>) -> Lowered<()> {
        if self.is_parallel() && each.can_tear() {
            return self.refuse(format!(
                "a `forall` cannot write this `{}` to an array: a number in one variant overlaps a `bool`, a `char` or an enum in another, \
                 so a race could leave an invalid value",
                each.adt.name
            ));
        }
        let tag = each.tag.as_ref().expect("the layout has been required");
        let variant = self.as_scalar(parts[0].clone())?;
        for (number, payload) in parts[1..].iter().enumerate() {
            let is_this = self.builder.compare_with(CompareOp::Eq, variant, number as i128);
            self.when(is_this, |this| {
                if let Some(value) = tag.values[number] {
                    let value = this.builder.constant(Constant::from_bits(tag.scalar, value));
                    this.store_scalar(memory, value);
                }
                this.write(&Place::Memory(memory.child(number)), payload.clone())
            })?;
        }
        Ok(())
    }

    pub fn store(&mut self, memory: &Memory, value: Val) -> Lowered<()> {
        let (place, value) = (Place::Memory(memory.clone()), self.as_owned_ndarray(value));
        if place.is_container() {
            return self.store_container(memory, value);
        } else if let Ty::Ref { .. } = *memory.ty {
            return self
                .dereferenced(value)
                .and_then(|target| self.store(&memory.shallow(), target));
        }
        let len = self.aggregate(&place).map(|(_, len)| len);
        if len != self.aggregate(&Place::Value(value.clone())).map(|(_, len)| len) {
            return Err(self.mismatch());
        }
        match (value, &*memory.ty) {
            (Val::Scalar(value), _) => self.store_scalar(memory, value),
            (Val::Group(_, parts), Ty::Enum(each)) => self.store_enum(memory, each, parts)?,
            (Val::Group(_, parts), _) => {
                for (number, part) in parts.into_iter().enumerate() {
                    let place = self.part(place.clone(), number)?;
                    self.write(&place, part)?;
                }
            }
            (value @ (Val::Repeat(..) | Val::Stored(_)), _) => {
                let len = self.builder.index(len.expect("a list"));
                self.copy_items(&Place::Value(value), &place, len)?;
            }
            _ => return Err(self.mismatch()),
        }
        Ok(())
    }

    /// From one slice or fixed-size array to another.
    pub fn copy_items(&mut self, source: &Place, target: &Place, len: Value) -> Lowered<()> {
        self.count_up(len, false, &mut |this, index| this.copy_item(source, target, index))
    }

    pub fn copy_item(&mut self, source: &Place, target: &Place, index: Value) -> Lowered<()> {
        let item = match self.item(source.clone(), index)? {
            Place::Memory(item) if matches!(*item.ty, Ty::List(..)) && item.ty.is_large() => {
                Val::Stored(item)
            }
            // Storing it makes the copy.
            Place::Memory(item) if matches!(*item.ty, Ty::Vector(_) | Ty::Array { .. }) => {
                self.borrowed_container(&item)?
            }
            item => self.read(&item)?,
        };
        self.item(target.clone(), index).and_then(|place| self.write(&place, item))
    }
}
