//! The steps that take most of a pass. candle's own copy their input, take one value at a time, and wake a thread on
//! every core. These work in place, on the calling thread.
//!
//! [`Dense`] and [`Norm`] take one column for each token. The matrix product then reads the weights where they lie, and
//! does not rearrange them in every pass.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use candle_core::{Context, CpuStorage, InplaceOp1, Layout, Result, Tensor, bail};
use candle_nn::VarBuilder;

#[derive(Clone, Copy)]
pub(super) enum Activation {
    Gelu,
    /// GELU's approximation by tanh.
    GeluTanh,
    Relu,
    Tanh,
}

impl Activation {
    pub(super) fn named(name: &str) -> Result<Self> {
        match name {
            "gelu" | "gelu_python" => Ok(Self::Gelu),
            "gelu_new" | "gelu_fast" | "gelu_pytorch_tanh" => Ok(Self::GeluTanh),
            "relu" => Ok(Self::Relu),
            "tanh" => Ok(Self::Tanh),
            _ => bail!("the activation {name:?} is not supported"),
        }
    }

    pub(super) fn apply(self, values: Tensor) -> Result<Tensor> {
        match self {
            Self::Gelu => change(values, |values, _| {
                for value in values {
                    *value = gelu(*value);
                }
            }),
            Self::GeluTanh => values.gelu(),
            Self::Relu => values.relu(),
            Self::Tanh => values.tanh(),
        }
    }
}

/// A linear layer.
pub(super) struct Dense {
    weight: Tensor,
    bias: Vec<f32>,
}

impl Dense {
    pub(super) fn load(inputs: usize, outputs: usize, weights: VarBuilder) -> Result<Self> {
        Ok(Self {
            weight: weights.get((outputs, inputs), "weight")?,
            bias: weights.get(outputs, "bias")?.to_vec1()?,
        })
    }

    pub(super) fn forward(&self, states: &Tensor) -> Result<Tensor> {
        change(self.weight.matmul(states)?, |values, tokens| {
            for (row, bias) in values.chunks_exact_mut(tokens).zip(&self.bias) {
                for value in row {
                    *value += bias;
                }
            }
        })
    }
}

/// A layer normalisation of the sum of two inputs.
pub(super) struct Norm {
    weight: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    pub(super) fn load(width: usize, epsilon: f64, weights: VarBuilder) -> Result<Self> {
        // This knows the names of old models too.
        let norm = candle_nn::layer_norm(width, epsilon, weights)?;
        Ok(Self {
            weight: norm.weight().to_vec1()?,
            bias: norm.bias().context("a norm has no bias")?.to_vec1()?,
            epsilon: epsilon as f32,
        })
    }

    pub(super) fn forward(&self, states: Tensor, added: &Tensor) -> Result<Tensor> {
        let added: Vec<f32> = added.flatten_all()?.to_vec1()?;
        let width = self.weight.len() as f32;
        change(states, |values, tokens| {
            for (value, added) in values.iter_mut().zip(&added) {
                *value += added;
            }
            let mut sums = vec![0.0; tokens];
            for row in values.chunks_exact(tokens) {
                for (value, sum) in row.iter().zip(&mut sums) {
                    *sum += value;
                }
            }
            let means: Vec<f32> = sums.iter().map(|sum| sum / width).collect();
            let mut squares = vec![0.0; tokens];
            for row in values.chunks_exact_mut(tokens) {
                for ((value, mean), square) in row.iter_mut().zip(&means).zip(&mut squares) {
                    *value -= mean;
                    *square += *value * *value;
                }
            }
            let factor = |square: &f32| (square / width + self.epsilon).sqrt().recip();
            let factors: Vec<f32> = squares.iter().map(factor).collect();
            for (row, (weight, bias)) in values
                .chunks_exact_mut(tokens)
                .zip(self.weight.iter().zip(&self.bias))
            {
                for (value, factor) in row.iter_mut().zip(&factors) {
                    *value = *value * factor * weight + bias;
                }
            }
        })
    }
}

/// The softmax of each row, times `scale` beforehand.
pub(super) fn softmax(values: Tensor, scale: f32) -> Result<Tensor> {
    change(values, |values, columns| {
        for row in values.chunks_exact_mut(columns) {
            let highest = row.iter().copied().fold(f32::MIN, f32::max);
            for value in row.iter_mut() {
                *value = exp((*value - highest) * scale);
            }
            let factor = 1.0 / row.iter().sum::<f32>();
            for value in row {
                *value *= factor;
            }
        }
    })
}

/// By formula 7.1.26 of Abramowitz and Stegun, whose error is as small as that of an `f32`.
#[inline]
fn gelu(x: f32) -> f32 {
    let z = x.abs() * FRAC_1_SQRT_2;
    let t = 1.0 / (1.0 + z * 0.327_591_1);
    let polynomial = t
        * (0.254_829_6
            + t * (-0.284_496_72 + t * (1.421_413_8 + t * (-1.453_152_1 + t * 1.061_405_4))));
    let erf_of_z = 1.0 - polynomial * exp(-z * z);
    0.5 * (x + x.abs() * erf_of_z)
}

/// For `x` up to 0. Unlike `f32::exp` it is plain arithmetic, which the compiler does for several values at once.
#[inline]
fn exp(x: f32) -> f32 {
    // Adding this leaves the nearest whole number in the lowest bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    // Less changes no sum, and a subnormal result would slow the product that follows.
    let x = if x < -60.0 { -60.0 } else { x };
    let rounded = x * LOG2_E + ROUNDER;
    let power_of_two = f32::from_bits(rounded.to_bits().wrapping_add(127) << 23);
    let r = x - (rounded - ROUNDER) * LN_2;
    let tail = 1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0)));
    power_of_two * (1.0 + r * (1.0 + r * (0.5 + r * tail)))
}

/// `change` gets the values and the length of a row. No other tensor may share them, as is so after any arithmetic.
fn change(values: Tensor, change: impl Fn(&mut [f32], usize)) -> Result<Tensor> {
    values.inplace_op1(&InPlace(change))?;
    Ok(values)
}

struct InPlace<F>(F);

impl<F: Fn(&mut [f32], usize)> InplaceOp1 for InPlace<F> {
    fn name(&self) -> &'static str {
        "in-place"
    }

    fn cpu_fwd(&self, storage: &mut CpuStorage, layout: &Layout) -> Result<()> {
        let (CpuStorage::F32(values), Some((start, end)), Some(&width @ 1..)) =
            (storage, layout.contiguous_offsets(), layout.dims().last())
        else {
            bail!("expected contiguous rows of f32");
        };
        (self.0)(&mut values[start..end], width);
        Ok(())
    }
}
