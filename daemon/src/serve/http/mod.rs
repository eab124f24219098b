//! The two TCP ports: one for the dashboard, REST and MCP, and one for the proxy. Neither is open until it is asked for.

mod client;
mod dashboard;
mod guard;
mod listener;
mod mcp;
mod proxy;
mod refusal;
mod rest;
mod tokens;

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use memd_proto::command::{self, ProxySettings};
use memd_proto::message::Caller;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use tracing::warn;

pub use tokens::{Grant, Tokens};

use crate::config::{self, Http};
use crate::engine::Engine;
use listener::Listener;
use refusal::Refusal;

/// What every handler has.
#[derive(Clone)]
struct Shared {
    engine: Arc<Engine>,
    tokens: Arc<Tokens>,
}

pub struct Ports {
    shared: Shared,
    shutdown: CancellationToken,
    web: Mutex<Port<Http>>,
    proxy: Mutex<Port<ProxySettings>>,
}

struct Port<Settings> {
    listener: Option<Listener>,
    /// What the config said when it was last followed, so that a reload leaves a command's choice alone.
    configured: Option<Settings>,
}

impl Ports {
    pub fn new(engine: Arc<Engine>, shutdown: CancellationToken) -> Self {
        Self {
            shared: Shared { tokens: Arc::new(Tokens::new(engine.home.tokens())), engine },
            shutdown,
            web: Mutex::new(Port { listener: None, configured: None }),
            proxy: Mutex::new(Port { listener: None, configured: None }),
        }
    }

    pub fn tokens(&self) -> &Tokens {
        &self.shared.tokens
    }

    /// A port that can't be opened is a warning: hooks must go on working.
    pub async fn follow_config(&self) {
        let config = self.shared.engine.config();
        let (web, proxy) =
            (self.configure_web(&config.http).await, self.configure_proxy(&config.proxy).await);
        let problem = web
            .and(proxy)
            .err()
            .map(|error| format!("A port in the config stays closed: {error:#}."));
        problem.iter().for_each(|cause| warn!(cause, "a port stays closed"));
        self.shared.engine.note_port_problem(problem);
    }

    async fn configure_web(&self, wanted: &Option<Http>) -> Result<()> {
        let Port { listener, configured } = &mut *self.web.lock().await;
        match wanted {
            _ if configured == wanted => {}
            Some(http) => {
                _ = self
                    .listen(listener, (http.address, http.port).into(), self.web_routes())
                    .await?
            }
            None => *listener = None,
        }
        configured.clone_from(wanted);
        Ok(())
    }

    async fn configure_proxy(&self, wanted: &Option<ProxySettings>) -> Result<()> {
        let Port { listener, configured } = &mut *self.proxy.lock().await;
        match wanted {
            _ if configured == wanted => {}
            Some(settings) => _ = self.start_proxy(listener, settings, None).await?,
            None => *listener = None,
        }
        configured.clone_from(wanted);
        Ok(())
    }

    /// Returns a link that signs a browser in, or `None` if it was asked to close.
    pub async fn open_dashboard(
        &self,
        caller: &Caller,
        ui: &command::Ui,
    ) -> Result<Option<String>> {
        let listener = &mut self.web.lock().await.listener;
        if ui.stop {
            return Ok(listener.take().and(None));
        }
        let http = self.shared.engine.config().http.clone().unwrap_or_default();
        let port =
            ui.port.or(listener.as_ref().map(|open| open.address.port())).unwrap_or(http.port);
        let address = self.listen(listener, (http.address, port).into(), self.web_routes()).await?;
        Ok(Some(format!(
            "{}/login?code={}",
            url(address),
            self.tokens().new_code(&caller.namespace)
        )))
    }

    /// Returns its address and the settings in force, or `None` if it was asked to close.
    pub async fn open_proxy(
        &self,
        caller: &Caller,
        asked: command::Proxy,
    ) -> Result<Option<(String, ProxySettings)>> {
        let (listener, config) =
            (&mut self.proxy.lock().await.listener, self.shared.engine.config());
        if asked.stop {
            return Ok(listener.take().and(None));
        }
        let mut configured = config.proxy.clone().unwrap_or_default();
        let is_elsewhere = asked
            .settings
            .openai_base_url
            .as_ref()
            .is_some_and(|url| Some(url) != configured.openai_base_url.as_ref());
        // The config's key is for the config's endpoint.
        if is_elsewhere || asked.settings.openai_api_key.is_some() {
            (configured.openai_api_key, configured.openai_api_key_file) = (None, None);
        }
        let mut settings = asked.settings.or(&configured.to_map()?)?;
        // The variable may well be set for the proxy's clients.
        settings.openai_api_key =
            settings.openai_api_key.or(asked.key_in_environment.filter(|key| !tokens::is_one(key)));
        let (address, checked) =
            self.start_proxy(listener, &settings, Some(&caller.namespace)).await?;
        let in_force =
            ProxySettings { port: Some(address.port()), ..checked.in_force(config.recall) };
        Ok(Some((format!("{}/v1", url(address)), in_force)))
    }

    async fn start_proxy(
        &self,
        listener: &mut Option<Listener>,
        settings: &ProxySettings,
        namespace: Option<&str>,
    ) -> Result<(SocketAddr, Arc<config::Proxy>)> {
        let settings = Arc::new(config::Proxy::new(settings)?);
        let routes = proxy::routes(self.shared.clone(), settings.clone(), namespace)?;
        Ok((self.listen(listener, settings.address, routes).await?, settings))
    }

    fn web_routes(&self) -> Router {
        let guarded = rest::routes()
            .merge(dashboard::routes())
            .merge(mcp::routes())
            .fallback(Refusal::no_route);
        let guarded = guarded.method_not_allowed_fallback(Refusal::wrong_method);
        let open = rest::health_route().merge(dashboard::sign_in_routes());
        guard::protect(&self.shared, guarded, open).with_state(self.shared.clone())
    }

    /// If the new address can't be had, the old one stays open.
    async fn listen(
        &self,
        listener: &mut Option<Listener>,
        address: SocketAddr,
        routes: Router,
    ) -> Result<SocketAddr> {
        match listener {
            Some(open) if open.address == address => open.replace_routes(routes),
            _ => {
                if let Some(old) = listener.take_if(|open| open.address.port() == address.port()) {
                    old.close().await;
                }
                *listener = Some(Listener::open(address, routes, &self.shutdown).await?);
            }
        }
        Ok(listener.as_ref().map_or(address, |open| open.address))
    }
}

fn url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(IpAddr::V4(Ipv4Addr::LOCALHOST));
    }
    format!("http://{address}")
}
