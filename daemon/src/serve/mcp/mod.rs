//! The MCP door. It keeps no state, so a client can carry on with a daemon that has restarted.

mod parameters;
mod results;
mod tools;

use std::sync::Arc;

use memd_proto::message::Caller;
use rmcp::service::serve_directly_with_ct;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::net::UnixStream;
use tokio_util::sync::CancellationToken;

pub use tools::Tools;

use crate::engine::Engine;

pub const MAX_MESSAGE_BYTES: usize = 16 << 20;

pub async fn serve(
    engine: Arc<Engine>,
    caller: Caller,
    stream: UnixStream,
    shutdown: &CancellationToken,
) {
    let (input, output) = stream.into_split();
    let transport =
        AsyncRwTransport::new_server(input, output).with_max_line_length(MAX_MESSAGE_BYTES);
    let tools = Tools::new(engine, caller);
    let _ = serve_directly_with_ct(tools, transport, None, shutdown.child_token()).waiting().await;
}
