//! The shipped bundle opens, and a corrupted copy is refused with the reason.

use std::path::Path;

use tocopo_models::bundle::{Bundle, ENCODER, MANIFEST};

fn load_error(file: &str, corrupt: impl Fn(Vec<u8>) -> Vec<u8>) -> String {
    let folder = tempfile::tempdir().unwrap();
    let bundle = Bundle::load(Path::new("cubert-mt")).unwrap();
    bundle.save(folder.path()).unwrap();
    assert_eq!(Bundle::load(folder.path()).unwrap().manifest, bundle.manifest);
    let path = folder.path().join(file);
    std::fs::write(&path, corrupt(std::fs::read(&path).unwrap())).unwrap();
    Bundle::load(folder.path()).unwrap_err().to_string()
}

#[test]
fn a_cut_file_is_refused() {
    assert!(
        load_error(ENCODER, |bytes| bytes[..100].into())
            .ends_with("encoder.onnx is damaged: its SHA-256 is not the one in the manifest")
    );
    assert!(load_error(MANIFEST, |bytes| bytes[..100].into()).contains("manifest.json is damaged"));
}

#[test]
fn a_newer_format_is_refused() {
    assert!(
        load_error(MANIFEST, |_| br#"{"format": 2}"#.into())
            .contains("has format 2, and this release reads formats up to 1")
    );
}
