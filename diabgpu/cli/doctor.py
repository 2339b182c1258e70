"""`diabgpu doctor`."""

from diabgpu.errors import RunError


def doctor() -> None:
    """Show the device and versions; on a GPU, check every GPU path against the CPU."""
    from diabgpu.device import pick_device
    from diabgpu.workflows.doctor import check_parity, describe_machine

    device = pick_device()
    for name, value in describe_machine(device).items():
        print(f"{name:<13}{value}")
    if device.kind != "gpu":
        print("\nRuns will use the CPU. With no GPU to check, the parity checks were not run.")
        return

    print("\nThe GPU against the CPU:")
    failed = []
    for check in check_parity(device):
        print(f"{'ok' if check.passed else 'FAILED':<8}{check.name:<22}{check.detail}", flush=True)
        if not check.passed:
            failed.append(check.name)
    if failed:
        raise RunError(f"These checks failed: {', '.join(failed)}. --device cpu avoids them.")
