"""What a running job needs from Slurm: its nodes, and a process on each."""

import os
import subprocess

SPECIAL_STEPS = 0xFFFFFFF0
"""Slurm numbers its batch and interactive steps from here up; srun's count from 0."""


def allocated_nodes() -> int:
    """Return the nodes that this process may start workers on.

    A process that srun started is one part of a larger plan, so it keeps to its own node.
    """
    if 0 <= int(os.environ.get("SLURM_STEP_ID", -1)) < SPECIAL_STEPS:
        return 1
    return int(os.environ.get("SLURM_JOB_NUM_NODES", 1))


def last_node_address() -> str:
    """Return the address at which Slurm reaches the job's last node. The driver has the first."""
    nodes = f"--nodes={os.environ['SLURM_JOB_NODELIST']}"
    listing = ["sinfo", "--all", "--noheader", "--Node", nodes, "--format=%o"]
    return subprocess.check_output(listing, text=True).split()[-1]


def on_every_node(command: list[str]) -> list[str]:
    """Return a command that runs `command` once on each node, with all of the job's CPUs there."""
    nodes = allocated_nodes()
    per_task = ("SLURM_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SRUN_CPUS_PER_TASK")
    return [
        *("env", *(f"--unset={name}" for name in per_task)),
        *("srun", f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1"),
        *("--whole", "--overlap", "--cpu-bind=none", "--export=ALL", "--input=all", "--label"),
        # The other nodes go on if one fails.
        *("--kill-on-bad-exit=0", "--wait=0"),
        *command,
    ]
