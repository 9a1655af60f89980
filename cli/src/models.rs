//! Loads the bundles that the user names, or the one that is built in.

use std::path::{Path, PathBuf};

use tocopo_manifest::Manifest;
use tocopo_models::bundle::{Bundle, DECODER, ENCODER, MANIFEST, VOCABULARY, parse_manifest};
use tocopo_storage::StoreError;

const EMBEDDED: [(&str, &[u8]); 4] = [
    (MANIFEST, include_bytes!("../../models/cubert-mt/manifest.json")),
    (
        VOCABULARY,
        include_bytes!("../../models/cubert-mt/vocabulary.json"),
    ),
    (ENCODER, include_bytes!("../../models/cubert-mt/encoder.onnx")),
    (DECODER, include_bytes!("../../models/cubert-mt/decoder.onnx")),
];

const EMBEDDED_NAME: &str = "the embedded model";

pub fn load(folders: &[PathBuf]) -> Result<Vec<Bundle>, StoreError> {
    if !folders.is_empty() {
        return folders.iter().map(|folder| Bundle::load(folder)).collect();
    }
    let file = |name: &str| {
        let found = EMBEDDED.iter().find(|(file, _)| *file == name);
        found
            .map(|&(_, bytes)| bytes.into())
            .ok_or(std::io::ErrorKind::NotFound.into())
    };
    Ok(vec![Bundle::read(Path::new(EMBEDDED_NAME), file)?])
}

/// Without touching the embedded weights, which a run that is wholly cached never needs.
pub fn manifest(folder: Option<&Path>) -> Result<Manifest, StoreError> {
    match folder {
        Some(folder) => Ok(Bundle::load(folder)?.manifest),
        None => parse_manifest(Path::new(EMBEDDED_NAME), EMBEDDED[0].1),
    }
}
