"""Does what a failure says."""

import re


def follow(project, model, reason):
    """Pastes the line that it offers into the model's table, in place of any that is there."""
    (line,) = re.findall(r"^mo_params = .*", reason, re.MULTILINE)
    header = rf'^(\[models\."?{re.escape(model)}"?\]\n)'
    before, head, rest = re.split(header, (project / "models.toml").read_text(), flags=re.MULTILINE)
    own, *later = re.split(r"^(?=\[)", rest, flags=re.MULTILINE)
    own = re.sub(r"^mo_params\b.*\n?", "", own, flags=re.MULTILINE)
    (project / "models.toml").write_text("".join([before, head, line, "\n", own, *later]))


def follow_all(project, run):
    """Returns each failed model's reason, and the run with all the advice followed."""
    reasons = {task["model"]: task["reason"] for task in run.tasks if task["status"] == "failed"}
    for model, reason in reasons.items():
        if "\nmo_params = " in reason:
            follow(project, model, reason)
    return reasons, project.run(expect=None)
