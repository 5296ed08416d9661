// The root of the generated program. It runs the cases from a given position on, and prints what
// became of each: its number, a verdict and a message.

use std::sync::Mutex;

use forall::{Device, Error, ErrorKind};

/// For each call, its result and the state that it left.
type Row = [(i64, i64); 6];

/// A case may have a `len` of its own, so it is told.
const COUNT: usize = 5;
const XS: [i64; COUNT] = [1, 2, 3, 4, 5];

static LOG: Mutex<Vec<u32>> = Mutex::new(Vec::new());

fn ran(function: u32) {
    LOG.lock().unwrap().push(function);
}

/// Without a device, it runs the plain function.
type Driver = fn(Option<&Device>, &mut [Row]) -> Result<String, Error>;

macro_rules! driver {
    ($kernel:ident $(, |$x:ident| $element:expr)?) => {
        pub fn drive(device: Option<&Device>, out: &mut [crate::Row]) -> forall::Result<String> {
            $(let mut $x = crate::XS.map(|$x| $element);)?
            match device {
                None => $kernel(crate::COUNT, &crate::XS, $(&mut $x,)? out),
                Some(device) => $kernel::call(crate::COUNT, &crate::XS, $(&mut $x,)? out).on(device).run()?,
            }
            Ok(String::new() $(+ &format!("{:?}", $x))?)
        }
    };
}

struct Case {
    number: usize,
    drive: Driver,
    is_parallel: bool,
    devices: &'static [&'static str],
}

struct Outcome {
    rows: [Row; COUNT],
    items: String,
    log: Vec<u32>,
}

fn outcome(case: &Case, device: Option<&Device>) -> Result<Outcome, Error> {
    LOG.lock().unwrap().clear();
    let mut rows = [Row::default(); COUNT];
    let items = (case.drive)(device, &mut rows)?;
    let mut log = LOG.lock().unwrap().clone();
    // Iterations may run in any order, so only the number of calls is certain.
    if case.is_parallel {
        log.sort();
    }
    Ok(Outcome { rows, items, log })
}

fn difference(plain: &Outcome, kernel: &Outcome) -> Option<String> {
    for (x, (plain, kernel)) in XS.iter().zip(plain.rows.iter().zip(&kernel.rows)) {
        if let Some(n) = (0..plain.len()).find(|&n| plain[n] != kernel[n]) {
            return Some(format!("for x = {x}, r{n} is {:?}, not {:?}", kernel[n], plain[n]));
        }
    }
    if plain.items != kernel.items {
        return Some(format!("the items are {}, not {}", kernel.items, plain.items));
    }
    (plain.log != kernel.log).then(|| format!("it ran {:?}, not {:?}", kernel.log, plain.log))
}

fn judge(case: &Case) -> (&'static str, String) {
    let plain = std::panic::catch_unwind(|| outcome(case, None).unwrap()).map_err(|payload| {
        let text = payload.downcast_ref::<&str>().map(|text| text.to_string());
        text.or(payload.downcast_ref::<String>().cloned()).unwrap()
    });
    for name in case.devices {
        match (&plain, outcome(case, Some(&Device::open(name).unwrap()))) {
            (Ok(plain), Ok(kernel)) => {
                if let Some(text) = difference(plain, &kernel) {
                    return ("wrong", format!("on {name}, {text}"));
                }
            }
            (Err(message), Ok(_)) => return ("wrong", format!("on {name}, no panic: {message}")),
            // A GPU reports any iteration that fails.
            (Err(message), Err(error))
                if error.panic().is_some_and(|panic| *name == "check-gpu" || panic.message() == message) => {}
            (_, Err(error)) => {
                let is_refusal = matches!(error.kind(), ErrorKind::Unsupported);
                let verdict = if is_refusal { "refused" } else { "error" };
                return (verdict, format!("on {name}, {error}"));
            }
        }
    }
    ("agreed", plain.err().unwrap_or_default())
}

fn main() {
    let first = std::env::args().nth(1).map_or(0, |text| text.parse().unwrap());
    for case in &CASES[first..] {
        let (verdict, message) = judge(case);
        println!("{}\t{verdict}\t{}", case.number, message.replace('\n', " "));
    }
}
