//! The source formats. Each has a module with a `read` function, from one input to its records.

pub mod code2seq;
pub mod convattn;
pub mod cubert;
pub mod cubert_vmr;
pub mod funcom;
pub mod great;
pub mod hoppity;
pub mod java;
pub mod manysstubs4j;
pub mod ogb_code;
pub mod retrieve_and_edit;
pub mod unified;

use tocopo_metrics::Metric;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum SourceFormat {
    /// GraphToOutputExample JSON lines
    Unified,
    /// Java source files, or folders of them: method names
    Java,
    /// .c2s files: method names
    #[strum(serialize = "code2seq")]
    Code2seq,
    /// *_methodnaming.json: method names
    Convattn,
    /// split/project/*.csv.gz of ogbg-code2: method names
    OgbCode,
    /// GREAT's JSON lines: variable misuse
    Great,
    /// JSON lines of CuBERT's EC, FD, SO, VM or WB: classification
    Cubert,
    /// JSON lines of CuBERT's VMR: variable misuse
    CubertVmr,
    /// Lists of names, or *_buggy.json files or folders of them: tree edits
    Hoppity,
    /// sstubs.json: types of bug
    #[strum(serialize = "manysstubs4j")]
    Manysstubs4j,
    /// functions.SPLIT, each beside its comments.SPLIT: summaries
    Funcom,
    /// Four-column TSV: function bodies
    RetrieveAndEdit,
}

impl SourceFormat {
    pub fn metric(self) -> Option<Metric> {
        Some(match self {
            Self::Unified => return None,
            Self::Java | Self::Code2seq => Metric::PooledF1,
            Self::Convattn | Self::OgbCode => Metric::ExampleF1,
            Self::Great | Self::CubertVmr => Metric::Repair,
            Self::Cubert | Self::Manysstubs4j => Metric::Accuracy,
            Self::Hoppity => Metric::ExactMatch,
            Self::Funcom => Metric::Bleu,
            Self::RetrieveAndEdit => Metric::Completion,
        })
    }
}
