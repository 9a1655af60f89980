//! Puts the nearest training example into each graph, as for Retrieve and Edit.

mod graft;
mod index;

use std::fmt;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;
use tocopo_graph::Example;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use self::index::{Bag, Builder, Index, Scratch};
use crate::store::encode;
use crate::{Dataset, DatasetWriter, Place, Split, Stored, read_unified};

const BATCH: usize = 512;

/// Put the nearest training example into each graph
#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("target").required(true))]
pub struct Retrieve {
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

impl Retrieve {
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
                stored.map(|stored| (stored.example, (split == Split::Train).then_some(stored.place)))
            });
            let tally = retriever.answer_all(queries, |line| writer.push_encoded(split, line))?;
            eprintln!("{split}: {tally}");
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

/// An example, and its place if it is a training example.
type Query = (Example, Option<Place>);

struct Retriever<'a> {
    options: &'a Retrieve,
    data: Dataset,
    index: Index,
    /// One for each document of the index.
    entries: Vec<Entry>,
}

struct Entry {
    place: Place,
    kin: Kin,
}

/// Hashes of what decides whether one example may retrieve another.
struct Kin {
    task: Option<u64>,
    source: Option<u64>,
}

impl Kin {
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
    fn new(options: &'a Retrieve) -> Result<Self> {
        let data = Dataset::open(&options.data)?;
        let name = options.data.display();
        let mut builder = Builder::default();
        let mut entries = Vec::new();
        for stored in data.examples(Split::Train)? {
            let Stored { example, place } = stored?;
            ensure!(
                !graft::is_done(&example.graph),
                "{name} already has neighbours; give the data set without"
            );
            builder.add(Bag::of(&example.graph));
            entries.push(Entry {
                place,
                kin: Kin::of(&example, options.apart),
            });
        }
        ensure!(!entries.is_empty(), "{name} has no training examples to retrieve");
        Ok(Self {
            options,
            data,
            index: builder.finish(),
            entries,
        })
    }

    /// Answers one batch while it reads the next, and writes the records in order.
    fn answer_all(
        &self,
        mut queries: impl Iterator<Item = Result<Query>> + Send,
        mut write: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<Tally> {
        let mut read = || queries.by_ref().take(BATCH).collect::<Result<Vec<_>>>();
        let mut batch = read()?;
        let mut tally = Tally::default();
        while !batch.is_empty() {
            let answers = batch
                .into_par_iter()
                .map_init(Scratch::default, |scratch, query| self.answer(query, scratch));
            let (next, answers) = rayon::join(&mut read, || answers.collect::<Result<Vec<_>>>());
            for (line, found) in answers? {
                write(&line)?;
                tally.add(found);
            }
            batch = next?;
        }
        Ok(tally)
    }

    fn answer(&self, (mut example, place): Query, scratch: &mut Scratch) -> Result<(Vec<u8>, Option<Found>)> {
        ensure!(
            !graft::is_done(&example.graph),
            "a graph already has its neighbour; give the graphs without"
        );
        let kin = Kin::of(&example, self.options.apart);
        let is_allowed = |document: usize| {
            let other = &self.entries[document];
            let is_own =
                |place| place == other.place || kin.source.is_some() && kin.source == other.kin.source;
            (kin.task.is_none() || kin.task == other.kin.task) && !place.is_some_and(is_own)
        };
        let ceiling = place.map_or(1.0, |_| self.options.max_similarity);
        let Some((document, similarity)) =
            self.index
                .nearest(Bag::of(&example.graph), ceiling, is_allowed, scratch)
        else {
            return Ok((encode(&example)?, None));
        };
        let neighbour = self.data.fetch(Split::Train, self.entries[document].place)?;
        graft::graft(&mut example.graph, &neighbour, similarity, self.options.max_nodes);
        Ok((
            encode(&example)?,
            Some(Found {
                similarity,
                is_answer: neighbour.output == example.output,
            }),
        ))
    }
}

struct Found {
    similarity: f32,
    is_answer: bool,
}

#[derive(Default)]
struct Tally {
    examples: usize,
    found: usize,
    answers: usize,
    similarity: f64,
}

impl Tally {
    fn add(&mut self, found: Option<Found>) {
        self.examples += 1;
        if let Some(Found {
            similarity,
            is_answer,
        }) = found
        {
            self.found += 1;
            self.answers += usize::from(is_answer);
            self.similarity += f64::from(similarity);
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} of {} have a neighbour", self.found, self.examples)?;
        if self.found > 0 {
            let [similarity, same] =
                [self.similarity, self.answers as f64].map(|sum| sum / self.found as f64);
            write!(
                f,
                "; mean similarity {similarity:.2}, same output {:.1}%",
                100.0 * same
            )?;
        }
        Ok(())
    }
}
