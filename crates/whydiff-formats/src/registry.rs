//! The one list of formats.

use crate::{
    Artifact, Budget, Error, Input, archive, bytecode, checksums, debian, documents, elf, filesystems, ir, native,
    packages, stream, text,
};

/// A format that whydiff reads.
pub struct Format {
    /// Its name in reports.
    pub name: &'static str,
    /// Whether the input claims to be in this format. It is cheap, and may be wrong.
    pub(crate) recognises: fn(&Input) -> bool,
    pub(crate) read: for<'input> fn(&'input Input, &Budget) -> Result<Artifact<'input>, Error>,
}

/// The first that recognises an input reads it, so formats with a firm magic number come first.
static FORMATS: &[Format] = &[
    archive::tar::FORMAT,
    elf::FORMAT,
    archive::ar::FORMAT,
    ir::BITCODE,
    stream::GZIP,
    stream::XZ,
    stream::ZSTD,
    stream::BZIP2,
    stream::LZ4,
    archive::cpio::FORMAT,
    packages::rpm::FORMAT,
    packages::RUST_OBJECT,
    bytecode::class::FORMAT,
    bytecode::pyc::FORMAT,
    bytecode::wasm::FORMAT,
    documents::android_xml::FORMAT,
    documents::mo::FORMAT,
    documents::png::FORMAT,
    documents::tzif::FORMAT,
    documents::pdf::FORMAT,
    documents::sqlite::FORMAT,
    native::macho::FORMAT,
    native::macho_universal::FORMAT,
    packages::kernel::FORMAT,
    native::pe::FORMAT,
    filesystems::squashfs::FORMAT,
    filesystems::iso::FORMAT,
    archive::zip::FORMAT,
    filesystems::ext::FORMAT,
    stream::LZMA,
    debian::MANIFEST,
    checksums::DIGEST_LIST,
    checksums::WHEEL_RECORD,
    crate::machine_ir::FILE,
    crate::machine_ir::LOG,
    packages::GEM_CHECKSUMS,
    packages::jar::MANIFEST,
    documents::json::FORMAT,
    documents::markup::FORMAT,
    ir::TEXT,
    text::FORMAT,
];

static OPAQUE: Format = Format { name: "data", recognises: |_| true, read: |_, _| Ok(Artifact::Opaque) };

/// The format that `input` claims to be in.
pub fn identify(input: &Input) -> &'static Format {
    FORMATS.iter().find(|format| (format.recognises)(input)).unwrap_or(&OPAQUE)
}

/// Reads `input` in the format that it claims to be in.
pub fn open<'input>(input: &'input Input, budget: &Budget) -> Result<Artifact<'input>, Error> {
    identify(input).open(input, budget)
}

/// Reads two inputs that are to be compared with each other, each in the format that it claims to be in.
pub fn open_pair<'input>(
    inputs: [(&Format, &'input Input); 2],
    budget: &Budget,
) -> [Result<Artifact<'input>, Error>; 2] {
    let streams = [stream::GZIP, stream::XZ, stream::LZMA, stream::ZSTD, stream::BZIP2, stream::LZ4];
    if inputs.iter().all(|(format, _)| streams.iter().any(|stream| stream.name == format.name))
        && let Some(archives) = archive::tar_pair::read_if_large(inputs.map(|(_, input)| input), budget)
    {
        return archives.map(|archive| Ok(Artifact::Container(archive)));
    }
    let open = |side: usize| {
        let ((format, input), (other, _)) = (inputs[side], inputs[1 - side]);
        if (format.name, other.name) == (native::macho::FORMAT.name, native::macho_universal::FORMAT.name) {
            return Ok(Artifact::Container(native::macho_universal::as_universal(&input.bytes)));
        }
        format.open(input, budget)
    };
    let is_small = inputs.iter().all(|(_, input)| input.bytes.len() < 1 << 12);
    if is_small { [0, 1].map(open) } else { rayon::join(|| open(0), || open(1)).into() }
}

impl Format {
    /// Reads `input` in this format.
    pub fn open<'input>(&self, input: &'input Input, budget: &Budget) -> Result<Artifact<'input>, Error> {
        budget.can_hold_text(&input.bytes)?;
        let artifact = (self.read)(input, budget)?;
        if let Artifact::Container(container) = &artifact {
            budget.admit(container, &input.bytes)?;
        }
        Ok(artifact)
    }

    /// Whether it reaches beyond its own bytes, so that two equal files may still differ.
    pub fn lists_files(&self) -> bool {
        self.name == debian::MANIFEST.name
    }
}
