use infrastate_test_support::seeded;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use super::{Frame, Span, encode, instructions, matcher};
use crate::engine::frame;

fn rebuild(chain: &[Frame]) -> Result<Vec<u8>, usize> {
    super::rebuild(chain).unwrap().map(Vec::from)
}

fn noise(seed: u8, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(&[seed]).finalize_xof().fill(&mut bytes);
    bytes
}

fn packed(content: &[u8], size: usize) -> Frame {
    Frame { bytes: frame::compress(content).unwrap().into(), size: size as u64 }
}

/// The chain that gives the last of `documents`.
fn chain(documents: &[Vec<u8>]) -> Vec<Frame> {
    let deltas = documents.array_windows().map(|[base, document]| Frame {
        bytes: encode(base, document).unwrap().into(),
        size: document.len() as u64,
    });
    [packed(&documents[0], documents[0].len())].into_iter().chain(deltas).collect()
}

/// Puts noise, zeros, or a run of the document itself in the place of a run of it.
type Edit = (Index, usize, u8, Index, usize);

fn edited(document: &[u8], edits: &[Edit]) -> Vec<u8> {
    let mut document = document.to_vec();
    for (at, removed, how, source, added) in edits {
        let [at, source] = [at, source].map(|index| index.index(document.len() + 1));
        let added = match how % 4 {
            0 => noise(*how, *added),
            1 => vec![0; *added],
            _ => document[source..].iter().take(*added).copied().collect(),
        };
        document.splice(at..document.len().min(at + removed), added);
    }
    document
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_chain_gives_its_last_document(
        length in 0..4_000_usize,
        revisions in vec(vec(any::<(Index, u8, u8, Index, u16)>(), 0..8), 0..3),
    ) {
        let mut documents = vec![noise(0, length)];
        for edits in revisions {
            let bound = |(at, removed, how, source, added): (_, u8, _, _, u16)| {
                (at, removed.into(), how, source, usize::from(added % 900))
            };
            let edits: Vec<Edit> = edits.into_iter().map(bound).collect();
            documents.push(edited(documents.last().unwrap(), &edits));
        }
        prop_assert_eq!(rebuild(&chain(&documents)), Ok(documents.pop().unwrap()));
    }

    #[test]
    fn any_bytes_are_a_delta_on_any_others(documents in [vec(0..2_u8, 0..300), vec(0..2_u8, 0..300)]) {
        let documents = documents.map(|bytes| bytes.into_iter().flat_map(|it| [it; 7]).collect());
        prop_assert_eq!(rebuild(&chain(&documents)), Ok(documents[1].clone()));
    }

    #[test]
    fn altered_instructions_give_the_stated_size_or_are_refused(at: Index, byte: u8, cut: bool) {
        let base = noise(0, 600);
        let document = [&base[300..], b"new", &base[..400]].concat();
        let copies = matcher::find_copies(&base, &document).unwrap();
        let mut altered = instructions::write(&document, &copies);
        *at.get_mut(&mut altered) = byte;
        if cut {
            altered.truncate(at.index(altered.len()));
        }
        let frames = [packed(&base, base.len()), packed(&altered, document.len())];
        match rebuild(&frames) {
            Ok(rebuilt) => prop_assert!(!cut && rebuilt.len() == document.len()),
            Err(damaged) => prop_assert_eq!(damaged, 1),
        }
    }
}

#[test]
fn the_instructions_are_as_documented() {
    let base = noise(0, 300);
    let document = [b"ab", &base[128..], &base[..40], b"c"].concat();
    let copies = [Span { from: 128, to: 2, length: 172 }, Span { from: 0, to: 174, length: 40 }];
    let written = instructions::write(&document, &copies);
    // 172 bytes from 128 ahead, and then 40 bytes from 300 back.
    assert_eq!(written, b"\x02ab\xac\x01\x80\x02\x00\x28\xd7\x04\x01c");
    let frames = [packed(&base, base.len()), packed(&written, document.len())];
    assert_eq!(rebuild(&frames), Ok(document));
}

#[test]
fn malformed_instructions_are_refused() {
    let base = noise(0, 64);
    let outcome = |delta: &[u8], size| rebuild(&[packed(&base, 64), packed(delta, size)]);
    assert_eq!(outcome(b"\x00\x20\x40\x00", 32), Ok(base[32..].to_vec()));
    for (fault, delta, size) in [
        ("nothing", &b""[..], 0),
        ("no last literal", b"\x00\x20\x40", 32),
        ("a literal past the end", b"\x05abc", 5),
        ("a copy past the base", b"\x00\x20\x42\x00", 32),
        ("a copy before the base", b"\x00\x20\x01\x00", 32),
        ("a short copy", b"\x00\x1f\x00\x00", 31),
        ("a number over 64 bits", b"\x80\x80\x80\x80\x80\x80\x80\x80\x80\x02", 0),
        ("more than the size", b"\x00\x40\x00\x00", 32),
        ("less than the size", b"\x00\x20\x00\x00", 64),
    ] {
        assert_eq!(outcome(delta, size), Err(1), "{fault}");
    }
}

#[test]
fn a_full_body_that_is_not_as_stated_is_refused() {
    let documents = [noise(0, 300_000), noise(0, 100)];
    let harms: [fn(&mut Frame); 4] = [
        |full| full.size -= 1,
        |full| full.size += 1,
        |full| full.bytes.truncate(200_000),
        |full| full.bytes = [&full.bytes[..], &[0]].concat().into(),
    ];
    for (harm, bodies) in harms.into_iter().flat_map(|harm| [(harm, 1), (harm, 2)]) {
        let mut frames = chain(&documents[..bodies]);
        harm(&mut frames[0]);
        assert_eq!(rebuild(&frames), Err(0));
    }
}

#[test]
fn copies_cross_the_chunks_of_a_large_base() {
    let base = noise(0, 400_000);
    let moved = [&base[250_000..], &noise(1, 20_000), &base[..300_000], &base[9..200_000]].concat();
    let documents = [base, moved.clone(), [&moved[7..], &moved[..]].concat()];
    let frames = chain(&documents);
    assert!(frames[1].bytes.len() < 20_100 && frames[2].bytes.len() < 100);
    assert!(rebuild(&frames).as_ref() == Ok(&documents[2]));
}

#[test]
fn an_edit_of_repetitive_text_takes_about_one_copy() {
    let text = |edited: usize| {
        let line = |n: usize| {
            let id = blake3::hash(&n.to_le_bytes()).to_hex();
            let more = if n % 100 == edited { r#""new": true, "# } else { "" };
            format!(
                r#"{{{more}"provider": "the same long text in every line", "id": "{id:.17}"}},"#
            )
        };
        (0..2_000).map(line).collect::<String>().into_bytes()
    };
    let copies = matcher::find_copies(&text(100), &text(50)).unwrap();
    assert!(copies.len() <= 30, "{} copies for 20 edits", copies.len());
}
