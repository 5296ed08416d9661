//! A group of gathers or scatters as one access, with shuffles. `plan::Groups` says which.

use forall_ir::{BinaryOp, CompareOp, Inst, MachineOp, Op, ReadKind, Scalar, Type, Value};

use super::Codegen;
use super::memory::Address;
use super::shuffles::Pick;
use crate::plan::{Group, Layout};

/// Where the scalars of a group start in each lane, as in an `Address::Scattered`.
#[derive(Clone, Copy)]
struct Starts {
    array: Value,
    pointer: Value,
    offsets: Value,
    spacing: Option<Value>,
    /// The type as which all members are moved.
    scalar: Scalar,
}

impl Codegen<'_> {
    /// Returns whether the access is a member of a group.
    pub(super) fn grouped_access(&mut self, inst: &Inst) -> bool {
        let Some(group) = self.lanes.as_ref().and_then(|lanes| lanes.groups.of(inst)).cloned()
        else {
            return false;
        };
        let is_load = matches!(inst.op, Op::Load(_));
        let (leader, place) = group.members[if is_load { 0 } else { group.members.len() - 1 }];
        if !std::ptr::eq(leader, inst) {
            return true;
        }
        let (array, field, _) = inst.access().expect("an access");
        let scalar = self.old.values.array(array).fields[field].scalar;
        let Address::Scattered(pointer, offsets, spacing) = self.address(inst) else {
            unreachable!("the lanes of a member lie apart");
        };
        let pointer = self.skip(pointer, scalar, -i128::from(place));
        let starts = Starts { array, pointer, offsets, spacing, scalar };
        if is_load {
            let vectors = match group.layout {
                Layout::Rows => self.load_rows(&group, starts),
                Layout::Interleaved(stride) => self.load_interleaved(&group, starts, stride),
                Layout::Periodic(period) => self.load_periodic(starts, period),
                Layout::MostlyContiguous => self.load_if_contiguous(starts),
            };
            for ((member, _), vector) in group.members.iter().zip(vectors) {
                let vector =
                    self.builder.bitcast(vector, self.old.values.scalar(member.results[0]));
                self.bind(&member.results, &[vector]);
            }
            return true;
        }
        let mut columns = vec![None; group.len as usize];
        for &(member, place) in &group.members {
            let vector = self.vector(member.written_value());
            columns[place as usize] = Some(self.builder.bitcast(vector, scalar));
        }
        match (&inst.op, group.layout) {
            (Op::Accumulate(each), _) => self.accumulate_rows(starts, &columns, each.op),
            (_, Layout::Interleaved(stride)) => self.store_interleaved(starts, &columns, stride),
            _ => self.store_rows(starts, &columns),
        }
        true
    }

    fn skip(&mut self, pointer: Value, scalar: Scalar, count: i128) -> Value {
        let bytes = self.builder.index((count * scalar.bytes() as i128) as usize);
        self.offset(pointer, bytes)
    }

    /// Of one member by itself.
    fn member_address(&mut self, starts: Starts, place: u32) -> Address {
        Address::Scattered(
            self.skip(starts.pointer, starts.scalar, place.into()),
            starts.offsets,
            None,
        )
    }

    fn piece_lanes(&self, scalar: Scalar) -> u32 {
        self.isa().lanes_of(scalar.bytes()).min(self.width())
    }

    /// Builds `whole` if all lanes run, and else `partial`.
    fn by_activity(
        &mut self,
        whole: impl FnOnce(&mut Self) -> Vec<Value>,
        partial: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        match self.all_active() {
            None => whole(self),
            Some(_) if self.is_remainder() => partial(self),
            Some(all) => self.choose(all, whole, partial).to_vec(),
        }
    }

    /// For a piece that starts at the scalar `first`: which of its lanes lie before the end of the last live element.
    fn live_part(&mut self, first: u32, lanes: u32, [stride, len]: [u32; 2]) -> Value {
        let alive = self.alive_count().expect("some lanes may be dead");
        let alive = self.builder.cast(alive, Scalar::I32);
        let end = self.builder.binary_with(BinaryOp::Mul, alive, stride.into());
        let left = i128::from(len) - i128::from(stride + first);
        let left = self.builder.binary_with(BinaryOp::Add, end, left);
        let ty = Type::Vector(Scalar::I32, lanes);
        let iota = self.machine(MachineOp::Iota, &[], ty.clone());
        let left = self.machine(MachineOp::Splat, &[left], ty);
        self.builder.compare(CompareOp::Lt, iota, left)
    }

    fn load_interleaved(&mut self, group: &Group, starts: Starts, stride: u32) -> Vec<Value> {
        let (kind, lanes) = (self.read_kind(starts.array), self.piece_lanes(starts.scalar));
        let span = (self.width() - 1) * stride + group.len;
        let load = |this: &mut Self, is_masked: bool| {
            // The last piece overlaps the one before, so that it ends where the last element does.
            let first_of = |piece: u32| (piece * lanes).min(span - lanes);
            let read = |piece: u32| {
                let mut args =
                    vec![this.skip(starts.pointer, starts.scalar, first_of(piece).into())];
                args.extend(
                    is_masked.then(|| this.live_part(first_of(piece), lanes, [stride, group.len])),
                );
                this.machine(MachineOp::Read(kind), &args, Type::Vector(starts.scalar, lanes))
            };
            let pieces: Vec<Value> = (0..span.div_ceil(lanes)).map(read).collect();
            let member = |&(_, place): &(&Inst, u32)| {
                let scalars = (0..this.width()).map(|lane| lane * stride + place);
                let picks: Vec<Pick> = scalars
                    .map(|at| Some(((at / lanes) as usize, at - first_of(at / lanes))))
                    .collect();
                let parts = picks.chunks(lanes as usize).map(|picks| this.pick(&pieces, picks));
                let parts: Vec<Value> = parts.collect();
                this.concatenate(&parts)
            };
            group.members.iter().map(member).collect()
        };
        let partial = |this: &mut Self| {
            if this.mask().lanes.is_none() {
                return load(this, true);
            }
            let gather = |&(_, place): &(&Inst, u32)| {
                let address = this.member_address(starts, place);
                this.read(address, kind, starts.scalar)
            };
            group.members.iter().map(gather).collect()
        };
        self.by_activity(|this| load(this, false), partial)
    }

    fn load_periodic(&mut self, starts: Starts, period: u32) -> Vec<Value> {
        let (kind, len) = (self.read_kind(starts.array), self.width() / period);
        let whole = |this: &mut Self| {
            let read = |lane: u32| {
                let pointer = this.row_pointer(starts, lane);
                this.machine(MachineOp::Read(kind), &[pointer], Type::Vector(starts.scalar, len))
            };
            let phases: Vec<Value> = (0..period).map(read).collect();
            let phases = this.concatenate(&phases);
            vec![this.shuffle(
                &[phases],
                (0..period * len).map(|lane| lane % period * len + lane / period),
            )]
        };
        self.by_activity(whole, |this| {
            let address = this.member_address(starts, 0);
            vec![this.read(address, kind, starts.scalar)]
        })
    }

    fn load_if_contiguous(&mut self, starts: Starts) -> Vec<Value> {
        let (kind, zero, iota) =
            (self.read_kind(starts.array), self.lane_number(0), self.iota(Scalar::U64));
        let first = self.extract(starts.offsets, zero);
        let (firsts, steps) = (
            self.splat(first),
            self.builder.binary_with(BinaryOp::Mul, iota, starts.scalar.bytes() as i128),
        );
        let expected = self.builder.add(firsts, steps);
        let agree = self.builder.compare(CompareOp::Eq, starts.offsets, expected);
        let is_contiguous = self.machine(MachineOp::All, &[agree], Type::BOOL);
        let contiguous = |this: &mut Self| {
            let pointer = this.offset(starts.pointer, first);
            vec![this.read(Address::Contiguous(pointer), kind, starts.scalar)]
        };
        let gather = |this: &mut Self| {
            this.cold();
            let address = this.member_address(starts, 0);
            vec![this.read(address, kind, starts.scalar)]
        };
        self.choose(is_contiguous, contiguous, gather).to_vec()
    }

    /// The `columns` as they lie in memory with this `stride`, in pieces.
    fn interleave(&mut self, columns: &[Option<Value>], stride: u32, lanes: u32) -> Vec<Value> {
        let mut sources = Vec::new();
        let firsts: Vec<Option<usize>> = (columns.iter())
            .map(|column| {
                let first = sources.len();
                sources.extend(self.split((*column)?, lanes));
                Some(first)
            })
            .collect();
        let pick = |at: u32| {
            let (first, lane) = ((*firsts.get((at % stride) as usize)?)?, at / stride);
            Some((first + (lane / lanes) as usize, lane % lanes))
        };
        let picks: Vec<Pick> = (0..self.width() * stride).map(pick).collect();
        picks.chunks(lanes as usize).map(|picks| self.pick(&sources, picks)).collect()
    }

    fn store_interleaved(&mut self, starts: Starts, columns: &[Option<Value>], stride: u32) {
        let lanes = self.piece_lanes(starts.scalar);
        let is_stored = |at: u32| columns.get((at % stride) as usize).is_some_and(Option::is_some);
        let store = |this: &mut Self, is_masked: bool| {
            let pieces = this.interleave(columns, stride, lanes);
            for (first, piece) in (0..).step_by(lanes as usize).zip(pieces) {
                let mut mask = is_masked.then(|| this.live_part(first, lanes, [stride; 2]));
                if !(first..first + lanes).all(is_stored) {
                    let flags =
                        (first..first + lanes).map(|at| this.builder.constant(is_stored(at)));
                    let flags: Vec<Value> = flags.collect();
                    let flags =
                        this.machine(MachineOp::Pack, &flags, Type::Vector(Scalar::Bool, lanes));
                    mask = Some(
                        mask.map_or(flags, |live| this.builder.binary(BinaryOp::And, live, flags)),
                    );
                }
                let pointer = this.skip(starts.pointer, starts.scalar, first.into());
                let args: Vec<Value> = [pointer, piece].into_iter().chain(mask).collect();
                this.builder.effect(Op::Machine(MachineOp::Write), &args);
            }
            Vec::new()
        };
        let partial = |this: &mut Self| match this.mask().lanes {
            None => store(this, true),
            Some(_) => this.scatter_each(starts, columns),
        };
        self.by_activity(|this| store(this, false), partial);
    }

    fn scatter_each(&mut self, starts: Starts, columns: &[Option<Value>]) -> Vec<Value> {
        for (place, &column) in (0..).zip(columns) {
            if let Some(column) = column {
                let address = self.member_address(starts, place);
                self.write(address, column);
            }
        }
        Vec::new()
    }

    fn row_pointer(&mut self, starts: Starts, lane: u32) -> Value {
        let bytes = match starts.spacing {
            Some(spacing) => self.builder.binary_with(BinaryOp::Mul, spacing, lane.into()),
            None => {
                let lane = self.lane_number(lane);
                self.extract(starts.offsets, lane)
            }
        };
        self.offset(starts.pointer, bytes)
    }

    fn load_rows(&mut self, group: &Group, mut starts: Starts) -> Vec<Value> {
        let (kind, side) = (self.read_kind(starts.array), group.len.next_power_of_two());
        // An idle lane reads from the start of the array, which has room for a row if any lane has one.
        if let Some(active) = self.active() {
            let [start, own] = [self.parts(starts.array)[1], starts.pointer]
                .map(|pointer| self.machine(MachineOp::AddressBits, &[pointer], Type::INDEX));
            let back = self.builder.sub(start, own);
            let back = self.splat(back);
            (starts.offsets, starts.spacing) =
                (self.builder.select(active, starts.offsets, back), None);
        }
        let is_wanted = self.any_active_if_in_doubt();
        let types = vec![self.vector_type(starts.scalar); group.members.len()];
        let load = |this: &mut Self| {
            let rows_from = |first: u32| {
                let lanes = (first..this.width()).step_by(side as usize);
                let row = |lane: u32| {
                    let (pointer, ty) =
                        (this.row_pointer(starts, lane), Type::Vector(starts.scalar, group.len));
                    let row = this.machine(MachineOp::Read(kind), &[pointer], ty);
                    this.shuffle(&[row], (0..side).map(|k| k.min(group.len - 1)))
                };
                let rows: Vec<Value> = lanes.map(row).collect();
                this.concatenate(&rows)
            };
            let rows = (0..side).map(rows_from).collect();
            let columns = this.transpose(rows);
            group.members.iter().map(|member| columns[member.1 as usize]).collect()
        };
        self.only_if(is_wanted, &types, load).to_vec()
    }

    fn store_rows(&mut self, starts: Starts, columns: &[Option<Value>]) {
        let (len, side) = (columns.len() as u32, columns.len().next_power_of_two() as u32);
        let store = |this: &mut Self| {
            let padded = columns.iter().flatten().copied().cycle().take(side as usize);
            let rows = this.transpose(padded.collect());
            for lane in 0..this.width() {
                let first = lane / side * side;
                let row = this.shuffle(&[rows[(lane % side) as usize]], first..first + len);
                let pointer = this.row_pointer(starts, lane);
                this.builder.effect(Op::Machine(MachineOp::Write), &[pointer, row]);
            }
            Vec::new()
        };
        self.by_activity(store, |this| this.scatter_each(starts, columns));
    }

    /// Lanes may meet, so they take turns. Their rows wait in memory, which keeps the code short.
    fn accumulate_rows(&mut self, starts: Starts, columns: &[Option<Value>], op: BinaryOp) {
        let (scalar, side) = (starts.scalar, columns.len().next_power_of_two() as u32);
        let lanes = self.piece_lanes(scalar);
        let row_bytes = side as usize * scalar.bytes();
        let buffer = self.scratch(row_bytes * self.width() as usize);
        for (first, piece) in
            (0..).step_by(lanes as usize).zip(self.interleave(columns, side, lanes))
        {
            let pointer = self.skip(buffer, scalar, first);
            self.builder.effect(Op::Machine(MachineOp::Write), &[pointer, piece]);
        }
        self.for_each_lane([starts.offsets], |this, lane, [offset]| {
            let target = this.offset(starts.pointer, offset);
            let lane = this.builder.cast(lane, Scalar::U64);
            let skipped = this.builder.binary_with(BinaryOp::Mul, lane, row_bytes as i128);
            let [before, terms] = [target, this.offset(buffer, skipped)].map(|pointer| {
                let ty = Type::Vector(scalar, columns.len() as u32);
                this.machine(MachineOp::Read(ReadKind::Private), &[pointer], ty)
            });
            let after = this.builder.binary(op, before, terms);
            this.builder.effect(Op::Machine(MachineOp::Write), &[target, after]);
        });
    }
}
