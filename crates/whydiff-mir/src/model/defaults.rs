//! The values that LLVM assumes for fields that are left out.

use crate::yaml::{Entry, Node};

/// Whether leaving `entry` out changes nothing. `parent` is the top-level field that holds it, or empty.
/// Fields that are not listed are never default, so those that we do not know are kept.
pub fn is_default(parent: &str, entry: &Entry) -> bool {
    let default = match (parent, entry.key) {
        (
            "",
            "registers"
            | "liveins"
            | "fixedStack"
            | "stack"
            | "entry_values"
            | "callSites"
            | "constants"
            | "debugValueSubstitutions"
            | "frameInfo"
            | "machineFunctionInfo"
            | "calledGlobals"
            | "machineMetadataNodes",
        )
        | ("frameInfo", "stackProtector" | "functionContext" | "savePoint" | "restorePoint")
        | ("registers", "preferred-register" | "flags")
        | ("liveins", "virtual-reg")
        | ("stack" | "fixedStack", "name" | "callee-saved-register")
        | ("stack" | "fixedStack", "debug-info-variable" | "debug-info-expression" | "debug-info-location")
        | ("machineFunctionInfo", "vgprForAGPRCopy" | "sgprForEXECCopy" | "longBranchReservedReg") => {
            return entry.value.is_empty();
        }
        (
            "",
            "exposesReturnsTwice"
            | "legalized"
            | "regBankSelected"
            | "selected"
            | "failedISel"
            | "tracksRegLiveness"
            | "hasWinCFI"
            | "callsEHReturn"
            | "callsUnwindInit"
            | "hasEHCatchret"
            | "hasEHContTarget"
            | "hasEHScopes"
            | "hasEHFunclets"
            | "isOutlined"
            | "debugInstrRef"
            | "failsVerification"
            | "tracksDebugUserValues",
        )
        | (
            "frameInfo",
            "isFrameAddressTaken"
            | "isReturnAddressTaken"
            | "hasStackMap"
            | "hasPatchPoint"
            | "adjustsStack"
            | "hasCalls"
            | "hasOpaqueSPAdjustment"
            | "hasVAStart"
            | "hasMustTailInVarArgFunc"
            | "hasTailCall"
            | "isCalleeSavedInfoValid",
        )
        | ("fixedStack", "isImmutable" | "isAliased")
        | ("constants", "isTargetSpecific")
        | (
            "machineFunctionInfo",
            "isEntryFunction"
            | "isChainFunction"
            | "noSignedZerosFPMath"
            | "memoryBound"
            | "waveLimiter"
            | "hasSpilledSGPRs"
            | "hasSpilledVGPRs"
            | "hasInitWholeWave"
            | "isWholeWaveFunction",
        ) => "false",
        ("frameInfo", "stackSize" | "offsetAdjustment" | "cvBytesOfCalleeSavedRegisters" | "localFrameSize")
        | ("stack" | "fixedStack", "offset")
        | (
            "machineFunctionInfo",
            "varArgsFrameIndex"
            | "varArgsSaveSize"
            | "explicitKernArgSize"
            | "ldsSize"
            | "gdsSize"
            | "bytesInStackArgArea"
            | "psInputAddr"
            | "psInputEnable"
            | "highBitsOf32BitAddress"
            | "dynamicVGPRBlockSize"
            | "scratchReservedForDynamicVGPRs"
            | "numKernargPreloadSGPRs",
        ) => "0",
        ("frameInfo", "maxCallFrameSize") => "4294967295",
        ("stack" | "fixedStack", "type" | "stack-id") => "default",
        ("stack" | "fixedStack", "callee-saved-restored") => "true",
        _ => return false,
    };
    matches!(&entry.value, Node::Scalar(text) if text == default)
}
