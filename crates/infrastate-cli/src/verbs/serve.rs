use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use clap::Args;
use infrastate::StateStorage;
use infrastate::instances::InstanceApi;
use infrastate::server::{Authorizer, Grant, Role, Server, StateApi, Tls, TokenFile, TokenTable};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::failure::{At, Failure, Result};
use crate::globals::Globals;
use crate::instances::Instances;
use crate::signals::Signals;
use crate::{output, own_token, quantities};

const TOKEN: &str = "INFRASTATE_TOKEN";

/// Serve the states to OpenTofu and Terraform, as their http backend
///
/// A state is at /states/PROJECT/STACK. With $INFRASTATE_TOKEN set, that token is the password of
/// any user name and may do everything. With no token at all, the server makes one, keeps it in a file
/// that only you can read, and says where.
#[derive(Args)]
pub(crate) struct Serve {
    /// The address to listen on. Port 0 takes a free port
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:8080", value_parser = address)]
    listen: SocketAddr,
    /// A YAML or JSON table of tokens and what each may do. It is read again when it changes
    #[arg(long, value_name = "FILE", env = "INFRASTATE_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// Ask for no token, so that every user of this machine can read every state. Loopback only
    #[arg(long, conflicts_with_all = ["token_file", "instances"])]
    no_auth: bool,
    /// Speak HTTPS with this PEM certificate chain. It is read again when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Refuse every write that is not made under a lock
    #[arg(long)]
    require_lock: bool,
    /// Let others take over a lock whose holder has not written for this long, such as 2h
    #[arg(long, value_name = "DURATION", value_parser = quantities::duration)]
    lock_ttl: Option<Duration>,
    /// How much memory all readers share [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = quantities::size)]
    read_memory: Option<u64>,
    /// How many connections to serve at once [default: 512]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    max_connections: Option<u16>,
    /// How many states to receive at once from one tenant. Each is held in memory [default: 8]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    max_uploads: Option<u16>,
    /// Log every change and every refusal, and not only failures
    #[arg(long, short)]
    verbose: bool,
    #[command(flatten)]
    managed: Instances,
}

impl Serve {
    pub(crate) async fn run(self, globals: &Globals) -> Result {
        let (mut tokens, tls) = (self.tokens().await?, self.tls().await?);
        let is_exposed = !self.listen.ip().to_canonical().is_loopback();
        if self.no_auth && tokens.is_some() {
            return Err(Failure::new(format!("--no-auth would ignore ${TOKEN}; unset it")));
        }
        if self.no_auth && is_exposed {
            return Err(Failure::new(format!(
                "refusing to listen on {}, beyond loopback, with --no-auth",
                self.listen
            )));
        }
        let own_token = (tokens.is_none() && !self.no_auth).then(own_token::path).transpose()?;
        if let Some(path) = &own_token {
            let token = own_token::read_or_make(path)?;
            let table = TokenTable::new().with_shared_token(&token, [Grant::new(Role::Admin)]);
            tokens = Some(Arc::new(table.at(path.display())?));
        }
        let warning = match (&tokens, &tls) {
            (None, _) => Some("with no token, every user of this machine can use the states"),
            (_, None) if is_exposed => Some("with no TLS, tokens and states are sent in clear"),
            _ => None,
        };
        self.start_log();

        let storage = globals.open().await?;
        let api = self.api(storage.clone(), globals, tokens.clone())?;
        let manager = self.managed.manager(storage, globals)?;
        let mut server = Server::bind(self.listen, api.clone()).await?;
        if let Some((manager, tokens)) = manager.clone().zip(tokens) {
            let instances = InstanceApi::new(manager, tokens).with_require_lock(self.require_lock);
            let instances =
                self.lock_ttl.into_iter().try_fold(instances, InstanceApi::with_lock_ttl);
            server = instances?.with_bounds_of(&api).add_to(server);
        }
        let connections = self.max_connections.map(usize::from);
        let server = connections.into_iter().fold(server, Server::with_max_connections);
        let server = tls.into_iter().fold(server, Server::with_tls);
        let (mut first, mut second) = (Signals::catch()?, Signals::catch()?);
        output::note(format!("listening on {}", server.url()));
        own_token.iter().for_each(|path| output::note(how_to_use(path)));
        warning.iter().for_each(|warning| output::note(format!("warning: {warning}")));

        let stop = async {
            first.next().await;
            output::note("stopping once the requests in progress are done");
            if let Some(manager) = &manager {
                manager.shutdown().await;
            }
        };
        let serve =
            async { tokio::join!(server.run(stop), self.managed.watch(manager.as_ref())).0 };
        let insist = async { (second.next().await, second.next().await) };
        tokio::select! {
            stopped = serve => Ok(stopped?),
            _ = insist => Err(Failure::new("stopped with requests in progress")),
        }
    }

    fn api(
        &self,
        storage: Arc<dyn StateStorage>,
        globals: &Globals,
        tokens: Option<Arc<dyn Authorizer>>,
    ) -> Result<StateApi> {
        let api = match tokens {
            Some(tokens) => StateApi::new(storage, tokens),
            None => StateApi::unprotected(storage),
        };
        let api = globals.tenant.iter().fold(api, StateApi::with_tenant);
        let api = globals.cluster.iter().fold(api, StateApi::with_cluster);
        let api =
            self.max_uploads.map(usize::from).into_iter().fold(api, StateApi::with_max_uploads);
        let api = self.read_memory.into_iter().fold(api, StateApi::with_read_memory);
        let api = self.lock_ttl.into_iter().try_fold(api, StateApi::with_lock_ttl);
        Ok(api.at("--lock-ttl")?.with_require_lock(self.require_lock))
    }

    async fn tokens(&self) -> Result<Option<Arc<dyn Authorizer>>> {
        Ok(match (&self.token_file, shared_token()?) {
            (Some(path), shared) => {
                Some(Arc::new(TokenFile::open_with(path, shared.unwrap_or_default()).await?))
            }
            (None, Some(shared)) => Some(Arc::new(shared)),
            (None, None) => None,
        })
    }

    async fn tls(&self) -> Result<Option<Tls>> {
        let (Some(chain), Some(key)) = (&self.tls_cert, &self.tls_key) else { return Ok(None) };
        Ok(Some(Tls::open(chain, key).await?))
    }

    /// Drivers stay out of the log, since they may print their requests.
    fn start_log(&self) {
        let level = if self.verbose { Level::INFO } else { Level::WARN };
        let lines = tracing_subscriber::fmt::layer()
            .with_writer(io::stderr)
            .with_target(false)
            .log_internal_errors(false);
        let ours = Targets::new().with_target("infrastate", level);
        tracing_subscriber::registry().with(lines).with(ours).init();
    }
}

fn how_to_use(token: &Path) -> String {
    let quoted = token.display().to_string().replace('\'', r"'\''");
    format!(
        "the token is in {}; give it to tofu with: export TF_HTTP_USERNAME=\"$(id -un)\" \
         TF_HTTP_PASSWORD=\"$(cat '{quoted}')\"",
        token.display()
    )
}

/// An empty token is an error, so that a secret which failed to load does not open the server.
fn shared_token() -> Result<Option<TokenTable>> {
    let Some(token) = env::var_os(TOKEN) else { return Ok(None) };
    let token = token.to_str().ok_or_else(|| Failure::new(format!("${TOKEN} is not UTF-8")))?;
    let table = TokenTable::new().with_shared_token(token, [Grant::new(Role::Admin)]);
    table.map(Some).at(format_args!("${TOKEN}"))
}

/// IPv4 first, since `localhost` is also `::1` where that cannot be bound.
fn address(text: &str) -> io::Result<SocketAddr> {
    let addresses = text.to_socket_addrs()?;
    addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| io::Error::other("it has no address"))
}
