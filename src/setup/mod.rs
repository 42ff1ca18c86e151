//! New projects: from the templates, from a requirements document, and for the demo.

pub mod import;
pub mod scaffold;
