//! Runs the kernel of a GPU plan: the groups in a shuffled order, and in each the threads, shuffled
//! again between any two barriers. It reports races, and barriers that only some threads come to.
//!
//! A thread that keeps asking whether another has failed may never end unless that one runs. So it
//! steps aside, for the rest of its group and then for the other groups.

use std::collections::VecDeque;
use std::rc::Rc;

use fastrand::Rng;
use forall_ir::analysis::InstId;
use forall_ir::{
    BinaryOp, CompareOp, Constant, Fault, FaultKind, GpuId, GpuOp, Inst, Mode, Op, Region, Scalar,
    eval,
};
use rustc_hash::FxHashSet;

use super::Interpreter;
use super::machine::{Datum, Machine, Step, internal};
use super::races::Bookmark;
use super::view::View;
use crate::Frame;

/// How often a thread asks before it steps aside.
const PEEKS_IN_A_TURN: u32 = 4;

#[derive(Clone, Copy, Default)]
pub struct Grid {
    pub groups: u32,
    pub group_size: u32,
    pub subgroup_size: u32,
}

#[derive(Default)]
pub struct ThreadState {
    grid: Grid,
    group: u32,
    number: u32,
    /// Whether the error that is on its way is a `Leave`.
    is_leaving: bool,
}

/// A region that a thread is in, and the number of its next instruction.
struct Position<'f> {
    owner: Option<&'f Inst>,
    region: &'f Region,
    next: usize,
}

struct Thread<'f> {
    data: Vec<Datum<'f>>,
    stack: Vec<Position<'f>>,
}

struct Group<'f> {
    number: u32,
    threads: Vec<Thread<'f>>,
    /// The threads that are on their way to the next meeting, with a bookmark if they have set out.
    unfinished: Vec<(u32, Option<Bookmark>)>,
    /// Where the others are.
    meetings: Vec<Option<&'f Inst>>,
}

enum Pause<'f> {
    /// `None` if the thread has ended.
    Meeting(Option<&'f Inst>),
    StepsAside,
}

/// The instructions in which a thread may pause.
type Pausing = FxHashSet<InstId>;

/// # Safety
/// As `Executable::run`.
pub unsafe fn simulate(
    kernel: &Interpreter,
    frame: &mut Frame,
    grid: Grid,
    rng: &mut Rng,
) -> Result<(), Fault> {
    // SAFETY: the same contract.
    let mut machine = unsafe { Machine::new(kernel, frame, None) };
    let arguments = machine.data.clone();
    let mut pausing = Pausing::default();
    let mut waiting = VecDeque::new();
    find_pauses(&machine.function.body, &mut pausing);
    let mut fresh = shuffled(grid.groups, rng).into_iter();
    machine.thread.grid = grid;
    loop {
        let group = match fresh.next() {
            Some(number) => machine.start_group(number, &arguments, rng).map_err(|fault| *fault)?,
            None if let Some(group) = waiting.pop_front() => group,
            None => return Ok(()),
        };
        waiting.extend(machine.run_group(group, &pausing, rng).map_err(
            |fault| match fault.kind {
                FaultKind::Race => {
                    fault.note("on this device, an iteration is a group and a thread in it")
                }
                _ => *fault,
            },
        )?);
    }
}

/// Returns whether the region has any.
fn find_pauses(region: &Region, pausing: &mut Pausing) -> bool {
    let before = pausing.len();
    for inst in &region.body {
        let has_some =
            inst.regions.iter().fold(false, |any, inner| find_pauses(inner, pausing) | any);
        if has_some || is_meeting(inst) || inst.op == Op::Gpu(GpuOp::Peek) {
            pausing.insert(InstId::of(inst));
        }
    }
    pausing.len() > before
}

fn setting_out(size: u32, rng: &mut Rng) -> Vec<(u32, Option<Bookmark>)> {
    shuffled(size, rng).into_iter().map(|number| (number, None)).collect()
}

fn shuffled(count: u32, rng: &mut Rng) -> Vec<u32> {
    let mut numbers: Vec<u32> = (0..count).collect();
    rng.shuffle(&mut numbers);
    numbers
}

fn is_meeting(inst: &Inst) -> bool {
    matches!(inst.op, Op::Gpu(GpuOp::Barrier | GpuOp::Shuffle))
}

fn word(number: u32) -> Constant {
    Constant::of(Scalar::U32, number.into())
}

impl<'f> Machine<'f> {
    fn start_group(
        &mut self,
        number: u32,
        arguments: &[Datum<'f>],
        rng: &mut Rng,
    ) -> Step<Group<'f>> {
        let body = &self.function.body;
        let size = self.thread.grid.group_size;
        self.data = arguments.to_vec();
        for shared in body.body.iter().filter(|inst| inst.op == Op::Gpu(GpuOp::Shared)) {
            let ty = self.function.values.ty(shared.results[0]).array().expect("an array");
            let view = View::local(ty, &[], &vec![0xa5; ty.element_bytes])?;
            self.write(&shared.results, [Datum::Array(Rc::new(view))]);
        }
        let thread = |_| Thread {
            data: self.data.clone(),
            stack: vec![Position { owner: None, region: body, next: 0 }],
        };
        let threads = (0..size).map(thread).collect();
        self.nest.start(0, &[number as usize]);
        Ok(Group { number, threads, unfinished: setting_out(size, rng), meetings: Vec::new() })
    }

    /// Gives the group back if a thread has stepped aside.
    fn run_group(
        &mut self,
        mut group: Group<'f>,
        pausing: &Pausing,
        rng: &mut Rng,
    ) -> Step<Option<Group<'f>>> {
        self.thread.group = group.number;
        loop {
            for (number, bookmark) in std::mem::take(&mut group.unfinished) {
                let thread = &mut group.threads[number as usize];
                self.thread.number = number;
                match bookmark {
                    Some(bookmark) => self.nest.resume(bookmark),
                    None => self.nest.start(1, &[number as usize]),
                }
                std::mem::swap(&mut self.data, &mut thread.data);
                match self.run_to_pause(&mut thread.stack, pausing)? {
                    Pause::Meeting(meeting) => group.meetings.push(meeting),
                    Pause::StepsAside => {
                        group.unfinished.push((number, Some(self.nest.bookmark())))
                    }
                }
                std::mem::swap(&mut self.data, &mut thread.data);
            }
            self.nest.finish(1);
            if !group.unfinished.is_empty() {
                return Ok(Some(group));
            }
            let meetings = std::mem::take(&mut group.meetings);
            let Some(&meeting) = meetings.iter().flatten().next() else {
                return Ok(None);
            };
            if !meetings.iter().all(|other| other.is_some_and(|other| std::ptr::eq(other, meeting)))
            {
                return Err(internal("is reached by only some threads of a group", meeting));
            }
            if meeting.op == Op::Gpu(GpuOp::Shuffle) {
                shuffle(&mut group.threads, meeting);
            }
            group.unfinished = setting_out(self.thread.grid.group_size, rng);
        }
    }

    fn run_to_pause(
        &mut self,
        stack: &mut Vec<Position<'f>>,
        pausing: &Pausing,
    ) -> Step<Pause<'f>> {
        let mut peeks = 0;
        while let Some(position) = stack.last_mut() {
            let owner = position.owner;
            let region = position.region;
            position.next += 1;
            let entered = match region.body.get(position.next - 1) {
                Some(inst) if is_meeting(inst) => return Ok(Pause::Meeting(Some(inst))),
                Some(inst) if !inst.regions.is_empty() && pausing.contains(&InstId::of(inst)) => {
                    Some(inst).zip(self.enter(inst))
                }
                Some(inst) => {
                    peeks += u32::from(matches!(inst.op, Op::Gpu(GpuOp::Peek)));
                    if peeks > PEEKS_IN_A_TURN {
                        position.next -= 1;
                        return Ok(Pause::StepsAside);
                    }
                    let outcome = self.inst(inst);
                    if !std::mem::take(&mut self.thread.is_leaving) {
                        outcome?;
                        continue;
                    }
                    let is_try = |position: &Position| {
                        position.owner.is_some_and(|owner| owner.op == Op::Gpu(GpuOp::Try))
                    };
                    stack.truncate(
                        stack.iter().rposition(is_try).expect("a `Leave` stands in a `Try`"),
                    );
                    None
                }
                None => {
                    stack.pop();
                    owner.and_then(|owner| Some((owner, self.after(owner, region)?)))
                }
            };
            stack.extend(entered.map(|(owner, region)| Position {
                owner: Some(owner),
                region,
                next: 0,
            }));
        }
        Ok(Pause::Meeting(None))
    }

    /// The region of `inst` that runs first, if any does.
    fn enter(&mut self, inst: &'f Inst) -> Option<&'f Region> {
        let first = &inst.regions[0];
        match inst.op {
            Op::If => {
                return Some(&inst.regions[usize::from(!self.scalar(inst.args[0]).is_true())]);
            }
            Op::For { inclusive } => {
                let (start, end) = (self.scalar(inst.args[0]), self.scalar(inst.args[1]));
                self.assign(&inst.results, &inst.args[2..]);
                self.assign(&first.params[1..], &inst.args[2..]);
                self.put(first.params[0], start);
                return eval::compare(
                    if inclusive { CompareOp::Le } else { CompareOp::Lt },
                    start,
                    end,
                )
                .then_some(first);
            }
            _ => self.assign(&first.params, &inst.args),
        }
        Some(first)
    }

    /// The region of `inst` that runs after `region`, if any does.
    fn after(&mut self, inst: &'f Inst, region: &'f Region) -> Option<&'f Region> {
        let first = &inst.regions[0];
        match inst.op {
            Op::For { inclusive } => {
                let index = self.scalar(region.params[0]);
                let next = eval::binary(
                    BinaryOp::Add,
                    Mode::Plain,
                    index,
                    Constant::of(index.scalar(), 1),
                )?;
                self.assign(&inst.results, &region.yields);
                self.assign(&region.params[1..], &inst.results);
                self.put(region.params[0], next);
                (self.scalar(inst.args[1]) != if inclusive { index } else { next })
                    .then_some(region)
            }
            Op::While if std::ptr::eq(region, first) => {
                self.assign(&inst.results, &region.yields[1..]);
                self.assign(&inst.regions[1].params, &inst.results);
                self.scalar(region.yields[0]).is_true().then(|| &inst.regions[1])
            }
            Op::While => {
                self.assign(&first.params, &region.yields);
                Some(first)
            }
            _ => {
                self.assign(&inst.results, &region.yields);
                None
            }
        }
    }

    pub fn thread_op(&mut self, inst: &'f Inst, op: GpuOp) -> Step {
        let ThreadState { grid, group, number, .. } = self.thread;
        let target = || Some((self.view(inst.args[0])?, self.scalar(inst.args[1]).bits() as u64));
        let result = match op {
            GpuOp::Id(id) => Some(Datum::Scalar(word(match id {
                GpuId::Thread => number,
                GpuId::Group => group,
                GpuId::GroupCount => grid.groups,
                GpuId::Lane => number % grid.subgroup_size,
                GpuId::Subgroup => number / grid.subgroup_size,
                GpuId::SubgroupSize => grid.subgroup_size,
            }))),
            GpuOp::Part => {
                let ty = self.function.values.ty(inst.results[0]).array().expect("an array");
                target()
                    .and_then(|(view, index)| Some(Datum::Array(Rc::new(view.part(ty, index)?))))
            }
            GpuOp::Peek => target().and_then(|(view, index)| {
                Some(Datum::Scalar(view.read(view.locate(0, [index].into_iter())?)))
            }),
            // The group has made it.
            GpuOp::Shared => self.view(inst.results[0]).cloned().map(Datum::Array),
            GpuOp::Run(_) | GpuOp::Crowded => return Ok(()),
            GpuOp::Try => {
                let outcome = self.body(&inst.regions[0]);
                return if std::mem::take(&mut self.thread.is_leaving) { Ok(()) } else { outcome };
            }
            GpuOp::Leave => {
                self.thread.is_leaving = true;
                None
            }
            _ => None,
        };
        self.write(&inst.results, [result.ok_or_else(|| internal("cannot run here", inst))?]);
        Ok(())
    }
}

fn shuffle(threads: &mut [Thread], inst: &Inst) {
    let taken = |(number, thread): (usize, &Thread<'_>)| match thread.data[inst.args[1].index()] {
        Datum::Scalar(mask) => number ^ mask.bits() as usize,
        _ => unreachable!("verified to be a scalar"),
    };
    let words: Vec<Datum> = threads
        .iter()
        .enumerate()
        .map(taken)
        .map(|other| threads[other].data[inst.args[0].index()].clone())
        .collect();
    for (thread, word) in threads.iter_mut().zip(words) {
        thread.data[inst.results[0].index()] = word;
    }
}
