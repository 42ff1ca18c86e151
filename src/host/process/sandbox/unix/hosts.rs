//! Which hosts a program inside may reach.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::path::{Path, PathBuf};

use crate::host::process::sandbox::Role;
use crate::model::settings::SandboxSettings;

/// For each language: the endings of the file names that mark it, and its public package hosts.
const LANGUAGES: [(&str, &str); 8] = [
    ("Cargo.toml .rs", "crates.io index.crates.io static.crates.io"),
    (
        "package.json deno.json .js .ts",
        "registry.npmjs.org registry.yarnpkg.com repo.yarnpkg.com jsr.io npm.jsr.io",
    ),
    ("pyproject.toml requirements.txt Pipfile .py", "pypi.org files.pythonhosted.org"),
    ("go.mod", "proxy.golang.org sum.golang.org"),
    (
        "pom.xml .gradle .gradle.kts",
        "repo.maven.apache.org repo1.maven.org plugins.gradle.org plugins-artifacts.gradle.org services.gradle.org",
    ),
    (".csproj .fsproj .sln", "api.nuget.org"),
    ("Gemfile", "rubygems.org index.rubygems.org"),
    ("composer.json", "packagist.org repo.packagist.org"),
];
const WEB_PORTS: [u16; 2] = [80, 443];
const MAX_FILES_SEARCHED: usize = 20_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    /// In lower case, and an IPv6 address without its brackets.
    pub host: String,
    pub port: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// The user has listed it, so it may have any address.
    Listed,
    /// It is allowed unless it resolves to a private address.
    IfPublic,
    Refused,
}

#[derive(Debug, Clone)]
pub struct AllowList {
    /// The user's hosts, each with its port unless any will do.
    listed: Vec<(String, Option<u16>)>,
    provider: Vec<String>,
    project: PathBuf,
}

impl Target {
    pub fn new(host: &str, port: u16) -> Self {
        Self { host: host.trim_matches(['[', ']']).trim_end_matches('.').to_lowercase(), port }
    }

    pub fn of_url(url: &http::Uri) -> Option<Self> {
        let usual_port = if url.scheme_str() == Some("http") { 80 } else { 443 };
        Some(Self::new(url.host()?, url.port_u16().unwrap_or(usual_port)))
    }

    pub fn is_loopback(&self) -> bool {
        self.host == "localhost"
            || self.host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') {
            write!(formatter, "[{host}]:{port}")
        } else {
            write!(formatter, "{host}:{port}")
        }
    }
}

impl AllowList {
    pub fn new(settings: &SandboxSettings, role: &Role, project: &Path) -> Self {
        let read = |entry: &String| match entry
            .rsplit_once(':')
            .and_then(|(host, port)| Some((host, port.parse().ok()?)))
        {
            Some((host, port)) => (Target::new(host, port).host, Some(port)),
            None => (Target::new(entry, 0).host, None),
        };
        let mut list = Self {
            listed: settings.hosts.iter().map(read).collect(),
            provider: Vec::new(),
            project: project.to_owned(),
        };
        if let Role::Agent(provider) = role {
            let chosen = provider.urls.iter().filter_map(|url| Target::of_url(&url.parse().ok()?));
            list.listed.extend(chosen.map(|target| (target.host, Some(target.port))));
            list.provider.clone_from(&provider.hosts);
        }
        list
    }

    pub fn judge(&self, target: &Target) -> Verdict {
        let is_listed = |(pattern, port): &(String, Option<u16>)| {
            let is_below =
                pattern.strip_prefix('*').is_some_and(|domain| target.host.ends_with(domain));
            let is_this_machine = [pattern, &target.host].iter().all(|host| is_localhost(host));
            (*pattern == target.host || is_below || is_this_machine)
                && port.is_none_or(|port| port == target.port)
        };
        let is_package_host = || {
            LANGUAGES.iter().any(|(_, hosts)| hosts.split(' ').any(|host| host == target.host))
                && self.package_hosts().contains(&&*target.host)
        };
        if self.listed.iter().any(is_listed) {
            Verdict::Listed
        } else if WEB_PORTS.contains(&target.port)
            && (self.provider.iter().any(|it| fits(it, &target.host)) || is_package_host())
        {
            Verdict::IfPublic
        } else {
            Verdict::Refused
        }
    }

    /// Looks at the project as it is now. One that has no language yet may begin with any.
    fn package_hosts(&self) -> Vec<&'static str> {
        let walk = ignore::WalkBuilder::new(&self.project)
            .parents(false)
            .require_git(false)
            .max_depth(Some(4))
            .build();
        let names: Vec<_> = walk
            .flatten()
            .take(MAX_FILES_SEARCHED)
            .map(|it| it.file_name().to_string_lossy().into_owned())
            .collect();
        let is_used = |marks: &str| {
            marks.split(' ').any(|mark| names.iter().any(|name| name.ends_with(mark)))
        };
        let has_none = !LANGUAGES.iter().any(|(marks, _)| is_used(marks));
        LANGUAGES
            .iter()
            .filter(|(marks, _)| has_none || is_used(marks))
            .flat_map(|(_, hosts)| hosts.split(' '))
            .collect()
    }

    /// The listed ports of the user's own machine.
    pub fn local_ports(&self) -> Vec<u16> {
        self.listed
            .iter()
            .filter(|(host, _)| is_localhost(host))
            .filter_map(|(_, port)| *port)
            .collect()
    }

    /// All that is allowed, for a proxy other than Ralph's.
    pub fn patterns(&self) -> Vec<String> {
        let listed = self.listed.iter().map(|(host, port)| {
            port.map_or(host.clone(), |port| Target::new(host, port).to_string())
        });
        let provider = self.provider.iter().filter(|host| !host.contains('*')).cloned();
        listed.chain(provider).chain(self.package_hosts().into_iter().map(str::to_owned)).collect()
    }
}

fn is_localhost(host: &str) -> bool {
    matches!(host, "localhost" | "127.0.0.1" | "::1")
}

/// A `*` in the pattern stands for any characters but a dot.
fn fits(pattern: &str, host: &str) -> bool {
    let Some((start, end)) = pattern.split_once('*') else { return pattern == host };
    host.strip_prefix(start)
        .and_then(|rest| rest.strip_suffix(end))
        .is_some_and(|part| !part.contains('.'))
}

pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            let [first, second, ..] = address.octets();
            let is_shared_by_carriers = first == 100 && second & 0xc0 == 64;
            !(address.is_private()
                || address.is_loopback()
                || address.is_link_local()
                || is_shared_by_carriers
                || first == 0
                || first >= 224)
        }
        // NAT64 carries an IPv4 address in the last 32 bits.
        IpAddr::V6(address) if address.segments()[..2] == [0x64, 0xff9b] => {
            is_public(Ipv4Addr::from_bits(address.to_bits() as u32).into())
        }
        IpAddr::V6(address) => address.segments()[0] & 0xe000 == 0x2000,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::process::sandbox::Provider;

    #[test]
    fn only_listed_hosts_the_provider_and_the_projects_package_hosts_are_allowed() {
        let project = tempfile::tempdir().unwrap();
        let hosts =
            ["docs.example", "*.corp.example:443", "localhost:5432"].map(str::to_owned).to_vec();
        let provider = Provider {
            hosts: vec!["api.*.example".to_owned()],
            urls: vec!["http://[::1]:8/v1".to_owned()],
            ..Provider::default()
        };
        let settings = SandboxSettings { hosts, ..SandboxSettings::default() };
        let [agents, gates] = [Role::Agent(provider), Role::Check]
            .map(|role| AllowList::new(&settings, &role, project.path()));
        assert_eq!(gates.judge(&Target::new("pypi.org", 443)), Verdict::IfPublic);
        std::fs::write(project.path().join("Cargo.toml"), "").unwrap();
        use Verdict::*;
        for (host, port, for_agent, for_gate) in [
            ("Docs.Example.", 22, Listed, Listed),
            ("evil-docs.example", 443, Refused, Refused),
            ("a.b.corp.example", 443, Listed, Listed),
            ("acorp.example", 443, Refused, Refused),
            ("a.corp.example", 80, Refused, Refused),
            ("127.0.0.1", 5432, Listed, Listed),
            ("localhost", 8, Listed, Refused),
            ("api.eu.example", 443, IfPublic, Refused),
            ("api.evil.eu.example", 443, Refused, Refused),
            ("index.crates.io", 443, IfPublic, IfPublic),
            ("index.crates.io", 22, Refused, Refused),
            ("pypi.org", 443, Refused, Refused),
        ] {
            let target = Target::new(host, port);
            assert_eq!(
                [agents.judge(&target), gates.judge(&target)],
                [for_agent, for_gate],
                "{target}"
            );
        }
    }

    #[test]
    fn no_way_of_writing_a_private_address_makes_it_public() {
        let is_public = |address: &str| is_public(address.parse().unwrap());
        for private in "127.0.0.9 0.0.0.0 10.1.1.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 ::1 :: fd00::1 fe80::1 ::ffff:10.0.0.1 64:ff9b::10.0.0.1".split(' ') {
            assert!(!is_public(private), "{private}");
        }
        assert!(["192.0.2.1", "2001:db8::1", "64:ff9b::192.0.2.1"].into_iter().all(is_public));
    }
}
