//! Variables that hold references.
//!
//! The IR has no pointers. Such a variable has IR variables for the handle and the indices of each
//! kind of place that it has been given, and one more that says which kind it has now.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use forall_ir::{Builder, Constant, Scalar, Value};

use crate::loops::OpenLoop;
use crate::lowerer::{Lowered, Lowerer, Stop};
use crate::val::{Opaque, Place, Val};

/// Notices when a variable gets a new kind of value in a loop that has already read it: the read
/// was lowered without that kind, and would miss it on the next trip. So the loop is lowered again.
pub struct Watch {
    declared: usize,
    last_read: Cell<usize>,
}

pub struct Pointer {
    name: Rc<str>,
    depth: usize,
    watch: Watch,
    which: Value,
    kinds: RefCell<Vec<(Kind, Vec<Part>)>>,
}

struct Part {
    variable: Value,
    /// The handle that it has always been given. Reads use that, so that passes need not find out which array it is.
    only_handle: Option<Value>,
}

#[derive(PartialEq)]
struct Kind {
    /// With zeros for its IR values, each of which has a variable.
    shape: Val,
    /// An iteration's own vector may grow, and then it cannot share a handle with other arrays.
    is_own_element: bool,
}

impl Lowerer<'_, '_> {
    /// For a variable of the region at `depth`, which may be declared late.
    pub fn watch(&mut self, depth: usize) -> Watch {
        let declared =
            self.loops.iter().rfind(|each| each.depth < depth).map_or(0, |each| each.start);
        Watch { declared, last_read: Cell::new(0) }
    }

    pub fn note_read(&mut self, watch: &Watch) {
        watch.last_read.set(self.clock());
    }

    pub fn note_new_kind(&mut self, watch: &Watch) {
        let has_read = |each: &&mut OpenLoop| {
            watch.declared < each.start && each.start < watch.last_read.get()
        };
        self.loops.iter_mut().filter(has_read).for_each(|each| each.is_stale = true);
    }

    pub fn declare_pointer(&mut self, name: &str, depth: usize) -> Place {
        let which =
            self.builder.at_depth(depth, |builder| builder.variable(name, Scalar::U32.into()));
        let pointer = Pointer {
            name: name.into(),
            depth,
            watch: self.watch(depth),
            which,
            kinds: RefCell::default(),
        };
        Place::Pointer(Opaque(Rc::new(pointer)))
    }

    /// A copy can stand for a target that cannot change while it is borrowed. An `Array` behind a
    /// `&mut` can be replaced, which is then refused, but its elements stay writable.
    fn detached(&mut self, value: Val) -> Lowered {
        let Val::Ref { place, mutable } = value else {
            return Ok(value);
        };
        let place = self.resolved(*place)?;
        let is_copied = match &place {
            Place::Memory(_) => false,
            Place::Vector(_) if !mutable => {
                return self.settled(place).map(|view| Val::reference(view, true));
            }
            Place::Cell(cell) => !mutable || cell.element.is_some(),
            _ => !mutable,
        };
        let place = if is_copied { Place::Value(self.read(&place)?) } else { place };
        Ok(Val::reference(place, true))
    }

    pub fn write_pointer(&mut self, pointer: &Pointer, value: Val) -> Lowered<()> {
        let mut parts = Vec::new();
        let is_element =
            matches!(&value, Val::Ref { place, .. } if matches!(**place, Place::Memory(_)));
        let shape = self.detached(value)?.map(&mut |part| {
            parts.push(part);
            let ty = self.builder.values.ty(part).clone();
            self.builder.zero(&ty)
        });
        let kind =
            Kind { shape, is_own_element: is_element && self.own_vectors.contains_key(&parts[0]) };
        let mut kinds = pointer.kinds.borrow_mut();
        let number = match kinds.iter().position(|known| known.0 == kind) {
            Some(number) => number,
            None => {
                self.note_new_kind(&pointer.watch);
                let declare = |builder: &mut Builder| {
                    let part = |&value: &Value| Part {
                        variable: builder.variable(&pointer.name, builder.values.ty(value).clone()),
                        only_handle: (builder.values.holds_handle(value)
                            && builder.is_visible(value))
                        .then_some(value),
                    };
                    parts.iter().map(part).collect()
                };
                kinds.push((kind, self.builder.at_depth(pointer.depth, declare)));
                kinds.len() - 1
            }
        };
        let which = self.builder.constant(Constant::of(Scalar::U32, number as i128));
        self.builder.set(pointer.which, which);
        for (part, value) in kinds[number].1.iter_mut().zip(parts) {
            if part.only_handle.take_if(|only| *only != value).is_some() {
                self.note_new_kind(&pointer.watch);
            }
            self.builder.set(part.variable, value);
            self.name_variable(part.variable, value, &pointer.name);
        }
        Ok(())
    }

    pub fn read_pointer(&mut self, pointer: &Pointer) -> Lowered {
        self.note_read(&pointer.watch);
        let restore = |(kind, parts): &(Kind, Vec<Part>)| {
            let mut parts = parts.iter();
            kind.shape.map(&mut |_| {
                let part = parts.next().expect("a part for each");
                let value = part.only_handle.unwrap_or_else(|| self.builder.get(part.variable));
                self.named_like(value, part.variable)
            })
        };
        let mut values: Vec<Val> = pointer.kinds.borrow().iter().map(restore).collect();
        if values.len() <= 1 {
            return values.pop().ok_or(Stop::Diverged);
        }
        let places = values
            .into_iter()
            .map(|value| if let Val::Ref { place, .. } = value { Some(*place) } else { None });
        let places = places.collect::<Option<_>>().ok_or_else(|| {
            self.refusal("a kernel cannot choose between these vectors at run time")
        })?;
        Ok(Val::reference(Place::Choice(self.builder.get(pointer.which), places), true))
    }

    /// Lowers `action` for each of `places`, in the branch that `which` selects.
    pub fn for_chosen(
        &mut self,
        which: Value,
        places: &[Place],
        action: &mut dyn FnMut(&mut Self, &Place) -> Lowered,
    ) -> Lowered {
        let (last, earlier) = places.split_last().expect("a choice has places");
        if earlier.is_empty() {
            return action(self, last);
        }
        let is_last =
            self.builder.compare_with(forall_ir::CompareOp::Eq, which, earlier.len() as i128);
        self.choose(is_last, |this, is_last| {
            if is_last { action(this, last) } else { this.for_chosen(which, earlier, action) }
        })
    }
}
