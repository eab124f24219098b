//! Reads tensors of a `.safetensors` file as floats, whatever type they are stored in.

use anyhow::{Context, Result, bail, ensure};
use rten_simd::f16;
use safetensors::{Dtype, SafeTensors};

pub struct Weights<'a>(SafeTensors<'a>);

/// A tensor seen as rows, decoded only when asked: an embedding matrix is most of a model.
pub struct Tensor<'a> {
    pub rows: usize,
    pub columns: usize,
    bytes: &'a [u8],
    decode: fn(&[u8]) -> Vec<f32>,
}

impl<'a> Weights<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let tensors = SafeTensors::deserialize(bytes);
        Ok(Self(tensors.context("model.safetensors is damaged")?))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.tensor(name).is_ok()
    }

    pub fn tensor(&self, name: &str) -> Result<Tensor<'a>> {
        let view = self.0.tensor(name).ok();
        let view = view.with_context(|| format!("the model has no tensor {name}"))?;
        let (rows, columns) = match *view.shape() {
            [columns] => (1, columns),
            [rows, columns] => (rows, columns),
            _ => (0, 0),
        };
        ensure!(rows > 0 && columns > 0, "{name} is not a vector or matrix");
        let decode: fn(&[u8]) -> Vec<f32> = match view.dtype() {
            Dtype::F64 => |bytes| decode(bytes, |b| f64::from_le_bytes(b) as f32),
            Dtype::F32 => |bytes| decode(bytes, f32::from_le_bytes),
            Dtype::F16 => |bytes| decode(bytes, |b| f16::from_bits(u16::from_le_bytes(b)).to_f32()),
            Dtype::BF16 => |bytes| decode(bytes, |[a, b]| f32::from_le_bytes([0, 0, a, b])),
            Dtype::I64 => |bytes| decode(bytes, |b| i64::from_le_bytes(b) as f32),
            Dtype::I32 => |bytes| decode(bytes, |b| i32::from_le_bytes(b) as f32),
            Dtype::I8 => |bytes| decode(bytes, |b| f32::from(i8::from_le_bytes(b))),
            other => bail!("{name} holds {other:?} values, which are not supported"),
        };
        Ok(Tensor { rows, columns, bytes: view.data(), decode })
    }

    /// All values of a tensor that must have the given shape; a vector is one row.
    pub fn values(&self, name: &str, rows: usize, columns: usize) -> Result<Vec<f32>> {
        let tensor = self.tensor(name)?;
        ensure!(
            (tensor.rows, tensor.columns) == (rows, columns),
            "{name} is {} × {}, not {rows} × {columns}",
            tensor.rows,
            tensor.columns
        );
        Ok((tensor.decode)(tensor.bytes))
    }
}

impl Tensor<'_> {
    pub fn row(&self, row: usize) -> Vec<f32> {
        let length = self.bytes.len() / self.rows;
        (self.decode)(&self.bytes[row * length..][..length])
    }
}

fn decode<const N: usize>(bytes: &[u8], value: impl Fn([u8; N]) -> f32) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&b| value(b)).collect()
}
