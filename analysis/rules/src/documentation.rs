//! What users read about a rule or a kind of advice. `tocopo rule`, docs/rules.md and SARIF all show this.

#[derive(Clone, Copy, Debug)]
pub struct Documentation {
    pub name: &'static str,
    /// One sentence.
    pub summary: &'static str,
    /// What is looked at and what is not, in Markdown.
    pub details: &'static str,
    /// A function with the mistake.
    pub example: &'static str,
    /// The same function, put right.
    pub corrected: &'static str,
}

impl Documentation {
    /// All of it but the name, in Markdown.
    pub fn markdown(&self) -> String {
        let Self {
            name,
            summary,
            details,
            example,
            corrected,
        } = self;
        format!(
            "{summary}\n\n```python\n{example}\n```\n\nIt should be:\n\n```python\n{corrected}\n```\n\n{details}\n\n\
             A trained model makes this judgement, and it can be wrong. If the code is right, end the statement\n\
             with `# tocopo: ignore[{name}]`.\n"
        )
    }
}
