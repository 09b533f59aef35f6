//! The server's name in a TLS ClientHello (RFC 6066, section 3), of which the end may be missing.

use tls_parser::{
    SNIType, TlsExtension, TlsExtensionType, TlsHandshakeType, TlsRecordType,
    parse_tls_extension_sni_content, parse_tls_extension_unknown, parse_tls_handshake_client_hello,
    parse_tls_record_header,
};

use crate::Name;

/// A handshake message starts with its type and three bytes of length (RFC 8446, section 4).
const MESSAGE_HEADER: usize = 4;
/// A record starts with its type, version and length (RFC 8446, section 5.1).
const RECORD_HEADER: usize = 5;
/// The first byte of the version of every TLS record.
const MAJOR_VERSION: u8 = 3;

/// What the start of a stream says.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Hello {
    Named(Name),
    /// It is no ClientHello, or one without a name.
    Nameless,
    /// The name may be in the bytes that follow.
    Unfinished,
}

/// Whether these bytes start with a record that starts with a ClientHello.
pub(crate) fn starts_hello(bytes: &[u8]) -> bool {
    starts_handshake(bytes) && bytes.get(RECORD_HEADER) == Some(&TlsHandshakeType::ClientHello.0)
}

/// Whether these bytes, however few, may start a handshake record.
fn starts_handshake(bytes: &[u8]) -> bool {
    let expected = [TlsRecordType::Handshake.0, MAJOR_VERSION];
    bytes.iter().zip(&expected).all(|(a, b)| a == b)
}

/// Reads a TCP stream, in which one message may be spread over several records.
pub(crate) fn from_records(mut stream: &[u8]) -> Hello {
    let mut message = Vec::new();
    while starts_handshake(stream)
        && let Ok((rest, header)) = parse_tls_record_header(stream)
    {
        let fragment;
        (fragment, stream) = rest.split_at(rest.len().min(header.len.into()));
        message.extend_from_slice(fragment);
    }
    match from_message(&message) {
        Hello::Unfinished if !starts_handshake(stream) => Hello::Nameless,
        hello => hello,
    }
}

/// Reads a bare handshake message, as QUIC carries it.
pub(crate) fn from_message(message: &[u8]) -> Hello {
    let Some((&[kind, high, middle, low], body)) = message.split_first_chunk::<MESSAGE_HEADER>()
    else {
        return Hello::Unfinished;
    };
    let length = u32::from_be_bytes([0, high, middle, low]) as usize;
    if kind != TlsHandshakeType::ClientHello.0 {
        return Hello::Nameless;
    }
    match server_name(&body[..length.min(body.len())]) {
        Some(name) => Hello::Named(name),
        None if body.len() < length => Hello::Unfinished,
        None => Hello::Nameless,
    }
}

fn server_name(body: &[u8]) -> Option<Name> {
    let (rest, hello) = parse_tls_handshake_client_hello(body).ok()?;
    // The parser leaves a list of extensions that is cut short unread, with its two bytes of length.
    let mut extensions = hello.ext.or(rest.get(2..))?;
    loop {
        let extension;
        (extensions, extension) = parse_tls_extension_unknown(extensions).ok()?;
        if let TlsExtension::Unknown(TlsExtensionType::ServerName, content) = extension
            && let (_, TlsExtension::SNI(names)) = parse_tls_extension_sni_content(content).ok()?
        {
            let (_, name) = names.iter().find(|(kind, _)| *kind == SNIType::HostName)?;
            return Name::new(name);
        }
    }
}
