//! Connects to a Temporal server, with the variables that Temporal's own tools read.

use std::time::Duration;

use temporalio_client::{
    Client, ClientOptions, Connection, ConnectionOptions, RetryOptions, TlsOptions, Url,
};

use crate::host::process::{mask_secrets, withheld};
use crate::model::problem::Problem;
use crate::model::text;

/// How long a request is repeated while the server is down. A result whose report still fails is
/// found on `origin` once the heartbeat has timed out.
const RETRY_FOR: Duration = Duration::from_secs(120);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

pub fn require_support() -> Result<(), Problem> {
    Ok(())
}

pub async fn connect(address: &str) -> Result<Client, Problem> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let key = variable(withheld::TEMPORAL_KEY).map(|key| key.trim().to_owned());
    let hint = if address.starts_with("https:") || (key.is_some() && !address.contains("://")) {
        "The connection uses TLS, as it does with TEMPORAL_API_KEY unless the address begins with http://. For a private authority, set TEMPORAL_TLS_SERVER_CA_CERT_PATH"
    } else {
        "Check the address. `temporal server start-dev` starts a server at localhost:7233"
    };
    let refuse = |why: String| {
        Problem::setup(
            format!(
                "cannot use the Temporal server at {address}: {}",
                text::one_line(&mask_secrets(&why), 300)
            ),
            hint,
        )
    };
    let scheme = if key.is_some() { "https" } else { "http" };
    let url =
        if address.contains("://") { address.to_owned() } else { format!("{scheme}://{address}") };
    let url = Url::parse(&url).map_err(|error| refuse(error.to_string()))?;
    let mut tls = None;
    if url.scheme() == "https" {
        let authority = variable("TEMPORAL_TLS_SERVER_CA_CERT_PATH").map(std::fs::read).transpose();
        let authority = authority
            .map_err(|error| Problem::system("read TEMPORAL_TLS_SERVER_CA_CERT_PATH", error))?;
        tls = Some(TlsOptions::builder().maybe_server_root_ca_cert(authority).build());
    }
    let mut retries = RetryOptions::default();
    (retries.max_elapsed_time, retries.max_retries) = (Some(RETRY_FOR), 0);
    let options = ConnectionOptions::new(url)
        .identity(format!("ralph-{}", std::process::id()))
        .maybe_tls_options(tls)
        .maybe_api_key(key)
        .retry_options(retries)
        .build();
    let connection = tokio::time::timeout(CONNECT_TIMEOUT, Connection::connect(options)).await;
    let connection = connection
        .map_err(|_| refuse("it does not answer".to_owned()))?
        .map_err(|error| refuse(root_cause(&error)))?;
    let namespace = variable("TEMPORAL_NAMESPACE").unwrap_or("default".to_owned());
    Client::new(connection, ClientOptions::new(namespace).build())
        .map_err(|error| refuse(error.to_string()))
}

/// The innermost error, since the outer ones only name layers of the SDK.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
