//! Puts the nearest training example into each graph, as for Retrieve and Edit.

mod index;
mod neighbour;

use std::fmt;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;
use tocopo_graph::Example;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use self::index::{BagOfWords, ScoreAccumulator, TfIdfIndex, TfIdfIndexBuilder};
use crate::store::encode;
use crate::{Dataset, DatasetWriter, RecordLocation, Split, StoredExample, read_unified};

const BATCH: usize = 512;

/// Put the nearest training example into each graph
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("target").required(true))]
pub struct RetrieveArguments {
    /// The data set whose training split is searched
    pub data: PathBuf,
    /// Write the whole data set here, with neighbours
    #[arg(long, value_name = "DIR", group = "target")]
    pub out: Option<PathBuf>,
    /// Print this file's records, with neighbours
    #[arg(long, value_name = "FILE", group = "target")]
    pub graphs: Option<PathBuf>,
    /// A training example retrieves none more similar than this, or the model would learn only to copy
    #[arg(long, default_value_t = 0.9, value_name = "COSINE")]
    pub max_similarity: f32,
    /// Nor any whose provenance starts with the same PARTS parts, which `/` and `:` separate
    #[arg(long, value_name = "PARTS", value_parser = clap::value_parser!(u8).range(1..))]
    pub apart: Option<u8>,
    /// Cut the neighbour short so that no graph grows beyond this
    #[arg(long, default_value_t = 1024, value_name = "COUNT")]
    pub max_nodes: usize,
}

impl RetrieveArguments {
    pub fn run(&self) -> Result<()> {
        ensure!(
            (0.0..=1.0).contains(&self.max_similarity),
            "--max-similarity must be from 0 to 1"
        );
        match (&self.out, &self.graphs) {
            (Some(out), None) => self.write_dataset(out),
            (None, Some(graphs)) => self.write_graphs(graphs, BufWriter::new(io::stdout())),
            _ => bail!("give either --out or --graphs"),
        }
    }

    fn write_dataset(&self, out: &Path) -> Result<()> {
        let is_input = out
            .canonicalize()
            .is_ok_and(|out| self.data.canonicalize().is_ok_and(|data| data == out));
        ensure!(
            !is_input,
            "{} is the input and would be overwritten; choose another --out",
            out.display()
        );
        let retriever = Retriever::new(self)?;
        let data = &retriever.data;
        let mut writer = DatasetWriter::create(out, data.source(), data.metric())?;
        for split in Split::ALL {
            let queries = data.examples(split)?.map(|stored| {
                stored.map(|stored| (stored.example, (split == Split::Train).then_some(stored.location)))
            });
            let stats = retriever.answer_all(queries, |line| writer.push_encoded(split, line))?;
            eprintln!("{split}: {stats}");
            let counts = data.counts(split);
            for (cause, count) in counts.skipped {
                (0..count).for_each(|_| writer.skip(split, &cause));
            }
            for (cause, count) in counts.dropped {
                (0..count).for_each(|_| writer.leave_out(split, &cause));
            }
        }
        writer.finish().map(drop)
    }

    /// Writes the records of the file `graphs`, with neighbours, one a line.
    pub fn write_graphs(&self, graphs: &Path, mut out: impl Write) -> Result<()> {
        let queries = read_unified(graphs)?.map(|example| Ok((example?, None)));
        Retriever::new(self)?.answer_all(queries, |line| Ok(out.write_all(line)?))?;
        Ok(out.flush()?)
    }
}

/// An example, and its location if it is a training example.
type RetrievalQuery = (Example, Option<RecordLocation>);

struct Retriever<'a> {
    options: &'a RetrieveArguments,
    data: Dataset,
    index: TfIdfIndex,
    /// One for each document of the index.
    indexed: Vec<IndexedExample>,
}

struct IndexedExample {
    location: RecordLocation,
    keys: RetrievalKeys,
}

/// Hashes of what decides whether one example may retrieve another.
struct RetrievalKeys {
    task: Option<u64>,
    source: Option<u64>,
}

impl RetrievalKeys {
    fn of(Example { task, provenance, .. }: &Example, apart: Option<u8>) -> Self {
        let source = apart.filter(|_| !provenance.is_empty()).map(|parts| {
            let parts = provenance.split(['/', ':']).take(parts.into());
            parts.fold(0, |hash, part| xxh3_64_with_seed(part.as_bytes(), hash))
        });
        Self {
            task: task.as_ref().map(|task| xxh3_64(task.as_bytes())),
            source,
        }
    }
}

impl<'a> Retriever<'a> {
    fn new(options: &'a RetrieveArguments) -> Result<Self> {
        let data = Dataset::open(&options.data)?;
        let name = options.data.display();
        let mut builder = TfIdfIndexBuilder::default();
        let mut indexed = Vec::new();
        for stored in data.examples(Split::Train)? {
            let StoredExample { example, location } = stored?;
            ensure!(
                !neighbour::has_neighbour(&example.graph),
                "{name} already has neighbours; give the data set without"
            );
            builder.add(BagOfWords::of(&example.graph));
            indexed.push(IndexedExample {
                location,
                keys: RetrievalKeys::of(&example, options.apart),
            });
        }
        ensure!(!indexed.is_empty(), "{name} has no training examples to retrieve");
        Ok(Self {
            options,
            data,
            index: builder.finish(),
            indexed,
        })
    }

    /// Answers one batch while it reads the next, and writes the records in order.
    fn answer_all(
        &self,
        mut queries: impl Iterator<Item = Result<RetrievalQuery>> + Send,
        mut write: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<RetrievalStats> {
        let mut read = || queries.by_ref().take(BATCH).collect::<Result<Vec<_>>>();
        let mut batch = read()?;
        let mut stats = RetrievalStats::default();
        while !batch.is_empty() {
            let answers = batch
                .into_par_iter()
                .map_init(ScoreAccumulator::default, |scratch, query| {
                    self.answer(query, scratch)
                });
            let (next, answers) = rayon::join(&mut read, || answers.collect::<Result<Vec<_>>>());
            for (line, found) in answers? {
                write(&line)?;
                stats.add(found);
            }
            batch = next?;
        }
        Ok(stats)
    }

    fn answer(
        &self,
        (mut example, location): RetrievalQuery,
        scratch: &mut ScoreAccumulator,
    ) -> Result<(Vec<u8>, Option<NeighbourMatch>)> {
        ensure!(
            !neighbour::has_neighbour(&example.graph),
            "a graph already has its neighbour; give the graphs without"
        );
        let keys = RetrievalKeys::of(&example, self.options.apart);
        let is_allowed = |document: usize| {
            let other = &self.indexed[document];
            let is_same_task = keys.task.is_none() || keys.task == other.keys.task;
            let is_same_source = keys.source.is_some() && keys.source == other.keys.source;
            // Only a training example has a location, and only it is kept from itself and its own source.
            let is_excluded = location.is_some_and(|location| location == other.location || is_same_source);
            is_same_task && !is_excluded
        };
        let max_similarity = location.map_or(1.0, |_| self.options.max_similarity);
        let Some((document, similarity)) = self.index.nearest(
            BagOfWords::of(&example.graph),
            max_similarity,
            is_allowed,
            scratch,
        ) else {
            return Ok((encode(&example)?, None));
        };
        let neighbour = self.data.fetch(Split::Train, self.indexed[document].location)?;
        neighbour::add_neighbour(&mut example.graph, &neighbour, similarity, self.options.max_nodes);
        Ok((
            encode(&example)?,
            Some(NeighbourMatch {
                similarity,
                has_same_output: neighbour.output == example.output,
            }),
        ))
    }
}

struct NeighbourMatch {
    similarity: f32,
    has_same_output: bool,
}

#[derive(Default)]
struct RetrievalStats {
    examples: usize,
    found: usize,
    same_outputs: usize,
    similarity: f64,
}

impl RetrievalStats {
    fn add(&mut self, found: Option<NeighbourMatch>) {
        self.examples += 1;
        if let Some(NeighbourMatch {
            similarity,
            has_same_output,
        }) = found
        {
            self.found += 1;
            self.same_outputs += usize::from(has_same_output);
            self.similarity += f64::from(similarity);
        }
    }
}

impl fmt::Display for RetrievalStats {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} of {} have a neighbour", self.found, self.examples)?;
        if self.found > 0 {
            let similarity = self.similarity / self.found as f64;
            let same = self.same_outputs as f64 / self.found as f64;
            write!(
                f,
                "; mean similarity {similarity:.2}, same output {:.1}%",
                100.0 * same
            )?;
        }
        Ok(())
    }
}
