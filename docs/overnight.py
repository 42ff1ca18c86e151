import json
import subprocess


def ralph(*args: str, folder: str = ".") -> str:
    done = subprocess.run(["ralph", *args], cwd=folder, capture_output=True, encoding="utf-8")
    # With 3 (halted) and 4 (a limit was reached), the status says why.
    if done.returncode not in (0, 3, 4):
        raise RuntimeError(done.stderr or done.stdout)
    return done.stdout


# Without --offline, the agent writes the stories.
ralph("create", "tracker", "A task tracker.\n- Add a task\n- List the tasks", "--offline")
# This waits for the run. Add --background to return as soon as it is under way.
ralph("run", "--max-loops", "20", "--max-cost", "10", folder="tracker")
status = json.loads(ralph("status", "--json", folder="tracker"))
done, left, parked = (len(status[key]) for key in ("complete", "incomplete", "parked"))
print(f"{status['state']}: {done} done, {left} to go, {parked} parked")
