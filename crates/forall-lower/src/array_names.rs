//! Remembers what the source calls each array, so that the report of a race can name it.
//!
//! An array keeps the first name by which the code reaches it. That is the name of the whole, in which
//! the report counts its element, and not that of a helper's parameter or of a subslice.

use forall_ir::{Builder, Value, interned};
use forall_tree::Expr;

use crate::lowerer::Lowerer;
use crate::val::{Place, Val};

impl Lowerer<'_, '_> {
    /// Notes that `expr` has given `place`.
    pub fn name_array(&mut self, expr: &Expr, place: &Place) {
        let array = match place {
            Place::Cell(cell) if cell.element.is_some() => cell.variable,
            Place::Vector(vector) => vector.array.variable,
            Place::Memory(memory) if place.is_container() || self.is_ndarray(place) => {
                return self.name_array(expr, &memory.pools[0]);
            }
            Place::Memory(memory) => memory.array,
            Place::Value(Val::Array(handle)) => handle.value,
            Place::Value(Val::Slice(slice)) => slice.row.array,
            Place::Value(Val::Ref { place, .. }) => return self.name_array(expr, place),
            Place::Group(_, parts) if self.is_ndarray(place) => {
                return self.name_array(expr, &parts[0]);
            }
            Place::Value(Val::Group(_, parts)) if self.is_ndarray(place) => {
                return self.name_array(expr, &Place::Value(parts[0].clone()));
            }
            Place::Choice(_, places) => {
                return places.iter().for_each(|each| self.name_array(expr, each));
            }
            _ => return,
        };
        if !self.array_names.contains_key(&array)
            && let Some(path) = self.path_of(expr)
        {
            self.array_names.insert(array, interned(&path));
        }
    }

    /// A variable, with the fields and indices that follow it.
    fn path_of(&self, expr: &Expr) -> Option<String> {
        match expr {
            Expr::Local(local) => Some(self.activation.definition.body.locals[*local].clone()),
            Expr::Field(base, name) => Some(format!("{}.{name}", self.path_of(base)?)),
            Expr::Index(base, ..) => Some(format!("{}[_]", self.path_of(base)?)),
            Expr::At(_, _, inner) | Expr::Deref(inner) | Expr::UnlessHidden(_, inner) => {
                self.path_of(inner)
            }
            _ => None,
        }
    }

    /// For a variable called `name` that has been given `content`, perhaps a handle.
    pub fn name_variable(&mut self, variable: Value, content: Value, name: &str) {
        self.named_like(variable, content);
        if self.builder.values.ty(content).array().is_some() {
            self.array_names.entry(variable).or_insert_with(|| interned(name));
        }
    }

    /// Gives `made` what is known of `from`, and returns it.
    pub fn named_like(&mut self, made: Value, from: Value) -> Value {
        if let Some(&name) = self.array_names.get(&from) {
            self.array_names.entry(made).or_insert(name);
        }
        self.note_own_vector(made, from);
        made
    }

    /// Builds a write to `array`, whose location then has the array's name.
    pub fn writing<T>(&mut self, array: Value, build: impl FnOnce(&mut Builder) -> T) -> T {
        let outer = self.builder.loc.clone();
        if let Some(name) = self.array_names.get(&array).filter(|_| self.is_parallel()) {
            self.builder.loc = outer.writing(name);
        }
        let built = build(&mut self.builder);
        self.builder.loc = outer;
        built
    }
}
