//! Puts code into Markdown blocks for a prompt, and takes it out of a reply.

/// A block whose fence nothing in `code` can close.
pub fn fence(language: &str, code: &str) -> String {
    let longest = code
        .split(|character| character != '`')
        .map(str::len)
        .max()
        .unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", code.trim_end())
}

/// The first block in `reply`, closed or not; or all of it, if it has none. It ends with a newline.
pub fn code(reply: &str) -> String {
    let ticks = |line: &str| line.trim_start().bytes().take_while(|&byte| byte == b'`').count();
    let mut lines = reply.lines();
    let block: Vec<&str> = match lines.find(|line| ticks(line) >= 3) {
        Some(opening) => {
            let margin = &opening[..opening.len() - opening.trim_start().len()];
            let inside = lines.take_while(|line| ticks(line) < ticks(opening));
            inside
                .map(|line| line.strip_prefix(margin).unwrap_or(line))
                .collect()
        }
        None => reply.lines().collect(),
    };
    format!("{}\n", block.join("\n").trim_start_matches('\n').trim_end())
}

#[cfg(test)]
mod tests {
    use super::{code, fence};

    #[test]
    fn finds_the_code_in_a_reply() {
        for (reply, expected) in [
            (
                "Sure:\n```python\n    x = 1\n```\nOr:\n```\ny\n```",
                "    x = 1\n",
            ),
            ("1. This:\n   ```\n   if x:\n       y", "if x:\n    y\n"),
            ("\nx = 1", "x = 1\n"),
            (&fence("python", "s = '''\n```\n'''\n"), "s = '''\n```\n'''\n"),
        ] {
            assert_eq!(code(reply), expected);
        }
    }
}
