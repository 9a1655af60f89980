//! The `convert` command: from files in a source format to a data set.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use tocopo_graph::{Example, TASK_NODE};
use tocopo_metrics::Metric;

use crate::duplicates::NearIndex;
use crate::entry::{Entries, Entry, Outcome};
use crate::formats::{self, Format};
use crate::paths::{Layout, Representation};
use crate::store::{self, DatasetWriter, Split};
use crate::{parallel, select};

/// Converts files in a source format to a data set
#[derive(Clone, Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("inputs").required(true).multiple(true))]
pub struct Convert {
    format: Format,
    /// The data set's folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The inputs to train on
    #[arg(long, value_name = "PATH", num_args = 1.., group = "inputs")]
    train: Vec<PathBuf>,
    /// The inputs to validate on
    #[arg(long, value_name = "PATH", num_args = 1.., group = "inputs")]
    validation: Vec<PathBuf>,
    /// The inputs to test on
    #[arg(long, value_name = "PATH", num_args = 1.., group = "inputs")]
    test: Vec<PathBuf>,
    /// Take about this share of --train for validation
    #[arg(long, value_name = "PERCENT", value_parser = value_parser!(u64).range(1..100))]
    #[arg(requires = "train", conflicts_with = "validation")]
    validation_share: Option<u64>,
    /// Take about this share of --train for testing
    #[arg(long, value_name = "PERCENT", value_parser = value_parser!(u64).range(1..100))]
    #[arg(requires = "train", conflicts_with = "test")]
    test_share: Option<u64>,
    /// What to score predictions by [default: the format's; `unified` has none]
    #[arg(long)]
    metric: Option<Metric>,
    /// The graph to make of a method's paths [default: set-of-paths for code2seq, path-lengths for java]
    #[arg(long)]
    representation: Option<Representation>,
    /// Keep a sample of each method's paths [default: all for code2seq, 200 for java]
    #[arg(long, value_name = "N")]
    max_paths: Option<NonZeroUsize>,
    /// Skip, and count, the graphs with more nodes
    #[arg(long, value_name = "N")]
    max_nodes: Option<NonZeroUsize>,
    /// Convert an even sample of this many records of each split
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    /// For unified, keep this task's examples; for cubert and cubert-vmr, add a node that names it
    #[arg(long, value_name = "NAME")]
    task: Option<String>,
    /// For hoppity, the folder with the graphs that the lists name [default: each list's own]
    #[arg(long, value_name = "DIR")]
    graphs: Option<PathBuf>,
    /// Report and count malformed records, rather than stop at the first
    #[arg(long)]
    skip_malformed: bool,
    /// Drop near-duplicates of test examples from validation, and of both from training
    #[arg(long)]
    deduplicate: bool,
}

/// What becomes of an entry.
enum Fate {
    Written(Vec<u8>),
    Skipped(&'static str),
    Duplicate,
    Malformed(anyhow::Error),
}

impl Convert {
    pub fn run(&self) -> Result<()> {
        self.check()?;
        let metric = self.metric.or(self.format.metric());
        let metric = metric.with_context(|| format!("the {} format needs --metric", self.format))?;
        let mut writer = DatasetWriter::create(&self.out, &self.format.to_string(), metric)?;
        let mut held_out = Vec::new();
        for split in Split::ALL.into_iter().rev() {
            let index = self.convert(split, &held_out, &mut writer)?;
            held_out.push(index);
        }
        let dataset = writer.finish()?;
        Split::ALL
            .into_iter()
            .for_each(|split| println!("{split:<10}  {}", dataset.counts(split)));
        Ok(())
    }

    /// Refuses what can be refused before an old data set is deleted.
    fn check(&self) -> Result<()> {
        use Format::{Code2seq, Cubert, CubertVmr, Hoppity, Java, Unified};
        let options: [(_, _, &[Format]); _] = [
            (
                "--representation",
                self.representation.is_some(),
                &[Code2seq, Java],
            ),
            ("--max-paths", self.max_paths.is_some(), &[Code2seq, Java]),
            ("--task", self.task.is_some(), &[Unified, Cubert, CubertVmr]),
            ("--graphs", self.graphs.is_some(), &[Hoppity]),
        ];
        for (option, is_given, formats) in options {
            ensure!(
                !is_given || formats.contains(&self.format),
                "{option} does not apply to {}",
                self.format
            );
        }
        ensure!(
            self.shares().iter().sum::<u64>() < 100,
            "the shares leave nothing to train on"
        );
        let inputs = self.train.iter().chain(&self.validation).chain(&self.test);
        for input in inputs.clone().chain(&self.graphs) {
            input
                .metadata()
                .with_context(|| format!("cannot read {}", input.display()))?;
        }
        DatasetWriter::refuse_to_overwrite(&self.out, inputs)
    }

    /// Writes one split, and gives the index of it that later splits are deduplicated against.
    fn convert(&self, split: Split, held_out: &[NearIndex], writer: &mut DatasetWriter) -> Result<NearIndex> {
        let mut entries = self.entries(split);
        if let Some(limit) = self.limit {
            let total = self
                .entries(split)
                .try_fold(0, |total, entry| entry.map(|_| total + 1))?;
            (limit.get()..total).for_each(|_| writer.leave_out(split, "not sampled"));
            entries = Box::new(select::sample(entries, limit.get(), total));
        }
        let mut index = NearIndex::default();
        let mut is_empty = true;
        for judged in parallel::map(entries, |entry| self.judge(entry?, held_out)) {
            let (fate, likeness) = judged?;
            match fate {
                Fate::Written(line) => writer.push_encoded(split, &line)?,
                Fate::Skipped(cause) => writer.skip(split, cause),
                Fate::Duplicate => writer.leave_out(split, "near-duplicate"),
                Fate::Malformed(error) if self.skip_malformed => {
                    eprintln!("skipped {error:#}");
                    writer.skip(split, "malformed");
                }
                Fate::Malformed(error) => {
                    return Err(error.context("malformed record (see --skip-malformed)"));
                }
            }
            likeness
                .filter(|_| split != Split::Train)
                .inspect(|likeness| index.insert(likeness));
            is_empty = false;
        }
        let task = self
            .task
            .as_ref()
            .map(|task| format!(" of task {task}"))
            .unwrap_or_default();
        ensure!(
            !is_empty || self.inputs(split).is_empty(),
            "found no {} records{task} for {split}",
            self.format
        );
        Ok(index)
    }

    /// An entry's fate, and what to index of it. Size is judged last, so that the same records are
    /// duplicates in every representation.
    fn judge(&self, entry: Entry, held_out: &[NearIndex]) -> Result<(Fate, Option<Example>)> {
        let (mut example, likeness) = match entry.convert() {
            Ok(Outcome::Example { example, likeness }) => (example, likeness),
            Ok(Outcome::Skipped(cause)) => return Ok((Fate::Skipped(cause), None)),
            Err(error) => return Ok((Fate::Malformed(error), None)),
        };
        if let Some(task) = self.task.as_deref().filter(|_| self.format != Format::Unified) {
            example.graph.add_node(TASK_NODE, task, Vec::new());
            example.task = Some(task.into());
        }
        let is_near = |index: &NearIndex| index.has_near(likeness.as_deref().unwrap_or(&example));
        let fate = if self.deduplicate && held_out.iter().any(is_near) {
            return Ok((Fate::Duplicate, None));
        } else if self
            .max_nodes
            .is_some_and(|max| example.graph.nodes.len() > max.get())
        {
            Fate::Skipped("too many nodes")
        } else {
            Fate::Written(store::encode(&example)?)
        };
        Ok((
            fate,
            self.deduplicate
                .then(|| likeness.map_or(example, |likeness| *likeness)),
        ))
    }

    fn shares(&self) -> [u64; 2] {
        [self.validation_share, self.test_share].map(Option::unwrap_or_default)
    }

    fn inputs(&self, split: Split) -> &[PathBuf] {
        match split {
            Split::Validation if self.validation_share.is_none() => &self.validation,
            Split::Test if self.test_share.is_none() => &self.test,
            _ => &self.train,
        }
    }

    fn entries(&self, split: Split) -> Box<dyn Iterator<Item = Result<Entry>> + '_> {
        let read = |path: &PathBuf| {
            self.read(path)
                .unwrap_or_else(|error| Box::new([Err(error)].into_iter()))
        };
        let entries = self.inputs(split).iter().flat_map(read);
        match (split, self.shares()) {
            (Split::Validation, [0, _]) | (Split::Test, [_, 0]) => Box::new(entries),
            (_, shares) => Box::new(select::share(entries, split, shares)),
        }
    }

    fn read(&self, path: &Path) -> Result<Entries> {
        let layout = |representation, max_paths| Layout {
            representation: self.representation.unwrap_or(representation),
            max_paths: self.max_paths.map_or(max_paths, NonZeroUsize::get),
        };
        match self.format {
            Format::Unified => formats::unified::read(path, self.task.clone()),
            Format::Java => formats::java::read(path, layout(Representation::PathLengths, 200)),
            Format::Code2seq => formats::code2seq::read(path, layout(Representation::SetOfPaths, usize::MAX)),
            Format::Convattn => formats::convattn::read(path),
            Format::OgbCode => formats::ogb_code::read(path),
            Format::Great => formats::great::read(path),
            Format::Cubert => formats::cubert::read(path),
            Format::CubertVmr => formats::cubert_vmr::read(path),
            Format::Hoppity => formats::hoppity::read(path, self.graphs.as_deref()),
            Format::Manysstubs4j => formats::manysstubs4j::read(path),
            Format::Funcom => formats::funcom::read(path),
            Format::RetrieveAndEdit => formats::retrieve_and_edit::read(path),
        }
    }
}
