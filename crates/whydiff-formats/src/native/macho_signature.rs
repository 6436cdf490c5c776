//! The code signature of a Mach-O file, without what was recomputed.

use bytes::Bytes;
use sha2::Digest;

use crate::record::Record;
use crate::survey::{Allowance, Survey};
use crate::{Container, Error};

const DIRECTORY: u64 = 0xfade_0c02;

/// Adds each blob of `signature` as a part. `code_sizes` are what it may state as the size of the executable part.
pub(super) fn read(
    signature: &Bytes,
    signed: &[u8],
    code_sizes: &[u64],
    allowance: &mut Allowance,
    file: &mut Container,
) -> Result<(), Error> {
    let mut survey = Survey::new(signature);
    let index = Record::big(survey.take(0, 12)?);
    let mut parts = Vec::new();
    for position in 0..index.size(8, 4) {
        let entry = Record::big(survey.take(12 + 8 * position, 8)?);
        let length = Record::big(survey.peek(entry.size(4, 4), 8)?).size(4, 4);
        let blob = Record::big(survey.take(entry.size(4, 4), length)?);
        let bytes = without_hashes(&blob, signed, code_sizes, allowance).unwrap_or(blob.bytes);
        parts.push((format!("code signature, slot {:#x}", entry.number(0, 4)), bytes));
    }
    let end = survey.end();
    if index.number(0, 4) != 0xfade_0cc0 || ![end, signature.len()].contains(&index.size(4, 4)) {
        return Err(Error::malformed("the signature is not of its stated size", 0));
    }
    parts.into_iter().for_each(|(name, bytes)| file.add_part(name, bytes));
    file.add_slack("unused bytes in the signature", survey.left_over().into());
    Ok(())
}

/// A directory without its page hashes and their extent, if they are all right.
fn without_hashes(blob: &Record, signed: &[u8], code_sizes: &[u64], allowance: &mut Allowance) -> Option<Bytes> {
    let page = Some(blob.size(39, 1)).filter(|log| blob.number(0, 4) == DIRECTORY && (9..=16).contains(log))?;
    let pages = signed.chunks(1 << page);
    let is_whole = (blob.size(28, 4), blob.size(32, 4)) == (pages.len(), signed.len());
    allowance.charge(signed.len() + blob.bytes.len()).ok()?;
    let right: Vec<u8> = match blob.size(36, 2) {
        0x2002 => pages.flat_map(sha2::Sha256::digest).collect(),
        0x1401 => pages.flat_map(sha1::Sha1::digest).collect(),
        _ => return None,
    };
    let (head, hashes) = blob.bytes.split_at_checked(blob.size(16, 4))?;
    let mut head = Some(head.to_vec()).filter(|head| is_whole && head.len() >= 44 && hashes == right)?;
    head[4..8].fill(0);
    head[28..36].fill(0);
    if let Some(size) =
        head.get_mut(72..80).filter(|_| blob.number(8, 4) >= 0x20400 && code_sizes.contains(&blob.number(72, 8)))
    {
        size.fill(0xff);
    }
    Some(head.into())
}
