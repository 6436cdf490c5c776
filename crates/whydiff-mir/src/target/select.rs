//! Choosing the target: by the user's options, else the embedded module, else the file's RUN line.

use super::{Arch, Subtarget};
use crate::model::Attributes;

/// What llc's `-mtriple`, `-mcpu`, `-mattr` and `-target-abi` say.
#[derive(Clone, Debug, Default)]
pub struct TargetOptions {
    /// The target triple.
    pub triple: Option<String>,
    /// The processor.
    pub cpu: Option<String>,
    /// Features to add or remove, as in `+f,-c`.
    pub features: Option<String>,
    /// The ABI, as in `lp64d`.
    pub abi: Option<String>,
}

impl TargetOptions {
    /// The options of the first RUN line in `comments` that has any.
    pub(crate) fn from_run_line(comments: &str) -> Self {
        let mut options = Self::default();
        for (_, command) in comments.lines().filter_map(|line| line.split_once("RUN:")) {
            let mut words = command.split_whitespace().map(|word| word.trim_start_matches('-'));
            while let Some(word) = words.next() {
                let (name, value) = word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
                let mut value = || value.or_else(|| words.next()).map(|text| text.trim_matches(['"', '\'']).to_owned());
                match name {
                    "mtriple" => options.triple = value(),
                    "march" if options.triple.is_none() => options.triple = value().map(|arch| arch.replace('-', "_")),
                    "target-abi" => options.abi = value(),
                    "mcpu" => options.cpu = value(),
                    "mattr" => {
                        *options.features.get_or_insert_default() += &format!(",{}", value().unwrap_or_default())
                    }
                    _ => {}
                }
            }
            let found = options.triple.is_some() || options.cpu.is_some() || options.features.is_some();
            if found && !command.trim_end().ends_with('\\') {
                break;
            }
        }
        options
    }

    pub(crate) fn subtarget(&self, triple: &str, attributes: &Attributes, run: &Self) -> Subtarget {
        let applies = run.triple.as_deref().is_none_or(|other| Arch::of(other) == Arch::of(triple));
        let run_cpu = run.cpu.as_deref().filter(|_| applies);
        let cpu = self.cpu.as_deref().or(attributes.value("target-cpu")).or(run_cpu).unwrap_or_default();
        let run_features = run.features.as_deref().filter(|_| applies && self.features.is_none());
        let features = [run_features, attributes.value("target-features"), self.features.as_deref()];
        let mut subtarget = Subtarget::new(triple, cpu, features.into_iter().flatten());
        subtarget.abi = self.abi.as_deref().or(attributes.abi).or(run.abi.as_deref()).map(str::to_owned);
        subtarget
    }
}
