# Every setting that `ralph config` lists is accepted here too.
cli:
  backend: "{{agent}}" # claude, codex, gemini, opencode, or custom with `command:`

event_loop:
  prompt_file: "PROMPT.md"
  completion_promise: "LOOP_COMPLETE"
  max_iterations: 100
  # max_runtime_seconds: 14400
  # max_cost_usd: 20

# Commands that must pass. Unset, Ralph runs the checks that it finds.
# gates: ["pytest"]

# Planner, Builder, Critic and Finalizer, without giving -H each time.
# hats: builtin:code-assist
