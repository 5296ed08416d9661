//! Which operations `sharing` may treat alike, and the types of their results.
//!
//! An operator, an index or a field depends on its operands' types alone. A method or a function
//! may also take a generic argument from its context, as `into` does, so only those are shared
//! that are known not to.

use forall_tree::Family;
use syn::{Expr, ExprPath, Ident, UnOp};

use super::Recorder;
use super::declarations::is_std_constant;
use super::expr::{bare, member_name};
use super::operators::operator;
use super::patterns::{is_constant, last_name};
use super::sharing::Operand;
use super::types::{Class, Kind, Ty, primitive_class};

/// The functions of a generic `Float` that give one, besides its methods.
const CONSTRUCTORS: [&str; 7] = ["of", "zero", "one", "epsilon", "infinity", "neg_infinity", "nan"];
const INTEGER_METHODS: [&str; 6] =
    ["pow", "wrapping_add", "wrapping_sub", "wrapping_mul", "rotate_left", "rotate_right"];
/// The associated constants of numbers that have the number's own type.
const LIMITS: [&str; 7] =
    ["MIN", "MAX", "MIN_POSITIVE", "EPSILON", "INFINITY", "NEG_INFINITY", "NAN"];

/// Whether a number's method of this name, with this many arguments, gives the same type. It lists
/// only methods that every number of the kind has, since a user's trait could supply any other.
fn keeps_type(receiver: &Kind, name: &str, arguments: usize) -> bool {
    let is_float = matches!(receiver, Kind::Primitive(Class::Float, ..) | Kind::Generic(_));
    let is_primitive = matches!(receiver, Kind::Primitive(..));
    match Family::of(name, arguments) {
        Some(Family::Extreme) => is_float || is_primitive,
        Some(Family::Number) => is_primitive,
        Some(Family::Float | Family::Sign) => {
            is_float && !name.starts_with("is_") && name != "sin_cos"
        }
        _ if is_float => name == "erf" && !is_primitive,
        _ => is_primitive && INTEGER_METHODS.contains(&name),
    }
}

impl Recorder {
    /// `None` if the operation cannot be shared. The result is a type that has a name, which rustc
    /// will check, or a new one, or else follows from Rust's rules for its own operators.
    pub(super) fn result_type(&mut self, expr: &mut Expr, operands: &[Operand]) -> Option<Ty> {
        let first = match operands.first() {
            Some(&Operand::Typed(ty)) => Some(ty),
            _ => None,
        };
        let guess = match expr {
            Expr::Binary(binary) => return Some(self.binary_result(binary.op, operands)),
            Expr::Unary(unary) => match (unary.op, self.types.kind(first?)) {
                (UnOp::Deref(_), Kind::Reference(target)) => Some(*target),
                (UnOp::Deref(_), _) => None,
                (_, Kind::Primitive(..) | Kind::Generic(_) | Kind::Inferred(_)) => return first,
                _ => None,
            },
            Expr::Field(field) => match self.types.peeled(first?).clone() {
                Kind::Struct(name) => self.field_type(&name, &member_name(&field.member)),
                _ => None,
            },
            Expr::Index(_) => match (self.types.peeled(first?), operands) {
                (Kind::Grid(element), _) => Some(*element),
                (Kind::Sequence(element), &[_, key]) if self.is_position(key) => Some(*element),
                _ => None,
            },
            Expr::MethodCall(call) if call.turbofish.is_none() => {
                return self.method_result(first?, &call.method.to_string(), call.args.len());
            }
            Expr::Call(call) => match bare(&mut call.func) {
                Expr::Path(path) => return self.function_result(path, operands.len()),
                _ => return None,
            },
            Expr::Path(path) => Some(self.constant_type(path)?),
            _ => return None,
        };
        Some(match guess {
            Some(ty) if self.types.name(ty).is_some() => ty,
            _ => self.types.fresh(guess.map_or(Kind::Unknown, |ty| self.types.kind(ty).clone())),
        })
    }

    fn class_of(&self, operand: Operand) -> Option<Class> {
        match operand {
            Operand::Typed(ty) => self.types.class(ty),
            Operand::Untyped(class) => Some(class),
        }
    }

    /// Whether this index into a slice gives an element, and not a slice.
    fn is_position(&self, key: Operand) -> bool {
        self.class_of(key) == Some(Class::Integer)
            || matches!(key, Operand::Typed(ty) if matches!(self.types.kind(ty), Kind::Computed))
    }

    fn binary_result(&mut self, op: syn::BinOp, operands: &[Operand]) -> Ty {
        let &[left, right] = operands else { unreachable!("it has two operands") };
        let typed: Vec<Ty> = (operands.iter())
            .filter_map(|operand| if let Operand::Typed(ty) = operand { Some(*ty) } else { None })
            .collect();
        let class = self.class_of(left).filter(|&class| self.class_of(right) == Some(class));
        let named = typed.iter().find(|&&ty| self.types.name(ty).is_some());
        let is_shift = matches!(op, syn::BinOp::Shl(_) | syn::BinOp::Shr(_));
        let result = match (operator(op), class) {
            (Some((_, true)) | None, _) => None,
            (_, Some(Class::Integer)) if is_shift => typed.first(),
            (_, Some(Class::Float)) => named.or(typed.first()),
            // rustc may not have inferred a loop's counter yet, and then methods resolve otherwise.
            (_, Some(Class::Integer)) => {
                typed.iter().find(|&&ty| self.types.name(ty).is_none()).or(named)
            }
            (_, None) => named.filter(|_| left == right),
        };
        result.copied().unwrap_or_else(|| self.types.fresh(Kind::Computed))
    }

    fn method_result(&self, receiver: Ty, name: &str, arguments: usize) -> Option<Ty> {
        match self.types.kind(receiver) {
            Kind::Conversion(target) if name == "unwrap" => Some(*target),
            kind => keeps_type(kind, name, arguments).then_some(receiver),
        }
    }

    fn function_result(&mut self, path: &ExprPath, arguments: usize) -> Option<Ty> {
        let [owner, name] = match names(path)?[..] {
            [name] => {
                return self.declared_type(name).filter(|&ty| self.types.name(ty).is_some());
            }
            [owner, name] => [owner, name],
            _ => return None,
        };
        let owner = self.named_type(owner);
        let name = name.to_string();
        if let Kind::Generic(_) = self.types.kind(owner) {
            if name == "from" {
                return Some(self.types.fresh(Kind::Conversion(owner)));
            } else if CONSTRUCTORS.contains(&name.as_str()) {
                return Some(owner);
            }
        }
        self.method_result(owner, &name, arguments.checked_sub(1)?)
    }

    fn constant_type(&mut self, path: &ExprPath) -> Option<Ty> {
        let name = Some(last_name(&path.path)).filter(|name| is_constant(name))?;
        match names(path)?[..] {
            [_] => self.declared_type(name),
            [owner, _] if LIMITS.iter().any(|limit| name == limit) => {
                Some(self.named_type(owner)).filter(|&ty| self.types.class(ty).is_some())
            }
            [.., float, module, _] if module == "consts" && is_std_constant(name) => {
                let float = float.to_string();
                primitive_class(&float).and_then(|_| self.builtin_type(&float))
            }
            _ => None,
        }
    }

    /// Of a constant, or of a function's result.
    fn declared_type(&mut self, name: &Ident) -> Option<Ty> {
        if let Some(param) = self.const_params.iter().find(|param| param.0 == *name) {
            return Some(self.written_type(&param.1.clone()));
        }
        let ty = self.types.declarations.value_type(name)?;
        self.type_in_an_item(&ty)
    }
}

/// The segments of a path that means the same wherever its text stands in a block.
fn names(path: &ExprPath) -> Option<Vec<&Ident>> {
    let segments = path.path.segments.iter();
    let names = segments.map(|segment| {
        (segment.arguments.is_none() && segment.ident != "$crate").then_some(&segment.ident)
    });
    names.collect::<Option<_>>().filter(|_| path.qself.is_none())
}
