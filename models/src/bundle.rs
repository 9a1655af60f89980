//! A bundle: the folder that a server loads, and that training can continue from.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;

use tocopo_manifest::{Description, Manifest, sha256};
use tocopo_storage::{StoreError, parse_versioned, replace_file};

use crate::Vocabulary;

pub const FORMAT: u32 = 1;

pub const MANIFEST: &str = "manifest.json";
pub const VOCABULARY: &str = "vocabulary.json";
pub const ENCODER: &str = "encoder.onnx";
pub const DECODER: &str = "decoder.onnx";

/// The name of the decoder's output.
pub const LOGITS: &str = "logits";

/// `folder` is only for messages.
pub fn parse_manifest(folder: &Path, json: &[u8]) -> Result<Manifest, StoreError> {
    let path = folder.join(MANIFEST);
    let manifest: Manifest = parse_versioned(&path, json, FORMAT)?;
    manifest
        .check()
        .map_err(|reason| StoreError::damaged(&path, reason))?;
    Ok(manifest)
}

pub fn save_manifest(manifest: &Manifest, folder: &Path) -> Result<(), StoreError> {
    let path = folder.join(MANIFEST);
    let json = serde_json::to_string_pretty(manifest).map_err(|error| StoreError::damaged(&path, error))?;
    replace_file(&path, (json + "\n").as_bytes())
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
            changed_lines: None,
            files: BTreeMap::new(),
            judge: None,
        };
        let mut bundle = Self {
            manifest,
            vocabulary,
            encoder: encoder.into(),
            decoder: decoder.into(),
        };
        bundle.manifest.files = bundle
            .files()
            .iter()
            .map(|(name, bytes)| ((*name).into(), sha256(bytes)))
            .collect();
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
        self.files()
            .iter()
            .try_for_each(|(name, bytes)| replace_file(&folder.join(name), bytes))?;
        save_manifest(&self.manifest, folder)
    }

    pub fn load(folder: &Path) -> Result<Self, StoreError> {
        Self::read(folder, |name| std::fs::read(folder.join(name)).map(Cow::Owned))
    }

    /// Reads a bundle's files through `file`, and checks their hashes. `folder` is only for messages.
    pub fn read(
        folder: &Path,
        file: impl Fn(&str) -> std::io::Result<Cow<'static, [u8]>>,
    ) -> Result<Self, StoreError> {
        let manifest = parse_manifest(
            folder,
            &file(MANIFEST).map_err(StoreError::io(&folder.join(MANIFEST)))?,
        )?;
        let verified = |name: &str| {
            let path = folder.join(name);
            let bytes = file(name).map_err(StoreError::io(&path))?;
            match manifest.files.get(name) == Some(&sha256(&bytes)) {
                true => Ok(bytes),
                false => Err(StoreError::damaged(
                    &path,
                    "its SHA-256 is not the one in the manifest",
                )),
            }
        };
        let vocabulary = serde_json::from_slice(&verified(VOCABULARY)?);
        let vocabulary = vocabulary.map_err(|error| StoreError::damaged(&folder.join(VOCABULARY), error))?;
        let encoder = verified(ENCODER)?;
        let decoder = verified(DECODER)?;
        Ok(Self {
            manifest,
            vocabulary,
            encoder,
            decoder,
        })
    }
}
