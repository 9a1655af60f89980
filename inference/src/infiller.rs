//! The infilling model on ONNX Runtime.

use ort::session::Session;
use ort::value::{DynValue, TensorRef};
use tocopo_models::Array;
use tocopo_models::bundle::LOGITS;
use tocopo_models::infiller::{InfillerBundle, PositionCursor, cache_names};
use tocopo_models::network::infiller::InfillerNetwork;

use crate::session::{inputs, open};
use crate::{Device, EngineError, Runtime};

/// Runs on the calling thread alone.
pub struct InfillerSession {
    session: Session,
    network: InfillerNetwork,
    rope_base: f32,
}

/// What the network keeps of the tokens so far. Any number of continuations can start from one.
#[derive(Default)]
pub struct Past {
    cursor: PositionCursor,
    /// Each layer's keys, and then its values.
    tensors: Vec<DynValue>,
}

impl InfillerSession {
    pub fn new(runtime: &Runtime, bundle: &InfillerBundle, rope_base: f32) -> Result<Self, EngineError> {
        let session = open(runtime, &bundle.onnx, Device::CpuUnfused)?;
        Ok(Self {
            session,
            network: bundle.description.network(),
            rope_base,
        })
    }

    /// Reads `tokens` after `past`. Gives the logits that follow each, one after another.
    pub fn read(&mut self, past: &Past, tokens: &[u32]) -> Result<(Vec<f32>, Past), EngineError> {
        let shape = self.network.shape;
        let names = |tense| (0..shape.layers).flat_map(move |layer| cache_names(tense, layer));
        let ids = Array {
            shape: vec![1, tokens.len()],
            data: tokens.iter().map(|&token| token.into()).collect(),
        };
        let feed = shape.feed(ids, past.cursor, self.rope_base);
        let past_names = Vec::from_iter(names("past"));
        let mut inputs = inputs(&feed)?;
        for (index, name) in past_names.iter().enumerate() {
            let empty =
                || TensorRef::<f32>::from_array_view(([1, shape.heads, shape.head_width(), 0], &[][..]));
            inputs.push((
                name,
                if let Some(tensor) = past.tensors.get(index) {
                    tensor.into()
                } else {
                    empty()?.into()
                },
            ));
        }
        let mut outputs = self.session.run(inputs)?;
        let mut take = |name: &str| {
            outputs
                .remove(name)
                .ok_or_else(|| EngineError::Onnx(format!("there is no output `{name}`")))
        };
        let logits = take(LOGITS)?.try_extract_tensor::<f32>()?.1.to_vec();
        if logits.len() != tokens.len() * self.network.tokens {
            return Err(EngineError::Onnx("the network does not fit its tokenizer".into()));
        }
        let tensors = names("present")
            .map(|name| take(&name))
            .collect::<Result<_, _>>()?;
        let mut cursor = past.cursor;
        tokens.iter().for_each(|&token| _ = cursor.advance(token));
        Ok((logits, Past { cursor, tensors }))
    }
}
