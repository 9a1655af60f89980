//! Near misses of a right program, in Python or SQL, for the verifier to learn from.

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use tocopo_rank::tokens;

/// Any token may be replaced by another of its group.
const GROUPS: [&[&str]; 12] = [
    &["<", "<=", ">", ">=", "==", "!="],
    &["+", "-", "*", "/", "%"],
    &["0", "1", "2"],
    &["and", "or"],
    &["True", "False"],
    &["min", "max", "sum", "len"],
    &["all", "any"],
    &["AND", "OR"],
    &["ASC", "DESC"],
    &["MIN", "MAX", "SUM", "AVG", "COUNT"],
    &["DISTINCT", "ALL"],
    &["WHERE", "WHERE NOT"],
];

/// Up to `count` programs that differ from `program` in one token. Some may still be right.
pub fn mutants(program: &str, count: usize, seed: u64) -> Vec<String> {
    let mut edits = Vec::new();
    let mut end = 0;
    for token in tokens(program) {
        let start = program.len() - program[end..].trim_start().len();
        end = start + token.len();
        let group = GROUPS
            .into_iter()
            .filter(|group| group.contains(&token))
            .flatten();
        edits.extend(
            group
                .filter(|&&other| other != token)
                .map(|other| (start, end, other)),
        );
    }
    let chosen = edits.choose_multiple(&mut ChaCha8Rng::seed_from_u64(seed), count);
    chosen
        .map(|&(start, end, other)| [&program[..start], other, &program[end..]].concat())
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn changes_whole_tokens_one_at_a_time() {
        let mut mutants = super::mutants("é and band or 10", 9, 0);
        mutants.sort();
        assert_eq!(mutants, ["é and band and 10", "é or band or 10"]);
    }
}
