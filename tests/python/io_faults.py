"""Fault injection for a child process's writes. Pass drop_dac_override or limit_file_size as `preexec_fn`."""

import ctypes
import resource
import signal
import subprocess

import pytest


def drop_dac_override():
    """Drops CAP_DAC_OVERRIDE, so that file permissions apply to root. For other users, prctl fails harmlessly."""
    pr_capbset_drop, cap_dac_override = 24, 1
    ctypes.CDLL(None).prctl(pr_capbset_drop, cap_dac_override, 0, 0, 0)


def limit_file_size(sigxfsz_handler=signal.SIG_IGN):
    signal.signal(signal.SIGXFSZ, sigxfsz_handler)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))


def make_read_only(path):
    path.chmod(0o555)
    if subprocess.run(["test", "-w", path], preexec_fn=drop_dac_override).returncode == 0:
        pytest.skip("cannot drop CAP_DAC_OVERRIDE, so read-only files stay writable")
