//! A checkpoint: one safetensors file with the weights, the optimizer's state and a JSON header.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use crate::probe::Probe;
use crate::{Array, Description, StoreError, Vocabulary, Weights, parse_versioned, write_atomically};

pub const FORMAT: u32 = 1;
const HEADER_KEY: &str = "tocopo";
const OPTIMIZER_PREFIX: &str = "optimizer/";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub description: Description,
    pub vocabulary: Vocabulary,
    pub probe: Probe,
    /// The run's best validation score so far.
    pub best_score: Option<f64>,
    /// The same for each task, if the run keeps each one's best checkpoint.
    #[serde(default)]
    pub best_task_scores: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint {
    pub header: Header,
    pub weights: Weights,
    pub optimizer: Weights,
}

impl Checkpoint {
    pub fn save(&self, path: &Path) -> Result<(), StoreError> {
        let optimizer =
            self.optimizer.iter().map(|(name, array)| (format!("{OPTIMIZER_PREFIX}{name}"), array));
        let arrays = self.weights.iter().map(|(name, array)| (name.clone(), array)).chain(optimizer);
        let raw: Vec<(String, &Array<f32>, Vec<u8>)> = arrays
            .map(|(name, array)| {
                (name, array, array.data.iter().flat_map(|value| value.to_le_bytes()).collect())
            })
            .collect();
        let encode = || -> Result<Vec<u8>, Box<dyn std::error::Error>> {
            let views = raw.iter().map(|(name, array, bytes)| {
                Ok((name, TensorView::new(Dtype::F32, array.shape.clone(), bytes)?))
            });
            let views = views.collect::<Result<Vec<_>, safetensors::SafeTensorError>>()?;
            let metadata = HashMap::from([(HEADER_KEY.to_owned(), serde_json::to_string(&self.header)?)]);
            Ok(safetensors::serialize(views, Some(metadata))?)
        };
        write_atomically(path, &encode().map_err(|error| StoreError::damaged(path, error))?)
    }

    pub fn load(path: &Path) -> Result<Self, StoreError> {
        let bytes = std::fs::read(path).map_err(StoreError::io(path))?;
        let damaged = |error| StoreError::damaged(path, error);
        let (_, metadata) = SafeTensors::read_metadata(&bytes).map_err(damaged)?;
        let header = metadata.metadata().as_ref().and_then(|entries| entries.get(HEADER_KEY));
        let header = header.ok_or_else(|| StoreError::damaged(path, "it is not a tocopo checkpoint"))?;
        let header: Header = parse_versioned(path, header.as_bytes(), FORMAT)?;
        header.description.architecture.check().map_err(|reason| StoreError::damaged(path, reason))?;
        let (mut weights, mut optimizer) = (Weights::new(), Weights::new());
        for (name, view) in SafeTensors::deserialize(&bytes).map_err(damaged)?.tensors() {
            if view.dtype() != Dtype::F32 {
                return Err(StoreError::damaged(path, format!("`{name}` is not in single precision")));
            }
            let data = view.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
            let array = Array { shape: view.shape().to_vec(), data };
            match name.strip_prefix(OPTIMIZER_PREFIX) {
                Some(name) => optimizer.insert(name.into(), array),
                None => weights.insert(name, array),
            };
        }
        Ok(Self { header, weights, optimizer })
    }
}
