//! A checkpoint: one safetensors file with the weights, the optimizer's state and a JSON header.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tocopo_manifest::{Description, Prior};
use tocopo_storage::{StoreError, parse_versioned, replace_file};

use crate::probe::Probe;
use crate::{Array, Vocabulary, Weights};

pub const FORMAT: u32 = 1;
const OPTIMIZER_PREFIX: &str = "optimizer/";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GraphModelHeader {
    pub format: u32,
    pub description: Description,
    pub vocabulary: Vocabulary,
    pub probe: Probe,
    /// The run's best validation score so far.
    pub best_score: Option<f64>,
    /// Each task's best validation score, if the run keeps a best checkpoint for each.
    #[serde(default)]
    pub best_task_scores: BTreeMap<String, f64>,
    /// The prior of the bundle that the run started from. Export copies it to the new bundle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prior: Option<Prior>,
}

/// The header of one kind of model.
pub trait CheckpointHeader: Serialize + DeserializeOwned {
    /// The key of the safetensors metadata that holds the header, which tells the kinds apart.
    const KEY: &str;
    const FORMAT: u32;

    fn check(&self) -> Result<(), String>;
}

impl CheckpointHeader for GraphModelHeader {
    const KEY: &str = "tocopo";
    const FORMAT: u32 = FORMAT;

    fn check(&self) -> Result<(), String> {
        self.description.architecture.check()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Checkpoint<H = GraphModelHeader> {
    pub header: H,
    pub weights: Weights,
    pub optimizer: Weights,
}

impl<H: CheckpointHeader> Checkpoint<H> {
    pub fn save(&self, path: &Path) -> Result<(), StoreError> {
        let optimizer = self
            .optimizer
            .iter()
            .map(|(name, array)| (format!("{OPTIMIZER_PREFIX}{name}"), array));
        let arrays = self
            .weights
            .iter()
            .map(|(name, array)| (name.clone(), array))
            .chain(optimizer);
        let raw: Vec<(String, &Array<f32>, Vec<u8>)> = arrays
            .map(|(name, array)| {
                (
                    name,
                    array,
                    array.data.iter().flat_map(|value| value.to_le_bytes()).collect(),
                )
            })
            .collect();
        let encode = || -> Result<Vec<u8>, Box<dyn std::error::Error>> {
            let views = raw.iter().map(|(name, array, bytes)| {
                Ok((name, TensorView::new(Dtype::F32, array.shape.clone(), bytes)?))
            });
            let views = views.collect::<Result<Vec<_>, safetensors::SafeTensorError>>()?;
            let metadata = HashMap::from([(H::KEY.to_owned(), serde_json::to_string(&self.header)?)]);
            Ok(safetensors::serialize(views, Some(metadata))?)
        };
        replace_file(path, &encode().map_err(|error| StoreError::damaged(path, error))?)
    }

    pub fn load(path: &Path) -> Result<Self, StoreError> {
        let other = || {
            StoreError::damaged(
                path,
                "it is not a tocopo checkpoint of the kind that is needed here",
            )
        };
        Self::load_if_own(path)?.ok_or_else(other)
    }

    /// `None` for a safetensors file without this kind's header.
    pub fn load_if_own(path: &Path) -> Result<Option<Self>, StoreError> {
        let bytes = std::fs::read(path).map_err(StoreError::io(path))?;
        let damaged = |error| StoreError::damaged(path, error);
        let (_, metadata) = SafeTensors::read_metadata(&bytes).map_err(damaged)?;
        let Some(header) = metadata
            .metadata()
            .as_ref()
            .and_then(|entries| entries.get(H::KEY))
        else {
            return Ok(None);
        };
        let header: H = parse_versioned(path, header.as_bytes(), H::FORMAT)?;
        header
            .check()
            .map_err(|reason| StoreError::damaged(path, reason))?;
        let mut weights = Weights::new();
        let mut optimizer = Weights::new();
        for (name, view) in SafeTensors::deserialize(&bytes).map_err(damaged)?.tensors() {
            if view.dtype() != Dtype::F32 {
                return Err(StoreError::damaged(
                    path,
                    format!("`{name}` is not in single precision"),
                ));
            }
            let data = view
                .data()
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| f32::from_le_bytes(bytes))
                .collect();
            let array = Array {
                shape: view.shape().to_vec(),
                data,
            };
            match name.strip_prefix(OPTIMIZER_PREFIX) {
                Some(name) => optimizer.insert(name.into(), array),
                None => weights.insert(name, array),
            };
        }
        Ok(Some(Self {
            header,
            weights,
            optimizer,
        }))
    }
}
