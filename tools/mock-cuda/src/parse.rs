//! Reads PTX. Registers, constants and the addresses of variables all become numbered cells.

use std::collections::HashMap;

use crate::arithmetic::{Formula, Ty, formula};
use crate::memory::{Global, Space, Use};

pub type Cell = usize;

/// These come first, in this order.
const SPECIAL: [&str; 6] = ["%tid.x", "%ntid.x", "%nctaid.x", "%ctaid.x", "%ctaid.y", "%ctaid.z"];

#[derive(Default)]
pub struct Kernel {
    pub name: String,
    /// The digest of its module's text.
    pub module: u64,
    pub code: Vec<Instruction>,
    /// What the cells hold at first.
    pub cells: Vec<u64>,
    /// Each lies in 8 bytes of the parameter space.
    pub param_bytes: Vec<usize>,
    pub shared_bytes: usize,
    pub local_bytes: usize,
    pub required_threads: Option<u32>,
    /// Of the instruction behind each label, by the label's cell.
    pub targets: HashMap<Cell, usize>,
    names: HashMap<String, Cell>,
    branch_lists: HashMap<String, Vec<Cell>>,
}

pub struct Instruction {
    pub text: String,
    /// In the module, counted from 1.
    pub line: usize,
    /// A predicate, and the value that it must have.
    pub guard: Option<(Cell, bool)>,
    pub action: Action,
}

pub struct Access {
    pub space: Option<Space>,
    pub ty: Ty,
    pub base: Cell,
    pub offset: u64,
}

pub enum Action {
    Compute {
        to: Cell,
        from: [Cell; 4],
        formula: Formula,
    },
    /// `add.cc`, `subc` and their like.
    Carrying {
        to: Cell,
        from: [Cell; 2],
        ty: Ty,
        subtracts: bool,
        takes: bool,
        gives: bool,
    },
    Pack {
        to: Cell,
        parts: Vec<Cell>,
        bits: u32,
    },
    Unpack {
        parts: Vec<Cell>,
        from: Cell,
        bits: u32,
    },
    Load {
        access: Access,
        to: Vec<Cell>,
        is_read_only: bool,
    },
    Store {
        access: Access,
        from: Vec<Cell>,
    },
    /// The formula takes the old value and the operands.
    Atomic {
        access: Access,
        to: Cell,
        from: [Cell; 2],
        formula: Formula,
        flushes: bool,
    },
    Branch(Cell),
    BranchAmong(Cell, Vec<Cell>),
    /// The lane to read is the formula of the own lane and `operand`.
    Shuffle {
        to: Cell,
        from: Cell,
        operand: Cell,
        lane: fn(usize, usize) -> usize,
    },
    /// `activemask`.
    Converged(Cell),
    /// `vote.sync.all` of a whole warp.
    VoteAll {
        to: Cell,
        from: Cell,
    },
    Barrier,
    Return,
    /// nvcc calls functions for rare cases, such as huge angles. To get there is an error.
    Call,
}

pub fn parse(ptx: &str, global: &mut Global) -> Result<Vec<Kernel>, String> {
    let lines: Vec<&str> =
        ptx.lines().map(|line| line.split("//").next().unwrap_or(line)).collect();
    let text = lines.join("\n");
    let mut parts = text.split(".entry");
    let header = parts.next().unwrap_or_default();
    let tables =
        header.split(';').filter_map(|statement| table(statement, global)).collect::<Vec<_>>();
    let breaks: Vec<usize> =
        text.match_indices('\n').map(|found| found.1.as_ptr().addr()).collect();
    let line_of = |part: &str| 1 + breaks.partition_point(|&at| at < part.as_ptr().addr());
    let bodies = parts.map(|entry| entry.split("\n.func").next().unwrap_or(entry));
    bodies.map(|entry| Kernel::parse(header, &tables, entry, &line_of)).collect()
}

/// Places a constant array of bytes, and gives its name and address.
fn table<'t>(statement: &'t str, global: &mut Global) -> Option<(&'t str, u64)> {
    let (name, rest) = statement.split_once(".global")?.1.split_once(".b8 ")?.1.split_once('[')?;
    let (len, items) = rest.split_once(']')?;
    let address = global.allocate(len.parse().ok()?);
    let mut items = items.split(|c: char| !c.is_ascii_digit()).filter_map(|item| item.parse().ok());
    global
        .bytes(address, len.parse().ok()?, Use::Read)
        .ok()?
        .fill_with(|| items.next().unwrap_or(0));
    Some((name, address))
}

/// Splits at the commas that stand outside braces.
fn operands(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let is_separator = |c: char| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == ',' && depth == 0
    };
    text.split(is_separator).map(str::trim).filter(|each| !each.is_empty()).collect()
}

fn literal(text: &str) -> Option<u64> {
    let text = text.trim_end_matches('U');
    match text.split_at_checked(2) {
        Some(("0f" | "0F" | "0d" | "0D" | "0x", digits)) => u64::from_str_radix(digits, 16).ok(),
        _ => text.parse::<i128>().ok().map(|number| number as u64),
    }
}

impl Kernel {
    fn parse(
        header: &str,
        tables: &[(&str, u64)],
        entry: &str,
        line_of: &dyn Fn(&str) -> usize,
    ) -> Result<Self, String> {
        let split = || {
            let (name, rest) = entry.split_once('(')?;
            let (params, rest) = rest.split_once(')')?;
            Some((name, params, rest.split_once('{')?))
        };
        let (name, params, (directives, body)) = split().ok_or("a malformed entry")?;
        let mut kernel = Self { name: name.trim().to_owned(), ..Self::default() };
        SPECIAL.into_iter().for_each(|name| _ = kernel.cell(name));
        tables.iter().for_each(|&(name, address)| kernel.define(name, address as usize));
        for param in operands(params) {
            let ty = param.split(['.', ' ']).find_map(Ty::parse).ok_or(param)?;
            kernel.define(param.rsplit(' ').next().unwrap_or(param), 8 * kernel.param_bytes.len());
            kernel.param_bytes.push(ty.bytes());
        }
        kernel.required_threads = directives
            .split_once(".reqntid")
            .and_then(|(_, sizes)| sizes.split([',', '\n']).next()?.trim().parse().ok());
        let declarations = header.split([';', '\n']).filter(|line| line.contains(".shared"));
        for statement in declarations.chain(body.split(';')) {
            kernel
                .statement(statement)
                .ok_or_else(|| format!("cannot run `{}`", statement.trim()))?;
            if let Some(new) = kernel.code.last_mut().filter(|last| last.line == 0) {
                new.line = line_of(&statement[statement.len()..]);
            }
        }
        Ok(kernel)
    }

    fn cell(&mut self, name: &str) -> Cell {
        *self.names.entry(name.to_owned()).or_insert_with(|| {
            self.cells.push(literal(name).unwrap_or(0xa5a5_a5a5_a5a5_a5a5));
            self.cells.len() - 1
        })
    }

    fn list(&mut self, text: &str) -> Vec<Cell> {
        operands(text.trim_matches(['{', '}'])).into_iter().map(|name| self.cell(name)).collect()
    }

    fn padded<const N: usize>(&mut self, names: &[&str]) -> [Cell; N] {
        std::array::from_fn(|k| self.cell(names.get(k).unwrap_or(&"0")))
    }

    fn define(&mut self, name: &str, address: usize) {
        let cell = self.cell(name);
        self.cells[cell] = address as u64;
    }

    fn statement(&mut self, text: &str) -> Option<()> {
        let text = text.trim_start_matches(|c: char| c.is_whitespace() || "{}".contains(c));
        let (first, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        if let Some(label) = first.strip_suffix(':') {
            if let Some(list) = rest.trim().strip_prefix(".branchtargets") {
                let list = self.list(list);
                self.branch_lists.insert(label.to_owned(), list);
                return Some(());
            }
            let cell = self.cell(label);
            self.targets.insert(cell, self.code.len());
            return self.statement(rest);
        }
        match first {
            "" | ".reg" | ".pragma" | ".param" | ".visible" => {}
            ".shared" | ".local" => {
                let (name, len) = rest
                    .split_whitespace()
                    .last()?
                    .split_once('[')
                    .unwrap_or((rest.split_whitespace().last()?, "1]"));
                let bytes = rest.split(['.', ' ']).find_map(Ty::parse)?.bytes()
                    * len.trim_end_matches(']').parse::<usize>().ok()?;
                let end =
                    if first == ".shared" { &mut self.shared_bytes } else { &mut self.local_bytes };
                let start = end.next_multiple_of(16);
                *end = start + bytes;
                self.define(name, start);
            }
            _ => {
                let guard = first
                    .strip_prefix('@')
                    .map(|name| (self.cell(name.trim_start_matches('!')), !name.starts_with('!')));
                let unguarded = if guard.is_some() { rest.trim() } else { text };
                let (opcode, rest) =
                    unguarded.split_once(char::is_whitespace).unwrap_or((unguarded, ""));
                let action =
                    self.action(&opcode.split('.').collect::<Vec<_>>(), &operands(rest))?;
                self.code.push(Instruction { text: text.to_owned(), line: 0, guard, action });
            }
        }
        Some(())
    }

    fn access(&mut self, words: &[&str], address: &str) -> Option<Access> {
        let address = address.trim_matches(['[', ']']);
        let (base, offset) = address.split_once('+').unwrap_or((address, "0"));
        Some(Access {
            space: words.iter().find_map(|word| Space::parse(word)),
            ty: Ty::parse(words.last()?)?,
            base: self.cell(base),
            offset: literal(offset)?,
        })
    }

    fn action(&mut self, words: &[&str], args: &[&str]) -> Option<Action> {
        let ty = words.last().and_then(|word| Ty::parse(word));
        Some(match (words[0], args) {
            ("ret" | "exit", []) => Action::Return,
            ("bar" | "barrier", ["0"]) => Action::Barrier,
            ("call", _) => Action::Call,
            ("activemask", [to]) => Action::Converged(self.cell(to)),
            ("vote", [to, from, "-1"]) if words[2] == "all" => {
                Action::VoteAll { to: self.cell(to), from: self.cell(from) }
            }
            ("bra", [label]) => Action::Branch(self.cell(label)),
            ("brx", [index, list]) => {
                Action::BranchAmong(self.cell(index), self.branch_lists.get(*list)?.clone())
            }
            ("shfl", [to, from, operand, _, _]) => Action::Shuffle {
                to: self.cell(to.split('|').next()?),
                from: self.cell(from),
                operand: self.cell(operand),
                lane: match words[2] {
                    "bfly" => |own, mask| own ^ mask,
                    "idx" => |_, lane| lane,
                    "down" => |own, by| if own + by < 32 { own + by } else { own },
                    _ => return None,
                },
            },
            ("ld", [to, address]) => Action::Load {
                access: self.access(words, address)?,
                to: self.list(to),
                is_read_only: words.contains(&"nc"),
            },
            ("st", [address, from]) => {
                Action::Store { access: self.access(words, address)?, from: self.list(from) }
            }
            ("atom", [to, address, from @ ..]) => {
                let op = words.iter().find(|word| {
                    ["add", "min", "max", "and", "or", "xor", "cas", "exch"].contains(word)
                })?;
                Action::Atomic {
                    access: self.access(words, address)?,
                    to: self.cell(to),
                    from: self.padded(from),
                    formula: formula(&[op, words.last()?])?,
                    flushes: words.last() == Some(&"f32"),
                }
            }
            ("mov", [to, parts]) if parts.starts_with('{') => {
                Action::Pack { to: self.cell(to), parts: self.list(parts), bits: ty?.bits }
            }
            ("mov", [parts, from]) if parts.starts_with('{') => {
                Action::Unpack { parts: self.list(parts), from: self.cell(from), bits: ty?.bits }
            }
            (name @ ("add" | "sub" | "addc" | "subc"), [to, from @ ..])
                if name.ends_with('c') || words.contains(&"cc") =>
            {
                Action::Carrying {
                    to: self.cell(to),
                    from: self.padded(from),
                    ty: ty?,
                    subtracts: name.starts_with("sub"),
                    takes: name.ends_with('c'),
                    gives: words.contains(&"cc"),
                }
            }
            (_, [to, from @ ..]) if !args.iter().any(|arg| arg.contains(['|', '!', '{', '+'])) => {
                Action::Compute {
                    to: self.cell(to),
                    from: self.padded(from),
                    formula: formula(words)?,
                }
            }
            _ => return None,
        })
    }
}
