//! Views of fixed size. Each is a reference to a matrix whose entries lie in another.

use super::Matrix;
use crate::crates::nalgebra::types::AnyMatrix;
use crate::kernel;
use crate::mirror::{Like, reinterpret, tabulate, view};

/// As `Matrix` and its storage, with references for entries.
#[derive(Clone, Copy)]
struct References;

#[kernel(polymorphic)]
impl Matrix {
    fn window(&self, (rows, columns): (usize, usize), row: usize, column: usize) -> &Self {
        assert!(
            row + rows <= self.nrows() && column + columns <= self.ncols(),
            "Matrix slicing out of bounds."
        );
        let entries = tabulate(columns, |j| {
            tabulate::<_, References>(rows, |i| &self.data.0[column + j][row + i])
        });
        view(Self { data: super::ArrayStorage(reinterpret::<References, _>(entries)) })
    }
}

macro_rules! views {
    ($($shared:ident $mutable:ident($($arg:ident: $ty:ty),*) -> $result:ty = |$this:ident| $view:expr;)*) => {
        #[kernel(polymorphic, mirrors(for<M: AnyMatrix> M))]
        impl Matrix {$(
            pub fn $shared(&self, $($arg: $ty),*) -> $result {
                let $this = self;
                $view
            }

            fn $mutable(&mut self, $($arg: $ty),*) -> $result {
                self.$shared($($arg),*)
            }
        )*}
    };
}

views! {
    row row_mut(i: usize) -> &Self = |m| m.window((1, m.ncols()), i, 0);
    column column_mut(j: usize) -> &Self = |m| m.window((m.nrows(), 1), 0, j);
    fixed_rows fixed_rows_mut(like: Like<Self>, i: usize) -> &Self = |m| m.window(like.shape(), i, 0);
    fixed_columns fixed_columns_mut(like: Like<Self>, j: usize) -> &Self = |m| m.window(like.shape(), 0, j);
    fixed_view fixed_view_mut(like: Like<Self>, i: usize, j: usize) -> &Self = |m| m.window(like.shape(), i, j);
    row_iter row_iter_mut() -> impl Iterator<Item = &Self> = |m| (0..m.nrows()).map(move |i| m.row(i));
    column_iter column_iter_mut() -> impl Iterator<Item = &Self> = |m| (0..m.ncols()).map(move |j| m.column(j));
}
