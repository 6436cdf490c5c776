//! The closed sets of keywords, each with its spelling and its number in bitcode.

macro_rules! keywords {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal $($code:literal)*),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $($variant),*
        }

        impl Keyword for $name {
            #[inline]
            fn text(self) -> &'static str {
                match self {
                    $(Self::$variant => $text),*
                }
            }

            fn from_text(text: &str) -> Option<Self> {
                match text {
                    $($text => Some(Self::$variant),)*
                    _ => None,
                }
            }

            fn from_code(code: u64) -> Option<Self> {
                match code {
                    $($($code => Some(Self::$variant),)*)*
                    _ => None,
                }
            }
        }
    )*};
}

pub trait Keyword: Copy {
    fn text(self) -> &'static str;
    fn from_text(text: &str) -> Option<Self>;
    fn from_code(code: u64) -> Option<Self>;
}

keywords! {
    /// A type without parameters.
    Primitive {
        Void = "void" 2, Float = "float" 3, Double = "double" 4, Label = "label" 5, Half = "half" 10,
        X86Fp80 = "x86_fp80" 13, Fp128 = "fp128" 14, PpcFp128 = "ppc_fp128" 15, Metadata = "metadata" 16,
        X86Mmx = "x86_mmx" 17, Token = "token" 22, BFloat = "bfloat" 23, X86Amx = "x86_amx" 24,
    }
    Linkage {
        External = "external" 0 5 6 15, Appending = "appending" 2, Internal = "internal" 3,
        ExternWeak = "extern_weak" 7, Common = "common" 8, Private = "private" 9 13 14,
        AvailableExternally = "available_externally" 12, Weak = "weak" 1 16, WeakOdr = "weak_odr" 10 17,
        LinkOnce = "linkonce" 4 18, LinkOnceOdr = "linkonce_odr" 11 19,
    }
    Visibility { Hidden = "hidden" 1, Protected = "protected" 2 }
    DllStorage { Import = "dllimport" 1, Export = "dllexport" 2 }
    ThreadLocal {
        General = "generaldynamic" 1, LocalDynamic = "localdynamic" 2, InitialExec = "initialexec" 3,
        LocalExec = "localexec" 4,
    }
    UnnamedAddress { Global = "unnamed_addr" 1, Local = "local_unnamed_addr" 2 }
    CodeModel { Tiny = "tiny" 1, Small = "small" 2, Kernel = "kernel" 3, Medium = "medium" 4, Large = "large" 5 }
    /// The code is the bit's position.
    Sanitizer {
        NoAddress = "no_sanitize_address" 0, NoHwAddress = "no_sanitize_hwaddress" 1, MemTag = "sanitize_memtag" 2,
        DynamicInit = "sanitize_address_dyninit" 3,
    }
    Selection {
        Any = "any" 1, ExactMatch = "exactmatch" 2, Largest = "largest" 3, NoDeduplicate = "nodeduplicate" 4,
        SameSize = "samesize" 5, NoDuplicates = "noduplicates",
    }
    Ordering {
        Unordered = "unordered" 1, Monotonic = "monotonic" 2, Acquire = "acquire" 3, Release = "release" 4,
        AcquireRelease = "acq_rel" 5, Sequential = "seq_cst" 6,
    }
    AtomicOperation {
        Exchange = "xchg" 0, Add = "add" 1, Sub = "sub" 2, And = "and" 3, Nand = "nand" 4, Or = "or" 5, Xor = "xor" 6,
        Max = "max" 7, Min = "min" 8, UMax = "umax" 9, UMin = "umin" 10, FAdd = "fadd" 11, FSub = "fsub" 12,
        FMax = "fmax" 13, FMin = "fmin" 14, IncrementWrap = "uinc_wrap" 15, DecrementWrap = "udec_wrap" 16,
        SubIfAbove = "usub_cond" 17, SubSaturating = "usub_sat" 18, FMaximum = "fmaximum" 19, FMinimum = "fminimum" 20,
    }
    IntPredicate {
        Eq = "eq" 32, Ne = "ne" 33, Ugt = "ugt" 34, Uge = "uge" 35, Ult = "ult" 36, Ule = "ule" 37, Sgt = "sgt" 38,
        Sge = "sge" 39, Slt = "slt" 40, Sle = "sle" 41,
    }
    /// As a number, its bits accept: 1 equal, 2 greater, 4 less, 8 unordered.
    FloatPredicate {
        False = "false" 0, Oeq = "oeq" 1, Ogt = "ogt" 2, Oge = "oge" 3, Olt = "olt" 4, Ole = "ole" 5, One = "one" 6,
        Ord = "ord" 7, Uno = "uno" 8, Ueq = "ueq" 9, Ugt = "ugt" 10, Uge = "uge" 11, Ult = "ult" 12, Ule = "ule" 13,
        Une = "une" 14, True = "true" 15,
    }
    Tail { May = "tail", Must = "musttail", Never = "notail" }
    /// Only the casts have codes.
    Opcode {
        Trunc = "trunc" 0, ZExt = "zext" 1, SExt = "sext" 2, FpToUi = "fptoui" 3, FpToSi = "fptosi" 4,
        UiToFp = "uitofp" 5, SiToFp = "sitofp" 6, FpTrunc = "fptrunc" 7, FpExt = "fpext" 8, PtrToInt = "ptrtoint" 9,
        IntToPtr = "inttoptr" 10, BitCast = "bitcast" 11, AddrSpaceCast = "addrspacecast" 12,
        PtrToAddr = "ptrtoaddr" 13,
        Add = "add", Sub = "sub", Mul = "mul", UDiv = "udiv", SDiv = "sdiv", URem = "urem", SRem = "srem", Shl = "shl",
        LShr = "lshr", AShr = "ashr", And = "and", Or = "or", Xor = "xor", FAdd = "fadd", FSub = "fsub", FMul = "fmul",
        FDiv = "fdiv", FRem = "frem",
        Ret = "ret", Br = "br", Switch = "switch", IndirectBr = "indirectbr", Invoke = "invoke", CallBr = "callbr",
        Resume = "resume", Unreachable = "unreachable", CleanupRet = "cleanupret", CatchRet = "catchret",
        CatchSwitch = "catchswitch",
        DbgValue = "#dbg_value", DbgDeclare = "#dbg_declare", DbgAssign = "#dbg_assign", DbgLabel = "#dbg_label",
        DbgDeclareValue = "#dbg_declare_value",
        FNeg = "fneg", Freeze = "freeze", ICmp = "icmp", FCmp = "fcmp", Select = "select", Phi = "phi", Call = "call",
        Alloca = "alloca", Load = "load", Store = "store", Fence = "fence", CmpXchg = "cmpxchg",
        AtomicRmw = "atomicrmw", GetElementPtr = "getelementptr", ExtractElement = "extractelement",
        InsertElement = "insertelement", ShuffleVector = "shufflevector", ExtractValue = "extractvalue",
        InsertValue = "insertvalue", VaArg = "va_arg", LandingPad = "landingpad", CatchPad = "catchpad",
        CleanupPad = "cleanuppad",
    }
}

impl Opcode {
    #[inline]
    fn is_between(self, first: Self, last: Self) -> bool {
        (first as u8..=last as u8).contains(&(self as u8))
    }

    #[inline]
    pub fn is_cast(self) -> bool {
        self.is_between(Self::Trunc, Self::PtrToAddr)
    }

    #[inline]
    pub fn is_binary(self) -> bool {
        self.is_between(Self::Add, Self::FRem)
    }

    #[inline]
    pub fn is_terminator(self) -> bool {
        self.is_between(Self::Ret, Self::CatchSwitch)
    }

    #[inline]
    pub fn is_debug_record(self) -> bool {
        self.is_between(Self::DbgValue, Self::DbgDeclareValue)
    }
}

impl Linkage {
    pub fn is_local(self) -> bool {
        matches!(self, Self::Internal | Self::Private)
    }
}

/// A calling convention, by its number; 0 is C's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Convention(pub u16);

/// Each named convention, with the first release that reads the name.
#[rustfmt::skip]
const CONVENTIONS: &[(u16, &str, u32)] = &[
    (0, "ccc", 0), (8, "fastcc", 0), (9, "coldcc", 0), (10, "ghccc", 0), (12, "webkit_jscc", 0), (13, "anyregcc", 0),
    (14, "preserve_mostcc", 0), (15, "preserve_allcc", 0), (16, "swiftcc", 0), (17, "cxx_fast_tlscc", 0),
    (18, "tailcc", 10), (19, "cfguard_checkcc", 10), (20, "swifttailcc", 13), (21, "preserve_nonecc", 19),
    (64, "x86_stdcallcc", 0), (65, "x86_fastcallcc", 0), (66, "arm_apcscc", 0), (67, "arm_aapcscc", 0),
    (68, "arm_aapcs_vfpcc", 0), (69, "msp430_intrcc", 0), (70, "x86_thiscallcc", 0), (71, "ptx_kernel", 0),
    (72, "ptx_device", 0), (75, "spir_func", 0), (76, "spir_kernel", 0), (77, "intel_ocl_bicc", 0),
    (78, "x86_64_sysvcc", 0), (79, "win64cc", 0), (80, "x86_vectorcallcc", 0), (81, "hhvmcc", 0), (82, "hhvm_ccc", 0),
    (83, "x86_intrcc", 0), (84, "avr_intrcc", 0), (85, "avr_signalcc", 0), (87, "amdgpu_vs", 0), (88, "amdgpu_gs", 0),
    (89, "amdgpu_ps", 0), (90, "amdgpu_cs", 0), (91, "amdgpu_kernel", 0), (92, "x86_regcallcc", 0),
    (93, "amdgpu_hs", 0), (95, "amdgpu_ls", 6), (96, "amdgpu_es", 6), (97, "aarch64_vector_pcs", 8),
    (98, "aarch64_sve_vector_pcs", 10), (100, "amdgpu_gfx", 12), (102, "aarch64_sme_preservemost_from_x0", 16),
    (103, "aarch64_sme_preservemost_from_x2", 16), (104, "amdgpu_cs_chain", 17),
    (105, "amdgpu_cs_chain_preserve", 17), (106, "m68k_rtdcc", 18), (107, "graalcc", 18), (110, "riscv_vector_cc", 19),
    (111, "aarch64_sme_preservemost_from_x1", 19), (112, "riscv_vls_cc(32)", 21), (113, "riscv_vls_cc(64)", 21),
    (114, "riscv_vls_cc(128)", 21), (115, "riscv_vls_cc(256)", 21), (116, "riscv_vls_cc(512)", 21),
    (117, "riscv_vls_cc(1024)", 21), (118, "riscv_vls_cc(2048)", 21), (119, "riscv_vls_cc(4096)", 21),
    (120, "riscv_vls_cc(8192)", 21), (121, "riscv_vls_cc(16384)", 21), (122, "riscv_vls_cc(32768)", 21),
    (123, "riscv_vls_cc(65536)", 21), (124, "amdgpu_gfx_whole_wave", 22), (125, "cheriot_compartmentcallcc", 22),
    (126, "cheriot_compartmentcalleecc", 22), (127, "cheriot_librarycallcc", 22),
];

impl Convention {
    pub fn from_text(text: &str) -> Option<Self> {
        CONVENTIONS.iter().find(|entry| entry.1 == text).map(|entry| Self(entry.0))
    }

    #[inline]
    pub fn text(self, release: u32) -> Option<&'static str> {
        let (_, text, since) = CONVENTIONS[CONVENTIONS.binary_search_by_key(&self.0, |entry| entry.0).ok()?];
        (release >= since).then_some(text)
    }

    /// Whether it is PTX's, SPIR's or AMD's convention for kernels.
    pub fn is_kernel(self) -> bool {
        matches!(self.0, 71 | 76 | 91)
    }
}
