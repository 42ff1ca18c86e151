//! Recognises, by name, the files that usually hold secrets.

pub fn is_named_as_secret(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let ends_with_any = |endings: [&str; 3]| endings.iter().any(|ending| name.ends_with(ending));
    name == ".env"
        || name == ".netrc"
        || name.starts_with("id_rsa")
        || ends_with_any([".pem", ".key", ".p12"])
        || (name.starts_with(".env.") && !ends_with_any([".example", ".sample", ".template"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_decides_in_any_folder_and_letter_case() {
        for secret in
            [".env", "api/.env.local", "a/B.PEM", "tls.key", "a.p12", "id_rsa_old", ".netrc"]
        {
            assert!(is_named_as_secret(secret), "{secret}");
        }
        for other in
            [".env.example", ".env.local.sample", ".env.template", ".envrc", "key.rs", ".env/a"]
        {
            assert!(!is_named_as_secret(other), "{other}");
        }
    }
}
