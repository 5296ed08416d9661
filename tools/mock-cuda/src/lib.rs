//! Stands in for NVIDIA's driver where there is no card, under the name `libcuda.so`.
//!
//! It interprets PTX, and is stricter than a card: it stops at an access that is out of bounds or
//! misaligned, and at a barrier that only some threads come to. It shows nothing about speed, nor about
//! what the real assembler makes of the code.
//!
//! | Variable | Sets |
//! |---|---|
//! | `MOCK_CUDA_CARDS` | the number of cards, else 1 |
//! | `MOCK_CUDA_VERSION` | the driver's, else 12090 |
//! | `MOCK_CUDA_CAPABILITY` | the cards', else 90 |
//! | `MOCK_CUDA_BYTES` | their memory, else 4 GiB |
//! | `MOCK_CUDA_KEEP` | a folder that gets a copy of each module, named by its digest |
//! | `MOCK_CUDA_LOG` | a file that gets a line for each `wait`, `memset`, `copy`, `upload`, `download` and `launch` |
//!
//! The line of a launch has the module's digest, the kernel's name, the number of blocks, and `line:count` for each
//! instruction: how often a warp has issued it.

// The functions have the names and the safety rules of the driver API.
#![allow(non_snake_case, clippy::missing_safety_doc)]

mod arithmetic;
mod execute;
mod memory;
mod parse;

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::sync::{LazyLock, Mutex, OnceLock};

use execute::Launch;
use memory::{Global, Use};
use parse::Kernel;

type Status = c_int;
type Handle = *mut c_void;

const SUCCESS: Status = 0;
const INVALID_VALUE: Status = 1;
const OUT_OF_MEMORY: Status = 2;
const NO_DEVICE: Status = 100;
const INVALID_DEVICE: Status = 101;
const INVALID_CONTEXT: Status = 201;
const INVALID_PTX: Status = 218;
const NOT_FOUND: Status = 500;
const ILLEGAL_ADDRESS: Status = 700;

static GLOBAL: Mutex<Global> = Mutex::new(Global::EMPTY);
/// A failed launch spoils every later call, as on a card.
static FAILURE: OnceLock<Status> = OnceLock::new();
static LOG: LazyLock<Option<File>> = LazyLock::new(|| {
    let path = std::env::var_os("MOCK_CUDA_LOG")?;
    Some(File::options().create(true).append(true).open(path).expect("the log can be written"))
});

thread_local! {
    static CONTEXTS: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
}

fn setting(name: &str, default: usize) -> usize {
    std::env::var(format!("MOCK_CUDA_{name}"))
        .map_or(default, |text| text.parse().expect("a number"))
}

fn complain(status: Status, problem: impl std::fmt::Display) -> Status {
    eprintln!("mock-cuda: {problem}");
    status
}

fn log(line: &str) {
    if let Some(mut file) = LOG.as_ref() {
        writeln!(file, "{line}").expect("the log can be written");
    }
}

/// Runs a call that needs a current context.
fn in_context(work: impl FnOnce(&mut Global) -> Result<(), Status>) -> Status {
    if CONTEXTS.with_borrow(Vec::is_empty) {
        return complain(INVALID_CONTEXT, "this thread has no current context");
    }
    let mut global = GLOBAL.lock().expect("a panic here ends the process");
    global.launch += 1;
    FAILURE.get().copied().or_else(|| work(&mut global).err()).unwrap_or(SUCCESS)
}

fn reach(global: &mut Global, address: u64, len: usize) -> Result<&mut [u8], Status> {
    global.bytes(address, len, Use::Read).map_err(|problem| complain(INVALID_VALUE, problem))
}

macro_rules! api {
    ($(fn $name:ident($($param:ident: $ty:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        pub unsafe extern "C" fn $name($($param: $ty),*) -> Status {
            // SAFETY: the caller keeps the driver API's rules.
            unsafe { $body }
        }
    )*};
}

/// Writes the result of a call that cannot fail.
unsafe fn answer<T>(place: *mut T, value: T) -> Status {
    // SAFETY: the caller has given a place for it.
    unsafe { place.write(value) };
    SUCCESS
}

fn attribute(number: c_int) -> Option<usize> {
    let capability = setting("CAPABILITY", 90);
    // Multiprocessors, the threads of each, and the two parts of the capability.
    [(16, 2), (39, 1024), (75, capability / 10), (76, capability % 10)]
        .into_iter()
        .find(|each| each.0 == number)
        .map(|each| each.1)
}

fn load(ptx: &str, global: &mut Global) -> Result<Vec<Kernel>, String> {
    let mut hasher = DefaultHasher::new();
    ptx.hash(&mut hasher);
    let module = hasher.finish();
    if let Some(folder) = std::env::var_os("MOCK_CUDA_KEEP") {
        let path = std::path::Path::new(&folder).join(format!("{module:016x}.ptx"));
        std::fs::write(path, ptx).map_err(|error| error.to_string())?;
    }
    let target = ptx
        .split_once(".target sm_")
        .and_then(|(_, rest)| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok());
    if target.is_none_or(|target: usize| target > setting("CAPABILITY", 90)) {
        return Err("the module is for a later architecture".to_owned());
    }
    let mut kernels = parse::parse(ptx, global)?;
    kernels.iter_mut().for_each(|kernel| kernel.module = module);
    Ok(kernels)
}

api! {
    fn cuInit(_flags: c_uint) { if setting("CARDS", 1) == 0 { NO_DEVICE } else { SUCCESS } }
    fn cuDriverGetVersion(version: *mut c_int) { answer(version, setting("VERSION", 12090) as c_int) }
    fn cuDeviceGetCount(count: *mut c_int) { answer(count, setting("CARDS", 1) as c_int) }
    fn cuDeviceGet(card: *mut c_int, number: c_int) {
        if (number as usize) < setting("CARDS", 1) { answer(card, number) } else { INVALID_DEVICE }
    }
    fn cuDeviceGetName(name: *mut c_char, _room: c_int, _card: c_int) { answer(name.cast(), *b"mock card\0") }
    fn cuDeviceGetAttribute(value: *mut c_int, number: c_int, _card: c_int) {
        attribute(number).map_or(INVALID_VALUE, |found| answer(value, found as c_int))
    }
    fn cuDeviceTotalMem_v2(bytes: *mut usize, _card: c_int) { answer(bytes, setting("BYTES", 4 << 30)) }
    fn cuGetErrorString(_status: Status, text: *mut *const c_char) { answer(text, c"the mock driver refuses".as_ptr()) }

    fn cuDevicePrimaryCtxRetain(context: *mut Handle, card: c_int) {
        answer(context, std::ptr::without_provenance_mut(1 + card as usize))
    }
    fn cuCtxPushCurrent_v2(context: Handle) {
        CONTEXTS.with_borrow_mut(|stack| stack.push(context));
        SUCCESS
    }
    fn cuCtxPopCurrent_v2(context: *mut Handle) {
        CONTEXTS.with_borrow_mut(Vec::pop).map_or(INVALID_CONTEXT, |popped| answer(context, popped))
    }
    fn cuStreamCreate(stream: *mut Handle, _flags: c_uint) {
        stream.write(std::ptr::dangling_mut());
        in_context(|_| Ok(()))
    }
    fn cuStreamSynchronize(_stream: Handle) {
        log("wait");
        in_context(|_| Ok(()))
    }

    fn cuMemAlloc_v2(address: *mut u64, len: usize) {
        in_context(|global| match len {
            0 => Err(INVALID_VALUE),
            _ if len > setting("BYTES", 4 << 30) - global.used_bytes() => Err(OUT_OF_MEMORY),
            _ => {
                address.write(global.allocate(len));
                Ok(())
            }
        })
    }
    fn cuMemFree_v2(address: u64) { in_context(|global| global.free(address).then_some(()).ok_or(INVALID_VALUE)) }
    fn cuMemsetD8Async(address: u64, byte: u8, len: usize, _stream: Handle) {
        log("memset");
        in_context(|global| reach(global, address, len).map(|bytes| bytes.fill(byte)))
    }
    fn cuMemcpyHtoDAsync_v2(to: u64, from: *const u8, len: usize, _stream: Handle) {
        log("upload");
        in_context(|global| reach(global, to, len).map(|bytes| from.copy_to(bytes.as_mut_ptr(), len)))
    }
    fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, len: usize, _stream: Handle) {
        log("download");
        in_context(|global| reach(global, from, len).map(|bytes| to.copy_from(bytes.as_ptr(), len)))
    }
    fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, len: usize, _stream: Handle) {
        log("copy");
        in_context(|global| {
            let bytes = reach(global, from, len)?.to_vec();
            reach(global, to, len).map(|place| place.copy_from_slice(&bytes))
        })
    }

    fn cuModuleLoadDataEx(module: *mut *const Vec<Kernel>, ptx: *const c_char, _count: c_uint, _options: Handle, _values: Handle) {
        in_context(|global| {
            let kernels = load(&CStr::from_ptr(ptx).to_string_lossy(), global).map_err(|problem| complain(INVALID_PTX, problem))?;
            module.write(Box::leak(Box::new(kernels)));
            Ok(())
        })
    }
    fn cuModuleGetFunction(function: *mut *const Kernel, module: *const Vec<Kernel>, name: *const c_char) {
        let found = (*module).iter().find(|kernel| kernel.name.as_bytes() == CStr::from_ptr(name).to_bytes());
        found.map_or(NOT_FOUND, |kernel| answer(function, kernel))
    }
    fn cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks: *mut c_int, _function: Handle, threads: c_int, _shared: usize) {
        blocks.write((1024 / threads).min(16));
        in_context(|_| Ok(()))
    }
    fn cuLaunchKernel(
        function: *const Kernel, x: c_uint, y: c_uint, z: c_uint, threads: c_uint, rows: c_uint, planes: c_uint,
        _shared: c_uint, _stream: Handle, arguments: *const *const u8, _extra: Handle
    ) {
        let kernel = &*function;
        let fits = (1..1 << 31).contains(&x) && [y, z].iter().all(|each| (1..1 << 16).contains(each))
            && (1..=1024).contains(&threads) && [rows, planes] == [1; 2]
            && kernel.required_threads.is_none_or(|required| required == threads)
            && kernel.shared_bytes <= 48 << 10 && kernel.param_bytes.iter().sum::<usize>() <= 4096;
        if !fits {
            return complain(INVALID_VALUE, "a launch is beyond a limit");
        }
        let mut params = vec![0; 8 * kernel.param_bytes.len()];
        for (k, &len) in kernel.param_bytes.iter().enumerate() {
            (*arguments.add(k)).copy_to(params[8 * k..].as_mut_ptr(), len);
        }
        in_context(|global| {
            let shared = vec![0; kernel.shared_bytes];
            let issues = LOG.as_ref().map(|_| vec![0; kernel.code.len()]);
            let mut launch = Launch { kernel, global, params, shared, blocks: [x, y, z], threads, issues };
            if let Err(problem) = launch.run() {
                FAILURE.get_or_init(|| complain(ILLEGAL_ADDRESS, problem));
            }
            if let Some(issues) = launch.issues {
                let counts: String = kernel.code.iter().zip(issues).map(|(each, count)| format!(" {}:{count}", each.line)).collect();
                log(&format!("launch {:016x} {} {}{counts}", kernel.module, kernel.name, x * y * z));
            }
            Ok(())
        })
    }
}
