//! The `convert` command: from files in a source format to a data set.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::value_parser;
use tocopo_graph::{Example, TASK_NODE};
use tocopo_metrics::Metric;

use crate::duplicates::NearDuplicateGraphs;
use crate::formats::{self, SourceFormat};
use crate::paths::{PathOptions, Representation};
use crate::source_record::{Converted, SourceRecord, SourceRecords};
use crate::store::{self, DatasetWriter, Split};
use crate::{parallel, select};

/// Converts files in a source format to a data set
#[derive(Clone, Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("inputs").required(true).multiple(true))]
pub struct ConvertArguments {
    format: SourceFormat,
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

/// What becomes of a source record.
enum Disposition {
    Written(Vec<u8>),
    Skipped(&'static str),
    Duplicate,
    Malformed(anyhow::Error),
}

impl ConvertArguments {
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

    /// Checks the arguments first, so that a mistake in them does not cost the old data set in `--out`.
    fn check(&self) -> Result<()> {
        use SourceFormat::{Code2seq, Cubert, CubertVmr, Hoppity, Java, Unified};
        let options: [(_, _, &[SourceFormat]); _] = [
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
    fn convert(
        &self,
        split: Split,
        held_out: &[NearDuplicateGraphs],
        writer: &mut DatasetWriter,
    ) -> Result<NearDuplicateGraphs> {
        let mut records = self.records(split);
        if let Some(limit) = self.limit {
            let total = self
                .records(split)
                .try_fold(0, |total, record| record.map(|_| total + 1))?;
            (limit.get()..total).for_each(|_| writer.leave_out(split, "not sampled"));
            records = Box::new(select::sample(records, limit.get(), total));
        }
        let mut index = NearDuplicateGraphs::default();
        let mut is_empty = true;
        for processed in parallel::map(records, |record| self.process(record?, held_out)) {
            let (disposition, dedup_proxy) = processed?;
            match disposition {
                Disposition::Written(line) => writer.push_encoded(split, &line)?,
                Disposition::Skipped(cause) => writer.skip(split, cause),
                Disposition::Duplicate => writer.leave_out(split, "near-duplicate"),
                Disposition::Malformed(error) if self.skip_malformed => {
                    eprintln!("skipped {error:#}");
                    writer.skip(split, "malformed");
                }
                Disposition::Malformed(error) => {
                    return Err(error.context("malformed record (see --skip-malformed)"));
                }
            }
            // The training split comes last, so nothing is deduplicated against it.
            if let Some(dedup_proxy) = dedup_proxy.filter(|_| split != Split::Train) {
                index.insert(&dedup_proxy);
            }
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

    /// Converts a record, and gives what becomes of it and the example to index for deduplication. The
    /// size is checked last, so that the same records are duplicates in every representation.
    fn process(
        &self,
        record: SourceRecord,
        held_out: &[NearDuplicateGraphs],
    ) -> Result<(Disposition, Option<Example>)> {
        let (mut example, dedup_proxy) = match record.convert() {
            Ok(Converted::Example { example, dedup_proxy }) => (example, dedup_proxy),
            Ok(Converted::Skipped(cause)) => return Ok((Disposition::Skipped(cause), None)),
            Err(error) => return Ok((Disposition::Malformed(error), None)),
        };
        if let Some(task) = self
            .task
            .as_deref()
            .filter(|_| self.format != SourceFormat::Unified)
        {
            example.graph.add_node(TASK_NODE, task, Vec::new());
            example.task = Some(task.into());
        }
        let is_near =
            |index: &NearDuplicateGraphs| index.has_near(dedup_proxy.as_deref().unwrap_or(&example));
        let disposition = if self.deduplicate && held_out.iter().any(is_near) {
            return Ok((Disposition::Duplicate, None));
        } else if self
            .max_nodes
            .is_some_and(|max| example.graph.nodes.len() > max.get())
        {
            Disposition::Skipped("too many nodes")
        } else {
            Disposition::Written(store::encode(&example)?)
        };
        Ok((
            disposition,
            self.deduplicate
                .then(|| dedup_proxy.map_or(example, |dedup_proxy| *dedup_proxy)),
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

    fn records(&self, split: Split) -> Box<dyn Iterator<Item = Result<SourceRecord>> + '_> {
        let read = |path: &PathBuf| {
            self.read(path)
                .unwrap_or_else(|error| Box::new([Err(error)].into_iter()))
        };
        let records = self.inputs(split).iter().flat_map(read);
        match (split, self.shares()) {
            (Split::Validation, [0, _]) | (Split::Test, [_, 0]) => Box::new(records),
            (_, shares) => Box::new(select::share(records, split, shares)),
        }
    }

    fn read(&self, path: &Path) -> Result<SourceRecords> {
        let path_options = |representation, max_paths| PathOptions {
            representation: self.representation.unwrap_or(representation),
            max_paths: self.max_paths.map_or(max_paths, NonZeroUsize::get),
        };
        match self.format {
            SourceFormat::Unified => formats::unified::read(path, self.task.clone()),
            SourceFormat::Java => formats::java::read(path, path_options(Representation::PathLengths, 200)),
            SourceFormat::Code2seq => {
                formats::code2seq::read(path, path_options(Representation::SetOfPaths, usize::MAX))
            }
            SourceFormat::Convattn => formats::convattn::read(path),
            SourceFormat::OgbCode => formats::ogb_code::read(path),
            SourceFormat::Great => formats::great::read(path),
            SourceFormat::Cubert => formats::cubert::read(path),
            SourceFormat::CubertVmr => formats::cubert_vmr::read(path),
            SourceFormat::Hoppity => formats::hoppity::read(path, self.graphs.as_deref()),
            SourceFormat::Manysstubs4j => formats::manysstubs4j::read(path),
            SourceFormat::Funcom => formats::funcom::read(path),
            SourceFormat::RetrieveAndEdit => formats::retrieve_and_edit::read(path),
        }
    }
}
