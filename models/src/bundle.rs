//! A bundle: the folder that a server loads, and that training can continue from.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Description, StoreError, Vocabulary, parse_versioned, write_atomically};

pub const FORMAT: u32 = 1;

pub const MANIFEST: &str = "manifest.json";
pub const VOCABULARY: &str = "vocabulary.json";
pub const ENCODER: &str = "encoder.onnx";
pub const DECODER: &str = "decoder.onnx";

/// The name of the decoder's output.
pub const LOGITS: &str = "logits";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    #[serde(flatten)]
    pub description: Description,
    pub calibration: Calibration,
    /// For the task that the model reviews with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prior: Option<Prior>,
    /// The SHA-256 of each other file.
    pub files: BTreeMap<String, String>,
}

/// How the odds that a function has a bug grow with its size. The network takes them to be even.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prior {
    /// The size from which they are even.
    pub nodes: f32,
    pub exponent: f32,
}

impl Prior {
    /// Keeps a plain bug in a tiny function above the thresholds.
    const LEAST_ODDS: f32 = 0.02;

    fn is_usable(self) -> bool {
        (1.0..=1e6).contains(&self.nodes) && self.exponent.abs() <= 4.0
    }

    pub fn odds(self, nodes: usize) -> f32 {
        (nodes as f32 / self.nodes).powf(self.exponent).clamp(Self::LEAST_ODDS, 1.0)
    }
}

/// By rule. Empty until a bundle is calibrated.
pub type Calibration = BTreeMap<String, RuleCalibration>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RuleCalibration {
    /// The least confidence that makes a finding.
    pub threshold: f32,
    /// Whether a review reports the rule unasked.
    pub default: bool,
}

impl Default for RuleCalibration {
    /// An uncalibrated rule is on, and reports what is likelier than not.
    fn default() -> Self {
        Self { threshold: 0.5, default: true }
    }
}

impl Manifest {
    /// Changes whenever the weights, the vocabulary or the calibration do.
    pub fn version(&self) -> String {
        let rules = self
            .calibration
            .iter()
            .map(|(rule, setting)| format!("{rule} {} {}", setting.threshold, setting.default));
        let prior = self.prior.map(|Prior { nodes, exponent }| format!("{nodes} {exponent}"));
        let parts: Vec<String> = self.files.values().cloned().chain(rules).chain(prior).collect();
        sha256(parts.join("\n").as_bytes())[..12].into()
    }

    pub fn rule(&self, name: &str) -> RuleCalibration {
        self.calibration.get(name).copied().unwrap_or_default()
    }

    /// `folder` is only for messages.
    pub fn parse(folder: &Path, json: &[u8]) -> Result<Self, StoreError> {
        let path = folder.join(MANIFEST);
        let manifest: Self = parse_versioned(&path, json, FORMAT)?;
        manifest.description.architecture.check().map_err(|reason| StoreError::damaged(&path, reason))?;
        if !manifest.prior.is_none_or(Prior::is_usable) {
            return Err(StoreError::damaged(&path, "its prior is out of range"));
        }
        Ok(manifest)
    }

    pub fn save(&self, folder: &Path) -> Result<(), StoreError> {
        let path = folder.join(MANIFEST);
        let json = serde_json::to_string_pretty(self).map_err(|error| StoreError::damaged(&path, error))?;
        write_atomically(&path, (json + "\n").as_bytes())
    }
}

#[derive(Clone, Debug)]
pub struct Bundle {
    pub manifest: Manifest,
    pub vocabulary: Vocabulary,
    pub encoder: Cow<'static, [u8]>,
    pub decoder: Cow<'static, [u8]>,
}

impl Bundle {
    pub fn new(description: Description, vocabulary: Vocabulary, encoder: Vec<u8>, decoder: Vec<u8>) -> Self {
        let manifest = Manifest {
            format: FORMAT,
            description,
            calibration: BTreeMap::new(),
            prior: None,
            files: BTreeMap::new(),
        };
        let mut bundle = Self { manifest, vocabulary, encoder: encoder.into(), decoder: decoder.into() };
        bundle.manifest.files =
            bundle.files().iter().map(|(name, bytes)| ((*name).into(), sha256(bytes))).collect();
        bundle
    }

    fn files(&self) -> [(&'static str, Cow<'_, [u8]>); 3] {
        let vocabulary = serde_json::to_vec(&self.vocabulary).expect("a vocabulary is lists of strings");
        [
            (VOCABULARY, vocabulary.into()),
            (ENCODER, Cow::Borrowed(&self.encoder)),
            (DECODER, Cow::Borrowed(&self.decoder)),
        ]
    }

    pub fn save(&self, folder: &Path) -> Result<(), StoreError> {
        std::fs::create_dir_all(folder).map_err(StoreError::io(folder))?;
        self.files().iter().try_for_each(|(name, bytes)| write_atomically(&folder.join(name), bytes))?;
        self.manifest.save(folder)
    }

    pub fn load(folder: &Path) -> Result<Self, StoreError> {
        Self::read(folder, |name| std::fs::read(folder.join(name)).map(Cow::Owned))
    }

    /// Reads a bundle's files through `file`, and checks their hashes. `folder` is only for messages.
    pub fn read(
        folder: &Path,
        file: impl Fn(&str) -> std::io::Result<Cow<'static, [u8]>>,
    ) -> Result<Self, StoreError> {
        let manifest =
            Manifest::parse(folder, &file(MANIFEST).map_err(StoreError::io(&folder.join(MANIFEST)))?)?;
        let verified = |name: &str| {
            let path = folder.join(name);
            let bytes = file(name).map_err(StoreError::io(&path))?;
            match manifest.files.get(name) == Some(&sha256(&bytes)) {
                true => Ok(bytes),
                false => Err(StoreError::damaged(&path, "its SHA-256 is not the one in the manifest")),
            }
        };
        let vocabulary = serde_json::from_slice(&verified(VOCABULARY)?);
        let vocabulary = vocabulary.map_err(|error| StoreError::damaged(&folder.join(VOCABULARY), error))?;
        let (encoder, decoder) = (verified(ENCODER)?, verified(DECODER)?);
        Ok(Self { manifest, vocabulary, encoder, decoder })
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}
