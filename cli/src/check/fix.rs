//! `--fix`: shows each repair and asks, since a model can be wrong.

use std::collections::HashSet;

use anstream::{eprint, eprintln};
use anyhow::{Context, Result, ensure};
use tocopo_programs::git;
use tocopo_python::Edit;
use tocopo_storage::FileEdit;

use crate::project::Projects;
use crate::report::{CheckedFile, frame, printable};

enum Decision {
    Apply,
    Leave,
    Quit,
}

/// How many of the accepted repairs were made, and how many could not be.
#[derive(Default)]
pub struct Repairs {
    pub applied: usize,
    pub refused: usize,
}

/// Applies the repairs that the user accepts, and takes them out of `files`.
pub fn offer(files: &mut [CheckedFile], projects: &Projects) -> Result<Repairs> {
    let mut repairs = Repairs::default();
    let mut quit = false;
    let mut seen = HashSet::new();
    // A file that is also reached through a link is offered once.
    for file in files
        .iter_mut()
        .filter(|file| seen.insert(file.location.canonicalize().unwrap_or(file.location.clone())))
    {
        let mut accepted = Vec::new();
        for diagnostic in file
            .diagnostics()?
            .into_iter()
            .filter(|diagnostic| diagnostic.is_finding())
        {
            if quit {
                break;
            }
            eprintln!("{}\n", frame(&diagnostic, &[], std::io::stderr()));
            match ask()? {
                Decision::Apply => {
                    accepted.push((diagnostic.fingerprint.to_owned(), diagnostic.placed.in_file));
                }
                Decision::Leave => {}
                Decision::Quit => quit = true,
            }
        }
        let (fingerprints, edits): (Vec<String>, Vec<Edit>) = accepted.into_iter().unzip();
        if edits.is_empty() {
            continue;
        } else if let Err(error) = write(file, &edits, projects) {
            eprintln!(
                "error: {}",
                printable(&format!("cannot repair {}: {error:#}", file.path))
            );
            repairs.refused += edits.len();
        } else {
            file.result
                .leave_out(&fingerprints.iter().map(String::as_str).collect());
            repairs.applied += edits.len();
        }
    }
    Ok(repairs)
}

/// With no more input, the answer is to quit.
fn ask() -> Result<Decision> {
    loop {
        eprint!("Apply this repair? [y]es, [N]o, [q]uit: ");
        let mut answer = String::new();
        let has_ended = std::io::stdin().read_line(&mut answer)? == 0;
        eprintln!();
        match answer.trim().to_lowercase().as_str() {
            _ if has_ended => return Ok(Decision::Quit),
            "y" | "yes" => return Ok(Decision::Apply),
            "" | "n" | "no" => return Ok(Decision::Leave),
            "q" | "quit" => return Ok(Decision::Quit),
            _ => {}
        }
    }
}

/// `edits` are in order and do not overlap, since no two findings are on one line.
fn write(file: &CheckedFile, edits: &[Edit], projects: &Projects) -> Result<()> {
    let root = &projects.of(&file.location)?.root;
    let root = git::root_of(root).unwrap_or(root);
    let real = file.location.canonicalize()?;
    ensure!(
        !file.location.starts_with(root) || real.starts_with(root.canonicalize()?),
        "a link leads out of the project, to {}",
        real.display()
    );
    let replacement = FileEdit::begin(&file.location)?;
    let bytes = std::fs::read(&file.location)?;
    ensure!(
        file.content
            .as_ref()
            .is_some_and(|content| content.bytes == bytes),
        "it has changed since it was checked"
    );
    let edited = edits
        .iter()
        .rev()
        .try_fold(bytes, |bytes, edit| tocopo_python::edit_bytes(&bytes, edit));
    Ok(replacement.commit(&edited.context("its encoding cannot hold the repair")?)?)
}
