//! The HTTP client that the forges and `ralph update` start from.

use ureq::config::ConfigBuilder;
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::typestate::AgentScope;

use crate::model::problem::Problem;

pub fn client() -> Result<ConfigBuilder<AgentScope>, Problem> {
    let tls = TlsConfig::builder().root_certs(root_certificates()?);
    Ok(ureq::Agent::config_builder()
        .user_agent(concat!("ralph/", env!("CARGO_PKG_VERSION")))
        .tls_config(tls.build()))
}

/// The usual public authorities, or those in `SSL_CERT_FILE` for a company that has its own.
fn root_certificates() -> Result<RootCerts, Problem> {
    let Some(file) = std::env::var_os("SSL_CERT_FILE").filter(|it| !it.is_empty()) else {
        return Ok(RootCerts::WebPki);
    };
    let pem = std::fs::read(file).map_err(|error| Problem::system("read SSL_CERT_FILE", error))?;
    let certificates = parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    Ok(RootCerts::new_with_certs(&certificates.collect::<Vec<_>>()))
}
