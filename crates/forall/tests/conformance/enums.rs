//! The discriminants of enums, and their tags in memory.

// A `repr(C)` enum that outgrows C's `int` is among them.
#![allow(repr_c_enums_larger_than_int, clippy::enum_clike_unportable_variant)]

use std::fmt::Debug;

use forall::prelude::*;

macro_rules! enums {
    ($($item:item)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Value)]
        $item
    )*};
}

enums! {
    #[repr(C)]
    enum WideC { Low = 1, High = 1 << 32 }
    #[repr(C)]
    enum SignedC { Low = -1, High = 1 << 31 }
    #[repr(C)]
    enum Union { Byte(u8), Number(u64), Nothing }
    #[repr(C, u8)]
    enum SmallUnion { Byte(u8) = 200, Number(u64), Nothing = 3 }
    enum Signed { Low = -129, High = 255 }
    #[repr(align(8))]
    enum Aligned { Low = -1, High = 300 }
    #[repr(u16)]
    enum Only { Bare = 700 }
    #[repr(u8)]
    enum OnlyWith { Number(u32) = 5 }
    enum Unit { Bare = 9 }
    enum Padded { Empty([u16; 0]), Number(u32) }
    enum Nested { Bits([u32; 3]), Inner(Option<u32>), Other(u8, Option<u32>) }
    enum Generic<const N: usize> { A = 10, B = 20, C }
    #[repr(i8)]
    enum Hollow { A = Self::FIRST, B(), C {}, D = 3 }
    #[repr(u128)]
    enum Huge { Top = u128::MAX, Middle = i128::MAX as u128, Next }
    struct Block { x: Vector }
    #[repr(align(32))]
    struct Vector(f32);
}

impl Hollow {
    const FIRST: i8 = -7;
}

#[kernel]
fn overwrite<T: Value + Copy>(all: &mut [T], last: &mut T, new: T) -> (T, [T; 33]) {
    let old = all[0];
    all[0] = new;
    *last = new;
    (old, [new; 33])
}

/// Each value is read, and written over each other and into new memory.
#[track_caller]
fn assert_kept<T: Value + Copy + Debug + PartialEq>(device: &Device, values: &[T]) {
    for &old in values {
        for &new in values {
            let (mut all, mut last) = ([old; 2], old);
            let (read, made) = overwrite::call(&mut all, &mut last, new).on(device).run().unwrap();
            assert_eq!((read, all, last), (old, [new, old], new));
            assert_eq!(made, [new; 33]);
        }
    }
}

fn tags_have_rustcs_width(device: &Device) {
    assert_kept(device, &[WideC::Low, WideC::High]);
    assert_kept(device, &[SignedC::Low, SignedC::High]);
    assert_kept(device, &[Union::Byte(3), Union::Number(u64::MAX), Union::Nothing]);
    assert_kept(device, &[SmallUnion::Byte(3), SmallUnion::Number(9), SmallUnion::Nothing]);
    assert_kept(device, &[Signed::Low, Signed::High]);
    assert_kept(device, &[Aligned::Low, Aligned::High]);
    assert_kept(device, &[Padded::Empty([]), Padded::Number(7)]);
    assert_kept(device, &[None, Some(Block { x: Vector(1.0) })]);
}

fn the_only_variant_has_its_tag(device: &Device) {
    assert_kept(device, &[None, Some(Only::Bare)]);
    assert_kept(device, &[None, Some(OnlyWith::Number(1))]);
    assert_kept(device, &[(1_u8, Unit::Bare), (2, Unit::Bare)]);
}

fn no_other_variant_shows_through_an_inner_tag(device: &Device) {
    let ones = Nested::Bits([u32::MAX; 3]);
    assert_kept(device, &[ones, Nested::Inner(None), Nested::Other(1, Some(2))]);
    assert_kept::<Result<Option<u32>, u64>>(device, &[Ok(None), Ok(Some(1)), Err(u64::MAX)]);
    assert_kept(device, &[None, Some(None), Some(Some(u32::MAX))]);
    assert_kept(device, &[None, Some(Aligned::Low), Some(Aligned::High)]);
}

#[kernel]
fn codes(generic: Generic<1>, hollow: Hollow, huge: Huge) -> (u8, i32, u64, u8) {
    (generic as u8, hollow as i32, huge as u64, Unit::Bare as u8)
}

fn casts_give_the_discriminant(device: &Device) {
    agree!(device, codes(Generic::A, Hollow::A, Huge::Top));
    agree!(device, codes(Generic::B, Hollow::B(), Huge::Middle));
    agree!(device, codes(Generic::C, Hollow::C {}, Huge::Next));
    agree!(device, codes(Generic::C, Hollow::D, Huge::Next));
}

#[test]
fn variants_rank_by_discriminant() {
    assert_eq!(Huge::ty().adt().unwrap().ranks(), [2, 0, 1]);
    assert_eq!(SmallUnion::ty().adt().unwrap().ranks(), [1, 2, 0]);
    assert_eq!(Hollow::ty().adt().unwrap().ranks(), [0, 1, 2, 3]);
}

cases!(
    tags_have_rustcs_width,
    the_only_variant_has_its_tag,
    no_other_variant_shows_through_an_inner_tag,
    casts_give_the_discriminant,
);
