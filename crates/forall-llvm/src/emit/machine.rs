//! Vector and memory operations.

use forall_ir::{BinaryOp, Class, Inst, MachineOp, ReadKind, Scalar, Type};

use super::arithmetic::mnemonic;
use super::{Emitter, INVARIANT_LOAD, NONTEMPORAL, Operand, literal, type_suffix, type_text};

impl Emitter<'_> {
    /// Returns the instruction that does the work, unless it has written all there is.
    pub(super) fn machine(
        &mut self,
        op: &MachineOp,
        inst: &Inst,
        args: &[Operand],
    ) -> Option<String> {
        let result =
            inst.results.first().map_or(&Type::Pointer, |&result| self.function.values.ty(result));
        let result_text = self.result_type(&inst.results);
        Some(match (op, args) {
            (MachineOp::Splat, [a]) => {
                let first = self.temporary(
                    result,
                    format_args!("insertelement {result_text} poison, {a}, i32 0"),
                );
                format!(
                    "shufflevector {first}, {result_text} poison, <{} x i32> zeroinitializer",
                    result.lanes()
                )
            }
            (MachineOp::Iota, []) => {
                let lane = type_text(&result.scalar()?.into());
                format!("bitcast {} to {result_text}", vector_literal(&lane, 0..result.lanes()))
            }
            (MachineOp::Extract, [vector, lane]) => format!("extractelement {vector}, {lane}"),
            (MachineOp::Shuffle(picks), [a, second @ ..]) => {
                format!(
                    "shufflevector {a}, {} {}, {}",
                    type_text(&a.ty),
                    second.first().map_or("poison", |b| &b.text),
                    vector_literal("i32", picks.iter().copied())
                )
            }
            (MachineOp::Pack, [earlier @ .., last]) => {
                let mut vector = Operand { ty: result.clone(), text: "poison".to_owned() };
                for (lane, value) in earlier.iter().enumerate() {
                    vector = self.temporary(
                        result,
                        format_args!("insertelement {vector}, {value}, i32 {lane}"),
                    );
                }
                format!("insertelement {vector}, {last}, i32 {}", earlier.len())
            }
            (MachineOp::Opaque, [a]) if a.ty == Type::Pointer => format!("freeze {a}"),
            (MachineOp::Opaque, [a]) => self.call(
                &result_text,
                &format!("llvm.arithmetic.fence.{}", type_suffix(&a.ty)),
                args,
            ),
            // The function's attributes ask for the estimate alone, where a reciprocal is allowed.
            (MachineOp::RootEstimate, [a]) => {
                let call =
                    self.call(&result_text, &format!("llvm.sqrt.{}", type_suffix(result)), args);
                let root = self.temporary(result, call);
                format!(
                    "fdiv arcp {}, {}",
                    literal(&a.ty, forall_ir::Constant::of(Scalar::F32, 1)),
                    root.text
                )
            }
            (MachineOp::AddressBits, [pointer]) => format!("ptrtoint {pointer} to i64"),
            (MachineOp::Prefetch, [pointer]) => {
                // For reading, into every cache, as data.
                self.call(
                    "void",
                    "llvm.prefetch.p0",
                    &[&pointer.to_string(), "i32 0", "i32 3", "i32 1"],
                )
            }
            (MachineOp::Stream, [pointer, value]) => {
                let align = (alignment(&value.ty) * value.ty.lanes() as usize).min(64);
                format!("store {value}, {pointer}, align {align}{NONTEMPORAL}")
            }
            (MachineOp::Any, [mask]) => {
                self.call("i1", &format!("llvm.vector.reduce.or.{}", type_suffix(&mask.ty)), args)
            }
            (MachineOp::All, [mask]) => {
                self.call("i1", &format!("llvm.vector.reduce.and.{}", type_suffix(&mask.ty)), args)
            }
            // All targets are little-endian, where the first lane becomes the lowest bit.
            (MachineOp::LaneBits, [mask]) if mask.ty.lanes() == 64 => {
                format!("bitcast {mask} to i64")
            }
            (MachineOp::LaneBits, [mask]) => {
                let lanes = mask.ty.lanes();
                let bits = self.temporary(result, format_args!("bitcast {mask} to i{lanes}"));
                format!("zext i{lanes} {} to i64", bits.text)
            }
            // Not `inbounds`: the address of an inactive lane may lie anywhere.
            (MachineOp::Offset, [pointer, bytes]) => {
                format!("getelementptr i8, {pointer}, {bytes}")
            }
            (MachineOp::Stack(bytes), []) => {
                self.alloca(inst.results[0], &format!("[{bytes} x i8]"), 16);
                return None;
            }
            (MachineOp::Address(table), []) => {
                let name = self.fresh("@table");
                let escaped: String =
                    table.bytes().iter().map(|byte| format!("\\{byte:02X}")).collect();
                // A plain call may borrow it, as a type of any alignment up to a cache line's.
                let len = table.bytes().len();
                let align = if self.is_ptx { 16 } else { 64 };
                self.globals.insert(format!(
                    "{name} = private unnamed_addr constant [{len} x i8] c\"{escaped}\", align {align}"
                ));
                format!("bitcast ptr {name} to ptr")
            }
            (&MachineOp::Read(kind), [pointer]) => {
                let align = self.access_alignment(result);
                let load = match kind {
                    ReadKind::Atomic => {
                        format!(
                            "load atomic {result_text}, {pointer} {} monotonic, align {align}",
                            self.scope()
                        )
                    }
                    ReadKind::Constant => {
                        format!("load {result_text}, {pointer}, align {align}{INVARIANT_LOAD}")
                    }
                    ReadKind::Private | ReadKind::Racy => {
                        format!("load {result_text}, {pointer}, align {align}")
                    }
                };
                self.settle(kind, result, load)
            }
            (&MachineOp::Read(kind), [pointer, mask]) => {
                self.masked_read(kind, "load", pointer.to_string(), "p0", mask, result)
            }
            (&MachineOp::Gather(kind), [pointer, offsets, mask @ ..]) => {
                let (pointers, suffix) = self.pointers(pointer, offsets);
                self.masked_read(
                    kind,
                    "gather",
                    pointers,
                    &suffix,
                    &mask_or_all(mask, result),
                    result,
                )
            }
            (MachineOp::Write, [pointer, value]) => {
                format!("store {value}, {pointer}, align {}", self.access_alignment(&value.ty))
            }
            (MachineOp::Write, [pointer, value, mask]) => {
                self.masked_write("store", pointer.to_string(), "p0", mask, value)
            }
            (MachineOp::Scatter, [pointer, offsets, value, mask @ ..]) => {
                let (pointers, suffix) = self.pointers(pointer, offsets);
                self.masked_write(
                    "scatter",
                    pointers,
                    &suffix,
                    &mask_or_all(mask, &value.ty),
                    value,
                )
            }
            (MachineOp::CompareExchange, [pointer, expected, new]) => {
                let align = alignment(result);
                let scope = self.scope();
                let pair = self.temporary(
                    result,
                    format_args!(
                        "cmpxchg {pointer}, {expected}, {new} {scope} monotonic monotonic, align {align}"
                    ),
                );
                format!("extractvalue {{ {result_text}, i1 }} {}, 0", pair.text)
            }
            (&MachineOp::Update(op), [pointer, value]) => {
                let prefix = match result.scalar()?.class() {
                    Class::Float(_) => "f",
                    Class::Bool | Class::Unsigned
                        if matches!(op, BinaryOp::Min | BinaryOp::Max) =>
                    {
                        "u"
                    }
                    Class::Bool | Class::Signed | Class::Unsigned => "",
                };
                format!(
                    "atomicrmw {prefix}{} {pointer}, {value} {} monotonic, align {}",
                    mnemonic(op),
                    self.scope(),
                    alignment(result)
                )
            }
            (MachineOp::GroupMemory(bytes), []) => {
                let name = self.fresh("@shared");
                self.globals.insert(format!(
                    "{name} = internal addrspace(3) global [{bytes} x i8] undef, align 16"
                ));
                format!("addrspacecast ptr addrspace(3) {name} to ptr")
            }
            (MachineOp::Extern(name), _) => self.call(&result_text, name, args),
            (MachineOp::Assembly(text), _) => {
                let output = inst.results.first().map(|_| format!("={}", register_class(result)));
                let inputs = args.iter().map(|arg| register_class(&arg.ty).to_string());
                let mut constraints: Vec<String> = output.into_iter().chain(inputs).collect();
                let is_pure = !args.is_empty() && args.iter().all(|arg| arg.ty != Type::Pointer);
                let (kind, attributes) = if is_pure {
                    ("", "nounwind willreturn memory(none)")
                } else {
                    constraints.push("~{memory}".to_owned());
                    ("sideeffect ", "nounwind convergent")
                };
                let (constraints, args) = (constraints.join(","), self.typed_list(&inst.args));
                format!(
                    r#"call {result_text} asm {kind}"{text}", "{constraints}"({args}) {attributes}"#
                )
            }
            (MachineOp::Return, _) => {
                self.leave(&inst.args);
                let unreachable = self.fresh("after_return");
                self.start_block(&unreachable);
                return None;
            }
            (MachineOp::Cold, _) => return None,
            _ => unreachable!("verified to have the right arguments"),
        })
    }

    /// Who sees an atomic as one. On a GPU, the host does not look while a kernel runs.
    fn scope(&self) -> &'static str {
        if self.is_ptx { r#"syncscope("device")"# } else { "" }
    }

    fn access_alignment(&self, ty: &Type) -> usize {
        alignment(ty) * if self.is_ptx { ty.lanes() as usize } else { 1 }
    }

    /// A load that races gives `undef`, which could pass a bounds check and then index elsewhere.
    fn settle(&mut self, kind: ReadKind, ty: &Type, load: String) -> String {
        // For PTX, LLVM would also take a vector's load apart, and forget that it is invariant.
        let stays_whole = self.is_ptx && ty.lanes() > 1;
        if kind == ReadKind::Racy || stays_whole {
            format!("freeze {}", self.temporary(ty, load))
        } else {
            load
        }
    }

    /// A vector of pointers as an argument, and its type as an intrinsic's name spells it.
    fn pointers(&mut self, base: &Operand, offsets: &Operand) -> (String, String) {
        let pointers =
            self.temporary(&Type::Pointer, format_args!("getelementptr i8, {base}, {offsets}"));
        let lanes = offsets.ty.lanes();
        (format!("<{lanes} x ptr> {}", pointers.text), format!("v{lanes}p0"))
    }

    fn masked_read(
        &mut self,
        kind: ReadKind,
        verb: &str,
        address: String,
        suffix: &str,
        mask: &Operand,
        ty: &Type,
    ) -> String {
        let args = [
            address,
            format!("i32 {}", alignment(ty)),
            mask.to_string(),
            format!("{} zeroinitializer", type_text(ty)),
        ];
        let call = self.call(
            &type_text(ty),
            &format!("llvm.masked.{verb}.{}.{suffix}", type_suffix(ty)),
            &args,
        );
        self.settle(kind, ty, call)
    }

    fn masked_write(
        &mut self,
        verb: &str,
        address: String,
        suffix: &str,
        mask: &Operand,
        value: &Operand,
    ) -> String {
        let args =
            [value.to_string(), address, format!("i32 {}", alignment(&value.ty)), mask.to_string()];
        self.call("void", &format!("llvm.masked.{verb}.{}.{suffix}", type_suffix(&value.ty)), &args)
    }
}

/// The letter by which inline PTX asks for a register of a type.
fn register_class(ty: &Type) -> char {
    match ty.scalar() {
        Some(Scalar::F32) => 'f',
        Some(Scalar::F64) => 'd',
        Some(Scalar::U16 | Scalar::I16) => 'h',
        Some(Scalar::U32 | Scalar::I32) => 'r',
        Some(Scalar::U64 | Scalar::I64) | None => 'l',
        Some(other) => unreachable!("PTX has no register for a {other}"),
    }
}

/// On a CPU, a vector is aligned only as its lanes are.
fn alignment(ty: &Type) -> usize {
    ty.scalar().map_or(8, Scalar::bytes)
}

fn mask_or_all(mask: &[Operand], ty: &Type) -> Operand {
    mask.first()
        .cloned()
        .unwrap_or_else(|| literal(&Type::Vector(Scalar::Bool, ty.lanes()), true.into()))
}

fn vector_literal(lane: &str, numbers: impl Iterator<Item = u32>) -> String {
    let items: Vec<String> = numbers.map(|number| format!("{lane} {number}")).collect();
    format!("<{} x {lane}> <{}>", items.len(), items.join(", "))
}
