//! The three kinds of failure. The kind, and nothing else, decides what Ralph does next.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    /// It may pass by itself, as a lock that another program holds does. Ralph tries again, and
    /// treats it as a failure of the set-up if it lasts.
    Transient,
    /// The agent's work caused it. It goes back to the agent as a red gate, and parks a story at
    /// worst.
    Task,
    /// Only the user can mend it. The run stops, no claim is refuted, and no story is parked.
    SetUp,
}
