//! The two halves of a bundle's network, on ONNX Runtime.

use std::sync::Arc;

use ort::session::{Session, SessionInputValue};
use ort::value::{DynValue, Tensor};
use tocopo_models::bundle::{Bundle, LOGITS};
use tocopo_models::feed::Feed;
use tocopo_models::{Backend, Vocabulary};

use crate::{EngineError, Runtime};

/// Runs on the calling thread alone. Workers give the parallelism.
pub struct Sessions {
    encoder: Session,
    decoder: Session,
    vocabulary: Arc<Vocabulary>,
    heads: usize,
}

impl Sessions {
    pub fn new(runtime: &Runtime, bundle: &Bundle) -> Result<Self, EngineError> {
        let open = |onnx: &[u8]| -> Result<Session, EngineError> {
            let builder = Session::builder(&runtime.0)?.with_intra_threads(1)?.with_inter_threads(1)?;
            // No two batches have the same shape, so memory patterns would only pile up.
            Ok(builder
                .with_intra_op_spinning(false)?
                .with_memory_pattern(false)?
                .with_flush_to_zero()?
                .commit_from_memory(onnx)?)
        };
        Ok(Self {
            encoder: open(&bundle.encoder)?,
            decoder: open(&bundle.decoder)?,
            vocabulary: Arc::new(bundle.vocabulary.clone()),
            heads: bundle.manifest.description.architecture.heads,
        })
    }
}

fn inputs<'a>(feed: Feed) -> Result<Vec<(&'a str, SessionInputValue<'a>)>, EngineError> {
    let floats = feed.floats.into_iter().map(|(input, array)| {
        Ok((input.signature().0, Tensor::from_array((array.shape, array.data))?.into()))
    });
    let integers = feed.integers.into_iter().map(|(input, array)| {
        Ok((input.signature().0, Tensor::from_array((array.shape, array.data))?.into()))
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

    fn heads(&self) -> usize {
        self.heads
    }

    fn encode(&mut self, feed: Feed) -> Result<Self::Memory, EngineError> {
        Ok(self.encoder.run(inputs(feed)?)?.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    fn decode(&mut self, memory: &Self::Memory, feed: Feed) -> Result<Vec<f32>, EngineError> {
        let mut inputs = inputs(feed)?;
        inputs.extend(memory.iter().map(|(name, value)| (name.as_str(), value.into())));
        let outputs = self.decoder.run(inputs)?;
        let logits = outputs
            .get(LOGITS)
            .ok_or_else(|| EngineError::Onnx(format!("the decoder has no output `{LOGITS}`")))?;
        Ok(logits.try_extract_tensor::<f32>()?.1.to_vec())
    }
}
