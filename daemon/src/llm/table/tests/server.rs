//! A local HTTP server that answers as a test tells it to.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

pub struct Request {
    pub path: String,
    headers: Vec<String>,
    pub body: Vec<u8>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut fields = self.headers.iter().filter_map(|line| line.split_once(": "));
        let found = fields.find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value)
    }
}

/// A whole response as it goes over the wire, so that a test can cut it short.
pub fn response(status: u16, body: impl AsRef<[u8]>) -> Vec<u8> {
    let length = body.as_ref().len();
    let head =
        format!("HTTP/1.1 {status} -\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
    [head.as_bytes(), body.as_ref()].concat()
}

/// Serves until the tests end, and returns the base URL.
pub fn serve(mut answer: impl FnMut(Request) -> Vec<u8> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut reader = BufReader::new(stream.unwrap());
            let mut lines = reader.by_ref().lines().map(Result::unwrap);
            let mut request = Request {
                path: lines.next().unwrap().split(' ').nth(1).unwrap().into(),
                headers: lines.take_while(|line| !line.is_empty()).collect(),
                body: Vec::new(),
            };
            let length = request.header("content-length").unwrap_or("0");
            request.body.resize(length.parse().unwrap(), 0);
            reader.read_exact(&mut request.body).unwrap();
            // The client may hang up once it has seen an error status.
            let _ = reader.get_mut().write_all(&answer(request));
        }
    });
    url
}
