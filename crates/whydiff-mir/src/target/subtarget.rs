//! A target with a processor and features chosen.

use fixedbitset::FixedBitSet;

use super::{Arch, OperandRule, OperandType, Set, Target};
use crate::ids::{ClassId, PhysReg};

#[derive(Clone)]
pub struct Subtarget {
    pub target: &'static Target,
    pub triple: String,
    pub abi: Option<String>,
    features: FixedBitSet,
    mode: usize,
}

/// The values that an immediate operand can take.
pub struct ImmediateRange {
    pub least: i64,
    pub greatest: i64,
    pub step: i64,
    pub takes_zero: bool,
    pub takes_symbols: bool,
    pub takes_registers: bool,
}

impl ImmediateRange {
    pub fn contains(&self, value: i64) -> bool {
        (self.least..=self.greatest).contains(&value) && value % self.step == 0 && (value != 0 || self.takes_zero)
    }
}

impl Subtarget {
    /// `feature_lists` are applied in order, each like llc's `-mattr`.
    pub fn new<'f>(triple: &str, processor: &str, feature_lists: impl Iterator<Item = &'f str>) -> Self {
        let target = Arch::of(triple).target();
        let features = FixedBitSet::with_capacity(target.feature_names.count());
        let mut subtarget = Self { target, triple: triple.to_owned(), abi: None, features, mode: 0 };
        if let Some(processor) = target.processor_names.find::<usize>(processor) {
            target.processor_features.get(processor).iter().for_each(|&feature| subtarget.enable(feature.into()));
        }
        for flag in feature_lists.flat_map(|list| list.split(',')) {
            let name = flag.trim_start_matches(['+', '-']).to_ascii_lowercase();
            match target.feature_names.find(&name) {
                Some(feature) if flag.starts_with('-') => subtarget.disable(feature),
                Some(feature) => subtarget.enable(feature),
                None => {}
            }
        }
        subtarget.mode = target.mode_names.find(subtarget.mode_name()).unwrap_or(0);
        subtarget
    }

    fn enable(&mut self, feature: usize) {
        if !self.features.put(feature) {
            self.target.feature_implies.get(feature).iter().for_each(|&implied| self.enable(implied.into()));
        }
    }

    fn disable(&mut self, feature: usize) {
        if self.features.contains(feature) {
            self.features.remove(feature);
            for other in 0..self.features.len() {
                if self.target.feature_implies.get(other).contains(&(feature as u16)) {
                    self.disable(other);
                }
            }
        }
    }

    /// The names are those that `tools/mir/tables.sh` gives.
    fn mode_name(&self) -> &'static str {
        match self.target.arch {
            Arch::RiscV if self.triple.starts_with("riscv32") => "rv32",
            Arch::RiscV => "rv64",
            Arch::X86 if self.triple.ends_with("x32") => "x32",
            Arch::X86 if !self.triple.split('-').next().is_some_and(|arch| arch.contains("64")) => "32",
            Arch::Amdgpu if self.has("gfx90a-insts") => "agpr-aligned",
            Arch::Amdgpu if self.has("gfx1250-insts") => "aligned",
            Arch::Amdgpu if self.is_wave32() => "wave32",
            Arch::Amdgpu => "wave64",
            _ => "64",
        }
    }

    pub fn is_wave32(&self) -> bool {
        self.has("gfx10-insts") && !self.has("wavefrontsize64")
    }

    pub fn has(&self, feature: &str) -> bool {
        self.target.feature_names.find(feature).is_some_and(|feature| self.features.contains(feature))
    }

    pub fn operand_class(&self, rule: OperandRule) -> Option<ClassId> {
        let class = rule.class?;
        let class =
            if rule.class_by_mode { self.target.mode_classes.get(self.mode)[usize::from(class)] } else { class };
        (class != u16::MAX).then_some(ClassId(class))
    }

    pub fn class_bits(&self, class: ClassId) -> Option<u32> {
        self.target.mode_class_bits.get(self.mode).get(usize::from(class)).map(|&bits| bits.into())
    }

    /// The registers that are reserved in a function without attributes or a frame.
    pub fn reserved(&self) -> Set<'static> {
        self.target.mode_reserved.get(self.mode)
    }

    /// The callee-saved registers of the default calling convention.
    pub fn callee_saved(&self) -> impl Iterator<Item = PhysReg> + use<> {
        self.target.mode_callee_saved.get(self.mode).iter().copied().map(PhysReg)
    }

    pub fn immediate_range(&self, rule: OperandRule) -> Option<ImmediateRange> {
        let OperandType::Target(kind) = rule.kind else { return None };
        let ranges: &[[i64; 5]] = self.target.mode_immediates.get(self.mode).as_chunks().0;
        let [_, least, greatest, step, others] =
            ranges[ranges.binary_search_by_key(&kind.into(), |row| row[0]).ok()?];
        let takes = |bit: i64| others & bit != 0;
        Some(ImmediateRange {
            least,
            greatest,
            step,
            takes_zero: takes(1),
            takes_symbols: takes(2),
            takes_registers: takes(4),
        })
    }
}
