//! The layouts of the debug-information records: which operand is which field, in the order of the text.

use crate::model::{Pool, Text, Vocabulary as V};

/// How an operand becomes a field. Unless it says otherwise, a zero is left out.
#[derive(Clone, Copy)]
pub enum How {
    Reference,
    RequiredReference,
    /// A reference that cannot be null, and so is not offset by one.
    Direct,
    String,
    RequiredString,
    Number,
    RequiredNumber,
    Signed,
    /// A signed number with its sign in the lowest bit, as a complement.
    Rotated,
    /// A reference, which is written as a number if it is a constant.
    Bound,
    /// A number, or a [`How::Bound`] if the header has this bit.
    Size(u64),
    /// Left out when it has this value.
    Term(V, u64),
    RequiredTerm(V),
    /// Left out when it has this value; it is stored with this much added.
    Optional(u64, u64),
    /// Some bits of the operand, from a position. Written whenever the operand is not zero.
    Part(u32, u32),
    /// A bit of the header.
    HeaderFlag(u64),
    /// Written when it or the virtuality, in the low bits of another operand, is not zero.
    VirtualIndex(usize),
    /// The rest of the record, after a width.
    EnumeratorValue,
    /// The first or second of the wide integers that end the record.
    Ratio(usize),
    /// Not written when it has this value.
    Implied(u64),
}

pub struct Schema {
    pub code: u64,
    pub kind: &'static str,
    /// Whether this layout is the one for a record's operands, in a release.
    pub applies: fn(&[u64], u32) -> bool,
    pub fields: &'static [(&'static str, usize, How)],
}

use How::*;

const FLAG: How = Term(V::Boolean, 0);
const BOOL: How = RequiredTerm(V::Boolean);
const TAG: How = RequiredTerm(V::Tag);
const FLAGS: How = Term(V::Flags, 0);
const ENCODING: How = Term(V::Encoding, 0);
const ALWAYS: fn(&[u64], u32) -> bool = |_, _| true;

const fn schema(
    code: u64,
    kind: &'static str,
    applies: fn(&[u64], u32) -> bool,
    fields: &'static [(&'static str, usize, How)],
) -> Schema {
    Schema { code, kind, applies, fields }
}

pub const GENERIC_NODE: u64 = 12;
pub const EXPRESSION: u64 = 29;
pub const ARGUMENT_LIST: u64 = 46;
/// The index of `DILocation` in [`SCHEMAS`].
pub const LOCATION: usize = 0;

macro_rules! compile_unit {
    ($applies:expr, [$($language:expr),*], $names:expr) => {
        schema(20, "DICompileUnit", $applies, &[
            $($language,)* ("file", 2, RequiredReference), ("producer", 3, String), ("isOptimized", 4, BOOL),
            ("flags", 5, String), ("runtimeVersion", 6, RequiredNumber), ("splitDebugFilename", 7, String),
            ("emissionKind", 8, RequiredTerm(V::Emission)), ("enums", 9, Reference), ("retainedTypes", 10, Reference),
            ("subprograms", 11, Reference), ("globals", 12, Reference), ("imports", 13, Reference),
            ("macros", 15, Reference), ("dwoId", 14, Number), ("splitDebugInlining", 16, Term(V::Boolean, 1)),
            ("debugInfoForProfiling", 17, FLAG), $names, ("rangesBaseAddress", 19, FLAG), ("sysroot", 20, String),
            ("sdk", 21, String),
        ])
    };
}

macro_rules! early_subprogram {
    ($applies:expr, $nodes:literal) => {
        schema(
            21,
            "DISubprogram",
            $applies,
            &[
                ("name", 2, String),
                ("linkageName", 3, String),
                ("scope", 1, RequiredReference),
                ("file", 4, Reference),
                ("line", 5, Number),
                ("type", 6, Reference),
                ("isLocal", 7, BOOL),
                ("isDefinition", 8, BOOL),
                ("scopeLine", 9, Number),
                ("containingType", 10, Reference),
                ("virtuality", 11, Term(V::Virtuality, 0)),
                ("virtualIndex", 12, VirtualIndex(11)),
                ("thisAdjustment", 19, Signed),
                ("flags", 13, FLAGS),
                ("isOptimized", 14, BOOL),
                ("unit", 15, Reference),
                ("templateParams", 16, Reference),
                ("declaration", 17, Reference),
                ($nodes, 18, Reference),
                ("thrownTypes", 20, Reference),
            ],
        )
    };
}

/// The first that applies is the one. Each `applies` may assume a header.
#[rustfmt::skip]
pub static SCHEMAS: &[Schema] = &[
    schema(7, "DILocation", ALWAYS, &[
        ("line", 1, RequiredNumber), ("column", 2, Number), ("scope", 3, Direct), ("inlinedAt", 4, Reference),
        ("isImplicitCode", 5, FLAG), ("atomGroup", 6, Number), ("atomRank", 7, Number),
    ]),
    schema(17, "DIDerivedType", ALWAYS, &[
        ("tag", 1, TAG), ("name", 2, String), ("scope", 5, Reference), ("file", 3, Reference), ("line", 4, Number),
        ("baseType", 6, RequiredReference), ("size", 7, Size(2)), ("align", 8, Number), ("offset", 9, Size(2)),
        ("flags", 10, FLAGS), ("extraData", 11, Reference), ("dwarfAddressSpace", 12, Optional(0, 1)),
        ("annotations", 13, Reference), ("ptrAuthKey", 14, Part(0, 4)),
        ("ptrAuthIsAddressDiscriminated", 14, Part(4, 1)), ("ptrAuthExtraDiscriminator", 14, Part(5, 16)),
        ("ptrAuthIsaPointer", 14, Part(21, 1)), ("ptrAuthAuthenticatesNullValues", 14, Part(22, 1)),
    ]),
    schema(28, "DILocalVariable", ALWAYS, &[
        ("name", 2, String), ("arg", 6, Number), ("scope", 1, RequiredReference), ("file", 3, Reference),
        ("line", 4, Number), ("type", 5, Reference), ("flags", 7, FLAGS), ("align", 8, Number),
        ("annotations", 9, Reference),
    ]),
    schema(21, "DISubprogram", |record, _| record[0] & 4 != 0, &[
        ("name", 2, String), ("linkageName", 3, String), ("scope", 1, RequiredReference), ("file", 4, Reference),
        ("line", 5, Number), ("type", 6, Reference), ("scopeLine", 7, Number), ("containingType", 8, Reference),
        ("virtualIndex", 10, VirtualIndex(9)), ("thisAdjustment", 16, Signed), ("flags", 11, FLAGS),
        ("spFlags", 9, RequiredTerm(V::SubprogramFlags)), ("unit", 12, Reference), ("templateParams", 13, Reference),
        ("declaration", 14, Reference), ("retainedNodes", 15, Reference), ("thrownTypes", 17, Reference),
        ("annotations", 18, Reference), ("targetFuncName", 19, String), ("keyInstructions", 20, FLAG),
    ]),
    early_subprogram!(|_, release| release >= 7, "retainedNodes"),
    early_subprogram!(ALWAYS, "variables"),
    schema(22, "DILexicalBlock", ALWAYS, &[
        ("scope", 1, RequiredReference), ("file", 2, Reference), ("line", 3, Number), ("column", 4, Number),
    ]),
    schema(EXPRESSION, "DIExpression", ALWAYS, &[]),
    schema(ARGUMENT_LIST, "DIArgList", ALWAYS, &[]),
    schema(47, "DIAssignID", ALWAYS, &[]),
    schema(GENERIC_NODE, "GenericDINode", ALWAYS, &[
        ("tag", 1, TAG), ("version", 2, Implied(0)), ("header", 3, String),
    ]),
    schema(13, "DISubrange", |record, _| record[0] >> 1 == 0, &[
        ("count", 1, Optional(1 << 63, 0)), ("lowerBound", 2, Rotated),
    ]),
    schema(13, "DISubrange", |record, _| record[0] >> 1 == 1, &[("count", 1, Bound), ("lowerBound", 2, Rotated)]),
    schema(13, "DISubrange", ALWAYS, &[
        ("count", 1, Bound), ("lowerBound", 2, Bound), ("upperBound", 3, Bound), ("stride", 4, Bound),
    ]),
    schema(14, "DIEnumerator", ALWAYS, &[
        ("name", 2, RequiredString), ("value", 1, EnumeratorValue), ("isUnsigned", 0, HeaderFlag(2)),
    ]),
    schema(15, "DIBasicType", ALWAYS, &[
        ("tag", 1, Term(V::Tag, 0x24)), ("name", 2, String), ("size", 3, Size(2)), ("align", 4, Number),
        ("dataSize", 8, Number), ("encoding", 5, ENCODING), ("num_extra_inhabitants", 7, Number), ("flags", 6, FLAGS),
    ]),
    schema(16, "DIFile", ALWAYS, &[
        ("filename", 1, RequiredString), ("directory", 2, RequiredString), ("checksumkind", 3, Term(V::Checksum, 0)),
        ("checksum", 4, String), ("source", 5, String),
    ]),
    schema(18, "DICompositeType", ALWAYS, &[
        ("tag", 1, TAG), ("name", 2, String), ("scope", 5, Reference), ("file", 3, Reference), ("line", 4, Number),
        ("baseType", 6, Reference), ("size", 7, Size(4)), ("align", 8, Number), ("offset", 9, Size(4)),
        ("num_extra_inhabitants", 22, Number), ("flags", 10, FLAGS), ("elements", 11, Reference),
        ("runtimeLang", 12, Term(V::Language, 0)), ("vtableHolder", 13, Reference), ("templateParams", 14, Reference),
        ("identifier", 15, String), ("discriminator", 16, Reference), ("dataLocation", 17, Reference),
        ("associated", 18, Reference), ("allocated", 19, Reference), ("rank", 20, Bound),
        ("annotations", 21, Reference), ("specification", 23, Reference),
        ("enumKind", 24, Term(V::EnumKind, 0xFFFF_FFFF)), ("bitStride", 25, Bound),
    ]),
    schema(19, "DISubroutineType", ALWAYS, &[
        ("flags", 1, FLAGS), ("cc", 3, Term(V::Convention, 0)), ("types", 2, RequiredReference),
    ]),
    compile_unit!(
        |record, _| record.get(1).is_some_and(|language| language >> 63 == 1),
        [("sourceLanguageName", 1, RequiredTerm(V::LanguageName)), ("sourceLanguageVersion", 22, Number)],
        ("nameTableKind", 18, Term(V::NameTable, 0))
    ),
    compile_unit!(|_, release| release < 8, [("language", 1, RequiredTerm(V::Language))], ("gnuPubnames", 18, FLAG)),
    compile_unit!(ALWAYS, [("language", 1, RequiredTerm(V::Language))], ("nameTableKind", 18, Term(V::NameTable, 0))),
    schema(23, "DILexicalBlockFile", ALWAYS, &[
        ("scope", 1, RequiredReference), ("file", 2, Reference), ("discriminator", 3, RequiredNumber),
    ]),
    schema(24, "DINamespace", |record, _| record.len() == 5, &[
        ("name", 3, String), ("scope", 1, RequiredReference), ("file", 2, Reference), ("line", 4, Number),
        ("exportSymbols", 0, HeaderFlag(2)),
    ]),
    schema(24, "DINamespace", ALWAYS, &[
        ("name", 2, String), ("scope", 1, RequiredReference), ("exportSymbols", 0, HeaderFlag(2)),
    ]),
    schema(25, "DITemplateTypeParameter", ALWAYS, &[
        ("name", 1, String), ("type", 2, RequiredReference), ("defaulted", 3, FLAG),
    ]),
    schema(26, "DITemplateValueParameter", |record, _| record.len() == 5, &[
        ("tag", 1, Term(V::Tag, 0x30)), ("name", 2, String), ("type", 3, Reference), ("value", 4, RequiredReference),
    ]),
    schema(26, "DITemplateValueParameter", ALWAYS, &[
        ("tag", 1, Term(V::Tag, 0x30)), ("name", 2, String), ("type", 3, Reference), ("defaulted", 4, FLAG),
        ("value", 5, RequiredReference),
    ]),
    schema(27, "DIGlobalVariable", |record, _| record[0] >> 1 < 2, &[
        ("name", 2, String), ("linkageName", 3, String), ("scope", 1, RequiredReference), ("file", 4, Reference),
        ("line", 5, Number), ("type", 6, Reference), ("isLocal", 7, BOOL), ("isDefinition", 8, BOOL),
        ("expr", 9, Reference), ("declaration", 10, Reference), ("align", 11, Number),
    ]),
    schema(27, "DIGlobalVariable", ALWAYS, &[
        ("name", 2, String), ("linkageName", 3, String), ("scope", 1, RequiredReference), ("file", 4, Reference),
        ("line", 5, Number), ("type", 6, Reference), ("isLocal", 7, BOOL), ("isDefinition", 8, BOOL),
        ("declaration", 9, Reference), ("templateParams", 10, Reference), ("align", 11, Number),
        ("annotations", 12, Reference),
    ]),
    // Earlier releases read the two names in the other order than they write them.
    schema(30, "DIObjCProperty", |_, release| release < 22, &[
        ("name", 1, String), ("file", 2, Reference), ("line", 3, Number), ("setter", 5, String), ("getter", 4, String),
        ("attributes", 6, Number), ("type", 7, Reference),
    ]),
    schema(30, "DIObjCProperty", ALWAYS, &[
        ("name", 1, String), ("file", 2, Reference), ("line", 3, Number), ("setter", 4, String), ("getter", 5, String),
        ("attributes", 6, Number), ("type", 7, Reference),
    ]),
    schema(31, "DIImportedEntity", ALWAYS, &[
        ("tag", 1, TAG), ("name", 5, String), ("scope", 2, RequiredReference), ("entity", 3, Reference),
        ("file", 6, Reference), ("line", 4, Number), ("elements", 7, Reference),
    ]),
    schema(32, "DIModule", |record, _| record.len() < 8, &[
        ("scope", 1, RequiredReference), ("name", 2, String), ("configMacros", 3, String), ("includePath", 4, String),
        ("isysroot", 5, String),
    ]),
    schema(32, "DIModule", ALWAYS, &[
        ("scope", 2, RequiredReference), ("name", 3, String), ("configMacros", 4, String), ("includePath", 5, String),
        ("apinotes", 6, String), ("file", 1, Reference), ("line", 7, Number), ("isDecl", 8, FLAG),
    ]),
    schema(33, "DIMacro", ALWAYS, &[
        ("type", 1, RequiredTerm(V::Macro)), ("line", 2, Number), ("name", 3, String), ("value", 4, String),
    ]),
    schema(34, "DIMacroFile", ALWAYS, &[
        ("type", 1, Term(V::Macro, 3)), ("line", 2, Number), ("file", 3, RequiredReference), ("nodes", 4, Reference),
    ]),
    schema(37, "DIGlobalVariableExpression", ALWAYS, &[("var", 1, Reference), ("expr", 2, Reference)]),
    schema(40, "DILabel", ALWAYS, &[
        ("scope", 1, RequiredReference), ("name", 2, String), ("file", 3, Reference), ("line", 4, Number),
        ("column", 5, Number), ("isArtificial", 0, HeaderFlag(2)), ("coroSuspendIdx", 6, Optional(u64::MAX, 0)),
    ]),
    schema(41, "DIStringType", |record, _| record.len() == 8, &[
        ("tag", 1, Term(V::Tag, 0x12)), ("name", 2, String), ("stringLength", 3, Reference),
        ("stringLengthExpression", 4, Reference), ("size", 5, Number), ("align", 6, Number), ("encoding", 7, ENCODING),
    ]),
    schema(41, "DIStringType", ALWAYS, &[
        ("tag", 1, Term(V::Tag, 0x12)), ("name", 2, String), ("stringLength", 3, Reference),
        ("stringLengthExpression", 4, Reference), ("stringLocationExpression", 5, Reference), ("size", 6, Size(2)),
        ("align", 7, Number), ("encoding", 8, ENCODING),
    ]),
    schema(44, "DICommonBlock", ALWAYS, &[
        ("scope", 1, RequiredReference), ("declaration", 2, RequiredReference), ("name", 3, String),
        ("file", 4, Reference), ("line", 5, Number),
    ]),
    schema(45, "DIGenericSubrange", ALWAYS, &[
        ("count", 1, Bound), ("lowerBound", 2, Bound), ("upperBound", 3, Bound), ("stride", 4, Bound),
    ]),
    schema(48, "DISubrangeType", ALWAYS, &[
        ("name", 1, String), ("scope", 4, Reference), ("file", 2, Reference), ("line", 3, Number), ("size", 5, Size(2)),
        ("align", 6, Number), ("flags", 7, FLAGS), ("baseType", 8, Reference), ("lowerBound", 9, Reference),
        ("upperBound", 10, Reference), ("stride", 11, Reference), ("bias", 12, Reference),
    ]),
    schema(49, "DIFixedPointType", ALWAYS, &[
        ("tag", 1, Term(V::Tag, 0x24)), ("name", 2, String), ("size", 3, Size(2)), ("align", 4, Number),
        ("encoding", 5, ENCODING), ("flags", 6, FLAGS), ("kind", 7, RequiredTerm(V::FixedPoint)), ("factor", 8, Signed),
        ("numerator", 9, Ratio(0)), ("denominator", 9, Ratio(1)),
    ]),
];

/// The names in [`SCHEMAS`], stored once in a module's pool.
#[derive(Debug, Default)]
pub struct Spellings(Vec<(Text, Vec<Text>)>);

impl Spellings {
    pub fn new(pool: &mut Pool) -> Self {
        let mut add = |name: &str| pool.add_slice(name.as_bytes());
        Self(SCHEMAS.iter().map(|s| (add(s.kind), s.fields.iter().map(|field| add(field.0)).collect())).collect())
    }

    /// The kind and the field names of a schema.
    pub fn of(&self, schema: usize) -> (Text, &[Text]) {
        (self.0[schema].0, &self.0[schema].1)
    }
}
