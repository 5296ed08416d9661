//! ndarray's arrays and views.

use forall::ErrorKind;
use forall::prelude::*;
use ndarray::prelude::*;
use ndarray::{Array, Data, Zip};

use crate::oracle::{assert_refused, noise};

fn table(rows: usize, columns: usize) -> Array2<i32> {
    Array::from_shape_vec((rows, columns), noise(rows * columns)).unwrap()
}

/// Arrays of this shape: row-major, column-major, backwards, with gaps, and after other elements.
fn layouts(n: usize, m: usize) -> [Array2<i32>; 5] {
    [
        table(n, m),
        table(m, n).reversed_axes(),
        table(n, m).slice_move(s![..;-1, ..]),
        table(2 * n, 3 * m).slice_move(s![..;2, ..;-3]),
        table(n + 2, m).slice_move(s![2.., ..]),
    ]
}

#[kernel]
fn blur(out: &mut Array2<i32>, a: &Array2<i32>) -> (usize, usize, usize) {
    let (n, m) = a.dim();
    for [i, j] in forall([1..n, 1..m]) {
        out[[i, j]] += a[(i - 1, j)] - a[[i, j - 1]];
    }
    (a.len(), a.shape()[1], out.len_of(Axis(0)))
}

#[kernel]
fn by_views(mut out: ArrayViewMut2<i32>, a: ArrayView2<i32>, b: &ArrayView1<i32>) {
    for [i, j] in forall([out.nrows(), out.ncols()]) {
        out[[i, j]] -= a[[j, i]] * b[j];
    }
}

#[kernel]
fn by_references<S: Data<Elem = i32>>(
    out: &mut ArrayRef2<i32>,
    a: &ArrayRef2<i32>,
    b: &ArrayBase<S, Ix2>,
    c: &mut ArrayViewMut1<i32>,
) {
    for ((x, a), b) in forall(out.iter_mut().zip(a).zip(b)) {
        *x += a * b;
    }
    c[0] = out.sum() + forall(a).count() as i32;
}

fn arguments_have_any_strides(device: &Device) {
    for (start, a) in layouts(5, 9).into_iter().zip(layouts(5, 9).into_iter().rev()) {
        agree!(device, blur(&mut out, &a), out = start.clone());
        agree!(device, by_views(out.view_mut(), a.t(), &a.row(2)), out = start.clone());
        agree!(
            device,
            by_views(out.slice_mut(s![1..;2, 4..]), a.view(), &a.column(1)),
            out = start.clone()
        );
        agree!(
            device,
            by_references(&mut out, &a, &a.view(), &mut c.column_mut(1)),
            out = start.clone(),
            c = table(2, 2)
        );
        let mut out = start.clone();
        let before = (out.as_ptr(), out.strides().to_vec());
        blur::call(&mut out, &a).on(device).run().unwrap();
        assert_eq!((out.as_ptr(), out.strides().to_vec()), before);
    }
    agree!(device, blur(&mut out, &table(0, 3)), out = table(0, 3));
    both_panic!(device, blur(&mut out, &table(2, 4)), out = table(2, 3));
    both_panic!(
        device,
        by_views(out.view_mut(), table(1, 1).view(), &table(0, 1).column(0)),
        out = table(1, 1)
    );
    let row = table(1, 4);
    agree!(
        device,
        by_views(out.view_mut(), row.broadcast((4, 4)).unwrap(), &row.row(0)),
        out = table(4, 4)
    );
}

#[derive(Clone, Debug, Value)]
struct Fields {
    u: Array2<i32>,
    previous: Array2<i32>,
    layers: Vec<Array2<i32>>,
}

#[kernel]
fn advance(
    fields: &mut Fields,
    mut spare: Array2<i32>,
    steps: usize,
) -> (Array2<i32>, Vec<Array1<i32>>) {
    for _ in 0..steps {
        blur(&mut fields.previous, &fields.u);
        std::mem::swap(&mut fields.u, &mut fields.previous);
        std::mem::swap(&mut spare, &mut fields.previous);
        fields.layers[0] += &fields.u;
        fields.layers.push(fields.u.t().to_owned());
    }
    (spare, forall(&fields.layers).map(|layer| layer.sum_axis(Axis(0))).collect())
}

fn arrays_move_between_fields_and_results(device: &Device) {
    let [a, b, c, d, e] = layouts(4, 6);
    for steps in 0..4 {
        let start =
            Fields { u: a.clone(), previous: b.clone(), layers: vec![c.clone(), d.clone()] };
        agree!(device, advance(&mut fields, e.clone(), steps), fields = start.clone());
    }
    let mut fields = Fields { u: a, previous: e, layers: vec![b] };
    let (spare, _) = advance::call(&mut fields, d, 1).on(device).run().unwrap();
    assert_eq!(spare.iter().copied().collect::<Vec<_>>(), spare.into_raw_vec_and_offset().0);
}

#[kernel]
fn part(
    a: &Array2<i32>,
    start: isize,
    end: isize,
    step: isize,
    row: isize,
) -> (Array2<i32>, Array2<i32>, Vec<i32>) {
    let view = a.slice(s![start..end;step, ..=row]);
    (view.to_owned(), a.slice(s![row, NewAxis, start..;step]).to_owned(), view.t().diag().to_vec())
}

#[kernel]
fn along(
    a: &Array3<i32>,
    axis: usize,
    index: usize,
) -> (Array2<i32>, Array2<i32>, Option<Array2<i32>>, Array4<i32>, Vec<i32>) {
    let axis = Axis(axis);
    let firsts = a
        .lanes(axis)
        .into_iter()
        .map(|lane| lane[0])
        .chain(a.axis_iter(axis).map(|plane| plane.sum()));
    let turned = a.view().permuted_axes([1, 2, 0]).insert_axis(axis);
    (
        a.index_axis(axis, index).to_owned(),
        a.sum_axis(axis),
        a.mean_axis(axis),
        turned.to_owned(),
        firsts.collect(),
    )
}

fn views_are_taken_in_kernels(device: &Device) {
    let a = table(5, 4);
    for (start, end, step) in [
        (0, 5, 1),
        (1, -1, 2),
        (-4, 4, -1),
        (3, 2, 1),
        (0, 5, -3),
        (0, 6, 1),
        (6, 7, 1),
        (-6, 2, 1),
        (0, 1, 0),
    ] {
        for row in [-6, -1, 0, 2, 4] {
            outcome!(device, part(&a, start, end, step, row));
        }
    }
    let cube = table(6, 4).into_shape_with_order((2, 3, 4)).unwrap();
    for (axis, index) in [(0, 1), (1, 2), (2, 3), (1, 3)] {
        outcome!(device, along(&cube, axis, index));
    }
}

#[kernel]
fn arithmetic(a: &Array2<i32>, b: ArrayView2<i32>, c: &Array1<i32>) -> [Array2<i32>; 3] {
    let mut sum = a + &b;
    sum -= c;
    sum *= 2;
    sum.scaled_add(3, &b);
    sum.row_mut(0).fill(7);
    sum.slice_mut(s![1.., ..]).assign(&(c * c));
    [-(2 * &sum - 1) / 3, c - &b, sum.mapv(i32::abs) % 5]
}

#[kernel]
fn products(
    a: &Array2<i32>,
    b: &Array2<i32>,
    x: &Array1<i32>,
) -> (i32, Array1<i32>, Array1<i32>, Array2<i32>) {
    (x.dot(&a.row(0)), a.dot(x), x.dot(&b.t()), a.t().dot(b))
}

#[kernel]
fn spread(a: &Array2<f32>, ddof: f32) -> (Option<f32>, f32, Array1<f32>, f32) {
    (a.mean(), a.var(ddof), a.std_axis(Axis(0), ddof).mapv(f32::round), a.row(0).product())
}

fn whole_arrays_compute(device: &Device) {
    let row = |len| Array::from(noise(len));
    for (a, b, c) in [
        ((3, 4), (3, 4), 4),
        ((3, 1), (1, 4), 4),
        ((3, 4), (3, 1), 1),
        ((1, 4), (2, 4), 4),
        ((3, 4), (2, 4), 4),
        ((3, 4), (3, 4), 2),
    ] {
        let (a, b) = (table(a.0, a.1), table(b.0, b.1));
        outcome!(device, arithmetic(&a, b.view(), &row(c)));
        outcome!(device, products(&a, &b, &row(c)));
    }
    let a = array![[1.0, 6.0], [3.0, 6.0]];
    for ddof in [0.0, -1.0, 3.0] {
        outcome!(device, spread(&a, ddof));
    }
}

#[kernel]
fn zipped(
    out: &mut Array2<i32>,
    a: &Array2<i32>,
) -> (Array1<(usize, bool)>, i32, Vec<i32>, Array1<i32>) {
    Zip::from(out.slice_mut(s![1..-1, 1..]))
        .and(a.windows((3, 2)))
        .for_each(|x, window| *x += window.sum());
    Zip::indexed(&mut *out)
        .and_broadcast(a.row(0))
        .for_each(|(i, j), x, &top| *x += (i * j) as i32 - top);
    Zip::from(out.rows_mut()).and(a.column(0)).for_each(|mut row, &first| row += first);
    out.zip_mut_with(a, |x, a| *x ^= a);
    out.mapv_inplace(|x| x / 2);
    out.swap([0, 0], [1, 1]);
    let (mut count, mut seen) = (0, Vec::new());
    let numbers = Zip::from(a.rows()).map_collect(|row| {
        count += 1;
        (count, row[0] > 0)
    });
    out.for_each(|&x| seen.push(x));
    let peaks = a.fold_axis(Axis(0), i32::MIN, |peak, &x| x.max(*peak))
        + a.map_axis(Axis(0), |column| column[1]);
    (numbers, Zip::from(a).fold(0, |sum, x| sum / 2 + x), seen, peaks)
}

#[kernel]
fn nearest(points: ArrayView2<i32>, centres: &Array2<i32>, out: &mut Array2<i32>) {
    for (point, mut row) in forall(points.outer_iter().zip(out.outer_iter_mut())) {
        let mut best = Array1::from_elem(point.len(), 1000);
        for centre in centres.rows() {
            let offset = &point - &centre;
            if offset.dot(&offset) < best.dot(&best) {
                best = offset.clone();
            }
        }
        row.assign(&best);
    }
}

#[kernel]
fn made(n: usize, x: &[i32]) -> (Array2<i32>, Array2<i32>, Array1<i32>, Option<i32>) {
    let a = Array::from_shape_vec((n, 2), x.to_vec()).unwrap();
    let b = Array2::from_shape_fn(a.raw_dim(), |(i, j)| (i * 3 + j) as i32)
        + Array2::<i32>::ones((n, 2));
    let c = Array1::from_iter(a.indexed_iter().map(|((i, j), x)| x + (i + j) as i32))
        - ArrayView1::from(x);
    (
        a.dot(&(Array2::<i32>::eye(2) + array![[1, 2], [3, n as i32]])),
        b,
        c + Array1::from(x.to_vec()),
        a.get((2, 1)).copied(),
    )
}

fn closures_visit_the_elements(device: &Device) {
    agree!(device, zipped(&mut out, &table(6, 5)), out = table(6, 5));
    both_panic!(device, zipped(&mut out, &table(6, 5)), out = table(6, 4));
    agree!(
        device,
        nearest(table(20, 3).view(), &table(4, 3).mapv(|x| x / 2), &mut out),
        out = table(20, 3)
    );
    for (n, len) in [(3, 6), (2, 4), (2, 3), (2, 5)] {
        outcome!(device, made(n, &noise(len)));
    }
}

#[kernel]
fn pieces(
    a: &mut Array2<i32>,
    size: usize,
) -> (Array1<i32>, Option<Array2<i32>>, Array2<i32>, Array3<i32>) {
    forall(a.axis_chunks_iter_mut(Axis(1), size))
        .enumerate()
        .for_each(|(k, mut chunk)| chunk += k as i32);
    let (mut even, odd) = a.multi_slice_mut((s![..4;2, ..], s![size..;2, ..]));
    even.row_mut(0).assign(&odd.row(0));
    let (top, mut bottom) = a.view_mut().split_at(Axis(0), 2);
    azip!((index (i, j), x in bottom.slice_mut(s![..2, ..]), &y in &top) *x -= y * (i + j) as i32);
    a.accumulate_axis_inplace(Axis(1), |&before, own| *own += before);
    let (sums, row) =
        (a.exact_chunks((2, size)).into_iter().map(|block| block.sum()).collect(), a.row(1));
    let joined =
        ndarray::concatenate(Axis(0), &[a.view(), a.slice(s![1.., ..size.max(5)])]).unwrap();
    (
        sums,
        row.broadcast((2, size + 4)).map(|wide| wide.to_owned()),
        joined,
        ndarray::stack(Axis(1), &[a.t(), a.t()]).unwrap(),
    )
}

#[kernel]
fn cosine(
    a: ArrayView1<i32>,
    b: ArrayView1<i32>,
    c: &mut ArrayViewMut1<i32>,
    d: &mut ArrayViewMut1<i32>,
) -> i32 {
    a.dot(&b) + c.dot(d)
}

fn arrays_come_in_pieces(device: &Device) {
    for size in [0, 1, 3, 2] {
        outcome!(device, pieces(&mut a, size), a = table(6, 5));
    }
    let (a, mut b) = (table(2, 3), table(2, 3));
    let (mut c, mut d) = b.multi_slice_mut((s![.., 0], s![.., 1]));
    assert_eq!(
        cosine::call(a.row(0), a.row(1), &mut c, &mut d).on(device).run().unwrap(),
        cosine(a.row(0), a.row(1), &mut c, &mut d)
    );
}

#[kernel]
fn flat_sum(a: &mut Array2<i32>) -> (i32, bool) {
    a.as_slice_mut().unwrap().reverse();
    (a.row(1).as_slice().unwrap().iter().sum(), a.t().as_slice().is_some())
}

#[kernel]
fn in_memory(a: &Array2<i32>) -> i32 {
    a.t().to_owned().as_slice_memory_order().unwrap()[1]
}

#[kernel]
fn flipped(mut view: ArrayView2<i32>) -> i32 {
    view.invert_axis(Axis(1));
    view[[0, 0]]
}

#[kernel]
fn deviation(a: &Array1<f32>) -> (f32, Array1<f32>) {
    (a.std(0.0), a.abs().floor().powi(2) - a.view().pow2().ceil())
}

fn equal_numbers_have_no_spread(device: &Device) {
    agree!(device, deviation(&Array1::from_elem(7, -2.1)));
    assert_eq!(deviation::call(&array![3e38, 3e38]).on(device).run().unwrap().0, 0.0);
}

fn the_layout_shows_as_in_plain_rust(device: &Device) {
    assert_refused(
        flipped::call(table(1, 3).view()).on(device).run(),
        ErrorKind::Unsupported,
        &["a view point elsewhere", "ndarrays.rs"],
    );
    for a in layouts(3, 4) {
        outcome!(device, flat_sum(&mut a), a = a.clone());
    }
    assert_refused(
        in_memory::call(&table(3, 4)).on(device).run(),
        ErrorKind::Unsupported,
        &["row-major", "ndarrays.rs"],
    );
}

fn running_sums(a: &Array2<i32>, mut out: ArrayViewMut2<i32>) -> Array2<i32> {
    out.accumulate_axis_inplace(Axis(1), |&before, own| *own += before);
    a.t().to_owned()
}

fn flip(a: &mut Array2<i32>, b: &mut ArrayRef1<i32>, c: &ArrayRef2<i32>) {
    a.invert_axis(Axis(1));
    b[0] = c.sum();
}

#[kernel]
fn outside(fields: &mut Fields) -> (Array2<i32>, bool, Array1<i32>) {
    let turned = running_sums(&fields.layers[0], fields.u.slice_mut(s![..;2, 1..]));
    flip(&mut fields.previous, &mut fields.layers[0].column_mut(2), &turned);
    let all = turned.select(Axis(0), &[2, 0]).into_shape_with_order(8).unwrap();
    (turned, fields.u == fields.previous, all)
}

mod rivals {
    use super::*;

    trait Rival {
        fn sum(&self) -> i32 {
            -1
        }
    }

    impl Rival for Array1<i32> {}

    #[kernel]
    pub fn rivalled(a: &Array1<i32>, b: &mut Array1<i32>) -> [i32; 4] {
        [a.sum(), a.view().sum(), b.sum(), (a + 1).sum()]
    }
}

use rivals::rivalled;

fn plain_calls_take_and_return_them(device: &Device) {
    let [a, b, c, ..] = layouts(4, 6);
    agree!(
        device,
        outside(&mut fields),
        fields = Fields { u: a.clone(), previous: b.clone(), layers: vec![c.clone()] }
    );
    agree!(device, rivalled(&Array::from(noise(5)), &mut b), b = Array::from(noise(3)));
}

cases! {
    equal_numbers_have_no_spread,
    arguments_have_any_strides,
    arrays_move_between_fields_and_results,
    views_are_taken_in_kernels,
    whole_arrays_compute,
    closures_visit_the_elements,
    arrays_come_in_pieces,
    the_layout_shows_as_in_plain_rust,
    plain_calls_take_and_return_them,
}
