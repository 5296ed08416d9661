//! Runs the blocks of a grid one after the other, and the threads of a block in turns.

use crate::arithmetic::flushed;
use crate::memory::{Global, Space, Use, part};
use crate::parse::{Access, Action, Kernel};

const WARP: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    /// At the instruction before `next`.
    Waiting,
    Done,
}

struct Thread {
    state: State,
    next: usize,
    carry: bool,
    /// Empty unless it is under way.
    cells: Vec<u64>,
    local: Vec<u8>,
    /// How often it has come to each instruction. Empty unless that is wanted.
    visits: Vec<u32>,
}

pub struct Launch<'a> {
    pub kernel: &'a Kernel,
    pub global: &'a mut Global,
    pub params: Vec<u8>,
    pub shared: Vec<u8>,
    pub blocks: [u32; 3],
    pub threads: u32,
    /// If they are wanted: how often a warp has issued each instruction, which is taken to be as often as
    /// its busiest thread has.
    pub issues: Option<Vec<u64>>,
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn put(bytes: &mut [u8], number: u64) {
    bytes.copy_from_slice(&number.to_le_bytes()[..bytes.len()]);
}

impl Launch<'_> {
    pub fn run(&mut self) -> Result<(), String> {
        let mut spare_cells = Vec::new();
        let [wide, high, deep] = self.blocks;
        (0..wide * high * deep).try_for_each(|k| {
            self.run_block([k % wide, k / wide % high, k / wide / high], &mut spare_cells)
        })
    }

    fn run_block(
        &mut self,
        block: [u32; 3],
        spare_cells: &mut Vec<Vec<u64>>,
    ) -> Result<(), String> {
        self.shared.fill(0xa5);
        let fresh = |_| Thread {
            state: State::Running,
            next: 0,
            carry: false,
            cells: Vec::new(),
            local: Vec::new(),
            visits: vec![0; self.issues.as_ref().map_or(0, Vec::len)],
        };
        let mut threads: Vec<Thread> = (0..self.threads).map(fresh).collect();
        while threads.iter().any(|thread| thread.state != State::Done) {
            for (k, thread) in (0..).zip(&mut threads).filter(|each| each.1.state == State::Running)
            {
                if thread.cells.is_empty() {
                    thread.cells = spare_cells.pop().unwrap_or_else(|| self.kernel.cells.clone());
                    thread.cells[..6].copy_from_slice(
                        &[k, self.threads, self.blocks[0], block[0], block[1], block[2]]
                            .map(u64::from),
                    );
                    thread.local = vec![0xa5; self.kernel.local_bytes];
                }
                // Turns of different lengths end in the middle of an atomic update's loop now and then.
                for _ in 0..200 + 7 * k {
                    self.step(thread).map_err(|problem| {
                        format!(
                            "thread {k} of block {block:?}, at `{}`: {problem}",
                            self.kernel.code[thread.next - 1].text
                        )
                    })?;
                    if thread.state != State::Running {
                        break;
                    }
                }
                if thread.state == State::Done {
                    spare_cells.push(std::mem::take(&mut thread.cells));
                }
            }
            self.release(&mut threads)?;
        }
        for (k, issues) in self.issues.iter_mut().flatten().enumerate() {
            let most = |warp: &[Thread]| warp.iter().map(|thread| thread.visits[k]).max();
            *issues += threads.chunks(WARP).filter_map(most).map(u64::from).sum::<u64>();
        }
        Ok(())
    }

    /// Lets those go on who have all come to the same barrier or shuffle.
    fn release(&self, threads: &mut [Thread]) -> Result<(), String> {
        let meeting = |threads: &[Thread]| {
            let are_together = threads
                .iter()
                .all(|each| each.state == State::Waiting && each.next == threads[0].next);
            are_together.then(|| &self.kernel.code[threads[0].next - 1].action)
        };
        if let Some(Action::Barrier) = meeting(threads) {
            threads.iter_mut().for_each(|thread| thread.state = State::Running);
        }
        for warp in threads.chunks_mut(WARP) {
            self.converge(warp);
        }
        for warp in threads.chunks_exact_mut(WARP) {
            if let Some(&Action::VoteAll { to, from }) = meeting(warp) {
                let all = warp.iter().fold(1, |all, thread| all & thread.cells[from]);
                warp.iter_mut()
                    .for_each(|each| (each.cells[to], each.state) = (all, State::Running));
            }
            if let Some(&Action::Shuffle { to, from, operand, lane }) = meeting(warp) {
                let words: Vec<u64> = warp.iter().map(|thread| thread.cells[from]).collect();
                for (own, thread) in warp.iter_mut().enumerate() {
                    thread.cells[to] = words[lane(own, thread.cells[operand] as usize % WARP)];
                    thread.state = State::Running;
                }
            }
        }
        let any_is = |state| threads.iter().any(|thread| thread.state == state);
        if any_is(State::Waiting) && !any_is(State::Running) {
            return Err("only some threads come to a barrier or a shuffle".to_owned());
        }
        Ok(())
    }

    /// Once no thread of a warp can go on, those at one `activemask` count as having come there together.
    fn converge(&self, warp: &mut [Thread]) {
        if warp.iter().any(|thread| thread.state == State::Running) {
            return;
        }
        let asks = |thread: &Thread| match self.kernel.code[thread.next - 1].action {
            Action::Converged(to) if thread.state == State::Waiting => Some((thread.next, to)),
            _ => None,
        };
        if let Some(first @ (_, to)) = warp.iter().find_map(asks) {
            let lanes = (0..).zip(&*warp).filter(|each| asks(each.1) == Some(first));
            let mask: u64 = lanes.map(|(lane, _): (u32, _)| 1 << lane).sum();
            for thread in warp.iter_mut().filter(|thread| asks(thread) == Some(first)) {
                (thread.cells[to], thread.state) = (mask, State::Running);
            }
        }
    }

    fn place<'m>(
        &'m mut self,
        local: &'m mut [u8],
        cells: &[u64],
        access: &Access,
        count: usize,
        usage: Use,
    ) -> Result<(Space, &'m mut [u8]), String> {
        let (address, len) =
            (cells[access.base].wrapping_add(access.offset), count * access.ty.bytes());
        let (space, address) =
            access.space.map_or_else(|| Space::of(address), |space| (space, address));
        if !address.is_multiple_of(len as u64) {
            return Err("a misaligned address".to_owned());
        }
        // Compilers keep these addresses in registers of 32 bits too.
        let short = address & u64::from(u32::MAX);
        let bytes = match space {
            Space::Global => self.global.bytes(address, len, usage),
            Space::Shared => part(&mut self.shared, short, len),
            Space::Local => part(local, short, len),
            Space::Param => part(&mut self.params, short, len),
        };
        Ok((space, bytes?))
    }

    fn step(&mut self, thread: &mut Thread) -> Result<(), String> {
        let (kernel, cells, local) = (self.kernel, &mut thread.cells, &mut thread.local);
        let instruction = &kernel.code[thread.next];
        if let Some(visits) = thread.visits.get_mut(thread.next) {
            *visits += 1;
        }
        thread.next += 1;
        if instruction.guard.is_some_and(|(cell, wanted)| (cells[cell] & 1 == 1) != wanted) {
            return Ok(());
        }
        match &instruction.action {
            Action::Compute { to, from, formula } => {
                cells[*to] = formula(from.map(|cell| cells[cell]))
            }
            &Action::Carrying { to, from, ty, subtracts, takes, gives } => {
                let [a, b] = from.map(|cell| i128::from(ty.unsigned(cells[cell])));
                let b = b + i128::from(takes && thread.carry);
                let result = if subtracts { a - b } else { a + b };
                thread.carry = if gives { result >> ty.bits != 0 } else { thread.carry };
                cells[to] = result as u64;
            }
            Action::Pack { to, parts, bits } => {
                let each = bits / parts.len() as u32;
                cells[*to] = parts
                    .iter()
                    .rev()
                    .fold(0, |whole, &part| whole << each | cells[part] & ((1 << each) - 1));
            }
            Action::Unpack { parts, from, bits } => {
                let (whole, each) = (cells[*from], *bits as usize / parts.len());
                parts.iter().enumerate().for_each(|(k, &part)| cells[part] = whole >> (k * each));
            }
            Action::Load { access, to, is_read_only } => {
                let usage = if *is_read_only { Use::CachedRead } else { Use::Read };
                let (_, bytes) = self.place(local, cells, access, to.len(), usage)?;
                for (&cell, bytes) in to.iter().zip(bytes.chunks(access.ty.bytes())) {
                    cells[cell] = access.ty.integer(number(bytes)) as u64;
                }
            }
            Action::Store { access, from } => {
                let (_, bytes) = self.place(local, cells, access, from.len(), Use::Write)?;
                from.iter()
                    .zip(bytes.chunks_mut(access.ty.bytes()))
                    .for_each(|(&cell, bytes)| put(bytes, cells[cell]));
            }
            Action::Atomic { access, to, from, formula, flushes } => {
                let (space, bytes) = self.place(local, cells, access, 1, Use::Write)?;
                let seen = match space {
                    Space::Global if *flushes => flushed,
                    Space::Global | Space::Shared => std::convert::identity,
                    _ => return Err("no atomic reaches this space".to_owned()),
                };
                let old = number(bytes);
                put(bytes, seen(formula([old, cells[from[0]], cells[from[1]], 0].map(seen))));
                cells[*to] = old;
            }
            Action::Branch(label) => thread.next = kernel.targets[label],
            Action::BranchAmong(index, labels) => {
                thread.next = kernel.targets[&labels[cells[*index] as u32 as usize]]
            }
            Action::Shuffle { .. }
            | Action::Converged(_)
            | Action::VoteAll { .. }
            | Action::Barrier => thread.state = State::Waiting,
            Action::Call => return Err("the mock runs no calls".to_owned()),
            Action::Return => thread.state = State::Done,
        }
        Ok(())
    }
}
