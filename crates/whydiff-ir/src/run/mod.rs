//! Running a GPU kernel on the CPU.
//!
//! The kernel and what it calls are lowered once, to operations on scalars in registers. Work-groups run side by side;
//! the work-items of a group take turns, each running up to its next barrier. Every access to memory is checked.

mod argument;
mod arithmetic;
mod buffer;
mod builder;
mod builtins;
mod constants;
mod fault;
mod layout;
mod library;
mod lower;
mod machine;
mod memory;
mod opencl;
mod program;
mod scalar;
mod schedule;
mod target;

use argument::Bound;
pub use argument::{Argument, ArgumentError};
pub use buffer::{Buffer, Disagreement, Element, Mismatch, Number};
use builder::Builder;
pub use fault::{Fault, Site};
pub use target::Abi;

use crate::bitcode::BitcodeError;
use crate::model::{GlobalId, LocalId, Module, Scope};
use crate::print::{Labels, Names, Spellings, printing_order};

const LARGEST_GROUP: u64 = 4096;
/// How many registers the work-items of one group may have in all.
const MOST_REGISTERS: u64 = 1 << 27;

/// The work-items to run.
#[derive(Clone, Debug)]
pub struct Grid {
    dimensions: u8,
    global: [u64; 3],
    local: [u64; 3],
    offset: [u64; 3],
}

/// Why some sizes are no [`Grid`].
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum GridError {
    /// They differ in length.
    #[error("the global size needs one to three dimensions, and the local size and the offset may not have more")]
    Dimensions,
    /// One is out of range.
    #[error("each size must be at least 1, each size or offset below 2^32, and the work-items fewer than 2^48")]
    Range,
    /// The local size is too large.
    #[error("a work-group may have at most {LARGEST_GROUP} work-items")]
    Group,
}

impl Grid {
    /// Sizes that are left out are 1, and offsets 0. Where `local` does not divide `global`, the last group is smaller.
    pub fn new(global: &[u64], local: &[u64], offset: &[u64]) -> Result<Self, GridError> {
        if !(1..=3).contains(&global.len()) || local.len().max(offset.len()) > global.len() {
            return Err(GridError::Dimensions);
        }
        let count = |sizes: &[u64]| sizes.iter().fold(1, |all: u64, &size| all.saturating_mul(size));
        if [global, local, offset].concat().iter().any(|&size| size >= 1 << 32)
            || !(1..1 << 48).contains(&count(global))
            || count(local) == 0
        {
            return Err(GridError::Range);
        }
        if count(local) > LARGEST_GROUP {
            return Err(GridError::Group);
        }
        let pad = |sizes: &[u64], rest| [0, 1, 2].map(|at| sizes.get(at).copied().unwrap_or(rest));
        Ok(Self {
            dimensions: global.len() as u8,
            global: pad(global, 1),
            local: pad(local, 1),
            offset: pad(offset, 0),
        })
    }

    fn groups(&self) -> [u64; 3] {
        [0, 1, 2].map(|at| self.global[at].div_ceil(self.local[at]))
    }
}

/// What to run, and on what.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The kernel's name.
    pub kernel: String,
    /// The work-items.
    pub grid: Grid,
    /// One for each parameter.
    pub arguments: Vec<Argument>,
    /// Whether `llvm.fmuladd` and OpenCL's `mad` round once, as on a GPU with a fused instruction, and not twice.
    pub fuse: bool,
    /// The layout of amdgcn's implicit arguments, in place of the one that the module asks for.
    pub abi: Option<Abi>,
    /// How many operations on scalars one work-group may take.
    pub max_steps: u64,
}

impl Launch {
    /// A few seconds' worth.
    pub const DEFAULT_MAX_STEPS: u64 = 1_000_000_000;

    /// A launch with fused multiply-adds, the module's own layout and the default step limit.
    pub fn new(kernel: impl Into<String>, grid: Grid, arguments: Vec<Argument>) -> Self {
        Self { kernel: kernel.into(), grid, arguments, fuse: true, abi: None, max_steps: Self::DEFAULT_MAX_STEPS }
    }
}

/// Why a kernel did not run to its end. Only a [`RunError::Fault`] comes after it has started.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// No function with a body has the name.
    #[error("there is no kernel named {name}; the module has {}", listed(kernels))]
    NoSuchKernel {
        /// The name.
        name: String,
        /// The first few kernels that there are.
        kernels: Vec<String>,
    },
    /// The arguments do not fit the parameters.
    #[error("{problem}\n  {signature}")]
    Arguments {
        /// How they do not.
        problem: String,
        /// The kernel's name and parameters.
        signature: String,
    },
    /// The kernel uses functions or variables that are neither defined nor built in.
    #[error("the kernel uses what the module does not define and whydiff does not know: {}", .0.join(", "))]
    Unknown(Vec<String>),
    /// The kernel uses something else that cannot be run.
    #[error("cannot run {what}{}", site.as_ref().map_or(String::new(), |site| format!("\n{site}")))]
    Unsupported {
        /// What it is.
        what: String,
        /// The instruction that uses it.
        site: Option<Box<Site>>,
    },
    /// A function's body could not be decoded.
    #[error(transparent)]
    Bitcode(#[from] BitcodeError),
    /// The kernel did something that has no defined result.
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// What cannot be run, as the object of "cannot run".
struct Refusal(String);

fn refuse<T>(what: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal(what.into()))
}

impl From<Refusal> for RunError {
    fn from(Refusal(what): Refusal) -> Self {
        Self::Unsupported { what, site: None }
    }
}

fn listed(names: &[String]) -> String {
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Runs a kernel of the first of `modules` that defines it, and returns its buffers in the order of its parameters.
pub fn run(modules: &[Module], launch: &Launch) -> Result<Vec<Buffer>, RunError> {
    let (module, kernel) = find_kernel(modules, &launch.kernel)?;
    let mut builder = Builder::new(module, launch, kernel)?;
    let parameters = module.types.signature(module.global(kernel).value_type).unwrap_or_default().parameters;
    let Bound { leaves, buffers } = match builder.bind(parameters)? {
        Ok(bound) => bound,
        Err(problem) => return Err(RunError::Arguments { problem, signature: signature(modules, &launch.kernel)? }),
    };
    // If the kernel is also called, that is a second routine.
    builder.functions.push(kernel);
    loop {
        let lowered = builder.program.routines.len();
        if let Some(&id) = builder.functions.get(lowered) {
            let body = module.body(id)?;
            if let Err(Refusal(what)) =
                builder.routine(id, Scope::new(module, body.as_deref()), (lowered == 0).then_some(&leaves))
            {
                return Err(RunError::Unsupported {
                    what,
                    site: Site::new(module, &spellings(module), id, builder.origin.1).map(Box::new),
                });
            }
        } else if let Some(id) = builder.variables.pop() {
            builder.initialize(id)?;
        } else {
            break;
        }
    }
    let Builder { mut program, regions, unknown, .. } = builder;
    if !unknown.is_empty() {
        return Err(RunError::Unknown(unknown.into_iter().collect()));
    }
    if program.has_barrier
        && program.registers.len() as u64 * launch.grid.local.iter().product::<u64>() > MOST_REGISTERS
    {
        refuse("a kernel of this size in work-groups of this size")?;
    }
    program.resolve_labels();
    schedule::run(&program, &regions, &launch.grid, launch.max_steps)
        .map_err(|stopped| stopped.locate(module, &spellings(module)))?;
    Ok(buffers.into_iter().map(|(element, address)| Buffer { element, bytes: regions.bytes(address) }).collect())
}

fn find_kernel<'a>(modules: &'a [Module<'a>], name: &str) -> Result<(&'a Module<'a>, GlobalId), RunError> {
    const SHOWN: usize = 20;
    let defined = modules.iter().flat_map(|module| {
        module.order.iter().filter(|&&id| module.global(id).code().is_some()).map(move |&id| (module, id))
    });
    let is_named =
        |(module, id): &(&Module, GlobalId)| module.name(*id) == name.strip_prefix('@').unwrap_or(name).as_bytes();
    defined.clone().find(is_named).ok_or_else(|| {
        let kernels =
            defined.filter(|(module, id)| module.global(*id).function().is_some_and(|f| f.convention.is_kernel()));
        let kernels = kernels.take(SHOWN).map(|(module, id)| module.name(id).escape_ascii().to_string()).collect();
        RunError::NoSuchKernel { name: name.into(), kernels }
    })
}

fn spellings(module: &Module) -> Spellings {
    Spellings::new(module, Names::new(module, &printing_order(module), |_| true))
}

/// A kernel's name and parameters, as in the IR.
pub fn signature(modules: &[Module], kernel: &str) -> Result<String, RunError> {
    let (module, id) = find_kernel(modules, kernel)?;
    let spellings = spellings(module);
    let body = module.body(id)?.unwrap_or_default();
    let labels = Labels::new(Scope::new(module, Some(&body)));
    let parameters = body.locals.iter().take(body.argument_count).enumerate();
    let parameters: Vec<_> =
        parameters.map(|(at, local)| [spellings.ty(local.ty), labels.value(LocalId::new(at))].join(&b' ')).collect();
    Ok(String::from_utf8_lossy(&[spellings.global(id), b"(", &parameters.join(&b", "[..]), b")"].concat()).into())
}
