// Writes one target's description for whydiff-mir to standard output, from LLVM's public interfaces.
// crates/whydiff-mir/src/target/mod.rs reads it: both list the same fields in the same order.
//
// The output is a series of columns. Each is a 32-bit byte count, then little-endian integers or text.

#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/RegisterBank.h"
#include "llvm/CodeGen/RegisterBankInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <cstdio>
#include <map>
#include <set>
#include <sys/wait.h>
#include <unistd.h>

using namespace llvm;

namespace {

constexpr uint16_t None = 0xffff;
using Row = std::vector<uint16_t>;

template <typename T> void column(const std::vector<T> &Values) {
  uint32_t Size = Values.size() * sizeof(T);
  fwrite(&Size, sizeof Size, 1, stdout);
  fwrite(Values.data(), 1, Size, stdout);
}

// Rows of unequal length: their lengths, then their items.
template <typename T> void ragged(const std::vector<std::vector<T>> &Rows) {
  Row Lengths;
  std::vector<T> Items;
  for (const auto &Each : Rows) {
    Lengths.push_back(Each.size());
    append_range(Items, Each);
  }
  column(Lengths);
  column(Items);
}

// For each row its index among the distinct rows, then those.
template <typename T> void rows(const std::vector<std::vector<T>> &Rows) {
  std::map<std::vector<T>, uint16_t> Known;
  std::vector<std::vector<T>> Distinct;
  Row Indices;
  for (const auto &Each : Rows) {
    auto [Entry, IsNew] = Known.try_emplace(Each, Known.size());
    Indices.push_back(Entry->second);
    if (IsNew)
      Distinct.push_back(Each);
  }
  column(Indices), ragged(Distinct);
}

// Sets of small numbers as bits: for each the index of its first non-zero word, then its words from there.
void sets(const std::vector<Row> &Sets) {
  Row Firsts;
  std::vector<std::vector<uint64_t>> Words;
  for (const Row &Set : Sets) {
    Firsts.push_back(Set.empty() ? 0 : *min_element(Set) / 64);
    Words.emplace_back(Set.empty() ? 0 : *max_element(Set) / 64 + 1 - Firsts.back());
    for (uint16_t Member : Set)
      Words.back()[Member / 64 - Firsts.back()] |= uint64_t(1) << Member % 64;
  }
  column(Firsts), rows(Words);
}

void names(const std::vector<std::string> &Names) {
  std::vector<std::vector<char>> Text;
  for (const std::string &Name : Names)
    Text.emplace_back(Name.begin(), Name.end());
  ragged(Text);
}

template <typename Bits> Row setBits(const Bits &Set) {
  Row Indices;
  for (unsigned Index = 0; Index < Set.size(); ++Index)
    if (Set.test(Index))
      Indices.push_back(Index);
  return Indices;
}

// A subtarget, with an empty function to ask it about.
struct Machine {
  LLVMContext Context;
  Module Code{"", Context};
  std::unique_ptr<TargetMachine> TM;
  std::unique_ptr<MachineModuleInfo> Info;
  MachineFunction *MF;
  const TargetSubtargetInfo *ST;

  // The description is "triple/cpu/features".
  explicit Machine(StringRef Description) {
    SmallVector<StringRef> Parts;
    Description.split(Parts, '/');
    Triple TT(Parts[0]);
    std::string Error;
    const Target *T = TargetRegistry::lookupTarget(TT, Error);
    if (!T || Parts.size() != 3)
      report_fatal_error("bad machine: " + Description);
    TM.reset(T->createTargetMachine(TT, Parts[1], Parts[2], TargetOptions(), std::nullopt));
    Code.setDataLayout(TM->createDataLayout());
    auto *Type = FunctionType::get(Type::getVoidTy(Context), false);
    Info = std::make_unique<MachineModuleInfo>(TM.get());
    MF = &Info->getOrCreateMachineFunction(*Function::Create(Type, Function::ExternalLinkage, "f", Code));
    MF->getFrameInfo().setMaxCallFrameSize(0); // Until it is known, AArch64 reserves a frame pointer.
    ST = &MF->getSubtarget();
  }
};

void writeRegisters(const TargetRegisterInfo &TRI) {
  std::vector<std::string> Names{"noreg"};
  std::vector<Row> Units(1), Parts(1), Subs(1);
  std::vector<std::vector<uint64_t>> Lanes(1);
  Row FirstUnits{0}, Constant;
  for (unsigned Reg = 1; Reg < TRI.getNumRegs(); ++Reg) {
    Names.push_back(StringRef(TRI.getName(Reg)).lower());
    Units.emplace_back(), Lanes.emplace_back(), Subs.emplace_back();
    // Units come in the order of their lanes. They and sub-registers are stored relative to their register, so that
    // most rows are equal.
    std::set<std::pair<uint64_t, uint16_t>> ByLane;
    for (MCRegUnitMaskIterator It(Reg, &TRI); It.isValid(); ++It)
      ByLane.emplace((*It).second.getAsInteger(), static_cast<unsigned>((*It).first));
    FirstUnits.push_back(ByLane.begin()->second);
    for (auto [Lane, Unit] : ByLane)
      Units.back().push_back(Unit - FirstUnits.back()), Lanes.back().push_back(Lane);
    Parts.emplace_back();
    for (MCSubRegIndexIterator It(Reg, &TRI); It.isValid(); ++It) {
      Parts.back().push_back(It.getSubRegIndex());
      Subs.back().push_back(Reg - It.getSubReg().id());
    }
    if (TRI.isConstantPhysReg(Reg))
      Constant.push_back(Reg);
  }
  names(Names), column(FirstUnits), rows(Units), rows(Lanes), rows(Parts), rows(Subs), sets({Constant});

  std::vector<std::string> Indices{""};
  std::vector<uint64_t> IndexLanes{~uint64_t(0)};
  Row Sizes{0};
  for (unsigned Index = 1; Index < TRI.getNumSubRegIndices(); ++Index) {
    Indices.push_back(TRI.getSubRegIndexName(Index));
    IndexLanes.push_back(TRI.getSubRegIndexLaneMask(Index).getAsInteger());
    Sizes.push_back(TRI.getSubRegIdxSize(Index));
  }
  names(Indices), column(IndexLanes), column(Sizes);

  std::vector<std::string> Masks;
  std::vector<Row> Preserved;
  for (auto [Name, Mask] : zip(TRI.getRegMaskNames(), TRI.getRegMasks())) {
    Masks.push_back(StringRef(Name).lower());
    Preserved.emplace_back();
    for (unsigned Reg = 1; Reg < TRI.getNumRegs(); ++Reg)
      if (!MachineOperand::clobbersPhysReg(Mask, Reg))
        Preserved.back().push_back(Reg);
  }
  names(Masks), sets(Preserved);
}

void writeClasses(const Machine &M) {
  const TargetRegisterInfo &TRI = *M.ST->getRegisterInfo();
  std::vector<std::string> Names;
  std::vector<Row> Members, Subclasses, Indices, Orders;
  Row Allocatable, InAllocatable;
  for (const TargetRegisterClass *RC : TRI.regclasses()) {
    Names.push_back(StringRef(TRI.getRegClassName(RC)).lower());
    Members.push_back(RC->getRegisters().vec());
    Subclasses.emplace_back(), Indices.emplace_back(), Orders.emplace_back();
    for (const TargetRegisterClass *Other : TRI.regclasses())
      if (RC->hasSubClassEq(Other))
        Subclasses.back().push_back(Other->getID());
    for (unsigned Index = 1; Index < TRI.getNumSubRegIndices(); ++Index)
      if (TRI.getSubClassWithSubReg(RC, Index) == RC)
        Indices.back().push_back(Index);
    uint16_t Previous = 0;
    for (uint16_t Reg : RC->getRawAllocationOrder(*M.MF))
      Orders.back().push_back(Reg - std::exchange(Previous, Reg));
    if (RC->isAllocatable())
      Allocatable.push_back(RC->getID()), append_range(InAllocatable, RC->getRegisters());
  }
  names(Names), sets(Members), sets(Subclasses), sets(Indices), rows(Orders);
  sets({Allocatable, InAllocatable});

  std::vector<std::string> Banks;
  const RegisterBankInfo &RBI = *M.ST->getRegBankInfo();
  for (unsigned Bank = 0; Bank < RBI.getNumRegBanks(); ++Bank)
    Banks.push_back(StringRef(RBI.getRegBank(Bank).getName()).lower());
  names(Banks);
}

// Opcodes that agree in everything but their name share one shape.
void writeOpcodes(const TargetInstrInfo &TII) {
  std::vector<std::string> Names;
  std::map<std::tuple<uint64_t, uint64_t, uint16_t, Row, Row, Row>, uint16_t> Known;
  Row Shapes, Defs;
  std::vector<uint64_t> Flags, TargetFlags;
  std::vector<Row> Operands, ImplicitDefs, ImplicitUses;
  for (unsigned Opcode = 0; Opcode < TII.getNumOpcodes(); ++Opcode) {
    const MCInstrDesc &Desc = TII.get(Opcode);
    Names.push_back(TII.getName(Opcode).str());
    Row Fields;
    for (auto [Index, Op] : enumerate(Desc.operands())) {
      bool EarlyClobber = Desc.getOperandConstraint(Index, MCOI::EARLY_CLOBBER) != -1;
      uint16_t Bits = Op.isLookupRegClassByHwMode() | Op.isOptionalDef() << 1 | EarlyClobber << 2;
      uint16_t Tied = Desc.getOperandConstraint(Index, MCOI::TIED_TO);
      append_range(Fields, Row{uint16_t(Op.RegClass), Op.OperandType, Bits, Tied});
    }
    Row Written = Desc.implicit_defs().vec(), Read = Desc.implicit_uses().vec();
    auto [Shape, IsNew] =
        Known.try_emplace({Desc.getFlags(), Desc.TSFlags, Desc.getNumDefs(), Fields, Written, Read}, Known.size());
    Shapes.push_back(Shape->second);
    if (IsNew) {
      Flags.push_back(Desc.getFlags()), TargetFlags.push_back(Desc.TSFlags), Defs.push_back(Desc.getNumDefs());
      Operands.push_back(Fields), ImplicitDefs.push_back(Written), ImplicitUses.push_back(Read);
    }
  }
  names(Names), column(Shapes), column(Flags), column(TargetFlags), column(Defs);
  rows(Operands), rows(ImplicitDefs), rows(ImplicitUses);
  column(Row{uint16_t(TII.getCallFrameSetupOpcode()), uint16_t(TII.getCallFrameDestroyOpcode())});
}

void writeProcessors(const TargetSubtargetInfo &ST) {
  std::map<unsigned, uint16_t> Position;
  for (auto [Index, Feature] : enumerate(ST.getAllProcessorFeatures()))
    Position[Feature.Value] = Index;
  auto Write = [&](auto Entries) {
    std::vector<std::string> Names;
    std::vector<Row> Implied;
    for (const auto &Entry : Entries) {
      Names.push_back(Entry.Key);
      Implied.push_back(setBits(Entry.Implies.getAsBitset()));
      for (uint16_t &Feature : Implied.back())
        Feature = Position.at(Feature);
    }
    names(Names), rows(Implied);
  };
  Write(ST.getAllProcessorFeatures());
  Write(ST.getAllProcessorDescriptions());
}

// RISC-V checks an immediate by its operand type alone, so the ranges can be learnt by asking about an instruction
// of one operand. For each type: least and greatest value, step, and whether 0 and other operands are accepted.
std::vector<int64_t> immediateRanges(const Machine &M) {
  std::vector<int64_t> Ranges, Values;
  const TargetInstrInfo &TII = *M.ST->getInstrInfo();
  if (!M.TM->getTargetTriple().isRISCV())
    return Ranges;
  std::set<uint8_t> Types;
  for (unsigned Opcode = 0; Opcode < TII.getNumOpcodes(); ++Opcode)
    for (const MCOperandInfo &Op : TII.get(Opcode).operands())
      if (Op.OperandType >= MCOI::OPERAND_FIRST_TARGET && Op.RegClass < 0)
        Types.insert(Op.OperandType);
  for (int64_t Value = -5000; Value <= 5000; ++Value)
    Values.push_back(Value);
  for (unsigned Bit = 13; Bit < 63; ++Bit)
    for (int64_t Less : {0, 1, 2, 4, 8, 16, 32})
      append_range(Values, std::vector{(int64_t(1) << Bit) - Less, Less - (int64_t(1) << Bit)});
  append_range(Values, std::vector{INT64_MIN, INT64_MAX});
  for (uint8_t Type : Types) {
    // A description finds its operands just behind itself.
    struct {
      MCInstrDesc Desc;
      MCOperandInfo Op;
    } Probe{};
    Probe.Desc.NumOperands = 1, Probe.Op.RegClass = -1, Probe.Op.OperandType = Type;
    auto Accepts = [&](const MachineOperand &Operand) {
      MachineInstr *MI = M.MF->CreateMachineInstr(Probe.Desc, DebugLoc());
      MI->addOperand(*M.MF, Operand);
      StringRef Reason;
      return TII.verifyInstruction(*MI, Reason);
    };
    // LLVM traps on the few types that it has no rule for, so a child process asks first.
    if (fork() == 0)
      Accepts(MachineOperand::CreateImm(0)), _exit(0);
    int Status;
    if (wait(&Status) < 0 || Status != 0)
      continue;
    int64_t Least = INT64_MAX, Greatest = INT64_MIN, Bits = 0;
    for (int64_t Value : Values)
      if (Accepts(MachineOperand::CreateImm(Value)))
        Least = std::min(Least, Value), Greatest = std::max(Greatest, Value), Bits |= Value;
    int64_t Others = Accepts(MachineOperand::CreateImm(0)) | Accepts(MachineOperand::CreateES("s")) << 1 |
                     Accepts(MachineOperand::CreateReg(0, false)) << 2;
    append_range(Ranges, std::vector<int64_t>{Type, Least, Greatest, std::max<int64_t>(Bits & -Bits, 1), Others});
  }
  return Ranges;
}

// What depends on the subtarget: operand classes by hardware mode, class sizes, reserved and saved registers.
void writeModes(ArrayRef<std::string> Modes, ArrayRef<std::unique_ptr<Machine>> Machines) {
  std::vector<Row> Classes, Sizes, Reserved, Saved;
  std::vector<std::vector<int64_t>> Ranges;
  for (const auto &M : Machines) {
    const TargetInstrInfo &TII = *M->ST->getInstrInfo();
    const TargetRegisterInfo &TRI = *M->ST->getRegisterInfo();
    Classes.emplace_back(), Sizes.emplace_back(), Saved.emplace_back();
    for (unsigned Opcode = 0; Opcode < TII.getNumOpcodes(); ++Opcode)
      for (const MCOperandInfo &Op : TII.get(Opcode).operands())
        if (Op.isLookupRegClassByHwMode()) {
          Classes.back().resize(std::max<size_t>(Classes.back().size(), Op.RegClass + 1), None);
          Classes.back()[Op.RegClass] = TII.getOpRegClassID(Op);
        }
    for (const TargetRegisterClass *RC : TRI.regclasses())
      Sizes.back().push_back(TRI.getRegSizeInBits(*RC).getKnownMinValue());
    Ranges.push_back(immediateRanges(*M));
    Reserved.push_back(setBits(TRI.getReservedRegs(*M->MF)));
    for (const MCPhysReg *Reg = TRI.getCalleeSavedRegs(M->MF); *Reg; ++Reg)
      Saved.back().push_back(*Reg);
  }
  names(Modes.vec()), rows(Classes), rows(Sizes), sets(Reserved), rows(Saved), rows(Ranges);
}

} // namespace

// Each argument is "mode=triple/cpu/features". The first supplies what no mode changes.
int main(int Count, char **Arguments) {
  InitializeAllTargetInfos(), InitializeAllTargets(), InitializeAllTargetMCs();
  std::vector<std::string> Modes;
  std::vector<std::unique_ptr<Machine>> Machines;
  for (StringRef Argument : ArrayRef(Arguments + 1, Count - 1)) {
    auto [Mode, Description] = Argument.split('=');
    Modes.push_back(Mode.str());
    Machines.push_back(std::make_unique<Machine>(Description));
  }
  const Machine &First = *Machines.at(0);
  writeRegisters(*First.ST->getRegisterInfo());
  writeClasses(First);
  writeOpcodes(*First.ST->getInstrInfo());
  writeProcessors(*First.ST);
  writeModes(Modes, Machines);
}
