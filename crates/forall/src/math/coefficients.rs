//! Written by `tools/math_coefficients.py`. Do not edit.
//!
//! A tuple stands for the sum of its parts.

#![allow(clippy::approx_constant, clippy::excessive_precision)]

pub mod single {
    use crate::kernel;
    use crate::math::single::{Bits, Real};

    pub const LN_2: (Real, Real) = (0.6931472, -1.9046542e-9);
    pub const LOG2_E: (Real, Real) = (1.442695, 1.925963e-8);
    pub const LOG10_2: (Real, Real) = (0.30103, -1.4320989e-8);
    pub const LOG10_E: (Real, Real) = (0.4342945, -1.010305e-8);
    pub const THIRD: (Real, Real) = (0.33333334, -9.934108e-9);
    pub const HALF_PI: (Real, Real, Real) = (1.5707964, -4.371139e-8, -1.7151245e-15);
    pub const TWO_OVER_PI: Real = 0.63661975;
    pub const SQRT_HALF: Real = 0.70710677;
    pub const CBRT_HALF: Real = 0.7937005;
    pub const CBRT_2: Real = 1.2599211;
    pub const ERF_LIMIT: Real = 4.0;
    /// The bits of 2/π, with the binary point after the first word.
    pub const TWO_OVER_PI_WORDS: [Bits; 8] = [
        0x00000000, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041,
        0xfe5163ab,
    ];

    /// `e^x = 1 + x + x^2 p(x)`, for `p` on -0.347 to 0.347.
    #[kernel]
    pub fn exp_tail(x: Real) -> Real {
        let p: Real = 0.0013823551;
        let p = p.mul_add(x, 0.008368824);
        let p = p.mul_add(x, 0.041668236);
        let p = p.mul_add(x, 0.1666652);
        p.mul_add(x, 0.49999994)
    }

    /// `e^x - 1 = x + x^2 p(x)`, for `p` on -0.347 to 0.347.
    #[kernel]
    pub fn exp_m1_tail(x: Real) -> Real {
        let p: Real = 1.9740083e-4;
        let p = p.mul_add(x, 0.0013933706);
        let p = p.mul_add(x, 0.00833357);
        let p = p.mul_add(x, 0.041666478);
        let p = p.mul_add(x, 0.16666666);
        p.mul_add(x, 0.5)
    }

    /// `2^x = 1 + x p(x)`, for `p` on -0.500 to 0.500.
    #[kernel]
    pub fn exp2_tail(x: Real) -> Real {
        let p: Real = 1.5331886e-4;
        let p = p.mul_add(x, 0.001339147);
        let p = p.mul_add(x, 0.009618494);
        let p = p.mul_add(x, 0.055503584);
        let p = p.mul_add(x, 0.24022648);
        p.mul_add(x, 0.6931472)
    }

    /// `ln(1 + x) = x + x^2 p(x)`, for `p` on -0.293 to 0.414.
    #[kernel]
    pub fn ln_tail(x: Real) -> Real {
        let p: Real = 0.087411046;
        let p = p.mul_add(x, -0.14311552);
        let p = p.mul_add(x, 0.14917374);
        let p = p.mul_add(x, -0.16569823);
        let p = p.mul_add(x, 0.19962066);
        let p = p.mul_add(x, -0.2500179);
        let p = p.mul_add(x, 0.3333395);
        p.mul_add(x, -0.4999999)
    }

    /// `atanh(r) = r + r^3 / 3 + r^5 p(r^2)`, for `p` on 0.000 to 0.029.
    #[kernel]
    pub fn atanh_tail(x: Real) -> Real {
        let p: Real = 0.11709639;
        let p = p.mul_add(x, 0.1427355);
        p.mul_add(x, 0.20000076)
    }

    /// `sin(r) = r + r^3 p(r^2)`, for `p` on 0.000 to 0.624.
    #[kernel]
    pub fn sin_tail(x: Real) -> Real {
        let p: Real = -1.9509411e-4;
        let p = p.mul_add(x, 0.008332114);
        p.mul_add(x, -0.16666654)
    }

    /// `cos(r) = 1 + r^2 p(r^2)`, for `p` on 0.000 to 0.624.
    #[kernel]
    pub fn cos_tail(x: Real) -> Real {
        let p: Real = 2.4416313e-5;
        let p = p.mul_add(x, -0.0013887152);
        let p = p.mul_add(x, 0.04166664);
        p.mul_add(x, -0.5)
    }

    /// `asin(r) = r + r^3 p(r^2)`, for `p` on 0.000 to 0.250.
    #[kernel]
    pub fn asin_tail(x: Real) -> Real {
        let p: Real = 0.042157095;
        let p = p.mul_add(x, 0.024185468);
        let p = p.mul_add(x, 0.045469023);
        let p = p.mul_add(x, 0.0749531);
        p.mul_add(x, 0.16666752)
    }

    /// `atan(r) = r + r^3 p(r^2)`, for `p` on 0.000 to 1.000.
    #[kernel]
    pub fn atan_tail(x: Real) -> Real {
        let p: Real = -0.0017898061;
        let p = p.mul_add(x, 0.010896973);
        let p = p.mul_add(x, -0.031143766);
        let p = p.mul_add(x, 0.057922);
        let p = p.mul_add(x, -0.084012866);
        let p = p.mul_add(x, 0.10951419);
        let p = p.mul_add(x, -0.14264092);
        let p = p.mul_add(x, 0.19998534);
        p.mul_add(x, -0.333333)
    }

    /// `sinh(r) = r + r^3 p(r^2)`, for `p` on 0.000 to 0.120.
    #[kernel]
    pub fn sinh_tail(x: Real) -> Real {
        let p: Real = 1.9971078e-4;
        let p = p.mul_add(x, 0.008333178);
        p.mul_add(x, 0.16666667)
    }

    /// `cosh(r) = 1 + r^2 p(r^2)`, for `p` on 0.000 to 0.120.
    #[kernel]
    pub fn cosh_tail(x: Real) -> Real {
        let p: Real = 0.0013936111;
        let p = p.mul_add(x, 0.04166645);
        p.mul_add(x, 0.5)
    }

    /// `tanh(r) = r + r^3 p(r^2)`, for `p` on 0.000 to 0.391.
    #[kernel]
    pub fn tanh_tail(x: Real) -> Real {
        let p: Real = -0.005700092;
        let p = p.mul_add(x, 0.020634118);
        let p = p.mul_add(x, -0.05373794);
        let p = p.mul_add(x, 0.13331416);
        p.mul_add(x, -0.3333328)
    }

    /// `cbrt(1 + x) = p(x), to half the digits`, for `p` on -0.293 to 0.414.
    #[kernel]
    pub fn cbrt_guess(x: Real) -> Real {
        let p: Real = -0.037746646;
        let p = p.mul_add(x, 0.06578264);
        let p = p.mul_add(x, -0.11155451);
        let p = p.mul_add(x, 0.33321762);
        p.mul_add(x, 1.0000045)
    }

    /// `erf(r) = r + r p(r^2)`, for `p` on 0.000 to 1.000.
    #[kernel]
    pub fn erf_tail(x: Real) -> Real {
        let p: Real = 7.8433e-5;
        let p = p.mul_add(x, -8.007053e-4);
        let p = p.mul_add(x, 0.005187984);
        let p = p.mul_add(x, -0.026853649);
        let p = p.mul_add(x, 0.112835824);
        let p = p.mul_add(x, -0.37612626);
        p.mul_add(x, 0.12837917)
    }

    /// `erf(1 + x) = 1 - e^p(x)`, for `p` on 0.000 to 3.000.
    #[kernel]
    pub fn ln_erfc(x: Real) -> Real {
        let p: Real = 1.63706e-4;
        let p = p.mul_add(x, -0.0017454753);
        let p = p.mul_add(x, 0.009783971);
        let p = p.mul_add(x, -0.0414377);
        let p = p.mul_add(x, -0.8431349);
        let p = p.mul_add(x, -2.6389651);
        p.mul_add(x, -1.8496056)
    }
}

pub mod double {
    use crate::kernel;
    use crate::math::double::{Bits, Real};

    pub const LN_2: (Real, Real) = (0.6931471805599453, 2.3190468138462996e-17);
    pub const LOG2_E: (Real, Real) = (1.4426950408889634, 2.0355273740931033e-17);
    pub const LOG10_2: (Real, Real) = (0.3010299956639812, -2.8037281277851704e-18);
    pub const LOG10_E: (Real, Real) = (0.4342944819032518, 1.098319650216765e-17);
    pub const THIRD: (Real, Real) = (0.3333333333333333, 1.850371707708594e-17);
    pub const HALF_PI: (Real, Real, Real) =
        (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33);
    pub const TWO_OVER_PI: Real = 0.6366197723675814;
    pub const SQRT_HALF: Real = 0.7071067811865476;
    pub const CBRT_HALF: Real = 0.7937005259840998;
    pub const CBRT_2: Real = 1.2599210498948732;
    pub const ERF_LIMIT: Real = 6.0;
    /// The bits of 2/π, with the binary point after the first word.
    pub const TWO_OVER_PI_WORDS: [Bits; 20] = [
        0x0000000000000000,
        0xa2f9836e4e441529,
        0xfc2757d1f534ddc0,
        0xdb6295993c439041,
        0xfe5163abdebbc561,
        0xb7246e3a424dd2e0,
        0x06492eea09d1921c,
        0xfe1deb1cb129a73e,
        0xe88235f52ebb4484,
        0xe99c7026b45f7e41,
        0x3991d639835339f4,
        0x9c845f8bbdf9283b,
        0x1ff897ffde05980f,
        0xef2f118b5a0a6d1f,
        0x6d367ecf27cb09b7,
        0x4f463f669e5fea2d,
        0x7527bac7ebe5f17b,
        0x3d0739f78a5292ea,
        0x6bfb5fb11f8d5d08,
        0x56033046fc7b6bab,
    ];

    /// `e^x = 1 + x + x^2 p(x)`, for `p` on -0.347 to 0.347.
    #[kernel]
    pub fn exp_tail(x: Real) -> Real {
        let p: Real = 2.5005890304070813e-8;
        let p = p.mul_add(x, 2.7630541111084955e-7);
        let p = p.mul_add(x, 2.75575682777825e-6);
        let p = p.mul_add(x, 2.480149225457854e-5);
        let p = p.mul_add(x, 1.9841269526587054e-4);
        let p = p.mul_add(x, 0.001388888894448316);
        let p = p.mul_add(x, 0.00833333333348526);
        let p = p.mul_add(x, 0.04166666666652666);
        let p = p.mul_add(x, 0.16666666666666427);
        p.mul_add(x, 0.5000000000000011)
    }

    /// `e^x - 1 = x + x^2 p(x)`, for `p` on -0.347 to 0.347.
    #[kernel]
    pub fn exp_m1_tail(x: Real) -> Real {
        let square = x * x;
        let even: Real = 2.0887330034507942e-9;
        let even = even.mul_add(square, 2.7557360249790763e-7);
        let even = even.mul_add(square, 2.480158722870254e-5);
        let even = even.mul_add(square, 0.0013888888888928133);
        let even = even.mul_add(square, 0.0416666666666666);
        let odd: Real = 2.510931663334328e-8;
        let odd = odd.mul_add(square, 2.755724343279845e-6);
        let odd = odd.mul_add(square, 1.9841269886857206e-4);
        let odd = odd.mul_add(square, 0.008333333333321369);
        let p = odd.mul_add(x, even).mul_add(x, 0.16666666666666677);
        p.mul_add(x, 0.5)
    }

    /// `2^x = 1 + x p(x)`, for `p` on -0.500 to 0.500.
    #[kernel]
    pub fn exp2_tail(x: Real) -> Real {
        let square = x * x;
        let even: Real = 4.4391215628087316e-10;
        let even = even.mul_add(square, 1.0178159367640332e-7);
        let even = even.mul_add(square, 1.5252733632312515e-5);
        let even = even.mul_add(square, 0.001333355814655236);
        let even = even.mul_add(square, 0.05550410866482168);
        let odd: Real = 7.073330656613358e-9;
        let odd = odd.mul_add(square, 1.3215438231154597e-6);
        let odd = odd.mul_add(square, 1.540353045032921e-4);
        let odd = odd.mul_add(square, 0.009618129107600518);
        let p = odd.mul_add(x, even).mul_add(x, 0.2402265069591011);
        p.mul_add(x, 0.6931471805599453)
    }

    /// `ln(1 + x) = x + x^2 p(x)`, for `p` on -0.293 to 0.414.
    #[kernel]
    pub fn ln_tail(x: Real) -> Real {
        let square = x * x;
        let even: Real = -0.02829080865663793;
        let even = even.mul_add(square, -0.06786992269899625);
        let even = even.mul_add(square, -0.060412269924637);
        let even = even.mul_add(square, -0.07160239790707447);
        let even = even.mul_add(square, -0.08332553994680383);
        let even = even.mul_add(square, -0.10000018085749376);
        let even = even.mul_add(square, -0.1249999983281415);
        let even = even.mul_add(square, -0.16666666666216964);
        let even = even.mul_add(square, -0.2500000000001276);
        let odd: Real = 0.06323964991977118;
        let odd = odd.mul_add(square, 0.05973926088480629);
        let odd = odd.mul_add(square, 0.06621553623311556);
        let odd = odd.mul_add(square, 0.07697714392942671);
        let odd = odd.mul_add(square, 0.09090583161936508);
        let odd = odd.mul_add(square, 0.11111122020171833);
        let odd = odd.mul_add(square, 0.14285714087170587);
        let odd = odd.mul_add(square, 0.20000000001741394);
        let p = odd.mul_add(x, even).mul_add(x, 0.33333333333328097);
        p.mul_add(x, -0.4999999999999997)
    }

    /// `atanh(r) = r + r^3 / 3 + r^5 p(r^2)`, for `p` on 0.000 to 0.029.
    #[kernel]
    pub fn atanh_tail(x: Real) -> Real {
        let p: Real = 0.06598123763910047;
        let p = p.mul_add(x, 0.06628412791234221);
        let p = p.mul_add(x, 0.0769337851953784);
        let p = p.mul_add(x, 0.09090892186178708);
        let p = p.mul_add(x, 0.1111111125993895);
        let p = p.mul_add(x, 0.14285714285049864);
        p.mul_add(x, 0.20000000000001128)
    }

    /// `sin(r) = r + r^3 p(r^2)`, for `p` on 0.000 to 0.624.
    #[kernel]
    pub fn sin_tail(x: Real) -> Real {
        let p: Real = 1.5894000343071559e-10;
        let p = p.mul_add(x, -2.5050709461143646e-8);
        let p = p.mul_add(x, 2.755731337685925e-6);
        let p = p.mul_add(x, -1.9841269828879788e-4);
        let p = p.mul_add(x, 0.008333333333321213);
        p.mul_add(x, -0.16666666666666627)
    }

    /// `cos(r) = 1 + r^2 p(r^2)`, for `p` on 0.000 to 0.624.
    #[kernel]
    pub fn cos_tail(x: Real) -> Real {
        let p: Real = -1.1355889657250974e-11;
        let p = p.mul_add(x, 2.0875647174546243e-9);
        let p = p.mul_add(x, -2.7557313759395435e-7);
        let p = p.mul_add(x, 2.4801587287277378e-5);
        let p = p.mul_add(x, -0.0013888888888870252);
        let p = p.mul_add(x, 0.041666666666666574);
        p.mul_add(x, -0.5)
    }

    /// `asin(r) = r + r^3 p(r^2)`, for `p` on 0.000 to 0.250.
    #[kernel]
    pub fn asin_tail(x: Real) -> Real {
        let square = x * x;
        let even: Real = -0.01622444628223492;
        let even = even.mul_add(square, 0.006527913033064076);
        let even = even.mul_add(square, 0.013885232352609585);
        let even = even.mul_add(square, 0.022371758019710464);
        let even = even.mul_add(square, 0.04464285682827873);
        let odd: Real = 0.031912383692182515;
        let odd = odd.mul_add(square, 0.019528409638411987);
        let odd = odd.mul_add(square, 0.01216922873192452);
        let odd = odd.mul_add(square, 0.017359705143236752);
        let odd = odd.mul_add(square, 0.03038195913856088);
        let p = odd.mul_add(x, even).mul_add(x, 0.07500000000337095);
        p.mul_add(x, 0.16666666666665408)
    }

    /// `atan(r) = r + r^3 p(r^2)`, for `p` on 0.000 to 1.000.
    #[kernel]
    pub fn atan_tail(x: Real) -> Real {
        let p: Real = 1.323165579702596e-5;
        let p = p.mul_add(x, -1.5222574338145825e-4);
        let p = p.mul_add(x, 8.316189158529027e-4);
        let p = p.mul_add(x, -0.002885758261198399);
        let p = p.mul_add(x, 0.007198147159205788);
        let p = p.mul_add(x, -0.013902929337811754);
        let p = p.mul_add(x, 0.02198746207252434);
        let p = p.mul_add(x, -0.029906105292639377);
        let p = p.mul_add(x, 0.03664344658237841);
        let p = p.mul_add(x, -0.04219262859349628);
        let p = p.mul_add(x, 0.0472235888788965);
        let p = p.mul_add(x, -0.05253531299153152);
        let p = p.mul_add(x, 0.058805312931455106);
        let p = p.mul_add(x, -0.06666404787713529);
        let p = p.mul_add(x, 0.07692279953658565);
        let p = p.mul_add(x, -0.09090907015792726);
        let p = p.mul_add(x, 0.11111111007986832);
        let p = p.mul_add(x, -0.14285714282618836);
        let p = p.mul_add(x, 0.19999999999952472);
        p.mul_add(x, -0.33333333333333076)
    }

    /// `sinh(r) = r + r^3 p(r^2)`, for `p` on 0.000 to 0.120.
    #[kernel]
    pub fn sinh_tail(x: Real) -> Real {
        let p: Real = 2.5109198508302374e-8;
        let p = p.mul_add(x, 2.7557243743668536e-6);
        let p = p.mul_add(x, 1.9841269886597428e-4);
        let p = p.mul_add(x, 0.008333333333321436);
        p.mul_add(x, 0.16666666666666677)
    }

    /// `cosh(r) = 1 + r^2 p(r^2)`, for `p` on 0.000 to 0.120.
    #[kernel]
    pub fn cosh_tail(x: Real) -> Real {
        let p: Real = 2.763154905461259e-7;
        let p = p.mul_add(x, 2.4801489134210998e-5);
        let p = p.mul_add(x, 0.001388888894788031);
        let p = p.mul_add(x, 0.04166666666651158);
        p.mul_add(x, 0.5000000000000013)
    }

    /// `tanh(r) = r + r^3 p(r^2)`, for `p` on 0.000 to 0.391.
    #[kernel]
    pub fn tanh_tail(x: Real) -> Real {
        let square = x * x;
        let even: Real = -1.607191221599825e-5;
        let even = even.mul_add(square, -2.2856280902562652e-4);
        let even = even.mul_add(square, -0.0014549586164611494);
        let even = even.mul_add(square, -0.008863220994337293);
        let even = even.mul_add(square, -0.05396825393122742);
        let odd: Real = 7.714290871897234e-5;
        let odd = odd.mul_add(square, 5.863157743473958e-4);
        let odd = odd.mul_add(square, 0.0035919891159936577);
        let odd = odd.mul_add(square, 0.021869487575343582);
        let p = odd.mul_add(x, even).mul_add(x, 0.1333333333326198);
        p.mul_add(x, -0.33333333333332854)
    }

    /// `cbrt(1 + x) = p(x), to half the digits`, for `p` on -0.293 to 0.414.
    #[kernel]
    pub fn cbrt_guess(x: Real) -> Real {
        let p: Real = -0.012981686262046408;
        let p = p.mul_add(x, 0.02173624992356732);
        let p = p.mul_add(x, -0.02430410403429848);
        let p = p.mul_add(x, 0.0300002765222656);
        let p = p.mul_add(x, -0.041097432985533235);
        let p = p.mul_add(x, 0.061732996920565615);
        let p = p.mul_add(x, -0.1111122001748855);
        let p = p.mul_add(x, 0.33333329558645775);
        p.mul_add(x, 1.000000003255427)
    }

    /// `erf(r) = r + r p(r^2)`, for `p` on 0.000 to 1.000.
    #[kernel]
    pub fn erf_tail(x: Real) -> Real {
        let p: Real = -7.768521547867265e-10;
        let p = p.mul_add(x, 1.370464686617576e-8);
        let p = p.mul_add(x, -1.620471945323817e-7);
        let p = p.mul_add(x, 1.6446902627699656e-6);
        let p = p.mul_add(x, -1.4924691638908085e-5);
        let p = p.mul_add(x, 1.2055292359564207e-4);
        let p = p.mul_add(x, -8.548325882234806e-4);
        let p = p.mul_add(x, 0.0052239776049469245);
        let p = p.mul_add(x, -0.026866170642932893);
        let p = p.mul_add(x, 0.11283791670942667);
        let p = p.mul_add(x, -0.3761263890318346);
        p.mul_add(x, 0.12837916709551256)
    }

    /// `erf(1 + x) = 1 - e^p(x)`, for `p` on 0.000 to 5.000.
    #[kernel]
    pub fn ln_erfc(x: Real) -> Real {
        let p: Real = -4.795811315005689e-12;
        let p = p.mul_add(x, 1.1812782286831274e-10);
        let p = p.mul_add(x, -1.3102827784583119e-9);
        let p = p.mul_add(x, 8.483660297888005e-9);
        let p = p.mul_add(x, -3.331580339361493e-8);
        let p = p.mul_add(x, 5.796362849981417e-8);
        let p = p.mul_add(x, 2.0461236873207132e-7);
        let p = p.mul_add(x, -2.131250370977174e-6);
        let p = p.mul_add(x, 9.670240346054955e-6);
        let p = p.mul_add(x, -2.719778753678237e-5);
        let p = p.mul_add(x, 2.6295495517741763e-5);
        let p = p.mul_add(x, 2.3731683124499715e-4);
        let p = p.mul_add(x, -0.001977901342386438);
        let p = p.mul_add(x, 0.010033825205200731);
        let p = p.mul_add(x, -0.04156109802833143);
        let p = p.mul_add(x, -0.8431072563591927);
        let p = p.mul_add(x, -2.6389675142347824);
        p.mul_add(x, -1.8496055099332482)
    }
}
