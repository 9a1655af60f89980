//! The small infilling model as it is stored: its checkpoint's header, and its bundle.

mod cursor;
pub mod tokenizer;

use std::path::Path;

use serde::{Deserialize, Serialize};
use tocopo_manifest::sha256;
use tocopo_storage::{StoreError, parse_versioned, replace_file};

pub use self::cursor::PositionCursor;
use self::tokenizer::Tokenizer;
use crate::bundle::MANIFEST;
use crate::checkpoint::CheckpointHeader;
use crate::network::infiller::{InfillerNetwork, InfillerShape};

pub const FORMAT: u32 = 1;
const NETWORK: &str = "infiller.onnx";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InfillerDescription {
    pub name: String,
    pub licence: String,
    pub shape: InfillerShape,
    /// The most tokens that it was trained on at once.
    pub context: usize,
    pub rope_base: f32,
    /// The text of the recipe that it was trained with.
    pub recipe: String,
    pub steps: u64,
    pub tokenizer: Tokenizer,
}

impl InfillerDescription {
    pub fn network(&self) -> InfillerNetwork {
        InfillerNetwork {
            shape: self.shape,
            tokens: self.tokenizer.count(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InfillerHeader {
    pub format: u32,
    pub description: InfillerDescription,
    /// Some tokens, and the trainer's logits after the last, with its weights rounded as a bundle stores them.
    pub probe: (Vec<u32>, Vec<f32>),
}

impl CheckpointHeader for InfillerHeader {
    const KEY: &str = "tocopo-infiller";
    const FORMAT: u32 = FORMAT;

    fn check(&self) -> Result<(), String> {
        self.description.shape.check()
    }
}

#[derive(Serialize, Deserialize)]
struct InfillerManifest {
    format: u32,
    /// The hash of the network's ONNX file.
    sha256: String,
    infiller: InfillerDescription,
}

pub struct InfillerBundle {
    pub description: InfillerDescription,
    pub onnx: Vec<u8>,
}

impl InfillerBundle {
    pub fn version(&self) -> String {
        sha256(&self.onnx)[..12].into()
    }

    pub fn save(&self, folder: &Path) -> Result<(), StoreError> {
        std::fs::create_dir_all(folder).map_err(StoreError::io(folder))?;
        replace_file(&folder.join(NETWORK), &self.onnx)?;
        let manifest = InfillerManifest {
            format: FORMAT,
            sha256: sha256(&self.onnx),
            infiller: self.description.clone(),
        };
        let path = folder.join(MANIFEST);
        replace_file(
            &path,
            &serde_json::to_vec(&manifest).map_err(|error| StoreError::damaged(&path, error))?,
        )
    }

    pub fn load(folder: &Path) -> Result<Self, StoreError> {
        let read = |path: &Path| std::fs::read(path).map_err(StoreError::io(path));
        let path = folder.join(MANIFEST);
        let network = folder.join(NETWORK);
        let manifest: InfillerManifest = parse_versioned(&path, &read(&path)?, FORMAT)?;
        manifest
            .infiller
            .shape
            .check()
            .map_err(|reason| StoreError::damaged(&path, reason))?;
        let onnx = read(&network)?;
        if sha256(&onnx) != manifest.sha256 {
            return Err(StoreError::damaged(
                &network,
                "its SHA-256 is not the one in the manifest",
            ));
        }
        Ok(Self {
            description: manifest.infiller,
            onnx,
        })
    }
}

/// The names under which the network takes a layer's keys and values, or gives them back.
pub fn cache_names(prefix: &str, layer: usize) -> [String; 2] {
    ["keys", "values"].map(|role| format!("{prefix}.{role}.{layer}"))
}
