//! How often the file repeats the runs of tokens around the change, as they are and as they would be.

use std::hash::BuildHasher;
use std::ops::RangeInclusive;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Evidence, Suspect};

const LENGTHS: RangeInclusive<usize> = 2..=6;

/// Counts take up to a hundred times their text, so a longer file is counted in parts.
const PART_BYTES: usize = 512 << 10;

/// Each word and each mark, with its offset. Comments and strings count, since they quote code too.
fn tokens(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut end = 0;
    std::iter::from_fn(move || {
        let rest = text[end..].trim_start();
        let start = text.len() - rest.len();
        let word = rest.find(|letter| !is_word(letter)).unwrap_or(rest.len());
        end = start + word.max(rest.chars().next()?.len_utf8());
        Some((start, &text[start..end]))
    })
}

fn hashes(text: &str) -> Vec<u64> {
    tokens(text)
        .map(|(_, token)| FxBuildHasher.hash_one(token))
        .collect()
}

/// Each run in one part of a file, with how often it occurs and where it first does.
pub(super) struct TokenRuns {
    part: usize,
    runs: FxHashMap<u64, (u32, u32)>,
}

impl TokenRuns {
    fn of(file: &str, part: usize) -> Self {
        let [start, end] = [part, part + 1].map(|part| file.floor_char_boundary(part * PART_BYTES));
        let text = &file[start..end];
        let placed =
            tokens(text).map(|(offset, token)| ((start + offset) as u32, FxBuildHasher.hash_one(token)));
        let (offsets, tokens): (Vec<_>, Vec<_>) = placed.unzip();
        let mut runs = FxHashMap::with_capacity_and_hasher(2 * tokens.len(), FxBuildHasher);
        for (run, &offset) in LENGTHS.flat_map(|length| tokens.windows(length).zip(&offsets)) {
            runs.entry(FxBuildHasher.hash_one(run)).or_insert((0, offset)).0 += 1;
        }
        Self { part, runs }
    }

    fn find(&self, run: &[u64]) -> (u32, u32) {
        self.runs
            .get(&FxBuildHasher.hash_one(run))
            .copied()
            .unwrap_or_default()
    }
}

pub(super) fn gather(suspect: &Suspect, evidence: &mut Evidence) {
    let part = suspect.subject.definition.span.start / PART_BYTES;
    let mut latest = suspect.file.runs.borrow_mut();
    latest.take_if(|runs| runs.part != part);
    let file = &*latest.get_or_insert_with(|| TokenRuns::of(suspect.file.text, part));
    let [now, repaired] = suspect.both(|function| hashes(function.source()));
    let same_start = now.iter().zip(&repaired).take_while(|(a, b)| a == b).count();
    let same_end = now
        .iter()
        .rev()
        .zip(repaired.iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    // For each run that holds the first or the last changed token: how often it occurs elsewhere, and where.
    let around = |tokens: &[u64], length: usize, itself: u32| {
        let ends = [same_start, tokens.len().saturating_sub(same_end + 1)];
        let runs = tokens.windows(length).enumerate();
        let runs = runs.filter(|(start, _)| ends.iter().any(|end| (*start..start + length).contains(end)));
        Vec::from_iter(
            runs.map(|(_, run)| file.find(run))
                .map(|(count, first)| (count.saturating_sub(itself), first)),
        )
    };
    let own = suspect
        .file
        .lines
        .whole_lines(suspect.subject.in_file(suspect.proposal.edit.span));
    let mut total = [0.0; 2];
    for length in LENGTHS {
        let sides = [around(&now, length, 1), around(&repaired, length, 0)];
        let mean = sides.each_ref().map(|runs| {
            runs.iter().map(|&(count, _)| (count as f32).ln_1p()).sum::<f32>() / runs.len().max(1) as f32
        });
        evidence.compare(&format!("of {length}"), mean);
        total = [total[0] + mean[0], total[1] + mean[1]];

        if length == *LENGTHS.end()
            && mean[0] == 0.0
            && let Some(&(_, first)) = sides[1]
                .iter()
                .filter(|&&(count, first)| count > 0 && !own.range().contains(&(first as usize)))
                .max()
        {
            let related = suspect.related(first as usize, "This code reads as the repair would.");
            evidence.reason(
                format!("line {} reads as the repair would", related.line),
                Some(related),
            );
        }
    }
    evidence.compare("all", total);
}
