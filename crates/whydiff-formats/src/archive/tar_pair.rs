//! Two large compressed tar archives, unpacked side by side. Members that both have are compared at once and dropped.
//!
//! The result is what reading each alone gives, but that the payload and the dropped members are lazy: whatever still
//! asks for their bytes has the archive unpacked again.

use std::io::{BufReader, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use foldhash::{HashMap, HashSet};
use sha2::{Digest, Sha256};

use super::tar::{self, Source};
use super::tar_meeting::{Data, LARGE, Meeting, Outcome};
use crate::sink::Sink;
use crate::stream::{Streams, codec_of};
use crate::{Budget, Codec, Container, Content, Error, Input, packages};

/// Below this compressed size a payload usually fits in memory.
const LEAST_STORED: usize = 32 << 20;
/// Sparse members and extension headers stay in memory.
const MOST_TAKEN: usize = 1 << 20;
const BUFFER: usize = 128 << 10;
const IN_MEMORY: usize = 64 << 20;
const BEFORE_FILE: usize = 4 << 20;

/// `None` if they are anything else, or if one has a fault: then each is read alone, which also says what is wrong.
pub(crate) fn read_if_large(inputs: [&Input; 2], budget: &Budget) -> Option<[Container; 2]> {
    let is_worth_it = inputs.iter().all(|input| input.bytes.len() >= LEAST_STORED) && rayon::current_num_threads() > 1;
    if is_worth_it { read(inputs, budget) } else { None }
}

fn read(inputs: [&Input; 2], budget: &Budget) -> Option<[Container; 2]> {
    let payload = |input: &Input| {
        Some(Arc::new(Payload { codec: codec_of(&input.bytes)?, input: input.clone(), bytes: None.into() }))
    };
    let payloads = [payload(inputs[0])?, payload(inputs[1])?];
    if !payloads.iter().all(|payload| payload.is_tar()) {
        return None;
    }
    let meeting = Meeting::default();
    let read = |side| Reader::new(side, &payloads, &meeting, budget).read().ok();
    // The sides wait for each other, which two jobs of the thread pool must not.
    let (old, new) = std::thread::scope(|scope| {
        let new = std::thread::Builder::new().spawn_scoped(scope, || read(1)).ok()?;
        Some((read(0), new.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))))
    })?;
    let mut sides = [old?, new?];

    let waiting = meeting.take_rest().into_iter().map(|data| ((data.side, data.start), Content::Bytes(data.bytes)));
    let mut contents: Contents = sides.iter_mut().flat_map(|side| side.contents.drain()).chain(waiting).collect();
    for (number, side) in sides.iter_mut().enumerate() {
        let members = side.archive.members.iter_mut().filter(|member| matches!(member.content, Content::Missing));
        for (member, &start) in members.zip(&side.starts) {
            member.content = contents.remove(&(number, start))?;
        }
    }
    let same = have_same_bytes(&sides).then(|| payloads[0].part(0..sides[0].size));
    let finish = |(mut side, payload): (Side, &Arc<Payload>)| {
        let archive = packages::annotate(side.archive, budget);
        budget.admit(&archive, &payload.input.bytes).ok()?;
        let mut content = same.clone().unwrap_or_else(|| payload.part(0..side.size));
        if let Content::Lazy { opened, .. } = &mut content {
            *opened = Some(Arc::new(archive));
        }
        side.file.members[0].content = content;
        Some(side.file)
    };
    let [old, new] = sides;
    Some([finish((old, &payloads[0]))?, finish((new, &payloads[1]))?])
}

fn have_same_bytes([old, new]: &[Side; 2]) -> bool {
    // Equal headers give equal names, so a member was dropped only together with the one in its own place.
    old.framing == new.framing
        && old.archive.members.iter().zip(&new.archive.members).all(|(old, new)| {
            old.content.has_same_source(&new.content) || old.content.at_hand() == new.content.at_hand()
        })
}

/// The payload of a compressed file, which is unpacked only if it is asked for.
struct Payload {
    codec: Codec,
    input: Input,
    bytes: Mutex<Option<Bytes>>,
}

impl Payload {
    fn is_tar(&self) -> bool {
        let (mut block, budget) = ([0; super::tar_header::BLOCK], Budget::default());
        Streams::new(self.codec, &self.input, &budget).read_exact(&mut block).is_ok()
            && super::tar_header::Header::new(&block).is_some()
    }

    fn part(self: &Arc<Self>, range: Range<usize>) -> Content {
        let payload = self.clone();
        Content::lazy(range.len() as u64, move |budget| {
            let mut bytes = payload.bytes.lock().unwrap_or_else(PoisonError::into_inner);
            let bytes = match &mut *bytes {
                Some(bytes) => bytes,
                empty => empty.insert(Streams::new(payload.codec, &payload.input, budget).read_all()?),
            };
            Ok(bytes.slice(range.clone()))
        })
    }
}

/// The contents of members, by their side and their start in its archive.
type Contents = HashMap<(usize, usize), Content>;

/// One archive, read to its end.
struct Side {
    /// The compressed file, with a stand-in for its payload.
    file: Container,
    /// The content of each member that went to the meeting is `Missing` here.
    archive: Container,
    /// Where those contents start.
    starts: Vec<usize>,
    /// What this side's thread has settled, of both sides.
    contents: Contents,
    /// A digest of all other bytes of the archive.
    framing: [u8; 32],
    size: usize,
}

/// A side's place at the meeting. It leaves however the reading ends, so that the other never waits in vain.
struct Seat<'a> {
    meeting: &'a Meeting,
    side: usize,
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.meeting.leave(self.side);
    }
}

struct Reader<'a> {
    seat: Seat<'a>,
    /// Where a dropped member can be had again.
    first_payload: &'a Arc<Payload>,
    streams: BufReader<Streams<'a>>,
    position: usize,
    framing: Sha256,
    names: HashSet<Bytes>,
    starts: Vec<usize>,
    contents: Contents,
    /// The small members that are kept, one after the other.
    spool: Sink,
    spooled: Vec<((usize, usize), Range<usize>)>,
}

impl<'a> Reader<'a> {
    fn new(side: usize, payloads: &'a [Arc<Payload>; 2], meeting: &'a Meeting, budget: &'a Budget) -> Self {
        Self {
            seat: Seat { meeting, side },
            first_payload: &payloads[0],
            streams: BufReader::with_capacity(
                BUFFER,
                Streams::new(payloads[side].codec, &payloads[side].input, budget),
            ),
            position: 0,
            framing: Sha256::new(),
            names: HashSet::default(),
            starts: Vec::new(),
            contents: Contents::default(),
            spool: Sink::with_room(u64::MAX, IN_MEMORY),
            spooled: Vec::new(),
        }
    }

    fn read(mut self) -> Result<Side, Error> {
        let mut archive = Container::default();
        let (end, outcome) = tar::read_members(&mut self, &mut archive);
        outcome?;
        let (zeros, mut sink) = (self.position - end, Sink::new(0));
        sink.append(&mut self.streams)?;
        let rest = sink.finish()?;
        self.framing.update(&rest);
        let size = self.position + rest.len();
        tar::read_ending(end, zeros, rest, &mut archive);

        let spool = self.spool.finish()?;
        self.contents.extend(self.spooled.into_iter().map(|(key, range)| (key, Content::Bytes(spool.slice(range)))));
        let file = self.streams.into_inner().into_container(Content::Missing);
        let framing = self.framing.finalize().into();
        Ok(Side { file, archive, starts: self.starts, contents: self.contents, framing, size })
    }

    fn next_bytes(&mut self, size: usize) -> Result<Bytes, Error> {
        let mut sink = Sink::with_room(size as u64, if size < LARGE { LARGE } else { BEFORE_FILE });
        sink.append(self.streams.by_ref().take(size as u64))?;
        self.position += sink.len();
        sink.finish()
    }

    fn keep(&mut self, Data { side, start, bytes }: Data) -> Result<(), Error> {
        if bytes.len() >= LARGE {
            self.contents.insert((side, start), Content::Bytes(bytes));
            return Ok(());
        }
        self.spooled.push(((side, start), self.spool.len()..self.spool.len() + bytes.len()));
        self.spool.append(&bytes[..])
    }
}

impl Source for Reader<'_> {
    fn position(&self) -> usize {
        self.position
    }

    fn take_up_to(&mut self, size: usize) -> Result<Bytes, Error> {
        if size > MOST_TAKEN {
            return Err(Error::malformed("a part is too large to hold", self.position));
        }
        self.next_bytes(size).inspect(|bytes| self.framing.update(bytes))
    }

    fn take_content(&mut self, name: &Bytes, size: usize) -> Result<Content, Error> {
        let start = self.position;
        let data = Data { side: self.seat.side, start, bytes: tar::whole(self.next_bytes(size)?, size, start)? };
        self.starts.push(start);
        let may_be_dropped = !packages::image::may_be_part(name) && self.names.insert(name.clone());
        match if may_be_dropped { self.seat.meeting.bring(name.clone(), data) } else { Outcome::Alone(vec![data]) } {
            Outcome::Met(both) if both[0].bytes == both[1].bytes => {
                let first = if both[0].side == 0 { both[0].start } else { both[1].start };
                let content = self.first_payload.part(first..first + size);
                self.contents.extend(both.map(|data| ((data.side, data.start), content.clone())));
            }
            Outcome::Met(both) => both.into_iter().try_for_each(|data| self.keep(data))?,
            Outcome::Alone(all) => all.into_iter().try_for_each(|data| self.keep(data))?,
        }
        Ok(Content::Missing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Artifact, open};

    /// Each member is a name, a size in KiB, and the byte that fills it.
    fn archive(members: &[(&str, usize, u8)]) -> Vec<u8> {
        let mut archive = ::tar::Builder::new(Vec::new());
        for &(name, size, fill) in members {
            let mut header = ::tar::Header::new_gnu();
            header.set_size((size << 10) as u64 + 7);
            archive.append_data(&mut header, name, &vec![fill; (size << 10) + 7][..]).unwrap();
        }
        archive.into_inner().unwrap()
    }

    fn compressed(tar: &[u8]) -> Input {
        Input { bytes: zstd::encode_all(tar, 1).unwrap().into(), ..Input::default() }
    }

    /// Checks that the pair reads as each archive does alone, and gives the payloads.
    fn read_checked(tars: [&[u8]; 2]) -> [Content; 2] {
        let (budget, inputs) = (Budget::default(), tars.map(compressed));
        let payloads = read(inputs.each_ref(), &budget).unwrap().map(|mut file| file.members.remove(0).content);
        for (payload, tar) in payloads.iter().zip(tars) {
            assert!(payload.load(&budget).unwrap() == tar);
            let alone = Input { bytes: Bytes::copy_from_slice(tar), ..Input::default() };
            let Artifact::Container(alone) = open(&alone, &budget).unwrap() else { panic!() };
            let parts = |archive: &Container| {
                let members = archive.members.iter().map(|member| {
                    (member.name.clone(), member.fields().collect::<Vec<_>>(), member.content.load(&budget).unwrap())
                });
                let slack: Vec<_> = archive.slack.iter().map(|slack| slack.bytes.clone()).collect();
                (archive.fields.clone(), members.collect::<Vec<_>>(), slack)
            };
            assert!(parts(payload.opened().unwrap()) == parts(&alone));
        }
        payloads
    }

    fn dropped(payload: &Content) -> Vec<&str> {
        let members = payload.opened().unwrap().members.iter();
        members.filter(|member| member.content.at_hand().is_none()).map(|m| str::from_utf8(&m.name).unwrap()).collect()
    }

    #[test]
    fn only_equal_namesakes_are_dropped() {
        let long = "long/".repeat(30) + "name";
        let old = archive(&[("same", 3, 1), ("changed", 3, 1), ("removed", 1, 1), (&long, 9, 2), ("twice", 1, 1)]);
        let new = archive(&[(&long, 9, 2), ("twice", 1, 2), ("twice", 1, 1), ("changed", 3, 2), ("same", 3, 1)]);
        let [old, new] = read_checked([&old, &[&new, &b"trailer"[..]].concat()]);
        assert_eq!((dropped(&old), dropped(&new)), (vec!["same", &long], vec![&long[..], "same"]));
        assert!(!old.has_same_source(&new));
    }

    #[test]
    fn the_payloads_are_the_same_only_if_every_byte_is() {
        let tar = archive(&[("a", 1, 1), ("a", 1, 2), ("b", 0, 3)]);
        let [old, new] = read_checked([&tar, &tar]);
        assert!(old.has_same_source(&new));
        // Data, padding, the second namesake's data, and the zeros at the end.
        for position in [600, 2000, 2600, tar.len() - 1] {
            let mut other = tar.clone();
            other[position] ^= 1;
            let [old, new] = read_checked([&tar, &other]);
            assert!(!old.has_same_source(&new), "{position}");
        }
    }

    #[test]
    fn the_sides_meet_again_after_a_long_run_that_one_lacks() {
        let names: Vec<_> = (0..60).map(|number| number.to_string()).collect();
        let mut members: Vec<_> = names.iter().map(|name| (&name[..], 4 << 10, 0)).collect();
        members.push(("large", LARGE >> 10, 0));
        let [old, _] = read_checked([&archive(&members), &archive(&members[20..])]);
        assert!(dropped(&old).ends_with(&["59", "large"]));
    }

    #[test]
    fn a_fault_on_either_side_leaves_both_to_be_read_alone() {
        let tar = archive(&[("a", LARGE >> 10, 0), ("b", 1, 1)]);
        let (whole, cut) = (compressed(&tar), compressed(&tar[..1000]));
        for inputs in [[&whole, &cut], [&cut, &whole], [&whole, &compressed(b"text")]] {
            assert!(read(inputs, &Budget::default()).is_none());
        }
    }
}
