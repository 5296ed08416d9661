//! The library functions that LLVM calls where a CPU lacks an instruction.
//!
//! Every Rust program links them, but does not export them, so the JIT is given their addresses.

use crate::Symbol;

macro_rules! helpers {
    ($($name:ident)*) => {
        // Only the addresses are taken, so the signatures do not matter.
        #[allow(clashing_extern_declarations)]
        unsafe extern "C" {
            $(fn $name();)*
        }

        pub fn on_every_system() -> Vec<Symbol> {
            vec![$(Symbol { name: stringify!($name), address: $name as *const () }),*]
        }
    };
}

helpers! {
    memcpy memmove memset
    fmod fmodf fma fmaf floor floorf ceil ceilf trunc truncf round roundf rint rintf
    __divti3 __udivti3 __modti3 __umodti3 __multi3 __muloti4 __ashlti3 __ashrti3 __lshrti3
    __floattisf __floattidf __floatuntisf __floatuntidf
    __fixsfti __fixdfti __fixunssfti __fixunsdfti
}

/// What a frame of a page or more calls on Windows.
#[cfg(any(test, all(windows, target_arch = "x86_64")))]
pub const STACK_PROBE: &str = "__chkstk";

#[cfg(all(windows, target_arch = "x86_64"))]
pub fn helpers() -> Vec<Symbol> {
    unsafe extern "C" {
        // MinGW has the same function under another name.
        #[cfg_attr(not(target_env = "msvc"), link_name = "___chkstk_ms")]
        fn __chkstk();
    }
    let probe = Symbol { name: STACK_PROBE, address: __chkstk as *const () };
    [on_every_system(), vec![probe]].concat()
}

#[cfg(not(all(windows, target_arch = "x86_64")))]
pub use on_every_system as helpers;
