//! Reads a tree of processes from `/proc`. On a system without `/proc`, every tree is empty.

use std::collections::HashMap;

use rustix::process::Pid;

pub struct Process {
    pub id: Pid,
    pub parent: Pid,
    pub threads: u32,
}

impl Process {
    fn read(id: Pid) -> Option<Self> {
        let stat = std::fs::read(format!("/proc/{}/stat", id.as_raw_pid())).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The process's name may hold spaces and brackets, so the fields are counted from its end.
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        Some(Self {
            id,
            parent: pid(fields.get(1)?)?,
            threads: fields.get(17)?.parse().ok()?,
        })
    }

    /// The proportional set size, which splits a shared page between its processes so that sums are fair.
    pub fn memory_bytes(&self) -> Option<u64> {
        let summary = std::fs::read_to_string(format!("/proc/{}/smaps_rollup", self.id.as_raw_pid())).ok()?;
        let size = summary.lines().find_map(|line| line.strip_prefix("Pss:"))?;
        Some(size.split_whitespace().next()?.parse::<u64>().ok()? << 10)
    }
}

fn pid(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|&number| number > 0)?)
}

/// `root` and all that descend from it, parents first.
pub fn process_tree(root: Pid) -> Vec<Process> {
    let mut children = HashMap::<Pid, Vec<Process>>::new();
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    for process in entries.filter_map(|entry| Process::read(pid(entry.file_name().to_str()?)?)) {
        children.entry(process.parent).or_default().push(process);
    }
    let mut found = Vec::from_iter(Process::read(root));
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|process| process.id) {
        found.extend(children.remove(&parent).unwrap_or_default());
        next += 1;
    }
    found
}
