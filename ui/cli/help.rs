//! Each subcommand's help: examples first, and then only the flags that it uses.

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};

const TEMPLATE: &str = "{about}\n\n{before-help}{usage-heading} {usage}\n\n{all-args}";

const EXPLORER: &str = "\
  kinformer-tui --demo                              a simulated cluster
  kinformer-tui learn                               short lessons, with no cluster
  kinformer-tui attach deploy/my-operator -n shop   inside a Go controller in a pod
  kinformer-tui pods deployments -A                 two types of your cluster, in all namespaces
  kinformer-tui --all-types -A                      every type, the noisiest first
  kinformer-tui pods --index field:spec.nodeName    with an index
  kinformer-tui --replay incident.rec               a recording";

const ATTACH: &str = "\
  kinformer-tui attach deploy/my-operator -n shop   a Go controller in a pod
  kinformer-tui attach --pid 4242 --cluster         one on this machine, and who writes its objects
  kinformer-tui attach -- go run .                  one that it starts
  kinformer-tui attach :8080 --pprof :8082          only its metrics and profiles
  kinformer-tui attach --pid 4242 --record incident.rec";

const DUMP: &str = "\
  kinformer-tui dump --attach deploy/my-operator -n shop --cluster   what is wrong with a controller
  kinformer-tui dump --pid 4242 --memory --report ticket.md          with its memory, and a report
  kinformer-tui dump pods -A --where field:spec.nodeName=node-3      the pods on one node
  kinformer-tui dump --replay incident.rec --at 2s -o json           a recording, two seconds in";

const TAIL: &str = "\
  kinformer-tui tail pods -A              every add, update and delete
  kinformer-tui tail configmaps -o json   the same, for scripts
  kinformer-tui tail pods --changes       with the changed fields, and their writer";

const LEARN: &str = "\
  kinformer-tui learn                     from the first lesson on
  kinformer-tui learn --list              the names and titles
  kinformer-tui learn own-write           one lesson
  kinformer-tui learn --check mine.yaml   check a lesson of your own";

/// Whether a subcommand has a use for one of the flags that can stand anywhere on the command line.
fn uses(mode: &str, flag: &Arg) -> bool {
    let (name, group) = (flag.get_long().unwrap_or_default(), flag.get_help_heading().unwrap_or_default());
    match mode {
        "attach" => {
            let reaches_the_cluster =
                group == "Cluster" && !["all-types", "selector", "field-selector"].contains(&name);
            let is_general = ["Questions", "Other"].contains(&group) && !["at", "show-secrets"].contains(&name);
            reaches_the_cluster || is_general || ["record", "index"].contains(&name)
        }
        "dump" => name != "theme",
        "tail" => group != "Questions" && !["theme", "ascii", "index"].contains(&name),
        "learn" => group == "Other" && name != "show-secrets",
        "completions" => false,
        _ => true,
    }
}

/// Adds the examples, and hides each flag where it has no use.
pub(super) fn arranged(mut command: Command, program: &str) -> Command {
    let with_examples = |command: Command, examples: &str| {
        let examples = format!("Examples:\n  {}", examples.replace("kinformer-tui", program));
        command.help_template(TEMPLATE).before_help(examples)
    };
    // This copies the global flags into each subcommand.
    command.build();
    with_examples(command, EXPLORER).mut_subcommands(|mode| {
        let name = mode.get_name().to_owned();
        let mode =
            mode.mut_args(|flag| if flag.is_global_set() && !uses(&name, &flag) { flag.hide(true) } else { flag });
        let examples = [("attach", ATTACH), ("dump", DUMP), ("tail", TAIL), ("learn", LEARN)];
        examples.iter().filter(|(of, _)| *of == name).fold(mode, |mode, (_, examples)| with_examples(mode, examples))
    })
}

/// The complaint about a flag that was given to a subcommand which has no use for it.
pub(super) fn misplaced(command: &Command, matches: &ArgMatches) -> Option<String> {
    /// A shell alias may well add these to every call.
    const HARMLESS: [&str; 4] = ["theme", "ascii", "config", "log-file"];
    let mode = matches.subcommand_name()?;
    let is_given = |flag: &&Arg| matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine);
    let mut given = command.get_arguments().filter(|flag| flag.is_global_set()).filter(is_given);
    let flag = given.find(|flag| !uses(mode, flag) && !HARMLESS.contains(&flag.get_long().unwrap_or_default()))?;
    let others: String =
        ["attach", "dump", "tail"].iter().filter(|mode| uses(mode, flag)).map(|mode| format!(", {mode}")).collect();
    Some(format!("--{} does not apply to {mode}. It is for: the explorer{others}", flag.get_long()?))
}
