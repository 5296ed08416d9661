//! Loads and stores of vectors. Cranelift has no gather and no mask, so those go lane by lane.

use cranelift_codegen::ir::{self, InstBuilder, types};
use forall_ir::{Scalar, Value};

use super::super::machine::ACCESS;
use super::{REGISTER_BYTES, Translator, Vector, lanes_in_register, register_type, scalar_type};

/// What a lane outside the mask reads.
static ZEROS: u128 = 0;

impl Translator<'_> {
    /// With no `offsets`, the lanes lie side by side.
    pub(super) fn read(
        &mut self,
        pointer: Value,
        offsets: Option<Value>,
        mask: Option<&Value>,
        scalar: Scalar,
        lanes: u32,
    ) -> Vector {
        let (base, lane) = (self.operands(&[pointer])[0], scalar_type(scalar));
        if offsets.is_none() && mask.is_none() {
            let parts = pieces(lane, lanes).map(|piece| self.read_part(base, scalar, piece));
            return Vector { lane, lanes, parts: parts.collect() };
        }
        let mask = mask.map(|&mask| (mask, self.address(&raw const ZEROS)));
        let places = self.places(base, offsets, mask, lane, lanes);
        let values: Vec<ir::Value> =
            places.into_iter().map(|place| self.ins().load(lane, ACCESS, place, 0)).collect();
        self.pack(scalar, &values)
    }

    fn read_part(&mut self, base: ir::Value, scalar: Scalar, (at, count): Piece) -> ir::Value {
        let lane = scalar_type(scalar);
        match count * lane.bytes() {
            REGISTER_BYTES => self.ins().load(register_type(lane), ACCESS, base, at),
            bytes @ (4 | 8) => {
                let whole = ir::Type::int_with_byte_size(bytes as u16).expect("a power of two");
                let low = self.ins().load(whole, ACCESS, base, at);
                let part = self.ins().scalar_to_vector(register_type(whole), low);
                self.reinterpreted(part, lane)
            }
            _ => {
                let places = (at..).step_by(scalar.bytes()).take(count as usize);
                let values: Vec<ir::Value> =
                    places.map(|at| self.ins().load(lane, ACCESS, base, at)).collect();
                self.pack(scalar, &values).parts[0]
            }
        }
    }

    pub(super) fn write(
        &mut self,
        pointer: Value,
        offsets: Option<Value>,
        mask: Option<&Value>,
        value: Value,
    ) {
        let (base, vector) = (self.operands(&[pointer])[0], self.vector(value));
        if offsets.is_none() && mask.is_none() {
            return self.write_whole(base, &vector);
        }
        let mask = mask.map(|&mask| (mask, self.cells(vector.lane.bytes())));
        let places = self.places(base, offsets, mask, vector.lane, vector.lanes);
        for (number, place) in (0..).zip(places) {
            let lane = self.lane(value, number);
            self.ins().store(ACCESS, lane, place, 0);
        }
    }

    fn write_whole(&mut self, base: ir::Value, vector: &Vector) {
        for ((at, count), &part) in pieces(vector.lane, vector.lanes).zip(&vector.parts) {
            let bytes = count * vector.lane.bytes();
            if bytes == REGISTER_BYTES {
                self.ins().store(ACCESS, part, base, at);
                continue;
            }
            let unit = ir::Type::int_with_byte_size(1 << bytes.trailing_zeros());
            let unit = unit.expect("a power of two");
            let units = self.reinterpreted(part, unit);
            for number in 0..bytes / unit.bytes() {
                let value = self.ins().extractlane(units, number as u8);
                self.ins().store(ACCESS, value, base, at + (number * unit.bytes()) as i32);
            }
        }
    }

    /// The address of each lane. One outside the mask gets a spare address, which needs no branch.
    fn places(
        &mut self,
        base: ir::Value,
        offsets: Option<Value>,
        mask: Option<(Value, ir::Value)>,
        lane: ir::Type,
        lanes: u32,
    ) -> Vec<ir::Value> {
        let mask = mask.map(|(mask, spare)| (self.lane_bits(mask), spare));
        let place = |number: u32| {
            let offset = match offsets {
                Some(offsets) => self.lane(offsets, number),
                None => self.integer(types::I64, (number * lane.bytes()).into()),
            };
            let place = self.ins().iadd(base, offset);
            mask.map_or(place, |(bits, spare)| {
                let bit = self.integer(types::I64, 1 << number);
                let runs = self.ins().band(bits, bit);
                self.ins().select(runs, place, spare)
            })
        };
        (0..lanes).map(place).collect()
    }

    /// A lane beyond the last gives any of them.
    pub(super) fn extract(&mut self, value: Value, number: Value) -> ir::Value {
        let values = &self.function.values;
        let last = values.ty(value).lanes() - 1;
        if let Some(number) = values.constant(number) {
            return self.lane(value, last.min(number.bits() as u32));
        }
        let vector = self.vector(value);
        let cells = self.cells(vector.lanes * vector.lane.bytes());
        self.write_whole(cells, &vector);
        let (number, last) = (self.operands(&[number])[0], self.integer(types::I32, last.into()));
        let number = self.ins().umin(number, last);
        let number = self.ins().uextend(types::I64, number);
        let bytes = self.integer(types::I64, vector.lane.bytes().into());
        let offset = self.ins().imul(number, bytes);
        let place = self.ins().iadd(cells, offset);
        let lane = self.ins().load(vector.lane, ACCESS, place, 0);
        self.as_scalar(values.scalar(value), lane)
    }
}

/// The offset in bytes of a part of a vector, and the number of its lanes that count.
type Piece = (i32, u32);

fn pieces(lane: ir::Type, lanes: u32) -> impl Iterator<Item = Piece> {
    let each = lanes_in_register(lane);
    let piece = move |first: u32| ((first * lane.bytes()) as i32, each.min(lanes - first));
    (0..lanes).step_by(each as usize).map(piece)
}
