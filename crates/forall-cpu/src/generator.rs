//! Chooses what turns machine-level IR into code: LLVM, or on a machine without one, Cranelift.

use std::fmt;

use forall_ir::{Fault, Verified};
use forall_llvm::{Effort, Llvm, Symbol};

use crate::Isa;

#[derive(Clone, Copy)]
pub enum Generator {
    Llvm(&'static Llvm),
    /// Its vectors have 128 bits.
    #[cfg(feature = "cranelift")]
    Cranelift,
}

/// It is unmapped when it is dropped.
pub enum Code {
    Llvm(forall_llvm::Code),
    #[cfg(feature = "cranelift")]
    Cranelift(Box<forall_cranelift::Code>),
}

impl Generator {
    /// The one that gets nearest to `isa`.
    pub fn for_isa(isa: Isa) -> Result<Self, Fault> {
        #[cfg(feature = "cranelift")]
        if isa.is_for_cranelift {
            return Ok(Self::Cranelift);
        } else if let Some(absence) = Llvm::absence() {
            crate::no_llvm::warn(absence);
            return Ok(Self::Cranelift);
        }
        let _ = isa;
        Llvm::get().map(Self::Llvm)
    }

    pub fn llvm(self) -> Option<&'static Llvm> {
        match self {
            Self::Llvm(llvm) => Some(llvm),
            #[cfg(feature = "cranelift")]
            Self::Cranelift => None,
        }
    }

    /// What it can make of `isa`.
    pub fn isa(self, isa: Isa) -> Isa {
        if matches!(self, Self::Llvm(_)) || isa.is_for_cranelift { isa } else { Isa::fallback() }
    }

    /// `symbols` has each `Extern` that `function` calls.
    pub fn load(
        self,
        function: Verified,
        effort: Effort,
        symbols: &[Symbol],
    ) -> Result<Code, Fault> {
        match self {
            Self::Llvm(llvm) => llvm.load(function, effort, symbols).map(Code::Llvm),
            #[cfg(feature = "cranelift")]
            Self::Cranelift => {
                let resolve = |name: &str| {
                    symbols.iter().find(|symbol| symbol.name == name).expect("a known name").address
                };
                Ok(Code::Cranelift(Box::new(forall_cranelift::load(function, &resolve)?)))
            }
        }
    }
}

impl Code {
    /// `None` if it cannot be loaded again.
    pub fn object(&self) -> Option<&[u8]> {
        match self {
            Self::Llvm(code) => Some(code.object()),
            #[cfg(feature = "cranelift")]
            Self::Cranelift(_) => None,
        }
    }

    #[inline]
    pub fn address(&self) -> *const () {
        match self {
            Self::Llvm(code) => code.address(),
            #[cfg(feature = "cranelift")]
            Self::Cranelift(code) => code.address(),
        }
    }
}

impl fmt::Display for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Llvm(llvm) => llvm.fmt(f),
            #[cfg(feature = "cranelift")]
            Self::Cranelift => f.write_str("Cranelift, for want of LLVM"),
        }
    }
}
