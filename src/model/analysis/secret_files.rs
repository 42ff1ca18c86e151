//! Recognises, by name, the files that usually hold secrets.

pub fn is_named_as_secret(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let ends_with_any = |endings: [&str; 3]| endings.iter().any(|ending| name.ends_with(ending));
    name == ".env"
        || name == ".netrc"
        || name.starts_with("id_rsa")
        || (["id_ed25519", "id_ecdsa", "id_dsa"].iter().any(|key| name.starts_with(key))
            && !name.ends_with(".pub"))
        || ends_with_any([".pem", ".key", ".p12"])
        || (name.starts_with(".env.") && !ends_with_any([".example", ".sample", ".template"]))
}

/// For a file that git ignores. Some names mean a secret only then, since others commit such files.
pub fn is_secret_if_ignored(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    is_named_as_secret(&name)
        || [".env", ".envrc", ".npmrc", ".pypirc", ".dev.vars", ".tfvars", ".tfstate"]
            .iter()
            .any(|ending| name.ends_with(ending))
        || crate::model::text::pattern!(r"^(credentials|secrets)\.(json|toml|ya?ml)$")
            .is_match(&name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_decides_in_any_folder_and_letter_case() {
        for secret in [
            ".env",
            "api/.env.local",
            "a/B.PEM",
            "tls.key",
            "a.p12",
            "id_rsa_old",
            "id_ed25519",
            ".netrc",
        ] {
            assert!(is_named_as_secret(secret), "{secret}");
        }
        for other in
            [".env.example", ".env.local.sample", ".env.template", ".envrc", "key.rs", ".env/a"]
        {
            assert!(!is_named_as_secret(other), "{other}");
        }
        assert!(
            [".envrc", "a/local.env", "prod.tfvars", "secrets.yml"].map(is_secret_if_ignored)
                == [true; 4]
        );
        assert!(!is_secret_if_ignored(".env.example") && !is_secret_if_ignored("secrets.pyc"));
    }
}
