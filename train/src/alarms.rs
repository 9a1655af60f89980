//! The training functions in which a model is surest of a bug.
//!
//! Nearly all are false alarms, and they are too rare for a run to meet by chance, so it revisits them.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rand::seq::SliceRandom;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use tocopo_rules::{Answer, Rule};

use crate::corpus::CorpusFunction;
use crate::eval::{CalibrationRun, EvaluatedModel};

const FORMAT: u32 = 1;

/// How many functions are screened at a time.
const CHUNK: usize = 20_000;

/// The file that `screen` writes. The most confident alarms come first.
#[derive(Debug, Serialize, Deserialize)]
pub struct Alarms {
    format: u32,
    pub alarms: Vec<Alarm>,
}

/// It only points into the corpus, so it cannot bring back a function that a later corpus leaves out.
#[derive(Debug, Serialize, Deserialize)]
pub struct Alarm {
    project: String,
    path: String,
    /// The line on which the function starts.
    line: u32,
    rule: Rule,
    pub confidence: f32,
    message: String,
}

impl Alarms {
    /// Screens a random `count` of the functions, and keeps the given `share` of those.
    pub fn screen(
        evaluated: &EvaluatedModel,
        mut records: Vec<CorpusFunction>,
        count: usize,
        share: f64,
    ) -> Result<Self> {
        ensure!(
            share > 0.0 && share <= 1.0,
            "the share to keep must be above 0 and at most 1"
        );
        let task = evaluated.review_task()?;
        records.retain(|record| record.suits(task));
        records.shuffle(&mut crate::rng("alarms", &[]));
        records.truncate(count);
        let mut alarms = Vec::new();
        let mut screened = 0;
        for chunk in records.chunks(CHUNK) {
            let answers = CalibrationRun::on_unmodified(&*evaluated.predictor, task, chunk)?;
            alarms.extend(
                chunk
                    .iter()
                    .zip(answers)
                    .filter_map(|(record, answer)| Alarm::of(record, answer?)),
            );
            screened += chunk.len();
            eprintln!("{screened} of {} functions screened", records.len());
        }
        alarms.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        alarms.truncate((share * records.len() as f64).ceil() as usize);
        Ok(Self {
            format: FORMAT,
            alarms,
        })
    }

    pub fn load(path: &Path) -> Result<Vec<Alarm>> {
        let json = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(tocopo_storage::parse_versioned::<Self>(path, &json, FORMAT)?.alarms)
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        std::fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
        Ok(tocopo_storage::replace_file(
            path,
            &serde_json::to_vec_pretty(self)?,
        )?)
    }
}

impl Alarm {
    fn of(record: &CorpusFunction, answer: Answer) -> Option<Self> {
        let best = answer.repairs?.into_iter().next()?;
        Some(Self {
            project: record.project.clone(),
            path: record.path.clone(),
            line: record.line,
            rule: best.rule,
            confidence: best.confidence,
            message: best.message,
        })
    }
}

/// The `records` that `alarms` point to.
pub(crate) fn flagged<'a>(alarms: &[Alarm], records: &'a [CorpusFunction]) -> Vec<&'a CorpusFunction> {
    let places = FxHashSet::from_iter(
        alarms
            .iter()
            .map(|alarm| (&alarm.project, &alarm.path, alarm.line)),
    );
    records
        .iter()
        .filter(|record| places.contains(&(&record.project, &record.path, record.line)))
        .collect()
}
