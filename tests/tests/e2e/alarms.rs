//! A model's false alarms are found, and trained away.

use std::path::Path;

use serde::Deserialize;
use tocopo_tests::{binary, run, succeed};

use crate::pipeline::{trainer, workspace};

const TRAIN: &str = "train tiny.toml --set tasks={repair={}}";

#[derive(Deserialize)]
struct Screened {
    alarms: Vec<Alarm>,
}

#[derive(Deserialize)]
struct Alarm {
    project: String,
    path: String,
    line: u32,
    confidence: f32,
}

impl Alarm {
    fn place(&self) -> (&str, &str, u32) {
        (&self.project, &self.path, self.line)
    }
}

/// Trains the run `name`, and screens its model into `NAME.json`.
fn train_and_screen(folder: &Path, name: &str, options: &str, share: f64) -> Vec<Alarm> {
    succeed(&mut trainer(
        folder,
        &format!("{TRAIN} --out runs/{name} {options}"),
    ));
    let checkpoint = format!("runs/{name}/last.safetensors");
    succeed(
        binary("tocopo-export")
            .current_dir(folder)
            .args([&checkpoint, "--out", name]),
    );
    succeed(&mut trainer(
        folder,
        &format!("screen {name} --functions 300 --share {share} --out {name}.json"),
    ));
    let json = std::fs::read(folder.join(format!("{name}.json"))).unwrap();
    serde_json::from_slice::<Screened>(&json).unwrap().alarms
}

#[test]
fn revisiting_false_alarms_quiets_them() {
    let workspace = workspace();
    let folder = workspace.path();
    let first = train_and_screen(folder, "first", "--set schedule.steps=200", 0.05);
    assert_eq!(first.len(), 15);
    assert!(first.is_sorted_by(|a, b| a.confidence >= b.confidence));

    let noise = |name: &str, options: &str| -> f32 {
        let mut alarms = train_and_screen(
            folder,
            name,
            &format!("--from first --set schedule.steps=100{options}"),
            1.0,
        );
        alarms.retain(|alarm| first.iter().any(|old| old.place() == alarm.place()));
        alarms.iter().map(|alarm| alarm.confidence).sum()
    };
    let plain = noise("plain", "");
    let revisited = noise("revisited", " --set alarms.weight=3 --alarms first.json");
    assert!(revisited < 0.7 * plain, "{revisited} against {plain}");

    std::fs::write(folder.join("newer.json"), r#"{"format": 2}"#).unwrap();
    for (arguments, cause) in [
        (format!("{TRAIN} --alarms first.json"), "no [alarms] table"),
        (format!("{TRAIN} --set alarms.weight=1"), "--alarms gave none"),
        (
            format!("{TRAIN} --set alarms.weight=1 --alarms newer.json"),
            "format 2",
        ),
        ("screen first --share 0".into(), "above 0"),
    ] {
        let ran = run(&mut trainer(folder, &arguments));
        assert!(
            ran.code == 2 && ran.stderr.contains(cause),
            "{arguments}: {}",
            ran.stderr
        );
    }
}
