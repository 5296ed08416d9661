//! Written by `tools/special_coefficients.py`. Do not edit.
//!
//! A tuple stands for the sum of its parts.

#![allow(clippy::approx_constant, clippy::excessive_precision)]

pub mod single {
    use crate::kernel;
    use crate::math::single::Real;

    pub const NEAR: Real = 2.0;
    pub const FAR: Real = 4.0;
    pub const ZERO_REACH: Real = 0.25;
    pub const ERFC_START: Real = 0.5;
    pub const ERFC_MIDDLE: Real = 2.0;
    pub const ERFC_LIMIT: Real = 11.0;
    pub const TWO_OVER_SQRT_PI: Real = 1.1283792;
    pub const SQRT_TWO_OVER_PI: (Real, Real) = (0.7978846, -2.267034e-8);
    pub const STIRLING: (Real, Real) = (0.41893855, -1.4168145e-8);
    pub const DIGAMMA_1: (Real, Real) = (-0.5772157, 6.637774e-9);
    pub const DIGAMMA_2: (Real, Real) = (0.42278433, 6.637774e-9);
    pub const J0_ZERO: (Real, Real) = (2.4048254, 1.08705905e-7);
    pub const J1_ZERO: (Real, Real) = (3.831706, -7.685059e-8);
    pub const Y0_ZERO: (Real, Real) = (3.9576783, 1.0129118e-7);
    pub const Y1_ZERO: (Real, Real) = (2.1971414, -8.288927e-8);

    /// `(1 + 2x) e^(x^2) erfc(x) = 1 + p((x - ERFC_MIDDLE) / (x + ERFC_MIDDLE))`, for `p` on -0.600 to 0.692.
    #[kernel]
    pub fn erfc_tail(x: Real) -> Real {
        let p: Real = -0.0013367208;
        let p = p.mul_add(x, 9.4937015e-4);
        let p = p.mul_add(x, 0.008708525);
        let p = p.mul_add(x, -0.00794768);
        let p = p.mul_add(x, -0.054221865);
        let p = p.mul_add(x, 0.1640424);
        let p = p.mul_add(x, -0.16603008);
        let p = p.mul_add(x, -0.09276358);
        p.mul_add(x, 0.27697837)
    }

    /// `lgamma(x) = (x - 1/2) (ln x - 1) + STIRLING + p(1 / x^2) / x`, for `p` on 0.000 to 0.062.
    #[kernel]
    pub fn stirling_tail(x: Real) -> Real {
        let p: Real = 7.3568977e-4;
        let p = p.mul_add(x, -0.0027760689);
        p.mul_add(x, 0.08333332)
    }

    /// `lgamma(1 + t) = DIGAMMA_1 t + t^2 p(t)`, for `p` on -0.250 to 0.250.
    #[kernel]
    pub fn lgamma_near_1(x: Real) -> Real {
        let p: Real = -0.12432385;
        let p = p.mul_add(x, 0.14082597);
        let p = p.mul_add(x, -0.14348525);
        let p = p.mul_add(x, 0.16881691);
        let p = p.mul_add(x, -0.20739383);
        let p = p.mul_add(x, 0.27059394);
        let p = p.mul_add(x, -0.4006856);
        p.mul_add(x, 0.82246697)
    }

    /// `lgamma(2 + t) = DIGAMMA_2 t + t^2 p(t)`, for `p` on -0.250 to 0.250.
    #[kernel]
    pub fn lgamma_near_2(x: Real) -> Real {
        let p: Real = -0.0011701619;
        let p = p.mul_add(x, 0.0029527878);
        let p = p.mul_add(x, -0.0073894174);
        let p = p.mul_add(x, 0.020578472);
        let p = p.mul_add(x, -0.067352206);
        p.mul_add(x, 0.32246706)
    }

    /// `sin(π r) / π = r + r^3 p(r^2)`, for `p` on 0.000 to 0.250.
    #[kernel]
    pub fn sin_pi_tail(x: Real) -> Real {
        let p: Real = 0.02471962;
        let p = p.mul_add(x, -0.19044459);
        let p = p.mul_add(x, 0.81171596);
        p.mul_add(x, -1.6449333)
    }

    /// `digamma(x) = ln x - 1 / 2x - p(1 / x^2) / x^2`, for `p` on 0.000 to 0.062.
    #[kernel]
    pub fn digamma_tail(x: Real) -> Real {
        let p: Real = 0.0035358067;
        let p = p.mul_add(x, -0.008318532);
        p.mul_add(x, 0.08333319)
    }

    /// `x trigamma(x) = 1 + 1 / 2x + p(1 / x^2) / x^2`, for `p` on 0.000 to 0.062.
    #[kernel]
    pub fn trigamma_tail(x: Real) -> Real {
        let p: Real = 0.020445077;
        let p = p.mul_add(x, -0.033218656);
        p.mul_add(x, 0.16666552)
    }

    /// `j0(x) = 1 + x^2 p(x^2)`, for `p` on 0.000 to 4.000.
    #[kernel]
    pub fn j0_series(x: Real) -> Real {
        let p: Real = -6.223838e-8;
        let p = p.mul_add(x, 6.7562755e-6);
        let p = p.mul_add(x, -4.3397446e-4);
        let p = p.mul_add(x, 0.015624951);
        p.mul_add(x, -0.24999999)
    }

    /// `j1(x) = x / 2 + x^3 p(x^2)`, for `p` on 0.000 to 4.000.
    #[kernel]
    pub fn j1_series(x: Real) -> Real {
        let p: Real = -5.2829567e-9;
        let p = p.mul_add(x, 6.766808e-7);
        let p = p.mul_add(x, -5.4250915e-5);
        let p = p.mul_add(x, 0.002604165);
        p.mul_add(x, -0.0625)
    }

    /// `j2(x) = x^2 p(x^2)`, for `p` on 0.000 to 4.000.
    #[kernel]
    pub fn j2_series(x: Real) -> Real {
        let p: Real = 5.261918e-8;
        let p = p.mul_add(x, -5.411992e-6);
        let p = p.mul_add(x, 3.2550245e-4);
        let p = p.mul_add(x, -0.010416659);
        p.mul_add(x, 0.125)
    }

    /// `y0(x) = 2 / π ln(x) j0(x) + p(x^2)`, for `p` on 0.000 to 4.000.
    #[kernel]
    pub fn y0_series(x: Real) -> Real {
        let p: Real = 9.4857086e-8;
        let p = p.mul_add(x, -9.457217e-6);
        let p = p.mul_add(x, 5.385282e-4);
        let p = p.mul_add(x, -0.016073905);
        let p = p.mul_add(x, 0.177606);
        p.mul_add(x, -0.0738043)
    }

    /// `y1(x) = 2 / π (ln(x) j1(x) - 1 / x) + x p(x^2)`, for `p` on 0.000 to 4.000.
    #[kernel]
    pub fn y1_series(x: Real) -> Real {
        let p: Real = 8.791947e-9;
        let p = p.mul_add(x, -9.956261e-7);
        let p = p.mul_add(x, 7.166107e-5);
        let p = p.mul_add(x, -0.002955344);
        let p = p.mul_add(x, 0.05434872);
        p.mul_add(x, -0.1960571)
    }

    /// `j0(x) = (x - J0_ZERO) p(x - 3)`, for `p` on -1.000 to 1.000.
    #[kernel]
    pub fn j0_middle(x: Real) -> Real {
        let p: Real = -5.282564e-6;
        let p = p.mul_add(x, 2.0560921e-5);
        let p = p.mul_add(x, 3.813299e-4);
        let p = p.mul_add(x, -0.0012106128);
        let p = p.mul_add(x, -0.0127809085);
        let p = p.mul_add(x, 0.037111808);
        let p = p.mul_add(x, 0.16444759);
        p.mul_add(x, -0.436934)
    }

    /// `j1(x) = (x - J1_ZERO) p(x - 3)`, for `p` on -1.000 to 1.000.
    #[kernel]
    pub fn j1_middle(x: Real) -> Real {
        let p: Real = 1.2367772e-6;
        let p = p.mul_add(x, 5.0525043e-5);
        let p = p.mul_add(x, -8.017395e-5);
        let p = p.mul_add(x, -0.0024386672);
        let p = p.mul_add(x, 0.0028886788);
        let p = p.mul_add(x, 0.05641257);
        let p = p.mul_add(x, -0.04159553);
        p.mul_add(x, -0.40766686)
    }

    /// `y0(x) = (x - Y0_ZERO) p(x - 3)`, for `p` on -1.000 to 1.000.
    #[kernel]
    pub fn y0_middle(x: Real) -> Real {
        let p: Real = 2.9714079e-6;
        let p = p.mul_add(x, -9.041231e-6);
        let p = p.mul_add(x, 8.201617e-5);
        let p = p.mul_add(x, -1.8434568e-4);
        let p = p.mul_add(x, -0.0022774378);
        let p = p.mul_add(x, 0.0022736308);
        let p = p.mul_add(x, 0.065200835);
        let p = p.mul_add(x, -0.071871);
        p.mul_add(x, -0.3935037)
    }

    /// `y1(x) = (x - Y1_ZERO) p(x - 3)`, for `p` on -1.000 to 1.000.
    #[kernel]
    pub fn y1_middle(x: Real) -> Real {
        let p: Real = -7.438691e-6;
        let p = p.mul_add(x, 1.859271e-5);
        let p = p.mul_add(x, -3.0922456e-5);
        let p = p.mul_add(x, 9.767327e-5);
        let p = p.mul_add(x, -7.181691e-4);
        let p = p.mul_add(x, 0.0021666752);
        let p = p.mul_add(x, 0.008766802);
        let p = p.mul_add(x, -0.024860121);
        let p = p.mul_add(x, -0.16911179);
        p.mul_add(x, 0.404398)
    }

    /// `|j0(x) + i y0(x)| = sqrt(2 / πx) (1 + p(1 / x^2) / x^2)`, for `p` on 0.000 to 0.062.
    #[kernel]
    pub fn amplitude_0(x: Real) -> Real {
        let p: Real = -10.003846;
        let p = p.mul_add(x, 2.83237);
        let p = p.mul_add(x, -0.4796071);
        let p = p.mul_add(x, 0.10283662);
        p.mul_add(x, -0.062497493)
    }

    /// `arg(j0(x) + i y0(x)) = x - 1π / 4 + p(1 / x^2) / x`, for `p` on 0.000 to 0.062.
    #[kernel]
    pub fn phase_0(x: Real) -> Real {
        let p: Real = 28.760061;
        let p = p.mul_add(x, -8.248112);
        let p = p.mul_add(x, 1.2864447);
        let p = p.mul_add(x, -0.20472082);
        let p = p.mul_add(x, 0.06507283);
        p.mul_add(x, -0.12499994)
    }

    /// `|j1(x) + i y1(x)| = sqrt(2 / πx) (1 + p(1 / x^2) / x^2)`, for `p` on 0.000 to 0.062.
    #[kernel]
    pub fn amplitude_1(x: Real) -> Real {
        let p: Real = 13.511715;
        let p = p.mul_add(x, -3.9442084);
        let p = p.mul_add(x, 0.7247079);
        let p = p.mul_add(x, -0.19248773);
        p.mul_add(x, 0.18749677)
    }

    /// `arg(j1(x) + i y1(x)) = x - 3π / 4 + p(1 / x^2) / x`, for `p` on 0.000 to 0.062.
    #[kernel]
    pub fn phase_1(x: Real) -> Real {
        let p: Real = -38.566956;
        let p = p.mul_add(x, 11.417688);
        let p = p.mul_add(x, -1.9145991);
        let p = p.mul_add(x, 0.36445814);
        let p = p.mul_add(x, -0.16401924);
        p.mul_add(x, 0.3749999)
    }
}

pub mod double {
    use crate::kernel;
    use crate::math::double::Real;

    pub const NEAR: Real = 2.0;
    pub const FAR: Real = 4.0;
    pub const ZERO_REACH: Real = 0.25;
    pub const ERFC_START: Real = 0.5;
    pub const ERFC_MIDDLE: Real = 4.0;
    pub const ERFC_LIMIT: Real = 28.0;
    pub const TWO_OVER_SQRT_PI: Real = 1.1283791670955126;
    pub const SQRT_TWO_OVER_PI: (Real, Real) = (0.7978845608028654, -4.98465440455546e-17);
    pub const STIRLING: (Real, Real) = (0.4189385332046727, 1.6728209650585413e-17);
    pub const DIGAMMA_1: (Real, Real) = (-0.5772156649015329, 4.942915152430645e-18);
    pub const DIGAMMA_2: (Real, Real) = (0.42278433509846713, 4.942915152430645e-18);
    pub const J0_ZERO: (Real, Real) = (2.404825557695773, -1.176691651530894e-16);
    pub const J1_ZERO: (Real, Real) = (3.8317059702075125, -1.5269184090088067e-16);
    pub const Y0_ZERO: (Real, Real) = (3.957678419314858, -1.0764340697562706e-16);
    pub const Y1_ZERO: (Real, Real) = (2.197141326031017, -4.8259835876454966e-17);

    /// `(1 + 2x) e^(x^2) erfc(x) = 1 + p((x - ERFC_MIDDLE) / (x + ERFC_MIDDLE))`, for `p` on -0.778 to 0.750.
    #[kernel]
    pub fn erfc_tail(x: Real) -> Real {
        let square = x * x;
        let even: Real = -9.0827553118935e-9;
        let even = even.mul_add(square, 5.834408286982264e-8);
        let even = even.mul_add(square, 3.09731771942961e-7);
        let even = even.mul_add(square, -1.1231319325687098e-5);
        let even = even.mul_add(square, 1.506250662302479e-4);
        let even = even.mul_add(square, -7.577740682636143e-4);
        let even = even.mul_add(square, -0.016197733947583684);
        let even = even.mul_add(square, -0.06633036582121735);
        let even = even.mul_add(square, -0.10103906603592927);
        let even = even.mul_add(square, 0.015379652102613614);
        let odd: Real = 7.403323722823632e-8;
        let odd = odd.mul_add(square, -7.815408253137164e-7);
        let odd = odd.mul_add(square, 5.678851587913807e-6);
        let odd = odd.mul_add(square, -2.438570219236881e-5);
        let odd = odd.mul_add(square, -1.9926045666466473e-4);
        let odd = odd.mul_add(square, 0.00503197063755887);
        let odd = odd.mul_add(square, 0.037167515467763035);
        let odd = odd.mul_add(square, 0.09373283500240763);
        let odd = odd.mul_add(square, 0.06809705425458437);
        let p = odd.mul_add(x, even).mul_add(x, -0.13962111684056167);
        p.mul_add(x, 0.23299511862555253)
    }

    /// `lgamma(x) = (x - 1/2) (ln x - 1) + STIRLING + p(1 / x^2) / x`, for `p` on 0.000 to 0.062.
    #[kernel]
    pub fn stirling_tail(x: Real) -> Real {
        let p: Real = -0.16103167890779868;
        let p = p.mul_add(x, 0.0821602269951691);
        let p = p.mul_add(x, -0.023834576687756168);
        let p = p.mul_add(x, 0.006177502456698665);
        let p = p.mul_add(x, -0.0019111603083783665);
        let p = p.mul_add(x, 8.41637867543159e-4);
        let p = p.mul_add(x, -5.95236863951463e-4);
        let p = p.mul_add(x, 7.936507861546592e-4);
        let p = p.mul_add(x, -0.0027777777777564837);
        p.mul_add(x, 0.08333333333333331)
    }

    /// `lgamma(1 + t) = DIGAMMA_1 t + t^2 p(t)`, for `p` on -0.250 to 0.250.
    #[kernel]
    pub fn lgamma_near_1(x: Real) -> Real {
        let square = x * x;
        let even: Real = 0.07096430545150316;
        let even = even.mul_add(square, 0.06074623083680988);
        let even = even.mul_add(square, 0.07153510163450827);
        let even = even.mul_add(square, 0.08335058034852391);
        let even = even.mul_add(square, 0.10009951218325816);
        let even = even.mul_add(square, 0.12550966914718045);
        let even = even.mul_add(square, 0.16955717699693157);
        let even = even.mul_add(square, 0.27058080842779736);
        let odd: Real = -0.07595505319371774;
        let odd = odd.mul_add(square, -0.06458186335745762);
        let odd = odd.mul_add(square, -0.07706582760667303);
        let odd = odd.mul_add(square, -0.09094912646798627);
        let odd = odd.mul_add(square, -0.1113343698822816);
        let odd = odd.mul_add(square, -0.14404989554896636);
        let odd = odd.mul_add(square, -0.20738555103557674);
        let p = odd.mul_add(x, even).mul_add(x, -0.4006856343865181);
        p.mul_add(x, 0.8224670334241132)
    }

    /// `lgamma(2 + t) = DIGAMMA_2 t + t^2 p(t)`, for `p` on -0.250 to 0.250.
    #[kernel]
    pub fn lgamma_near_2(x: Real) -> Real {
        let square = x * x;
        let even: Real = 4.648535690344816e-6;
        let even = even.mul_add(square, 2.0477638703484765e-5);
        let even = even.mul_add(square, 9.945905838232034e-5);
        let even = even.mul_add(square, 5.096694850726737e-4);
        let even = even.mul_add(square, 0.0028905103311554717);
        let even = even.mul_add(square, 0.020580808427784557);
        let odd: Real = -9.886995114468981e-6;
        let odd = odd.mul_add(square, -4.4888755086894494e-5);
        let odd = odd.mul_add(square, -2.2315628374948448e-4);
        let odd = odd.mul_add(square, -0.001192753880801119);
        let odd = odd.mul_add(square, -0.007385551028953712);
        let p = odd.mul_add(x, even).mul_add(x, -0.06735230105319731);
        p.mul_add(x, 0.3224670334241132)
    }

    /// `sin(π r) / π = r + r^3 p(r^2)`, for `p` on 0.000 to 0.250.
    #[kernel]
    pub fn sin_pi_tail(x: Real) -> Real {
        let p: Real = 2.4515317508016063e-7;
        let p = p.mul_add(x, -6.972237224494898e-6);
        let p = p.mul_add(x, 1.4842790446175502e-4);
        let p = p.mul_add(x, -0.0023460809107901364);
        let p = p.mul_add(x, 0.026147847807665766);
        let p = p.mul_add(x, -0.1907518241216599);
        let p = p.mul_add(x, 0.8117424252833458);
        p.mul_add(x, -1.6449340668482264)
    }

    /// `digamma(x) = ln x - 1 / 2x - p(1 / x^2) / x^2`, for `p` on 0.000 to 0.062.
    #[kernel]
    pub fn digamma_tail(x: Real) -> Real {
        let p: Real = 0.4656331623335642;
        let p = p.mul_add(x, -0.23737706777579143);
        let p = p.mul_add(x, 0.0717513768335471);
        let p = p.mul_add(x, -0.020656104446496668);
        let p = p.mul_add(x, 0.007565077265387827);
        let p = p.mul_add(x, -0.004166504559813551);
        let p = p.mul_add(x, 0.003968252555979437);
        let p = p.mul_add(x, -0.008333333327262344);
        p.mul_add(x, 0.08333333333332435)
    }

    /// `x trigamma(x) = 1 + 1 / 2x + p(1 / x^2) / x^2`, for `p` on 0.000 to 0.062.
    #[kernel]
    pub fn trigamma_tail(x: Real) -> Real {
        let p: Real = -38.69478059809367;
        let p = p.mul_add(x, 19.021239769134873);
        let p = p.mul_add(x, -5.019646285565038);
        let p = p.mul_add(x, 1.0803913887245389);
        let p = p.mul_add(x, -0.25063182922970917);
        let p = p.mul_add(x, 0.07571004809563392);
        let p = p.mul_add(x, -0.033332757306968296);
        let p = p.mul_add(x, 0.02380951974643724);
        let p = p.mul_add(x, -0.03333333331906044);
        p.mul_add(x, 0.1666666666666493)
    }

    /// `j0(x) = 1 + x^2 p(x^2)`, for `p` on 0.000 to 4.000.
    #[kernel]
    pub fn j0_series(x: Real) -> Real {
        let p: Real = -2.7540518514180595e-17;
        let p = p.mul_add(x, 9.373834071307658e-15);
        let p = p.mul_add(x, -2.402750565116407e-12);
        let p = p.mul_add(x, 4.709501192354085e-10);
        let p = p.mul_add(x, -6.781684000278812e-8);
        let p = p.mul_add(x, 6.781684027500837e-6);
        let p = p.mul_add(x, -4.3402777777763014e-4);
        let p = p.mul_add(x, 0.015624999999999969);
        p.mul_add(x, -0.25)
    }

    /// `j1(x) = x / 2 + x^3 p(x^2)`, for `p` on 0.000 to 4.000.
    #[kernel]
    pub fn j1_series(x: Real) -> Real {
        let p: Real = 4.957801551741173e-16;
        let p = p.mul_add(x, -1.4998295288668585e-13);
        let p = p.mul_add(x, 3.363852399086651e-11);
        let p = p.mul_add(x, -5.6514015062077384e-9);
        let p = p.mul_add(x, 6.78168400212596e-7);
        let p = p.mul_add(x, -5.425347222024248e-5);
        let p = p.mul_add(x, 0.0026041666666659215);
        p.mul_add(x, -0.0624999999999999)
    }

    /// `j2(x) = x^2 p(x^2)`, for `p` on 0.000 to 4.000.
    #[kernel]
    pub fn j2_series(x: Real) -> Real {
        let p: Real = 2.491009013931692e-17;
        let p = p.mul_add(x, -8.3344164710629e-15);
        let p = p.mul_add(x, 2.1024216797080968e-12);
        let p = p.mul_add(x, -4.036715863728515e-10);
        let p = p.mul_add(x, 5.65140334523902e-8);
        let p = p.mul_add(x, -5.425347222136557e-6);
        let p = p.mul_add(x, 3.255208333333016e-4);
        let p = p.mul_add(x, -0.010416666666666663);
        p.mul_add(x, 0.125)
    }

    /// `y0(x) = 2 / π ln(x) j0(x) + p(x^2)`, for `p` on 0.000 to 4.000.
    #[kernel]
    pub fn y0_series(x: Real) -> Real {
        let p: Real = 5.2080747192307646e-17;
        let p = p.mul_add(x, -1.691940447831467e-14);
        let p = p.mul_add(x, 4.143536606878845e-12);
        let p = p.mul_add(x, -7.693080328246124e-10);
        let p = p.mul_add(x, 1.0358476071516155e-7);
        let p = p.mul_add(x, -9.495005206097861e-6);
        let p = p.mul_add(x, 5.386026668626424e-4);
        let p = p.mul_add(x, -0.016073968025938974);
        let p = p.mul_add(x, 0.17760601686906727);
        p.mul_add(x, -0.07380429510868723)
    }

    /// `y1(x) = 2 / π (ln(x) j1(x) - 1 / x) + x p(x^2)`, for `p` on 0.000 to 4.000.
    #[kernel]
    pub fn y1_series(x: Real) -> Real {
        let p: Real = -9.077593871558343e-16;
        let p = p.mul_add(x, 2.6453805751743047e-13);
        let p = p.mul_add(x, -5.647844520368192e-11);
        let p = p.mul_add(x, 8.931874905677778e-9);
        let p = p.mul_add(x, -9.926740544459022e-7);
        let p = p.mul_add(x, 7.164268749269799e-5);
        let p = p.mul_add(x, -0.002955305336076216);
        let p = p.mul_add(x, 0.05434868816050938);
        p.mul_add(x, -0.19605709064623889)
    }

    /// `j0(x) = (x - J0_ZERO) p(x - 3)`, for `p` on -1.000 to 1.000.
    #[kernel]
    pub fn j0_middle(x: Real) -> Real {
        let p: Real = 2.2624084716434156e-12;
        let p = p.mul_add(x, -9.618197923809326e-12);
        let p = p.mul_add(x, -4.449744307872317e-10);
        let p = p.mul_add(x, 1.7720800353038145e-9);
        let p = p.mul_add(x, 6.326859725155684e-8);
        let p = p.mul_add(x, -2.3450049742902427e-7);
        let p = p.mul_add(x, -6.199683974842194e-6);
        let p = p.mul_add(x, 2.1284753690699317e-5);
        let p = p.mul_add(x, 3.827779213558364e-4);
        let p = p.mul_add(x, -0.0012113115154781372);
        let p = p.mul_add(x, -0.012781593360590163);
        let p = p.mul_add(x, 0.037112034088588285);
        let p = p.mul_add(x, 0.164447669680505);
        p.mul_add(x, -0.4369340086162608)
    }

    /// `j1(x) = (x - J1_ZERO) p(x - 3)`, for `p` on -1.000 to 1.000.
    #[kernel]
    pub fn j1_middle(x: Real) -> Real {
        let p: Real = -4.0959184664894354e-13;
        let p = p.mul_add(x, -3.2227077773223635e-11);
        let p = p.mul_add(x, 8.189964909744019e-11);
        let p = p.mul_add(x, 5.4771488743782215e-9);
        let p = p.mul_add(x, -1.2025536448957466e-8);
        let p = p.mul_add(x, -6.532353949653609e-7);
        let p = p.mul_add(x, 1.2283026244096844e-6);
        let p = p.mul_add(x, 5.1735608451940495e-5);
        let p = p.mul_add(x, -8.013520736367303e-5);
        let p = p.mul_add(x, -0.0024393253070713896);
        let p = p.mul_add(x, 0.0028886579768775266);
        let p = p.mul_add(x, 0.05641265415035322);
        let p = p.mul_add(x, -0.04159552791321752);
        p.mul_add(x, -0.40766685664326846)
    }

    /// `y0(x) = (x - Y0_ZERO) p(x - 3)`, for `p` on -1.000 to 1.000.
    #[kernel]
    pub fn y0_middle(x: Real) -> Real {
        let p: Real = -1.2795067480980353e-11;
        let p = p.mul_add(x, 3.678462554287186e-11);
        let p = p.mul_add(x, -5.258887955862302e-11);
        let p = p.mul_add(x, 1.8385947855003716e-10);
        let p = p.mul_add(x, -7.199204409107317e-10);
        let p = p.mul_add(x, 2.2645107803021424e-9);
        let p = p.mul_add(x, -7.099832745022831e-9);
        let p = p.mul_add(x, 2.285451829178903e-8);
        let p = p.mul_add(x, -7.405083427077592e-8);
        let p = p.mul_add(x, 2.467192067746912e-7);
        let p = p.mul_add(x, -8.008524651453489e-7);
        let p = p.mul_add(x, 1.9119888246301245e-6);
        let p = p.mul_add(x, -7.30542078344887e-6);
        let p = p.mul_add(x, 8.344055230713049e-5);
        let p = p.mul_add(x, -1.853199209318139e-4);
        let p = p.mul_add(x, -0.0022782614591814986);
        let p = p.mul_add(x, 0.0022737246527096003);
        let p = p.mul_add(x, 0.06520103413472055);
        let p = p.mul_add(x, -0.07187097756659605);
        p.mul_add(x, -0.39350370898239134)
    }

    /// `y1(x) = (x - Y1_ZERO) p(x - 3)`, for `p` on -1.000 to 1.000.
    #[kernel]
    pub fn y1_middle(x: Real) -> Real {
        let p: Real = 4.969365070860543e-11;
        let p = p.mul_add(x, -1.5088704124745832e-10);
        let p = p.mul_add(x, 1.9221421873098077e-10);
        let p = p.mul_add(x, -5.663689777422795e-10);
        let p = p.mul_add(x, 2.2779208853799477e-9);
        let p = p.mul_add(x, -6.839415754449752e-9);
        let p = p.mul_add(x, 1.9742833078495516e-8);
        let p = p.mul_add(x, -5.9039616612581223e-8);
        let p = p.mul_add(x, 1.770517950847835e-7);
        let p = p.mul_add(x, -5.283797857059843e-7);
        let p = p.mul_add(x, 1.5756091314101772e-6);
        let p = p.mul_add(x, -4.758695597157008e-6);
        let p = p.mul_add(x, 1.4191793338759378e-5);
        let p = p.mul_add(x, -3.55046062894127e-5);
        let p = p.mul_add(x, 1.0159712801035802e-4);
        let p = p.mul_add(x, -7.146256989071308e-4);
        let p = p.mul_add(x, 0.0021651182618809294);
        let p = p.mul_add(x, 0.008765638873830505);
        let p = p.mul_add(x, -0.02485983514551841);
        let p = p.mul_add(x, -0.16911167703003596);
        p.mul_add(x, 0.40439797852186277)
    }

    /// `|j0(x) + i y0(x)| = sqrt(2 / πx) (1 + p(1 / x^2) / x^2)`, for `p` on 0.000 to 0.062.
    #[kernel]
    pub fn amplitude_0(x: Real) -> Real {
        let square = x * x;
        let even: Real = -1.2993512282640988e+21;
        let even = even.mul_add(square, -2.8772770249853016e+20);
        let even = even.mul_add(square, -7.981883834790562e+18);
        let even = even.mul_add(square, -6.479634867376055e+16);
        let even = even.mul_add(square, -2.011466823929983e+14);
        let even = even.mul_add(square, -2.7559735077306793e+11);
        let even = even.mul_add(square, -195732809.4027123);
        let even = even.mul_add(square, -106571.81739328241);
        let even = even.mul_add(square, -106.7140468631471);
        let even = even.mul_add(square, -0.5428460406646195);
        let odd: Real = 8.946527700402645e+20;
        let odd = odd.mul_add(square, 5.744302660363749e+19);
        let odd = odd.mul_add(square, 8.205773421418772e+17);
        let odd = odd.mul_add(square, 4.030266273575141e+15);
        let odd = odd.mul_add(square, 8.181618088554662e+12);
        let odd = odd.mul_add(square, 7.852418917675673e+9);
        let odd = odd.mul_add(square, 4523010.210176148);
        let odd = odd.mul_add(square, 2919.8805511352343);
        let odd = odd.mul_add(square, 5.848276282285754);
        let p = odd.mul_add(x, even).mul_add(x, 0.1035156245002056);
        p.mul_add(x, -0.0624999999998612)
    }

    /// `arg(j0(x) + i y0(x)) = x - 1π / 4 + p(1 / x^2) / x`, for `p` on 0.000 to 0.062.
    #[kernel]
    pub fn phase_0(x: Real) -> Real {
        let square = x * x;
        let even: Real = -4.4815444635502903e+21;
        let even = even.mul_add(square, -3.0259094315472624e+20);
        let even = even.mul_add(square, -4.576864270501337e+18);
        let even = even.mul_add(square, -2.3974777570442e+16);
        let even = even.mul_add(square, -5.218096037849587e+13);
        let even = even.mul_add(square, -5.33680041645022e+10);
        let even = even.mul_add(square, -31106590.767738428);
        let even = even.mul_add(square, -17206.814166613818);
        let even = even.mul_add(square, -23.46758762386823);
        let even = even.mul_add(square, -0.20957029599646448);
        let odd: Real = 6.36178204008763e+21;
        let odd = odd.mul_add(square, 1.476817601890396e+21);
        let odd = odd.mul_add(square, 4.322611092868567e+19);
        let odd = odd.mul_add(square, 3.729108921511079e+17);
        let odd = odd.mul_add(square, 1.2385698903833343e+15);
        let odd = odd.mul_add(square, 1.8186470253459087e+12);
        let odd = odd.mul_add(square, 1.3543586581560545e+9);
        let odd = odd.mul_add(square, 698399.4437305663);
        let odd = odd.mul_add(square, 533.0659601358733);
        let odd = odd.mul_add(square, 1.6380513043375722);
        let p = odd.mul_add(x, even).mul_add(x, 0.0651041666577623);
        p.mul_add(x, -0.12499999999999856)
    }

    /// `|j1(x) + i y1(x)| = sqrt(2 / πx) (1 + p(1 / x^2) / x^2)`, for `p` on 0.000 to 0.062.
    #[kernel]
    pub fn amplitude_1(x: Real) -> Real {
        let square = x * x;
        let even: Real = 1.458670431039908e+21;
        let even = even.mul_add(square, 3.2315910213208375e+20);
        let even = even.mul_add(square, 8.97073090324369e+18);
        let even = even.mul_add(square, 7.289694886438021e+16);
        let even = even.mul_add(square, 2.2667671803931613e+14);
        let even = even.mul_add(square, 3.116108060174057e+11);
        let even = even.mul_add(square, 223093349.58302334);
        let even = even.mul_add(square, 124308.11405665362);
        let even = even.mul_add(square, 132.56912707260676);
        let even = even.mul_add(square, 0.8052971375361384);
        let odd: Real = -1.0045676992775294e+21;
        let odd = odd.mul_add(square, -6.453606580712982e+19);
        let odd = odd.mul_add(square, -9.226462472795268e+17);
        let odd = odd.mul_add(square, -4.537399708502832e+15);
        let odd = odd.mul_add(square, -9.232503834403457e+12);
        let odd = odd.mul_add(square, -8.905630799634409e+9);
        let odd = odd.mul_add(square, -5199214.151187648);
        let odd = odd.mul_add(square, -3489.532898651721);
        let odd = odd.mul_add(square, -7.739481379714458);
        let p = odd.mul_add(x, even).mul_add(x, -0.19335937444120085);
        p.mul_add(x, 0.18749999999984474)
    }

    /// `arg(j1(x) + i y1(x)) = x - 3π / 4 + p(1 / x^2) / x`, for `p` on 0.000 to 0.062.
    #[kernel]
    pub fn phase_1(x: Real) -> Real {
        let square = x * x;
        let even: Real = 5.045769838540633e+21;
        let even = even.mul_add(square, 3.408631038750979e+20);
        let even = even.mul_add(square, 5.15961384953225e+18);
        let even = even.mul_add(square, 2.705924557203186e+16);
        let even = even.mul_add(square, 5.9017568569221336e+13);
        let even = even.mul_add(square, 6.062625650781071e+10);
        let even = even.mul_add(square, 35744446.792083375);
        let even = even.mul_add(square, 20453.238396601857);
        let even = even.mul_add(square, 30.615586208453983);
        let even = even.mul_add(square, 0.37089841904771986);
        let odd: Real = -7.161277164660316e+21;
        let odd = odd.mul_add(square, -1.6631420570177304e+21);
        let odd = odd.mul_add(square, -4.870980323665329e+19);
        let odd = odd.mul_add(square, -4.206087015824839e+17);
        let odd = odd.mul_add(square, -1.3991476120135713e+15);
        let odd = odd.mul_add(square, -2.0605170709452168e+12);
        let odd = odd.mul_add(square, -1.5451256415432577e+9);
        let odd = odd.mul_add(square, -812615.6499922245);
        let odd = odd.mul_add(square, -656.3106132273996);
        let odd = odd.mul_add(square, -2.3693815457708927);
        let p = odd.mul_add(x, even).mul_add(x, -0.16406249999004918);
        p.mul_add(x, 0.3749999999999984)
    }
}
