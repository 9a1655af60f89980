//! A diagnostic's identity, which survives moved lines, reformatting and new models.

use std::collections::HashMap;

use tocopo_python::Module;

/// Hands out the fingerprints of one version of one file.
pub(crate) struct Fingerprints<'a> {
    path: &'a str,
    /// How often each has come up again.
    repeats: HashMap<String, usize>,
}

impl<'a> Fingerprints<'a> {
    pub fn new(path: &'a str) -> Self {
        Self {
            path,
            repeats: HashMap::new(),
        }
    }

    /// For a diagnostic at `offset`, in the function of that qualified name.
    pub fn next(&mut self, module: &Module, function: &str, offset: usize, rule: &str) -> String {
        let (statement, repeats) = module.statement(offset);
        let first = fingerprint(self.path, function, rule, &statement, repeats);
        // A notebook may define the same function again in another cell.
        match *self
            .repeats
            .entry(first.clone())
            .and_modify(|count| *count += 1)
            .or_insert(0)
        {
            0 => first,
            again => fingerprint(self.path, function, rule, first.as_bytes(), again),
        }
    }
}

/// Users store these in baselines, so the recipe must never change.
fn fingerprint(path: &str, function: &str, rule: &str, statement: &[u8], repeats: usize) -> String {
    let mut hasher = blake3::Hasher::new();
    for part in [
        path.as_bytes(),
        function.as_bytes(),
        rule.as_bytes(),
        statement,
        repeats.to_string().as_bytes(),
    ] {
        hasher.update(&(part.len() as u64).to_le_bytes()).update(part);
    }
    hasher.finalize().to_hex()[..32].into()
}
