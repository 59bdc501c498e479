"""The released flags and variables."""

from typing import NamedTuple

from .common import released

SAMPLES = {"-": "true", "URLS": "http://127.0.0.1:1", "DURATION": "90s", "SIZE": "1Gi", "N": "7",
           "PERCENT": "80%", "SHARE": "0.5", "EXPR": "dbSize > 1", "ADDRESS": "127.0.0.1:1"}
ETCDCTL = ["endpoints", "cacert", "cert", "key", "user", "insecure-skip-tls-verify", "dial-timeout",
           "command-timeout"]


class Option(NamedTuple):
    name: str
    letter: str
    argument: str
    default: str
    commands: str

    @property
    def samples(self):
        if self.default == "true":
            return ["false"]
        choices = self.argument.split("|")
        return choices if len(choices) > 1 else [SAMPLES.get(self.argument, "sample")]


def table(text):
    return {line.split()[0]: Option(*line.split()) for line in text.splitlines()}


OPTIONS = table(released("options.txt"))


def variable(prefix, name):
    return prefix + name.upper().replace("-", "_")


def test_options_keep_their_letters_defaults_and_commands(start, surface):
    today = table(start(surface, "options").wait().stdout)
    for name, then in OPTIONS.items():
        now = today[name]
        assert then.letter in ("-", now.letter) and then.default == now.default, name
        assert int(then.commands) & ~int(now.commands) == 0, name


def test_the_command_takes_every_flag(defrag):
    """Flags are read in order, so the last one is blamed only if all the others were taken."""
    flags = [f"--{name}={sample}" for name, option in OPTIONS.items() for sample in option.samples]
    for option in OPTIONS.values():
        if option.letter != "-":
            flags += [f"-{option.letter}", *(option.samples[:1] if option.argument != "-" else [])]
    assert defrag("plan", *flags, "--jobs=0", expect=2).says('--jobs: bad value "0"')
    for bad in ("--no-such-flag", "--ttl=soon"):
        assert not defrag("plan", bad, "--jobs=0", expect=2).says("--jobs: bad value")


def test_every_variable_is_read(start, surface):
    # A password cannot be read back. The suites in e2e log in with it.
    ours = [name for name in OPTIONS if name != "password"]
    for prefix, names in (("ETCD_DEFRAG_", ours), ("ETCDCTL_", ETCDCTL)):
        env = {variable(prefix, name): OPTIONS[name].samples[-1] for name in names}
        assert start(surface, "get", *names, env=env).wait().stdout.splitlines() == [*env.values()]
