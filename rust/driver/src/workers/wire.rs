//! What the command and a clang that parses for it say to each other.

use crate::{Parsed, Request};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use std::io::{self, Read, Write};

/// The plugin's option that makes clang answer orders on its standard input, a socket.
pub const SERVE: &str = "facts-for-command";

#[derive(Serialize, Deserialize)]
pub struct ParseRequest {
    pub version: String,
    /// For clang's driver, the source file last. The first order's are those that started clang.
    pub arguments: Vec<String>,
    pub request: Request,
}

/// An error says why clang gave no facts at all.
pub type ParseResponse = Result<Parsed, String>;

pub fn send(mut peer: impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = postcard::to_vec(message).map_err(io::Error::other)?;
    peer.write_all(&(body.len() as u64).to_le_bytes())?;
    peer.write_all(&body)
}

pub fn receive<T: DeserializeOwned>(peer: impl Read) -> io::Result<T> {
    postcard::from_bytes(&body(peer)?).map_err(io::Error::other)
}

/// Leaves the bytes with the facts, as the cache keeps the same.
pub fn receive_response(peer: impl Read) -> io::Result<ParseResponse> {
    let body = body(peer)?;
    let answer: ParseResponse = postcard::from_bytes(&body).map_err(io::Error::other)?;
    Ok(answer.map(|parsed| Parsed { encoded_response: Some(body), ..parsed }))
}

fn body(mut peer: impl Read) -> io::Result<Vec<u8>> {
    let (mut length, mut body) = ([0; 8], Vec::new());
    peer.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    body.try_reserve_exact(length as usize)?;
    peer.take(length).read_to_end(&mut body)?;
    Ok(body)
}
