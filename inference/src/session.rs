//! The two halves of a bundle's network, on ONNX Runtime.

use std::sync::Arc;

use ort::session::{Session, SessionInputValue};
use ort::value::{DynValue, TensorRef};
use tocopo_manifest::Architecture;
use tocopo_models::bundle::{Bundle, LOGITS};
use tocopo_models::feed::Feed;
use tocopo_models::{Backend, Vocabulary};

use crate::{EngineError, Products, Runtime, fused};

/// Where the network runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Device {
    Cpu,
    /// With ONNX Runtime's own operators alone, which is slower.
    CpuUnfused,
    Cuda,
}

impl Device {
    /// Names the code that does the arithmetic here. Another's answers differ in their last digits.
    pub fn kernel(self) -> String {
        format!("{self:?} {} {}", std::env::consts::ARCH, Products::fastest())
    }
}

/// Runs on the calling thread alone. Workers give the parallelism.
pub struct Sessions {
    encoder: Session,
    decoder: Session,
    vocabulary: Arc<Vocabulary>,
    architecture: Architecture,
}

impl Sessions {
    pub fn new(runtime: &Runtime, bundle: &Bundle, device: Device) -> Result<Self, EngineError> {
        Self::with_products(runtime, bundle, device, Products::fastest())
    }

    /// `products` count only on [`Device::Cpu`].
    pub fn with_products(
        runtime: &Runtime,
        bundle: &Bundle,
        device: Device,
        products: Products,
    ) -> Result<Self, EngineError> {
        let architecture = bundle.manifest.description.architecture;
        let open = |onnx: &[u8]| {
            let fused = (device == Device::Cpu)
                .then(|| fused::fuse(onnx, architecture.heads, products))
                .flatten();
            open(runtime, fused.as_deref().unwrap_or(onnx), device)
        };
        Ok(Self {
            encoder: open(&bundle.encoder)?,
            decoder: open(&bundle.decoder)?,
            vocabulary: Arc::new(bundle.vocabulary.clone()),
            architecture,
        })
    }
}

pub(crate) fn open(runtime: &Runtime, onnx: &[u8], device: Device) -> Result<Session, EngineError> {
    let builder = Session::builder(&runtime.0)?
        .with_intra_threads(1)?
        .with_inter_threads(1)?
        .with_intra_op_spinning(false)?
        // No two batches have the same shape, so memory patterns would only pile up.
        .with_memory_pattern(false)?
        .with_flush_to_zero()?;
    let mut builder = match device {
        Device::Cpu => builder.with_operators(fused::domain()?)?,
        Device::CpuUnfused => builder,
        Device::Cuda => builder
            .with_execution_providers([ort::ep::CUDA::default()
                .with_tf32(false)
                .build()
                .error_on_failure()])
            .map_err(|error| EngineError::Cuda(error.to_string()))?,
    };
    Ok(builder.commit_from_memory(onnx)?)
}

pub(crate) fn inputs(feed: &Feed) -> Result<Vec<(&str, SessionInputValue<'_>)>, EngineError> {
    let floats = feed.floats.iter().map(|(input, array)| {
        Ok((
            input.signature().0,
            TensorRef::from_array_view((&array.shape[..], &array.data[..]))?.into(),
        ))
    });
    let integers = feed.integers.iter().map(|(input, array)| {
        Ok((
            input.signature().0,
            TensorRef::from_array_view((&array.shape[..], &array.data[..]))?.into(),
        ))
    });
    floats.chain(integers).collect()
}

impl Backend for Sessions {
    /// The encoder's outputs, which the decoder takes under the same names.
    type Memory = Vec<(String, DynValue)>;
    type Error = EngineError;

    fn vocabulary(&self) -> Arc<Vocabulary> {
        self.vocabulary.clone()
    }

    fn architecture(&self) -> Architecture {
        self.architecture
    }

    fn encode(&mut self, feed: &Feed) -> Result<Self::Memory, EngineError> {
        let outputs = self.encoder.run(inputs(feed)?)?;
        // With the wrong number, every edge would land in another cell and nothing would fail.
        let heads = self.architecture.heads;
        if outputs
            .get("keys.0")
            .is_none_or(|keys| keys.shape().get(1) != Some(&(heads as i64)))
        {
            return Err(EngineError::Onnx(format!(
                "the encoder does not have the manifest's {heads} heads"
            )));
        }
        Ok(outputs
            .into_iter()
            .map(|(name, value)| (name.into(), value))
            .collect())
    }

    fn decode(&mut self, memory: &Self::Memory, feed: &Feed) -> Result<Vec<f32>, EngineError> {
        let mut inputs = inputs(feed)?;
        inputs.extend(memory.iter().map(|(name, value)| (name.as_str(), value.into())));
        let outputs = self.decoder.run(inputs)?;
        let logits = outputs
            .get(LOGITS)
            .ok_or_else(|| EngineError::Onnx(format!("the decoder has no output `{LOGITS}`")))?;
        Ok(logits.try_extract_tensor::<f32>()?.1.to_vec())
    }
}
