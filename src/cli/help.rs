//! The list of commands in `ralph --help`, grouped by job. Clap itself can only list them in one run.

use std::fmt::Write;

const GROUPS: [(&str, &[&str]); 6] = [
    ("Get started", &["demo", "init", "setup", "import", "create", "doctor"]),
    ("Run", &["run", "status", "monitor", "stop", "pause", "resume"]),
    ("Steer a run", &["say", "answer", "skip", "retry"]),
    ("Review the work", &["report", "diff", "log", "review", "revert", "rollback"]),
    ("See what Ralph reads", &["tasks", "config"]),
    ("Other", &["update", "templates", "completions", "worker", "emit"]),
];

pub fn with_grouped_commands(ralph: clap::Command) -> clap::Command {
    let (heading, name) = (ralph.get_styles().get_header(), ralph.get_styles().get_literal());
    let mut list = String::new();
    for (job, commands) in GROUPS {
        let _ = writeln!(list, "{heading}{job}:{heading:#}");
        for command in commands.iter().filter_map(|name| ralph.find_subcommand(name)) {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            let _ = writeln!(list, "  {name}{:<12}{name:#} {about}", command.get_name());
        }
        list.push('\n');
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    );
    ralph.help_template(template)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::args::grammar;

    #[test]
    fn each_command_is_in_one_group() {
        let ralph = grammar("ralph");
        let mut commands: Vec<_> = ralph.get_subcommands().map(clap::Command::get_name).collect();
        let mut listed = GROUPS.map(|(_, commands)| commands).concat();
        commands.sort_unstable();
        listed.sort_unstable();
        assert_eq!(listed, commands);
    }

    #[test]
    fn the_loops_help_begins_with_the_everyday_flags() {
        let help = grammar("ralph-loop").render_help().to_string();
        let flags = help.split("Everyday:").nth(1).unwrap().split("What to build:").next().unwrap();
        assert!(["--worktree", "--sandbox", "--max-cost"].iter().all(|it| flags.contains(it)));
        assert_eq!(help.split("Everyday:").next().unwrap().matches(" --").count(), 2);
    }
}
