//! What the clients of the model hub and of language models have in common.
//!
//! **Internal to tagloom**: this crate's interface may change in any release.

use std::sync::Arc;

use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

/// A client that trusts the system's certificates, names tagloom, and leaves each status to its caller.
pub fn client() -> ConfigBuilder<AgentScope> {
    #[allow(
        deprecated,
        reason = "it lacks only post-quantum key exchange, and the other provider is a large C build"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(provider);
    Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("tagloom/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
}
