//! A change to one file, and its diff.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

const CONTEXT: usize = 3;

#[derive(Clone, Debug)]
pub struct Patch {
    /// From the project's root.
    pub path: PathBuf,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

impl Patch {
    /// As git writes one, in the file's own encoding. `folder` leads from the repository to the project.
    pub fn diff(&self, folder: &Path) -> Vec<u8> {
        let [old, new] = [&self.before, &self.after]
            .map(|bytes| Vec::from_iter(bytes.split_inclusive(|&byte| byte == b'\n')));
        let start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let end =
            old[start..].iter().rev().zip(new[start..].iter().rev()).take_while(|(a, b)| a == b).count();
        let (above, below) =
            (&old[start.saturating_sub(CONTEXT)..start], &old[old.len() - end..][..end.min(CONTEXT)]);
        let (removed, added) = (&old[start..old.len() - end], &new[start..new.len() - end]);

        let [a, b] = ["a", "b"].map(|side| quoted(&Path::new(side).join(folder).join(&self.path)));
        let range =
            |lines: &[_]| format!("{},{}", start - above.len() + 1, above.len() + lines.len() + below.len());
        let header =
            format!("diff --git {a} {b}\n--- {a}\n+++ {b}\n@@ -{} +{} @@\n", range(removed), range(added));
        let mut diff = header.into_bytes();
        for (mark, lines) in [(b' ', above), (b'-', removed), (b'+', added), (b' ', below)] {
            for line in lines {
                diff.push(mark);
                diff.extend(*line);
                if !line.ends_with(b"\n") {
                    diff.extend(b"\n\\ No newline at end of file\n");
                }
            }
        }
        diff
    }
}

fn quoted(path: &Path) -> String {
    let bytes = path.as_os_str().as_bytes();
    let is_plain = |byte: &u8| byte.is_ascii_graphic() && !b"\"\\".contains(byte);
    let spell = |byte: &u8| match is_plain(byte) || *byte == b' ' {
        true => char::from(*byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    let text: String = bytes.iter().map(spell).collect();
    if bytes.iter().all(is_plain) { text } else { format!("\"{text}\"") }
}
