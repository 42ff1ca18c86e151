//! Works out the forge and the repository from the address of `origin`.

use crate::model::problem::Problem;
use crate::model::settings::{ForgeKind, ForgeSettings};
use crate::model::text::pattern;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    pub kind: ForgeKind,
    /// Empty if `origin` is a folder.
    pub host: String,
    /// With no slash at its end.
    pub api: String,
    pub owner: String,
    pub name: String,
    /// The address of `origin` without a user or a password, if git reaches it on the API's host
    /// over HTTP. Only then does git get the token.
    pub git_url: Option<String>,
}

impl Address {
    pub fn of(origin: &str, settings: &ForgeSettings) -> Result<Self, Problem> {
        let url = Url::parse(origin);
        let mut parts =
            url.path.trim_end_matches('/').trim_end_matches(".git").rsplitn(3, ['/', '\\']);
        let (name, owner) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let is_a_name =
            |part: &str| pattern!(r"^[A-Za-z0-9_.-]*[A-Za-z0-9_-][A-Za-z0-9_.-]*$").is_match(part);
        if !is_a_name(owner)
            || !is_a_name(name)
            || (url.host.is_empty() && settings.api_url.is_none())
        {
            return Err(Problem::setup(
                format!("origin is {}{}, which is not a repository on a forge", url.host, url.path),
                "Point it at one with `git remote set-url origin URL`",
            ));
        }
        let Some(kind) = settings.kind.or(kind_of(&url.host)) else {
            return Err(Problem::setup(
                format!("origin's host, {}, does not tell which forge it is", url.host),
                r#"Name it in the settings: "forge": {"kind": "github"} or {"kind": "gitea"}"#,
            ));
        };
        let (site, folder) = match &url.http_site {
            Some(site) => (site.clone(), parts.next().unwrap_or_default()),
            None => (format!("https://{}", url.host), ""),
        };
        let api = match (&settings.api_url, kind) {
            (Some(given), _) => given.trim().trim_end_matches('/').to_owned(),
            (None, ForgeKind::GitHub) if is_in(&url.host, "github.com") => {
                "https://api.github.com".to_owned()
            }
            (None, ForgeKind::GitHub) if is_in(&url.host, "ghe.com") => {
                format!("https://api.{}", url.host)
            }
            (None, ForgeKind::GitHub) => format!("{site}/api/v3"),
            (None, ForgeKind::Gitea) => format!("{site}{folder}/api/v1"),
        };
        let api_url = Url::parse(&api);
        if api_url.http_site.is_none() || api.contains('@') {
            return Err(Problem::setup(
                "forge.api_url is not a plain web address",
                "Write it with no user or password, such as https://git.example.com/api/v1",
            ));
        }
        let is_the_forge = [url.host.clone(), format!("api.{}", url.host)].contains(&api_url.host);
        let is_as_safe = site.starts_with("https:") || api.starts_with("http:");
        let git_url = match &url.http_site {
            Some(site) if is_the_forge && is_as_safe => Some(format!("{site}{}", url.path)),
            _ => None,
        };
        Ok(Self {
            kind,
            host: url.host.clone(),
            api,
            owner: owner.to_owned(),
            name: name.to_owned(),
            git_url,
        })
    }

    pub fn repository(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }
}

/// The host and the path of a repository, without what differs between its addresses.
pub fn repository_name(address: &str) -> String {
    let Url { host, path, .. } = Url::parse(address);
    format!("{host}/{}", path.trim_matches('/').trim_end_matches(".git"))
}

fn is_in(host: &str, domain: &str) -> bool {
    host == domain || host.ends_with(&format!(".{domain}"))
}

/// Knows only the public services. Anyone can have a host whose name begins with `github.`, and
/// it must not get a token unasked.
fn kind_of(host: &str) -> Option<ForgeKind> {
    if is_in(host, "github.com") || is_in(host, "ghe.com") {
        Some(ForgeKind::GitHub)
    } else if host == "gitea.com" {
        Some(ForgeKind::Gitea)
    } else {
        None
    }
}

/// An address in any of git's forms.
struct Url<'a> {
    /// The scheme, the host and the port, for an HTTP address.
    http_site: Option<String>,
    host: String,
    path: &'a str,
}

impl<'a> Url<'a> {
    fn parse(address: &'a str) -> Self {
        let full = pattern!(r"^([A-Za-z+]+)://(?:[^/]*@)?(\[[^\]/]+\]|[^/:]*)(:[0-9]+)?(/.*|)$");
        let short = pattern!(r"^(?:[^/@]+@)?([^/\\:]{2,}):(.*)$");
        if let Some(found) = full.captures(address) {
            let (scheme, host) = (found[1].to_lowercase(), found[2].to_lowercase());
            let port = found.get(3).map_or("", |port| port.as_str());
            let http_site =
                matches!(&*scheme, "http" | "https").then(|| format!("{scheme}://{host}{port}"));
            Self { http_site, host, path: found.get(4).map_or("", |path| path.as_str()) }
        } else if let Some((_, [host, path])) = short.captures(address).map(|found| found.extract())
        {
            Self { http_site: None, host: host.to_lowercase(), path }
        } else {
            Self { http_site: None, host: String::new(), path: address }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::settings::{Resolved, parse_json};

    fn address(origin: &str, forge: &str) -> Result<Address, Problem> {
        let layer = parse_json("c.json", &format!("{{\"forge\": {{{forge}}}}}")).unwrap();
        Address::of(origin, &Resolved::of([&layer]).settings().forge)
    }

    #[test]
    fn every_form_of_origin_leads_to_the_api() {
        let (github, gitea) = (r#""kind": "github""#, r#""kind": "gitea""#);
        for (origin, forge, api) in [
            ("https://github.com/ann/shop.git", "", "https://api.github.com"),
            ("https://ann:secret@GitHub.com/ann/shop/", "", "https://api.github.com"),
            ("git@github.com:ann/shop.git", "", "https://api.github.com"),
            ("ssh://git@ssh.github.com:443/ann/shop.git", "", "https://api.github.com"),
            ("git@team.ghe.com:ann/shop", "", "https://api.team.ghe.com"),
            ("https://code.example:8443/ann/shop", github, "https://code.example:8443/api/v3"),
            ("ssh://git@code.example:2222/ann/shop.git", gitea, "https://code.example/api/v1"),
            ("http://[::1]:3000/git/ann/shop.git", gitea, "http://[::1]:3000/git/api/v1"),
        ] {
            let address = address(origin, forge).unwrap();
            assert_eq!((&*address.api, &*address.repository()), (api, "ann/shop"), "{origin}");
        }
    }

    #[test]
    fn the_token_goes_to_no_host_that_the_user_did_not_name_as_the_forge() {
        for origin in ["https://github.com.example/a/b", "https://github.com@example.org/a/b"] {
            assert!(address(origin, "").unwrap_err().cause.contains("does not tell"), "{origin}");
        }
        let git_url = |origin, forge| address(origin, forge).unwrap().git_url;
        assert_eq!(
            git_url("https://u:p@github.com/a/b.git", "").unwrap(),
            "https://github.com/a/b.git"
        );
        assert_eq!(git_url("http://github.com/a/b.git", ""), None);
        let elsewhere = r#""kind": "gitea", "api_url": "https://code.example/api/v1""#;
        assert_eq!(git_url("https://mirror.example/a/b.git", elsewhere), None);
    }
}
