//! `tocopo-train infiller`

use std::path::{Path, PathBuf};

use anyhow::Result;
use tocopo_train::infiller::{InfillerRecipe, InfillerRun};
use tocopo_train::recipe::RecipeOverride;
use tocopo_train::training::LAST;

use super::{CORPUS, HardwareArguments};

#[derive(clap::Args)]
pub struct InfillerArguments {
    recipe: PathBuf,
    /// Replaces a value of the recipe, as in context=1024.
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<RecipeOverride>,
    #[arg(long, value_name = "DIR", default_value = CORPUS)]
    corpus: PathBuf,
    /// Trains on these texts, such as those of `tocopo self-instruct`, in place of the corpus.
    #[arg(long, value_name = "FILE")]
    texts: Option<PathBuf>,
    /// The folder for the checkpoint [default: work/runs/NAME, by the recipe's name]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Starts a new run from this bundle's weights and tokenizer.
    #[arg(long, value_name = "BUNDLE")]
    from: Option<PathBuf>,
    #[command(flatten)]
    hardware: HardwareArguments,
}

impl InfillerArguments {
    pub fn run(&self) -> Result<()> {
        let recipe = &InfillerRecipe::load(&self.recipe, &self.set)?;
        let hardware = self.hardware.choose()?;
        let folder = &self
            .out
            .clone()
            .unwrap_or_else(|| Path::new("work/runs").join(&recipe.name));
        let texts = self.texts.as_deref();
        let from = self.from.as_deref();
        InfillerRun {
            recipe,
            corpus: &self.corpus,
            texts,
            folder,
            from,
            hardware,
        }
        .train()?;
        println!("the checkpoint is {}", folder.join(LAST).display());
        Ok(())
    }
}
